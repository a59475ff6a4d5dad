//! Output files: written whole or not at all, and never over something that would be lost.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::Args;
use leastsq::tables::{OutputKind, check_replaceable, resolve, write_whole};

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct Overwrite {
    /// Let an output replace a file of another kind
    #[arg(long)]
    force: bool,
}

impl Overwrite {
    pub fn check_replaceable(&self, path: &Path, kind: &OutputKind) -> Result<()> {
        check_replaceable(path, kind, self.force).with_context(|| format!("cannot write {}", path.display()))
    }

    /// Refuses, before any work, outputs that would replace an input, each other or a file of another kind.
    pub fn check_paths<'a>(
        &self,
        inputs: impl IntoIterator<Item = &'a PathBuf>,
        outputs: &[(&Option<PathBuf>, OutputKind)],
    ) -> Result<()> {
        if outputs.iter().all(|(path, _)| path.is_none()) {
            return Ok(());
        }
        let inputs =
            inputs.into_iter().map(|input| if input == Path::new("-") { Path::new("/dev/stdin") } else { input });
        let mut taken: Vec<PathBuf> = inputs.filter_map(|input| input.canonicalize().ok()).collect();
        for (path, kind) in outputs.iter().filter_map(|(path, kind)| Some((path.as_ref()?, kind))) {
            let name = path.display();
            let file = resolve(path).with_context(|| format!("cannot write {name}; make its folder first"))?;
            if file.is_dir() {
                bail!("cannot write {name}: it is a folder; name a file");
            } else if taken.contains(&file) && (file.is_file() || !file.exists()) {
                bail!(
                    "cannot write {name}: it is also an input or another output, which would be lost; choose another name"
                );
            } else if taken.iter().any(|input| file.starts_with(input) && *input != file) {
                bail!("cannot write {name}: it would be part of an input directory's table; write it elsewhere");
            }
            self.check_replaceable(path, kind)?;
            taken.push(file);
        }
        Ok(())
    }
}

pub fn save(path: &Path, text: &str) -> Result<()> {
    write_file(path, |file| Ok(file.write_all(text.as_bytes())?))
}

/// A reader such as `head` that closes its pipe has seen enough, and the other outputs are still written.
pub fn write_file(path: &Path, fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>) -> Result<()> {
    write_whole(path, fill).or_else(|error| match error.downcast_ref::<io::Error>().map(io::Error::kind) {
        Some(ErrorKind::BrokenPipe) => Ok(()),
        Some(_) => Err(error.context(format!("cannot write {}", path.display()))),
        None => Err(error),
    })
}
