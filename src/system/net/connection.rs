//! An open connection, however it was made.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, DuplexStream, ReadBuf};

use super::proxy::ProxyServer;

/// A stream of bytes to a server.
pub trait Connection: AsyncRead + AsyncWrite + Send + Unpin {
    /// The proxy at the other end, if it takes whole HTTP requests and passes them on.
    fn forwarding_proxy(&self) -> Option<&ProxyServer> {
        None
    }
}

impl Connection for DuplexStream {}

impl Connection for Box<dyn Connection> {
    fn forwarding_proxy(&self) -> Option<&ProxyServer> {
        (**self).forwarding_proxy()
    }
}

/// Anything that carries bytes both ways.
pub trait ByteStream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> ByteStream for T {}

/// A connection that a dialer made.
pub(super) struct Dialed {
    pub stream: Box<dyn ByteStream>,
    pub forwarding_proxy: Option<ProxyServer>,
}

impl Connection for Dialed {
    fn forwarding_proxy(&self) -> Option<&ProxyServer> {
        self.forwarding_proxy.as_ref()
    }
}

impl AsyncRead for Dialed {
    /// Reads a TLS close without `close_notify` as an ordinary end.
    ///
    /// Many small servers close that way. HTTP and WebSocket frame their messages, so they notice
    /// for themselves when one was cut short.
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        match ready!(Pin::new(&mut self.stream).poll_read(context, buffer)) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Poll::Ready(Ok(())),
            result => Poll::Ready(result),
        }
    }
}

impl AsyncWrite for Dialed {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
