//! Makes a lane's calls to its sink.

use super::session::Session;
use crate::sink::{Attempt, Outcome};
use crate::{Consumer, Receipt};
use futures_util::FutureExt;
use outpour_core::Batch;
use std::{sync::Arc, time::Duration};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

/// A call that computes for longer than this is worth a task, so that calls use all cores.
const WORTH_A_TASK: Duration = Duration::from_micros(200);
/// How many calls get a task after one that was.
const TASKS_AFTER_SLOW_CALL: u32 = 256;

pub(super) type Sent = (Batch, Vec<Attempt>);

/// Dropping it cancels the calls under way.
pub(super) struct Sender {
    caller: Arc<Caller>,
    calls: JoinSet<Sent>,
    tasks_to_spawn: u32,
}

struct Caller {
    session: Arc<Session>,
    consumer: Arc<Consumer>,
    caps: Vec<Arc<Semaphore>>,
    replay_id: String,
    stopping: CancellationToken,
}

impl Sender {
    pub fn new(session: Arc<Session>, consumer: Arc<Consumer>, caps: Vec<Arc<Semaphore>>, replay_id: String) -> Sender {
        let caller = Arc::new(Caller { session, consumer, caps, replay_id, stopping: CancellationToken::new() });
        Sender { caller, calls: JoinSet::new(), tasks_to_spawn: 0 }
    }

    /// Starts a call, and returns its result if it needed no waiting. A task would cost more than such a call.
    /// `clock` is the instant before the call, and is moved on to the one after it.
    pub fn start(&mut self, batch: Batch, clock: &mut Instant) -> Option<Sent> {
        let sent = if self.tasks_to_spawn == 0 && self.caller.caps.is_empty() {
            let mut call = Box::pin(self.caller.clone().call(batch, *clock));
            let sent = call.as_mut().now_or_never();
            if sent.is_none() {
                self.calls.spawn(call);
            }
            sent
        } else {
            self.calls.spawn(self.caller.clone().call_in_turn(batch));
            None
        };
        let started = std::mem::replace(clock, Instant::now());
        self.tasks_to_spawn = match self.tasks_to_spawn {
            0 if *clock - started > WORTH_A_TASK => TASKS_AFTER_SLOW_CALL,
            left => left.saturating_sub(1),
        };
        sent
    }

    /// Gives up the calls that are still waiting for a cap, and tells those under way.
    pub fn stop(&self) {
        self.caller.stopping.cancel();
    }

    pub fn is_idle(&self) -> bool {
        self.calls.is_empty()
    }

    /// Waits for a call to end.
    pub async fn next(&mut self) -> Option<Sent> {
        self.calls.join_next().await?.ok()
    }

    pub fn try_next(&mut self) -> Option<Sent> {
        self.calls.try_join_next()?.ok()
    }
}

impl Caller {
    /// The lease may have run out by the time that a task starts, or gets past the caps.
    async fn call_in_turn(self: Arc<Self>, batch: Batch) -> Sent {
        let mut permits = Vec::new();
        for cap in &self.caps {
            permits.extend(self.stopping.run_until_cancelled(cap.clone().acquire_owned()).await);
        }
        let now = Instant::now();
        if permits.len() == self.caps.len() && now < self.session.clock.valid_until() {
            return self.call(batch, now).await;
        }
        let untried = vec![Outcome::Untried.into(); batch.events().len()];
        (batch, untried)
    }

    async fn call(self: Arc<Self>, batch: Batch, started: Instant) -> Sent {
        let mut attempts = self.consumer.call(batch.events(), &self.replay_id, Some(&self.stopping)).await;
        // Reading the clock would be a tenth of a quick call's cost, and most have no receipt.
        let is_wanted = |attempt: &&mut Attempt| Receipt::is_kept(&self.consumer, attempt);
        let mut duration = None;
        for attempt in attempts.iter_mut().filter(is_wanted) {
            attempt.duration.get_or_insert(*duration.get_or_insert_with(|| started.elapsed()));
        }
        (batch, attempts)
    }
}
