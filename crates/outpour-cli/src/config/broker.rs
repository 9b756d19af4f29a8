//! Makes the sinks for brokers.

// Which of the shared parts are in use depends on the features.
#![cfg_attr(not(all(feature = "aws", feature = "kafka")), allow(dead_code, unused_imports))]

use super::apply;
use super::consumer::Builder;
use super::source::{Text, plain, value_as_text};
use super::table::{Converter, Preset};
use anyhow::{Context, Result};
use outpour::sink::{self, Broker, Format, Template, Transport};

impl Builder<'_> {
    #[cfg(feature = "kafka")]
    pub fn kafka(&self) -> Result<sink::Kafka> {
        let Builder { source, table, .. } = *self;
        let topic = match (table.preset, &table.topic) {
            (Some(Preset::Debezium), None) => "outbox.event.{subject_type:dots}".into(),
            _ => self.template("topic", &table.topic)?,
        };
        let mut kafka = self.at_url(|url| sink::Kafka::new(url, &topic))?;
        if let Some(Preset::Debezium) = table.preset {
            let quotes_value = table.value_converter == Some(Converter::Json);
            kafka = kafka
                .format(if quotes_value { Format::QuotedPayload } else { Format::Payload })?
                .header("id", "{event_id}")?;
            if table.key_converter == Some(Converter::Json) {
                kafka = kafka.key("{subject_id:json}")?;
            }
        }
        if table.aws_iam == Some(true) {
            kafka = cfg_select! {
                feature = "aws" => kafka.aws_iam(source.optional("region", &table.region, plain)?)?,
                _ => return Err(self.error("aws_iam needs a build with the feature aws")),
            };
        }
        for (name, value) in table.properties.iter().flatten() {
            kafka = source
                .value("properties", &value_as_text(value, value.get_ref()), |value| kafka.property(name, value))?;
        }
        self.broker(source.refine(kafka, "key", &table.key, sink::Kafka::key)?)
    }

    #[cfg(feature = "nats")]
    pub fn nats(&self) -> Result<sink::Nats> {
        let subject = self.template("subject", &self.table.subject)?;
        let credentials = self.source.optional("credentials_file", &self.table.credentials_file, readable)?;
        self.broker(apply(
            self.at_url(|url| sink::Nats::new(url, &subject))?,
            credentials,
            sink::Nats::credentials_file,
        ))
    }

    #[cfg(feature = "rabbitmq")]
    pub fn rabbitmq(&self) -> Result<sink::RabbitMq> {
        let exchange = self.source.value("exchange", self.required("exchange", &self.table.exchange)?, plain)?;
        let routing_key = match &self.table.routing_key {
            None => "{event_type}".into(),
            given => self.template("routing_key", given)?,
        };
        self.broker(self.at_url(|url| sink::RabbitMq::new(url, &exchange, &routing_key))?)
    }

    #[cfg(feature = "redis")]
    pub fn redis(&self) -> Result<sink::Redis> {
        let stream = self.template("stream", &self.table.stream)?;
        self.broker(self.at_url(|url| sink::Redis::new(url, &stream))?)
    }

    #[cfg(feature = "aws")]
    pub fn sqs(&self) -> Result<sink::Sqs> {
        let Builder { source, table, .. } = *self;
        let sqs =
            apply(self.at_url(sink::Sqs::new)?, source.optional("region", &table.region, plain)?, sink::Sqs::region);
        self.broker(source.refine(sqs, "key", &table.key, sink::Sqs::key)?)
    }

    #[cfg(feature = "aws")]
    pub fn lambda(&self) -> Result<sink::Lambda> {
        let Builder { source, table, .. } = *self;
        let function = source.value("function", self.required("function", &table.function)?, plain)?;
        let endpoint = source.optional("url", &table.url, plain)?;
        let lambda = sink::Lambda::new(&function, endpoint.as_deref()).map_err(|error| self.error(error))?;
        let lambda = apply(lambda, source.optional("region", &table.region, plain)?, sink::Lambda::region);
        self.broker(if table.asynchronous == Some(true) { lambda.asynchronous() } else { lambda })
    }

    /// Applies the settings that all brokers have.
    fn broker<T: Transport>(&self, mut broker: Broker<T>) -> Result<Broker<T>> {
        let Builder { source, table, .. } = *self;
        for (name, value) in table.headers.iter().flatten() {
            broker = source.value("headers", value, |value| broker.header(name, value))?;
        }
        broker = source.refine(broker, "format", &table.format, |broker, name| broker.format(name.parse()?))?;
        broker = apply(broker, source.optional("ca_file", &table.ca_file, readable)?, Broker::ca_file);
        Ok(apply(broker, table.max_message_bytes, Broker::max_message_bytes))
    }

    fn at_url<T>(&self, make: impl FnOnce(&str) -> outpour::Result<T>) -> Result<T> {
        self.source.value("url", self.required("url", &self.table.url)?, make)
    }

    /// Is checked by itself, so that an error points at its own line.
    fn template(&self, key: &str, text: &Option<Text>) -> Result<String> {
        self.source.value(key, self.required(key, text)?, |text| text.parse::<Template>().map(|_| text.to_owned()))
    }
}

fn readable(path: &str) -> Result<String> {
    std::fs::File::open(path).map(|_| path.into()).with_context(|| format!("cannot read {path}"))
}
