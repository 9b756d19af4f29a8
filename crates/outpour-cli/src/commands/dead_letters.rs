//! `outpour dead-letters`

use crate::misuse;
use crate::output::{Output, clock, count, table, with_spinner};
use crate::values::{past_time, per_second};
use anyhow::{Result, bail};
use outpour::{Admin, DeadLetter, DeadLetterFilter, DeadLetterGroup, Paging, Retry, Time, Triaged, Uuid};
use serde_json::json;

const NONE: &str = "There are no dead letters.";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show dead letters, and why each was given up on
    List {
        #[command(flatten)]
        selection: Selection,
        /// How many to show at most, unless --all is given
        #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..))]
        limit: u32,
    },
    /// Count dead letters by consumer and kind of error
    Groups(Selection),
    /// Show an event that is a dead letter, with all its attempts
    Show {
        #[arg(value_parser = crate::values::event_id)]
        event_id: Uuid,
    },
    /// Give dead letters a full set of attempts again, in their keys' order
    Retry {
        #[command(flatten)]
        selection: Selection,
        /// How fast they fall due, such as 100/s or 5/min [default: all at once]
        #[arg(long, value_parser = per_second)]
        rate: Option<f64>,
        /// Leave those whose consumer has had a later event of their key
        #[arg(long)]
        skip_superseded: bool,
        /// Only count them, and those that are superseded
        #[arg(long)]
        dry_run: bool,
    },
    /// Delete dead letters for good; the keys that they hold go on
    Discard {
        #[command(flatten)]
        selection: Selection,
        /// Only count them, and those that are superseded
        #[arg(long)]
        dry_run: bool,
    },
}

#[derive(clap::Args)]
pub struct Selection {
    /// Only those of this event
    event_id: Option<Uuid>,
    /// Only this consumer's
    #[arg(long, value_name = "NAME")]
    consumer: Option<String>,
    /// Only those of this type
    #[arg(long = "type", value_name = "TYPE")]
    event_type: Option<String>,
    /// Only those of this tenant's events
    #[arg(long, alias = "tenant", value_name = "TEXT")]
    tenant_id: Option<String>,
    /// Only those of the group with this error, as `groups` shows it
    #[arg(long, value_name = "TEXT")]
    error: Option<String>,
    /// Only those given up on since this time, or this long ago
    #[arg(long, value_name = "TIME", value_parser = past_time)]
    since: Option<Time>,
    /// Only those given up on before this time, or this long ago
    #[arg(long, value_name = "TIME", value_parser = past_time)]
    until: Option<Time>,
    /// All of them
    #[arg(long, conflicts_with = "event_id")]
    all: bool,
}

pub async fn run(command: Command, output: Output, admin: Admin) -> Result<()> {
    match command {
        Command::List { selection, limit } => list(&selection, limit, output, admin).await,
        Command::Groups(selection) => output.report(admin.dead_letter_groups(&selection.filter()).await?, |groups| {
            let row = |group: DeadLetterGroup| {
                [group.letters.to_string(), group.consumer, clock(group.last_failed_at), group.error]
            };
            table(["LETTERS", "CONSUMER", "LAST", "ERROR"], groups.into_iter().map(row), NONE)
        }),
        Command::Show { event_id } => {
            let filter = DeadLetterFilter { event_id: Some(event_id), ..Default::default() };
            require_found(admin.dead_letters(&filter, &Paging::first(1)).await?.items.len() as u64, Some(event_id))?;
            super::explain::run(event_id, output, admin).await
        }
        Command::Retry { selection, rate, skip_superseded, dry_run } => {
            let (filter, retry) = (selection.required("retry")?, Retry { per_second: rate, skip_superseded, dry_run });
            let done =
                with_spinner("Going through the dead letters", admin.retry_dead_letters(&filter, &retry)).await?;
            selection.report(output, done, dry_run, ("retried", "will be tried again"))
        }
        Command::Discard { selection, dry_run } => {
            let filter = selection.required("discard")?;
            let done =
                with_spinner("Going through the dead letters", admin.discard_dead_letters(&filter, dry_run)).await?;
            selection.report(output, done, dry_run, ("discarded", "discarded"))
        }
    }
}

async fn list(selection: &Selection, limit: u32, output: Output, admin: Admin) -> Result<()> {
    let (mut paging, mut list) = (Paging::first(if selection.all { 5000 } else { limit }), output.list());
    loop {
        let page = admin.dead_letters(&selection.filter(), &paging).await?;
        list.extend(&page.items, |letters| {
            table(["CONSUMER", "EVENT", "TYPE", "ATTEMPTS", "FAILED", "REASON"], letters.iter().map(row), "")
        })?;
        paging.after = page.next;
        match paging.after {
            Some(_) if selection.all => continue,
            Some(_) => eprintln!("Showing the first {limit}; --all shows the rest."),
            None => {}
        }
        return list.end(NONE);
    }
}

impl Selection {
    /// Nothing is done to all dead letters by default.
    fn required(&self, verb: &str) -> Result<DeadLetterFilter> {
        let missing = || {
            misuse(format_args!(
                "say which dead letters to {verb}: an event's id, a filter such as --consumer NAME, or --all"
            ))
        };
        Some(self.filter()).filter(|filter| self.all || *filter != DeadLetterFilter::default()).ok_or_else(missing)
    }

    fn report(&self, output: Output, done: Triaged, dry_run: bool, (key, fate): (&str, &str)) -> Result<()> {
        require_found(done.selected, self.event_id)?;
        let superseded =
            done.superseded.map(|letters| format!(" {letters} superseded by a later event of the same key."));
        output.report(json!({ key: done.changed, "selected": done.selected, "superseded": done.superseded }), |_| {
            match dry_run {
                true => format!(
                    "{} selected.{} Nothing was changed.",
                    count(done.selected, "dead letter"),
                    superseded.unwrap_or_default()
                ),
                false => format!(
                    "{} {fate}.{}",
                    count(done.changed, "dead letter"),
                    superseded.map(|text| format!(" Left{text}")).unwrap_or_default()
                ),
            }
        })
    }

    fn filter(&self) -> DeadLetterFilter {
        let Selection { event_id, since, until, .. } = *self;
        let [consumer, event_type, tenant_id, error] =
            [&self.consumer, &self.event_type, &self.tenant_id, &self.error].map(Clone::clone);
        DeadLetterFilter { consumer, event_id, event_type, tenant_id, error, since, until }
    }
}

fn require_found(letters: u64, event_id: Option<Uuid>) -> Result<()> {
    match (letters, event_id) {
        (0, Some(event_id)) => bail!("event {event_id} is not among the dead letters"),
        _ => Ok(()),
    }
}

fn row(letter: &DeadLetter) -> [String; 6] {
    let DeadLetter { consumer, event_id, event_type, attempts, failed_at, reason, .. } = letter.clone();
    [consumer, event_id.to_string(), event_type, attempts.to_string(), clock(failed_at), reason]
}
