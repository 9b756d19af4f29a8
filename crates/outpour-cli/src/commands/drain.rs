//! `outpour drain`

use crate::config::Config;
use crate::output::{self, Output, table};
use crate::{misuse, shutdown};
use anyhow::Result;
use outpour::{Backend, Drained, Outbox};
use std::{process::ExitCode, time::Duration};

pub async fn run<DB: Backend>(
    config: &Config,
    output: Output,
    open: impl Future<Output = Result<Outbox<DB>>>,
) -> Result<ExitCode> {
    let settings = config.relay()?;
    if settings.is_empty() {
        return Err(misuse("no consumer is configured; add a [consumers.NAME] table to outpour.toml"));
    }
    let uses_stdout = settings.uses_stdout;
    let relay = settings.build(&open.await?);
    let (meters, counter) = (relay.meters(), (!uses_stdout).then(|| output::event_counter("Delivering")));
    let count = async {
        let Some(counter) = counter.as_ref().filter(|counter| !counter.is_hidden()) else {
            return std::future::pending().await;
        };
        loop {
            counter.set_position(meters.read().values().map(|measures| measures.delivered).sum());
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    };
    let drained = tokio::select! {
        drained = relay.drain_until(shutdown::requested()?) => drained?,
        never = count => never,
    };
    drop(counter);
    let header = ["CONSUMER", "DELIVERED", "TO RETRY", "DEAD", "NOTE"];
    let report = output.render(&drained, |drained| table(header, drained.iter().map(row), "Nothing was drained."))?;
    match uses_stdout {
        true => eprintln!("{report}"),
        false => output::line(report)?,
    }
    Ok(if drained.iter().any(|consumer| consumer.blocked.is_some()) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn row(drained: &Drained) -> [String; 5] {
    let [delivered, retried, dead] = [drained.delivered, drained.retried, drained.dead].map(|count| count.to_string());
    let skipped = || drained.skipped.as_ref().map(|why| format!("skipped: {why}"));
    let note = drained.blocked.as_ref().map(|why| format!("blocked: {why}")).or_else(skipped);
    [drained.consumer.clone(), delivered, retried, dead, note.unwrap_or_default()]
}
