//! Reads the parts of a table as one sequence of batches of chunks.

use rayon::prelude::*;

use super::part::Part;
use super::{Chunk, Reader};
use crate::Result;

/// Small files are read together up to this many bytes, so that each core has one to work on.
const BATCH_BYTES: u64 = 1 << 23;
/// What a file costs however short it is.
const MIN_FILE_BYTES: u64 = 1 << 14;

/// How many of the first parts fit in one batch.
fn count_small(parts: &[Part]) -> usize {
    let take = |capacity: &mut u64, part: &Part| {
        capacity.checked_sub(part.byte_count?.max(MIN_FILE_BYTES)).map(|left| *capacity = left)
    };
    parts.iter().scan(BATCH_BYTES, take).count()
}

fn read_to_end(mut read: Reader<'_>) -> Result<Vec<Chunk>> {
    let mut chunks = Vec::new();
    loop {
        match read()?.0 {
            batch if batch.is_empty() => return Ok(chunks),
            batch => chunks.extend(batch),
        }
    }
}

pub(super) fn make_reader<'a>(
    parts: &'a [Part],
    open: impl Fn(&'a Part) -> Result<Reader<'a>> + Send + Sync + 'a,
) -> Reader<'a> {
    let (mut started, mut current) = (0, None::<Reader<'a>>);
    Box::new(move || {
        loop {
            let (batch, fraction) = match (&mut current, count_small(&parts[started..])) {
                (Some(read), _) => read()?,
                (None, _) if started == parts.len() => return Ok((Vec::new(), 1.0)),
                (None, 0 | 1) => {
                    started += 1;
                    current.insert(open(&parts[started - 1])?)()?
                }
                (None, count) => {
                    let read = |part| read_to_end(open(part)?);
                    let batches: Vec<Result<_>> = parts[started..][..count].par_iter().map(read).collect();
                    started += count;
                    (batches.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect(), 1.0)
                }
            };
            if !batch.is_empty() {
                return Ok((batch, ((started - 1) as f64 + fraction) / parts.len() as f64));
            }
            current = None;
        }
    })
}
