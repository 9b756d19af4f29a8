//! The settings of a webhook that is added at run time.

use crate::condition::Condition;
use crate::sink::{Webhook, WebhookSecret};
use crate::{Consumer, Error, OnDeadLetter, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::{collections::BTreeMap, time::Duration};

const MAX_BYTES: usize = 16 << 10;
/// A tenant's webhook shares its relay with everyone else's.
const TENANT_CONCURRENCY: usize = 32;
const TENANT_TIMEOUT: Duration = Duration::from_mins(1);
const TENANT_ATTEMPTS: u32 = 100;

/// The settings of a webhook that is added at run time. What is left out has its default, or stays as it is.
/// No text here ever names an environment variable.
#[derive(Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct WebhookSettings {
    /// Where events are posted. Listings show only its host.
    pub url: Option<String>,
    /// The types that it takes, in which `*` stands for any text. An empty list is all.
    pub events: Option<Vec<String>>,
    /// An expression in CEL. An empty one is none.
    pub filter: Option<String>,
    /// `envelope`, `cloudevents`, `cloudevents-binary` or `payload`.
    pub format: Option<String>,
    /// Extra headers. Listings show only their names.
    pub headers: Option<BTreeMap<String, String>>,
    /// How many events one request may have. 0 sends each by itself, and not as an array.
    pub batch: Option<usize>,
    /// The attempts after which an event becomes a dead letter.
    pub max_attempts: Option<u32>,
    /// The wait after each failed attempt. The last repeats.
    pub backoff_seconds: Option<Vec<f64>>,
    /// The deadline of one attempt.
    pub timeout_seconds: Option<f64>,
    /// How many requests may be under way at once.
    pub concurrency: Option<usize>,
    /// Attempts a second. 0 is no limit.
    pub per_second: Option<f64>,
    /// Whether a dead letter holds its key until an operator decides.
    pub hold_on_dead_letter: Option<bool>,
}

impl WebhookSettings {
    /// These settings, and `older` where they are silent.
    pub(crate) fn over(&self, older: &WebhookSettings) -> Result<WebhookSettings> {
        // Whoever changes the address may never have been shown the credentials that would follow it.
        let has_hidden_headers =
            self.headers.is_none() && older.headers.as_ref().is_some_and(|headers| !headers.is_empty());
        if has_hidden_headers && self.url.is_some() && self.origin() != older.origin() {
            return Err(Error::Setting("a new host needs the headers to be given again".into()));
        }
        Ok(serde_json::from_value(older.given().chain(self.given()).collect())?)
    }

    fn origin(&self) -> Option<String> {
        let url: http::Uri = self.url.as_ref()?.trim().parse().ok()?;
        Some(format!("{}://{}", url.scheme_str()?, url.authority()?.as_str().rsplit('@').next()?))
    }

    /// Without what can be a credential.
    pub(crate) fn shown(&self) -> Value {
        let mut shown: Value = self.given().filter(|(name, _)| name != "url").collect();
        if let Some(origin) = self.origin() {
            shown["host"] = origin.into();
        }
        if let Some(headers) = &self.headers {
            shown["headers"] = json!(Vec::from_iter(headers.keys()));
        }
        shown
    }

    fn given(&self) -> impl Iterator<Item = (String, Value)> {
        json!(self).as_object().cloned().into_iter().flatten().filter(|(_, value)| !value.is_null())
    }

    pub(crate) fn check_size(&self) -> Result<()> {
        match json!(self).to_string().len() > MAX_BYTES {
            true => Err(Error::Setting("a webhook's settings can have at most 16 KiB".into())),
            false => Ok(()),
        }
    }

    pub(super) fn webhook(&self, secret: WebhookSecret) -> Result<Webhook> {
        self.check_size()?;
        let mut webhook = Webhook::new(self.url.as_deref().ok_or(Error::Setting("url is missing".into()))?, secret)?;
        for (name, value) in self.headers.iter().flatten() {
            webhook = webhook.header(name, value)?;
        }
        webhook = webhook.format(self.format.as_deref().unwrap_or("envelope").parse()?)?;
        self.batch.into_iter().filter(|events| *events > 0).try_fold(webhook, Webhook::batch)
    }

    pub(super) fn apply(&self, mut consumer: Consumer) -> Result<Consumer> {
        let time = |seconds: f64| {
            Duration::try_from_secs_f64(seconds)
                .map_err(|_| Error::Setting("a time or a rate is negative or too large".into()))
        };
        consumer.condition =
            self.filter.as_deref().filter(|text| !text.is_empty()).map(Condition::compile).transpose()?;
        consumer = self.events.iter().fold(consumer, Consumer::events);
        consumer = self.max_attempts.into_iter().fold(consumer, Consumer::max_attempts);
        consumer = self.concurrency.into_iter().fold(consumer, Consumer::concurrency);
        consumer = self.timeout_seconds.map(time).transpose()?.into_iter().fold(consumer, Consumer::timeout);
        if let Some(waits) = &self.backoff_seconds {
            consumer = consumer.backoff(waits.iter().copied().map(time).collect::<Result<Vec<_>>>()?);
        }
        if let Some(rate) = self.per_second.filter(|rate| *rate != 0.0) {
            consumer = consumer.rate_limit(1, time(rate.recip())?);
        }
        if self.hold_on_dead_letter == Some(true) {
            consumer = consumer.on_dead_letter(OnDeadLetter::Hold);
        }
        let is_greedy = consumer.profile.concurrency > TENANT_CONCURRENCY
            || consumer.timeout > TENANT_TIMEOUT
            || consumer.retry.max_attempts > TENANT_ATTEMPTS;
        if consumer.is_a_tenants && is_greedy {
            return Err(Error::Setting(
                "a tenant's webhook can have a concurrency of 32, a timeout of 60 s and 100 attempts".into(),
            ));
        }
        consumer.check().map(|()| consumer)
    }
}
