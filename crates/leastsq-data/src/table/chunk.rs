//! Some rows of some columns, with where they stood in their files.

use std::sync::Arc;

use super::values::{Values, retain_marked};
use crate::{Error, Place, Result};

/// Shorter chunks are joined, as much of the work on a chunk does not depend on its rows.
const MIN_CELLS: usize = 1 << 15;
/// The same for wide tables, where a chunk's Gram matrix costs as much as some hundred rows.
const MIN_ROWS: usize = 128;

/// Consecutive rows from one file.
#[derive(Clone, Debug)]
struct Segment {
    file: Arc<str>,
    /// The offset of its first row in the chunk, as read.
    row_offset: u32,
    /// The number of its first line, in a text file.
    first_line: Option<u64>,
}

#[derive(Clone, Debug)]
pub(crate) struct Chunk {
    pub columns: Vec<Values>,
    segments: Vec<Segment>,
    /// The number of the first data row as read, from 1.
    pub first_row: u64,
    /// For each row, its offset in rows from the chunk's start, and in lines from its segment's.
    pub offsets: Vec<(u32, u32)>,
    /// The rows with a label such as "Total" in any column, in order, and that label.
    pub total_labels: Vec<(usize, String)>,
    /// The rows of empty cells that were left out.
    pub skipped_row_count: u64,
    /// How many of its last rows have only empty cells.
    pub trailing_empty_count: usize,
    /// Why the last row could not be read. Its row number is known only once the earlier chunks are counted.
    pub error: Option<String>,
}

impl Chunk {
    pub fn new(file: &Arc<str>, first_line: Option<u64>, columns: Vec<Values>, row_count: usize) -> Self {
        Self {
            columns,
            segments: vec![Segment { file: file.clone(), row_offset: 0, first_line }],
            first_row: 0,
            offsets: (0..row_count as u32).map(|row| (row, 0)).collect(),
            total_labels: Vec::new(),
            skipped_row_count: 0,
            trailing_empty_count: 0,
            error: None,
        }
    }

    pub fn len(&self) -> usize {
        self.offsets.len()
    }

    pub fn get_row_number(&self, row: usize) -> u64 {
        self.first_row + u64::from(self.offsets[row].0)
    }

    pub fn locate(&self, row: usize) -> Place {
        let (row_offset, line_offset) = self.offsets[row];
        let segment = &self.segments[self.segments.partition_point(|segment| segment.row_offset <= row_offset) - 1];
        let line = segment.first_line.map(|first| first + u64::from(line_offset));
        Place { file: segment.file.to_string(), line, row: self.get_row_number(row) }
    }

    pub fn take_error(&mut self) -> Result<()> {
        let Some(reason) = self.error.take() else { return Ok(()) };
        let place = self.locate(self.len() - 1);
        let reason = reason.replace("--drop-lines LINE", &format!("--drop-lines {}", place.line.unwrap_or_default()));
        Err(Error::Row { place: place.into(), reason })
    }

    /// Keeps the rows that `mask` marks.
    pub fn retain(&mut self, mask: &[bool]) {
        retain_marked(&mut self.offsets, mask);
        self.columns.iter_mut().for_each(|column| column.retain(mask));
    }

    fn is_short(&self) -> bool {
        self.len() < MIN_ROWS || self.len() * self.columns.len() < MIN_CELLS
    }

    fn can_append(&self, next: &Self) -> bool {
        let are_types_equal = self.columns.iter().zip(&next.columns).all(|(a, b)| a.column_type == b.column_type);
        next.is_short() && are_types_equal
    }

    fn append(&mut self, next: Self) {
        let shift = self.len() as u32;
        let shift_segment = |segment: Segment| Segment { row_offset: segment.row_offset + shift, ..segment };
        self.segments.extend(next.segments.into_iter().map(shift_segment));
        self.offsets.extend(next.offsets.into_iter().map(|(row, line)| (row + shift, line)));
        self.total_labels.extend(next.total_labels.into_iter().map(|(row, label)| (row + shift as usize, label)));
        self.columns.iter_mut().zip(next.columns).for_each(|(own, other)| own.append(other));
    }
}

/// Joins consecutive short chunks. All must still have every row that was read.
pub(super) fn join_short_chunks(chunks: Vec<Chunk>) -> Vec<Chunk> {
    let mut joined: Vec<Chunk> = Vec::new();
    for chunk in chunks {
        match joined.last_mut() {
            Some(last) if last.is_short() && last.can_append(&chunk) => last.append(chunk),
            _ => joined.push(chunk),
        }
    }
    joined
}
