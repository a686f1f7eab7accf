//! One module per command.

mod cc;
mod check;
mod completions;
mod corpus;
mod fuzz;
mod llc;
mod opt;
mod reduce;
mod replay;
mod report;
mod run;
mod summary;
mod verify;

use laneproof_driver::llc::exit_with_children;

use crate::status::{Error, Status};

/// The exit status after Ctrl-C or SIGTERM.
const INTERRUPTED: i32 = 130;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Check(check::Args),
    Cc(cc::Args),
    Verify(verify::Args),
    Opt(opt::Args),
    Fuzz(fuzz::Args),
    Reduce(reduce::Args),
    Report(report::Args),
    Replay(replay::Args),
    Corpus(corpus::Args),
    Run(run::Args),
    Llc(llc::Args),
    Summary(summary::Args),
    Completions(completions::Args),
}

impl Command {
    pub(crate) fn run(self) -> Result<Status, Error> {
        // A campaign finishes its reductions first, and the stand-in ends as llc would.
        if !matches!(self, Self::Fuzz(_) | Self::Llc(_)) {
            ctrlc::set_handler(|| exit_with_children(INTERRUPTED))?;
        }
        match self {
            Self::Check(args) => check::run(args),
            Self::Cc(args) => cc::run(args),
            Self::Verify(args) => verify::run(args),
            Self::Opt(args) => opt::run(args),
            Self::Fuzz(args) => fuzz::run(args),
            Self::Reduce(args) => reduce::run(args),
            Self::Report(args) => report::run(args),
            Self::Replay(args) => replay::run(args),
            Self::Corpus(args) => corpus::run(args),
            Self::Run(args) => run::run(args),
            Self::Llc(args) => llc::run(args),
            Self::Summary(args) => summary::run(args),
            Self::Completions(args) => completions::run(args),
        }
    }
}
