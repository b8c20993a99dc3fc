//! The HTTP listener, which serves health checks.

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use leveret_broker::Broker;

/// `/health` says that the broker runs. RabbitMQ's alarm check also fails while publishers may be blocked.
pub(crate) fn router(broker: Broker) -> Router {
    Router::new()
        .route("/health", get(async || report(None)))
        .route(
            "/api/health/checks/alarms",
            get(async |State(broker): State<Broker>| {
                report(broker.shortage().map(|shortage| shortage.reason()))
            }),
        )
        .with_state(broker)
}

fn report(problem: Option<&'static str>) -> impl IntoResponse {
    let (status, body) = match problem {
        None => (StatusCode::OK, r#"{"status":"ok"}"#.to_owned()),
        Some(reason) => {
            (StatusCode::SERVICE_UNAVAILABLE, format!(r#"{{"status":"failed","reason":"{reason}"}}"#))
        }
    };
    (status, [(header::CONTENT_TYPE, "application/json")], body)
}
