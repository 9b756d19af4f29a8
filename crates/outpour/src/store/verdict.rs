//! Works out from a consumer's rows whether an event has arrived, or why not.

use super::registry::Registered;
use super::registry::Revision;
use super::{ConsumerState, Definition, Delivery, Transaction, Verdict};
use crate::Result;
use outpour_core::{Envelope, HELD, Position, Time};
use serde::Deserialize;
use uuid::Uuid;

#[derive(Deserialize)]
struct Row {
    kind: String,
    position: Position,
    attempts: u32,
    due_at: Option<Time>,
    reason: Option<String>,
    event_id: Option<Uuid>,
}

impl Transaction {
    /// Also fills in what `delivery` waits for.
    pub(super) async fn judge(
        &mut self,
        consumer: &Registered,
        event: &Envelope,
        delivery: &mut Delivery,
        now: Time,
    ) -> Result<(Verdict, String)> {
        let rows: Vec<Row> =
            self.rows(sql!("event_rows"), args![&consumer.name, event.position(), event.key().0]).await?;
        let row = |kind: &str| rows.iter().find(|row| row.kind == kind);
        if let Some(Row { attempts, reason, .. }) = row("dead") {
            let holds = if row("waiting").is_some() { ", and holds its key" } else { "" };
            return Ok((Verdict::Dead, format!("a dead letter after {}{holds}: {}", tries(*attempts), text(reason))));
        }
        let (own, is_wanted) = (row("waiting").or(row("arrival")), consumer.definition.selector()(event));
        if own.is_none() && !(is_wanted && consumer.is_ahead(event)) {
            return self.judge_settled(consumer, event, delivery, is_wanted).await;
        }
        let arrives_at = if own.is_some() { row("arrival").and_then(|row| row.due_at) } else { event.deliver_after() };
        let (verdict, summary) = match (arrives_at.filter(|time| *time > now), row("first")) {
            (Some(time), _) => {
                delivery.next_attempt_at = Some(time);
                (Verdict::Delayed, format!("held back until {}", clock(time)))
            }
            (_, Some(first)) => wait_for(first, event, delivery, now),
            _ => (Verdict::Pending, "on its way".into()),
        };
        let (state, reason) = consumer.state();
        let (verdict, obstacle) = match state {
            ConsumerState::Active => return Ok((verdict, summary)),
            ConsumerState::Paused => (Verdict::Paused, "the consumer is paused".into()),
            ConsumerState::Disabled => {
                (Verdict::Disabled, format!("the consumer is disabled until it is resumed: {}", text(&reason)))
            }
            // Between drains no relay is alive, so that is the least of the news.
            ConsumerState::Orphaned if verdict != Verdict::Pending => {
                return Ok((verdict, summary + "; no relay is running the consumer"));
            }
            ConsumerState::Orphaned if reason.is_none() => {
                (Verdict::Orphaned, "no relay is running the consumer".into())
            }
            ConsumerState::Orphaned | ConsumerState::Unavailable => {
                (Verdict::Unavailable, format!("the breaker is open: {}", text(&reason)))
            }
        };
        Ok((verdict, if summary == "on its way" { obstacle } else { format!("{obstacle}; also, {summary}") }))
    }

    async fn judge_settled(
        &mut self,
        consumer: &Registered,
        event: &Envelope,
        delivery: &Delivery,
        is_wanted: bool,
    ) -> Result<(Verdict, String)> {
        let revisions: Vec<Revision> = self.rows(sql!("revisions"), args![&consumer.name]).await?;
        let has_changed = revisions.iter().any(|revision| revision.definition.selector()(event) != is_wanted);
        let Definition { filter, condition, .. } = &consumer.definition;
        let replay = self.replay(&consumer.name).await?.filter(|replay| replay.positions.contains(event.position()));
        let discard = delivery.attempts.last().filter(|last| last.outcome == "discarded");
        Ok(match discard.filter(|discard| replay.is_none_or(|replay| replay.started_at < discard.finished_at)) {
            Some(discard) => {
                (Verdict::Discarded, format!("its dead letter was discarded at {}", clock(discard.finished_at)))
            }
            None if delivery.has_had("delivered") => (Verdict::Delivered, "delivered".into()),
            None if is_wanted && !consumer.first_owed.contains(event.position()) => {
                (Verdict::BeforeStart, "it lies before the consumer's start; a replay would deliver it".into())
            }
            None if has_changed && !consumer.is_ahead(event) => {
                (Verdict::Unknown, "delivered or filtered out: the filter has changed, and there is no receipt".into())
            }
            None if is_wanted => (Verdict::Delivered, "delivered".into()),
            None if !filter.wants_type(event.event_type()) => {
                (Verdict::Filtered, format!("filtered out: the consumer takes only {}", filter.types.join(", ")))
            }
            None if !filter.selects(event.event_type(), event.tenant_id()) => (
                Verdict::Filtered,
                format!("filtered out: the consumer takes only the tenant {}", text(&filter.tenant)),
            ),
            None => (Verdict::Filtered, format!("filtered out by {}", text(condition))),
        })
    }
}

/// `first` is the row at the front of the event's key.
fn wait_for(first: &Row, event: &Envelope, delivery: &mut Delivery, now: Time) -> (Verdict, String) {
    delivery.next_attempt_at = first.due_at.filter(|due| *due != HELD);
    let next = first.due_at.filter(|due| *due > now).map_or("now".into(), |due| format!("at {}", clock(due)));
    let state = match first.attempts {
        _ if first.due_at == Some(HELD) => "is a dead letter that holds the key".into(),
        0 => "is on its way".into(),
        spent => format!("has failed {}, and is due again {next}: {}", tries(spent), text(&first.reason)),
    };
    if first.position == event.position() {
        return (if first.attempts > 0 { Verdict::Retrying } else { Verdict::Pending }, format!("it {state}"));
    }
    delivery.behind = first.event_id;
    let earlier = first.event_id.map_or("an earlier event".into(), |id| id.to_string());
    (Verdict::Behind, format!("behind {earlier} of its key, which {state}"))
}

fn tries(attempts: u32) -> String {
    format!("{attempts} attempt{}", if attempts == 1 { "" } else { "s" })
}

fn clock(time: Time) -> String {
    time.format("%FT%TZ").to_string()
}

fn text(text: &Option<String>) -> &str {
    text.as_deref().unwrap_or_default()
}
