use std::path::Path;

use laneproof_driver::check::{Checker, Compiler};
use laneproof_driver::clang::DeviceJob;

use crate::args::{Depth, Effort, Selection};
use crate::ordered::in_order;
use crate::report::{Reporter, Reports, Source};
use crate::status::{Error, Status};

const EXAMPLES: &str = "\
Each source is compiled once for each GPU, by the command's own clang. None of the command's
outputs is written, and the host's code is not compiled.

Examples:
  laneproof cc -- hipcc -O3 --offload-arch=gfx942 -c kernel.hip
  laneproof cc --pass prologepilog -- clang -O2 --target=amdgcn-amd-amdhsa -mcpu=gfx1100 -c kernel.cl";

/// Check the device code of a clang or hipcc command line
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The compiler and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<String>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    effort: Effort,
    #[command(flatten)]
    depth: Depth,
    #[command(flatten)]
    reports: Reports,
}

pub(crate) fn run(args: Args) -> Result<Status, Error> {
    let mut checker = Checker::new(Compiler::Engine);
    args.selection.apply(&mut checker);
    args.effort.apply(&mut checker)?;
    args.depth.apply(&mut checker)?;
    let jobs = DeviceJob::all(&args.command, args.effort.llc_timeout)?;
    let source = Source::Command(args.command);
    let mut reporter = Reporter::new(args.reports, &mut checker, source, jobs.len())?;
    in_order(
        &jobs,
        |job| (job.source().to_owned(), checker.check_device_job(job)),
        // Of several sources, some may have no device code.
        |(source, checked)| reporter.add(Path::new(&source), checked, jobs.len() > 1),
    );
    reporter.finish()
}
