use std::path::{Path, PathBuf};

use laneproof_driver::check::{Compiler, Input};

use crate::args::{Depth, Effort, Target};
use crate::report::{Reporter, Reports, Source};
use crate::status::{Error, Status};

const EXAMPLES: &str = "\
For a pair, --pass only selects the contract: what the output must do that the input need not,
such as saving registers. Without it, the RUN line of BEFORE gives the passes and the target.

Examples:
  llc -mcpu=gfx90a kernel.ll -stop-before=prologepilog -o before.mir
  llc -mcpu=gfx90a kernel.ll -stop-after=prologepilog -o after.mir
  laneproof verify before.mir after.mir --pass prologepilog

  llc -mcpu=gfx90a kernel.ll -print-changed 2> passes.log
  laneproof verify passes.log --mcpu gfx90a";

/// Verify a pair of MIR files, or each step of a saved log, that any compiler made
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The MIR before the passes, or the output of -print-changed or -print-after-all; - is standard input
    #[arg(value_name = "BEFORE|LOG")]
    before: PathBuf,
    /// The MIR after them, or - for standard input. Functions pair by name
    after: Option<PathBuf>,
    /// The MIR that the log's compilation ended with, which has the headers that a log lacks
    #[arg(long, value_name = "FILE", conflicts_with = "after")]
    final_mir: Option<PathBuf>,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    effort: Effort,
    #[command(flatten)]
    depth: Depth,
    #[command(flatten)]
    reports: Reports,
}

pub(crate) fn run(args: Args) -> Result<Status, Error> {
    let second = args.after.as_deref().or(args.final_mir.as_deref());
    if args.before.as_os_str() == "-" && second == Some(Path::new("-")) {
        return Err("only one of the two files can be standard input".into());
    }
    let mut checker = args.target.checker(Compiler::Engine, &[])?;
    args.depth.apply(&mut checker)?;
    args.effort.apply(&mut checker)?;
    let name = |path: &Path| path.display().to_string();
    let source = match &args.after {
        Some(after) => Source::Output(name(after)),
        None => Source::Log(second.map(name)),
    };
    let mut reporter = Reporter::new(args.reports, &mut checker, source, 1)?;
    let checked = match &args.after {
        Some(after) => Input::read(&args.before)
            .and_then(|before| checker.verify(&before, &Input::read(after)?)),
        None => checker.verify_log(&args.before, second),
    };
    reporter.add(&args.before, checked, false);
    reporter.finish()
}
