//! Drives the scheduler of one leased shard: takes pages, sends batches, saves progress.

use super::journal::Journal;
use super::sender::{Sender, Sent};
use super::session::Session;
use super::supervisor::Goal;
use super::supply::Supply;
use super::{Drained, Plan};
use crate::Consumer;
use crate::store::Claim;
use outpour_core::{Exchange, Loaded, Scheduler, Time};
use std::{sync::Arc, time::Duration};
use tokio::sync::{OwnedMutexGuard, watch};
use tokio::task::{JoinSet, yield_now};
use tokio::time::{Instant, sleep_until, timeout};

const SAVE_PERIOD: Duration = Duration::from_millis(100);
/// How often progress is saved that passed only over filtered events.
const QUIET_SAVE_PERIOD: Duration = Duration::from_mins(1);
/// Another consumer's trial can be stuck on a save of its own.
const DOCK_PATIENCE: Duration = Duration::from_secs(30);
/// Calls that a lane starts before it lets other tasks run.
const CALLS_IN_A_ROW: usize = 256;

/// What the supervisor tells a lane.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    /// With a number that changes whenever dead letters are retried.
    Run { redrives: i64 },
    /// Let the calls under way end, and save.
    Stop,
    /// The lease is gone.
    Abandon,
}

pub(super) struct Lane {
    session: Arc<Session>,
    consumer: Arc<Consumer>,
    journal: Journal,
    goal: Goal,
    scheduler: Scheduler,
    supply: Supply,
    sender: Sender,
    /// The exchange under way, if any. It yields nothing if the lease is gone.
    exchange: JoinSet<Option<Loaded>>,
    /// The process's one place for an event on trial, and the wait for it.
    dock: Option<OwnedMutexGuard<()>>,
    awaited_dock: JoinSet<Option<OwnedMutexGuard<()>>>,
    next_save: Instant,
    next_quiet_save: Instant,
    now: Time,
}

impl Lane {
    pub fn new(plan: &Plan, session: Arc<Session>, consumer: Arc<Consumer>, claim: Claim) -> Lane {
        let Claim { lease, mut saved, inherited, replay_id } = claim;
        saved.crashes *= u32::from(consumer.profile.may_crash);
        let (limits, now) = (consumer.limits(lease.shard, session.window()), session.clock.now());
        let unread = saved.owed.unsettled.clone();
        Lane {
            supply: Supply::new(session.clone(), consumer.clone(), unread, lease.shard, inherited),
            scheduler: Scheduler::new(consumer.retry.clone(), limits, saved, fastrand::u64(..), now),
            sender: Sender::new(session.clone(), consumer.clone(), plan.governor.caps(&consumer), replay_id),
            dock: None,
            awaited_dock: JoinSet::new(),
            exchange: JoinSet::new(),
            next_save: Instant::now(),
            next_quiet_save: session.clock.next_tick(QUIET_SAVE_PERIOD),
            journal: Journal::new(session.clone(), consumer.clone(), lease),
            now,
            session,
            consumer,
            goal: plan.goal,
        }
    }

    pub async fn run(mut self, orders: watch::Receiver<Order>) -> Drained {
        let held = self.deliver(orders).await.is_some() && self.finish().await.is_some();
        if !held {
            let consumer = &self.consumer.name;
            tracing::info!(
                consumer,
                "its lease has ended, as by a replay or a takeover; unsaved deliveries will be repeated"
            );
        }
        let tally = self.scheduler.tally();
        let outage = self.scheduler.outage().filter(|_| self.scheduler.weight() > 0).map(|outage| &outage.reason);
        Drained {
            consumer: self.consumer.name.clone(),
            delivered: tally.delivered,
            retried: tally.retried,
            dead: tally.dead,
            skipped: (!held).then(|| "its lease has ended, as by a replay or a takeover".into()),
            blocked: self.scheduler.disabled().or(outage).map(ToString::to_string),
        }
    }

    /// Works until it is time to stop. Like the other steps, it returns nothing if the lease is gone.
    async fn deliver(&mut self, mut orders: watch::Receiver<Order>) -> Option<()> {
        loop {
            self.now = self.now.max(self.session.clock.now());
            let is_filled = self.supply.fill(&mut self.scheduler, &mut self.now, self.goal == Goal::Drain);
            let is_busy = self.send() || is_filled;
            self.see_to_trials(is_busy);
            self.begin_exchange_if_due();
            if self.scheduler.disabled().is_some() || (!is_busy && self.is_drained()) {
                return Some(());
            }
            let deadline = self.deadline();
            tokio::select! {
                biased;
                changed = orders.changed() => match changed.map(|()| *orders.borrow()) {
                    Ok(Order::Run { .. }) => self.scheduler.expect_arrivals(self.now),
                    Ok(Order::Stop) => return Some(()),
                    Ok(Order::Abandon) | Err(_) => return None,
                },
                Some(loaded) = self.exchange.join_next() => self.scheduler.end_exchange(loaded.ok()??, self.now),
                Some(sent) = self.sender.next() => {
                    self.now = self.now.max(self.session.clock.now());
                    self.settle(sent);
                }
                Some(dock) = self.awaited_dock.join_next() => {
                    self.dock = dock.ok().flatten();
                    self.scheduler.begin_trial();
                }
                () = self.supply.arrival() => {}
                () = yield_now(), if is_busy => {}
                () = sleep_until(deadline), if !is_busy => {}
            }
        }
    }

    fn see_to_trials(&mut self, is_busy: bool) {
        if self.scheduler.awaits_trial() || !self.scheduler.is_on_trial() {
            self.dock = None;
        }
        if self.scheduler.awaits_trial() && self.awaited_dock.is_empty() {
            let dock = timeout(DOCK_PATIENCE, self.session.dock.clone().lock_owned());
            self.awaited_dock.spawn(async { dock.await.ok() });
        }
        if !is_busy && self.supply.has_caught_up() && self.scheduler.is_idle(self.now) {
            self.scheduler.relax();
        }
    }

    /// Returns whether anything has happened that can make room or free a key.
    fn send(&mut self) -> bool {
        let (valid_until, mut settled) = (self.session.clock.valid_until(), false);
        while let Some(sent) = self.sender.try_next() {
            self.settle(sent);
            settled = true;
        }
        let mut clock = Instant::now();
        for _ in 0..CALLS_IN_A_ROW {
            if clock >= valid_until || self.journal.weight() >= self.session.window() {
                return false;
            }
            // Looking for a batch can also defer a flood or park a slow key.
            let weight = self.scheduler.weight();
            let Some(batch) = self.scheduler.next_batch(self.now) else {
                return settled || self.scheduler.weight() < weight;
            };
            if let Some(sent) = self.sender.start(batch, &mut clock) {
                self.settle(sent);
                settled = true;
            }
        }
        true
    }

    fn settle(&mut self, (batch, attempts): Sent) {
        let Lane { scheduler, consumer, journal, now, .. } = self;
        let was_open = scheduler.outage().is_some();
        let outcomes = attempts.iter().map(|attempt| attempt.outcome.clone());
        scheduler.settle_and_tell(batch, outcomes, *now, |place, event, fate| {
            journal.note(event, fate, &attempts[place], *now)
        });
        if journal.weight() > 0 {
            scheduler.request_save();
        }
        let consumer = &consumer.name;
        match (was_open, self.scheduler.outage()) {
            (false, Some(outage)) => tracing::warn!(consumer, reason = %outage.reason, "the sink is unavailable"),
            (true, None) => tracing::info!(consumer, "the sink is available again"),
            _ => {}
        }
    }

    fn begin_exchange_if_due(&mut self) {
        let instant = Instant::now();
        let is_due = instant >= self.next_quiet_save || (instant >= self.next_save && self.scheduler.has_news());
        let is_needed = self.scheduler.needs_exchange(self.now) || self.journal.weight() >= self.session.window() / 4;
        if self.exchange.is_empty() && (is_due || is_needed) {
            self.next_save = self.session.clock.next_tick(SAVE_PERIOD);
            self.next_quiet_save = self.session.clock.next_tick(QUIET_SAVE_PERIOD);
            let exchange = self.scheduler.begin_exchange(self.now);
            self.exchange.spawn(self.journal.carry_out(exchange, self.now));
        }
    }

    fn deadline(&self) -> Instant {
        let save = match self.exchange.is_empty() {
            true if self.scheduler.has_news() => self.next_save,
            true => self.next_quiet_save,
            false => Instant::now() + QUIET_SAVE_PERIOD,
        };
        let save = self.supply.deadline().map_or(save, |held| held.min(save));
        self.scheduler.deadline(self.now).map_or(save, |time| self.session.clock.instant_of(time).min(save))
    }

    fn is_drained(&self) -> bool {
        let can_read_on = self.supply.is_behind(&self.scheduler);
        let may_send = || Instant::now() < self.session.clock.valid_until();
        self.goal == Goal::Drain && !can_read_on && self.scheduler.is_idle(self.now) && may_send()
    }

    async fn finish(&mut self) -> Option<()> {
        self.supply.close();
        self.sender.stop();
        // Only a call that cannot be cancelled outlasts the timeout. It is given up on, and will be repeated.
        let patience = self.consumer.timeout + Duration::from_secs(1);
        while !self.sender.is_idle()
            && let Ok(Some(sent)) = timeout(patience, self.sender.next()).await
        {
            self.now = self.now.max(self.session.clock.now());
            self.settle(sent);
        }
        if let Some(loaded) = self.exchange.join_next().await {
            self.scheduler.end_exchange(loaded.ok()??, self.now);
        }
        self.scheduler.withdraw_trial(self.now);
        let last = Exchange { save: self.scheduler.take_save(), reload: Vec::new(), arrivals: None };
        self.journal.carry_out(last, self.now).await.map(drop)
    }
}
