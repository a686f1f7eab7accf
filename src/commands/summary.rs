use std::path::PathBuf;

use crate::report::summarize;
use crate::status::{Error, Status};

const EXAMPLES: &str = "\
The exit status is the one that `check` would have for the same verdicts.

Examples:
  llvm-lit -Dllc=\"laneproof llc --llc $PWD/bin/llc --log $PWD/lanes.jsonl --\" test/CodeGen/AMDGPU
  laneproof summary lanes.jsonl";

/// Report on the log of `laneproof llc`, with one failure of each cause
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The log
    #[arg(env = "LANEPROOF_LOG", default_value = "laneproof.jsonl")]
    log: PathBuf,
}

pub(crate) fn run(args: Args) -> Result<Status, Error> {
    summarize(&args.log)
}
