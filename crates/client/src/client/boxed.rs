//! A connection behind a pointer. hyper starts tasks for each request that have room for a whole
//! connection, and one with TLS takes kilobytes.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};

use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::client::legacy::connect::{Connected, Connection};

use super::batched::Batched;
use crate::Protocol;

trait Stream: Read + Write + Unpin + Send {}

impl<T: Read + Write + Unpin + Send> Stream for T {}

pub(super) struct BoxedConnection(Box<dyn Stream>, Protocol);

impl BoxedConnection {
    pub fn new(stream: impl Read + Write + Unpin + Send + 'static, protocol: Protocol) -> Self {
        match protocol {
            Protocol::Http1 => Self(Box::new(stream), protocol),
            Protocol::Http2 => Self(Box::new(Batched::new(stream)), protocol),
        }
    }

    /// With the protocol that its handshake has chosen.
    pub fn negotiated(stream: impl Read + Write + Connection + Unpin + Send + 'static) -> Self {
        match stream.connected().is_negotiated_h2() {
            true => Self::new(stream, Protocol::Http2),
            false => Self::new(stream, Protocol::Http1),
        }
    }
}

impl Connection for BoxedConnection {
    fn connected(&self) -> Connected {
        match self.1 {
            Protocol::Http1 => Connected::new(),
            Protocol::Http2 => Connected::new().negotiated_h2(),
        }
    }
}

impl Read for BoxedConnection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(cx, buffer)
    }
}

impl Write for BoxedConnection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.0.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}
