use std::path::PathBuf;

use laneproof_driver::check::{Compiler, Input, read_text};
use laneproof_verifier::{Ending, RunOptions, WaveState};

use crate::args::Target;
use crate::report::{self, trace};
use crate::status::{Error, Status};

const EXAMPLES: &str = "\
A seed stands for a whole wave state: the registers, EXEC, and what loads and calls return.

Examples:
  laneproof run test.mir --seed 7 --trace
  laneproof run test.mir --seed 7 --save-state state.json
  laneproof run pairs/NAME.after.mir --state pairs/NAME.state.json --trace --lane 3";

/// Interpret functions on a random or saved wave state
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A MIR file, or - for standard input
    file: PathBuf,
    /// Selects a random wave state
    #[arg(long, value_name = "N", default_value_t = 0, conflicts_with = "state")]
    seed: u64,
    /// A wave state from --save-state or --save-pairs
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    /// Write the wave state as JSON, to edit or to run again
    #[arg(long, value_name = "FILE")]
    save_state: Option<PathBuf>,
    /// Show what each instruction writes
    #[arg(long)]
    trace: bool,
    /// Show only this lane of vector registers
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(..64))]
    lane: Option<u8>,
    /// Stop after about this many instructions
    #[arg(long, value_name = "N", default_value_t = 100_000)]
    max_steps: u64,
    /// Print one JSON object per function, with every lane
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: Target,
}

pub(crate) fn run(args: Args) -> Result<Status, Error> {
    let checker = args.target.checker(Compiler::Engine, &[])?;
    let input = Input::read(&args.file)?;
    let (module, _) = checker.load(&input)?;
    let state = match &args.state {
        Some(path) => serde_json::from_str(&read_text(path)?)
            .map_err(|error| format!("{} is no wave state: {error}", path.display()))?,
        None => WaveState::new(args.seed),
    };
    if let Some(path) = &args.save_state {
        report::prepare_report(path, b'{')?;
        report::write_state(path, &state)?;
    }
    let mut how = RunOptions::default();
    (how.trace, how.max_steps) = (args.trace, args.max_steps);

    let mut status = Status::Success;
    for function in module
        .functions
        .iter()
        .filter(|function| checker.wants(&function.name))
    {
        let place = format!("{}: function `{}`", input.name(), function.name);
        function
            .check_shape()
            .map_err(|error| format!("{place}: {error}"))?;
        let run = match laneproof_verifier::run(function, &state, how) {
            Ok(run) => run,
            Err(unknown) => {
                report::error(&format!("{place}: {unknown}"));
                status = Status::Unknown;
                continue;
            }
        };
        report::print(&if args.json {
            trace::json(input.name(), function, &run)
        } else {
            trace::text(input.name(), function, &run, args.lane.map(usize::from))
        })?;
        if run.ending == Ending::OutOfSteps {
            status = Status::Unknown;
        }
    }
    Ok(status)
}
