//! Serves a router on a listener, and ends the connections that keep us waiting, so that they free their places.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::Router;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use leveret_net::{Accepted, Listener, Stream};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Instant, Sleep};

/// For the TLS handshake, for the whole head of a request, and for any progress with a body either way.
const PATIENCE: Duration = Duration::from_secs(10);

/// Serves until it is dropped. Each request has its connection's `Arc<Endpoints>` as an extension.
pub(crate) async fn serve(listener: Listener, router: Router) {
    listener.serve(PATIENCE, |accepted| serve_connection(accepted, router)).await
}

async fn serve_connection(accepted: Box<Accepted>, router: Router) {
    let Accepted { stream, endpoints } = *accepted;
    let (endpoints, router) = (Arc::new(endpoints), TowerToHyperService::new(router));
    let service = service_fn(|mut request: Request<Incoming>| {
        request.extensions_mut().insert(endpoints.clone());
        router.call(request)
    });
    let stream = Impatient { stream, end: Box::pin(tokio::time::sleep(PATIENCE)), is_waiting: false };
    let mut http = http1::Builder::new();
    // Without `half_close`, hyper reads while a handler works, and a slow handler would look like a silent client.
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).half_close(true);
    if let Err(error) = http.serve_connection(TokioIo::new(stream), service).await {
        tracing::debug!(peer = %endpoints.peer, %error, "lost an HTTP connection");
    }
}

struct Impatient {
    stream: Stream,
    end: Pin<Box<Sleep>>,
    /// Whether `end` has been set since bytes last moved.
    is_waiting: bool,
}

impl Impatient {
    fn poll_in_time<T>(
        &mut self,
        cx: &mut Context<'_>,
        poll: impl FnOnce(Pin<&mut Stream>, &mut Context<'_>) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        let polled = poll(Pin::new(&mut self.stream), cx);
        if polled.is_ready() {
            return polled;
        }
        if !std::mem::replace(&mut self.is_waiting, true) {
            self.end.as_mut().reset(Instant::now() + PATIENCE);
        }
        self.end.as_mut().poll(cx).map(|()| Err(io::ErrorKind::TimedOut.into()))
    }

    fn poll_transfer<T>(
        &mut self,
        cx: &mut Context<'_>,
        poll: impl FnOnce(Pin<&mut Stream>, &mut Context<'_>) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        let polled = self.poll_in_time(cx, poll);
        self.is_waiting &= polled.is_pending();
        polled
    }
}

impl AsyncRead for Impatient {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, out: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        self.get_mut().poll_transfer(cx, |stream, cx| stream.poll_read(cx, out))
    }
}

impl AsyncWrite for Impatient {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.get_mut().poll_transfer(cx, |stream, cx| stream.poll_write(cx, bytes))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.get_mut().poll_transfer(cx, |stream, cx| stream.poll_write_vectored(cx, slices))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.get_mut().poll_in_time(cx, AsyncWrite::poll_flush)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.get_mut().poll_in_time(cx, AsyncWrite::poll_shutdown)
    }
}
