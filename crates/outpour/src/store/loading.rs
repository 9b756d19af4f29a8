//! Loads events by position: from the ledger, or from the copies in their waiting rows.

use super::driver::{Access, ReadRequest};
use super::search::PAGE_BYTES;
use super::statements::json;
use super::{Lease, Store, Transaction};
use crate::Result;
use foldhash::HashMap;
use outpour_core::{
    Envelope, Field, Loaded, NewEvent, Position, PositionSet, Reason, Reload, Stored, Time, WaitingRow, count_within,
};
use serde::Deserialize;

const MISSING: &str = "outpour.missing";

#[derive(Deserialize)]
struct Reloaded {
    #[serde(flatten)]
    row: WaitingRow,
    /// 1 if the row holds its envelope.
    copies: u8,
}

/// The envelope that a waiting row or a dead letter holds.
#[derive(Deserialize)]
pub(super) struct KeptCopy {
    position: Position,
    envelope: String,
}

impl KeptCopy {
    pub fn decode(&self) -> Option<Envelope> {
        NewEvent::from_json(&self.envelope).ok()?.into_envelope(self.position).ok()
    }
}

impl Store {
    /// Carries out the loads of an exchange, with events of about `budget` in weight.
    pub async fn load(
        &self,
        relay: &str,
        Lease { consumer, shard, .. }: &Lease,
        (reload, arrivals): (&[Reload], Option<(usize, Time)>),
        budget: usize,
    ) -> Result<Loaded> {
        let mut tx = self.begin(Access::Read).await?;
        let arrivals = match arrivals {
            Some((most, due_by)) => {
                tx.rows(sql!("arrivals"), args![consumer, shard.index, shard.count, due_by, most as i64]).await?
            }
            None => Vec::new(),
        };
        let rows: Vec<Reloaded> = tx.rows(tx.dialect.reload, args![consumer, &json(reload)]).await?;
        let fitting = count_within(budget, rows.iter().map(|found| found.row.weight));
        let wanted: Vec<Position> = rows[..fitting].iter().map(|found| found.row.position).collect();
        let has_copies = rows.iter().any(|found| found.copies > 0);
        let mut events = if has_copies { tx.copies(consumer, &wanted).await? } else { HashMap::default() };
        tx.commit().await?;

        let mut missing: PositionSet = wanted.iter().copied().filter(|at| !events.contains_key(at)).collect();
        while !missing.is_empty() {
            let read = self.read_closed(Some(relay), &mut missing, budget).await?;
            events.extend(read.into_iter().map(|event| (event.position(), event)));
        }
        // Retention may have copied and removed an event between the two reads.
        if events.len() < wanted.len() {
            let mut tx = self.begin(Access::Read).await?;
            events.extend(tx.copies(consumer, &wanted).await?);
            tx.commit().await?;
        }
        let with_event = |(place, Reloaded { row, .. })| {
            let event = (place < wanted.len()).then(|| events.remove(&row.position).unwrap_or_else(|| vanished(&row)));
            // After a reset of the sequence, another event can have the row's position until that is mended.
            let is_another = |event: &Envelope| row.position > 0 && event.key() != row.key;
            let event = event.map(|event| if is_another(&event) { vanished(&row) } else { event }.with_key(row.key));
            (row, event)
        };
        Ok(Loaded { reloaded: rows.into_iter().enumerate().map(with_event).collect(), arrivals })
    }

    /// Reads the first events at positions where nothing can commit any more, and takes out what it has passed.
    pub async fn read_closed(
        &self,
        relay: Option<&str>,
        positions: &mut PositionSet,
        budget: usize,
    ) -> Result<Vec<Envelope>> {
        let read = self.driver.read(ReadRequest { relay, positions, budget, expects_backlog: true }).await?;
        positions.advance(&read.events.iter().map(Envelope::position).collect(), read.complete, Position::MAX);
        Ok(read.events)
    }

    /// The events at some positions that have committed.
    pub(super) async fn read_all(&self, mut positions: PositionSet) -> Result<Vec<Envelope>> {
        let mut events = Vec::new();
        while !positions.is_empty() {
            events.extend(self.read_closed(None, &mut positions, PAGE_BYTES).await?);
        }
        Ok(events)
    }
}

impl Transaction {
    async fn copies(&mut self, consumer: &str, positions: &[Position]) -> Result<HashMap<Position, Envelope>> {
        let copies: Vec<KeptCopy> = self.rows(self.dialect.copies, args![consumer, &json(positions)]).await?;
        // A stand-in is never delivered, however often it is retried.
        let events = copies.iter().filter_map(KeptCopy::decode).filter(|event| event.event_type() != MISSING);
        Ok(events.map(|event| (event.position(), event)).collect())
    }
}

/// Stands in for an event that was deleted by hand, so that the loss shows as a dead letter and its key moves on.
fn vanished(row: &WaitingRow) -> Envelope {
    let mut fields = [None; Field::COUNT];
    fields[Field::EventType as usize] = Some(MISSING);
    let defect = Some(Reason::new("the event was deleted from event_outbox before it was delivered"));
    Stored { position: row.position, event_version: 1, fields, payload: "null", defect, ..Stored::default() }.into()
}
