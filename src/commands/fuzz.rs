use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use laneproof_driver::check::{Checker, Compiler, Config, Input, find_inputs};
use laneproof_driver::llc::{DEFAULT_TRIPLE, exit_with_children};
use laneproof_fuzzer::campaign::{Batch, Campaign, Case, PROOF_TIME, Shard, Source};
use laneproof_fuzzer::corpus::{Folder, Known, Shelf, read_module};
use laneproof_fuzzer::generate::{Family, Scope};
use laneproof_fuzzer::ir;
use laneproof_mir::Release;

use crate::args::{Compilers, Effort, Target, seconds};
use crate::report::{CampaignReporter, create_folder, note, prepare_report, write_file};
use crate::status::{Error, Status};

const EXAMPLES: &str = "\
Examples:
  laneproof fuzz                                     the built-in engine, for half a minute
  laneproof fuzz --llc llc --time 600                hunt in a build of LLVM
  laneproof fuzz --ir --llc llc --time 600           the same from LLVM IR, through the whole pipeline
  laneproof fuzz --ir --llc llc --lli lli            run the final code, and compare with lli
  laneproof fuzz --llc old/llc --llc new/llc --pass si-fold-operands --mcpu gfx942
  laneproof fuzz --llc llc --from my-tests/          mutate and splice these tests
  laneproof fuzz --llc llc --inputs fuzz/corpus/fold what libFuzzer kept for the target `fold`";

/// The limit for llc on one batch of LLVM IR, which takes it about a second.
const PIPELINE_TIME: Duration = Duration::from_secs(60);

/// Try random functions on the engine or on llc, and reduce what fails
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    compilers: Compilers,
    /// Generate LLVM IR, and prove llc's whole pipeline on it
    #[arg(long, requires = "llc", conflicts_with = "engine")]
    ir: bool,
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
    /// Mutate these files of MIR or LLVM IR, or the files in these folders, instead of generating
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

/// The options that say where the cases come from.
struct Inputs<'a> {
    is_ir: bool,
    /// Whether `lli` must be able to run the programs.
    is_portable: bool,
    from: &'a [PathBuf],
    libfuzzer: Option<&'a Path>,
}

/// The functions of the files that have a pass to run.
fn seeds(paths: &[PathBuf], checker: &Checker) -> Result<Vec<Batch>, Error> {
    let mut seeds = Vec::new();
    for file in find_inputs(paths)? {
        match Input::read(&file).and_then(|input| checker.load(&input)) {
            Ok((mut module, config)) if !config.passes.is_empty() => {
                module.functions.retain(|function| {
                    checker.wants(&function.name) && function.check_shape().is_ok()
                });
                let cases: Vec<_> = module.functions.into_iter().map(Case::from).collect();
                seeds.extend((!cases.is_empty()).then_some((config, cases)));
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

/// How to compile LLVM IR: as the options say, and then as its first RUN line and the IR itself do.
pub(super) fn config_of(name: &str, text: &str, checker: &Checker) -> Result<Config, Error> {
    let own = Config::from_run_lines(text)
        .into_iter()
        .next()
        .unwrap_or_default();
    let mut config = Config {
        passes: Vec::new(),
        ..own
    }
    .overridden_by(&checker.explicit);
    let quoted = |key: &str| Some(text.split_once(key)?.1.split_once('"')?.0.to_owned());
    config.triple = config
        .triple
        .or(quoted("target triple = \""))
        .or(Some(DEFAULT_TRIPLE.to_owned()));
    config.cpu = config.cpu.or(quoted("\"target-cpu\"=\""));
    config
        .cpu
        .is_some()
        .then_some(config)
        .ok_or_else(|| format!("{name} names no GPU; give --mcpu").into())
}

/// Each function of the files that nothing calls, with those that it calls.
fn programs(paths: &[PathBuf], checker: &Checker) -> Result<Vec<Batch>, Error> {
    let mut seeds = Vec::new();
    for file in find_inputs(paths)? {
        let input = Input::read(&file)?;
        let Some(text) = input.ir() else {
            note(&format_args!(
                "{} is not the text of LLVM IR, and is left out",
                file.display()
            ));
            continue;
        };
        let programs = read_module(input.name(), text)?.programs().into_iter();
        let wanted = programs.filter(|program| {
            program
                .functions
                .iter()
                .any(|function| checker.wants(&function.name[1..]))
        });
        let cases: Vec<_> = wanted.map(Case::from).collect();
        let config = config_of(input.name(), text, checker)?;
        seeds.extend((!cases.is_empty()).then_some((config, cases)));
    }
    if seeds.is_empty() {
        return Err("--from names no function in LLVM IR".into());
    }
    Ok(seeds)
}

fn source(args: &Inputs, checker: &Checker, llc: Option<Release>) -> Result<Source, Error> {
    let release = llc.unwrap_or_default();
    let target = args
        .libfuzzer
        .map(|folder| folder.file_name().unwrap_or_default().to_string_lossy());
    let is_ll = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "ll");
    let is_ir = args.is_ir
        || target.as_deref() == Some("ir")
        || !args.from.is_empty() && find_inputs(args.from)?.iter().all(is_ll);
    let generated = if is_ir {
        let oldest = ir::generate::Scope::OLDEST_RELEASE;
        if llc.is_none_or(|release| release.major() < oldest) {
            return Err(
                format!("a campaign on LLVM IR needs --llc, of release {oldest} or later").into(),
            );
        }
        if !args.from.is_empty() {
            return Ok(Source::Mutated(programs(args.from, checker)?, release));
        }
        let mut scope = ir::generate::Scope::default();
        (scope.fixed, scope.release) = (checker.explicit.clone(), release);
        scope.is_portable = args.is_portable;
        Source::Programs(scope)
    } else {
        if !args.from.is_empty() {
            return Ok(Source::Mutated(seeds(args.from, checker)?, release));
        }
        let mut scope = Scope::default();
        (scope.fixed, scope.llc) = (checker.explicit.clone(), llc);
        let family = target.map(|target| target.parse::<Family>()).transpose();
        scope.family =
            family.map_err(|error| format!("--inputs must be named after its target: {error}"))?;
        Source::Generated(scope)
    };
    match args.libfuzzer {
        Some(folder) => Ok(generated.of_inputs(&libfuzzer_inputs(folder)?)?),
        None => Ok(generated),
    }
}

fn libfuzzer_inputs(folder: &Path) -> Result<Vec<Vec<u8>>, Error> {
    let unreadable = |error| format!("cannot read {}: {error}", folder.display());
    let files =
        std::fs::read_dir(folder).and_then(|files| files.map(|file| Ok(file?.path())).collect());
    let mut files: Vec<PathBuf> = files.map_err(unreadable)?;
    files.sort();
    let inputs: Result<Vec<_>, _> = files
        .iter()
        .filter(|file| file.is_file())
        .map(std::fs::read)
        .collect();
    Ok(inputs.map_err(unreadable)?)
}

fn known(out: &Path, others: &[PathBuf]) -> Result<Known, Error> {
    if let Some(missing) = others.iter().find(|folder| !folder.is_dir()) {
        return Err(format!("--known: {} is no folder", missing.display()).into());
    }
    let mut known = Known::built_in().clone();
    for folder in others.iter().map(PathBuf::as_path).chain([out]) {
        Folder::new(folder)
            .entries(Shelf::Findings)?
            .iter()
            .for_each(|(file, entry)| known.learn(file, entry));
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
    let llcs = oracles
        .iter()
        .filter(|oracle| matches!(oracle.compiler, Compiler::Llc(_)));
    let oldest = llcs
        .map(|oracle| oracle.compiler.release())
        .chain(checker.release)
        .min();
    let inputs = Inputs {
        is_ir: args.ir || args.compilers.lli.is_some(),
        is_portable: args.compilers.lli.is_some(),
        from: &args.from,
        libfuzzer: args.inputs.as_deref(),
    };
    let source = source(&inputs, &checker, oldest)?;
    for oracle in &mut oracles {
        match &mut oracle.compiler {
            Compiler::Engine => oracle.options.states = 1,
            // How long a pipeline takes to print does not follow from the size of its input.
            Compiler::Llc(llc) if source.is_ir() => {
                *llc = llc
                    .clone()
                    .with_timeout(args.effort.llc_timeout.or(Some(PIPELINE_TIME)))
            }
            // llc is often wrong on MIR, and a random state shows that far sooner than a failed proof.
            Compiler::Llc(_) => oracle.options.states = 4,
        }
    }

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
    let (launches, is_bare) = (&summary.launches, args.compilers.lli.is_some());
    if summary.cases() == 0 && !is_bare && args.shard.is_none() {
        return Err(
            "no case was tried: the inputs are empty, or the compilers lack their passes".into(),
        );
    }
    reporter.finish(&summary)?;
    if let Some((path, page)) = page {
        write_file(&path, &page)?;
    }
    let is_left = args.no_reduce && summary.failures() > 0 || !summary.unreduced.is_empty();
    let is_unexplained = launches.causes.values().any(Result::is_ok)
        || args.no_reduce && !launches.differed.is_empty();
    if is_left || is_unexplained || summary.new_findings().next().is_some() {
        return Ok(Status::Failure);
    }
    if is_bare && launches.compared() == 0 {
        return Err("no kernel has run on both the bare machine and lli, so the campaign has compared nothing".into());
    }
    if summary.cases() > 0 && summary.decided() == 0 {
        return Err("no case was proved or refuted, so the campaign has compared nothing".into());
    }
    Ok(Status::Success)
}
