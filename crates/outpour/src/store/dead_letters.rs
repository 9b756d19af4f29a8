//! Lists and groups dead letters.

use super::driver::Access;
use super::query::{Query, bad_cursor};
use super::{Page, Paging, Store};
use crate::Result;
use outpour_core::{Position, Time};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// An event that a consumer gave up on.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct DeadLetter {
    /// The consumer's name.
    pub consumer: String,
    /// The event's place in the ledger.
    pub position: Position,
    /// The event's id.
    pub event_id: Uuid,
    /// The event's type.
    pub event_type: String,
    /// The event's tenant.
    pub tenant_id: Option<String>,
    /// The kind of the event's subject.
    pub subject_type: Option<String>,
    /// The event's subject.
    pub subject_id: Option<String>,
    /// Attempts spent.
    pub attempts: u32,
    /// Why the last one failed.
    pub reason: String,
    /// When it was given up on.
    pub failed_at: Time,
    #[serde(skip_serializing)]
    #[cfg_attr(feature = "schemars", schemars(skip))]
    pub(super) key: i64,
    #[serde(skip_serializing)]
    #[cfg_attr(feature = "schemars", schemars(skip))]
    pub(super) superseded: u8,
}

/// A consumer's dead letters with one kind of error.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct DeadLetterGroup {
    /// The consumer's name.
    pub consumer: String,
    /// The start of their reasons, with `#` for numbers and ids.
    pub error: String,
    /// How many there are.
    pub letters: u64,
    /// When the first was given up on.
    pub first_failed_at: Time,
    /// When the last was.
    pub last_failed_at: Time,
}

/// Selects dead letters. The default selects all.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct DeadLetterFilter {
    /// Only this consumer's.
    pub consumer: Option<String>,
    /// Only those of this event.
    pub event_id: Option<Uuid>,
    /// Only those of this type.
    pub event_type: Option<String>,
    /// Only those of this tenant's events.
    pub tenant_id: Option<String>,
    /// Only those of the group with this `error`.
    pub error: Option<String>,
    /// Only those that were given up on at or after this time.
    pub since: Option<Time>,
    /// Only those that were given up on before this time.
    pub until: Option<Time>,
}

impl DeadLetterFilter {
    fn narrow<'a>(&'a self, query: Query<'a>, owner: Option<&'a str>) -> Query<'a> {
        query
            .and("consumer in (select name from event_consumer where changed_in > 0 and tenant_id = ?)", owner)
            .and("consumer = ?", self.consumer.as_ref())
            .and("event_id = ?", self.event_id)
            .and("event_type = ?", self.event_type.as_ref())
            .and("tenant_id = ?", self.tenant_id.as_ref())
            .and("error_group = ?", self.error.as_ref())
            .and("failed_at >= ?", self.since)
            .and("failed_at < ?", self.until)
    }
}

impl Store {
    pub async fn dead_letters(
        &self,
        filter: &DeadLetterFilter,
        owner: Option<&str>,
        paging: &Paging,
    ) -> Result<Page<DeadLetter>> {
        let cursor = paging.after.as_deref().map_or(Some(("", "0")), |cursor| cursor.split_once('@'));
        let (name, position) = cursor
            .and_then(|(name, position)| Some((name, position.parse::<Position>().ok()?)))
            .ok_or_else(bad_cursor)?;
        // With one consumer, only a plain comparison lets every database start in the middle of the index.
        let within = filter.consumer.as_ref().filter(|consumer| *consumer == name).map(|_| position);
        let query = Query::new(sql!("dead_letters"), args![name, position, paging.rows()]).and("position > ?", within);
        let mut tx = self.begin(Access::Read).await?;
        let letters: Vec<DeadLetter> = tx.select(filter.narrow(query, owner)).await?;
        tx.commit().await.map(|()| paging.cut(letters, |last| format!("{}@{}", last.consumer, last.position)))
    }

    pub async fn dead_letter_groups(
        &self,
        filter: &DeadLetterFilter,
        owner: Option<&str>,
    ) -> Result<Vec<DeadLetterGroup>> {
        let mut tx = self.begin(Access::Read).await?;
        let groups = tx.select(filter.narrow(Query::new(sql!("dead_letter_groups"), &[]), owner)).await?;
        tx.commit().await.map(|()| groups)
    }
}
