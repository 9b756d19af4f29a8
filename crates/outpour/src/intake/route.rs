//! Envelopes over HTTP.

use super::{Intake, Problem, Refusal};
use crate::Backend;
use crate::sink::WebhookSecret;
use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{MethodRouter, post};
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use std::{fmt::Display, sync::Arc, time::Duration};

/// Room for the largest payload that an outbox can be set to take.
pub const MAX_BODY_BYTES: usize = 17 << 20;
const MAX_ENVELOPES: usize = 10_000;
const BODY_TIMEOUT: Duration = Duration::from_secs(30);

impl<DB: Backend> Intake<DB> {
    /// An axum route for webhooks that are signed with any of `secrets`.
    ///
    /// The body is an envelope, or an array of up to 10,000, in at most 17 MiB. The reply is 204 if none was refused, and
    /// 401 for a bad signature. Otherwise it is an RFC 9457 problem whose `refused` lists their places: 400 for a bad
    /// envelope, 422 if nobody wants it, 500 if a subscriber failed, 503 for an outage.
    ///
    /// ```
    /// # fn example(intake: outpour::Intake<sqlx::Postgres>, secret: &str) -> outpour::Result<axum::Router> {
    /// Ok(axum::Router::new().route("/events", intake.into_route([secret.parse()?])))
    /// # }
    /// ```
    pub fn into_route<S: Clone + Send + Sync + 'static>(
        self,
        secrets: impl IntoIterator<Item = WebhookSecret>,
    ) -> MethodRouter<S> {
        let shared = Arc::new((self, Vec::from_iter(secrets)));
        post(move |headers: HeaderMap, body: Body| async move {
            let (intake, secrets) = &*shared;
            let is_signed = |body: &[u8]| secrets.iter().any(|secret| secret.verifies(&headers, body));
            answer(body, is_signed, |envelopes| async move { intake.receive_all(&envelopes).await }).await
        })
    }
}

/// Answers a request as [`Intake::into_route`] does.
pub async fn answer<Fut: Future<Output = Vec<(usize, Refusal)>>>(
    body: Body,
    is_authentic: impl FnOnce(&[u8]) -> bool,
    receive: impl FnOnce(Vec<String>) -> Fut,
) -> Result<StatusCode, Problem> {
    let body = read_body(body, MAX_BODY_BYTES).await?;
    if !is_authentic(&body) {
        return Err(Problem::new(StatusCode::UNAUTHORIZED, "the signature or token is missing, wrong or too old"));
    }
    Problem::of_refusals(&receive(split(&body)?).await).map_or(Ok(StatusCode::NO_CONTENT), Err)
}

/// Reads a body of up to `limit` bytes within 30 s.
pub async fn read_body(body: Body, limit: usize) -> Result<Bytes, Problem> {
    match tokio::time::timeout(BODY_TIMEOUT, axum::body::to_bytes(body, limit)).await {
        Ok(Ok(body)) => Ok(body),
        Ok(Err(_)) => Err(Problem::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body has over {} KiB, or was cut off", limit >> 10),
        )),
        Err(_) => Err(Problem::new(StatusCode::REQUEST_TIMEOUT, "the body did not arrive within 30 s")),
    }
}

/// The envelopes in a body that has one, or an array of up to 10,000.
pub fn split(body: &[u8]) -> Result<Vec<String>, Problem> {
    let bad = |error: &dyn Display| Problem::new(StatusCode::BAD_REQUEST, format!("the body is not JSON: {error}"));
    let text = str::from_utf8(body).map_err(|error| bad(&error))?.trim_start_matches('\u{feff}').trim_start();
    if !text.starts_with('[') {
        return Ok(vec![text.into()]);
    }
    // Counting them takes no memory.
    if serde_json::from_str::<Vec<IgnoredAny>>(text).map_err(|error| bad(&error))?.len() > MAX_ENVELOPES {
        return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "the body has over 10,000 envelopes"));
    }
    let envelopes: Vec<&RawValue> = serde_json::from_str(text).map_err(|error| bad(&error))?;
    Ok(envelopes.into_iter().map(|envelope| envelope.get().into()).collect())
}
