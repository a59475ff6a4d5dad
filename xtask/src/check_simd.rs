//! Finds SIMD kernels whose arithmetic lost its target features.
//!
//! A closure that is not inlined into pulp's `vectorize` compiles to SSE2, with a function call for each fused
//! multiply-add. The check reads the x86-64 disassembly, so it covers AVX-512 on a processor without it.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Args;

#[derive(Args)]
pub struct CheckSimd {
    /// An optimised executable. By default, the release build of xtask, which links every kernel
    executable: Option<PathBuf>,
}

#[derive(Default)]
struct Function<'a> {
    name: &'a str,
    callee_addresses: Vec<u64>,
    has_sse_arithmetic: bool,
    has_avx: bool,
}

impl Function<'_> {
    fn is_kernel(&self) -> bool {
        ["V3", "V4"].iter().any(|isa| self.name.contains(isa)) && self.name.contains("::vectorize")
    }

    fn lacks_target_features(&self) -> bool {
        (self.has_sse_arithmetic && !self.has_avx) || self.name.contains("core_arch")
    }
}

fn parse_address(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim(), 16).ok()
}

/// The functions in the output of `objdump`, by address.
fn parse_functions(disassembly: &str) -> HashMap<u64, Function<'_>> {
    let parse_block = |block| {
        let mut lines = str::lines(block);
        let (address, name) = lines.next()?.strip_suffix(">:")?.split_once(" <")?;
        let mut function = Function { name, ..Function::default() };
        for (_, instruction) in lines.filter_map(|line| line.split_once('\t')) {
            let (mnemonic, operands) = instruction.split_once(' ').unwrap_or((instruction, ""));
            function.has_avx |= mnemonic.starts_with('v');
            function.has_sse_arithmetic |=
                matches!(mnemonic.split_at_checked(3), Some(("add" | "sub" | "mul", "ss" | "sd" | "ps" | "pd")));
            if matches!(mnemonic, "call" | "jmp") {
                function.callee_addresses.extend(operands.split(" <").next().and_then(parse_address));
            }
        }
        Some((parse_address(address)?, function))
    };
    disassembly.split("\n\n").filter_map(parse_block).collect()
}

/// The number of kernels, and the names of their callees that lack target features.
fn find_unvectorized_callees(disassembly: &str) -> (usize, BTreeSet<&str>) {
    let functions = parse_functions(disassembly);
    let kernels = functions.values().filter(|function| function.is_kernel());
    let callees =
        kernels.clone().flat_map(|kernel| &kernel.callee_addresses).filter_map(|address| functions.get(address));
    (kernels.count(), callees.filter(|callee| callee.lacks_target_features()).map(|callee| callee.name).collect())
}

impl CheckSimd {
    pub fn run(self) -> Result<()> {
        let executable = self.executable.map_or_else(std::env::current_exe, Ok)?;
        let output = Command::new("objdump")
            .args(["--disassemble", "--demangle", "--no-show-raw-insn"])
            .arg(&executable)
            .output()
            .context("cannot run objdump; install binutils")?;
        ensure!(output.status.success(), "objdump failed: {}", String::from_utf8_lossy(&output.stderr));
        let disassembly = String::from_utf8_lossy(&output.stdout);
        let (kernel_count, callees) = find_unvectorized_callees(&disassembly);
        ensure!(kernel_count > 0, "{} has no AVX kernels; give an x86-64 build with symbols", executable.display());
        ensure!(
            callees.is_empty(),
            "kernels call these without target features; mark each #[inline(always)]: {callees:#?}"
        );
        println!("all {kernel_count} kernels keep their instruction set");
        Ok(())
    }
}

#[test]
fn reports_only_sse_callees_of_kernels() {
    let disassembly = "\
0010 <<pulp::x86::v4::V4>::vectorize::imp>:
  10:\tcall   20 <sse_closure>
  15:\tjmp    30 <avx_helper>

0020 <sse_closure>:
  20:\tmulsd  %xmm1,%xmm0

0030 <avx_helper>:
  30:\tvmulpd %ymm1,%ymm0,%ymm0

0040 <scalar_code>:
  40:\taddsd  %xmm1,%xmm0
";
    assert_eq!(find_unvectorized_callees(disassembly), (1, BTreeSet::from(["sse_closure"])));
}
