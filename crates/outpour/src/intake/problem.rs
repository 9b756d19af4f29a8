//! Errors over HTTP, as RFC 9457 has them.

use super::Refusal;
use axum::http::{StatusCode, header::CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use serde::Serialize;

/// What went wrong with a request.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct Problem {
    title: &'static str,
    status: u16,
    detail: String,
    /// The envelopes that an intake did not take.
    #[serde(skip_serializing_if = "Vec::is_empty", default)]
    refused: Vec<Refused>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
struct Refused {
    /// Its place in the request, from 0.
    index: usize,
    detail: String,
}

impl Problem {
    /// The media type of a problem.
    pub const CONTENT_TYPE: &str = "application/problem+json";

    /// A problem that is titled after its status.
    pub fn new(status: StatusCode, detail: impl ToString) -> Problem {
        let title = status.canonical_reason().unwrap_or_default();
        Problem { title, status: status.as_u16(), detail: detail.to_string(), refused: Vec::new() }
    }

    /// The first refusal gives the status.
    pub(super) fn of_refusals(refused: &[(usize, Refusal)]) -> Option<Problem> {
        let (_, first) = refused.first()?;
        let status = match first {
            Refusal::Invalid(_) => StatusCode::BAD_REQUEST,
            Refusal::Unwanted(_) | Refusal::Behind => StatusCode::UNPROCESSABLE_ENTITY,
            Refusal::Failed { .. } => StatusCode::INTERNAL_SERVER_ERROR,
            Refusal::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        let refused = refused.iter().map(|(index, refusal)| Refused { index: *index, detail: refusal.to_string() });
        Some(Problem { refused: refused.collect(), ..Problem::new(status, first) })
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or_default();
        (status, [(CONTENT_TYPE, Problem::CONTENT_TYPE)], axum::Json(self)).into_response()
    }
}
