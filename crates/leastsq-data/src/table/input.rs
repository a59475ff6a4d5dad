//! Bytes that can be read more than once: a file, or an unnamed copy of a stream.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use super::text;

pub(super) enum Input {
    /// Opened for each pass, as a table may have more files than a process may keep open.
    Path(PathBuf),
    /// A file with no name, which the system removes however the process ends.
    Unnamed(FileCursor),
}

impl Input {
    /// `-` is standard input. A stream is copied, since some fits read the rows twice.
    pub fn from_path(path: &Path) -> io::Result<Self> {
        let mut stream: Box<dyn Read> = match path {
            _ if path == Path::new("-") => Box::new(io::stdin()),
            _ if path.metadata()?.is_file() => return Ok(Self::Path(path.to_owned())),
            _ => Box::new(File::open(path)?),
        };
        let (mut prefix, mut copy) = (Vec::new(), tempfile::tempfile()?);
        stream.by_ref().take(4096).read_to_end(&mut prefix)?;
        if prefix.len() == 4096 && prefix.iter().all(|&byte| byte == 0) {
            return Err(io::Error::other(text::NOT_A_TABLE));
        }
        io::copy(&mut prefix.as_slice().chain(stream), &mut copy)?;
        Ok(Self::Unnamed(FileCursor::new(copy)?))
    }

    pub fn open(&self) -> io::Result<FileCursor> {
        match self {
            Self::Path(path) => FileCursor::new(File::open(path)?),
            Self::Unnamed(cursor) => Ok(cursor.clone()),
        }
    }
}

/// A position in an open file. Clones move independently, which duplicated descriptors do not.
#[derive(Clone)]
pub(super) struct FileCursor {
    file: Arc<Mutex<File>>,
    pub position: u64,
    pub byte_count: u64,
}

impl FileCursor {
    pub fn new(file: File) -> io::Result<Self> {
        Ok(Self { byte_count: file.metadata()?.len(), file: Arc::new(Mutex::new(file)), position: 0 })
    }

    /// Where the latest read by any clone ended.
    pub fn get_last_read_end(&self) -> io::Result<u64> {
        self.file.lock().unwrap_or_else(PoisonError::into_inner).stream_position()
    }

    /// Up to `max_len` bytes from the position, which does not move.
    pub fn peek(&self, max_len: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(max_len.min(self.byte_count as usize));
        self.clone().take(max_len as u64).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

impl Read for FileCursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.position))?;
        file.read(buffer).inspect(|&count| self.position += count as u64)
    }
}

impl Seek for FileCursor {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = match target {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
            SeekFrom::End(offset) => self.byte_count.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
