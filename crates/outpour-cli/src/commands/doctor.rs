//! `outpour doctor`

use crate::config::Config;
use crate::output::Output;
use anyhow::Result;
use outpour::{Backend, Error, Finding, Outbox};
use sqlx::Pool;
use std::{process::ExitCode, time::Duration};

#[derive(clap::Args)]
pub struct Options {
    /// How long a publisher may stay open, or an event wait for a relay
    #[arg(long, default_value = "1m", value_parser = crate::values::duration)]
    max_age: Duration,
}

pub async fn run<DB: Backend>(options: Options, config: &Config, output: Output, pool: Pool<DB>) -> Result<ExitCode> {
    let findings = match Outbox::open(pool.clone()).await {
        Ok(outbox) => outbox.admin().examine(config.retention()?, options.max_age).await?,
        Err(error @ Error::Database(_)) => {
            Outbox::obstacles(pool).await.ok().filter(|found| !found.is_empty()).ok_or(error)?
        }
        Err(error) => return Err(error.into()),
    };
    output.report(&findings, |findings| match findings.is_empty() {
        true => "No problems found.".into(),
        false => findings.iter().map(render).collect::<Vec<_>>().join("\n\n"),
    })?;
    Ok(if findings.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn render(Finding { check, problem, remedy, .. }: &Finding) -> String {
    // The name of a prepared transaction can be any text.
    let [problem, remedy] = [problem, remedy].map(outpour::sink::Reason::new);
    format!("{check}: {problem}\n  to mend: {remedy}")
}
