//! The lines of a watch. A codec would keep a buffer as large as its longest line for each of a
//! fleet's watches, and most are quiet.

use bytes::Bytes;
use http_body_util::BodyExt;

use super::network::Body;
use crate::ApiError;

const MOST_BYTES: usize = 64 << 20;

pub(super) struct Lines {
    body: Body,
    unread: Bytes,
    /// The start of a line whose end has yet to come.
    line: Vec<u8>,
}

impl Lines {
    pub fn new(body: Body) -> Self {
        Self {
            body,
            unread: Bytes::new(),
            line: Vec::new(),
        }
    }

    /// `None` at the end of the body. Nothing is lost if the call is dropped.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>, ApiError> {
        loop {
            let end = memchr::memchr(b'\n', &self.unread);
            let piece = self
                .unread
                .split_to(end.map_or(self.unread.len(), |end| end + 1));
            self.line.extend_from_slice(&piece);
            if self.line.len() > MOST_BYTES {
                let cause = format!("an event is larger than {MOST_BYTES} bytes");
                return Err(ApiError::Undecodable(cause));
            }
            if end.is_some() {
                return Ok(Some(std::mem::take(&mut self.line)));
            }
            // Both are slices of the connection's buffer, which it can reuse once they are gone.
            drop((piece, std::mem::take(&mut self.unread)));
            match self.body.frame().await {
                Some(frame) => self.unread = frame?.into_data().unwrap_or_default(),
                None => return Ok(Some(std::mem::take(&mut self.line)).filter(|it| !it.is_empty())),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use http_body_util::StreamBody;
    use hyper::body::Frame;

    use super::*;

    #[tokio::test]
    async fn lines_come_whole_however_the_body_is_cut() {
        let text = b"one\ntwo\n\nlast";
        for size in 1..=text.len() {
            let frames = text
                .chunks(size)
                .map(|it| Ok(Frame::data(Bytes::from_static(it))));
            let mut lines =
                Lines::new(StreamBody::new(futures::stream::iter(frames)).boxed_unsync());
            for expected in ["one\n", "two\n", "\n", "last"] {
                assert_eq!(lines.next().await, Ok(Some(expected.into())));
            }
            assert_eq!(lines.next().await, Ok(None));
        }
    }
}
