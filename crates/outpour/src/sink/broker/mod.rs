//! What all brokers share: messages, the connection, deadlines, and finding the one message that is too large.

#[cfg(feature = "kafka")]
mod kafka;
#[cfg(feature = "aws")]
mod lambda;
#[cfg(all(feature = "aws", feature = "kafka"))]
mod msk;
#[cfg(feature = "nats")]
mod nats;
#[cfg(feature = "rabbitmq")]
mod rabbitmq;
#[cfg(feature = "redis")]
mod redis;
#[cfg(feature = "aws")]
mod sqs;

#[cfg(feature = "redis")]
pub use self::redis::Redis;
#[cfg(feature = "kafka")]
pub use kafka::Kafka;
#[cfg(feature = "aws")]
pub use lambda::Lambda;
#[cfg(feature = "nats")]
pub use nats::Nats;
#[cfg(feature = "rabbitmq")]
pub use rabbitmq::RabbitMq;
#[cfg(feature = "aws")]
pub use sqs::Sqs;

use super::format::Binding;
use super::template::Place;
use super::{Attempt, Batching, Call, Format, Outcome, Profile, Reason, Sink, Template, async_trait};
use crate::{Error, Result, with_causes};
use outpour_core::Envelope;
use std::path::{Path, PathBuf};
use std::{sync::Arc, time::Duration};
use tokio::sync::{Mutex, RwLock};
use tokio::time::timeout;

/// The errors of connections. Each is an outage.
type Fault = Box<dyn std::error::Error + Send + Sync>;

/// One kind of broker.
#[async_trait]
#[doc(hidden)]
#[allow(missing_docs)]
pub trait Transport: Send + Sync + 'static {
    type Connection: Send + Sync;

    const BINDING: Binding;
    /// Events in one call. Each has another key, so a failure cannot be overtaken.
    const BATCH: usize;
    const MAX_BYTES: usize = usize::MAX;
    /// How many can be added by [`Broker::header`].
    const MAX_HEADERS: usize = usize::MAX;

    fn describe(&self) -> String;

    async fn connect(&self, ca_file: Option<&Path>, timeout: Duration) -> Result<Self::Connection, Fault>;

    /// Returns a reply for each message, in order.
    async fn publish(&self, connection: &Self::Connection, messages: &[&Message<'_>]) -> Result<Vec<Reply>, Fault>;
}

#[doc(hidden)]
pub struct Message<'a> {
    event: &'a Envelope,
    call: Call<'a>,
    /// The topic, subject, routing key or stream.
    destination: String,
    key: Option<String>,
    content_type: &'static str,
    /// Those of the format, and then the configured ones.
    headers: Vec<(String, String)>,
    #[cfg_attr(not(feature = "aws"), allow(dead_code))]
    configured_headers: usize,
    body: Vec<u8>,
}

impl Message<'_> {
    /// The same on a retry, and another for each consumer and each replay.
    fn deduplication_id(&self) -> String {
        format!("{}-{}", self.event.event_id(), self.call.replay_id())
    }

    fn size(&self) -> usize {
        let headers = self.headers.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>();
        self.body.len() + headers + self.key.as_ref().map_or(0, String::len)
    }
}

#[derive(Clone)]
#[doc(hidden)]
pub enum Reply {
    Is(Outcome),
    /// Something that travelled with the message was too large, if not the message itself.
    TooLarge(Reason),
}

/// A sink for a message broker. It connects when it first has something to send, and again after any outage.
#[must_use]
pub struct Broker<T: Transport> {
    transport: T,
    destination: Template,
    key: Option<Template>,
    format: Format,
    headers: Vec<(String, Template)>,
    max_bytes: usize,
    ca_file: Option<PathBuf>,
    connection: Mutex<Option<Arc<T::Connection>>>,
    /// Is taken exclusively to send a message by itself.
    traffic: RwLock<()>,
}

impl<T: Transport> Broker<T> {
    fn with(transport: T, destination: &str) -> Result<Self> {
        Ok(Broker {
            transport,
            destination: destination.parse()?,
            key: None,
            format: Format::Envelope,
            headers: Vec::new(),
            max_bytes: T::MAX_BYTES,
            ca_file: None,
            connection: Mutex::default(),
            traffic: RwLock::default(),
        })
    }

    /// How events are laid out. Default: the envelope.
    pub fn format(self, format: Format) -> Result<Self> {
        match format {
            Format::CloudEventsBinary if T::BINDING == Binding::Other => {
                Err(Error::Setting("CloudEvents has no binary mode for this sink; use the structured one".into()))
            }
            Format::Payload | Format::QuotedPayload if T::MAX_HEADERS == 0 => {
                Err(Error::Setting("this sink has no headers to carry the event's id; use the envelope".into()))
            }
            _ => Ok(Broker { format, ..self }),
        }
    }

    /// Adds a header whose value is a [`Template`].
    pub fn header(mut self, name: &str, value: &str) -> Result<Self> {
        let (is_plain, lower) = (|c: char| c.is_ascii_alphanumeric() || "-_.".contains(c), name.to_ascii_lowercase());
        let problem = if T::MAX_HEADERS == 0 {
            "cannot be sent: this sink has no headers"
        } else if self.headers.len() == T::MAX_HEADERS {
            &format!("cannot be sent: this sink has room for {}", T::MAX_HEADERS)
        } else if !(1..=128).contains(&name.len()) || !name.chars().all(is_plain) {
            "must be named with 1 to 128 letters, digits, or any of - _ ."
        } else if ["cc", "bcc", "data"].contains(&&*lower) || lower.starts_with("nats-") {
            "has a name that brokers act on"
        } else {
            self.headers.retain(|(other, _)| other != name);
            self.headers.push((name.into(), value.parse()?));
            return Ok(self);
        };
        Err(Error::Setting(format!("the header {name:?} {problem}")))
    }

    /// Makes a dead letter of a message whose body, key and headers are larger, without sending it.
    pub fn max_message_bytes(self, max_bytes: usize) -> Self {
        Broker { max_bytes, ..self }
    }

    /// Trusts the certificate authorities in this PEM file.
    pub fn ca_file(self, path: impl Into<PathBuf>) -> Self {
        Broker { ca_file: Some(path.into()), ..self }
    }

    fn message<'a>(&self, event: &'a Envelope, call: Call<'a>) -> Result<Message<'a>, String> {
        let (mut headers, mut body) = (self.format.headers(event, T::BINDING), Vec::new());
        self.format.write(event, &mut body);
        for (name, value) in &self.headers {
            let place = if T::BINDING == Binding::Nats { Place::AsciiHeader } else { Place::Value };
            headers.retain(|(other, _)| other != name);
            headers.push((name.clone(), value.fill(event, place)?));
        }
        let destination = self.destination.fill(event, Place::Name)?;
        let key = self.key.as_ref().map(|key| key.fill(event, Place::Value)).transpose()?;
        let (content_type, configured_headers) = (self.format.content_type(), self.headers.len());
        let message = Message { event, call, destination, key, content_type, headers, configured_headers, body };
        match message.size() {
            size if size > self.max_bytes => Err(format!("it has {size} bytes, and the limit is {}", self.max_bytes)),
            _ => Ok(message),
        }
    }

    /// A broker that does not answer is down: that is no event's fault.
    async fn publish(&self, messages: &[&Message<'_>], limit: Duration) -> Vec<Reply> {
        let mut used = None;
        let publish = async {
            let mut known = self.connection.lock().await;
            let connection = match &*known {
                Some(connection) => connection,
                None => known.insert(Arc::new(self.transport.connect(self.ca_file.as_deref(), limit).await?)),
            };
            let connection = used.insert(connection.clone());
            drop(known);
            self.transport.publish(connection, messages).await
        };
        let replies = timeout(limit, publish).await.unwrap_or_else(|_| Err(Error::TimedOut(limit).into()));
        let replies = replies.unwrap_or_else(|fault| vec![down(with_causes(&*fault)); messages.len()]);
        if let Some(used) =
            used.filter(|_| replies.iter().any(|reply| matches!(reply, Reply::Is(Outcome::Unavailable { .. }))))
        {
            self.connection.lock().await.take_if(|known| Arc::ptr_eq(known, &used));
        }
        replies
    }
}

#[async_trait]
impl<T: Transport> Sink for Broker<T> {
    fn describe(&self) -> String {
        self.transport.describe()
    }

    async fn send(&self, events: &[Envelope], call: Call<'_>) -> Vec<Attempt> {
        let messages: Vec<_> = events.iter().map(|event| self.message(event, call)).collect();
        let (sound, started): (Vec<_>, _) = (messages.iter().flatten().collect(), std::time::Instant::now());
        let shared = self.traffic.read().await;
        let mut replies =
            if sound.is_empty() { Vec::new() } else { self.publish(&sound, call.timeout()).await }.into_iter();
        drop(shared);
        let mut attempts = Vec::new();
        for message in &messages {
            let outcome = match message.as_ref().map(|message| (message, replies.next())) {
                Err(problem) => Outcome::reject(problem),
                Ok((_, Some(Reply::Is(outcome)))) => outcome,
                Ok((_, None)) => Outcome::retry("the broker did not answer for this event"),
                Ok(_) if started.elapsed() > call.timeout() => Outcome::Untried,
                Ok((message, Some(Reply::TooLarge(_)))) => {
                    let _alone = self.traffic.write().await;
                    match self.publish(&[message], call.timeout()).await.remove(0) {
                        Reply::Is(outcome) => outcome,
                        Reply::TooLarge(reason) => Outcome::Reject(reason),
                    }
                }
            };
            attempts.push(outcome.into());
        }
        attempts
    }

    fn profile(&self) -> Profile {
        Profile {
            batching: Batching::AcrossKeys(T::BATCH),
            runs_to_the_end: true,
            may_crash: false,
            ..Profile::default()
        }
    }
}

const DELIVERED: Reply = Reply::Is(Outcome::Delivered);

fn down(reason: impl std::fmt::Display) -> Reply {
    Reply::Is(Outcome::unavailable(reason))
}

fn failed(reason: impl std::fmt::Display) -> Reply {
    Reply::Is(Outcome::retry(reason))
}

fn rejected(reason: impl std::fmt::Display) -> Reply {
    Reply::Is(Outcome::reject(reason))
}

/// The URL is never quoted, because it can hold a password.
fn bad_url(expected: &str) -> Error {
    Error::Setting(format!("url is not valid: expected one like {expected}"))
}
