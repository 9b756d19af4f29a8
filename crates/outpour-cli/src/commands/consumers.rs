//! `outpour consumers`

use super::status::NO_CONSUMERS;
use super::webhook_options::WebhookOptions;
use crate::config::{Config, NO_SECRET_KEY, parse_start};
use crate::misuse;
use crate::output::{Output, table};
use anyhow::Result;
use outpour::{Admin, ConsumerStatus, NewWebhook, SigningSecret, Start};
use serde_json::json;
use std::time::Duration;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show each consumer's sink and filter
    List,
    /// Add a webhook, with no restart, and print its secret
    #[command(group = clap::ArgGroup::new("whose").required(true).args(["tenant", "all_tenants"]))]
    Add {
        name: String,
        /// The tenant whose webhook it is
        #[arg(long, alias = "tenant-id")]
        tenant: Option<String>,
        /// Send it the events of all tenants, with all their fields, at any address
        #[arg(long)]
        all_tenants: bool,
        /// earliest, now or a past time
        #[arg(long, value_parser = parse_start, requires = "url")]
        start: Start,
        #[command(flatten)]
        settings: WebhookOptions,
    },
    /// Change a webhook that was added at run time
    #[command(alias = "update")]
    Change {
        name: String,
        #[command(flatten)]
        settings: WebhookOptions,
    },
    /// Give such a webhook a new secret, and print it
    RotateSecret {
        name: String,
        /// How long the old secret signs too
        #[arg(long, default_value = "24h", value_parser = crate::values::duration)]
        overlap: Duration,
    },
    /// Stop a consumer's deliveries; it keeps its backlog
    Pause { name: String },
    /// Let a paused or disabled consumer go on where it stopped
    Resume { name: String },
    /// Send an event of the type outpour.test to this consumer alone
    Test { name: String },
    /// Rename a consumer, with its progress, checkpoints and dead letters
    Rename { name: String, new_name: String },
    /// Remove a consumer that is owed nothing
    Remove {
        name: String,
        /// Even if it has a backlog or dead letters, which go with it
        #[arg(long)]
        force: bool,
    },
}

pub async fn run(command: Command, config: &Config, output: Output, admin: Admin) -> Result<()> {
    let webhooks = || config.webhooks()?.ok_or_else(|| misuse(NO_SECRET_KEY));
    let show_secret = |made: SigningSecret| {
        output.report(made, |made| {
            format!("{} signs with this secret, which is not shown again:\n{}", made.name, made.secret)
        })
    };
    let (name, state) = match command {
        Command::List => {
            let header = ["CONSUMER", "STATE", "SINK", "TENANT", "EVENTS"];
            return output.report(admin.status().await?, |consumers| {
                table(header, consumers.into_iter().map(row), NO_CONSUMERS)
            });
        }
        Command::Add { name, tenant, all_tenants, start, settings } => {
            let new = NewWebhook { name, tenant_id: tenant, all_tenants, start, settings: settings.try_into()? };
            return show_secret(admin.add_webhook(&webhooks()?, new).await?);
        }
        Command::RotateSecret { name, overlap } => {
            return show_secret(admin.rotate_secret(&webhooks()?, &name, overlap).await?);
        }
        Command::Test { name } => {
            let id = admin.send_test(&name).await?;
            return output.report(json!({ "event_id": id }), |_| {
                format!("A test event is on its way. See how it went with: outpour explain {id}")
            });
        }
        Command::Change { name, settings } => {
            admin.change_webhook(&webhooks()?, &name, settings.try_into()?).await.map(|()| (name, "changed"))?
        }
        Command::Pause { name } => admin.pause(&name).await.map(|()| (name, "paused"))?,
        Command::Resume { name } => admin.resume(&name).await.map(|()| (name, "active"))?,
        Command::Rename { name, new_name } => {
            let why = "the old name is still here, and would be registered afresh; \
                stop its relays, change the name here, and then rename it";
            config.require_absent(&name, why)?;
            (admin.rename(&name, &new_name).await?, "the new name")
        }
        Command::Remove { name, force } => admin.remove(&name, force).await.map(|()| (name, "removed"))?,
    };
    output.report(json!({ "name": name, "state": state }), |_| format!("{name} is {state}."))
}

fn row(consumer: ConsumerStatus) -> [String; 5] {
    let events = if consumer.events.is_empty() { "(all)".into() } else { consumer.events.join(", ") };
    [consumer.name, consumer.state.as_str().into(), consumer.sink, consumer.tenant.unwrap_or("(all)".into()), events]
}
