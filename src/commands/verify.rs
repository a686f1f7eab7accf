use std::path::PathBuf;

use laneproof_driver::check::{Compiler, Input};

use crate::args::{Effort, Target};
use crate::report::{Origin, Reporter, Reports};
use crate::status::{Error, Status};

const EXAMPLES: &str = "\
--pass only selects the contract: what the output must do that the input need not, such as
saving registers. Without it, the RUN line of BEFORE gives the passes and the target.

Example:
  llc -mcpu=gfx90a kernel.ll -stop-before=prologepilog -o before.mir
  llc -mcpu=gfx90a kernel.ll -stop-after=prologepilog -o after.mir
  laneproof verify before.mir after.mir --pass prologepilog";

/// Verify a pair of MIR files that any compiler made
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The MIR before the passes, or - for standard input
    before: PathBuf,
    /// The MIR after them, or - for standard input. Functions pair by name
    after: PathBuf,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    effort: Effort,
    #[command(flatten)]
    reports: Reports,
}

pub(crate) fn run(args: Args) -> Result<Status, Error> {
    if args.before.as_os_str() == "-" && args.after.as_os_str() == "-" {
        return Err("only one of the two files can be standard input".into());
    }
    let mut checker = args.target.checker(Compiler::Engine, &[])?;
    checker.keeps_proved_pairs = args.reports.save_proved;
    args.effort.apply(&mut checker)?;
    let origin = Origin::of(&checker).with_output(&args.after);
    let mut reporter = Reporter::new(args.reports, origin, 1)?;
    let checked = Input::read(&args.before)
        .and_then(|before| checker.verify(&before, &Input::read(&args.after)?));
    reporter.add(&args.before, checked, false);
    reporter.finish()
}
