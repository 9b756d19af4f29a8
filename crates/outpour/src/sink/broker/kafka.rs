//! Kafka, through librdkafka.

use super::{
    Binding, Broker, DELIVERED, Fault, Message, Reply, Transport, async_trait, bad_url, down, failed, rejected,
};
use crate::sink::Reason;
use crate::sink::format::natural_key;
use crate::{Error, Result, with_causes};
use rdkafka::client::OAuthToken;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{FutureProducer, FutureRecord};
use rdkafka::{ClientConfig, ClientContext};
use std::sync::{Arc, Mutex};
use std::{path::Path, time::Duration};
use tokio_util::task::AbortOnDropHandle;

/// What can be changed by [`Kafka::property`]. The partitioner is Java's; librdkafka's own would move keys.
/// The size is what a broker takes by default.
const DEFAULTS: [(&str, &str); 5] = [
    ("client.id", "outpour"),
    ("enable.idempotence", "true"),
    ("message.max.bytes", "1048588"),
    ("partitioner", "murmur2_random"),
    ("topic.metadata.propagation.max.ms", "3000"),
];
/// These would let a record count as delivered before it is safe, or linger after its deadline.
const FIXED: [&str; 5] =
    ["acks", "request.required.acks", "delivery.report.only.error", "message.timeout.ms", "delivery.timeout.ms"];
const TOKEN_RENEWAL: Duration = Duration::from_mins(1);

/// Produces records to Kafka, and waits until all in-sync replicas have each.
///
/// ```
/// let sink = outpour::sink::Kafka::new("localhost:9092", "events.{subject_type}")?.property("compression.type", "lz4")?;
/// # Ok::<_, outpour::Error>(())
/// ```
pub type Kafka = Broker<Producer>;

pub struct Producer {
    config: ClientConfig,
    pub(super) login: Option<Arc<dyn Login>>,
}

/// Makes tokens for SASL's OAUTHBEARER.
#[async_trait]
pub(super) trait Login: Send + Sync {
    async fn token(&self) -> Result<OAuthToken, Fault>;
}

pub struct Connection {
    producer: FutureProducer<Context>,
    context: Context,
    _renewal: Option<AbortOnDropHandle<()>>,
}

#[derive(Clone, Default)]
struct Context {
    /// A record only learns that its time ran out. This is why: a refused connection, login or certificate.
    last_error: Arc<Mutex<String>>,
    /// Is kept at hand, because librdkafka asks for it on a thread that must not wait for the runtime.
    token: Arc<Mutex<Option<OAuthToken>>>,
}

impl Context {
    async fn log_in(&self, login: Arc<dyn Login>) -> Result<AbortOnDropHandle<()>, Fault> {
        let (first, at_hand) = (login.token().await?, self.token.clone());
        *at_hand.lock().unwrap() = Some(first);
        Ok(AbortOnDropHandle::new(tokio::spawn(async move {
            loop {
                tokio::time::sleep(TOKEN_RENEWAL).await;
                match login.token().await {
                    Ok(token) => *at_hand.lock().unwrap() = Some(token),
                    Err(fault) => tracing::warn!(error = with_causes(&*fault), "cannot renew the login to Kafka"),
                }
            }
        })))
    }
}

impl ClientContext for Context {
    const ENABLE_REFRESH_OAUTH_TOKEN: bool = true;

    fn generate_oauth_token(&self, _: Option<&str>) -> Result<OAuthToken, Box<dyn std::error::Error>> {
        let at_hand = self.token.lock().unwrap();
        let token = at_hand.as_ref().ok_or("OAUTHBEARER is supported only through aws_iam")?;
        Ok(OAuthToken { token: token.token.clone(), principal_name: token.principal_name.clone(), ..*token })
    }

    fn error(&self, error: KafkaError, reason: &str) {
        if error.rdkafka_error_code() != Some(Code::AllBrokersDown) {
            *self.last_error.lock().unwrap() = format!("; {reason}");
        }
    }

    fn log(&self, _: rdkafka::config::RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(facility, message);
    }
}

impl Kafka {
    /// `brokers` is `host:port`, or several with commas between. `topic` is a [template](crate::sink::Template).
    pub fn new(brokers: &str, topic: &str) -> Result<Kafka> {
        let brokers = brokers.trim().trim_start_matches("kafka://");
        if brokers.is_empty() || brokers.contains(['@', '/']) {
            return Err(bad_url("host:9092,other:9092; a login goes in properties"));
        }
        let mut config = ClientConfig::new();
        DEFAULTS
            .into_iter()
            .fold(config.set("bootstrap.servers", brokers), |config, (name, value)| config.set(name, value));
        Broker::with(Producer { config, login: None }, topic)
    }

    /// The record's key, as a [template](crate::sink::Template). Default: `ordering_key`, or else `subject_id`.
    pub fn key(self, key: &str) -> Result<Kafka> {
        Ok(Broker { key: Some(key.parse()?), ..self })
    }

    /// Sets one of librdkafka's properties, such as `security.protocol`, `sasl.mechanism` or `sasl.password`.
    pub fn property(mut self, name: &str, value: &str) -> Result<Kafka> {
        if FIXED.contains(&name.trim_start_matches("topic.")) {
            return Err(Error::Setting(format!("the property {name} is set by Outpour")));
        }
        // librdkafka's error would quote the value.
        let bad = |_| Error::Setting(format!("librdkafka does not know the property {name:?}, or refuses its value"));
        ClientConfig::new().set(name, value).create_native_config().map_err(bad)?;
        self.transport.config.set(name, value);
        Ok(self)
    }
}

impl Producer {
    pub(super) fn brokers(&self) -> &str {
        self.config.get("bootstrap.servers").unwrap_or_default()
    }
}

#[async_trait]
impl Transport for Producer {
    type Connection = Connection;

    const BINDING: Binding = Binding::Kafka;
    const BATCH: usize = 1024;

    fn describe(&self) -> String {
        format!("kafka {}", self.brokers())
    }

    async fn connect(&self, ca_file: Option<&Path>, timeout: Duration) -> Result<Connection, Fault> {
        let (mut config, context) = (self.config.clone(), Context::default());
        config.set("acks", "all").set("message.timeout.ms", (timeout * 2 / 3).as_millis().max(10).to_string());
        if let Some(path) = ca_file {
            config.set("ssl.ca.location", path.to_string_lossy());
            config.set("security.protocol", self.config.get("security.protocol").unwrap_or("ssl"));
        }
        let _renewal = match &self.login {
            Some(login) => Some(context.log_in(login.clone()).await?),
            None => None,
        };
        Ok(Connection { producer: config.create_with_context(context.clone())?, context, _renewal })
    }

    async fn publish(&self, connection: &Connection, messages: &[&Message<'_>]) -> Result<Vec<Reply>, Fault> {
        let send = |message: &&Message| {
            let topic = &message.destination;
            let is_legal = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
            if !(1..=249).contains(&topic.len()) || !topic.chars().all(is_legal) || topic == "." || topic == ".." {
                return Err(rejected(format_args!("{topic:?} is not a name that a topic can have")));
            }
            let own = message.headers.iter().map(|(name, value)| (&**name, &**value));
            let add = |headers: OwnedHeaders, (key, value)| headers.insert(Header { key, value: Some(value) });
            let headers = own.chain([("content-type", message.content_type)]).fold(OwnedHeaders::new(), add);
            let mut record = FutureRecord::<str, _>::to(topic).payload(&message.body).headers(headers);
            record.key = message.key.as_deref().or(natural_key(message.event));
            connection.producer.send_result(record).map_err(|(error, _)| connection.classify(&error))
        };
        let mut replies = Vec::new();
        for sent in messages.iter().map(send).collect::<Vec<_>>() {
            replies.push(match sent {
                Ok(report) => report.await?.map_or_else(|(error, _)| connection.classify(&error), |_| DELIVERED),
                Err(reply) => reply,
            });
        }
        Ok(replies)
    }
}

impl Connection {
    fn classify(&self, error: &KafkaError) -> Reply {
        match error.rdkafka_error_code() {
            // The broker refuses the whole batch that a record is in.
            Some(Code::MessageSizeTooLarge | Code::MessageBatchTooLarge) => Reply::TooLarge(Reason::new(error)),
            Some(
                Code::UnknownTopic
                | Code::UnknownTopicOrPartition
                | Code::InvalidTopic
                | Code::TopicAuthorizationFailed
                | Code::InvalidRecord,
            ) => failed(error),
            _ => down(format_args!("{error}{}", self.context.last_error.lock().unwrap())),
        }
    }
}
