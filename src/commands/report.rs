use std::path::{Path, PathBuf};

use laneproof_driver::check::{self, Checker, Compiler, Config, Input, Outcome, Severity};
use laneproof_driver::llc::{self, DEFAULT_TRIPLE, Llc};
use laneproof_fuzzer::campaign::{Blame, Oracle, is_wrong_code, pass_at_fault};
use laneproof_fuzzer::corpus::{Known, read_module};
use laneproof_fuzzer::ir::{Module, doubts};
use laneproof_fuzzer::launch::Demonstration;

use crate::args::{Effort, Target};
use crate::report::{Bug, Fault, Releases, write_file};
use crate::status::{Error, Status};

const EXAMPLES: &str = "\
Examples:
  laneproof report small.ll --llc llc -o report.md
  laneproof report small.ll --llc llc-22 --llc llc-21 --llc llc-20     with the releases that fail";

/// Write a bug report on a failing file, in Markdown, that needs no laneproof to read
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A small file of LLVM IR or MIR, as `fuzz` and `reduce` write them
    #[arg(value_name = "FILE")]
    file: PathBuf,
    /// An llc to try; repeat it for several. The report is about the first that fails
    #[arg(long, value_name = "PATH", default_value = "llc")]
    llc: Vec<PathBuf>,
    /// The lli that computes the expected results [default: the one beside that llc, if any]
    #[arg(long, value_name = "PATH")]
    lli: Option<PathBuf>,
    /// Where to write the report
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// Further options for the compilers
    #[arg(last = true, value_name = "LLC-ARGS")]
    llc_args: Vec<String>,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    effort: Effort,
}

/// One llc on the file.
struct Attempt {
    llc: Llc,
    /// Its outcomes, or why it has none.
    outcomes: Result<Vec<Outcome>, check::Error>,
}

impl Attempt {
    /// The first failure of the worst kind. Of the runs of a span, the last stands for all.
    fn failure(&self) -> Option<&Outcome> {
        let failures = self
            .outcomes
            .iter()
            .flatten()
            .filter(|outcome| outcome.is_failure());
        let failures = failures
            .filter(|outcome| !outcome.is_from_pipeline || outcome.pass == pass_at_fault(outcome));
        failures.rev().max_by_key(|outcome| is_wrong_code(outcome))
    }

    /// What the table of releases says, in a report on this failure.
    fn result(&self, reported: &Outcome) -> String {
        let Ok(outcomes) = &self.outcomes else {
            return "lacks the target, a flag or the pass".to_owned();
        };
        let is_same = |outcome: &&Outcome| pass_at_fault(outcome) == pass_at_fault(reported);
        let own = outcomes
            .iter()
            .filter(is_same)
            .max_by_key(|outcome| outcome.severity());
        let broken = outcomes.iter().find(|outcome| outcome.result.is_err());
        match own
            .filter(|own| own.severity() > Severity::Clean)
            .or(broken)
        {
            Some(own) if is_same(&own) && own.is_failure() && own.kind() == reported.kind() => {
                "**affected**".to_owned()
            }
            Some(other) if other.is_failure() => format!("fails otherwise, in `{}`", other.pass),
            Some(other) if other.verdict() == "invalid" => "does not read the input".to_owned(),
            Some(_) => "not decided".to_owned(),
            None => "not affected on this input".to_owned(),
        }
    }
}

fn lli_beside(llc: &Llc) -> Option<Llc> {
    let path = Path::new(llc.name());
    Llc::open(path.with_file_name(path.file_name()?.to_str()?.replacen("llc", "lli", 1)))
        .ok()
        .filter(|lli| lli.name() != llc.name())
}

/// The first llc whose selected code differs from what `lli` computes, and what the table of releases says of each.
fn selection<'a>(
    attempts: &'a [Attempt],
    lli: &Llc,
    module: &Module,
    config: &Config,
) -> Result<Option<(&'a Llc, Releases<'a>)>, Error> {
    let (mut first, mut releases) = (None, Vec::new());
    for Attempt { llc, .. } in attempts {
        let mut oracle = Oracle::new(Compiler::Llc(llc.clone()));
        oracle.lli = Some(lli.clone());
        let result = match oracle.launch(module, config) {
            Err(check::Error::Llc(llc::Error::Unknown { .. })) => {
                "lacks the target or a flag".to_owned()
            }
            launched => match launched? {
                Ok(Some(Blame::Selection)) => {
                    first.get_or_insert(llc);
                    "**affected**".to_owned()
                }
                Ok(Some(_)) => "fails otherwise".to_owned(),
                Ok(None) => "not affected on this input".to_owned(),
                Err(_) => "not decided".to_owned(),
            },
        };
        releases.push((llc, result));
    }
    Ok(first.map(|first| (first, releases)))
}

pub(crate) fn run(args: Args) -> Result<Status, Error> {
    let input = Input::read(&args.file)?;
    let (name, is_ir) = (input.name(), input.ir().is_some());
    let text = input
        .ir()
        .or(input.mir().ok())
        .ok_or_else(|| format!("{name} is bitcode; give the text that llvm-dis makes of it"))?;
    let module = is_ir.then(|| read_module(name, text)).transpose()?;
    let open = |path| Ok::<_, Error>(Llc::open(path)?.with_timeout(args.effort.llc_timeout));
    let llcs = args.llc.iter().map(open).collect::<Result<Vec<_>, _>>()?;
    let mut checker = args
        .target
        .checker(Compiler::Llc(llcs[0].clone()), &args.llc_args)?;
    args.effort.apply(&mut checker)?;
    // The report is on a fault that reaches the final code.
    checker.proves_spans = true;
    let attempt = |llc: Llc| {
        let mut checker: Checker = checker.clone();
        checker.compiler = Compiler::Llc(llc.clone());
        Attempt {
            llc,
            outcomes: checker.check(&input).map(|checked| checked.outcomes),
        }
    };
    let attempts: Vec<_> = llcs.into_iter().map(attempt).collect();
    let failing = attempts
        .iter()
        .find_map(|attempt| Some((&attempt.llc, attempt.failure()?)));
    let Some(some) = failing.map(|(_, failure)| failure).or_else(|| {
        attempts
            .iter()
            .find_map(|attempt| attempt.outcomes.as_ref().ok()?.first())
    }) else {
        return Err(attempts
            .into_iter()
            .find_map(|attempt| attempt.outcomes.err())
            .map_or_else(|| "there is nothing to check".into(), Error::from));
    };
    let mut config = some.config.clone();
    config
        .triple
        .get_or_insert_with(|| DEFAULT_TRIPLE.to_owned());
    if some.is_from_pipeline {
        config.passes.clear();
    }
    let lli = match &args.lli {
        Some(path) => Some(Llc::open(path)?),
        None => lli_beside(failing.map_or(&attempts[0].llc, |(llc, _)| llc)),
    };

    // A false flag is the lesser fault, and may have nothing to do with a wrong result.
    let has_wrong_pass = failing.is_some_and(|(_, failure)| failure.kind() != Some("annotation"));
    let selected = module
        .as_ref()
        .zip(lli.as_ref())
        .filter(|_| !has_wrong_pass);
    let selected = selected
        .map(|(module, lli)| selection(&attempts, lli, module, &config))
        .transpose()?
        .flatten();
    let (llc, fault, releases) = match (selected, failing) {
        (Some((llc, releases)), _) => (llc, Fault::Selection, releases),
        (_, Some((llc, failure))) => (
            llc,
            Fault::Outcome(failure),
            attempts
                .iter()
                .map(|attempt| (&attempt.llc, attempt.result(failure)))
                .collect(),
        ),
        _ => {
            let reason = some
                .reason()
                .filter(|_| some.verdict() == "invalid")
                .map(|reason| format!(": {reason}"));
            return Err(format!(
                "{name} fails with no llc, so there is nothing to report{}",
                reason.unwrap_or_default()
            )
            .into());
        }
    };
    let comment = if is_ir { ';' } else { '#' };
    let source = text
        .lines()
        .skip_while(|line| line.starts_with(comment) || line.is_empty())
        .map(|line| format!("{line}\n"));
    let bug = Bug {
        source: source.collect(),
        known: match fault {
            Fault::Outcome(failure) => Known::built_in().bug_of(failure, llc.major_version()),
            Fault::Selection => None,
        },
        demonstration: match &module {
            Some(module) => Demonstration::search(llc, lli.as_ref(), module, &config)?,
            None => Err("the input is MIR".to_owned()),
        },
        doubts: module
            .iter()
            .flat_map(doubts)
            .take(5)
            .map(|doubt| format!("`{}` risks {}", doubt.instr, doubt.risk))
            .collect(),
        is_ir,
        llc,
        config,
        fault,
        releases,
    };
    write_file(&args.output, &bug.markdown()?)?;
    Ok(Status::Success)
}
