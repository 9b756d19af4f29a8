//! Operations on the outbox as a whole: its rules, its triggers and its health.

use super::Admin;
use crate::{Captured, Error, EventSchema, Field, Finding, NewEvent, Result, TriggerChange, rules};
use serde_json::{Value, json};
use std::time::Duration;

impl Admin {
    /// Looks for what would stall or endanger delivery. `retention` is the relays' setting, and `max_age` is how long
    /// a publisher may stay open, or an event wait for a relay.
    pub async fn examine(&self, retention: Option<Duration>, max_age: Duration) -> Result<Vec<Finding>> {
        crate::relay::check_retention(retention)?;
        self.across_tenants()?.examine(retention, max_age).await
    }

    /// Makes a table publish events, in place of any earlier capture or adoption of it, or ends that.
    pub async fn capture(&self, change: impl Into<TriggerChange>) -> Result<()> {
        let sql = self.capture_sql(change).await?;
        self.change("capture", json!({ "sql": sql }), self.as_admin()?.change_triggers(sql.clone())).await
    }

    /// The SQL that [`capture`](Self::capture) would run, for an application's own migration tool.
    pub async fn capture_sql(&self, change: impl Into<TriggerChange>) -> Result<String> {
        let store = self.across_tenants()?;
        match change.into() {
            TriggerChange::Capture(capture) => store.capture_sql(&capture).await,
            TriggerChange::Adopt(adoption) => store.adoption_sql(&adoption).await,
            TriggerChange::Remove(table) => store.release_sql(&table).await,
        }
    }

    /// The tables that are captured or adopted.
    pub async fn captured(&self) -> Result<Vec<Captured>> {
        self.across_tenants()?.captured().await
    }

    /// The fields that every event must have.
    pub async fn required_fields(&self) -> Result<Vec<Field>> {
        Ok(self.rules.refresh().await?.required.clone())
    }

    /// Refuses, from now on and by every way of publishing, the events that lack one of these fields.
    pub async fn require_fields(&self, fields: &[Field]) -> Result<()> {
        let is_always_captured = |field: &Field| Captured::FIELDS.contains(field);
        if let Some(captured) = self.captured().await?.first().filter(|_| !fields.iter().all(is_always_captured)) {
            let remedy = "remove its capture, require the fields, and add it again";
            return Err(Error::Conflict(format!("this could make writes to {} fail; {remedy}", captured.table)));
        }
        let names: Vec<_> = fields.iter().map(|field| field.name()).collect();
        self.change("schemas.require", json!({ "fields": names }), self.as_admin()?.require_fields(fields)).await?;
        self.rules.refresh().await.map(drop)
    }

    /// The schemas, by type and version.
    pub async fn schemas(&self) -> Result<Vec<EventSchema>> {
        Ok(self.across_tenants()?.rules(None).await?.1.unwrap_or_default())
    }

    /// Holds the payloads of a type and version to a JSON Schema from now on. The library refuses an event that breaks
    /// it, and a relay makes a dead letter of one that came in by SQL.
    pub async fn set_schema(&self, event_type: &str, version: i32, definition: &Value) -> Result<()> {
        const MAX_SCHEMA_BYTES: usize = 1 << 20;
        let as_event = NewEvent::new(event_type, definition).version(version);
        as_event.check(MAX_SCHEMA_BYTES).map_err(|error| Error::Setting(format!("the schema is refused: {error}")))?;
        rules::compile(definition)?;
        self.put_schema("schemas.set", event_type, version, Some(definition)).await.map(drop)
    }

    /// Removes a schema, and returns whether there was one.
    pub async fn remove_schema(&self, event_type: &str, version: i32) -> Result<bool> {
        self.put_schema("schemas.remove", event_type, version, None).await
    }

    async fn put_schema(
        &self,
        action: &str,
        event_type: &str,
        version: i32,
        definition: Option<&Value>,
    ) -> Result<bool> {
        let detail = json!({ "event_type": event_type, "event_version": version });
        let has_changed =
            self.change(action, detail, self.as_admin()?.set_schema(event_type, version, definition)).await?;
        self.rules.refresh().await.map(|_| has_changed)
    }
}
