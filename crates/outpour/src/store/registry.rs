//! Looks consumers up, renames and removes them.

use super::driver::Access;
use super::leases::LeaseRow;
use super::query::Query;
use super::statements::Arg;
use super::{ConsumerState, Definition, Store, Transaction, from_json_text};
use crate::condition::Condition;
use crate::{Error, Result};
use outpour_core::{Envelope, NewEvent, PositionSet, Time};
use serde::Deserialize;
use uuid::Uuid;

/// The tables whose rows mean nothing without their consumer.
const STATE: [&str; 5] =
    ["event_consumer_revision", "event_consumer_lease", "event_waiting", "dead_letter_events", "event_replay"];
const HISTORY: [&str; 2] = ["event_consumer_checkpoint", "event_receipts"];

/// A definition that a consumer has had.
#[derive(Deserialize)]
pub(super) struct Revision {
    #[serde(deserialize_with = "from_json_text")]
    pub definition: Definition,
}

/// Chooses consumers.
#[derive(Clone, Copy, Default)]
pub(crate) struct Choice<'a> {
    pub name: Option<&'a str>,
    /// Only this tenant's webhooks.
    pub owner: Option<&'a str>,
    /// No webhooks of tenants but this one's, if any.
    pub beside: Option<&'a str>,
    pub after: Option<&'a str>,
    pub limit: Option<i64>,
}

/// A consumer as the database has it.
#[derive(Deserialize)]
pub(crate) struct Registered {
    pub name: String,
    #[serde(deserialize_with = "from_json_text")]
    pub definition: Definition,
    state: ConsumerState,
    state_reason: Option<String>,
    #[serde(deserialize_with = "from_json_text")]
    pub first_owed: PositionSet,
    #[serde(deserialize_with = "from_json_text")]
    pub webhook: Option<serde_json::Value>,
    pub sealed: Option<String>,
    relays: u32,
    #[serde(skip)]
    pub leases: Vec<LeaseRow>,
    /// How many of those a live relay holds.
    #[serde(skip)]
    pub held: u32,
}

impl<'a> Choice<'a> {
    pub fn named(name: &'a str) -> Self {
        Choice { name: Some(name), ..Choice::default() }
    }

    /// The statement's first arguments are the time and the limit.
    pub(super) fn query(self, sql: &str, now: Time, more: &[Arg<'a>]) -> Query<'a> {
        Query::new(sql, &[&args![now, self.limit.unwrap_or(i64::MAX)][..], more].concat())
            .and("name = ?", self.name)
            .and("changed_in > 0 and tenant_id = ?", self.owner)
            .and("(changed_in = 0 or coalesce(tenant_id, ?) = ?)", self.beside)
            .and("name > ?", self.after)
    }
}

impl Registered {
    /// Whether it is delivering, and why not.
    pub fn state(&self) -> (ConsumerState, Option<String>) {
        let outage = self.leases.iter().find_map(|lease| lease.outage.as_ref());
        match (self.state, outage.map(|outage| outage.reason.to_string())) {
            (ConsumerState::Active, reason) if self.relays == 0 => (ConsumerState::Orphaned, reason),
            (ConsumerState::Active, Some(reason)) => (ConsumerState::Unavailable, Some(reason)),
            (state, _) => (state, self.state_reason.clone()),
        }
    }

    /// Whether progress has yet to pass `event`.
    pub fn is_ahead(&self, event: &Envelope) -> bool {
        self.leases.iter().any(|lease| lease.is_owed(event))
    }

    /// The positions at which any shard may be owed something.
    pub fn owed(&self) -> PositionSet {
        self.leases.iter().fold(PositionSet::default(), |all, lease| all.union(&lease.owed.positions()))
    }
}

impl LeaseRow {
    pub fn is_owed(&self, event: &Envelope) -> bool {
        self.lease.shard.has(event.key()) && self.owed.includes(event) && self.inherited.includes(event)
    }
}

impl Definition {
    /// Tells which events are wanted. Where the expression cannot be evaluated, all that it might select are.
    pub fn selector(&self) -> impl Fn(&Envelope) -> bool + use<> {
        let (filter, condition) =
            (self.filter.clone(), self.condition.as_deref().and_then(|text| Condition::compile(text).ok()));
        move |event| {
            let holds = |condition: &Condition| condition.screen(event.clone()).is_some();
            filter.selects(event.event_type(), event.tenant_id()) && condition.as_ref().is_none_or(holds)
        }
    }
}

impl Store {
    pub async fn consumer(&self, choice: Choice<'_>) -> Result<Registered> {
        let mut tx = self.begin(Access::Read).await?;
        let consumer = tx.consumer(choice).await?;
        tx.commit().await.map(|()| consumer)
    }

    pub async fn rename(&self, name: &str, new_name: &str) -> Result<()> {
        let mut tx = self.begin(Access::Write).await?;
        let change = tx.next_webhooks_revision().await?;
        let consumer = tx.seize(name).await?;
        // A call that is under way would write its checkpoint under the old name.
        if consumer.held > 0 && consumer.sealed.is_none() {
            return Err(Error::Conflict(format!("a relay is running {name}; stop its relays first")));
        }
        tx.require_free(new_name).await?;
        if tx.optional::<serde::de::IgnoredAny>(sql!("any_checkpoint"), args![new_name]).await?.is_some() {
            let remedy = "choose another name, or delete them from event_consumer_checkpoint";
            return Err(Error::Conflict(format!("there are checkpoints under the name {new_name:?}; {remedy}")));
        }
        tx.execute(sql!("rename_consumer"), args![name, new_name]).await?;
        tx.remove_rows(&["event_relay_offer"], name).await?;
        for table in STATE.into_iter().chain(HISTORY) {
            tx.change(Query::new(sql!("rename_rows"), args![name, new_name]).with("table", table)).await?;
        }
        if let (Some(shown), Some(sealed)) = (&consumer.webhook, &consumer.sealed) {
            tx.execute(sql!("put_webhook"), args![new_name, &shown.to_string(), sealed, change]).await?;
        }
        tx.commit().await
    }

    /// Its checkpoints stay, so that no effect is repeated. So do its receipts, where no later consumer will find them.
    pub async fn remove(&self, name: &str, force: bool) -> Result<()> {
        // Counting can take long, so it holds no lock. What is published meanwhile is published after the removal.
        let status = if force { None } else { self.status(Choice::named(name), true).await?.pop() };
        if let Some(status) = status.filter(|status| status.backlog + status.dead_letters > 0) {
            let owed = format!("a backlog of {} and {} dead letters", status.backlog, status.dead_letters);
            return Err(Error::Conflict(format!(
                "{name} has {owed}; let it finish, or remove it with the option `force`"
            )));
        }
        let mut tx = self.begin(Access::Write).await?;
        tx.seize(name).await?;
        tx.remove_rows(&[&STATE[..], &["event_relay_offer"]].concat(), name).await?;
        tx.change(
            Query::new(sql!("rename_rows"), args![name, &format!("{name} (removed)")]).with("table", "event_receipts"),
        )
        .await?;
        tx.execute(sql!("remove_consumer"), args![name]).await?;
        tx.commit().await
    }

    /// The event goes to this consumer alone, and stays out of the ledger.
    pub async fn send_test(&self, consumer: &Registered) -> Result<Uuid> {
        let (id, mut tx) = (Uuid::now_v7(), self.begin(Access::Write).await?);
        let mut event =
            NewEvent::new(crate::consumer::TEST_EVENT, serde_json::json!({ "consumer": consumer.name })).id(id);
        event = consumer.definition.filter.tenant.iter().fold(event, NewEvent::tenant_id);
        let now = *event.occurred_at.insert(tx.now().await?);
        let event = event.into_envelope(-fastrand::i64(1 << 44..1 << 52))?;
        let (position, key, weight) = (event.position(), event.key().0, event.weight() as i64);
        tx.execute(sql!("put_test_event"), args![&consumer.name, position, key, weight, now, &event.to_json()]).await?;
        tx.execute(sql!("announce_redrive"), args![&consumer.name]).await?;
        tx.commit().await.map(|()| id)
    }
}

impl Transaction {
    pub(super) async fn consumers(&mut self, choice: Choice<'_>, now: Time) -> Result<Vec<Registered>> {
        #[derive(Deserialize)]
        struct Row {
            held_until: Option<Time>,
            #[serde(flatten)]
            consumer: Registered,
            #[serde(flatten)]
            lease: LeaseRow,
        }
        let mut consumers: Vec<Registered> = Vec::new();
        for row in self.select::<Row>(choice.query(sql!("consumers"), now, &[])).await? {
            let mut consumer = consumers.pop_if(|last| last.name == row.consumer.name).unwrap_or(row.consumer);
            consumer.held += u32::from(row.held_until.is_some());
            consumer.leases.push(row.lease);
            consumers.push(consumer);
        }
        Ok(consumers)
    }

    pub(super) async fn consumer(&mut self, choice: Choice<'_>) -> Result<Registered> {
        let now = self.now().await?;
        let found = self.consumers(choice, now).await?.pop();
        found.ok_or_else(|| Error::UnknownConsumer(choice.name.unwrap_or_default().into()))
    }

    /// Locks a consumer's leases, and refuses all further saves under them.
    pub(super) async fn seize(&mut self, name: &str) -> Result<Registered> {
        self.rows::<serde::de::IgnoredAny>(sql!("revoke_leases"), args![name]).await?;
        self.consumer(Choice::named(name)).await
    }

    pub(super) async fn require_free(&mut self, name: &str) -> Result<()> {
        match self.consumer(Choice::named(name)).await {
            Err(Error::UnknownConsumer(_)) => Ok(()),
            found => found.and(Err(Error::Conflict(format!("there is a consumer named {name:?} already")))),
        }
    }

    async fn remove_rows(&mut self, tables: &[&str], consumer: &str) -> Result<()> {
        for table in tables {
            self.change(Query::new(sql!("remove_rows"), args![consumer]).with("table", table)).await?;
        }
        Ok(())
    }
}
