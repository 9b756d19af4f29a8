//! What a relay or an intake asks of a consumer.

use super::{Consumer, TEST_EVENT};
use crate::handler::catch_panic;
use crate::sink::{Attempt, Batching, Call, Outcome};
use crate::store::Definition;
use crate::{Error, trace};
use futures_util::FutureExt;
use outpour_core::{Envelope, Limits, Reason, Shard};
use std::pin::pin;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, Span};

impl Consumer {
    pub(crate) fn calls_at_once(&self, shard: Shard) -> usize {
        shard.part_of(self.profile.concurrency).min(self.profile.max_concurrency).max(1)
    }

    pub(crate) fn limits(&self, shard: Shard, window: usize) -> Limits {
        let concurrency = self.calls_at_once(shard);
        Limits {
            concurrency,
            batching: match self.profile.batching {
                // A transaction that took every ready key would leave the others nothing to do.
                Batching::InOrder(most) if self.profile.checkpoints => Batching::InOrder(most.div_ceil(concurrency)),
                batching => batching,
            },
            window,
            reload_rows: 2048,
            keys: 100_000,
            interval: self.rate_limit.map(|(events, period)| period.saturating_mul(shard.count) / events),
            tenant_concurrency: self.tenant_concurrency,
            floods: if self.filter.tenant.is_some() { 0 } else { 8 },
        }
    }

    /// The event, unless the consumer's expression rules it out.
    pub(crate) fn screen(&self, event: Envelope) -> Option<Envelope> {
        match &self.condition {
            Some(condition) => condition.screen(event),
            None => Some(event),
        }
    }

    /// Marks an event that has waited to become a dead letter, if the filter has since come to rule it out.
    pub(crate) fn screen_again(&self, event: &mut Envelope) {
        if event.defect().is_none() && (event.position() >= 0 || event.event_type() != TEST_EVENT) {
            let selected = self.filter.selects(event.event_type(), event.tenant_id()).then(|| event.clone());
            let unwanted = || event.with_defect(Reason::new("the consumer's filter no longer selects it"));
            *event = selected.and_then(|event| self.screen(event)).unwrap_or_else(unwanted);
        }
    }

    /// Calls the sink under the deadline. A panic fails the call's events and nothing else.
    pub(crate) async fn call(
        &self,
        events: &[Envelope],
        replay_id: &str,
        stopping: Option<&CancellationToken>,
    ) -> Vec<Attempt> {
        let spans = trace::spans(&self.name, events);
        let span = spans.first().filter(|_| events.len() == 1).map_or(Span::none(), |(_, span)| span.clone());
        let mut send =
            pin!(catch_panic(async { self.sink.send(events, Call(self, replay_id, stopping)).await }).instrument(span));
        // Most of a quick call's cost would be its timer.
        let sent = match send.as_mut().now_or_never() {
            Some(sent) => sent,
            None if self.profile.runs_to_the_end => send.await,
            None => timeout(self.timeout, send).await.unwrap_or_else(|_| Err(Error::TimedOut(self.timeout).into())),
        };
        let mut attempts = sent.unwrap_or_else(|failure| vec![failure.into_attempt(); events.len()]);
        attempts.resize_with(events.len(), || Outcome::retry("the sink reported no outcome").into());
        trace::end(spans, &attempts);
        attempts
    }

    pub(crate) fn definition(&self) -> Definition {
        let condition = self.condition.as_ref().map(|condition| condition.text.clone());
        Definition { sink: self.sink.describe(), filter: self.filter.clone(), condition, shards: self.shards }
    }
}
