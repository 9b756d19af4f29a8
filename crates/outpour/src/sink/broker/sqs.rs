//! Amazon SQS, with standard and FIFO queues.

use super::{Binding, Broker, DELIVERED, Fault, Message, Reply, Transport, async_trait, down, failed, rejected};
use crate::Result;
use crate::aws::{Service, explain};
use crate::sink::{Reason, webhook::client::Client};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use std::{path::Path, time::Duration};

/// For one message, and for a whole batch.
const MAX_BYTES: usize = 1 << 20;
/// More than the attributes that every message has, and their types.
const OVERHEAD: usize = 1300;

/// Sends events to a queue of Amazon SQS. In a FIFO queue, each key is a message group.
///
/// ```
/// let sink = outpour::sink::Sqs::new("https://sqs.eu-west-1.amazonaws.com/123456789012/orders.fifo")?;
/// # Ok::<_, outpour::Error>(())
/// ```
pub type Sqs = Broker<Queue>;

pub struct Queue {
    url: String,
    service: Service,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Answer {
    #[serde(default)]
    successful: Vec<Entry>,
    #[serde(default)]
    failed: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Entry {
    id: String,
    code: Option<String>,
    message: Option<String>,
}

impl Sqs {
    /// A sink for the queue at `url`, with the credentials that the AWS tools would use.
    pub fn new(url: &str) -> Result<Sqs> {
        Broker::with(Queue { service: Service::new("sqs", Some(url))?, url: url.trim().into() }, "")
    }

    /// The region, where the URL does not name it. Default: that of the AWS tools.
    pub fn region(mut self, region: impl Into<String>) -> Sqs {
        self.transport.service.region = Some(region.into());
        self
    }

    /// The message group, as a [template](crate::sink::Template). Default: a hash of the key, in a FIFO queue.
    pub fn key(self, group: &str) -> Result<Sqs> {
        Ok(Broker { key: Some(group.parse()?), ..self })
    }
}

#[async_trait]
impl Transport for Queue {
    type Connection = Client;

    const BINDING: Binding = Binding::Other;
    const BATCH: usize = 10;
    const MAX_BYTES: usize = MAX_BYTES;
    /// Three of a message's ten attributes are Outpour's.
    const MAX_HEADERS: usize = 7;

    fn describe(&self) -> String {
        format!("sqs {}", self.url)
    }

    async fn connect(&self, ca_file: Option<&Path>, _: Duration) -> Result<Client, Fault> {
        self.service.client(ca_file)
    }

    async fn publish(&self, client: &Client, mut messages: &[&Message<'_>]) -> Result<Vec<Reply>, Fault> {
        let mut replies = Vec::new();
        while !messages.is_empty() {
            let sizes = messages.iter().scan(0, |sum, message| {
                *sum += message.size() + OVERHEAD;
                Some(*sum)
            });
            let batch;
            (batch, messages) = messages.split_at(sizes.take_while(|sum| *sum <= MAX_BYTES).count().max(1));
            let sent = self.send_batch(client, batch).await;
            replies.extend(sent.unwrap_or_else(|fault| vec![down(crate::with_causes(&*fault)); batch.len()]));
        }
        Ok(replies)
    }
}

impl Queue {
    /// A reply of 200 can hold failures.
    async fn send_batch(&self, client: &Client, batch: &[&Message<'_>]) -> Result<Vec<Reply>, Fault> {
        let entries: Vec<_> = batch.iter().enumerate().map(|(place, message)| self.entry(place, message)).collect();
        let reply =
            self.service.sqs(client, "SendMessageBatch", json!({ "QueueUrl": self.url, "Entries": entries })).await?;
        if !reply.status().is_success() {
            let reason = explain(&reply);
            return Ok(vec![
                if is_about_size(&reason) { Reply::TooLarge(Reason::new(reason)) } else { down(reason) };
                batch.len()
            ]);
        }
        let answer: Answer = serde_json::from_slice(reply.body())?;
        let reply_to = |place: usize| {
            let is_it = |entry: &&Entry| entry.id == place.to_string();
            let Some(Entry { code, message, .. }) = answer.failed.iter().find(is_it) else {
                return answer.successful.iter().find(is_it).map_or(failed("SQS did not answer for it"), |_| DELIVERED);
            };
            let reason = [code, message].into_iter().flatten().cloned().collect::<Vec<_>>().join(": ");
            if is_about_size(&reason) || reason.contains("InvalidMessageContents") {
                rejected(reason)
            } else {
                failed(reason)
            }
        };
        Ok((0..batch.len()).map(reply_to).collect())
    }

    fn entry(&self, place: usize, message: &Message) -> Value {
        // There can be ten attributes, so the envelope's fields share one.
        let (envelope, own) = message.headers.split_at(message.headers.len() - message.configured_headers);
        let envelope = (!envelope.is_empty()).then(|| Value::from_iter(envelope.to_vec()).to_string());
        let always =
            [("event_id", message.event.event_id().to_string()), ("event_type", message.event.event_type().into())];
        let attributes = always.into_iter().chain(envelope.map(|json| ("envelope", escape(&json))));
        let attributes = attributes
            .map(|(name, value)| (name.to_owned(), value))
            .chain(own.to_vec())
            .filter(|(_, value)| !value.is_empty());
        let attributes: Map<_, _> =
            attributes.map(|(name, value)| (name, json!({ "DataType": "String", "StringValue": value }))).collect();
        let body = escape(&String::from_utf8_lossy(&message.body));
        let mut entry = json!({ "Id": place.to_string(), "MessageBody": body, "MessageAttributes": attributes });
        if self.url.ends_with(".fifo") {
            entry["MessageGroupId"] = format!("{:016x}", message.event.key().0).into();
            entry["MessageDeduplicationId"] = message.deduplication_id().into();
        }
        if let Some(group) = &message.key {
            let fits = (1..=128).contains(&group.len()) && group.bytes().all(|byte| byte.is_ascii_graphic());
            entry["MessageGroupId"] =
                if fits { group.clone() } else { crate::sink::webhook::digest(group.as_bytes()) }.into();
        }
        entry
    }
}

/// JSON may hold these two characters as they are, and SQS may not.
fn escape(json: &str) -> String {
    json.replace('\u{fffe}', "\\ufffe").replace('\u{ffff}', "\\uffff")
}

fn is_about_size(reason: &str) -> bool {
    reason.contains("BatchRequestTooLong") || reason.contains("must be shorter than")
}
