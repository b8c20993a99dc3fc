//! Takes each connection of a listener through its handshake, and then runs it.

use std::sync::Arc;

use leveret_broker::Broker;
use leveret_net::{Accepted, Listener};

use crate::connection::Connection;
use crate::{Settings, handshake};

/// Serves until it is dropped.
pub async fn serve(listener: Listener, broker: Broker, settings: Settings) {
    let (handshake_timeout, settings) = (settings.handshake_timeout, Arc::new(settings));
    let handle = move |accepted| async move {
        // Boxed, so that the task does not keep room for the handshake all its life.
        let Some(connection) = Box::pin(open(accepted, broker, settings)).await else { return };
        connection.run().await;
    };
    listener.serve(handshake_timeout, handle).await
}

async fn open(accepted: Box<Accepted>, broker: Broker, settings: Arc<Settings>) -> Option<Box<Connection>> {
    let Accepted { mut stream, endpoints } = *accepted;
    let (peer, time) = (endpoints.peer, settings.handshake_timeout);
    match tokio::time::timeout(time, handshake::run(&mut stream, &endpoints, &broker, &settings)).await {
        Ok(Ok(opened)) => return Some(Box::new(Connection::new(stream, peer, broker, opened))),
        Ok(Err(handshake::Failure::Gone)) => {}
        Ok(Err(handshake::Failure::Refused(reason))) => {
            tracing::warn!(%peer, ?reason, "refused a connection")
        }
        Err(_) => tracing::warn!(%peer, "dropped a connection that did not finish its handshake in {time:?}"),
    }
    None
}
