//! The files under a directory, with the columns that `key=value` directory names give them.

use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use walkdir::{DirEntry, WalkDir};

use crate::{Error, Result};

/// What Hive, Spark and Arrow write for a null key.
const NULL_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";

/// Column names, each with the one value that it has in a file. An empty value is missing.
pub(super) type PartitionValues = Vec<(String, String)>;

/// Writers put markers, checksums and unfinished files under such names.
fn is_hidden(entry: &DirEntry) -> bool {
    let name = entry.file_name().as_encoded_bytes();
    entry.depth() > 0 && (name.starts_with(b".") || (name.starts_with(b"_") && !name.contains(&b'=')))
}

fn parse_partition_values(directory: &Path) -> PartitionValues {
    let decode = |text: &str| percent_decode_str(text).decode_utf8().map_or_else(|_| text.to_owned(), String::from);
    let pairs = directory.iter().filter_map(|name| name.to_str()?.split_once('='));
    pairs.map(|(key, value)| (decode(key), if value == NULL_VALUE { String::new() } else { decode(value) })).collect()
}

/// `path` itself, or if it is a directory, its files in sorted order.
pub(super) fn list_files(path: &Path) -> Result<Vec<(PathBuf, PartitionValues)>> {
    if !path.is_dir() {
        return Ok(vec![(path.to_owned(), Vec::new())]);
    }
    let (name, mut files) = (path.display().to_string(), Vec::new());
    let entries = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    for entry in entries.filter_entry(|entry| !is_hidden(entry)) {
        let entry = entry.map_err(|error| Error::file(&name, error))?;
        if entry.file_type().is_file() {
            let directory = entry.path().parent().and_then(|parent| parent.strip_prefix(path).ok());
            files.push((entry.path().to_owned(), directory.map(parse_partition_values).unwrap_or_default()));
        }
    }
    if files.is_empty() { Err(Error::file(&name, "the directory has no files; name one that has")) } else { Ok(files) }
}
