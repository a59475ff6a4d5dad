//! The `leastsq` command: arguments in, output out.

mod arguments;
mod commands;
mod csv;
mod output;
mod output_files;
mod progress;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::Parser;
use leastsq::{GuardedAllocator, tables};
use leastsq_report::printable;
use peak_alloc::PeakAlloc;

/// Counts bytes, so that `compare` can tell what each solver holds.
#[global_allocator]
static ALLOCATOR: GuardedAllocator<PeakAlloc> = GuardedAllocator { inner: PeakAlloc, on_failure: exit_out_of_memory };

/// Reports a failed allocation like any other error. Formatting it allocates nothing.
extern "C" fn exit_out_of_memory(byte_count: usize) {
    // The lock is never released, so of several threads that fail only one reports.
    let mut stderr = std::io::stderr().lock();
    let _ = writeln!(stderr, "error: {}", leastsq::Error::OutOfMemory { byte_count });
    std::process::exit(1);
}

const EXAMPLES: &str = "Examples:
  leastsq fit examples/penguins.csv 'body_mass_g ~ flipper_length_mm + species'
  leastsq check examples/engel.csv 'foodexp ~ income' --report check.html
  leastsq cv examples/diabetes.csv 'target ~ .' --save model.json
  leastsq score model.json examples/diabetes.csv

Exit status: 0 done, 1 bad data or an unsupported request, 2 bad usage, 3 the solver could not reach its accuracy.";

/// Linear regression on tables: fast, accurate, and never silently wrong
#[derive(Parser)]
#[command(name = "leastsq", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    let Err(error) = Cli::parse().command.run() else { return ExitCode::SUCCESS };
    // A reader such as `head` that has seen enough is no fault.
    if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    progress::clear();
    let message = format!("{error:#}");
    let lines: Vec<_> = message.split('\n').map(printable).collect();
    let _ = writeln!(std::io::stderr(), "error: {}", lines.join("\n"));
    let of_fit = match error.downcast_ref() {
        Some(tables::Error::Fit(error)) => Some(error),
        _ => error.downcast_ref::<leastsq::Error>(),
    };
    ExitCode::from(match of_fit {
        Some(error) if error.is_inaccuracy() => 3,
        _ if error.is::<arguments::Usage>() => 2,
        _ => 1,
    })
}
