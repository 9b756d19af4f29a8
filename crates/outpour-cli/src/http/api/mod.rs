//! The routes under `/v1`, and the OpenAPI document that is made from them.

mod access;
mod consumers;
mod dead_letters;
mod events;

use super::{App, problem};
use aide::axum::routing::{delete_with, get_with, post_with};
use aide::openapi::{OpenApi, SecurityScheme};
use aide::transform::{TransformOpenApi, TransformOperation};
use axum::{Json, Router};
use outpour::intake;
use std::sync::Arc;

type Reply<T> = Result<Json<T>, problem::Problem>;

/// A list that takes no filter.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct All {}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Named {
    name: String,
}

pub fn routes() -> (Router<Arc<App>>, OpenApi) {
    use {access as a, consumers as c, dead_letters as d, events as e};
    let mut document = OpenApi::default();
    let routes = aide::axum::ApiRouter::new()
        .api_route("/v1/events", get_with(e::search, says("Search the ledger")))
        .api_route(
            "/v1/events",
            post_with(e::publish, |route| {
                says("Publish an event, or an array: all or none")(route.input::<Json<e::Events>>())
            }),
        )
        .api_route("/v1/events/{event_id}", get_with(e::explain, says("Explain where an event stands")))
        .api_route("/v1/tail", get_with(e::tail, says("Follow the ledger")))
        .api_route(
            "/v1/intake",
            post_with(e::take_in, |route| {
                says("Store envelopes from another service, each once")(
                    route.input::<Json<e::Events>>().response::<204, ()>().security_requirement("token"),
                )
            }),
        )
        .api_route("/v1/consumers", get_with(c::list, says("List consumers")).post_with(c::add, says("Add a webhook")))
        .api_route(
            "/v1/consumers/{name}",
            get_with(c::show, says("Show a consumer")).patch_with(c::change, says("Change a webhook")),
        )
        .api_route("/v1/consumers/{name}", delete_with(c::remove, says("Remove a consumer")))
        .api_route("/v1/consumers/{name}/pause", post_with(c::pause, says("Pause a consumer")))
        .api_route("/v1/consumers/{name}/resume", post_with(c::resume, says("Resume a consumer")))
        .api_route("/v1/consumers/{name}/test", post_with(c::test, says("Send a test event")))
        .api_route("/v1/consumers/{name}/rename", post_with(c::rename, says("Rename a consumer")))
        .api_route("/v1/consumers/{name}/rotate-secret", post_with(c::rotate, says("Give a webhook a new secret")))
        .api_route("/v1/consumers/{name}/replay", post_with(c::replay, says("Deliver history again")))
        .api_route("/v1/consumers/{name}/replay", get_with(c::replay_progress, says("Show the latest replay")))
        .api_route("/v1/consumers/{name}/replay", delete_with(c::cancel_replay, says("Cancel a replay")))
        .api_route("/v1/activity", get_with(c::activity, says("Count what this relay has done")))
        .api_route("/v1/dead-letters", get_with(d::list, says("List dead letters")))
        .api_route("/v1/dead-letters/groups", get_with(d::groups, says("Group dead letters by error")))
        .api_route("/v1/dead-letters/retry", post_with(d::retry, says("Retry dead letters")))
        .api_route("/v1/dead-letters/discard", post_with(d::discard, says("Discard dead letters")))
        .api_route("/v1/tokens", get_with(a::tokens, says("List tokens")).post_with(a::create, says("Make a token")))
        .api_route("/v1/tokens/{name}", delete_with(a::revoke, says("Revoke a token")))
        .api_route("/v1/login", post_with(a::log_in, says("Redeem the code of a login link")))
        .api_route("/v1/me", get_with(a::me, says("Show the caller's rights")))
        .api_route("/v1/audit", get_with(a::audit, says("List changes")))
        .finish_api_with(&mut document, describe);
    (routes, document)
}

fn describe(document: TransformOpenApi) -> TransformOpenApi {
    let bearer = SecurityScheme::Http {
        scheme: "bearer".into(),
        bearer_format: None,
        description: None,
        extensions: Default::default(),
    };
    document.title("Outpour").version(env!("CARGO_PKG_VERSION")).security_scheme("token", bearer)
}

fn says(summary: &'static str) -> impl FnOnce(TransformOperation) -> TransformOperation {
    move |route| {
        route.summary(summary).default_response_with::<Json<intake::Problem>, _>(|mut error| {
            let content = &mut error.inner().content;
            *content =
                content.drain(..).map(|(_, schema)| (intake::Problem::CONTENT_TYPE.to_owned(), schema)).collect();
            error.description("An RFC 9457 problem")
        })
    }
}
