//! Accepts connections, and gives each a task.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use leveret_broker::Broker;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;

use crate::connection::Connection;
use crate::handshake;

const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// Serves until it is dropped. Beyond `max_connections`, clients wait in the listener's backlog, so that the
/// journal never lacks a file descriptor.
pub async fn serve(listener: TcpListener, broker: Broker, max_connections: usize) {
    let places = Arc::new(Semaphore::new(max_connections.min(Semaphore::MAX_PERMITS)));
    loop {
        if places.available_permits() == 0 {
            tracing::warn!(max_connections, "at the limit of open files: new connections wait");
        }
        let place = places.clone().acquire_owned().await.expect("it is never closed");
        match listener.accept().await {
            Ok((stream, peer)) => {
                let broker = broker.clone();
                tokio::spawn(async move {
                    // Boxed, so that the task does not keep room for the handshake all its life.
                    if let Some(connection) = Box::pin(open(stream, peer, broker)).await {
                        connection.run().await;
                    }
                    drop(place);
                });
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(ACCEPT_RETRY).await;
            }
        }
    }
}

async fn open(mut stream: TcpStream, peer: SocketAddr, broker: Broker) -> Option<Box<Connection>> {
    stream.set_nodelay(true).ok()?;
    match tokio::time::timeout(HANDSHAKE_TIME, handshake::run(&mut stream, peer, &broker)).await {
        Ok(Ok(opened)) => return Some(Box::new(Connection::new(stream, peer, broker, opened))),
        Ok(Err(handshake::Failure::Gone)) => {}
        Ok(Err(handshake::Failure::Refused(reason))) => {
            tracing::warn!(%peer, ?reason, "refused a connection")
        }
        Err(_) => {
            tracing::warn!(%peer, "dropped a connection that did not finish its handshake in {HANDSHAKE_TIME:?}")
        }
    }
    None
}
