//! `outpour events` and `outpour tail`

use crate::output::{self, Output, clock, table};
use crate::values::past_time;
use anyhow::Result;
use outpour::{Admin, Envelope, EventQuery, Paging, Time, Uuid, sink::Reason};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use std::io::{IsTerminal, stdout};
use std::time::Duration;

#[derive(clap::Args)]
pub struct Selection {
    /// Only the event with this id
    #[arg(long, alias = "id", value_name = "UUID")]
    event_id: Option<Uuid>,
    /// Only this type; * stands for any text
    #[arg(long = "type", alias = "event-type", value_name = "PATTERN")]
    event_type: Option<String>,
    /// Only this tenant's
    #[arg(long, alias = "tenant", value_name = "TEXT")]
    tenant_id: Option<String>,
    /// Only those about this kind of subject
    #[arg(long, value_name = "TEXT")]
    subject_type: Option<String>,
    /// Only those about this subject
    #[arg(long, alias = "subject", value_name = "TEXT")]
    subject_id: Option<String>,
    /// Only those of this chain
    #[arg(long, alias = "correlation", value_name = "TEXT")]
    correlation_id: Option<String>,
    /// Only those that this event caused
    #[arg(long, value_name = "TEXT")]
    causation_id: Option<String>,
    /// Only those of this run
    #[arg(long, alias = "run", value_name = "TEXT")]
    run_id: Option<String>,
    /// Only those of this workflow run
    #[arg(long, value_name = "TEXT")]
    workflow_run_id: Option<String>,
}

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    selection: Selection,
    /// Only those recorded since this time, or this long ago, such as 15m
    #[arg(long, value_name = "TIME", value_parser = past_time)]
    since: Option<Time>,
    /// Only those recorded before this time, or this long ago
    #[arg(long, value_name = "TIME", value_parser = past_time)]
    until: Option<Time>,
    /// How many of the latest to show
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    limit: u32,
    /// Show all of them
    #[arg(long, conflicts_with = "limit")]
    all: bool,
}

/// An envelope with its `deliver_after`, so that it is held back again where it is published again.
struct Exported(Envelope);

impl Serialize for Exported {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Some(due) = self.0.deliver_after() else { return self.0.serialize(serializer) };
        let json = format!(r#"{{"deliver_after":{},{}"#, serde_json::json!(due), &self.0.to_json()[1..]);
        RawValue::from_string(json).map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

/// Prints the oldest first, so that the output can be published again in order.
pub async fn search(
    Options { selection, since, until, limit, all }: Options,
    output: Output,
    admin: Admin,
) -> Result<()> {
    let (query, mut paging) = (EventQuery { since, until, oldest_first: all, ..selection.into() }, Paging::first(1000));
    let (mut latest, mut list) = (Vec::new(), output.list());
    // On a terminal, the events themselves are the progress.
    let exported = (all && !stdout().is_terminal()).then(|| output::event_counter("Writing"));
    loop {
        paging.limit = if all { 1000 } else { (limit - latest.len() as u32).min(1000) };
        let page = admin.events(&query, &paging).await?;
        exported.iter().for_each(|counter| counter.inc(page.items.len() as u64));
        let events = page.items.into_iter().map(|found| Exported(found.event));
        match all {
            true => list.extend(&events.collect::<Vec<_>>(), render)?,
            false => latest.extend(events),
        }
        paging.after = page.next;
        if paging.after.is_none() || latest.len() >= limit as usize {
            break;
        }
    }
    latest.reverse();
    list.extend(&latest, render)?;
    if paging.after.is_some() {
        eprintln!("Showing the latest {limit}; --all shows the rest.");
    }
    list.end("No event matches.")
}

pub async fn tail(selection: Selection, output: Output, admin: Admin) -> Result<()> {
    let (query, mut after) = (selection.into(), None);
    loop {
        let page = admin.tail(&query, after.as_deref()).await?;
        for event in page.items {
            output.report(Exported(event), |Exported(event)| row(&event).join("  "))?;
        }
        if std::mem::replace(&mut after, page.next) == after {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
}

fn render(events: &[Exported]) -> String {
    table(
        ["OCCURRED", "EVENT", "TYPE", "TENANT", "SUBJECT", "PAYLOAD"],
        events.iter().map(|Exported(event)| row(event)),
        "",
    )
}

fn row(event: &Envelope) -> [String; 6] {
    let subject = [event.subject_type(), event.subject_id()].into_iter().flatten().collect::<Vec<_>>().join(" ");
    let mut payload = event.payload().chars();
    let start: String = payload.by_ref().take(60).collect();
    let payload = Reason::new(start + payload.next().map_or("", |_| "…")).to_string();
    [
        clock(event.occurred_at()),
        event.event_id().to_string(),
        event.event_type().into(),
        event.tenant_id().unwrap_or("-").into(),
        subject,
        payload,
    ]
}

impl From<Selection> for EventQuery {
    fn from(selection: Selection) -> EventQuery {
        let Selection {
            event_id,
            event_type,
            tenant_id,
            subject_type,
            subject_id,
            correlation_id,
            causation_id,
            run_id,
            workflow_run_id,
        } = selection;
        EventQuery {
            event_id,
            event_type,
            tenant_id,
            subject_type,
            subject_id,
            correlation_id,
            causation_id,
            run_id,
            workflow_run_id,
            ..Default::default()
        }
    }
}
