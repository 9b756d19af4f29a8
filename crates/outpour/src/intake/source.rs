//! Reads a queue, and acknowledges only what the intake has taken.

use super::{Intake, Refusal};
use crate::sink::async_trait;
use crate::{Backend, Outbox, with_causes};
use futures_util::FutureExt;
use std::{pin::pin, time::Duration};

/// After a failure that is not a message's own, reading pauses for longer and longer. Each read would count against
/// the messages' limit of receives.
const PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_mins(5)];

/// What can go wrong with a queue.
pub type SourceError = Box<dyn std::error::Error + Send + Sync>;

/// A queue that delivers a message again until it is acknowledged.
#[async_trait]
pub trait Source: Send + Sync {
    /// Waits a while for messages. The call may be dropped.
    async fn receive(&self) -> Result<Vec<Received>, SourceError>;

    /// Removes messages from the queue, by their handles.
    async fn acknowledge(&self, handles: Vec<String>) -> Result<(), SourceError>;
}

/// A message from a [`Source`].
#[derive(Clone, Debug)]
pub struct Received {
    /// An envelope, as JSON.
    pub body: String,
    /// What the queue keeps it in order by, if anything.
    pub group: Option<String>,
    /// What acknowledges it.
    pub handle: String,
}

impl<DB: Backend> Intake<DB> {
    /// Handles the messages of a queue until `shutdown` completes. Those that fail stay there, for the queue to deliver
    /// again or to dead-letter.
    pub async fn consume(&self, source: &dyn Source, shutdown: impl Future) {
        let handle = |messages: Vec<Received>| async move { Ok(self.receive_grouped(with_groups(&messages)).await) };
        read(source, shutdown, handle).await;
    }
}

impl<DB: Backend> Outbox<DB> {
    /// Like [`Intake::consume`], but [stores the envelopes](Self::take_in) in this ledger.
    pub async fn take_in_from(&self, source: &dyn Source, shutdown: impl Future) {
        let store = |messages: Vec<Received>| async move { Ok(self.take_in_grouped(with_groups(&messages)).await?) };
        read(source, shutdown, store).await;
    }
}

fn with_groups(messages: &[Received]) -> Vec<(&str, Option<&str>)> {
    messages.iter().map(|message| (&*message.body, message.group.as_deref())).collect()
}

async fn read<Fut>(source: &dyn Source, shutdown: impl Future, handle: impl Fn(Vec<Received>) -> Fut)
where
    Fut: Future<Output = Result<Vec<(usize, Refusal)>, SourceError>>,
{
    let (mut shutdown, mut pause) = (pin!(shutdown.map(drop)), Duration::ZERO);
    loop {
        let received = tokio::select! {
            biased;
            () = &mut shutdown => return,
            received = tokio::time::sleep(pause).then(|()| source.receive()) => received,
        };
        let round = async {
            let messages = received?;
            let refused = if messages.is_empty() { Vec::new() } else { handle(messages.clone()).await? };
            refused.iter().for_each(|(_, refusal)| tracing::warn!(%refusal, "a message stays in the queue"));
            let taken =
                messages.into_iter().enumerate().filter(|(place, _)| refused.iter().all(|(other, _)| other != place));
            let handles: Vec<String> = taken.map(|(_, message)| message.handle).collect();
            if !handles.is_empty() {
                source.acknowledge(handles).await?;
            }
            let outage = refused.into_iter().find(|(_, refusal)| matches!(refusal, Refusal::Unavailable(_)));
            outage.map_or(Ok(()), |(_, refusal)| Err(SourceError::from(refusal)))
        };
        pause = round.await.map_or_else(
            |error| {
                tracing::warn!(error = with_causes(&*error), "cannot take in the queue's messages, and will try again");
                (pause * 2).clamp(PAUSES[0], PAUSES[1])
            },
            |()| Duration::ZERO,
        );
    }
}
