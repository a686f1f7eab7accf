use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use laneproof_driver::check::{Checker, Compiler, Input, find_inputs};
use laneproof_driver::llc::exit_with_children;
use laneproof_fuzzer::campaign::{Campaign, PROOF_TIME, Shard, Source};
use laneproof_fuzzer::corpus::{Folder, Known, Shelf};
use laneproof_fuzzer::generate::{Family, Scope};

use crate::args::{Compilers, Effort, Target, seconds};
use crate::report::{CampaignReporter, create_folder, note, prepare_report, write_file};
use crate::status::{Error, Status};

const EXAMPLES: &str = "\
Examples:
  laneproof fuzz                                     the built-in engine, for half a minute
  laneproof fuzz --llc llc --time 600                hunt in a build of LLVM
  laneproof fuzz --llc old/llc --llc new/llc --pass si-fold-operands --mcpu gfx942
  laneproof fuzz --llc llc --from my-tests/          mutate and splice these tests
  laneproof fuzz --llc llc --inputs fuzz/corpus/fold what libFuzzer kept for the target `fold`";

/// Try random functions on the engine or on llc, and reduce what fails
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    compilers: Compilers,
    /// Stop after this long [default: 30, unless --cases or --inputs is given]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, conflicts_with = "cases")]
    time: Option<Duration>,
    /// Stop after this many cases, counted over all shards
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..), conflicts_with = "inputs")]
    cases: Option<u64>,
    /// Selects the cases
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Take only this share of the cases
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Where findings/ and paths/ go
    #[arg(long, value_name = "DIR", default_value = "laneproof-out")]
    out: PathBuf,
    /// Report every finding, even those in the built-in list and in the --out folder
    #[arg(long)]
    no_known: bool,
    /// Also treat the findings of this corpus as known
    #[arg(long, value_name = "DIR", conflicts_with = "no_known")]
    known: Vec<PathBuf>,
    /// Mutate and splice these MIR files, or the files in these folders, instead of generating
    #[arg(long, value_name = "PATH", conflicts_with = "inputs")]
    from: Vec<PathBuf>,
    /// Try the inputs that libFuzzer kept. The folder is named after its target
    #[arg(long, value_name = "DIR")]
    inputs: Option<PathBuf>,
    /// Also reduce `unknown` and `invalid` cases, into undecided/
    #[arg(long)]
    keep_undecided: bool,
    /// Reduce nothing: leave a few failures of each kind in unreduced/, and exit with 1 if there are any
    #[arg(long, conflicts_with = "keep_undecided")]
    no_reduce: bool,
    /// Print one JSON object for each new finding, then a summary
    #[arg(long)]
    json: bool,
    /// Write one self-contained page with the findings, the verdicts and the paths reached
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Further options for the compilers
    #[arg(last = true, value_name = "LLC-ARGS")]
    llc_args: Vec<String>,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    effort: Effort,
}

/// The functions of the files that have a pass to run.
fn seeds(
    paths: &[PathBuf],
    checker: &Checker,
) -> Result<Vec<laneproof_fuzzer::campaign::Batch>, Error> {
    let mut seeds = Vec::new();
    for file in find_inputs(paths)? {
        match Input::read(&file).and_then(|input| checker.load(&input)) {
            Ok((mut module, config)) if !config.passes.is_empty() => {
                module.functions.retain(|function| {
                    checker.wants(&function.name) && function.check_shape().is_ok()
                });
                seeds.extend((!module.functions.is_empty()).then_some((config, module.functions)));
            }
            Ok(_) => note(&format_args!(
                "{} names no pass, and is left out",
                file.display()
            )),
            Err(error) if paths.contains(&file) => return Err(error.into()),
            Err(error) => note(&error),
        }
    }
    if seeds.is_empty() {
        return Err("--from names no MIR function with a pass to run; give one with --pass".into());
    }
    Ok(seeds)
}

fn libfuzzer_inputs(folder: &Path, scope: &mut Scope) -> Result<Source, Error> {
    let unreadable = |error| format!("cannot read {}: {error}", folder.display());
    let target = folder.file_name().unwrap_or_default().to_string_lossy();
    scope.family = Some(
        target
            .parse::<Family>()
            .map_err(|error| format!("--inputs must be named after its target: {error}"))?,
    );
    let files =
        std::fs::read_dir(folder).and_then(|files| files.map(|file| Ok(file?.path())).collect());
    let mut files: Vec<PathBuf> = files.map_err(unreadable)?;
    files.sort();
    let inputs: Result<Vec<_>, _> = files
        .iter()
        .filter(|file| file.is_file())
        .map(std::fs::read)
        .collect();
    Ok(Source::of_inputs(scope, &inputs.map_err(unreadable)?)?)
}

fn known(out: &Path, others: &[PathBuf]) -> Result<Known, Error> {
    if let Some(missing) = others.iter().find(|folder| !folder.is_dir()) {
        return Err(format!("--known: {} is no folder", missing.display()).into());
    }
    let mut known = Known::built_in();
    for folder in others.iter().map(PathBuf::as_path).chain([out]) {
        Folder::new(folder)
            .entries(Shelf::Findings)?
            .iter()
            .for_each(|(_, entry)| known.learn(entry));
    }
    Ok(known)
}

/// The first Ctrl-C lets the reductions finish, and the second ends everything.
fn stop_on_interrupt() -> Result<&'static AtomicBool, Error> {
    static STOP: AtomicBool = AtomicBool::new(false);
    ctrlc::set_handler(|| {
        if STOP.swap(true, Ordering::Relaxed) {
            exit_with_children(130);
        }
        note(&"finishing the reductions; interrupt again to leave them in unreduced/");
    })?;
    Ok(&STOP)
}

pub(crate) fn run(args: Args) -> Result<Status, Error> {
    let mut checker = args.target.checker(Compiler::Engine, &args.llc_args)?;
    if checker.function.is_some() && args.from.is_empty() {
        return Err("--function picks a function of --from; generated cases have no names".into());
    }
    checker.options.timeout = PROOF_TIME;
    args.effort.apply(&mut checker)?;
    let mut oracles = args.compilers.oracles(&args.effort, &checker.options)?;
    for oracle in &mut oracles {
        // llc is often wrong, and a random state shows that far sooner than a failed proof.
        oracle.options.states = if matches!(oracle.compiler, Compiler::Engine) {
            1
        } else {
            4
        };
    }

    let mut scope = Scope::default();
    scope.fixed = checker.explicit.clone();
    let llcs = oracles
        .iter()
        .filter(|oracle| matches!(oracle.compiler, Compiler::Llc(_)));
    scope.llc = llcs
        .map(|oracle| oracle.compiler.release())
        .chain(checker.release)
        .min();
    let source = match &args.inputs {
        Some(folder) => libfuzzer_inputs(folder, &mut scope)?,
        None if args.from.is_empty() => Source::Generated(scope),
        None => Source::Mutated(seeds(&args.from, &checker)?, scope.llc.unwrap_or_default()),
    };

    let mut campaign = Campaign::new(oracles, source, Folder::new(&args.out));
    let unbounded = args.cases.is_none() && args.inputs.is_none();
    campaign.time = args.time.or(unbounded.then_some(Duration::from_secs(30)));
    campaign.cases = args.cases;
    campaign.seed = args.seed;
    campaign.shard = args.shard.unwrap_or(Shard::WHOLE);
    campaign.keep_undecided = args.keep_undecided;
    campaign.reduces = !args.no_reduce;
    if !args.no_known {
        campaign.known = known(&args.out, &args.known)?;
    }
    create_folder(&args.out)?;
    args.html
        .iter()
        .try_for_each(|path| prepare_report(path, b'<'))?;

    let mut reporter = CampaignReporter::new(&campaign, args.json);
    let summary = campaign.run(stop_on_interrupt()?, |summary| reporter.update(summary))?;
    let page = args.html.map(|path| (path, reporter.page(&summary)));
    if summary.cases() == 0 && args.shard.is_none() {
        return Err(
            "no case was tried: the inputs are empty, or the compilers lack their passes".into(),
        );
    }
    reporter.finish(&summary)?;
    if let Some((path, page)) = page {
        write_file(&path, &page)?;
    }
    let is_left = args.no_reduce && summary.failures() > 0;
    if is_left || summary.new_findings().next().is_some() {
        return Ok(Status::Failure);
    }
    if summary.cases() > 0 && summary.decided() == 0 {
        return Err("no case was proved or refuted, so the campaign has compared nothing".into());
    }
    Ok(Status::Success)
}
