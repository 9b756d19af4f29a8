//! Removes old events, after seeing to it that no consumer loses one.

use super::driver::Access;
use super::leases::LeaseRow;
use super::registry::Revision;
use super::{At, Lease, Store};
use crate::{Error, Result};
use outpour_core::{DeadLetter, Envelope, Position, PositionSet, Reason, WaitingRow};
use std::{collections::HashSet, time::Duration};
use tokio::time::{Instant, sleep};

/// The weight of the events that are read at once.
const PAGE: usize = 2 << 20;
/// Checkpoints and idempotency keys stay twice as long as events, and at least this long: senders retry for days.
const GUARDS_STAY: Duration = Duration::from_hours(7 * 24);
/// Clean-up waits for consumers that get through expired events from one look to the next, but not for ever.
const BETWEEN_LOOKS: Duration = Duration::from_secs(2);
const CATCHING_UP: Duration = Duration::from_hours(1);

impl Store {
    /// Removes what is older than `retention`. It may be interrupted anywhere, and run by many relays at once.
    pub async fn prune(&self, retention: Duration) -> Result<()> {
        let now = self.now().await?;
        let guards_from = now - (retention * 2).max(GUARDS_STAY);
        let statements = [sql!("prune_receipts"), sql!("prune_keys"), sql!("prune_checkpoints")];
        for (statement, cutoff) in statements.into_iter().zip([now - retention, guards_from, guards_from]) {
            self.delete_in_steps(statement, args![cutoff]).await?;
        }
        let Some(end) = self.driver.clone().expired_below(now - retention, retention / 8).await? else { return Ok(()) };
        self.execute(sql!("retain_from"), args![end]).await?;
        // Events move from the unsettled positions to waiting rows and never back, so in this order none is missed.
        let (mut leases, mut secured) = (self.let_consumers_catch_up(end).await?, HashSet::new());
        while !leases.is_empty() {
            for lease in &leases {
                self.expire(lease, end).await?;
            }
            for LeaseRow { lease, .. } in leases.into_iter().filter(|row| row.lease.shard.index == 0) {
                self.copy_waiting(&lease.consumer, end).await?;
                self.mark_superseded(&lease.consumer, end).await?;
                secured.insert(lease.consumer);
            }
            // A consumer that was renamed meanwhile was missed under its old name.
            leases = self.leases().await?;
            leases.retain(|row| !secured.contains(&row.lease.consumer));
        }
        self.driver.clone().remove_below(end).await
    }

    /// Repeats a statement that deletes a few rows, and leaves the database to others half of the time.
    pub(super) async fn delete_in_steps(&self, sql: &'static str, args: &[super::Arg<'_>]) -> Result<()> {
        let mut started = Instant::now();
        while self.execute(sql, args).await? > 0 {
            sleep(started.elapsed()).await;
            started = Instant::now();
        }
        Ok(())
    }

    async fn let_consumers_catch_up(&self, end: Position) -> Result<Vec<LeaseRow>> {
        let (give_up, mut before) = (Instant::now() + CATCHING_UP, Vec::new());
        loop {
            let leases = self.leases().await?;
            let owed = leases.iter().map(|row| row.owed.positions().below(end)).filter(|owed| !owed.is_empty());
            let owed: Vec<PositionSet> = owed.collect();
            if owed.is_empty() || owed == before || Instant::now() > give_up {
                return Ok(leases);
            }
            before = owed;
            sleep(BETWEEN_LOOKS).await;
        }
    }

    /// Makes dead letters of what a shard is owed below `end`. What is not due yet waits instead.
    async fn expire(&self, seen: &LeaseRow, end: Position) -> Result<()> {
        let mut unread = seen.owed.positions().below(end);
        let filters = if unread.is_empty() { Vec::new() } else { self.filters_of(&seen.lease.consumer).await? };
        let is_owed =
            |row: &LeaseRow, event: &Envelope| filters.iter().any(|is_wanted| is_wanted(event)) && row.is_owed(event);
        let Lease { consumer, shard, .. } = &seen.lease;
        let reason = Reason::new("it had not been delivered when retention removed it from the ledger");
        while !unread.is_empty() {
            let before = unread.clone();
            let events = self.read_closed(None, &mut unread, PAGE).await?;
            if !events.iter().any(|event| is_owed(seen, event)) {
                continue;
            }
            let mut tx = self.begin(Access::Write).await?;
            let revoked = tx.optional(sql!("revoke_lease"), args![consumer, shard.index, shard.count]).await?;
            let mut row: LeaseRow = revoked.ok_or(Error::LeasesLost("a consumer's shards changed during clean-up"))?;
            let (now, owed) = (tx.now().await?, events.into_iter().filter(|event| is_owed(&row, event)));
            let (delayed, due): (Vec<_>, Vec<_>) = owed.partition(|event| event.deliver_after() > Some(now));
            let arrival = |event: &Envelope| WaitingRow { due_at: event.deliver_after(), ..WaitingRow::of(event) };
            tx.put_waiting(consumer, &delayed.iter().map(arrival).collect::<Vec<_>>()).await?;
            let letter = |event: Envelope| DeadLetter { key: event.key(), event, attempts: 0, reason: reason.clone() };
            let letters: Vec<_> = due.into_iter().map(letter).collect();
            tx.put_dead(consumer, &letters).await?;
            row.owed.remove(&before.without(&unread));
            tx.rewrite(&row).await?;
            tx.commit().await?;
            tracing::warn!(consumer, events = letters.len(), "retention made dead letters of undelivered events");
        }
        Ok(())
    }

    async fn filters_of(&self, consumer: &str) -> Result<Vec<impl Fn(&Envelope) -> bool + use<>>> {
        let revisions: Vec<Revision> = self.rows(sql!("definitions"), args![consumer]).await?;
        Ok(revisions.iter().map(|revision| revision.definition.selector()).collect())
    }

    /// Gives the waiting rows below `end` copies of their events, so that they keep their turns and their times.
    async fn copy_waiting(&self, consumer: &str, end: Position) -> Result<()> {
        let mut after = 0;
        loop {
            let rows: Vec<At> = self.rows(sql!("uncopied"), args![consumer, after, end]).await?;
            let Some(last) = rows.last() else { return Ok(()) };
            after = last.position;
            let mut unread: PositionSet = rows.iter().map(|row| row.position).collect();
            while !unread.is_empty() {
                let events = self.read_closed(None, &mut unread, PAGE).await?;
                let mut tx = self.begin(Access::Write).await?;
                for event in events {
                    tx.execute(sql!("put_copy"), args![consumer, event.position(), &event.to_json()]).await?;
                }
                tx.commit().await?;
            }
        }
    }
}
