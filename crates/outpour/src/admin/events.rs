//! Operations on the ledger.

use super::Admin;
use crate::{Envelope, EventQuery, Explanation, Page, Paging, RecordedEvent, Result, Uuid};

impl Admin {
    /// Searches the ledger. A page ends early once it has about 8 MiB.
    pub async fn events(&self, query: &EventQuery, paging: &Paging) -> Result<Page<RecordedEvent>> {
        let (store, query) = self.over_events(query)?;
        let mut page = store.search(&query, paging).await?;
        page.items.iter_mut().for_each(|found| self.redact(&mut found.event));
        Ok(page)
    }

    /// What has been published since the call that returned `after`, in whatever order it committed. The first call
    /// only finds the end of the ledger. The query's times and order play no part.
    pub async fn tail(&self, query: &EventQuery, after: Option<&str>) -> Result<Page<Envelope>> {
        let (store, query) = self.over_events(query)?;
        let mut page = store.tail(&query, after).await?;
        page.items.iter_mut().for_each(|event| self.redact(event));
        Ok(page)
    }

    /// For each consumer, whether an event has arrived or exactly why not; and its causes and effects.
    pub async fn explain(&self, event_id: Uuid) -> Result<Explanation> {
        let (store, owner) = self.within_reach();
        let mut explanation = store.explain(event_id, owner).await?;
        explanation.event.iter_mut().for_each(|event| self.redact(event));
        Ok(explanation)
    }
}
