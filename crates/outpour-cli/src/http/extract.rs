//! What handlers take from a request.

use super::{App, problem::Problem};
use aide::{OperationInput, generate::GenContext, openapi::Operation};
use axum::extract::{FromRequest, FromRequestParts, Query, Request};
use axum::http::{HeaderMap, StatusCode, header::AUTHORIZATION, request::Parts};
use outpour::{Admin, Paging, parse_time};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use std::sync::Arc;
use subtle::ConstantTimeEq;

const MAX_JSON_BYTES: usize = 64 << 10;
const MAX_PAGE: u32 = 1000;

/// The rights of the request's token. They are looked up before any body is read.
pub struct Caller(pub Admin);

/// A query string with a filter and the page to return. A name that is neither's is refused.
pub struct Paged<T>(pub T, pub Paging);

/// A JSON body, whatever its content type. An empty one is `{}`.
pub struct Given<T>(pub T);

impl App {
    pub(super) async fn authenticate(&self, headers: &HeaderMap) -> Result<Option<Admin>, Problem> {
        let given = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let Some((_, secret)) = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) else {
            return Ok(None);
        };
        if self
            .secrets
            .admin_token
            .as_ref()
            .is_some_and(|token| secret.trim().as_bytes().ct_eq(token.as_bytes()).into())
        {
            return Ok(Some(self.admin.acting_as("OUTPOUR_ADMIN_TOKEN")));
        }
        Ok(self.admin.authenticate(secret.trim()).await?)
    }
}

impl FromRequestParts<Arc<App>> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, app: &Arc<App>) -> Result<Caller, Problem> {
        let unknown =
            || Problem::new(StatusCode::UNAUTHORIZED, "the bearer token is missing, wrong, expired or revoked");
        let admin = app.authenticate(&request.headers).await?.ok_or_else(unknown)?;
        if !request.method.is_safe() {
            admin.require_changes()?;
        }
        Ok(Caller(admin))
    }
}

impl OperationInput for Caller {
    fn operation_input(_: &mut GenContext, operation: &mut Operation) {
        operation.security.push([("token".to_owned(), Vec::new())].into_iter().collect());
    }
}

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Paged<T> {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Paged<T>, Problem> {
        let mut pairs: Vec<(String, String)> = Query::try_from_uri(&request.uri).map_err(Problem::bad_request)?.0;
        for (name, value) in pairs.iter_mut().filter(|(name, _)| name == "since" || name == "until") {
            let time = parse_time(value).map_err(|error| Problem::bad_request(format_args!("{name}: {error}")))?;
            *value = time.to_rfc3339();
        }
        let (paging, filter): (Vec<_>, _) = pairs.into_iter().partition(|(name, _)| name == "limit" || name == "after");
        let paging: Paging = from_pairs(paging)?;
        if !(1..=MAX_PAGE).contains(&paging.limit) {
            return Err(Problem::bad_request(format_args!("limit must be from 1 to {MAX_PAGE}")));
        }
        Ok(Paged(from_pairs(filter)?, paging))
    }
}

/// By way of axum, whose errors name the parameter.
fn from_pairs<T: DeserializeOwned>(pairs: Vec<(String, String)>) -> Result<T, Problem> {
    let query = serde_urlencoded::to_string(pairs).map_err(Problem::bad_request)?;
    let uri = format!("/?{query}").parse().map_err(Problem::bad_request)?;
    Ok(Query::try_from_uri(&uri).map_err(Problem::bad_request)?.0)
}

impl<T: JsonSchema> OperationInput for Paged<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        Query::<T>::operation_input(context, operation);
        Query::<Paging>::operation_input(context, operation);
    }
}

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for Given<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Given<T>, Problem> {
        let body = outpour::intake::read_body(request.into_body(), MAX_JSON_BYTES).await.map_err(Problem)?;
        serde_json::from_slice(if body.is_empty() { b"{}" } else { &body }).map(Given).map_err(Problem::bad_request)
    }
}

impl<T: JsonSchema> OperationInput for Given<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        axum::Json::<T>::operation_input(context, operation);
    }
}
