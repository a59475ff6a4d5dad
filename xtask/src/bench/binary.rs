//! The command line, built for release, with a folder to run it in.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::Result;
use tempfile::TempDir;

use super::peers::run_to_end;
use crate::root;

pub struct Binary {
    path: PathBuf,
    folder: TempDir,
}

impl Binary {
    pub fn build() -> Result<Self> {
        run_to_end(
            Command::new(env!("CARGO")).args(["build", "--release", "--quiet", "--bin", "leastsq"]).current_dir(root()),
        )?;
        Ok(Self { path: std::env::current_exe()?.with_file_name("leastsq"), folder: tempfile::tempdir()? })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// A silent run. Spaces separate the arguments.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(&self.path);
        command.args(arguments.split(' ')).current_dir(self.folder()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }
}
