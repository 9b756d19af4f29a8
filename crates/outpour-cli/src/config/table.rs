//! The keys of a `[consumers.NAME]` table, and which sinks have each.

use super::source::Text;
use serde::Deserialize;
use std::collections::BTreeMap;
use toml::{Spanned, Value};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    pub sink: Kind,
    pub start: Option<Spanned<Value>>,
    pub events: Option<Spanned<Value>>,
    pub tenant: Option<Text>,
    pub filter: Option<Text>,
    pub format: Option<Text>,
    pub max_attempts: Option<u32>,
    pub backoff: Option<Spanned<Value>>,
    pub on_dead_letter: Option<Text>,
    pub timeout: Option<Text>,
    pub concurrency: Option<usize>,
    pub tenant_concurrency: Option<usize>,
    pub rate_limit: Option<Text>,
    pub shards: Option<u32>,
    pub receipts: Option<bool>,

    pub url: Option<Text>,
    pub headers: Option<BTreeMap<String, Text>>,
    pub ca_file: Option<Text>,
    pub max_message_bytes: Option<usize>,
    pub secret: Option<Spanned<Value>>,
    pub batch: Option<usize>,
    pub path: Option<Text>,
    pub topic: Option<Text>,
    pub key: Option<Text>,
    pub properties: Option<BTreeMap<String, Spanned<Value>>>,
    pub aws_iam: Option<bool>,
    pub preset: Option<Preset>,
    pub key_converter: Option<Converter>,
    pub value_converter: Option<Converter>,
    pub subject: Option<Text>,
    pub credentials_file: Option<Text>,
    pub exchange: Option<Text>,
    pub routing_key: Option<Text>,
    pub stream: Option<Text>,
    pub region: Option<Text>,
    pub function: Option<Text>,
    pub asynchronous: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Webhook,
    Stdout,
    File,
    Kafka,
    Nats,
    RabbitMq,
    Redis,
    Sqs,
    Lambda,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Preset {
    Debezium,
}

/// One of Kafka Connect's.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Converter {
    String,
    Json,
}

impl Table {
    /// A key that is set, and that this sink would ignore.
    pub fn stray_key(&self) -> Option<&'static str> {
        use Kind::*;
        let (sink, is_remote) = (self.sink, !matches!(self.sink, Stdout | File));
        let keys = [
            ("url", self.url.is_some(), is_remote),
            ("headers", self.headers.is_some(), is_remote),
            ("ca_file", self.ca_file.is_some(), is_remote),
            ("max_message_bytes", self.max_message_bytes.is_some(), is_remote && sink != Webhook),
            ("secret", self.secret.is_some(), sink == Webhook),
            ("batch", self.batch.is_some(), sink == Webhook),
            ("path", self.path.is_some(), sink == File),
            ("topic", self.topic.is_some(), sink == Kafka),
            ("key", self.key.is_some(), matches!(sink, Kafka | Sqs)),
            ("properties", self.properties.is_some(), sink == Kafka),
            ("aws_iam", self.aws_iam.is_some(), sink == Kafka),
            ("preset", self.preset.is_some(), sink == Kafka),
            ("key_converter", self.key_converter.is_some(), self.preset.is_some()),
            ("value_converter", self.value_converter.is_some(), self.preset.is_some()),
            ("subject", self.subject.is_some(), sink == Nats),
            ("credentials_file", self.credentials_file.is_some(), sink == Nats),
            ("exchange", self.exchange.is_some(), sink == RabbitMq),
            ("routing_key", self.routing_key.is_some(), sink == RabbitMq),
            ("stream", self.stream.is_some(), sink == Redis),
            ("region", self.region.is_some(), matches!(sink, Sqs | Lambda) || self.aws_iam == Some(true)),
            ("function", self.function.is_some(), sink == Lambda),
            ("asynchronous", self.asynchronous.is_some(), sink == Lambda),
        ];
        keys.into_iter().find(|(_, is_set, belongs)| *is_set && !belongs).map(|(key, ..)| key)
    }
}
