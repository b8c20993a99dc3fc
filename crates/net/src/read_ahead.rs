//! rustls asks its socket for 4 KiB at a time. This serves many such reads with one system call.

use std::io::{self, IoSlice};
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use bytes::{Buf, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

const READ_BYTES: usize = 64 << 10;

pub(crate) struct ReadAhead {
    socket: TcpStream,
    /// Holds no memory while it is empty, so an idle connection stays small.
    buffer: BytesMut,
    /// Whether the last read filled what it was given. Until one does, the buffer is not worth its copy.
    is_busy: bool,
}

impl ReadAhead {
    pub(crate) fn new(socket: TcpStream) -> Self {
        Self { socket, buffer: BytesMut::new(), is_busy: false }
    }
}

impl AsyncRead for ReadAhead {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, out: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let Self { socket, buffer, is_busy } = self.get_mut();
        if buffer.is_empty() {
            if !*is_busy {
                ready!(Pin::new(socket).poll_read(cx, out))?;
                *is_busy = out.remaining() == 0;
                return Poll::Ready(Ok(()));
            }
            ready!(socket.poll_read_ready(cx))?;
            let mut fresh = BytesMut::with_capacity(READ_BYTES);
            *is_busy = ready!(pin!(socket.read_buf(&mut fresh)).poll(cx))? >= out.remaining();
            *buffer = fresh;
        }
        let bytes = buffer.len().min(out.remaining());
        out.put_slice(&buffer[..bytes]);
        if bytes == buffer.len() {
            *buffer = BytesMut::new()
        } else {
            buffer.advance(bytes)
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for ReadAhead {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}
