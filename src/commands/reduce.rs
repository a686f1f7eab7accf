use std::path::PathBuf;

use laneproof_engine::Stats;
use laneproof_harness::campaign::{Finding, Oracle};
use laneproof_harness::check::{Input, Severity};

use crate::args::Compilation;
use crate::report::{note, write_file};
use crate::status::{Error, Status};

const EXAMPLES: &str = "\
Examples:
  laneproof reduce big.mir --llc llc -o small.mir
  llvm-reduce kernel.ll --test laneproof --test-arg=reduce --test-arg=--interesting \\
      --test-arg=--llc=llc --test-arg=--mcpu=gfx942";

/// Shrink a failing function to a small lit test that fails the same way
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A MIR file, or - for standard input
    #[arg(value_name = "FILE")]
    file: PathBuf,
    /// Where to write the test
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// Act as llvm-reduce's test: shrink nothing, and exit with 0 only if FILE (MIR or IR) fails
    #[arg(long, conflicts_with = "output")]
    interesting: bool,
    #[command(flatten)]
    compilation: Compilation,
}

pub(crate) fn run(args: Args) -> Result<Status, Error> {
    let mut checker = args.compilation.start(None)?;
    // In a large function, random states show a failure long before the prover gives up.
    (checker.options.states, checker.options.shrink) = (8, false);
    let input = Input::read(&args.file)?;
    if !args.interesting && input.mir().is_err() {
        let advice = "Give `reduce --interesting` to llvm-reduce, or take the MIR with `check --save-pairs DIR`";
        return Err(format!("{} is LLVM IR. {advice}", input.name()).into());
    }
    let checked = checker.check(&input)?;
    let failure = checked
        .outcomes
        .iter()
        .find(|outcome| outcome.severity() == Severity::Wrong);
    if args.interesting {
        return Ok(if failure.is_some() {
            Status::Success
        } else {
            Status::Failure
        });
    }
    let does_not_fail = || {
        format!(
            "{} does not fail with {}, so there is nothing to reduce",
            input.name(),
            checker.compiler.name()
        )
    };
    let failure = failure.ok_or_else(does_not_fail)?;

    let mut oracle = Oracle::new(checker.compiler.clone());
    oracle.options = checker.options.clone();

    let config = &failure.config;
    let mut loader = checker.clone();
    loader.explicit = config.clone();
    let (module, _) = loader.load(&input)?;
    let function = module
        .function(&failure.function)
        .ok_or_else(does_not_fail)?;
    let trial = oracle.try_one(function.clone(), config, &mut Stats::default())?;
    if !trial.is_failure() {
        return Err(format!(
            "`{}` fails only with the file's LLVM IR, which the reducer drops",
            function.name
        )
        .into());
    }
    let reduced = oracle.reduce(&[trial], config)?.swap_remove(0);
    let [before, after] = [function, &reduced.input].map(|function| function.instrs().count());
    write_file(
        &args.output,
        &Finding::new(&oracle, config, reduced)
            .entry(&[])?
            .to_string(),
    )?;
    note(&format_args!(
        "reduced `{}` from {before} to {after} instructions",
        function.name
    ));
    Ok(Status::Success)
}
