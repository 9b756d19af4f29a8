//! Moves events out of memory into waiting rows, and back.

use super::caution::fatal;
use super::{Flood, Job, Queue, Reload, Scheduler, WaitingRow};
use crate::time::after;
use crate::{Envelope, Key, Time};
use foldhash::HashMap;
use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::time::Duration;

/// How long a few slow keys may fill the window while the sink could take more.
const STALL: Duration = Duration::from_millis(100);
/// A sink is busy while it has a key under way for every so many events in memory.
const EVENTS_PER_BUSY_KEY: usize = 8;
/// Keys to keep at hand for probing while the breaker is open.
const PROBE_CANDIDATES: usize = 32;

impl Scheduler {
    /// Tells the scheduler that someone else has added arrivals, such as redriven dead letters.
    pub fn expect_arrivals(&mut self, due: Time) {
        self.next_arrival = earliest(self.next_arrival, due);
        if let Some(exchange) = &mut self.exchange {
            exchange.unseen_arrival = earliest(exchange.unseen_arrival, due);
        }
    }

    pub(super) fn delay(&mut self, event: &Envelope, due: Time) {
        // After a restart the arrival would overtake earlier events of its key that have to be read again.
        self.give_rows(event.key());
        self.unsaved.put(WaitingRow { due_at: Some(due), ..WaitingRow::of(event) });
        self.expect_arrivals(due);
    }

    /// Gives an arrival its place at the back of its key.
    pub(super) fn arrive(&mut self, row: WaitingRow, now: Time) {
        let (key, turn) = (row.key, self.take_turn());
        if let Entry::Vacant(vacant) = self.queues.entry(key) {
            vacant.insert(Default::default());
            self.rest(key, now);
        }
        self.give_rows(key);
        self.queue(key).parked += 1;
        self.unsaved.put(WaitingRow { turn: Some(turn), due_at: None, ..row });
    }

    /// Gives every job of the key a row, and drops from memory those that are not in flight.
    pub(super) fn park(&mut self, key: Key) {
        self.give_rows(key);
        let queue = self.queue(key);
        let dropped = queue.jobs.split_off(queue.in_flight as usize);
        queue.jobs.shrink_to_fit();
        queue.parked += dropped.len() as u64;
        queue.reloaded = 0;
        self.jobs_with_rows -= dropped.len();
        dropped.iter().for_each(|job| self.refund(&job.event));
        self.caution.suspects.remove(&key);
    }

    fn give_rows(&mut self, key: Key) {
        let Some(queue) = self.queues.get_mut(&key) else { return };
        for job in queue.jobs.iter_mut().rev().take_while(|job| !job.has_row) {
            job.has_row = true;
            self.jobs_with_rows += 1;
            self.unsaved.put(job.row(key));
        }
    }

    pub(super) fn rest(&mut self, key: Key, until: Time) {
        self.queue(key).resting = true;
        self.resting.push(Reverse((until, key)));
    }

    /// Called when the sink could take more and nothing is ready. If the window is full all the same, it is full of
    /// events that wait behind slow ones, and other keys are stuck behind those in the ledger.
    pub(super) fn relieve_if_stalled(&mut self, now: Time) {
        if !self.is_crowded() || !self.ready.is_empty() || self.breaker.is_open() {
            self.full_since = None;
        } else if self.relief_at().is_some_and(|at| at <= now) {
            self.full_since = None;
            if self.has_full_hands() {
                return;
            }
            let slow = self.queues.iter().filter(|(_, queue)| queue.jobs.len() > queue.in_flight as usize);
            slow.map(|(key, _)| *key).collect::<Vec<_>>().into_iter().for_each(|key| self.park(key));
        } else {
            self.full_since.get_or_insert(now);
        }
    }

    /// A sink with batches can have thousands of keys under way. Then it is not a few of them that are slow.
    fn has_full_hands(&self) -> bool {
        let count = |(sent, held), queue: &Queue| (sent + usize::from(queue.in_flight > 0), held + queue.jobs.len());
        let (sent, held) = self.queues.values().fold((0, 0), count);
        sent >= self.limits.concurrency && sent >= held / EVENTS_PER_BUSY_KEY
    }

    pub(super) fn relief_at(&self) -> Option<Time> {
        self.full_since.map(|since| after(since, STALL))
    }

    /// A run of bad events can be longer than the window. Parking it lets the next probe come from further on.
    pub(super) fn look_past_the_window(&mut self, now: Time) {
        if self.is_crowded() && self.queues.len() < self.limits.keys {
            let keys: Vec<Key> = self.ready.keys().collect();
            self.ready.retain(|_| false);
            for key in keys {
                self.park(key);
                self.rest(key, now);
            }
        }
    }

    pub(super) fn next_rested(&self) -> Option<Time> {
        self.resting.peek().map(|Reverse((due, _))| *due)
    }

    pub(super) fn wants_rows(&self, now: Time) -> bool {
        self.wants_arrivals(now) || (self.reload_room() > 0 && self.next_rested().is_some_and(|due| due <= now))
    }

    pub(super) fn wants_arrivals(&self, now: Time) -> bool {
        self.next_arrival.is_some_and(|due| due <= now) && self.queues.len() < self.limits.keys
    }

    /// Rows and the ledger take turns: rows may exceed a full window, but only a few loads of them are held.
    fn reload_room(&self) -> usize {
        let wanted = if self.breaker.is_open() { PROBE_CANDIDATES } else { self.limits.reload_rows };
        let supplied = self.jobs_with_rows >= wanted && !self.ready.is_empty();
        if supplied || self.weight >= 2 * self.limits.window { 0 } else { wanted }
    }

    pub(super) fn take_reloads(&mut self, now: Time) -> Vec<Reload> {
        let (mut room, mut reloads) = (self.reload_room() as u64, Vec::new());
        while room > 0
            && self.next_rested().is_some_and(|due| due <= now)
            && let Some(Reverse((_, key))) = self.resting.pop()
        {
            let queue = self.queue(key);
            let rows = (u64::from(queue.reloaded) * 8).clamp(1, room).min(queue.parked);
            room -= rows;
            reloads.push(Reload { key, rows: rows as u32 });
        }
        reloads
    }

    pub(super) fn restore(&mut self, asked: Vec<Reload>, rows: Vec<(WaitingRow, Option<Envelope>)>, now: Time) {
        let mut left_parked: HashMap<Key, u64> = HashMap::default();
        for (row, event) in rows {
            let (Some(event), Some(turn)) = (event, row.turn) else {
                *left_parked.entry(row.key).or_default() += 1;
                continue;
            };
            if row.last_error.is_some_and(|reason| reason == fatal()) {
                self.caution.suspects.insert(row.key);
            }
            self.weight += event.weight();
            Flood::of(&mut self.floods, &event).into_iter().for_each(|flood| flood.weight += event.weight());
            self.jobs_with_rows += 1;
            self.queue(row.key).jobs.push_back(Job { event, turn, attempts: row.attempts, has_row: true });
        }
        for Reload { key, rows } in asked {
            let queue = self.queue(key);
            // Going by what was asked for forgets rows that were deleted by hand.
            queue.parked -= u64::from(rows) - left_parked.get(&key).unwrap_or(&0);
            (queue.resting, queue.reloaded) = (false, queue.jobs.len() as u32);
            match self.queues[&key].jobs.front().filter(|_| self.caution.suspects.contains(&key)) {
                Some(suspect) if suspect.attempts >= self.policy.max_attempts => self.bury(key, fatal(), now),
                Some(suspect) => self.ready.push_front(key, &suspect.event),
                None => self.move_on(key, now),
            }
        }
    }
}

pub(super) fn earliest(known: Option<Time>, other: Time) -> Option<Time> {
    Some(known.map_or(other, |known| known.min(other)))
}
