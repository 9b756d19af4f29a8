//! What can go wrong.

use outpour_core::InvalidEvent;
use std::time::Duration;

/// What can go wrong when publishing, relaying or administering.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An event was refused. Nothing was stored, and the transaction can go on.
    #[error(transparent)]
    Invalid(#[from] InvalidEvent),
    /// One event of a batch was refused. None was stored, and the transaction can go on.
    #[error("the event at index {index} of the batch is refused: {cause}")]
    InvalidInBatch {
        /// Its place in the batch, from 0.
        index: usize,
        /// What is wrong with it.
        cause: InvalidEvent,
    },
    /// A consumer, a sink or the relay was given a setting that cannot work.
    #[error("{0}")]
    Setting(String),
    /// No consumer of this name is registered.
    #[error("there is no consumer named {0:?}")]
    UnknownConsumer(String),
    /// There is no such event, token or replay, or none that the caller may see.
    #[error("{0}")]
    NotFound(String),
    /// The caller's token does not allow this.
    #[error("{0}")]
    Forbidden(&'static str),
    /// This cannot be done as things stand. Nothing was changed.
    #[error("{0}")]
    Conflict(String),
    /// The database has no outbox, or one from an older release.
    #[error("{}; run `outpour migrate`", match .found {
        0 => "the database has no outbox".into(),
        _ => format!("the database has outbox schema version {found}, and {needed} is needed"),
    })]
    SchemaTooOld {
        /// The database's version, or 0 if it has no outbox.
        found: u32,
        /// This release's version.
        needed: u32,
    },
    /// A newer release has upgraded the database.
    #[error("the database has outbox schema version {found}, and this release knows only {known}; upgrade Outpour")]
    SchemaTooNew {
        /// The database's version.
        found: u32,
        /// This release's version.
        known: u32,
    },
    /// The relay could not keep its leases alive, so it stopped sending.
    #[error("the relay lost its leases: {0}")]
    LeasesLost(&'static str),
    /// A call took longer than its consumer's timeout.
    #[error("timed out after {0:?}")]
    TimedOut(Duration),
    /// The application's own database driver failed.
    #[error(transparent)]
    Driver(Box<dyn std::error::Error + Send + Sync>),
    /// The database failed or could not be reached.
    #[error("{}", with_causes(.0))]
    Database(#[from] sqlx::Error),
    /// One of Outpour's own tables holds something that Outpour did not write.
    #[error("the outbox's tables hold a value that cannot be read: {0}")]
    Corrupt(#[from] serde_json::Error),
}

/// A result whose error is Outpour's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error and its causes, on one line and without repeating any.
pub fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let mut text = String::new();
    for cause in std::iter::successors(Some(error), |cause| cause.source()) {
        // sqlx would add a line of the server's source code, which reads like one of the user's files.
        let refusal = cause.downcast_ref().and_then(sqlx::Error::as_database_error);
        let part = refusal.map_or_else(|| cause.to_string(), |refusal| refusal.message().into());
        // Many errors quote their cause already.
        if !text.contains(&part) {
            text = if text.is_empty() { part } else { format!("{text}: {part}") };
        }
        if refusal.is_some() {
            break;
        }
    }
    text
}

pub(crate) async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(limit, work).await.unwrap_or(Err(Error::TimedOut(limit)))
}
