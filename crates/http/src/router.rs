//! Puts the routes together, behind the checks that every request passes.

use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{HeaderName, HeaderValue, Method, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::IntoResponse;
use axum::routing::get;
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};

use crate::failure::{Failure, Reply, json};
use crate::{Api, browser, metrics, openapi, routes};

/// Only publishes and imports may be larger.
const MAX_BODY_BYTES: usize = 1 << 20;
const PRECAUTIONS: [(HeaderName, &str); 3] = [
    (header::CACHE_CONTROL, "no-store"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::CONTENT_SECURITY_POLICY, "default-src 'none'; frame-ancestors 'none'"),
];

/// `is_local` says whether the listener is on loopback.
pub fn api_router(api: Arc<Api>, is_local: bool) -> Router {
    // Few ask for the document, and it is too large to keep.
    let document = async || json(&openapi::complete(routes::all().into_openapi()));
    let router = Router::from(routes::all())
        .route("/api/openapi.json", get(document))
        .route("/health", get(async || routes::healthy()))
        .merge(metrics::router(is_local));
    guarded(router, api, is_local)
}

/// For a listener that serves nothing else.
pub fn metrics_router(api: Arc<Api>, is_local: bool) -> Router {
    guarded(metrics::router(true), api, is_local)
}

fn cors(api: Arc<Api>) -> CorsLayer {
    CorsLayer::new()
        .max_age(api.settings.cors_max_age)
        .allow_origin(AllowOrigin::predicate(move |origin, _| api.settings.allows_origin(origin.as_bytes())))
        .allow_methods([Method::GET, Method::PUT, Method::POST, Method::PATCH, Method::DELETE])
        .allow_headers(AllowHeaders::mirror_request())
        .allow_credentials(true)
}

fn guarded(router: Router<Arc<Api>>, api: Arc<Api>, is_local: bool) -> Router {
    let not_allowed =
        || Failure::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", "Method Not Allowed");
    let router = router
        .fallback(async || Failure::not_found())
        .method_not_allowed_fallback(async move || not_allowed())
        .with_state(api.clone());
    // The path is rewritten before the inner router looks at it.
    Router::new()
        .fallback_service(router)
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(cors(api.clone()))
        .layer(from_fn_with_state((api, is_local), guard))
}

async fn guard(State((api, is_local)): State<(Arc<Api>, bool)>, mut request: Request, next: Next) -> Reply {
    browser::check_origin(request.headers(), &api.settings)?;
    if is_local {
        browser::check_host(request.headers(), &api.settings)?;
    }
    let (path, query) = (request.uri().path(), request.uri().query().unwrap_or_default());
    let path =
        path.strip_prefix(&api.settings.path_prefix).filter(|rest| rest.starts_with('/')).unwrap_or(path);
    // Tools add slashes at the end, and leave the default exchange's name empty.
    let path = path.trim_end_matches('/').replace("//", "/amq.default/");
    *request.uri_mut() =
        format!("/{}?{query}", path.trim_start_matches('/')).parse().map_err(Failure::bad_request)?;
    let mut response = next.run(request).await.into_response();
    response.headers_mut().extend(PRECAUTIONS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    Ok(response)
}
