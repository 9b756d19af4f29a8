//! What a deployment asks of its events: required fields and schemas.

use super::driver::Access;
use super::statements::json;
use super::{Store, from_json_text};
use crate::Result;
use outpour_core::{Field, Position};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The JSON Schema of one type and version of event.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EventSchema {
    /// The type that it applies to.
    pub event_type: String,
    /// The version that it applies to.
    pub event_version: i32,
    /// The schema of the payload.
    #[serde(deserialize_with = "from_json_text")]
    pub definition: Value,
    /// The first position of the ledger that it applies to.
    pub from_position: Position,
}

#[derive(Deserialize)]
pub(crate) struct Settings {
    pub max_payload_bytes: usize,
    #[serde(deserialize_with = "from_json_text")]
    pub required_fields: Vec<String>,
    pub schemas_revision: i64,
}

impl Store {
    /// The settings, and the schemas too unless their revision is `known`.
    pub async fn rules(&self, known: Option<i64>) -> Result<(Settings, Option<Vec<EventSchema>>)> {
        let mut tx = self.begin(Access::Read).await?;
        let settings: Settings = tx.row(sql!("rules"), &[]).await?;
        let is_known = known == Some(settings.schemas_revision);
        let schemas = if is_known { None } else { Some(tx.rows(sql!("schemas"), &[]).await?) };
        tx.commit().await?;
        Ok((settings, schemas))
    }

    pub async fn require_fields(&self, fields: &[Field]) -> Result<()> {
        let names: Vec<_> = fields.iter().map(|field| field.name()).collect();
        self.execute(sql!("require_fields"), args![&json(&names)]).await.map(drop)
    }

    /// Puts or removes a schema, and returns whether that changed anything.
    pub async fn set_schema(&self, event_type: &str, version: i32, definition: Option<&Value>) -> Result<bool> {
        let (mut tx, version) = (self.begin(Access::Write).await?, i64::from(version));
        let changed = match definition {
            Some(definition) => tx.execute(sql!("put_schema"), args![event_type, version, &json(definition)]).await?,
            None => tx.execute(sql!("remove_schema"), args![event_type, version]).await?,
        };
        tx.execute(sql!("announce_schemas"), &[]).await?;
        tx.commit().await.map(|()| changed > 0)
    }
}
