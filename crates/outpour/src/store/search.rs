//! Finds events in the ledger.

use super::driver::Access;
use super::query::Query;
use super::{At, Page, Paging, Store, Transaction};
use crate::Result;
use chrono::TimeDelta;
use outpour_core::{Envelope, Field, Filter, Position, Time, count_within};
use serde::{Deserialize, Serialize};
use std::ops::Range;
use uuid::Uuid;

/// A page ends once its events weigh this much.
pub(super) const PAGE_BYTES: usize = 8 << 20;
/// Up to this many types are looked up one by one. With more, the ledger is scanned.
const MOST_TYPES: usize = 500;
/// How far the order of `recorded_at` may stray from that of positions.
const CLOCK_SLACK: TimeDelta = TimeDelta::milliseconds(250);

/// Selects events. The default selects all.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[allow(missing_docs, reason = "named after the envelope's fields")]
pub struct EventQuery {
    pub event_id: Option<Uuid>,
    /// A `*` stands for any text.
    pub event_type: Option<String>,
    pub tenant_id: Option<String>,
    pub subject_type: Option<String>,
    pub subject_id: Option<String>,
    pub correlation_id: Option<String>,
    pub causation_id: Option<String>,
    pub run_id: Option<String>,
    pub workflow_run_id: Option<String>,
    /// Recorded at or after this time.
    pub since: Option<Time>,
    /// Recorded before this time.
    pub until: Option<Time>,
    /// Begins with the oldest event, and not with the newest.
    pub oldest_first: bool,
}

/// An event of the ledger.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct RecordedEvent {
    /// When the database recorded it.
    pub recorded_at: Time,
    /// The envelope.
    #[cfg_attr(feature = "schemars", schemars(with = "crate::EnvelopeSchema"))]
    pub event: Envelope,
}

/// An event in a chain of causes and effects.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
#[allow(missing_docs, reason = "named after the ledger's columns")]
pub struct EventLink {
    pub event_id: Uuid,
    pub event_type: String,
    pub causation_id: Option<String>,
    pub recorded_at: Time,
    #[serde(skip_serializing)]
    #[cfg_attr(feature = "schemars", schemars(skip))]
    pub(super) position: Position,
    #[serde(skip_serializing)]
    #[cfg_attr(feature = "schemars", schemars(skip))]
    payload_bytes: usize,
}

impl EventQuery {
    /// Each has an index, and few events for one value.
    fn narrow_fields(&self) -> [(Field, Option<&String>); 5] {
        [
            (Field::SubjectId, self.subject_id.as_ref()),
            (Field::CorrelationId, self.correlation_id.as_ref()),
            (Field::CausationId, self.causation_id.as_ref()),
            (Field::RunId, self.run_id.as_ref()),
            (Field::WorkflowRunId, self.workflow_run_id.as_ref()),
        ]
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = (Field, Option<&String>)> {
        let wide = [(Field::TenantId, self.tenant_id.as_ref()), (Field::SubjectType, self.subject_type.as_ref())];
        self.narrow_fields().into_iter().chain(wide)
    }

    pub(super) fn types(&self) -> Filter {
        Filter { tenant: None, types: self.event_type.iter().cloned().collect() }
    }
}

impl Store {
    pub async fn search(&self, query: &EventQuery, paging: &Paging) -> Result<Page<RecordedEvent>> {
        let range = match paging.cursor::<Position>()? {
            Some(last) if query.oldest_first => last.saturating_add(1)..Position::MAX,
            last => 1..last.unwrap_or(Position::MAX),
        };
        let mut tx = self.begin(Access::Read).await?;
        let Page { items: links, next } =
            paging.cut(tx.find(query, range, paging.rows()).await?, |last| last.position.to_string());
        tx.commit().await?;
        // Payloads bound what is read. With their fields, fewer events may fit.
        let readable = &links[..count_within(PAGE_BYTES, links.iter().map(|link| link.payload_bytes))];
        let events = self.read_all(readable.iter().map(|link| link.position).collect()).await?;
        let event_of = |link: &EventLink| {
            events.binary_search_by_key(&link.position, Envelope::position).ok().map(|place| &events[place])
        };
        let weights = readable.iter().map(|link| event_of(link).map_or(0, Envelope::weight));
        let ((links, beyond), types) = (links.split_at(count_within(PAGE_BYTES, weights)), query.types());
        let next = links.last().filter(|_| !beyond.is_empty()).map(|last| last.position.to_string()).or(next);
        let with_event =
            |link: &EventLink| Some(RecordedEvent { recorded_at: link.recorded_at, event: event_of(link)?.clone() });
        let items = links.iter().filter(|link| types.wants_type(&link.event_type)).filter_map(with_event).collect();
        Ok(Page { items, next })
    }
}

impl Transaction {
    /// The first `limit` events of a query. A type that was looked up by LIKE may not match.
    pub(super) async fn find(
        &mut self,
        query: &EventQuery,
        mut range: Range<Position>,
        limit: i64,
    ) -> Result<Vec<EventLink>> {
        if let Some(since) = query.since.and_then(|since| since.checked_sub_signed(CLOCK_SLACK)) {
            range.start = range.start.max(self.row::<At>(sql!("locate_time"), args![since]).await?.position);
        }
        if let Some(until) = query.until.and_then(|until| until.checked_add_signed(CLOCK_SLACK)) {
            range.end = range.end.min(self.row::<At>(sql!("locate_time"), args![until]).await?.position);
        }
        let statement = self.dialect.search;
        let search = |range: &Range<Position>| {
            let search =
                Query::new(statement, args![range.start, range.end, limit]).and("event_id = ?", query.event_id);
            let search = query
                .fields()
                .fold(search, |search, (field, value)| search.and(&format!("{} = ?", field.name()), value));
            let search = search.and("recorded_at >= ?", query.since).and("recorded_at < ?", query.until);
            search.with("direction", if query.oldest_first { "asc" } else { "desc" })
        };
        let Some(types) = self.types_to_look_up(query).await? else {
            return self.select(search(&range).and_type_like(query.event_type.as_slice())).await;
        };
        let mut found: Vec<EventLink> = Vec::new();
        let index = if query.tenant_id.is_some() { "indexed by event_outbox_tenant" } else { "" };
        for event_type in &types {
            let of_type = search(&range).and("event_type = ?", Some(event_type)).with("index", index);
            found.extend(self.select::<EventLink>(of_type).await?);
            found.sort_by_key(|link| if query.oldest_first { link.position } else { -link.position });
            found.truncate(limit as usize);
            // The other types need only bring what would displace some of these.
            match found.get(limit as usize - 1) {
                Some(last) if query.oldest_first => range.end = last.position,
                Some(last) => range.start = last.position,
                None => {}
            }
        }
        Ok(found)
    }

    /// The indexes for types and tenants both start with the type.
    async fn types_to_look_up(&mut self, query: &EventQuery) -> Result<Option<Vec<String>>> {
        #[derive(Deserialize)]
        struct Known {
            event_type: String,
        }
        let is_narrow = query.event_id.is_some() || query.narrow_fields().iter().any(|(_, value)| value.is_some());
        match &query.event_type {
            _ if is_narrow => return Ok(None),
            None if query.tenant_id.is_none() => return Ok(None),
            Some(exact) if !exact.contains('*') => return Ok(Some(vec![exact.clone()])),
            _ => {}
        }
        let known: Vec<Known> = self.rows(sql!("event_types"), args![MOST_TYPES as i64 + 1]).await?;
        let (is_complete, wanted) = (known.len() <= MOST_TYPES, query.types());
        let types = known.into_iter().map(|known| known.event_type).filter(|name| wanted.wants_type(name));
        Ok(is_complete.then(|| types.collect()))
    }
}
