//! The entry point: an outbox in the application's database.

use crate::nudge::Nudger;
use crate::rules::RulesCache;
use crate::store::Store;
use crate::{Admin, Backend, Finding, Intake, Relay, Result, Scope, Transaction};
use outpour_core::NewEvent;
use sqlx::{Connection, Pool};
use uuid::Uuid;

/// What one statement of a batch carries at most.
const CHUNK_EVENTS: usize = 2000;
const CHUNK_BYTES: usize = 4 << 20;

/// An outbox in the application's own database. Clones are cheap.
///
/// ```
/// # use outpour::{NewEvent, Outbox};
/// # async fn example(pool: sqlx::PgPool) -> outpour::Result<()> {
/// let outbox = Outbox::postgres(pool).await?;
/// let mut tx = outbox.begin().await?;
/// sqlx::query("update orders set state = 'paid' where id = 7").execute(&mut *tx).await?;
/// outbox.publish(&mut tx, NewEvent::new("order.paid", 12).subject("order", 7)).await?;
/// tx.commit().await
/// # }
/// ```
pub struct Outbox<DB: Backend> {
    pool: Pool<DB>,
    pub(crate) store: Store,
    pub(crate) nudger: Nudger,
    pub(crate) rules: RulesCache,
    scope: Scope,
}

#[cfg(feature = "postgres")]
impl Outbox<sqlx::Postgres> {
    /// The outbox in a PostgreSQL database. The schema `outpour` is created or upgraded if need be.
    pub async fn postgres(pool: sqlx::PgPool) -> Result<Self> {
        Outbox::migrate(pool).await
    }
}

#[cfg(feature = "sqlite")]
impl Outbox<sqlx::Sqlite> {
    /// The outbox in a SQLite database. Its tables are created or upgraded if need be, and WAL mode is turned on.
    pub async fn sqlite(pool: sqlx::SqlitePool) -> Result<Self> {
        Outbox::migrate(pool).await
    }
}

impl<DB: Backend> Outbox<DB> {
    /// Opens the outbox, after creating or upgrading its tables if need be. Any number of processes may do so at once.
    pub async fn migrate(pool: Pool<DB>) -> Result<Self> {
        Store { driver: DB::driver(pool.clone()) }.migrate().await?;
        Outbox::open(pool).await
    }

    /// Opens an outbox whose tables are up to date, such as by [`migration_sql`](crate::migration_sql).
    pub async fn open(pool: Pool<DB>) -> Result<Self> {
        let store = Store { driver: DB::driver(pool.clone()) };
        store.open().await?;
        // A publisher may hold the pool's last connection, so what goes on beside it has connections of its own.
        let beside = store.reconnect();
        let rules = RulesCache::load(&store, beside.clone()).await?;
        Ok(Outbox { pool, store, nudger: Nudger::new(beside), rules, scope: Scope::new() })
    }

    /// The part of [`Admin::examine`] that needs no open outbox, such as the grants that the pool's role lacks.
    pub async fn obstacles(pool: Pool<DB>) -> Result<Vec<Finding>> {
        Store { driver: DB::driver(pool) }.obstacles().await
    }

    /// Like [`migrate`](Self::migrate), with a new pool for `postgres://...` or `sqlite://FILE?mode=rwc`.
    pub async fn connect(url: &str) -> Result<Self> {
        Outbox::migrate(Pool::connect(url).await?).await
    }

    /// A handle that stamps `scope` on all that is published through it, ahead of the [current](Scope::current) one.
    #[must_use]
    pub fn scoped(&self, scope: Scope) -> Self {
        Outbox { scope: scope.within(&self.scope), ..self.clone() }
    }

    /// The pool that the outbox was opened with.
    pub fn pool(&self) -> &Pool<DB> {
        &self.pool
    }

    /// Begins a transaction that nudges the relays once it has committed.
    pub async fn begin(&self) -> Result<Transaction<'static, DB>> {
        Ok(Transaction::new(DB::begin_on_pool(&self.pool).await?, Some(self.nudger.clone())))
    }

    /// Like [`begin`](Self::begin), on the application's connection. If that is in a transaction, this is a savepoint
    /// and nudges nobody.
    pub async fn begin_on<'c>(&self, connection: &'c mut DB::Connection) -> Result<Transaction<'c, DB>> {
        Ok(match connection.is_in_transaction() {
            true => Transaction::new(connection.begin().await?, None),
            false => Transaction::new(connection.begin_with(DB::BEGIN).await?, Some(self.nudger.clone())),
        })
    }

    /// Stores an event in `tx`, which is any transaction on the outbox's database, and returns its id.
    ///
    /// Publish after the write that locks the subject's row: then its events are in the order of its changes.
    pub async fn publish(&self, tx: &mut DB::Connection, event: impl Into<NewEvent>) -> Result<Uuid> {
        let event = self.scope.stamp(event.into());
        self.rules.get().await.check(&event)?;
        Ok(DB::publish(tx, &[event]).await?.pop().ok_or(sqlx::Error::RowNotFound)?)
    }

    /// Stores all of the events, in order, or none. Returns an id for each.
    pub async fn publish_all(
        &self,
        tx: &mut DB::Connection,
        events: impl IntoIterator<Item = impl Into<NewEvent>>,
    ) -> Result<Vec<Uuid>> {
        let events = self.stamp_all(events);
        self.rules.get().await.check_all(&events)?;
        self.store_checked(tx, &events).await
    }

    pub(crate) fn stamp_all(&self, events: impl IntoIterator<Item = impl Into<NewEvent>>) -> Vec<NewEvent> {
        events.into_iter().map(|event| self.scope.stamp(event.into())).collect()
    }

    pub(crate) async fn store_checked(&self, tx: &mut DB::Connection, events: &[NewEvent]) -> Result<Vec<Uuid>> {
        let chunks = chunks(events);
        if let [all] = chunks[..] {
            return Ok(DB::publish(tx, all).await?);
        }
        let (mut together, mut ids) = (self.begin_on(tx).await?, Vec::new());
        for chunk in chunks {
            ids.extend(DB::publish(&mut together, chunk).await?);
        }
        together.commit().await?;
        Ok(ids)
    }

    /// Wakes the relays, so that they need not wait for their next poll. Call it after committing a transaction that
    /// [`begin`](Self::begin) did not start. It neither waits nor fails.
    pub fn nudge(&self) {
        self.nudger.nudge();
    }

    /// A relay with no consumers yet.
    pub fn relay(&self) -> Relay<DB> {
        Relay::new(self.clone())
    }

    /// An intake with no subscribers yet.
    pub fn intake(&self) -> Intake<DB> {
        Intake::new(self.clone())
    }

    /// Status, dead letters and the other things that operators need.
    pub fn admin(&self) -> Admin {
        Admin::new(self.store.clone(), self.rules.clone())
    }
}

impl<DB: Backend> Clone for Outbox<DB> {
    fn clone(&self) -> Self {
        let Outbox { pool, store, nudger, rules, scope } = self;
        Outbox {
            pool: pool.clone(),
            store: store.clone(),
            nudger: nudger.clone(),
            rules: rules.clone(),
            scope: scope.clone(),
        }
    }
}

fn chunks(mut events: &[NewEvent]) -> Vec<&[NewEvent]> {
    let mut chunks = Vec::new();
    while !events.is_empty() {
        let sizes = events.iter().take(CHUNK_EVENTS).map(|event| event.payload().len());
        let (chunk, rest) = events.split_at(outpour_core::count_within(CHUNK_BYTES, sizes));
        chunks.push(chunk);
        events = rest;
    }
    chunks
}
