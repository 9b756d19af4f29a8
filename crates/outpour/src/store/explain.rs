//! Says where an event stands with each consumer, and what it is linked to.

use super::driver::Access;
use super::loading::KeptCopy;
use super::registry::Choice;
use super::{EventLink, EventQuery, Store, Transaction};
use crate::{Error, Result};
use outpour_core::{Envelope, Position, Time};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// How many causes, and how many effects, are followed.
const MOST_LINKS: usize = 100;

/// Where an event stands with each consumer, and what it is linked to.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Explanation {
    /// The envelope, unless only its receipts are left.
    #[cfg_attr(feature = "schemars", schemars(with = "Option<crate::EnvelopeSchema>"))]
    pub event: Option<Envelope>,
    /// When the database recorded it, if it is in the ledger.
    pub recorded_at: Option<Time>,
    /// One for each consumer, but for the webhooks of other tenants.
    pub consumers: Vec<Delivery>,
    /// Up to 100 events that led to it, from the first.
    pub causes: Vec<EventLink>,
    /// Up to 100 events that followed from it, each after its cause.
    pub effects: Vec<EventLink>,
}

/// Where an event stands with one consumer, as of its last save.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Delivery {
    /// The consumer's name.
    pub consumer: String,
    /// Whether it has arrived, or why not.
    pub verdict: Verdict,
    /// The same in a sentence.
    pub summary: String,
    /// The event of its key that it waits for.
    pub behind: Option<Uuid>,
    /// When it, or the event that it waits for, is tried next.
    pub next_attempt_at: Option<Time>,
    /// The attempts that have receipts, from the first.
    pub attempts: Vec<AttemptRecord>,
}

/// Whether an event has arrived, or why not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Verdict {
    /// It has arrived.
    Delivered,
    /// It is on its way.
    Pending,
    /// It has failed, and will be tried again.
    Retrying,
    /// Its time has not come.
    Delayed,
    /// It waits for an earlier event of its key.
    Behind,
    /// The consumer is paused.
    Paused,
    /// The endpoint asked for no more events.
    Disabled,
    /// The consumer's breaker is open.
    Unavailable,
    /// No live relay runs the consumer.
    Orphaned,
    /// It is a dead letter.
    Dead,
    /// It was a dead letter, and an operator deleted that.
    Discarded,
    /// The consumer does not want it.
    Filtered,
    /// It lies before the consumer's start.
    BeforeStart,
    /// Nothing that is kept can tell.
    Unknown,
}

/// A row of `event_receipts`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
#[allow(missing_docs, reason = "named after the table's columns")]
pub struct AttemptRecord {
    pub consumer: String,
    pub outcome: String,
    pub finished_at: Time,
    pub duration_ms: f64,
    pub cost: Option<f64>,
    pub error: Option<String>,
    /// JSON text.
    pub result: Option<String>,
}

impl Store {
    /// With an `owner`, only that tenant's events and webhooks exist.
    pub async fn explain(&self, id: Uuid, owner: Option<&str>) -> Result<Explanation> {
        let everything = EventQuery { tenant_id: owner.map(Into::into), oldest_first: true, ..EventQuery::default() };
        let found = self
            .search(&EventQuery { event_id: Some(id), ..everything.clone() }, &Default::default())
            .await?
            .items
            .pop();
        let mut tx = self.begin(Access::Read).await?;
        let (now, recorded_at) = (tx.now().await?, found.as_ref().map(|found| found.recorded_at));
        let event = match found {
            Some(found) => Some(found.event),
            None => tx.kept_copy(id).await?.filter(|event| owner.is_none_or(|owner| event.tenant_id() == Some(owner))),
        };
        let receipts: Vec<AttemptRecord> = tx.rows(sql!("attempts"), args![id]).await?;
        let beside = event.as_ref().map(|event| event.tenant_id().unwrap_or_default());
        let mut consumers = Vec::new();
        for consumer in tx.consumers(Choice { owner, beside, ..Choice::default() }, now).await? {
            let attempts: Vec<_> =
                receipts.iter().rev().filter(|attempt| attempt.consumer == consumer.name).cloned().collect();
            let mut delivery = Delivery {
                consumer: consumer.name.clone(),
                verdict: Verdict::Unknown,
                summary: String::new(),
                behind: None,
                next_attempt_at: None,
                attempts,
            };
            (delivery.verdict, delivery.summary) = match &event {
                Some(event) => tx.judge(&consumer, event, &mut delivery, now).await?,
                None if delivery.attempts.is_empty() => continue,
                None if delivery.has_had("delivered") => (Verdict::Delivered, "delivered".into()),
                None => (Verdict::Unknown, "the event is not in the ledger, so only its attempts are known".into()),
            };
            consumers.push(delivery);
        }
        if event.is_none() && consumers.is_empty() {
            return Err(Error::NotFound(format!("there is no event {id}")));
        }
        let causes = tx.causes(event.as_ref().and_then(Envelope::causation_id), &everything).await?;
        let effects = tx.effects(id, &everything).await?;
        tx.commit().await.map(|()| Explanation { event, recorded_at, consumers, causes, effects })
    }
}

impl Delivery {
    pub(super) fn has_had(&self, outcome: &str) -> bool {
        self.attempts.iter().any(|attempt| attempt.outcome == outcome)
    }
}

impl Transaction {
    async fn kept_copy(&mut self, id: Uuid) -> Result<Option<Envelope>> {
        let mut copy: Option<KeptCopy> = self.optional(sql!("dead_envelope"), args![id]).await?;
        if copy.is_none() {
            copy = self.optional(sql!("waiting_envelope"), args![id]).await?;
        }
        Ok(copy.as_ref().and_then(KeptCopy::decode))
    }

    async fn causes(&mut self, first: Option<&str>, within: &EventQuery) -> Result<Vec<EventLink>> {
        let (mut causes, mut next) = (Vec::<EventLink>::new(), first.and_then(|id| id.parse::<Uuid>().ok()));
        while let Some(id) =
            next.take().filter(|id| causes.len() < MOST_LINKS && causes.iter().all(|cause| cause.event_id != *id))
        {
            for cause in self.find(&EventQuery { event_id: Some(id), ..within.clone() }, 1..Position::MAX, 1).await? {
                next = cause.causation_id.as_deref().and_then(|id| id.parse().ok());
                causes.insert(0, cause);
            }
        }
        Ok(causes)
    }

    async fn effects(&mut self, id: Uuid, within: &EventQuery) -> Result<Vec<EventLink>> {
        let (mut effects, mut cause, mut followed) = (Vec::<EventLink>::new(), Some(id), 0);
        while let Some(cause_id) = cause.filter(|_| effects.len() < MOST_LINKS) {
            let query = EventQuery { causation_id: Some(cause_id.to_string()), ..within.clone() };
            let found = self.find(&query, 1..Position::MAX, (MOST_LINKS - effects.len()) as i64).await?;
            effects.extend(found.into_iter().filter(|effect| effect.event_id != id));
            (cause, followed) = (effects.get(followed).map(|effect| effect.event_id), followed + 1);
        }
        Ok(effects)
    }
}
