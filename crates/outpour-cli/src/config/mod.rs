//! The configuration file.
//!
//! Values are worked out when a command needs them, so that `status` runs without the consumers' secrets.

mod broker;
mod consumer;
mod queue;
mod sink;
mod source;
mod table;

pub use consumer::parse_start;

use crate::database::Database;
use crate::misuse;
use crate::values::duration;
use anyhow::{Context, Result};
use outpour::{Backend, Outbox, Relay, Webhooks, sink::WebhookSecret};
use serde::Deserialize;
use source::{Source, Text};
use std::{collections::BTreeMap, path::Path, time::Duration};
use toml::Spanned;

const DEFAULT_FILE: &str = "outpour.toml";
pub const NO_SECRET_KEY: &str = "webhooks are stored encrypted, so set OUTPOUR_SECRET_KEY, or secret_key in the configuration, \
    for every relay; make one with: openssl rand -base64 32";
pub const DEFAULT_LISTEN: &str = "127.0.0.1:7878";

#[derive(Default)]
pub struct Config {
    source: Source,
    file: File,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    database: Option<Text>,
    listen: Option<Text>,
    retention: Option<Text>,
    lease: Option<Text>,
    concurrency: Option<usize>,
    tenant_concurrency: Option<usize>,
    secret_key: Option<Spanned<toml::Value>>,
    allow_networks: Option<Spanned<toml::Value>>,
    intake: Option<Intake>,
    #[serde(default)]
    consumers: BTreeMap<String, Spanned<table::Table>>,
    #[serde(default)]
    sources: BTreeMap<String, queue::Queue>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Intake {
    secret: Option<Spanned<toml::Value>>,
}

/// A relay's settings, checked before any database is touched.
pub struct RelaySettings {
    consumers: Vec<outpour::Consumer>,
    webhooks: Option<Webhooks>,
    lease: Option<Duration>,
    retention: Option<Duration>,
    concurrency: Option<usize>,
    tenant_concurrency: Option<usize>,
    /// Whether events go to standard output, which must then carry nothing else.
    pub uses_stdout: bool,
}

impl Config {
    pub fn load(path: Option<&Path>) -> Result<Config> {
        let Some(path) = path.or(Some(Path::new(DEFAULT_FILE)).filter(|path| path.exists())) else {
            return Ok(Config::default());
        };
        let source = Source::read(path)?;
        Ok(Config { file: source.parse()?, source })
    }

    pub fn database(&self, given: Option<&str>) -> Result<Database> {
        match (given, &self.file.database) {
            (Some(url), _) => Database::parse(url),
            (None, Some(url)) => self.source.value("database", url, Database::parse),
            (None, None) => Database::parse("sqlite://outpour.db"),
        }
    }

    /// Fails if the file has a consumer of this name.
    pub fn require_absent(&self, name: &str, why: &str) -> Result<()> {
        self.file.consumers.get(name).map_or(Ok(()), |table| Err(self.source.error_at(table.span().start, why)))
    }

    pub fn listen(&self) -> Result<String> {
        let check = |text: &str| match text.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok()) {
            true => Ok(text.to_owned()),
            false => Err(misuse(format_args!("expected an address and a port, such as {DEFAULT_LISTEN}"))),
        };
        Ok(self.source.optional("listen", &self.file.listen, check)?.unwrap_or(DEFAULT_LISTEN.into()))
    }

    pub fn intake_secrets(&self) -> Result<Vec<WebhookSecret>> {
        let Some(intake) = &self.file.intake else { return Ok(Vec::new()) };
        Ok(self.source.list("secret", &intake.secret, str::parse::<WebhookSecret>)?.unwrap_or_default())
    }

    pub fn webhooks(&self) -> Result<Option<Webhooks>> {
        let Config { source, file } = self;
        let configured =
            source.list("secret_key", &file.secret_key, |key| Webhooks::new([key]).map(|_| key.to_owned()))?;
        let from_environment =
            || Some(std::env::var("OUTPOUR_SECRET_KEY").ok()?.split(',').map(String::from).collect());
        let Some(keys) = configured.or_else(from_environment) else { return Ok(None) };
        let webhooks = Webhooks::new(keys).context("OUTPOUR_SECRET_KEY")?;
        let check = |network: &str| webhooks.clone().allow_network(network).map(|_| network.to_owned());
        let networks = source.list("allow_networks", &file.allow_networks, check)?.unwrap_or_default();
        Ok(Some(networks.iter().try_fold(webhooks, |webhooks, network| webhooks.allow_network(network))?))
    }

    pub fn sources(&self) -> Result<Vec<Box<dyn outpour::intake::Source>>> {
        self.file.sources.values().map(|queue| queue.build(&self.source)).collect()
    }

    pub fn retention(&self) -> Result<Option<Duration>> {
        let parse = |text: &str| (text.trim() != "forever").then(|| duration(text)).transpose();
        Ok(self.source.optional("retention", &self.file.retention, parse)?.flatten())
    }

    pub fn relay(&self) -> Result<RelaySettings> {
        let Config { source, file } = self;
        let consumers = file.consumers.iter().map(|(name, table)| consumer::build(source, name, table));
        Ok(RelaySettings {
            consumers: consumers.collect::<Result<_>>()?,
            lease: source.optional("lease", &file.lease, duration)?,
            retention: self.retention()?,
            webhooks: self.webhooks()?,
            concurrency: file.concurrency,
            tenant_concurrency: file.tenant_concurrency,
            uses_stdout: file.consumers.values().any(|table| table.get_ref().sink == table::Kind::Stdout),
        })
    }
}

impl RelaySettings {
    /// Whether there is nothing that it could run.
    pub fn is_empty(&self) -> bool {
        self.consumers.is_empty() && self.webhooks.is_none()
    }

    pub fn build<DB: Backend>(self, outbox: &Outbox<DB>) -> Relay<DB> {
        let relay =
            self.consumers.into_iter().fold(apply(outbox.relay(), self.webhooks, Relay::webhooks), Relay::consumer);
        let relay = apply(apply(relay, self.lease, Relay::lease), self.retention, Relay::retention);
        apply(apply(relay, self.concurrency, Relay::concurrency), self.tenant_concurrency, Relay::tenant_concurrency)
    }
}

/// Calls a builder's method if its setting is given.
fn apply<B, T>(builder: B, setting: Option<T>, set: impl FnMut(B, T) -> B) -> B {
    setting.into_iter().fold(builder, set)
}
