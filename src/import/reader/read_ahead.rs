//! Decodes and splits rows on one thread while another parses them.

use std::sync::mpsc::{Receiver, sync_channel};
use std::{panic, thread};

use anyhow::Result;
use csv::StringRecord;

use super::rows::RowStream;

const MAX_CHUNK_BYTES: usize = 64 << 10;
const MAX_QUEUED_CHUNKS: usize = 16;

/// Consecutive rows. Their cells are contiguous, because another core reads separate allocations much more slowly.
#[derive(Default)]
struct RowChunk {
    cells: StringRecord,
    /// Each row's number, and the index in `cells` at which it ends.
    rows: Vec<(u32, usize)>,
    /// It is set in the last chunk: whether the last row was unterminated, or the error that follows the rows.
    end: Option<Result<bool>>,
}

struct ReceivedRows {
    chunks: Receiver<RowChunk>,
    chunk: RowChunk,
    next_row: usize,
    next_cell: usize,
}

/// Reads `source` on this thread, and runs `consume` on another with a stream of the same rows.
pub fn read_ahead<T: Send>(source: &mut dyn RowStream, consume: impl FnOnce(&mut dyn RowStream) -> T + Send) -> T {
    let (sender, chunks) = sync_channel(MAX_QUEUED_CHUNKS);
    let mut rows = ReceivedRows { chunks, chunk: RowChunk::default(), next_row: 0, next_cell: 0 };
    thread::scope(move |scope| {
        let consumer = scope.spawn(move || consume(&mut rows));
        loop {
            let mut chunk = RowChunk::default();
            chunk.end = chunk.fill_from(source).transpose();
            let is_last = chunk.end.is_some();
            // Sending fails if the consumer has returned early.
            if sender.send(chunk).is_err() || is_last {
                break consumer.join().unwrap_or_else(|payload| panic::resume_unwind(payload));
            }
        }
    })
}

impl RowChunk {
    /// At the end of `source`, returns whether its last row was unterminated.
    fn fill_from(&mut self, source: &mut dyn RowStream) -> Result<Option<bool>> {
        let (mut row, mut byte_count) = (StringRecord::new(), 0);
        while byte_count < MAX_CHUNK_BYTES {
            let Some(number) = source.read_row(&mut row)? else { return Ok(Some(source.is_last_row_unterminated())) };
            byte_count += row.as_slice().len() + row.len() + 1;
            self.cells.extend(&row);
            self.rows.push((number, self.cells.len()));
        }
        Ok(None)
    }
}

impl RowStream for ReceivedRows {
    fn read_row(&mut self, row: &mut StringRecord) -> Result<Option<u32>> {
        while self.next_row == self.chunk.rows.len() {
            if self.chunk.end.is_some() {
                return self.chunk.end.take_if(|end| end.is_err()).transpose().map(|_| None);
            }
            (self.chunk, self.next_row, self.next_cell) = (self.chunks.recv()?, 0, 0);
        }
        let (number, end) = self.chunk.rows[self.next_row];
        row.clear();
        row.extend((self.next_cell..end).map(|index| &self.chunk.cells[index]));
        (self.next_row, self.next_cell) = (self.next_row + 1, end);
        Ok(Some(number))
    }

    fn is_last_row_unterminated(&self) -> bool {
        matches!(self.chunk.end, Some(Ok(true)))
    }
}
