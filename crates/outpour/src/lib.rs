//! A transactional outbox for PostgreSQL and SQLite.
//!
//! An application commits a change and the event that describes it in one transaction. A relay delivers every
//! committed event to every consumer that wants it: in order per key, with retries and dead letters.
//!
//! ```no_run
#![doc = include_str!("../examples/smallest.rs")]
//! ```

#![cfg_attr(not(any(feature = "postgres", feature = "sqlite")), allow(dead_code, unused_macros))]

mod admin;
#[cfg(feature = "aws")]
mod aws;
mod condition;
mod consumer;
mod drivers;
#[cfg(feature = "schemars")]
mod envelope_schema;
mod error;
mod handler;
pub mod intake;
mod nudge;
mod outbox;
mod receipt;
mod relay;
mod rules;
mod scope;
pub mod sink;
mod store;
pub mod testing;
mod trace;
mod transaction;
#[cfg(feature = "webhook")]
mod webhooks;

pub use admin::{Admin, NewToken};
pub use consumer::{Consumer, OnDeadLetter, Start};
#[cfg(feature = "schemars")]
#[doc(hidden)]
pub use envelope_schema::EnvelopeSchema;
pub use error::{Error, Result, with_causes};
pub use handler::{
    BatchHandler, Event, Failure, FromEnvelope, Handled, Handler, HandlerTransaction, TransactionalHandler,
};
pub use intake::Intake;
pub use outbox::Outbox;
pub use outpour_core::{
    Envelope, Fate, Field, InvalidEvent, InvalidTime, NewEvent, Position, Time, TypedEvent, parse_time,
};
pub use receipt::{Receipt, Report};
pub use relay::{Drained, Health, Measures, Meters, Relay, Running};
pub use scope::Scope;
pub use sqlx;
pub use store::driver::Backend;
pub use store::{
    Adoption, AttemptRecord, AuditEntry, Capture, Captured, ConsumerState, ConsumerStatus, DeadLetter,
    DeadLetterFilter, DeadLetterGroup, Delivery, EventLink, EventQuery, EventSchema, Explanation, Finding, Page,
    Paging, RecordedEvent, Replay, ReplayProgress, Retry, Role, Token, Triaged, TriggerChange, Verdict, migration_sql,
};
pub use transaction::Transaction;
pub use uuid::Uuid;
#[cfg(feature = "webhook")]
pub use {
    admin::{NewWebhook, SigningSecret},
    webhooks::{WebhookSettings, Webhooks},
};
