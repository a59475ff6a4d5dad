//! Files that are written whole or not at all, and only over their own kind.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;

/// How much of an existing file is read to tell its kind. A covariance matrix of 100,000 columns has a header this long.
const MAX_PREFIX_BYTES: u64 = 1 << 23;

/// What an output holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum OutputKind {
    /// A saved model.
    Model,
    /// A covariance matrix as CSV.
    Covariance,
    /// Predictions as CSV or JSON.
    Predictions {
        /// The model's input columns. A file of `row` and one of them is data.
        inputs: Vec<String>,
    },
    /// Any other file, known by how it starts.
    Prefixed {
        /// Such as "a report", for messages.
        description: &'static str,
        /// Its first bytes.
        prefix: String,
    },
}

impl OutputKind {
    fn get_description(&self) -> &'static str {
        match self {
            Self::Model => "a saved model",
            Self::Covariance => "a covariance matrix",
            Self::Predictions { .. } => "a file of predictions",
            Self::Prefixed { description, .. } => description,
        }
    }

    fn matches(&self, start: &[u8]) -> bool {
        let mut records = csv::ReaderBuilder::new().has_headers(false).from_reader(start).into_records().flatten();
        let mut read_record = || Vec::from_iter(records.next().iter().flatten().map(str::to_owned));
        let compact: Vec<u8> = start.iter().take(1 << 12).copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
        match self {
            Self::Model => compact.starts_with(br#"{"format":"leastsq-model""#),
            Self::Covariance => {
                let (header, first_row) = (read_record(), read_record());
                header.len() > 1 && header[0] == "name" && first_row.first() == header.get(1)
            }
            Self::Predictions { .. } if compact.starts_with(br#"{"response":"#) => {
                compact.windows(15).any(|window| window == br#""predictions":["#)
            }
            Self::Predictions { inputs } => match &read_record()[..] {
                [first, label, rest @ ..] => {
                    let is_known = |name: &String| ["lower", "upper", "undetermined"].contains(&&name[..]);
                    let is_input = inputs.iter().any(|input| input.to_lowercase() == label.to_lowercase());
                    first == "row" && !is_input && rest.iter().all(is_known)
                }
                _ => false,
            },
            Self::Prefixed { prefix, .. } => start.starts_with(prefix.as_bytes()),
        }
    }
}

/// A device, a pipe or an open stream is written to, and not replaced.
fn is_stream(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"].iter().any(|name| path.starts_with(name))
        || path.metadata().is_ok_and(|existing| !existing.is_file())
}

/// A rename needs no permission on the file that it replaces, so that is checked here.
fn check_writable(path: &Path) -> io::Result<()> {
    let is_denied =
        || File::options().write(true).open(path).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied);
    if path.metadata().is_ok_and(|existing| existing.permissions().readonly() || is_denied()) {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "it is read-only; choose another name"));
    }
    Ok(())
}

/// Refuses to replace a read-only file, or without `force` one that is neither empty nor of this `kind`.
pub fn check_replaceable(path: &Path, kind: &OutputKind, force: bool) -> io::Result<()> {
    if is_stream(path) || !path.exists() {
        return Ok(());
    }
    check_writable(path)?;
    let mut start = Vec::new();
    if !force && File::open(path)?.take(MAX_PREFIX_BYTES).read_to_end(&mut start)? > 0 && !kind.matches(&start) {
        let reason = format!(
            "it exists and is not {}, so its content would be lost; choose another name, or pass --force",
            kind.get_description()
        );
        return Err(io::Error::new(ErrorKind::AlreadyExists, reason));
    }
    Ok(())
}

/// The file that a path leads to, which need not exist yet.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    let directory = path.parent().filter(|directory| !directory.as_os_str().is_empty()).unwrap_or(Path::new("."));
    path.canonicalize().or_else(|_| Ok(directory.canonicalize()?.join(path.file_name().unwrap_or_default())))
}

/// Writes a new file and then renames it, so that an error or a signal leaves the old one as it was.
///
/// On Linux the new file has no name until it is complete, so nothing else is left either.
pub fn write_whole<E: From<io::Error>>(
    path: &Path,
    fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<(), E>,
) -> Result<(), E> {
    let fill_and_flush = |file: &File| {
        let mut writer = BufWriter::with_capacity(1 << 16, file);
        fill(&mut writer).and_then(|()| Ok(writer.flush()?))
    };
    if is_stream(path) {
        return fill_and_flush(&File::options().append(true).open(path)?);
    }
    check_writable(path)?;
    let file = AtomicWriteFile::open(resolve(path)?)?;
    fill_and_flush(file.as_file())?;
    Ok(file.commit()?)
}
