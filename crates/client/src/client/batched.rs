//! Sending a burst of HTTP/2 requests in one write. `h2` flushes after each body, which costs a TLS
//! record, a system call and a packet for each request, at both ends.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use hyper::rt::{Read, ReadBufCursor, Write};

/// What one TLS record holds.
const ENOUGH_BYTES: usize = 16 << 10;

/// Keeps what is written until its task next reads, and wakes the task for that. An HTTP/2
/// connection reads whenever it is woken, so no other protocol may use this.
pub(super) struct Batched<S> {
    stream: S,
    unsent: Vec<u8>,
}

impl<S: Write + Unpin> Batched<S> {
    pub fn new(stream: S) -> Self {
        Self {
            stream,
            unsent: Vec::new(),
        }
    }

    fn poll_send(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.unsent.is_empty() {
            match ready!(Pin::new(&mut self.stream).poll_write(cx, &self.unsent))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                sent => self.unsent = self.unsent[sent..].to_vec(),
            }
        }
        Pin::new(&mut self.stream).poll_flush(cx)
    }
}

impl<S: Read + Write + Unpin> Read for Batched<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        let sent = self.poll_send(cx);
        // A peer that takes nothing more may still have something to say.
        match (Pin::new(&mut self.stream).poll_read(cx, buffer), sent) {
            (Poll::Pending, failed @ Poll::Ready(Err(_))) => failed,
            (read, _) => read,
        }
    }
}

impl<S: Write + Unpin> Write for Batched<S> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if self.unsent.len() >= ENOUGH_BYTES {
            ready!(self.poll_send(cx))?;
        }
        let before = self.unsent.len();
        if before == 0 {
            cx.waker().wake_by_ref();
        }
        for slice in slices {
            self.unsent.extend_from_slice(slice);
        }
        Poll::Ready(Ok(self.unsent.len() - before))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_send(cx))?;
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use hyper_util::rt::TokioIo;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[tokio::test]
    async fn writes_leave_together_and_whole_through_a_narrow_pipe() {
        let (near, mut far) = tokio::io::duplex(7);
        let mut near = TokioIo::new(Batched::new(TokioIo::new(near)));
        for piece in ["one", "two"] {
            near.write_all(piece.as_bytes()).await.unwrap();
            near.flush().await.unwrap();
        }
        let mut first = [0; 7];
        assert!(far.read(&mut first).now_or_never().is_none());
        assert!(near.read_u8().now_or_never().is_none());
        assert_eq!(far.read(&mut first).await.unwrap(), 6);
        assert_eq!(first[..6], *b"onetwo");

        let long = Vec::from_iter((0..=250).cycle().take(ENOUGH_BYTES + 2000));
        let mut arrived = Vec::new();
        let write = async {
            for piece in long.chunks(1000) {
                near.write_all(piece).await?;
            }
            near.shutdown().await
        };
        tokio::try_join!(write, far.read_to_end(&mut arrived)).unwrap();
        assert_eq!(arrived, long);
    }
}
