//! The parts of Outpour that need no IO, runtime or clock: the envelope, filters, sets of ledger positions and the
//! scheduler that decides what a consumer sends next.
//!
//! Time and random seeds are passed in, so every decision can be replayed in a simulation. Applications depend on
//! the `outpour` crate, which re-exports what they need from here.

mod breaker;
mod budget;
mod envelope;
mod field;
mod filter;
mod invalid;
mod key;
mod new_event;
mod outcome;
mod owed;
mod payload;
mod policy;
mod positions;
mod router;
mod scheduler;
mod shard;
mod time;
mod typed;

pub use breaker::Outage;
pub use budget::count_within;
pub use envelope::{Envelope, Stored};
pub use field::{Field, MAX_FIELD_BYTES};
pub use filter::Filter;
pub use invalid::InvalidEvent;
pub use key::Key;
pub use new_event::NewEvent;
pub use outcome::{Fate, Outcome, Reason};
pub use owed::{Inheritance, Owed};
pub use policy::RetryPolicy;
pub use positions::{Position, PositionSet};
pub use router::Router;
pub use scheduler::{
    Backfill, Batch, Batching, DeadLetter, Exchange, HELD, Limits, Loaded, Page, ParkedKey, Reload, Resume, Save,
    Scheduler, Tally, WaitingRow,
};
pub use shard::{Shard, fair_share};
pub use time::{InvalidTime, Time, parse_time};
pub use typed::TypedEvent;
