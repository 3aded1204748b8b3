//! Splits the input into lines without buffering more than `MAX_LINE_BYTES`.

use std::io;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

use super::envelope::{Envelope, EnvelopeScanner};

/// The longest valid call, a query of 20,000 escaped surrogate pairs, takes under a quarter of this.
pub const MAX_LINE_BYTES: usize = 1 << 20;

/// One line of input.
pub enum Frame {
    Line(Vec<u8>),
    /// What was kept of a line longer than `MAX_LINE_BYTES`.
    Oversized(Envelope),
}

/// Reads frames from a byte stream.
pub struct FrameReader<R> {
    input: BufReader<R>,
    line: Vec<u8>,
    /// Present from the moment the current line exceeds `MAX_LINE_BYTES`.
    scanner: Option<EnvelopeScanner>,
}

impl Frame {
    pub fn count_retained_bytes(&self) -> usize {
        match self {
            Self::Line(line) => line.capacity(),
            Self::Oversized(envelope) => envelope.count_retained_bytes(),
        }
    }
}

impl<R: AsyncRead + Unpin> FrameReader<R> {
    pub fn new(input: R) -> Self {
        Self { input: BufReader::new(input), line: Vec::new(), scanner: None }
    }

    /// Returns `None` at the end of input. Cancel-safe: a partial line stays in `self`.
    pub async fn read_frame(&mut self) -> io::Result<Option<Frame>> {
        loop {
            let remaining_bytes = MAX_LINE_BYTES + 1 - self.line.len();
            (&mut self.input).take(remaining_bytes as u64).read_until(b'\n', &mut self.line).await?;
            if self.line.len() <= MAX_LINE_BYTES || self.line.ends_with(b"\n") {
                break;
            }
            self.scanner.get_or_insert_default().scan_bytes(&self.line);
            self.line.clear();
        }
        let line = std::mem::take(&mut self.line);
        Ok(match self.scanner.take() {
            Some(mut scanner) => {
                scanner.scan_bytes(&line);
                Some(Frame::Oversized(scanner.into_envelope()))
            }
            None => (!line.is_empty()).then_some(Frame::Line(line)),
        })
    }
}
