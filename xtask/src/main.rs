//! `cargo xtask`: checks and benchmarks for the workspace.

mod bench;
mod check_simd;
mod verify;

use std::path::Path;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: peak_alloc::PeakAlloc = peak_alloc::PeakAlloc;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Hold every solver to its stated accuracy, against exact arithmetic
    Verify(verify::Verify),
    /// Time leastsq beside its peers, and print the tables as Markdown
    Bench(bench::Bench),
    /// Fail if an AVX2 or AVX-512 kernel calls arithmetic that was compiled without its instruction set
    CheckSimd(check_simd::CheckSimd),
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the workspace")
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Verify(verify) => verify.run(),
        Task::Bench(bench) => bench.run(),
        Task::CheckSimd(check) => check.run(),
    }
}
