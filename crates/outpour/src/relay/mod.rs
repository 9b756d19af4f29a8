//! Reads the ledger and drives consumers.
//!
//! A relay works in [sessions](session). In each, the [supervisor] claims consumers and runs a [lane] for each.
//! [Feeds](feed) read the ledger into the lanes' [inboxes](inbox), and the [saver] commits their progress together.

mod agenda;
mod allotment;
mod clock;
mod drained;
mod feed;
mod governor;
mod health;
mod inbox;
mod janitor;
mod journal;
mod lane;
mod meters;
mod prover;
mod roster;
mod saver;
mod sender;
mod session;
mod supervisor;
mod supply;

pub use drained::Drained;
pub use health::Health;
pub(crate) use janitor::check_retention;
pub use meters::{Measures, Meters};

use crate::handler::catch_panic;
use crate::nudge::Nudger;
use crate::rules::RulesCache;
use crate::store::{Offer, SealedWebhook, Store};
use crate::{
    Backend, Consumer, Error, FromEnvelope, Handled, Handler, HandlerTransaction, Outbox, Result, Start,
    TransactionalHandler,
};
use futures_util::future::{FusedFuture, FutureExt};
use governor::Governor;
use session::Session;
use std::{pin::pin, sync::Arc, time::Duration};
use supervisor::{Goal, Supervisor};
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

/// Delivers an outbox's events to its consumers. Any number of relays may run: they share the consumers' shards evenly.
///
/// ```
/// # use outpour::{Envelope, Outbox, Start};
/// # async fn example(outbox: Outbox<sqlx::Postgres>) -> outpour::Result<()> {
/// let print = |event: Envelope| async move { Ok(println!("{}", event.to_json())) };
/// outbox.relay().handle("print", Start::Now, print).run(tokio::signal::ctrl_c()).await
/// # }
/// ```
#[must_use]
pub struct Relay<DB: Backend> {
    pub(crate) outbox: Outbox<DB>,
    pub(crate) consumers: Vec<Consumer>,
    pub(crate) settings: Settings,
}

type LoadWebhook = Arc<dyn Fn(&SealedWebhook) -> Result<Consumer> + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Settings {
    webhooks: Option<LoadWebhook>,
    lease: Duration,
    retention: Option<Duration>,
    concurrency: Option<usize>,
    tenant_concurrency: Option<usize>,
    meters: Meters,
}

/// A relay that is running in the background. Dropping it stops the relay, without waiting for that.
#[must_use]
pub struct Running {
    task: JoinHandle<()>,
    stop: DropGuard,
    health: Health,
    meters: Meters,
}

/// What stays the same from one session to the next.
struct Plan {
    store: Store,
    nudger: Nudger,
    rules: RulesCache,
    consumers: Vec<Arc<Consumer>>,
    /// One for each consumer, in the same order, which is by name.
    offers: Vec<Offer>,
    webhooks: Option<LoadWebhook>,
    lease: Duration,
    retention: Option<Duration>,
    goal: Goal,
    governor: Governor,
    health: Health,
    meters: Meters,
}

impl<DB: Backend> Relay<DB> {
    pub(crate) fn new(outbox: Outbox<DB>) -> Self {
        let lease = Duration::from_secs(10);
        let settings = Settings {
            webhooks: None,
            lease,
            retention: None,
            concurrency: None,
            tenant_concurrency: None,
            meters: Meters::default(),
        };
        Relay { outbox, consumers: Vec::new(), settings }
    }

    /// Adds a consumer.
    pub fn consumer(mut self, consumer: Consumer) -> Self {
        self.consumers.push(consumer);
        self
    }

    /// Adds a consumer that calls `handler` for each event, at least once.
    pub fn handle<E: FromEnvelope, Fut: Handled>(
        self,
        name: impl Into<String>,
        start: Start,
        handler: impl Fn(E) -> Fut + Send + Sync + 'static,
    ) -> Self {
        self.consumer(Consumer::new(name, start, Handler::new(handler)))
    }

    /// Adds a consumer whose writes take effect exactly once: see [`TransactionalHandler`].
    pub fn handle_in_transaction<E: FromEnvelope, Fut: Handled>(
        self,
        name: impl Into<String>,
        start: Start,
        handler: impl Fn(E, HandlerTransaction<DB>) -> Fut + Send + Sync + 'static,
    ) -> Self {
        let handler = TransactionalHandler::new(&self.outbox, handler);
        self.consumer(Consumer::new(name, start, handler))
    }

    /// Also runs the webhooks that are [added at run time](crate::Admin::add_webhook).
    #[cfg(feature = "webhook")]
    pub fn webhooks(mut self, webhooks: crate::Webhooks) -> Self {
        self.settings.webhooks = Some(Arc::new(move |row| webhooks.load(row)));
        self
    }

    /// How long after this relay dies another takes over. Default: 10 s.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.settings.lease = lease;
        self
    }

    /// Removes events from the ledger once they are this old. What a consumer is still owed then becomes its dead
    /// letters. Default: nothing is removed.
    pub fn retention(mut self, retention: Duration) -> Self {
        self.settings.retention = Some(retention);
        self
    }

    /// How many calls this relay has under way at once, for all consumers together. Default: no cap.
    pub fn concurrency(mut self, calls: usize) -> Self {
        self.settings.concurrency = Some(calls);
        self
    }

    /// How many calls this relay has under way at once for all the [consumers of one tenant](Consumer::tenant).
    /// Default: no cap.
    pub fn tenant_concurrency(mut self, calls: usize) -> Self {
        self.settings.tenant_concurrency = Some(calls);
        self
    }

    /// A handle that counts what the relay will do.
    pub fn meters(&self) -> Meters {
        self.settings.meters.clone()
    }

    /// Delivers until `shutdown` completes, and then [stops](Running::stop).
    pub async fn run(self, shutdown: impl Future) -> Result<()> {
        let running = self.start().await?;
        shutdown.await;
        running.stop().await;
        Ok(())
    }

    /// Registers the consumers, and delivers in the background. From then on, the relay outlasts any trouble with the
    /// database, and reports it in its [health](Running::health) and its log.
    pub async fn start(self) -> Result<Running> {
        let plan = self.register(Goal::Serve).await?;
        let session = Session::open(&plan, "").await?;
        let (stop, health, meters) = (CancellationToken::new(), plan.health.clone(), plan.meters.clone());
        Ok(Running { task: tokio::spawn(serve(plan, session, stop.clone())), stop: stop.drop_guard(), health, meters })
    }

    /// Delivers what is due, and returns. It does not wait for retries, nor for a sink that is down.
    pub async fn drain(self) -> Result<Vec<Drained>> {
        self.drain_until(std::future::pending::<()>()).await
    }

    /// Like [`drain`](Self::drain), but [stops](Running::stop) early if `shutdown` completes.
    pub async fn drain_until(self, shutdown: impl Future) -> Result<Vec<Drained>> {
        let plan = self.register(Goal::Drain).await?;
        let session = Session::open(&plan, "").await?;
        let mut shutdown = pin!(shutdown.fuse());
        let drained = Supervisor::run(&plan, session, &mut shutdown).await?;
        if let Some(retention) = plan.retention.filter(|_| !shutdown.is_terminated()) {
            tokio::select! {
                _ = shutdown => {}
                () = janitor::run_once(plan.store.reconnect(), retention) => {}
            }
        }
        Ok(drained)
    }

    async fn register(mut self, goal: Goal) -> Result<Plan> {
        let Settings { lease, retention, .. } = self.settings;
        if !(Duration::from_secs(1)..=Duration::from_hours(1)).contains(&lease) {
            return Err(Error::Setting("lease must be from a second to an hour".into()));
        }
        check_retention(retention)?;
        Consumer::check_all(&self.consumers)?;
        let governor = Governor::new(&self.settings)?;
        self.consumers.sort_by(|a, b| a.name.cmp(&b.name));
        let Outbox { store, nudger, rules, .. } = self.outbox;
        let entry = |consumer: &Consumer| (consumer.name.clone(), consumer.definition(), consumer.start);
        let offers = store.register(self.consumers.iter().map(entry).collect()).await?;
        let consumers = self.consumers.into_iter().map(Arc::new).collect();
        Ok(Plan {
            store,
            nudger,
            rules,
            consumers,
            offers,
            lease,
            retention,
            goal,
            governor,
            webhooks: self.settings.webhooks,
            health: Health::default(),
            meters: self.settings.meters,
        })
    }
}

impl Running {
    /// A handle that tells whether the relay is able to work.
    pub fn health(&self) -> Health {
        self.health.clone()
    }

    /// A handle that counts what the relay does.
    pub fn meters(&self) -> Meters {
        self.meters.clone()
    }

    /// Lets the deliveries under way end, saves progress and hands the leases over. Nothing is sent twice for it.
    pub async fn stop(self) {
        drop(self.stop);
        if let Err(error) = self.task.await
            && error.is_panic()
        {
            std::panic::resume_unwind(error.into_panic());
        }
    }
}

/// Runs one session after another. A new one starts from what the database holds, whatever became of the last.
async fn serve(plan: Plan, mut session: session::Opened, stop: CancellationToken) {
    loop {
        let previous = session.id();
        let ended = catch_panic(Supervisor::run(&plan, session, stop.cancelled())).await;
        let Err(mut error) = ended.unwrap_or(Err(Error::LeasesLost(session::PANICKED))) else { break };
        let mut pauses = session::pauses();
        session = loop {
            plan.health.report(&error);
            let reopen = async {
                tokio::time::sleep(pauses.next().unwrap_or_default()).await;
                Session::open(&plan, &previous).await
            };
            match stop.run_until_cancelled(reopen).await {
                Some(Ok(session)) => break session,
                Some(Err(next)) => error = next,
                None => return,
            }
        };
    }
}
