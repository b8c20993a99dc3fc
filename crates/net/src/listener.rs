//! Accepts connections, and gives each a task in which its TLS handshake runs too.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use socket2::{Domain, Socket, Type};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{Address, Stream, Tls, TlsSession};

const ACCEPT_RETRY: Duration = Duration::from_millis(100);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TcpOptions {
    pub backlog: u32,
    pub nodelay: bool,
    pub keepalive: bool,
    /// `None` lets the kernel size the buffer as the traffic needs.
    pub send_buffer_bytes: Option<u32>,
    pub receive_buffer_bytes: Option<u32>,
}

impl Default for TcpOptions {
    fn default() -> Self {
        Self {
            backlog: 4096,
            nodelay: true,
            keepalive: false,
            send_buffer_bytes: None,
            receive_buffer_bytes: None,
        }
    }
}

/// Bounds the connections of all the listeners that have a clone of it. Beyond it, clients wait in the backlog.
#[derive(Clone)]
pub struct ConnectionLimit {
    places: Arc<Semaphore>,
    max_connections: usize,
}

impl ConnectionLimit {
    pub fn new(max_connections: usize) -> Self {
        Self {
            places: Arc::new(Semaphore::new(max_connections.min(Semaphore::MAX_PERMITS))),
            max_connections,
        }
    }

    async fn take_place(&self, listener: SocketAddr) -> OwnedSemaphorePermit {
        if self.places.available_permits() == 0 {
            let max_connections = self.max_connections;
            tracing::warn!(%listener, max_connections, "at the limit of connections: new ones wait");
        }
        self.places.clone().acquire_owned().await.expect("it is never closed")
    }
}

/// Who is at the ends of a connection. An IPv4 address appears as such, also on a listener for both versions.
#[derive(Clone, Debug)]
pub struct Endpoints {
    pub peer: SocketAddr,
    pub local: SocketAddr,
    pub tls: Option<Box<TlsSession>>,
}

pub struct Accepted {
    pub stream: Stream,
    pub endpoints: Endpoints,
}

pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    nodelay: bool,
    tls: Option<Tls>,
    limit: ConnectionLimit,
}

impl Listener {
    pub async fn bind(
        address: &Address,
        options: &TcpOptions,
        tls: Option<Tls>,
        limit: ConnectionLimit,
    ) -> io::Result<Self> {
        let (socket, address) = socket_for(address).await?;
        socket.set_nonblocking(true)?;
        socket.set_reuse_address(true)?;
        // Accepted sockets inherit these.
        socket.set_keepalive(options.keepalive)?;
        if let Some(bytes) = options.send_buffer_bytes {
            socket.set_send_buffer_size(bytes as usize)?;
        }
        if let Some(bytes) = options.receive_buffer_bytes {
            socket.set_recv_buffer_size(bytes as usize)?;
        }
        socket.bind(&address.into())?;
        socket.listen(options.backlog.try_into().unwrap_or(i32::MAX))?;
        let socket = TcpListener::from_std(socket.into())?;
        Ok(Self { address: socket.local_addr()?, socket, nodelay: options.nodelay, tls, limit })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn tls(&self) -> Option<&Tls> {
        self.tls.as_ref()
    }

    /// Serves until it is dropped. A connection counts towards the limit until its `handle` has finished.
    ///
    /// What `handle` gets is boxed, because a task keeps room for its arguments all its life.
    pub async fn serve<Handled: Future<Output = ()> + Send>(
        self,
        tls_handshake_time: Duration,
        handle: impl FnOnce(Box<Accepted>) -> Handled + Clone + Send + 'static,
    ) {
        loop {
            let (socket, peer) = match self.socket.accept().await {
                Ok(accepted) => accepted,
                Err(error) => {
                    tracing::warn!(listener = %self.address, %error, "cannot accept a connection");
                    tokio::time::sleep(ACCEPT_RETRY).await;
                    continue;
                }
            };
            // Only now, or an idle listener would keep the last place from a busy one.
            let place = self.limit.take_place(self.address).await;
            let opening = Box::pin(open(socket, peer, self.nodelay, self.tls.clone(), tls_handshake_time));
            let handle = handle.clone();
            tokio::spawn(async move {
                let Some(accepted) = opening.await else { return };
                handle(accepted).await;
                drop(place);
            });
        }
    }
}

async fn socket_for(address: &Address) -> io::Result<(Socket, SocketAddr)> {
    let new_socket = |address| Socket::new(Domain::for_address(address), Type::STREAM, None);
    let address = match &address.host {
        Some(host) => {
            let addresses = tokio::net::lookup_host((host.as_str(), address.port)).await?;
            addresses.min_by_key(SocketAddr::is_ipv6).ok_or(io::ErrorKind::AddrNotAvailable)?
        }
        None => {
            let both_versions = (Ipv6Addr::UNSPECIFIED, address.port).into();
            if let Ok(socket) = new_socket(both_versions) {
                socket.set_only_v6(false)?;
                return Ok((socket, both_versions));
            }
            // The kernel has no IPv6.
            (Ipv4Addr::UNSPECIFIED, address.port).into()
        }
    };
    let socket = new_socket(address)?;
    if address.is_ipv6() {
        // So that `0.0.0.0` and `::` can share a port.
        socket.set_only_v6(true)?;
    }
    Ok((socket, address))
}

async fn open(
    socket: TcpStream,
    peer: SocketAddr,
    nodelay: bool,
    tls: Option<Tls>,
    handshake_time: Duration,
) -> Option<Box<Accepted>> {
    socket.set_nodelay(nodelay).ok()?;
    let [peer, local] = [peer, socket.local_addr().ok()?]
        .map(|address| SocketAddr::new(address.ip().to_canonical(), address.port()));
    let (stream, tls) = match tls {
        None => (Stream::from(socket), None),
        Some(tls) => match tokio::time::timeout(handshake_time, Box::pin(tls.accept(socket))).await {
            Ok(Ok((stream, session))) => (stream, Some(Box::new(session))),
            Ok(Err(error)) => {
                // Load balancers probe by connecting and leaving.
                if error.kind() == io::ErrorKind::InvalidData {
                    tracing::warn!(%peer, %error, "refused a TLS connection");
                }
                return None;
            }
            Err(_) => {
                tracing::warn!(%peer, "dropped a connection that did not finish its TLS handshake in {handshake_time:?}");
                return None;
            }
        },
    };
    Some(Box::new(Accepted { stream, endpoints: Endpoints { peer, local, tls } }))
}
