//! RabbitMQ, by AMQP 0-9-1 with publisher confirms.

use super::{
    Binding, Broker, DELIVERED, Fault, Message, Reply, Transport, async_trait, bad_url, down, failed, rejected,
};
use crate::sink::{Outcome, Reason};
use crate::{Error, Result};
use foldhash::HashMap;
use lapin::options::BasicPublishOptions;
use lapin::types::{AMQPValue, FieldTable, ShortString};
use lapin::{BasicProperties, Channel, Confirmation, DefaultConnectionBuilder, tcp::OwnedTLSConfig, uri::AMQPUri};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{path::Path, sync::Mutex, time::Duration};

const PERSISTENT: u8 = 2;

/// Publishes persistent messages to an exchange of RabbitMQ. One that reaches no queue has failed.
///
/// ```
/// let sink = outpour::sink::RabbitMq::new("amqp://localhost", "events", "{event_type}")?;
/// # Ok::<_, outpour::Error>(())
/// ```
pub type RabbitMq = Broker<Exchange>;

pub struct Exchange {
    url: AMQPUri,
    name: ShortString,
}

/// Each batch has a channel to itself, because a returned message can be attached to any confirm of its channel.
pub struct Connection {
    connection: lapin::Connection,
    idle: Mutex<Vec<Channel>>,
    /// The server does not tell its limit. A body of this size is known to be within it.
    largest_taken: AtomicUsize,
}

impl RabbitMq {
    /// `url` is `amqp://` or `amqps://`, with any user, password and virtual host. The exchange must exist.
    /// `routing_key` is a [template](crate::sink::Template).
    pub fn new(url: &str, exchange: &str, routing_key: &str) -> Result<RabbitMq> {
        let url = url.trim().parse().map_err(|_| bad_url("amqps://user:password@host/vhost"))?;
        let name = ShortString::try_new(exchange).map_err(|error| Error::Setting(format!("exchange: {error}")))?;
        Broker::with(Exchange { url, name }, routing_key)
    }
}

#[async_trait]
impl Transport for Exchange {
    type Connection = Connection;

    const BINDING: Binding = Binding::Other;
    const BATCH: usize = 256;

    fn describe(&self) -> String {
        format!("rabbitmq {}:{} {}", self.url.authority.host, self.url.authority.port, self.name)
    }

    async fn connect(&self, ca_file: Option<&Path>, _: Duration) -> Result<Connection, Fault> {
        if ca_file.is_some() && self.url.scheme == lapin::uri::AMQPScheme::AMQP {
            return Err("ca_file needs a URL that starts with amqps://".into());
        }
        let tls = OwnedTLSConfig { identity: None, cert_chain: ca_file.map(std::fs::read_to_string).transpose()? };
        let builder = DefaultConnectionBuilder::new()?.with_uri(self.url.clone()).with_tls_config(tls);
        Ok(Connection { connection: builder.connect().await?, idle: Mutex::default(), largest_taken: 0.into() })
    }

    async fn publish(&self, connection: &Connection, messages: &[&Message<'_>]) -> Result<Vec<Reply>, Fault> {
        if connection.connection.status().blocked() {
            return Err("RabbitMQ blocks publishers, because it is short of memory or disk".into());
        }
        // An oversize message would close the channel on its neighbours. So one that may be goes first, and alone.
        let mut replies = vec![None; messages.len()];
        while let Some((place, largest)) = (messages.iter().enumerate())
            .filter(|(place, _)| replies[*place].is_none())
            .max_by_key(|(_, message)| message.body.len())
            && largest.body.len() > connection.largest_taken.load(Relaxed)
        {
            replies[place] = self.send(connection, &[largest]).await.pop();
            if let Some(Reply::Is(Outcome::Unavailable { .. })) = replies[place] {
                return Ok(replies.into_iter().map(|reply| reply.unwrap_or(Reply::Is(Outcome::Untried))).collect());
            }
        }
        let rest = messages.iter().zip(&replies).filter(|(_, reply)| reply.is_none()).map(|(message, _)| *message);
        let mut others = self.send(connection, &rest.collect::<Vec<_>>()).await.into_iter();
        Ok(replies.into_iter().filter_map(|reply| reply.or_else(|| others.next())).collect())
    }
}

impl Exchange {
    async fn send(&self, connection: &Connection, messages: &[&Message<'_>]) -> Vec<Reply> {
        let channel = match connection.channel().await {
            Ok(channel) => channel,
            Err(error) => return vec![down(error); messages.len()],
        };
        let mandatory = BasicPublishOptions { mandatory: true, ..Default::default() };
        let mut sent = Vec::new();
        for message in messages {
            sent.push(match ShortString::try_new(&message.destination) {
                Ok(key) => Ok(channel
                    .basic_publish(self.name.clone(), key, mandatory, &message.body, properties(message))
                    .await),
                Err(error) => Err(rejected(format_args!("the routing key is too long: {error}"))),
            });
        }
        let (mut replies, mut returned, mut closing) = (Vec::new(), HashMap::default(), None);
        for (sent, message) in sent.into_iter().zip(messages) {
            let confirmed = match sent {
                Ok(Ok(confirm)) => confirm.await,
                Ok(Err(error)) => Err(error),
                Err(reply) => {
                    replies.push(reply);
                    continue;
                }
            };
            replies.push(match &confirmed {
                Ok(Confirmation::Ack(_)) => {
                    connection.largest_taken.fetch_max(message.body.len(), Relaxed);
                    DELIVERED
                }
                Ok(_) => down("RabbitMQ did not take the message, as when a queue is full"),
                // Only the first error tells why the channel was closed.
                Err(error) => closing.get_or_insert_with(|| closed(error, messages.len())).clone(),
            });
            if let Some(message) = confirmed.ok().and_then(Confirmation::take_message) {
                let id = message.delivery.properties.message_id().as_ref().map(ToString::to_string);
                returned.insert(id.unwrap_or_default(), message.reply_text);
            }
        }
        for (reply, message) in replies.iter_mut().zip(messages) {
            if let Some(why) = returned.get(&message.event.event_id().to_string()) {
                *reply = failed(format_args!("no queue takes {:?}: {why}", message.destination));
            } else if let (Reply::Is(Outcome::Delivered), Some(closing)) = (&reply, &closing) {
                // Its return may have been attached to a confirm that never came.
                *reply = closing.clone();
            }
        }
        connection.idle.lock().unwrap().extend(closing.is_none().then_some(channel));
        replies
    }
}

impl Connection {
    async fn channel(&self) -> lapin::Result<Channel> {
        if let Some(channel) = self.idle.lock().unwrap().pop() {
            return Ok(channel);
        }
        let channel = self.connection.create_channel().await?;
        channel.confirm_select(Default::default()).await.map(|()| channel)
    }
}

fn properties(message: &Message) -> BasicProperties {
    let mut headers = FieldTable::default();
    for (name, value) in &message.headers {
        headers.insert(ShortString::truncated(name), AMQPValue::LongString(value.as_str().into()));
    }
    BasicProperties::default()
        .with_delivery_mode(PERSISTENT)
        .with_message_id(message.event.event_id().to_string().into())
        .with_type(ShortString::truncated(message.event.event_type()))
        .with_timestamp(message.event.occurred_at().timestamp().max(0) as u64)
        .with_content_type(message.content_type.into())
        .with_headers(headers)
}

/// An oversize message closes the channel, and leaves the fate of everything on it unknown.
fn closed(error: &lapin::Error, messages: usize) -> Reply {
    match error.to_string() {
        reason if reason.contains("message size") && messages == 1 => rejected(reason),
        reason if reason.contains("message size") => Reply::TooLarge(Reason::new(reason)),
        reason => down(reason),
    }
}
