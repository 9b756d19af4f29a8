//! Reads the ledger within a budget of bytes, which SQL can only be told in rows.

use super::packed::{Found, unpack};
use crate::store::driver::{Read, ReadRequest};
use crate::{Error, Result};
use futures_util::TryStreamExt;
use outpour_core::{Position, PositionSet, count_within};
use sqlx::{AssertSqlSafe, PgPool, Postgres, Row, pool::PoolConnection};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{ops::Range, sync::Mutex};

/// A gap up to this wide is probed position by position, which costs far less than a scan for each.
const NARROW: Position = 8;
/// How much larger than the usual event a payload may be, and still come with its row.
const INLINE_FACTOR: usize = 4;
/// The positions that one result row of `read_run` covers.
const CHUNK: usize = 128;

/// Asks for as many rows as the budget would hold of recent events. Far larger payloads are fetched afterwards.
pub(super) struct Reader {
    usual_weight: AtomicUsize,
    /// For a relay's polls. Giving it back to the pool each time would cost a second round trip.
    kept: Mutex<Option<PoolConnection<Postgres>>>,
}

impl Default for Reader {
    fn default() -> Self {
        Reader { usual_weight: AtomicUsize::new(4096), kept: Mutex::default() }
    }
}

impl Reader {
    pub async fn read(&self, pool: &PgPool, request: ReadRequest<'_>) -> Result<Read> {
        let ReadRequest { relay, positions, budget, expects_backlog } = request;
        let usual_weight = self.usual_weight.load(Relaxed);
        let max_rows = budget.div_ceil(usual_weight + usual_weight / 8);
        let fetch = Fetch {
            pool,
            kept: &self.kept,
            relay,
            max_rows,
            inline_bytes: usual_weight * INLINE_FACTOR,
            is_bulky: expects_backlog,
        };
        let has_long_tail =
            positions.ranges().next_back().is_some_and(|tail| tail.end - tail.start >= max_rows as Position);
        let tries_run = expects_backlog && max_rows >= CHUNK && has_long_tail;
        let mut found = if tries_run { fetch.run(positions).await? } else { Vec::new() };
        let may_be_complete = found.is_empty();
        if may_be_complete {
            found = fetch.first(positions).await?;
        }

        let kept = count_within(budget, found.iter().take(max_rows).map(|row| row.weight));
        let complete = may_be_complete && kept == found.len() && kept < max_rows;
        found.truncate(kept);
        if let Some(mean) = found.iter().map(|row| row.weight).sum::<usize>().checked_div(kept) {
            // A few events say little about the next thousand.
            self.usual_weight.store(if complete { (usual_weight * 7 + mean) / 8 } else { mean }, Relaxed);
        }

        let large: PositionSet = found.iter().filter(|row| row.event.is_none()).map(|row| row.position).collect();
        if large != PositionSet::default() {
            found.extend(Fetch { inline_bytes: i32::MAX as usize, is_bulky: true, ..fetch }.first(&large).await?);
            found.sort_by_key(|row| row.position);
        }
        Ok(Read { events: found.into_iter().filter_map(|row| row.event).collect(), complete, horizon: 0 })
    }
}

struct Fetch<'a> {
    pool: &'a PgPool,
    kept: &'a Mutex<Option<PoolConnection<Postgres>>>,
    relay: Option<&'a str>,
    max_rows: usize,
    inline_bytes: usize,
    is_bulky: bool,
}

impl Fetch<'_> {
    /// At least the first `max_rows` events, in order. Past those, some may be missing.
    async fn first(&self, positions: &PositionSet) -> Result<Vec<Found>> {
        self.collect(self.fill_in(sql!("read"), positions.ranges())).await
    }

    /// Like `first`, but looks no further than `max_rows` positions into the tail. It finds nothing if those are
    /// mostly empty: the backlog has ended, and only `first` can tell that.
    async fn run(&self, positions: &PositionSet) -> Result<Vec<Found>> {
        let starts = array((positions.tail()..).step_by(CHUNK).take(self.max_rows / CHUNK));
        let gaps = positions.ranges().take(positions.gaps());
        let found = self.collect(self.fill_in(sql!("read_run"), gaps).replace("$7", &starts)).await?;
        Ok(if found.len() < CHUNK / 2 { Vec::new() } else { found })
    }

    /// A prepared statement would not survive a transaction pooler. The arguments are numbers and a UUID of our own.
    fn fill_in(&self, sql: &str, ranges: impl Iterator<Item = Range<Position>>) -> String {
        let (narrow, wide): (Vec<_>, Vec<_>) = ranges.partition(|range| range.end - range.start <= NARROW);
        let arguments = [
            self.relay.map_or("null".into(), |relay| format!("'{relay}'")),
            array(narrow.into_iter().flatten()),
            array(wide.iter().map(|range| range.start)),
            array(wide.iter().map(|range| range.end)),
            self.max_rows.to_string(),
            self.inline_bytes.to_string(),
        ];
        let statement: String =
            sql.lines().filter(|line| !line.starts_with("--")).flat_map(|line| [line, "\n"]).collect();
        (1..).zip(arguments).fold(statement, |sql, (number, argument)| sql.replace(&format!("${number}"), &argument))
    }

    /// A plain query takes one round trip, but sends bytes as hexadecimal. For many bytes, a transaction is quicker.
    async fn collect(&self, sql: String) -> Result<Vec<Found>> {
        let mut found = Vec::new();
        if self.is_bulky {
            let mut tx = self.pool.begin_with("begin isolation level read committed").await?;
            let mut rows = sqlx::query(AssertSqlSafe(sql)).persistent(false).fetch(&mut *tx);
            while let Some(row) = rows.try_next().await.map_err(explain)? {
                unpack(row.try_get::<Option<&[u8]>, _>(0)?.unwrap_or_default(), self.inline_bytes, &mut found)?;
            }
            drop(rows);
            tx.commit().await?;
        } else {
            let kept = self.kept.lock().unwrap().take();
            let mut connection = if let Some(kept) = kept { kept } else { self.pool.acquire().await? };
            for row in sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&mut *connection).await.map_err(explain)? {
                unpack(&row.try_get::<Vec<u8>, _>(0)?, self.inline_bytes, &mut found)?;
            }
            *self.kept.lock().unwrap() = self.relay.map(|_| connection);
        }
        found.sort_by_key(|row| row.position);
        Ok(found)
    }
}

fn array(positions: impl Iterator<Item = Position>) -> String {
    format!("'{{{}}}'", positions.map(|position| position.to_string()).collect::<Vec<_>>().join(","))
}

fn explain(error: sqlx::Error) -> Error {
    match error.as_database_error().and_then(|error| error.code()).as_deref() {
        Some("OP001") => Error::LeasesLost(crate::store::relays::FORGOTTEN),
        _ => error.into(),
    }
}
