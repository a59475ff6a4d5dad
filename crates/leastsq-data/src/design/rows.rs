//! Which rows a model uses, and hashes that show whether two passes saw the same ones.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use leastsq_kernels::vectorized;

use super::plan::Plan;
use crate::error::format_count;
use crate::table::{Chunk, ColumnSpec, Values};

/// Drops the rows that miss a value, and returns how many each column misses.
pub(super) fn drop_incomplete(chunk: &mut Chunk) -> Vec<u64> {
    let mut keep = Vec::new();
    let count = |column: &Values| {
        if !vectorized(
            #[inline(always)]
            || column.numbers.iter().fold(false, |any, number| any | number.is_nan()),
        ) {
            return 0;
        }
        let missing = (0..column.numbers.len()).filter(|&row| column.is_missing(row));
        missing
            .inspect(|&row| {
                keep.resize(column.numbers.len(), true);
                keep[row] = false;
            })
            .count() as u64
    };
    let missing = chunk.columns.iter().map(count).collect();
    if !keep.is_empty() {
        chunk.retain(&keep);
    }
    missing
}

/// Drops the rows of weight zero, so that they add no level and move no transform. Returns their count.
pub(super) fn drop_zero_weights(chunk: &mut Chunk, weights_index: Option<usize>) -> u64 {
    let weights = weights_index.map_or(&[][..], |index| &chunk.columns[index].numbers);
    let zero_count = weights.iter().filter(|&&weight| weight == 0.0).count();
    if zero_count > 0 {
        let keep: Vec<bool> = weights.iter().map(|&weight| weight != 0.0).collect();
        chunk.retain(&keep);
    }
    zero_count as u64
}

/// Drops the rows that a plan does not use.
pub(super) fn drop_unused(chunk: &mut Chunk, plan: &Plan) {
    drop_incomplete(chunk);
    drop_zero_weights(chunk, plan.get_weights_index());
}

pub(super) fn hash_row_numbers(chunk: &Chunk) -> Vec<u64> {
    (0..chunk.len()).map(|row| FixedState::default().hash_one(chunk.get_row_number(row))).collect()
}

/// A hash of a chunk's cells and their positions. Its wrapping sum does not depend on where chunks end.
pub(super) fn compute_checksum(chunk: &Chunk) -> u64 {
    let (row_keys, state) = (hash_row_numbers(chunk), FixedState::default());
    let hash_column = |(index, values): (usize, &Values)| {
        let label_hashes: Vec<u64> = values.labels.levels.iter().map(|label| state.hash_one(label)).collect();
        let add_cell =
            |sum: u64, (bits, key): (u64, &u64)| sum.wrapping_add((bits ^ (bits >> 32)).wrapping_mul(key | 1));
        let numbers = values.numbers.iter().map(|number| number.to_bits());
        let sum = if label_hashes.is_empty() {
            numbers.zip(&row_keys).fold(0, add_cell)
        } else {
            let cells = numbers
                .enumerate()
                .map(|(row, bits)| values.labels.get_code(row).map_or(bits, |code| label_hashes[code]));
            cells.zip(&row_keys).fold(0, add_cell)
        };
        sum.wrapping_mul(state.hash_one(index) | 1)
    };
    chunk.columns.iter().enumerate().map(hash_column).fold(0, u64::wrapping_add)
}

/// As [`compute_checksum`] without the positions, for parts of a table whose rows may be shuffled between passes.
pub(super) fn compute_unordered_checksum(chunk: &Chunk) -> u64 {
    let hash_column = |(index, values): (usize, &Values)| {
        let state = FixedState::with_seed(index as u64);
        let hash_cell = |row: usize| match values.labels.get(row) {
            Some(label) => state.hash_one(label),
            None => state.hash_one(values.numbers[row].to_bits()),
        };
        (0..chunk.len()).map(hash_cell).fold(0, u64::wrapping_add)
    };
    chunk.columns.iter().enumerate().map(hash_column).fold(0, u64::wrapping_add)
}

/// Such as `3 in x, 1 in y`.
pub(super) fn list_missing_counts(columns: &[ColumnSpec], counts: impl Iterator<Item = u64>) -> String {
    let mut causes = columns.iter().zip(counts).filter(|pair| pair.1 > 0);
    let listed: Vec<String> =
        causes.by_ref().take(8).map(|(column, count)| format!("{count} in {}", column.name)).collect();
    listed.join(", ") + if causes.next().is_some() { " and more" } else { "" }
}

/// The notice of incomplete rows, if there are any. `counts` are the missing values in each column.
pub(super) fn describe_dropped_rows(
    row_count: u64,
    columns: &[ColumnSpec],
    counts: impl Iterator<Item = u64>,
) -> Option<String> {
    let (rows, verb) = (format_count(row_count, "row"), if row_count == 1 { "misses" } else { "miss" });
    (row_count > 0).then(|| format!("dropped {rows} that {verb} a value ({})", list_missing_counts(columns, counts)))
}
