//! A backup of the running broker.

use std::io::{self, Read};

use axum::body::Body;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use leveret_broker::Backup;
use tokio::task::spawn_blocking;
use utoipa_axum::routes;

use crate::call::Administrator;
use crate::failure::{Failure, Reply};
use crate::openapi::Routes;

const CHUNK_BYTES: u64 = 1 << 20;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(backup))
}

fn next_chunk(mut backup: Backup) -> io::Result<Option<(Vec<u8>, Backup)>> {
    let mut chunk = Vec::with_capacity(CHUNK_BYTES as usize);
    let read = backup.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk);
    read.inspect_err(|error| tracing::error!(%error, "a backup broke off"))?;
    Ok((!chunk.is_empty()).then_some((chunk, backup)))
}

/// Streams an archive of everything that is on disk now, for `leveret restore`.
#[utoipa::path(get, path = "/api/backup", responses((status = 200, content_type = "application/octet-stream")))]
async fn backup(call: Administrator) -> Reply {
    let broker = call.broker().clone();
    let backup = spawn_blocking(move || broker.backup()).await.expect("it does not panic");
    let backup =
        backup.map_err(|error| Failure::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", error))?;
    tracing::info!(user = ?&*call.user.name, "sending a backup");
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".to_owned()),
        (header::CONTENT_LENGTH, backup.total_bytes().to_string()),
    ];
    let chunks = futures_util::stream::try_unfold(backup, async |backup| {
        spawn_blocking(|| next_chunk(backup)).await?
    });
    Ok((headers, Body::from_stream(chunks)).into_response())
}
