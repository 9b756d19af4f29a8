//! The envelope as a JSON Schema.

/// Stands for an [`Envelope`](crate::Envelope) in JSON Schemas.
pub struct EnvelopeSchema;

impl schemars::JsonSchema for EnvelopeSchema {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Envelope".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let mut properties = serde_json::json!({
            "event_id": { "type": "string", "format": "uuid" },
            "event_version": { "type": "integer", "minimum": 1, "maximum": i32::MAX },
            "occurred_at": { "type": "string", "format": "date-time" },
            "payload": {},
        });
        for field in crate::Field::ALL {
            properties[field.name()] =
                serde_json::json!({ "type": "string", "maxLength": outpour_core::MAX_FIELD_BYTES });
        }
        schemars::json_schema!({ "type": "object", "properties": properties, "required": ["event_type", "payload"] })
    }
}
