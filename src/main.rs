//! The `laneproof` command.

mod args;
mod commands;
mod ordered;
mod report;
mod status;

use std::process::ExitCode;
use std::thread::JoinHandle;

use clap::{CommandFactory, FromArgMatches, Parser};

use commands::Command;
use status::Status;

/// Proofs make many small allocations, and the system's allocator takes a seventh of their time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const AFTER_HELP: &str = "\
Examples:
  laneproof check kernel.ll --llc llc --mcpu gfx942    which pass broke this kernel?
  laneproof cc -- hipcc -O3 -c kernel.hip              the same, on a real command line
  laneproof check test.mir --llc build/bin/llc         are the test's RUN lines compiled right?
  laneproof verify before.mir after.mir --pass prologepilog
  laneproof fuzz --llc llc --time 60

Exit status:
  0 all is well, 1 refuted or crashed, 2 bad usage or input, 3 unknown";

/// Proves that AMDGPU machine passes keep every lane's value, or shows a counterexample.
#[derive(Parser)]
#[command(name = "laneproof", after_help = AFTER_HELP, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    let version = format!(
        "{} (Z3 {})",
        env!("CARGO_PKG_VERSION"),
        laneproof_verifier::z3_version().trim_start_matches("Z3 ")
    );
    let matches = Cli::command().version(version).get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    // The main thread's stack is too small for the verifier, and its size is not ours to choose.
    let command = std::thread::Builder::new()
        .stack_size(args::STACK_BYTES)
        .spawn(|| cli.command.run());
    let status = match command.map(JoinHandle::join) {
        Ok(Ok(result)) => result,
        Ok(Err(panic)) => std::panic::resume_unwind(panic),
        Err(error) => Err(error.into()),
    };
    status
        .inspect_err(|error| report::error(error))
        .unwrap_or(Status::BadInput)
        .into()
}
