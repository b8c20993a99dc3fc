//! The one place where an error gets its status, and the other plain answers.

use std::fmt::Display;

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use leveret_broker::Error;
use serde::Serialize;
use utoipa::ToSchema;

pub(crate) type Reply = Result<Response, Failure>;

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct Failure {
    #[serde(skip)]
    status: StatusCode,
    error: &'static str,
    pub(crate) reason: String,
}

impl Failure {
    pub(crate) fn new(status: StatusCode, error: &'static str, reason: impl Display) -> Self {
        Self { status, error, reason: reason.to_string() }
    }

    pub(crate) fn bad_request(reason: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "bad_request", reason)
    }

    pub(crate) fn not_authorised(reason: impl Display) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "not_authorised", reason)
    }

    /// Tools compare both of these texts.
    pub(crate) fn not_found() -> Self {
        Self::new(StatusCode::NOT_FOUND, "Object Not Found", "Not Found")
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::NotFound(_) => Self::new(StatusCode::NOT_FOUND, "not_found", error),
            Error::AccessRefused(_) | Error::NotAllowed(_) => Self::not_authorised(error),
            Error::Locked(_) | Error::Precondition(_) | Error::NotSupported(_) => Self::bad_request(error),
            Error::Unavailable(_) => Self::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", error),
        }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = (self.status, json(&self)).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            let challenge = HeaderValue::from_static("Basic realm=\"Leveret\"");
            response.headers_mut().insert(header::WWW_AUTHENTICATE, challenge);
        }
        response
    }
}

pub(crate) fn json_bytes(body: Vec<u8>) -> Response {
    ([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))], body).into_response()
}

pub(crate) fn json(value: &impl Serialize) -> Response {
    json_bytes(serde_json::to_vec(value).expect("plain data serialises"))
}

pub(crate) fn done() -> Reply {
    Ok(StatusCode::NO_CONTENT.into_response())
}

/// The answer to a PUT.
pub(crate) fn stored(existed: bool) -> Reply {
    if existed { done() } else { Ok(StatusCode::CREATED.into_response()) }
}

/// For what a path names.
pub(crate) fn found<T>(thing: Option<T>) -> Result<T, Failure> {
    thing.ok_or_else(Failure::not_found)
}
