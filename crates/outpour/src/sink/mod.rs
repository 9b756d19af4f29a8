//! Where events go.
//!
//! A sink performs the side effect and classifies how it went. Order, retries, deadlines and the breaker are the
//! relay's business.

// Which of the shared parts are in use depends on the features.
#![cfg_attr(
    not(all(feature = "aws", feature = "kafka", feature = "nats", feature = "rabbitmq", feature = "redis")),
    allow(dead_code, unused_imports)
)]

mod broker;
mod format;
#[cfg(all(test, feature = "webhook"))]
mod fuzz;
mod lines;
mod template;
#[cfg(feature = "webhook")]
pub(crate) mod webhook;

pub use async_trait::async_trait;
pub use broker::*;
pub use format::Format;
pub use lines::Lines;
pub use outpour_core::{Batching, Outcome, Reason};
pub use template::Template;
#[cfg(feature = "webhook")]
pub use webhook::{Webhook, WebhookSecret};

use crate::{Consumer, Report};
use outpour_core::Envelope;
use std::time::Duration;
use tokio_util::sync::CancellationToken;

/// Performs the side effect of a consumer.
///
/// ```
/// use outpour::Envelope;
/// use outpour::sink::{Attempt, Call, Outcome, Sink, async_trait};
///
/// struct Channel(tokio::sync::mpsc::Sender<Envelope>);
///
/// #[async_trait]
/// impl Sink for Channel {
///     fn describe(&self) -> String {
///         "channel".into()
///     }
///
///     async fn send(&self, events: &[Envelope], _: Call<'_>) -> Vec<Attempt> {
///         let sent = self.0.send(events[0].clone()).await;
///         vec![sent.map_or_else(Outcome::unavailable, |()| Outcome::Delivered).into()]
///     }
/// }
/// ```
#[async_trait]
pub trait Sink: Send + Sync + 'static {
    /// The kind of sink and its destination, for listings. It is stored, so it must hold no secret.
    fn describe(&self) -> String;

    /// Sends events, and returns an outcome for each, in order. Report [`Outcome::Delivered`] only once the other side
    /// has acknowledged the event. The call is dropped at the consumer's timeout.
    async fn send(&self, events: &[Envelope], call: Call<'_>) -> Vec<Attempt>;

    /// How the sink is to be called. Default: with one event at a time.
    fn profile(&self) -> Profile {
        Profile::default()
    }
}

/// How a sink is to be called, and the defaults of its consumers.
#[derive(Clone, Debug)]
pub struct Profile {
    /// How many events one call takes.
    pub batching: Batching,
    /// The types that a consumer takes unless it is told otherwise, or none for all.
    pub event_types: Vec<String>,
    /// The calls under way at once, unless the consumer says otherwise.
    pub concurrency: usize,
    /// The calls under way at once, whatever the consumer says.
    pub max_concurrency: usize,
    /// Whether calls are never dropped: the sink minds the timeout itself, or dropping would not stop its effect.
    pub runs_to_the_end: bool,
    /// Whether successes get receipts unless the consumer says otherwise.
    pub receipts: bool,
    /// Whether the sink writes `event_consumer_checkpoint` together with its effect.
    pub checkpoints: bool,
    /// Whether an event could make the sink kill the process. If so, repeated crashes are blamed on events.
    pub may_crash: bool,
}

impl Default for Profile {
    fn default() -> Self {
        Profile {
            batching: Batching::AcrossKeys(1),
            event_types: Vec::new(),
            concurrency: 32,
            max_concurrency: usize::MAX,
            runs_to_the_end: false,
            receipts: false,
            checkpoints: false,
            may_crash: true,
        }
    }
}

/// On whose behalf a sink is called.
#[derive(Clone, Copy)]
pub struct Call<'a>(pub(crate) &'a Consumer, pub(crate) &'a str, pub(crate) Option<&'a CancellationToken>);

impl Call<'_> {
    /// The consumer's name.
    pub fn consumer(&self) -> &str {
        &self.0.name
    }

    /// Differs between consumers, and changes at each replay. With the event's id, it makes an id for deduplication.
    pub fn replay_id(&self) -> &str {
        self.1
    }

    /// The consumer's timeout.
    pub fn timeout(&self) -> Duration {
        self.0.timeout
    }

    /// Whether the relay is stopping. It waits for one more timeout, so a call with several steps should begin no other.
    pub fn is_stopping(&self) -> bool {
        self.2.is_some_and(CancellationToken::is_cancelled)
    }
}

/// How the attempt on one event went. Make one from an [`Outcome`].
#[derive(Clone, Debug)]
pub struct Attempt {
    pub(crate) outcome: Outcome,
    pub(crate) report: Option<Box<Report>>,
    /// Unless the sink knows better, this becomes the duration of the whole call.
    pub(crate) duration: Option<Duration>,
    /// Whether the sink has seen to the receipt of this success.
    pub(crate) is_recorded: bool,
}

impl From<Outcome> for Attempt {
    fn from(outcome: Outcome) -> Attempt {
        Attempt { outcome, report: None, duration: None, is_recorded: false }
    }
}
