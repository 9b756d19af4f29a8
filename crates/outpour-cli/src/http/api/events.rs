//! Publishing, searching and explaining.

use super::Reply;
use crate::http::extract::{Caller, Paged};
use crate::http::{App, problem::Problem};
use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::{Json, response::IntoResponse, response::Response};
use outpour::intake::{self, Refusal};
use outpour::{Envelope, EnvelopeSchema, Error, EventQuery, Explanation, Field, NewEvent, Page, RecordedEvent, Uuid};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// An envelope, or up to 10,000. Each may also have `idempotency_key` and `deliver_after`.
#[derive(JsonSchema)]
#[schemars(untagged)]
#[allow(dead_code, reason = "it only describes a body")]
pub enum Events {
    One(EnvelopeSchema),
    Many(Vec<EnvelopeSchema>),
}

#[derive(Serialize, JsonSchema)]
pub struct Published {
    /// One for each event. A repeat has the id of the first.
    event_ids: Vec<Uuid>,
}

#[derive(Deserialize, JsonSchema)]
pub struct OfEvent {
    event_id: Uuid,
}

#[derive(Serialize, JsonSchema)]
pub struct Tail {
    #[schemars(with = "Vec<EnvelopeSchema>")]
    items: Vec<Envelope>,
    /// What to pass as `after`.
    next: Option<String>,
}

pub async fn search(Caller(admin): Caller, Paged(query, paging): Paged<EventQuery>) -> Reply<Page<RecordedEvent>> {
    Ok(Json(admin.events(&query, &paging).await?))
}

pub async fn tail(Caller(admin): Caller, Paged(query, paging): Paged<EventQuery>) -> Reply<Tail> {
    let Page { items, next } = admin.tail(&query, paging.after.as_deref()).await?;
    Ok(Json(Tail { items, next }))
}

pub async fn explain(Caller(admin): Caller, Path(of): Path<OfEvent>) -> Reply<Explanation> {
    Ok(Json(admin.explain(of.event_id).await?))
}

pub async fn publish(State(app): State<Arc<App>>, Caller(admin): Caller, request: Request) -> Reply<Published> {
    let traceparent = request.headers().get("traceparent").and_then(|value| Some(value.to_str().ok()?.to_owned()));
    let traceparent = traceparent.filter(|value| admin.tenant().is_none() && value.len() == 55);
    let body = intake::read_body(request.into_body(), intake::MAX_BODY_BYTES).await;
    let envelopes = body.and_then(|body| intake::split(&body)).map_err(Problem)?;
    let admit = |(index, json): (usize, &String)| {
        let event = admin.admit(NewEvent::from_json(json).map_err(|cause| Error::InvalidInBatch { index, cause })?)?;
        let inherited = traceparent.as_ref().filter(|_| event.field(Field::Traceparent).is_none());
        Ok(inherited.into_iter().fold(event, NewEvent::traceparent))
    };
    let events = envelopes.iter().enumerate().map(admit).collect::<Result<_, Error>>()?;
    Ok(Json(Published { event_ids: app.ledger.publish(events).await? }))
}

/// Takes an admin's token, or a signature.
pub async fn take_in(State(app): State<Arc<App>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let caller = app.authenticate(&head.headers).await;
    let is_admin = match caller.map(|admin| admin.map(|admin| admin.require_changes().and(admin.require_all_tenants())))
    {
        Ok(Some(Ok(()))) => true,
        Ok(None) if !app.secrets.intake.is_empty() => false,
        Ok(None) => {
            return Problem::new(StatusCode::UNAUTHORIZED, "the bearer token is missing or wrong").into_response();
        }
        Ok(Some(Err(error))) => return Problem::from(error).into_response(),
        Err(problem) => return problem.into_response(),
    };
    let is_signed = |body: &[u8]| app.secrets.intake.iter().any(|secret| secret.verifies(&head.headers, body));
    let store = async |envelopes: Vec<String>| {
        app.ledger.take_in(&envelopes).await.unwrap_or_else(|error| {
            tracing::warn!(%error, "cannot store what was sent to the intake");
            (0..envelopes.len()).map(|place| (place, Refusal::Unavailable("its database failed".into()))).collect()
        })
    };
    intake::answer(body, |body| is_admin || is_signed(body), store).await.into_response()
}
