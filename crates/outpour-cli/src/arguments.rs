//! The command line.

use crate::commands::{
    capture, consumers, dead_letters, demo, doctor, events, migrate, publish, replay, schemas, serve, status, tokens,
};
use clap::{Parser, Subcommand};
use std::path::PathBuf;

/// A transactional outbox for PostgreSQL and SQLite.
#[derive(Parser)]
#[command(name = "outpour", version, after_help = "Exit status: 0 done, 1 failed, 2 wrong usage or configuration.")]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// The configuration file [default: outpour.toml, if there is one]
    #[arg(long, global = true, value_name = "FILE", help_heading = "Global options")]
    pub config: Option<PathBuf>,
    /// postgres://... or sqlite://FILE [default: from the configuration, else sqlite://outpour.db]
    #[arg(long, global = true, value_name = "URL", help_heading = "Global options")]
    #[arg(env = "OUTPOUR_DATABASE", hide_env_values = true)]
    pub database: Option<String>,
    /// Report as JSON
    #[arg(long, global = true, help_heading = "Global options")]
    pub json: bool,
    /// How logs are written to standard error
    #[arg(long, global = true, env = "OUTPOUR_LOG_FORMAT", default_value = "text", help_heading = "Global options")]
    pub log_format: crate::telemetry::LogFormat,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a sample shop on SQLite, with flaky webhook receivers, a relay and the console
    Demo(demo::Options),
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
    #[command(flatten)]
    OnDatabase(Box<DatabaseCommand>),
}

#[derive(Subcommand)]
pub enum DatabaseCommand {
    /// Create or upgrade the schema
    Migrate(migrate::Options),
    /// Deliver events until stopped, and serve the API and the console
    Serve(serve::Options),
    /// Deliver what is due, then exit
    Drain,
    /// Publish one event, or a file of envelopes: all of them or none
    Publish(publish::Options),
    /// Show each consumer's state, backlog and dead letters
    Status(status::Options),
    /// Search the ledger
    Events(events::Options),
    /// Follow the ledger
    Tail(events::Selection),
    /// Say for each consumer whether an event has arrived, or why not
    Explain {
        #[arg(value_parser = crate::values::event_id)]
        event_id: outpour::Uuid,
    },
    /// Look for what would stall or endanger delivery, and say how to mend it
    Doctor(doctor::Options),
    /// List, retry and discard the events that were given up on
    #[command(subcommand)]
    DeadLetters(dead_letters::Command),
    /// Add, change, pause, rename and remove consumers
    #[command(subcommand)]
    Consumers(consumers::Command),
    /// Hold events to JSON Schemas, and require fields
    #[command(subcommand)]
    Schemas(schemas::Command),
    /// Make tables publish events, without changing the application
    Capture(capture::Options),
    /// Deliver retained history to a consumer again
    Replay(replay::Options),
    /// Make and revoke tokens for the API and the console
    #[command(subcommand)]
    Tokens(tokens::Command),
    /// Show the latest changes by operators
    Audit {
        /// How many
        #[arg(long, default_value_t = 50)]
        limit: u32,
    },
}
