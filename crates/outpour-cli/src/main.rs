//! The `outpour` binary: a relay, and the operator's commands.

mod arguments;
mod commands;
mod config;
mod database;
mod event_file;
mod http;
mod output;
mod shutdown;
mod telemetry;
mod values;

use arguments::Arguments;
use clap::Parser;
use std::io;
use std::process::ExitCode;

const INSUFFICIENT_PRIVILEGE: &str = "42501";
const ABOUT_GRANTS: &str = "To create an outbox, a role needs CREATE on the database, or to own a schema named outpour. \
    To use one, it needs the grants that `outpour doctor` prints.";

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    // The demo tells its own story.
    let level = if matches!(arguments.command, arguments::Command::Demo(_)) { "error" } else { "info" };
    let _telemetry = match telemetry::start(arguments.log_format, level) {
        Ok(telemetry) => telemetry,
        Err(error) => return report(error),
    };
    let runtime = tokio::runtime::Runtime::new().expect("threads can be started");
    let result = runtime.block_on(commands::run(arguments));
    // A write to a pipe that nobody reads would block the exit for ever.
    runtime.shutdown_background();
    result.unwrap_or_else(report)
}

fn report(error: anyhow::Error) -> ExitCode {
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    eprintln!("error: {}", outpour::with_causes(error.as_ref()));
    if let Some(outpour::Error::Database(sqlx::Error::Database(refusal))) = error.downcast_ref()
        && refusal.code().is_some_and(|code| code == INSUFFICIENT_PRIVILEGE)
    {
        eprintln!("{ABOUT_GRANTS}");
    }
    ExitCode::from(if matches!(error.downcast_ref(), Some(outpour::Error::Setting(_))) { 2 } else { 1 })
}

/// An error of usage or configuration, which ends the process with status 2.
fn misuse(problem: impl ToString) -> anyhow::Error {
    outpour::Error::Setting(problem.to_string()).into()
}
