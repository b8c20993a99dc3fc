//! RabbitMQ's feature flags, by which tools learn what they may use. Those that apply here are always on.

use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::call::{Administrator, Call};
use crate::failure::{Reply, done, found, json};
use crate::openapi::{Aliases, Routes};

const FLAGS: [(&str, &str); 8] = [
    ("detailed_queues_endpoint", "The list at /api/queues/detailed"),
    ("drop_unroutable_metric", "Counts of unroutable messages that were dropped"),
    ("empty_basic_get_metric", "Counts of gets that found no message"),
    ("implicit_default_bindings", "The default exchange needs no stored bindings"),
    ("quorum_queue", "Queues of the type quorum"),
    ("stream_queue", "Queues of the type stream"),
    ("user_limits", "Limits on a user's connections and channels"),
    ("virtual_host_metadata", "Descriptions and tags of vhosts"),
];

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(flags))
        .routes(routes!(enable))
        .aliased(routes!(deprecated), &["/api/deprecated-features/used"])
}

#[derive(Serialize, ToSchema)]
struct FeatureFlag {
    name: &'static str,
    desc: &'static str,
    doc_url: &'static str,
    state: &'static str,
    stability: &'static str,
    provided_by: &'static str,
}

/// Shows the feature flags.
#[utoipa::path(get, path = "/api/feature-flags", responses((status = 200, body = [FeatureFlag])))]
async fn flags(_: Call) -> Reply {
    let (doc_url, state, stability, provided_by) = ("", "enabled", "required", "rabbit");
    Ok(json(&FLAGS.map(|(name, desc)| FeatureFlag { name, desc, doc_url, state, stability, provided_by })))
}

/// Succeeds for a feature flag that exists.
#[utoipa::path(put, path = "/api/feature-flags/{name}/enable")]
async fn enable(call: Administrator) -> Reply {
    found(FLAGS.iter().find(|(name, _)| *name == call.param("name"))).and(done())
}

/// Shows the deprecated features, of which there are none.
#[utoipa::path(get, path = "/api/deprecated-features", responses((status = 200, body = [Object])))]
async fn deprecated(_: Call) -> Reply {
    Ok(json(&[(); 0]))
}
