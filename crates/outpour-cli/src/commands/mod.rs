//! One module for each command.

pub mod capture;
mod completions;
pub mod consumers;
pub mod dead_letters;
pub mod demo;
pub mod doctor;
mod drain;
pub mod events;
mod explain;
pub mod migrate;
pub mod publish;
pub mod replay;
pub mod schemas;
pub mod serve;
pub mod status;
pub mod tokens;
mod webhook_options;

use crate::arguments::{Arguments, Command, DatabaseCommand};
use crate::config::Config;
use crate::database::{self, Database};
use crate::output::Output;
use anyhow::Result;
use outpour::{Admin, Backend, Outbox};
use sqlx::Pool;
use std::process::ExitCode;

pub async fn run(arguments: Arguments) -> Result<ExitCode> {
    let command = match arguments.command {
        Command::Demo(options) => return demo::run(options).await.map(|()| ExitCode::SUCCESS),
        Command::Completions { shell } => return completions::run(shell).map(|()| ExitCode::SUCCESS),
        Command::OnDatabase(command) => *command,
    };
    let (config, output) = (Config::load(arguments.config.as_deref())?, Output { json: arguments.json });
    match config.database(arguments.database.as_deref())? {
        Database::Postgres(options) => dispatch(command, config, output, |_| database::postgres(*options)).await,
        Database::Sqlite(options) => {
            dispatch(command, config, output, |create| database::sqlite(*options, create)).await
        }
    }
}

/// `connect` is told whether it may create the database.
async fn dispatch<DB: Backend>(
    command: DatabaseCommand,
    config: Config,
    output: Output,
    connect: impl AsyncFnOnce(bool) -> Result<Pool<DB>>,
) -> Result<ExitCode> {
    if let DatabaseCommand::Doctor(options) = command {
        return doctor::run(options, &config, output, connect(false).await?).await;
    }
    let open = async |migrate| {
        let pool = connect(migrate).await?;
        anyhow::Ok(if migrate { Outbox::migrate(pool).await? } else { Outbox::open(pool).await? })
    };
    match command {
        DatabaseCommand::Migrate(options) => migrate::run(options, output, open(true)).await?,
        DatabaseCommand::Serve(options) => serve::run(&config, open(!options.no_migrate)).await?,
        DatabaseCommand::Drain => return drain::run(&config, output, open(false)).await,
        DatabaseCommand::Publish(options) => publish::run(options, output, open(false).await?).await?,
        command => return administer(command, &config, output, open(false).await?.admin().acting_as(actor())).await,
    }
    Ok(ExitCode::SUCCESS)
}

async fn administer(command: DatabaseCommand, config: &Config, output: Output, admin: Admin) -> Result<ExitCode> {
    use DatabaseCommand::*;
    match command {
        Status(options) => return status::run(options, output, admin).await,
        Events(options) => events::search(options, output, admin).await?,
        Tail(selection) => events::tail(selection, output, admin).await?,
        Explain { event_id } => explain::run(event_id, output, admin).await?,
        DeadLetters(command) => dead_letters::run(command, output, admin).await?,
        Consumers(command) => consumers::run(command, config, output, admin).await?,
        Replay(options) => replay::run(options, output, admin).await?,
        Schemas(command) => schemas::run(command, output, admin).await?,
        Capture(options) => capture::run(options, output, admin).await?,
        Tokens(command) => tokens::run(command, config, output, admin).await?,
        Audit { limit } => tokens::audit(limit, output, admin).await?,
        Migrate(_) | Serve(_) | Drain | Publish(_) | Doctor(_) => unreachable!("these need more than an admin"),
    }
    Ok(ExitCode::SUCCESS)
}

/// Who the audit log says it was. Whoever has the database's password can claim any name.
fn actor() -> String {
    std::env::var("USER")
        .map_or("command line".into(), |user| format!("command line, {}", outpour::sink::Reason::new(user)))
}
