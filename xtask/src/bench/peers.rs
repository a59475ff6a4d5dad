//! Runs the Python peers in their own environment.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use leastsq::Coefficients;
use leastsq::lab::Data;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::root;

pub struct Peers {
    python: PathBuf,
}

/// One peer's result, as `peers/timing.py` prints it.
#[derive(Deserialize)]
pub struct Timing {
    pub name: String,
    pub seconds: Option<f64>,
    /// One for each fit that it made.
    pub fits: Vec<Coefficients>,
    pub note: String,
}

pub fn run_to_end(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.stderr(Stdio::inherit()).output().with_context(|| format!("could not start {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok(output.stdout)
}

impl Peers {
    pub fn install() -> Result<Self> {
        let folder = root().join("target/peers");
        let python = folder.join(if cfg!(windows) { "Scripts/python" } else { "bin/python" });
        if !folder.exists() {
            run_to_end(Command::new("python3").args(["-m", "venv"]).arg(&folder))?;
        }
        run_to_end(
            Command::new(&python)
                .args(["-m", "pip", "install", "--quiet", "-r"])
                .arg(root().join("xtask/peers/requirements.txt")),
        )?;
        Ok(Self { python })
    }

    /// Builds this checkout's Python package into the environment.
    pub fn install_leastsq(&self) -> Result<()> {
        run_to_end(Command::new(&self.python).args(["-m", "pip", "install", "--quiet"]).arg(root())).map(drop)
    }

    /// Runs `peers/SCRIPT.py` on a job. BLAS settings that would slow the peers are taken out of its environment.
    pub fn run(&self, script: &str, job: &Value) -> Result<Vec<Timing>> {
        let mut command = Command::new(&self.python);
        command.arg(root().join(format!("xtask/peers/{script}.py"))).arg(job.to_string());
        let output = run_to_end(command.env_remove("OPENBLAS_CORETYPE").env_remove("OPENBLAS_L2_SIZE"))?;
        Ok(serde_json::from_slice(output.trim_ascii_end().rsplit(|&byte| byte == b'\n').next().unwrap_or_default())?)
    }

    /// As [`Peers::run`], with the arrays in files that the job names.
    pub fn run_on(&self, script: &str, data: &Data, mut job: Value) -> Result<Vec<Timing>> {
        let folder = tempfile::tempdir()?;
        let write = |name: &str, values: Option<&[f64]>| {
            std::fs::write(folder.path().join(name), bytemuck::cast_slice(values.unwrap_or_default()))
        };
        write("x", data.x.as_slice_memory_order())?;
        write("y", data.y.as_slice())?;
        let order = if data.x.is_standard_layout() { "C" } else { "F" };
        job["data"] = json!({ "folder": Path::new(folder.path()), "shape": data.x.shape(), "order": order });
        self.run(script, &job)
    }
}
