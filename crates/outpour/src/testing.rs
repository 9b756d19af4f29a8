//! Helps an application test what it publishes and how it handles that.
//!
//! ```
//! use outpour::testing::{Recorder, run_until_idle};
//! use outpour::{Envelope, Failure, NewEvent, Outbox, Start};
//!
//! # #[tokio::main] async fn main() -> outpour::Result<()> {
//! let outbox = Outbox::<sqlx::Sqlite>::connect("sqlite::memory:").await?;
//! let mut recorder = Recorder::start(&outbox).await?;
//!
//! let mut tx = outbox.begin().await?;
//! outbox.publish(&mut tx, NewEvent::new("order.placed", 12)).await?;
//! tx.commit().await?;
//! assert_eq!(recorder.take_types().await?, ["order.placed"]);
//!
//! // Five attempts would take over an hour.
//! let failing = |_: Envelope| async { Err::<(), _>(Failure::retry("no stock")) };
//! let outcome = run_until_idle(outbox.relay().handle("ship", Start::Earliest, failing)).await?;
//! assert_eq!((outcome[0].retried, outcome[0].dead), (4, 1));
//! # Ok(()) }
//! ```

use crate::store::{Store, driver::ReadRequest};
use crate::{Backend, Drained, Error, Outbox, Relay, Result, Start};
use outpour_core::{Envelope, PositionSet};

/// More rounds than this mean that handlers cause each other without end.
const MOST_ROUNDS: usize = 500;

/// Sees what is committed to an outbox, by any way of publishing. It is not a consumer, and stores nothing.
pub struct Recorder {
    store: Store,
    unread: PositionSet,
}

impl Recorder {
    /// Records what commits from now on.
    pub async fn start<DB: Backend>(outbox: &Outbox<DB>) -> Result<Recorder> {
        Ok(Recorder { store: outbox.store.clone(), unread: outbox.store.starting_point(Start::Now, 1).await? })
    }

    /// The events that have committed since the last call, in order.
    pub async fn take(&mut self) -> Result<Vec<Envelope>> {
        let mut events = Vec::new();
        loop {
            let request = ReadRequest { relay: None, positions: &self.unread, budget: 4 << 20, expects_backlog: false };
            let read = self.store.driver.read(request).await?;
            self.unread.remove(&read.events.iter().map(Envelope::position).collect());
            events.extend(read.events);
            if read.complete {
                return Ok(events);
            }
        }
    }

    /// Like [`take`](Self::take), but returns only the types.
    pub async fn take_types(&mut self) -> Result<Vec<String>> {
        Ok(self.take().await?.iter().map(|event| event.event_type().to_owned()).collect())
    }
}

/// Delivers until nothing is left to do, without waiting for any backoff. That includes what handlers publish, but
/// not events whose `deliver_after` lies ahead. Returns the totals for each consumer, by name.
pub async fn run_until_idle<DB: Backend>(relay: Relay<DB>) -> Result<Vec<Drained>> {
    let Relay { outbox, consumers, settings } = relay;
    let mut totals: Vec<Drained> = Vec::new();
    for _ in 0..MOST_ROUNDS {
        let mut round =
            Relay { outbox: outbox.clone(), consumers: consumers.clone(), settings: settings.clone() }.drain().await?;
        // Only a round tells the names of the webhooks that were added at run time. So the first is never the last.
        let is_idle = round.len() == totals.len()
            && round.iter().all(|drained| drained.delivered + drained.retried + drained.dead == 0);
        round.iter_mut().zip(&totals).for_each(|(drained, before)| drained.add(before));
        totals = round;
        if is_idle {
            return Ok(totals);
        }
        for drained in &totals {
            outbox.store.skip_backoff(&drained.consumer).await?;
        }
    }
    Err(Error::Setting(format!(
        "the relay is still busy after {MOST_ROUNDS} rounds; do handlers cause each other for ever?"
    )))
}
