//! Takes envelopes from outside into the local ledger.

use super::{Group, Refusal, parse};
use crate::{Backend, Field, NewEvent, Outbox, Result};
use foldhash::HashSet;

impl<DB: Backend> Outbox<DB> {
    /// Stores envelopes from outside in this ledger, each once and unchanged, for the consumers that are registered
    /// here. Returns the places of those that were refused, such as because no consumer wants them.
    ///
    /// ```
    /// # async fn example(outbox: outpour::Outbox<sqlx::Postgres>, body: &str) -> outpour::Result<()> {
    /// let acknowledge = outbox.take_in(&[body]).await?.is_empty();
    /// # Ok(()) }
    /// ```
    pub async fn take_in(&self, envelopes: &[impl AsRef<str>]) -> Result<Vec<(usize, Refusal)>> {
        self.take_in_grouped(envelopes.iter().map(|envelope| (envelope.as_ref(), None)).collect()).await
    }

    /// Each message comes with its queue's own group, if it has one.
    pub(super) async fn take_in_grouped(&self, messages: Vec<(&str, Option<&str>)>) -> Result<Vec<(usize, Refusal)>> {
        let (rules, filters) = (self.rules.get().await, self.store.filters().await?);
        let admit = |parsed: Result<NewEvent, _>| {
            let event = parsed?;
            rules.check(&event)?;
            let event_type = event.field(Field::EventType).unwrap_or_default();
            match filters.iter().any(|filter| filter.selects(event_type, event.field(Field::TenantId))) {
                true => Ok(event),
                false => Err(Refusal::Unwanted(event_type.into())),
            }
        };
        let (mut events, mut refused, mut held) = (Vec::new(), Vec::new(), HashSet::default());
        for (place, (body, named)) in messages.into_iter().enumerate() {
            let event = parse(body);
            let group = Group::of(place, named, &event);
            let admitted = if held.contains(&group) { Err(Refusal::Behind) } else { admit(event) };
            match admitted {
                Ok(event) => events.push(event),
                Err(refusal) => {
                    held.insert(group);
                    refused.push((place, refusal));
                }
            }
        }
        if !events.is_empty() {
            let mut tx = self.begin().await?;
            self.store_checked(&mut tx, &events).await?;
            tx.commit().await?;
        }
        Ok(refused)
    }
}
