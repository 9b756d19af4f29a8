//! Makes every error of the API a problem.

use axum::extract::Request;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use outpour::{Error, intake};
use std::time::Duration;

const PATIENCE: Duration = Duration::from_mins(1);

pub struct Problem(pub intake::Problem);

impl Problem {
    pub fn new(status: StatusCode, detail: impl ToString) -> Problem {
        Problem(intake::Problem::new(status, detail))
    }

    pub fn bad_request(detail: impl ToString) -> Problem {
        Problem::new(StatusCode::BAD_REQUEST, detail)
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Problem {
        let status = match error {
            Error::Invalid(_) | Error::InvalidInBatch { .. } | Error::Setting(_) => StatusCode::BAD_REQUEST,
            Error::Forbidden(_) => StatusCode::FORBIDDEN,
            Error::UnknownConsumer(_) | Error::NotFound(_) => StatusCode::NOT_FOUND,
            Error::Conflict(_) => StatusCode::CONFLICT,
            _ => {
                tracing::warn!(error = outpour::with_causes(&error), "a request failed");
                return Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the database failed; the log says why");
            }
        };
        Problem::new(status, error)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let response = self.0.into_response();
        let challenge = (response.status() == 401).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (challenge, response).into_response()
    }
}

impl aide::OperationOutput for Problem {
    type Inner = Problem;
}

/// Bounds the time of a request, and makes problems of the errors that the router words itself.
pub async fn bound_and_explain(request: Request, next: Next) -> Response {
    let (is_read, is_api) = (request.method() == Method::GET, request.uri().path().starts_with("/v1"));
    // A change is not cut short by a client that goes away.
    let handle = async { if is_read { Ok(next.run(request).await) } else { tokio::spawn(next.run(request)).await } };
    let mut response = match tokio::time::timeout(PATIENCE, handle).await {
        Ok(Ok(response)) => response,
        Ok(Err(_)) => Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "this is a bug in Outpour").into_response(),
        Err(_) => Problem::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "no result within 60 s; a change goes on, and the audit log will tell its end",
        )
        .into_response(),
    };
    if is_api
        && response.status().is_client_error()
        && response.headers().get(header::CONTENT_TYPE).is_none_or(|given| given != intake::Problem::CONTENT_TYPE)
    {
        let (head, body) = response.into_parts();
        let detail = axum::body::to_bytes(body, 1 << 16).await.unwrap_or_default();
        response = Problem::new(head.status, String::from_utf8_lossy(&detail)).into_response();
        response.headers_mut().extend(head.headers.get(header::ALLOW).map(|allowed| (header::ALLOW, allowed.clone())));
    }
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
