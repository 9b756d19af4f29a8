//! Makes a consumer be owed history again. A replay is nothing but positions, so it survives whatever progress does.

use super::census::Census;
use super::driver::Access;
use super::leases::bequeath;
use super::query::Query;
use super::registry::{Choice, Registered};
use super::search::PAGE_BYTES;
use super::statements::json;
use super::{At, Store, Transaction, from_json_text};
use crate::{Error, Result};
use outpour_core::{Envelope, Position, PositionSet, Time};
use serde::{Deserialize, Serialize};

/// Which history to deliver again. The default is all that the ledger holds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Replay {
    /// From what was recorded at this time.
    pub from: Option<Time>,
    /// To what was recorded before this time.
    pub to: Option<Time>,
    /// Deletes the events' checkpoints, so that their effects are repeated.
    pub reset_checkpoints: bool,
    /// Only counts.
    pub dry_run: bool,
}

/// How far a replay has come. The counts go by type and tenant, and not by a filter in CEL.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ReplayProgress {
    /// How many events it covers.
    pub events: u64,
    /// How many of those the consumer has yet to take from the ledger.
    pub remaining: u64,
    /// Whether it has taken all of them.
    pub is_finished: bool,
    /// When it began, unless this is a dry run.
    pub started_at: Option<Time>,
}

#[derive(Deserialize)]
pub(super) struct ReplayRow {
    #[serde(deserialize_with = "from_json_text")]
    pub positions: PositionSet,
    #[serde(deserialize_with = "from_json_text")]
    added: PositionSet,
    #[serde(deserialize_with = "from_json_text")]
    novel: PositionSet,
    events: u64,
    pub started_at: Time,
}

impl Store {
    /// What is left of an earlier replay becomes part of this one.
    pub async fn replay(&self, name: &str, replay: &Replay) -> Result<ReplayProgress> {
        let (history, events) = self.history(name, replay).await?;
        if replay.dry_run {
            return Ok(ReplayProgress { events, remaining: events, is_finished: false, started_at: None });
        }
        if replay.reset_checkpoints {
            self.reset_checkpoints(name, &history).await?;
        }
        let unwanted = self.unwanted_letters(name, &history).await?;
        let mut tx = self.begin(Access::Write).await?;
        let (mut consumer, now) = (tx.seize(name).await?, tx.now().await?);
        tx.execute(sql!("begin_replay"), args![name, &uuid::Uuid::now_v7().to_string()]).await?;
        let retained: At = tx.row(sql!("retain_from"), args![0_i64]).await?;
        let history = history.without(&history.below(retained.position));
        let (owed, kept) = (consumer.owed(), tx.take_back(name, &history, &unwanted).await?);
        let earlier = tx.replay(name).await?;
        let with_earlier = |own: PositionSet, of: fn(&ReplayRow) -> &PositionSet| {
            json(&earlier.iter().fold(own, |own, earlier| own.union(&of(earlier).within(&owed))))
        };
        let positions = with_earlier(history.clone(), |row| &row.positions);
        let added = with_earlier(history.without(&owed).without(&kept), |row| &row.added);
        let novel = with_earlier(history.without(&consumer.first_owed), |row| &row.novel);
        tx.execute(sql!("remove_replay"), args![name]).await?;
        tx.execute(sql!("put_replay"), args![name, &positions, &added, &novel, events as i64, now]).await?;
        // What was deferred is read beside the ledger, and would overtake the history.
        if consumer.leases.iter().any(|lease| !lease.owed.deferred.is_empty()) {
            let (start, inherited) = bequeath(&consumer.leases);
            for lease in &mut consumer.leases {
                (lease.owed, lease.inherited) = (start.clone().into(), inherited.clone());
            }
        }
        consumer.leases.iter_mut().for_each(|lease| lease.reopen(&history.union(&kept)));
        consumer.first_owed = consumer.first_owed.union(&history);
        tx.rewrite_all(&consumer).await?;
        tx.commit().await?;
        Ok(ReplayProgress { events, remaining: events, is_finished: events == 0, started_at: Some(now) })
    }

    pub async fn replay_progress(&self, name: &str) -> Result<ReplayProgress> {
        let mut tx = self.begin(Access::Read).await?;
        let (consumer, replay) =
            (tx.consumer(Choice::named(name)).await?, tx.replay(name).await?.ok_or_else(|| none(name))?);
        let mut census = Census::begin(&mut tx, false).await?;
        let left =
            census.count(&mut tx, &replay.positions.within(&consumer.owed()), &consumer.definition.filter).await?;
        tx.commit().await?;
        let (events, is_finished) = (replay.events.max(left.events), left.events == 0 && !left.is_estimate);
        Ok(ReplayProgress { events, remaining: left.events, is_finished, started_at: Some(replay.started_at) })
    }

    /// Takes back only what the replay added: what the consumer was owed anyway stays owed.
    pub async fn cancel_replay(&self, name: &str) -> Result<()> {
        let mut tx = self.begin(Access::Write).await?;
        let (mut consumer, replay) = (tx.seize(name).await?, tx.replay(name).await?.ok_or_else(|| none(name))?);
        consumer.first_owed.remove(&replay.novel.within(&consumer.owed()));
        consumer.leases.iter_mut().for_each(|lease| lease.owed.remove(&replay.added));
        tx.rewrite_all(&consumer).await?;
        tx.execute(sql!("remove_replay"), args![name]).await?;
        tx.commit().await
    }

    async fn history(&self, name: &str, Replay { from, to, .. }: &Replay) -> Result<(PositionSet, u64)> {
        #[derive(Deserialize)]
        struct Bounds {
            first: Option<Position>,
            beyond: Option<Position>,
        }
        if from.zip(*to).is_some_and(|(from, to)| from >= to) {
            return Err(Error::Setting("a replay must begin before it ends".into()));
        }
        let mut tx = self.begin(Access::Read).await?;
        let filter = tx.consumer(Choice::named(name)).await?.definition.filter;
        let Bounds { first, beyond } = tx.row(sql!("recorded_range"), args![*from, *to]).await?;
        let history = PositionSet::from(Vec::from_iter(first.zip(beyond)));
        let count = Census::begin(&mut tx, true).await?.count(&mut tx, &history, &filter).await?;
        tx.commit().await.map(|()| (history, count.events))
    }

    /// The dead letters that an earlier filter let through, and that a replay would pass over.
    async fn unwanted_letters(&self, name: &str, history: &PositionSet) -> Result<Vec<Position>> {
        let is_wanted = self.consumer(Choice::named(name)).await?.definition.selector();
        let letters: Vec<At> = self.rows(sql!("letters_of_changed"), args![name]).await?;
        let mut unread = PositionSet::from_iter(letters.iter().map(|letter| letter.position)).within(history);
        let mut unwanted = Vec::new();
        while !unread.is_empty() {
            let events = self.read_closed(None, &mut unread, PAGE_BYTES).await?;
            unwanted.extend(events.iter().filter(|event| !is_wanted(event)).map(Envelope::position));
        }
        Ok(unwanted)
    }

    async fn reset_checkpoints(&self, name: &str, history: &PositionSet) -> Result<()> {
        let Some(mut left) = history.ranges().next() else { return Ok(()) };
        while let Some(end) =
            self.rows::<At<Option<Position>>>(sql!("next_events"), args![left.start, left.end, 1000_u32]).await?[0]
                .position
        {
            self.delete_in_steps(sql!("reset_checkpoints"), args![name, left.start, end]).await?;
            left.start = end;
        }
        Ok(())
    }
}

impl Transaction {
    pub(super) async fn replay(&mut self, name: &str) -> Result<Option<ReplayRow>> {
        self.optional(sql!("replay"), args![name]).await
    }

    /// Waiting rows would go ahead of the earlier events of their keys, and dead letters would outlive their delivery.
    /// So those events, and the ones that wait behind them, are owed from the ledger again, whatever becomes of the replay.
    async fn take_back(
        &mut self,
        name: &str,
        history: &PositionSet,
        letters_to_keep: &[Position],
    ) -> Result<PositionSet> {
        let Some(range) = history.ranges().next() else { return Ok(PositionSet::default()) };
        let mut taken: Vec<At> = self.rows(sql!("take_back_followers"), args![name, range.start, range.end]).await?;
        for (table, keep) in [("event_waiting", &[][..]), ("dead_letter_events", letters_to_keep)] {
            let query = Query::new(sql!("take_back"), args![name, range.start, range.end]).with("table", table);
            taken.extend(self.select(query.with_positions(keep)).await?);
        }
        Ok(taken.into_iter().map(|row| row.position).collect())
    }

    async fn rewrite_all(&mut self, consumer: &Registered) -> Result<()> {
        for lease in &consumer.leases {
            self.rewrite(lease).await?;
        }
        self.execute(sql!("set_first_owed"), args![&consumer.name, &json(&consumer.first_owed)]).await.map(drop)
    }
}

fn none(name: &str) -> Error {
    Error::NotFound(format!("{name} has no replay"))
}
