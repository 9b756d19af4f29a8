//! The receiving end: runs handlers once for envelopes that arrive at least once.

mod ledger;
#[cfg(feature = "axum")]
mod problem;
mod refusal;
#[cfg(feature = "axum")]
mod route;
mod source;
mod sqs;
#[cfg(feature = "aws")]
mod sqs_source;

pub use refusal::Refusal;
pub use source::{Received, Source, SourceError};
pub use sqs::{SqsEvent, SqsFailure, SqsResponse};
#[cfg(feature = "aws")]
pub use sqs_source::SqsSource;
#[cfg(feature = "axum")]
#[doc(hidden)]
pub use {
    problem::Problem,
    route::{MAX_BODY_BYTES, answer, read_body, split},
};

use crate::sink::Outcome;
use crate::{Backend, Consumer, FromEnvelope, Handled, Handler, HandlerTransaction, Outbox, Receipt, Result, Start};
use crate::{TransactionalHandler, with_causes};
use foldhash::HashMap;
use futures_util::{StreamExt, stream};
use outpour_core::{Envelope, Fate, InvalidEvent, Key, NewEvent};
use std::time::Instant;

/// Takes envelopes from outside, and runs each matching subscriber once for each event.
///
/// Whoever sent an envelope owns its retries. When it comes again, only the subscribers that have no checkpoint for it
/// run. One that no subscriber matches is refused, so that the sender keeps it.
///
/// ```
/// # use outpour::{Envelope, Outbox};
/// # async fn example(outbox: Outbox<sqlx::Postgres>, bodies: Vec<String>) {
/// let intake = outbox.intake().handle_in_transaction("counts", |_: Envelope, mut tx| async move {
///     sqlx::query("update counts set n = n + 1").execute(&mut *tx).await?;
///     Ok(())
/// });
/// for (place, refusal) in intake.receive_all(&bodies).await {
///     eprintln!("leave message {place} in the queue: {refusal}");
/// }
/// # }
/// ```
#[must_use]
pub struct Intake<DB: Backend> {
    outbox: Outbox<DB>,
    subscribers: Vec<Consumer>,
}

/// Messages that must be handled in order.
#[derive(PartialEq, Eq, Hash)]
enum Group<'a> {
    Named(&'a str),
    Key(Key),
    Alone(usize),
}

impl<DB: Backend> Intake<DB> {
    pub(crate) fn new(outbox: Outbox<DB>) -> Self {
        Intake { outbox, subscribers: Vec::new() }
    }

    /// Adds a subscriber. Its start and its retry policy play no part here.
    ///
    /// # Panics
    /// If a setting [cannot work](Consumer::check), or the name is taken: the two would share their checkpoints.
    pub fn subscriber(mut self, subscriber: Consumer) -> Self {
        self.subscribers.push(subscriber);
        Consumer::check_all(&self.subscribers).unwrap_or_else(|error| panic!("{error}"));
        self
    }

    /// Adds a [subscriber](Self::subscriber) whose checkpoint is written after it succeeds. It runs again only after a
    /// crash in between, or if a duplicate arrives while it is running.
    pub fn handle<E: FromEnvelope, Fut: Handled>(
        self,
        name: impl Into<String>,
        handler: impl Fn(E) -> Fut + Send + Sync + 'static,
    ) -> Self {
        self.subscriber(Consumer::new(name, Start::Now, Handler::new(handler)))
    }

    /// Adds a [subscriber](Self::subscriber) whose writes commit with its checkpoint, and so take effect exactly once.
    pub fn handle_in_transaction<E: FromEnvelope, Fut: Handled>(
        self,
        name: impl Into<String>,
        handler: impl Fn(E, HandlerTransaction<DB>) -> Fut + Send + Sync + 'static,
    ) -> Self {
        let handler = TransactionalHandler::new(&self.outbox, handler);
        self.subscriber(Consumer::new(name, Start::Now, handler))
    }

    /// Handles one envelope. Acknowledge it to the sender only if this succeeds.
    pub async fn receive(&self, envelope: &str) -> Result<(), Refusal> {
        self.receive_all(&[envelope]).await.pop().map_or(Ok(()), |(_, refusal)| Err(refusal))
    }

    /// Handles a batch from a queue, and returns the places of the messages to deliver again, with why.
    ///
    /// Messages of one key are handled in order. Once one fails, the later ones are returned untried.
    pub async fn receive_all(&self, envelopes: &[impl AsRef<str>]) -> Vec<(usize, Refusal)> {
        self.receive_grouped(envelopes.iter().map(|envelope| (envelope.as_ref(), None)).collect()).await
    }

    /// Each message comes with its queue's own group, if it has one.
    async fn receive_grouped(&self, messages: Vec<(&str, Option<&str>)>) -> Vec<(usize, Refusal)> {
        let rules = self.outbox.rules.get().await;
        let mut groups: HashMap<Group, Vec<_>> = HashMap::default();
        for (place, (body, named)) in messages.into_iter().enumerate() {
            let event = parse(body);
            let group = Group::of(place, named, &event);
            let event = event.and_then(|event| rules.check(&event).and_then(|()| event.into_envelope(0)));
            groups.entry(group).or_default().push((place, event));
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_by_key(|group| group[0].0);
        let at_once = self
            .subscribers
            .iter()
            .map(|subscriber| subscriber.calls_at_once(outpour_core::Shard::WHOLE))
            .min()
            .unwrap_or(1);
        let handling: Vec<_> = groups.into_iter().map(|group| self.receive_in_order(group)).collect();
        let mut refused = stream::iter(handling).buffer_unordered(at_once).concat().await;
        refused.sort_by_key(|(place, _)| *place);
        refused
    }

    async fn receive_in_order(&self, group: Vec<(usize, Result<Envelope, InvalidEvent>)>) -> Vec<(usize, Refusal)> {
        let mut refused = Vec::new();
        for (place, event) in group {
            let handled = match event {
                _ if !refused.is_empty() => Err(Refusal::Behind),
                Ok(event) => self.dispatch(&event).await,
                Err(cause) => Err(cause.into()),
            };
            refused.extend(handled.err().map(|refusal| (place, refusal)));
        }
        refused
    }

    /// One subscriber's failure does not keep the others from running.
    async fn dispatch(&self, event: &Envelope) -> Result<(), Refusal> {
        let mut handled = None;
        for subscriber in &self.subscribers {
            if subscriber.filter.selects(event.event_type(), event.tenant_id()) {
                let result = match subscriber.screen(event.clone()).map(|event| event.defect().cloned()) {
                    None => Ok(()),
                    Some(Some(defect)) => {
                        Err(Refusal::Failed { subscriber: subscriber.name.clone(), reason: defect.into() })
                    }
                    Some(None) => self
                        .run(subscriber, event)
                        .await
                        .unwrap_or_else(|error| Err(Refusal::Unavailable(with_causes(&error)))),
                };
                handled = Some(handled.unwrap_or(Ok(())).and(result));
            }
        }
        handled.unwrap_or_else(|| Err(Refusal::Unwanted(event.event_type().into())))
    }

    async fn run(&self, subscriber: &Consumer, event: &Envelope) -> Result<Result<(), Refusal>> {
        let (store, needs_checkpoint) = (&self.outbox.store, !subscriber.profile.checkpoints);
        if needs_checkpoint && store.has_checkpoint(&subscriber.name, event.event_id()).await? {
            return Ok(Ok(()));
        }
        let started = Instant::now();
        let mut attempt = subscriber.call(std::slice::from_ref(event), &subscriber.name, None).await.remove(0);
        attempt.duration.get_or_insert(started.elapsed());
        let reason = attempt.outcome.reason().map_or("it was not tried".into(), ToString::to_string);
        let (fate, result) = match attempt.outcome {
            Outcome::Delivered => (Fate::Delivered, Ok(())),
            Outcome::Unavailable { .. } => (Fate::Unavailable, Err(Refusal::Unavailable(reason))),
            _ => (Fate::Failed, Err(Refusal::Failed { subscriber: subscriber.name.clone(), reason })),
        };
        let receipt = Receipt::of(subscriber, event.clone(), fate, &attempt, chrono::Utc::now());
        let checkpoint = (needs_checkpoint && result.is_ok()).then(|| event.event_id());
        let record = || async {
            let mut effects = store.begin_effects(subscriber).await?;
            effects.claim(checkpoint.into_iter()).await?;
            effects.record(receipt.as_slice()).await?;
            effects.commit().await
        };
        if (receipt.is_some() || checkpoint.is_some())
            && let Err(error) = record().await
        {
            // A hook that runs out of time takes its transaction with it. The receipt remembers not to call it again.
            receipt.as_ref().and_then(Receipt::hook_timed_out).ok_or(error)?;
            record().await?;
        }
        Ok(result)
    }
}

impl<'a> Group<'a> {
    fn of(place: usize, named: Option<&'a str>, event: &Result<NewEvent, InvalidEvent>) -> Group<'a> {
        let by_key = || event.as_ref().ok()?.key().map(Group::Key);
        named.map(Group::Named).or_else(by_key).unwrap_or(Group::Alone(place))
    }
}

/// Without an id, a redelivery could not be told from a new event.
fn parse(envelope: &str) -> Result<NewEvent, InvalidEvent> {
    let mut event = NewEvent::from_json(envelope.trim_start_matches('\u{feff}'))?;
    event.event_id.ok_or(InvalidEvent::Missing("event_id"))?;
    event.occurred_at.get_or_insert_with(chrono::Utc::now);
    Ok(event)
}
