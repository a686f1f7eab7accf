use std::path::PathBuf;

use laneproof_driver::check::{Input, find_inputs};

use crate::args::{Compilation, Depth};
use crate::ordered::in_order;
use crate::report::{Reporter, Reports, Source};
use crate::status::{Error, Status};

const EXAMPLES: &str = "\
Examples:
  laneproof check kernel.ll --llc llc --mcpu gfx942     every machine pass of llc's pipeline
  laneproof check kernel.ll --llc llc --pass greedy     register allocation alone
  laneproof check test.mir --llc llc                    each configuration in the RUN lines
  laneproof check test.mir --pass si-fold-operands      the built-in engine
  laneproof check tests/ --llc new/llc --baseline old/llc --junit report.xml
  laneproof check a.mir --llc llc --pass prologepilog -- -amdgpu-spill-vgpr-to-agpr=0";

/// Run passes on MIR or LLVM IR, and verify each
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// .mir, .ll or .bc files, folders of them, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Report only the verdicts that are worse than this other llc's
    #[arg(long, value_name = "PATH", requires = "llc")]
    baseline: Option<PathBuf>,
    #[command(flatten)]
    compilation: Compilation,
    #[command(flatten)]
    depth: Depth,
    #[command(flatten)]
    reports: Reports,
}

pub(crate) fn run(args: Args) -> Result<Status, Error> {
    let mut checker = args.compilation.start(args.baseline.as_deref())?;
    args.depth.apply(&mut checker)?;
    let files = find_inputs(&args.files)?;
    let mut reporter = Reporter::new(args.reports, &mut checker, Source::File, files.len())?;
    in_order(
        &files,
        |file| {
            (
                file.clone(),
                Input::read(file).and_then(|input| checker.check(&input)),
            )
        },
        |(file, checked)| reporter.add(&file, checked, !args.files.contains(&file)),
    );
    reporter.finish()
}
