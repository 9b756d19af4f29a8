//! Starts and stops the lanes of the leases that are this relay's to hold.

use super::agenda::{Agenda, Slot};
use super::allotment::{Case, Pool, Verdict, allot, is_free};
use super::lane::{Lane, Order};
use super::roster::Roster;
use super::session::{Opened, PANICKED, Session};
use super::{Drained, Plan};
use crate::error::within;
use crate::store::{Lease, Standing};
use crate::{Error, Result};
use outpour_core::Time;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering;
use std::{pin::pin, sync::Arc, time::Duration};
use tokio::sync::watch;
use tokio::task::{JoinError, JoinSet};
use tokio::time::{Instant, sleep_until};

const SURVEY_PERIOD: Duration = Duration::from_millis(400);
const CLAIMS_AT_ONCE: usize = 64;
/// A lease that stays free for this long is taken by anyone: the relay whose share it is may be dead.
const OVERDUE: Duration = Duration::from_millis(700);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Goal {
    Serve,
    Drain,
}

pub(super) struct Supervisor<'a> {
    plan: &'a Plan,
    session: Arc<Session>,
    roster: Roster,
    lanes: JoinSet<(Slot, Drained)>,
    running: BTreeMap<Slot, Leased>,
    free_since: BTreeMap<Slot, Instant>,
    /// After taking more than its share, a relay keeps it until the others have shown that they live.
    keeps_all_until: Instant,
    agenda: Agenda,
}

struct Leased {
    lease: Lease,
    /// What the lane started with. It starts afresh when either changes.
    version: (i64, i64),
    orders: watch::Sender<Order>,
}

impl Supervisor<'_> {
    /// Works until the goal is reached, `shutdown` completes or the session fails.
    pub async fn run(plan: &Plan, opened: Opened, shutdown: impl Future) -> Result<Vec<Drained>> {
        let Opened { session, mut failures, end } = opened;
        let mut supervisor = Supervisor {
            plan,
            session,
            roster: Roster::new(plan),
            lanes: JoinSet::new(),
            running: BTreeMap::new(),
            free_since: BTreeMap::new(),
            keeps_all_until: Instant::now(),
            agenda: Agenda::default(),
        };
        let failure = tokio::select! {
            () = supervisor.work(shutdown) => None,
            failure = failures.recv() => failure,
        };
        // No call may outlive the session: the next one gives its leases up.
        supervisor.lanes.shutdown().await;
        drop(end);
        let Supervisor { session, agenda, .. } = supervisor;
        failure.map_or(Ok(()), Err)?;
        if let Err(error) = within(session.lease, session.store.leave(&session.id)).await {
            tracing::warn!(%error, "cannot sign off; the session will expire by itself");
        }
        Ok(agenda.done)
    }

    async fn work(&mut self, shutdown: impl Future) {
        let (mut shutdown, mut next_survey) = (pin!(shutdown), Instant::now());
        self.refresh_roster().await;
        while self.plan.goal == Goal::Serve || !self.agenda.left.is_empty() {
            tokio::select! {
                biased;
                _ = &mut shutdown => break,
                Some(ended) = self.lanes.join_next() => self.end_lane(ended).await,
                () = sleep_until(next_survey) => next_survey = self.survey().await,
            }
        }
        self.running.values().for_each(|lane| lane.order(Order::Stop));
        if !self.lanes.is_empty() {
            self.session.persist(|| self.session.store.stand_down(&self.session.id)).await;
        }
        while let Some(ended) = self.lanes.join_next().await {
            self.end_lane(ended).await;
        }
    }

    async fn refresh_roster(&mut self) {
        self.roster.refresh(self.plan, &self.session).await;
        self.agenda.add_newcomers(&self.roster.members);
    }

    /// Returns when to look again: with thousands of consumers, less often.
    async fn survey(&mut self) -> Instant {
        self.refresh_roster().await;
        let (session, started) = (self.session.clone(), Instant::now());
        let (now, mut standings, rivals) = session.persist(|| session.store.survey(&session.id)).await;
        session.clock.set(now);
        let per_lease = (started.elapsed() * 20).min(Duration::from_micros(500) * standings.len() as u32);
        let expiries =
            standings.iter().filter_map(|standing| standing.holder_expires_at.filter(|expiry| *expiry > now));
        let expiry = expiries.min().map(|expiry| session.clock.instant_of(expiry) + Duration::from_millis(2));
        // Alone, it has no hand-over to wait for.
        let period = if rivals.is_empty() && self.plan.goal == Goal::Serve { 2 * SURVEY_PERIOD } else { SURVEY_PERIOD };
        let mut next = (Instant::now() + period.max(per_lease)).min(expiry.unwrap_or(started + session.lease));

        standings.sort_by(|a, b| (&a.lease.consumer, a.lease.shard).cmp(&(&b.lease.consumer, b.lease.shard)));
        let (cases, pools) = allot(&self.roster, self.plan.goal, &session.id, &standings, &rivals);
        self.drop_removed(&cases);
        session.shards.store(standings.len(), Ordering::Relaxed);
        for case in &cases {
            self.direct_lanes(case);
            if case.verdict == Verdict::Reshard && case.leases.iter().all(|standing| is_free(&session, standing, now)) {
                let seen: Vec<_> = case.leases.iter().map(|standing| &standing.lease).collect();
                session.persist(|| session.store.reshard(&self.roster.members[case.place].offer, &seen)).await;
                next = started;
            } else if self.plan.goal == Goal::Drain {
                let is_running = |slot: &Slot| self.running.contains_key(slot);
                self.agenda.skip_unless_dying(case, |standing| is_free(&session, standing, now), is_running);
            }
        }
        let were_free = std::mem::take(&mut self.free_since);
        for pool in &pools {
            self.balance(pool, &were_free, now).await;
        }
        next
    }

    /// A consumer that has been removed or renamed is in no survey.
    fn drop_removed(&mut self, cases: &[Case]) {
        let present: BTreeSet<usize> = cases.iter().map(|case| case.place).collect();
        self.running
            .iter()
            .filter(|((place, _), _)| !present.contains(place))
            .for_each(|(_, lane)| lane.order(Order::Abandon));
        if self.plan.goal == Goal::Drain {
            self.agenda.left.retain(|(place, _)| present.contains(place));
        } else {
            self.roster.vacate(|place| !present.contains(&place) && !self.running.contains_key(&(place, 0)));
        }
    }

    fn direct_lanes(&self, case: &Case) {
        for ((_, index), lane) in self.running.range((case.place, 0)..(case.place + 1, 0)) {
            lane.order(match case.leases.get(*index as usize).filter(|standing| standing.lease == lane.lease) {
                None => Order::Abandon,
                Some(standing)
                    if case.verdict != Verdict::Run || (standing.restarts, standing.changed_in) != lane.version =>
                {
                    Order::Stop
                }
                Some(standing) => Order::Run { redrives: standing.redrives },
            });
        }
    }

    async fn balance(&mut self, pool: &Pool<'_>, were_free: &BTreeMap<Slot, Instant>, now: Time) {
        let slot = |(place, standing): &(usize, &Standing)| (*place, standing.lease.shard.index);
        let lanes = pool.leases.iter().filter_map(|lease| self.running.get(&slot(lease)));
        let lanes: Vec<_> = lanes.filter(|lane| matches!(*lane.orders.borrow(), Order::Run { .. })).collect();
        if Instant::now() >= self.keeps_all_until {
            lanes.iter().skip(pool.share).for_each(|lane| lane.order(Order::Stop));
        }
        let mut held = lanes.len();
        let can_take = |(slot, standing): &(Slot, &Standing)| {
            !self.running.contains_key(slot) && self.agenda.left.contains(slot) && is_free(&self.session, standing, now)
        };
        let free: Vec<_> = pool.leases.iter().map(|lease| (slot(lease), lease.1)).filter(can_take).collect();
        let mut free = &free[..];
        while held < pool.share && !free.is_empty() {
            let first;
            (first, free) = free.split_at(free.len().min(pool.share - held));
            held += self.claim(first).await;
        }
        let since = |slot: &Slot| were_free.get(slot).copied().unwrap_or_else(Instant::now);
        let (overdue, recent): (Vec<_>, Vec<_>) =
            free.iter().copied().partition(|(slot, _)| since(slot).elapsed() >= OVERDUE);
        self.free_since.extend(recent.iter().map(|(slot, _)| (*slot, since(slot))));
        if self.claim(&overdue).await > 0 {
            self.keeps_all_until = Instant::now() + self.session.lease.min(Duration::from_secs(30));
        }
    }

    /// Starts a lane for each lease that it gets, and returns their number.
    async fn claim(&mut self, leases: &[(Slot, &Standing)]) -> usize {
        let (session, members, before) = (&self.session, &self.roster.members, self.running.len());
        for leases in leases.chunks(CLAIMS_AT_ONCE) {
            let wanted: Vec<_> =
                leases.iter().map(|((place, _), standing)| (&*members[*place].offer, *standing)).collect();
            let claims = session.persist(|| session.store.claim(&session.id, &wanted)).await;
            for (&(slot @ (place, shard), standing), claim) in leases.iter().zip(claims) {
                let Some(claim) = claim else { continue };
                tracing::debug!(consumer = standing.lease.consumer, shard, "delivering");
                let (orders, heard) = watch::channel(Order::Run { redrives: standing.redrives });
                let version = (standing.restarts, standing.changed_in);
                self.running.insert(slot, Leased { lease: claim.lease.clone(), version, orders });
                let lane = Lane::new(self.plan, session.clone(), members[place].consumer.clone(), claim);
                self.lanes.spawn(async move { (slot, lane.run(heard).await) });
            }
        }
        self.running.len() - before
    }

    async fn end_lane(&mut self, ended: Result<(Slot, Drained), JoinError>) {
        // Sinks' panics are caught, so this one is a bug in the relay. Tasks are cancelled when the runtime ends.
        let (slot, done) = match ended.map_err(JoinError::try_into_panic) {
            Ok(ended) => ended,
            Err(Ok(_)) => self.session.fail(Error::LeasesLost(PANICKED)).await,
            Err(Err(_)) => return,
        };
        let Leased { lease, orders, .. } = self.running.remove(&slot).expect("a lane runs under a lease");
        self.session.persist(|| self.session.store.release(&self.session.id, &lease)).await;
        if self.plan.goal == Goal::Drain {
            self.agenda.record(slot, done, !matches!(*orders.borrow(), Order::Run { .. }));
        }
    }
}

impl Leased {
    /// An order to stop is never taken back.
    fn order(&self, order: Order) {
        self.orders.send_if_modified(|last| {
            let is_news = *last != order && (matches!(last, Order::Run { .. }) || order == Order::Abandon);
            if is_news {
                *last = order;
            }
            is_news
        });
    }
}
