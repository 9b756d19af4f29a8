//! Looks for what would stall or endanger delivery.

use super::{ConsumerState, Store};
use crate::Result;
use outpour_core::Time;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// The size from which a ledger without retention is worth a word.
const LARGE_LEDGER: u64 = 10_000_000_000;
/// How long a publisher is watched whose age the database does not show.
const WATCH: Duration = Duration::from_secs(3);

/// Something that stalls or endangers delivery.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// The kind of problem, such as `open-publisher`.
    pub check: String,
    /// What is wrong.
    pub problem: String,
    /// How to mend it.
    pub remedy: String,
}

fn finding(check: &str, problem: impl Into<String>, remedy: &str) -> Finding {
    Finding { check: check.into(), problem: problem.into(), remedy: remedy.into() }
}

impl Store {
    pub async fn obstacles(&self) -> Result<Vec<Finding>> {
        self.rows(self.driver.dialect().obstacles, &[]).await
    }

    pub async fn examine(&self, retention: Option<Duration>, max_age: Duration) -> Result<Vec<Finding>> {
        let dialect = self.driver.dialect();
        let obstacles = self.obstacles().await?;
        if !obstacles.is_empty() {
            return Ok(obstacles);
        }
        let now = self.now().await?;
        let stays_open = tokio::time::timeout(WATCH.min(max_age), self.driver.outlast_publishers()).await.is_err();
        let old = now - max_age.min(Duration::from_secs(1 << 30));
        let mut findings: Vec<Finding> =
            self.rows(dialect.risks, args![old, u32::from(stays_open), u32::from(retention.is_some())]).await?;
        findings.extend(self.examine_sequence().await?);
        findings.extend(self.examine_ledger(retention, now).await?);
        for consumer in self.status(Default::default(), false).await? {
            let (name, backlog) = (&consumer.name, consumer.backlog);
            // Between drains no relay is alive, and that is as it should be.
            if consumer.state == ConsumerState::Orphaned
                && (consumer.oldest_pending_seconds > Some(max_age.as_secs_f64()) || self.has_live_relay(now).await?)
            {
                let problem = format!("no live relay runs the consumer {name}, whose backlog is {backlog}");
                findings.push(finding(
                    "orphaned-consumer",
                    problem,
                    "start a relay that has it, or pause or remove it",
                ));
            }
        }
        Ok(findings)
    }

    async fn has_live_relay(&self, now: Time) -> Result<bool> {
        Ok(!self.rows::<super::Rival>(sql!("rivals"), args!["", now]).await?.is_empty())
    }

    async fn examine_sequence(&self) -> Result<Option<Finding>> {
        let problem = "the ledger's sequence is behind what consumers have passed, as after logical replication";
        let remedy = "run `outpour serve` or `outpour drain`, which moves it on and delivers the reissued positions";
        Ok(self.is_reissued().await?.then(|| finding("sequence-behind", problem, remedy)))
    }

    async fn examine_ledger(&self, retention: Option<Duration>, now: Time) -> Result<Option<Finding>> {
        #[derive(Deserialize)]
        struct Size {
            bytes: u64,
        }
        #[derive(Deserialize)]
        struct Oldest {
            recorded_at: Time,
        }
        let Some(retention) = retention else {
            let Size { bytes } = self.rows(self.driver.dialect().ledger_bytes, &[]).await?.remove(0);
            let problem = format!("the ledger has grown to {} GB, and nothing is ever removed", bytes / 1_000_000_000);
            return Ok(
                (bytes >= LARGE_LEDGER).then(|| finding("growing-ledger", problem, "set retention, such as 30d"))
            );
        };
        let oldest: Vec<Oldest> = self.rows(sql!("oldest_event"), &[]).await?;
        let overdue = oldest.first().filter(|oldest| oldest.recorded_at < now - retention * 2 - Duration::from_mins(1));
        let remedy = "see that a relay runs with this retention, and look in its log for what holds up the clean-up; \
            retention that was turned on lately needs one more period";
        Ok(overdue.map(|Oldest { recorded_at }| {
            let problem =
                format!("the ledger still has events from {}, far past retention", recorded_at.format("%F %R"));
            finding("growing-ledger", problem, remedy)
        }))
    }
}
