use std::path::PathBuf;

use laneproof_driver::check::{Checker, Input, Outcome, Severity};
use laneproof_engine::Stats;
use laneproof_fuzzer::campaign::Oracle;

use crate::args::Compilation;
use crate::report::{note, write_file};
use crate::status::{Error, Status};

const EXAMPLES: &str = "\
Examples:
  laneproof reduce big.mir --llc llc -o small.mir
  llvm-reduce kernel.ll --test \"$(command -v laneproof)\" --test-arg=reduce \\
      --test-arg=--interesting --test-arg=--llc=llc --test-arg=--mcpu=gfx942";

/// llvm-reduce's candidates often crash llc, so a test that took any failure would drift to a crash.
const FAILURES: [&str; 7] = [
    "refuted",
    "value",
    "annotation",
    "illegal",
    "wait",
    "hazard",
    "crashed",
];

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
    /// Act as llvm-reduce's test: shrink nothing, and exit with 0 only if FILE (MIR or IR) has this
    /// verdict or kind of refutation [default: refuted]
    #[arg(long, value_name = "FAILURE", conflicts_with = "output", value_parser = FAILURES)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "refuted")]
    interesting: Option<String>,
    #[command(flatten)]
    compilation: Compilation,
}

pub(crate) fn run(args: Args) -> Result<Status, Error> {
    let mut checker = args.compilation.start(None)?;
    // In a large function, random states show a failure long before the prover gives up.
    (checker.options.states, checker.options.shrink) = (8, false);
    let input = Input::read(&args.file)?;
    if let Some(wanted) = args.interesting.as_deref() {
        let is_wanted =
            |outcome: &Outcome| outcome.verdict() == wanted || outcome.kind() == Some(wanted);
        let is_interesting = checker.check(&input)?.outcomes.iter().any(is_wanted);
        return Ok(if is_interesting {
            Status::Success
        } else {
            Status::Failure
        });
    }
    let failure = first_failure(&checker, &input)?;

    let mut oracle = Oracle::new(checker.compiler.clone().impatient());
    oracle.options = checker.options.clone();

    let config = &failure.config;
    let mut loader = checker.clone();
    loader.explicit = config.clone();
    let (module, _) = loader.load(&input)?;
    let function = module.function(&failure.function).ok_or_else(|| {
        format!(
            "{} fails in no one function, so there is none to reduce",
            input.name()
        )
    })?;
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
        &oracle.trim(reduced, config).entry(&[])?.to_string(),
    )?;
    note(&format_args!(
        "reduced `{}` from {before} to {after} instructions",
        function.name
    ));
    Ok(Status::Success)
}

fn first_failure(checker: &Checker, input: &Input) -> Result<Outcome, Error> {
    let name = input.name();
    if input.mir().is_err() {
        let advice = "Give `reduce --interesting` to llvm-reduce, or take the MIR with `check --save-pairs DIR`";
        return Err(format!("{name} is LLVM IR. {advice}").into());
    }
    let outcomes = checker.check(input)?.outcomes.into_iter();
    // Of equals, `max_by_key` takes the last.
    let worst = outcomes.rev().max_by_key(Outcome::severity);
    match worst.filter(|outcome| outcome.severity() > Severity::Clean) {
        Some(failure) if failure.severity() == Severity::Wrong => Ok(failure),
        Some(other) => {
            let (verdict, reason) = (other.verdict(), other.reason().unwrap_or_default());
            Err(
                format!("only a failure can be reduced, and the verdict is `{verdict}`: {reason}")
                    .into(),
            )
        }
        None => {
            let compiler = checker.compiler.name();
            Err(
                format!("{name} does not fail with {compiler}, so there is nothing to reduce")
                    .into(),
            )
        }
    }
}
