//! Tells which dead letters a later delivery of their key has superseded.

use super::driver::Access;
use super::query::Query;
use super::{Choice, DeadLetter, DeadLetterFilter, Page, Paging, Registered, Store};
use crate::Result;
use foldhash::HashMap;
use outpour_core::{Position, PositionSet};
use serde::Deserialize;

const REMEMBERED_KEYS: usize = 50_000;

/// For one consumer's keys, the position of the last event that was delivered after their first dead letter, or 0.
#[derive(Default)]
pub(super) struct Latest {
    consumer: String,
    positions: HashMap<i64, Position>,
}

#[derive(Deserialize)]
struct Candidate {
    letter: Position,
    position: Option<Position>,
}

impl Latest {
    pub fn supersedes(&self, letter: &DeadLetter) -> bool {
        letter.superseded > 0 || self.positions.get(&letter.key).is_some_and(|last| *last > letter.position.max(0))
    }

    /// `letters` are one consumer's, in order.
    pub async fn learn(&mut self, store: &Store, letters: &[DeadLetter]) -> Result<()> {
        if self.positions.len() > REMEMBERED_KEYS || self.consumer != letters[0].consumer {
            *self = Latest { consumer: letters[0].consumer.clone(), ..Latest::default() };
        }
        let mut firsts = Vec::new();
        for letter in letters {
            self.positions.entry(letter.key).or_insert_with(|| {
                firsts.push(letter.position);
                0
            });
        }
        let consumer = store.consumer(Choice::named(&self.consumer)).await?;
        let is_wanted = consumer.definition.selector();
        let mut searches =
            vec![(firsts, consumer.leases.iter().map(|lease| lease.owed.unsettled.tail()).max().unwrap_or(0))];
        while let Some((firsts, end)) = searches.pop() {
            let mut found = candidates(store, &consumer, &firsts, end).await?;
            let mut unread: PositionSet = found.keys().copied().collect();
            while !unread.is_empty() {
                for event in store.read_closed(None, &mut unread, 4 << 20).await? {
                    // SQL knows neither expressions nor shards, so a key's search may have to go on further back.
                    match is_wanted(&event)
                        && consumer.first_owed.contains(event.position())
                        && !consumer.is_ahead(&event)
                    {
                        true => _ = self.positions.insert(event.key().0, event.position()),
                        false => searches
                            .extend(found.remove(&event.position()).map(|letter| (vec![letter], event.position()))),
                    }
                }
            }
        }
        Ok(())
    }
}

impl Store {
    /// Writes down which dead letters below `end` are superseded, before retention removes the events that show it.
    pub(super) async fn mark_superseded(&self, consumer: &str, end: Position) -> Result<()> {
        let filter = DeadLetterFilter { consumer: Some(consumer.into()), ..Default::default() };
        let (mut paging, mut latest) = (Paging::first(1000), Latest::default());
        loop {
            let Page { items: mut letters, next } = self.dead_letters(&filter, None, &paging).await?;
            letters.retain(|letter| letter.position < end && letter.superseded == 0);
            if !letters.is_empty() {
                latest.learn(self, &letters).await?;
            }
            let found: Vec<_> =
                letters.iter().filter(|letter| latest.supersedes(letter)).map(|letter| letter.position).collect();
            if !found.is_empty() {
                let mut tx = self.begin(Access::Write).await?;
                tx.change(Query::new(sql!("mark_superseded"), args![consumer]).with_positions(&found)).await?;
                tx.commit().await?;
            }
            paging.after = next;
            if paging.after.is_none() {
                return Ok(());
            }
        }
    }
}

/// The positions of events below `end` that may have been delivered, each with that of its key's dead letter.
async fn candidates(
    store: &Store,
    consumer: &Registered,
    letters: &[Position],
    end: Position,
) -> Result<HashMap<Position, Position>> {
    let query =
        Query::new(sql!("last_passed"), args![&consumer.name, end]).with("passed", sql!("last_passed_condition"));
    let mut tx = store.begin(Access::Read).await?;
    let found: Vec<Candidate> =
        tx.select(query.with_positions(letters).and_type_like(&consumer.definition.filter.types)).await?;
    tx.commit().await.map(|()| found.into_iter().filter_map(|row| Some((row.position?, row.letter))).collect())
}
