use std::path::{Path, PathBuf};

use laneproof_driver::check::{Checker, Config, Input, Outcome, Severity};
use laneproof_driver::llc::Llc;
use laneproof_engine::Stats;
use laneproof_fuzzer::campaign::{Oracle, is_wrong_code};
use laneproof_fuzzer::corpus::read_module;
use laneproof_fuzzer::ir::doubts;

use crate::args::Compilation;
use crate::report::{note, write_file};
use crate::status::{Error, Status};

const EXAMPLES: &str = "\
Examples:
  laneproof reduce big.mir --llc llc -o small.mir
  laneproof reduce kernel.ll --llc llc --mcpu gfx942 -o small.ll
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

/// Shrink a failing function or module to a small lit test that fails the same way
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A file of MIR or LLVM IR, or - for standard input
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
    /// Keep instead that the kernel's stores on the bare machine differ from this lli's
    #[arg(
        long,
        value_name = "PATH",
        requires = "llc",
        conflicts_with = "interesting"
    )]
    lli: Option<PathBuf>,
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
    if let Some(lli) = &args.lli {
        return reduce_difference(&checker, &input, Llc::open(lli)?, &args.output);
    }
    let failure = first_failure(&checker, &input)?;
    if let Some(text) = input.ir() {
        return reduce_ir(&checker, input.name(), text, &failure, &args.output);
    }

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
    let [before, after] = [function.instrs().count(), reduced.input.instruction_count()];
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

fn reduce_ir(
    checker: &Checker,
    name: &str,
    text: &str,
    failure: &Outcome,
    output: &Path,
) -> Result<Status, Error> {
    let module = read_module(name, text)?;
    let mut oracle = Oracle::new(checker.compiler.clone());
    oracle.options = checker.options.clone();
    let config = Config {
        passes: Vec::new(),
        ..failure.config.clone()
    };
    let trial = oracle.try_like(&module, &config, failure)?.ok_or_else(|| {
        format!("{name} fails only in the layout that it has; print it anew with `opt -S`, or give `reduce --interesting` to llvm-reduce")
    })?;
    let finding = oracle.trim(oracle.reduce(&[trial], &config)?.swap_remove(0), &config);
    write_file(output, &finding.entry(&[])?.to_string())?;
    let reduced = &finding.trial.input;
    note(&format_args!(
        "reduced {name} from {} to {} instructions",
        module.instruction_count(),
        reduced.instruction_count()
    ));
    for doubt in reduced.module().map(doubts).unwrap_or_default() {
        note(&format_args!(
            "`{}` risks {}, as did the input; check that before you file it",
            doubt.instr, doubt.risk
        ));
    }
    Ok(Status::Success)
}

fn reduce_difference(
    checker: &Checker,
    input: &Input,
    lli: Llc,
    output: &Path,
) -> Result<Status, Error> {
    let name = input.name();
    let text = input
        .ir()
        .ok_or_else(|| format!("--lli needs the text of LLVM IR, which {name} is not"))?;
    let (module, config) = (
        read_module(name, text)?,
        super::fuzz::config_of(name, text, checker)?,
    );
    let mut oracle = Oracle::new(checker.compiler.clone());
    (oracle.options, oracle.lli) = (checker.options.clone(), Some(lli));
    let blame = oracle
        .launch(&module, &config)?
        .map_err(|why| format!("{name} cannot be compared with lli: {why}"))?;
    let reduced = blame
        .map(|blame| oracle.reduce_difference(&module, &config, blame))
        .transpose()?
        .flatten();
    let (blame, entry) =
        reduced.ok_or_else(|| format!("{name} agrees with lli, so there is nothing to reduce"))?;
    write_file(output, &entry.to_string())?;
    note(&format_args!("reduced {name}; to blame: {}", blame.name()));
    Ok(Status::Success)
}

fn first_failure(checker: &Checker, input: &Input) -> Result<Outcome, Error> {
    let name = input.name();
    if input.mir().is_err() && input.ir().is_none() {
        return Err(format!("{name} is bitcode; give the text that llvm-dis makes of it").into());
    }
    let outcomes = checker.check(input)?.outcomes.into_iter();
    // Of equals, `max_by_key` takes the last.
    let worst = outcomes.rev().max_by_key(|outcome| {
        (
            outcome.severity(),
            outcome.is_from_pipeline && is_wrong_code(outcome),
        )
    });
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
