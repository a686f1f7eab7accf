//! Options that several commands share.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use laneproof_driver::check::{Cache, Checker, Compiler, Config};
use laneproof_driver::llc::Llc;
use laneproof_fuzzer::campaign::Oracle;
use laneproof_mir::{Release, Subtarget};
use laneproof_verifier::Options;

use crate::report::note;
use crate::status::Error;

/// Terms and the analyses over them are deep recursive structures. Untouched stack costs nothing.
pub(crate) const STACK_BYTES: usize = 256 << 20;

/// Which passes are checked on which functions.
#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "Passes and target")]
pub(crate) struct Selection {
    /// LLVM's names of the passes, which replace the RUN lines [default: all of a pipeline]
    #[arg(long, value_name = "NAME[,NAME]", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pass: Vec<String>,
    /// Only the function of this name
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
}

impl Selection {
    pub(crate) fn apply(self, checker: &mut Checker) {
        for list in &self.pass {
            checker.explicit.add_passes(list);
        }
        checker.function = self.function;
    }
}

/// Which passes run on which functions, for which target.
#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "Passes and target")]
pub(crate) struct Target {
    #[command(flatten)]
    selection: Selection,
    /// The GPU, such as gfx942 or gfx90a:xnack-
    #[arg(long, value_name = "CPU")]
    mcpu: Option<String>,
    /// Target features, such as +wavefrontsize64
    #[arg(long, value_name = "FEATURES", allow_hyphen_values = true)]
    mattr: Vec<String>,
    /// The target triple [default: the IR's, or amdgcn-amd-amdhsa]
    #[arg(long, value_name = "TRIPLE")]
    mtriple: Option<String>,
    /// The LLVM release whose syntax and calling convention apply [default: llc's, or 22]
    #[arg(long, value_name = "N", value_parser = release)]
    llvm: Option<Release>,
}

impl Target {
    /// A checker for these options and the compiler's arguments that followed `--`.
    pub(crate) fn checker(self, compiler: Compiler, llc_args: &[String]) -> Result<Checker, Error> {
        let (trailing, stray) = Config::from_llc_args(llc_args);
        if let Some(word) = stray.first() {
            return Err(format!("`{word}` after `--` is no option; put files before `--`, and write values as -name=value").into());
        }
        let named = |value: String| Some(value).filter(|value| !value.is_empty());
        let (cpu, mut features) = split_target_id(self.mcpu.as_deref().unwrap_or_default());
        features.extend(self.mattr);
        let mut own = Config {
            triple: self.mtriple.and_then(named),
            cpu: named(cpu),
            attrs: named(features.join(",")),
            ..Config::default()
        };
        let mut checker = Checker::new(compiler);
        self.selection.apply(&mut checker);
        own.passes = std::mem::take(&mut checker.explicit.passes);
        checker.explicit = trailing.overridden_by(&own);
        checker.release = self.llvm;
        // llc has the full list of features, and refuses a misspelt one.
        if matches!(checker.compiler, Compiler::Engine) {
            let features = checker
                .explicit
                .attrs
                .iter()
                .flat_map(|list| list.split(','));
            for feature in features.filter(|feature| !feature.is_empty() && !is_modelled(feature)) {
                note(&format_args!(
                    "laneproof's model ignores the feature '{feature}'; check the spelling if it should change the result"
                ));
            }
        }
        Ok(checker)
    }
}

/// The processor and the features of ROCm's spelling of a target, such as `gfx90a:xnack-`.
fn split_target_id(id: &str) -> (String, Vec<String>) {
    let mut parts = id.split(':');
    let cpu = parts.next().unwrap_or_default().to_owned();
    let feature = |part: &str| match part.strip_suffix('-') {
        Some(name) => format!("-{name}"),
        None => format!("+{}", part.trim_end_matches('+')),
    };
    (cpu, parts.map(feature).collect())
}

/// Whether turning a feature on or off makes a difference to laneproof, in either wave size.
fn is_modelled(feature: &str) -> bool {
    let name = feature.trim().trim_start_matches(['+', '-']);
    let processors = ["gfx900", "gfx1030"].map(|cpu| Subtarget::new("", cpu, ""));
    processors.into_iter().flatten().any(|subtarget| {
        subtarget.with_attrs(&format!("+{name}")) != subtarget.with_attrs(&format!("-{name}"))
    })
}

/// Names those of the user's llc flags that the engine will pass over.
pub(crate) fn note_ignored_flags(checker: &Checker) {
    let mut options = laneproof_engine::Options::default();
    for flag in &checker.explicit.flags {
        if matches!(checker.compiler, Compiler::Engine) && options.apply_flag(flag) == Ok(false) {
            note(&format_args!("the engine ignores {flag}"));
        }
    }
}

/// How much work to spend, and how the prover works.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Effort")]
pub(crate) struct Effort {
    /// Threads to use [default: one per core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// The limit for each proof, after which it is `unknown` [default: 30; 2 for fuzz]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// The limit for each process of the compiler, after which it is `crashed` [default: 60, more for large input]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub(crate) llc_timeout: Option<Duration>,
    /// Turn off the prover's simplification rules and leave all reasoning to Z3
    #[arg(long)]
    solver_only: bool,
    /// Write each solver query to this folder, as SMT-LIB
    #[arg(long, value_name = "DIR")]
    emit_smt: Option<PathBuf>,
}

impl Effort {
    /// The llc at `path`, or the engine.
    pub(crate) fn compiler(&self, path: Option<&Path>) -> Result<Compiler, Error> {
        Ok(match path {
            Some(path) => Compiler::Llc(Llc::open(path)?.with_timeout(self.llc_timeout)),
            None => Compiler::Engine,
        })
    }

    /// Sets up the checker's prover and this process's threads.
    pub(crate) fn apply(&self, checker: &mut Checker) -> Result<(), Error> {
        if let Some(folder) = &self.emit_smt {
            crate::report::create_folder(folder)?;
        }
        checker.options.timeout = self.timeout.unwrap_or(checker.options.timeout);
        checker.options.solver_only = self.solver_only;
        checker.options.emit_smt.clone_from(&self.emit_smt);
        start_threads(self.jobs)
    }
}

/// How closely a check of files looks, and what it reuses.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Effort")]
pub(crate) struct Depth {
    /// Prove each pass of a pipeline on its own [default: spans of passes, and each pass only where that fails]
    #[arg(long)]
    each_pass: bool,
    /// Also compare results that nothing reads, where both sides keep them; for LLVM's own tests
    #[arg(long)]
    compare_unread: bool,
    /// Keep proofs in this folder, and reuse them for the same pairs
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
}

impl Depth {
    pub(crate) fn apply(&self, checker: &mut Checker) -> Result<(), Error> {
        checker.compares_unread = self.compare_unread;
        checker.proves_spans = !self.each_pass;
        if let Some(folder) = &self.cache {
            let cache = Cache::open(folder);
            checker.cache =
                Some(cache.map_err(|error| {
                    format!("cannot use the cache {}: {error}", folder.display())
                })?);
        }
        Ok(())
    }
}

/// The compiler of a command that takes one, and all that it is told.
#[derive(Debug, clap::Args)]
pub(crate) struct Compilation {
    /// Further options for the compiler
    #[arg(last = true, value_name = "LLC-ARGS")]
    llc_args: Vec<String>,
    /// The llc that runs the passes [default: the built-in engine, which takes MIR only]
    #[arg(long, value_name = "PATH")]
    llc: Option<PathBuf>,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    effort: Effort,
}

impl Compilation {
    /// Sets up this process, and a checker that compares with the llc at `baseline`.
    pub(crate) fn start(self, baseline: Option<&Path>) -> Result<Checker, Error> {
        let compiler = self.effort.compiler(self.llc.as_deref())?;
        let mut checker = self.target.checker(compiler, &self.llc_args)?;
        note_ignored_flags(&checker);
        self.effort.apply(&mut checker)?;
        if baseline.is_some() {
            checker.set_baseline(self.effort.compiler(baseline)?)?;
        }
        Ok(checker)
    }
}

/// The compilers of a command that takes several.
#[derive(Debug, clap::Args)]
pub(crate) struct Compilers {
    /// An llc to try; repeat it for several [default: the built-in engine]
    #[arg(long, value_name = "PATH")]
    llc: Vec<PathBuf>,
    /// Try the built-in engine beside each llc
    #[arg(long)]
    engine: bool,
    /// Run kernels in LLVM IR on the bare machine, and compare their stores with this lli's
    #[arg(long, value_name = "PATH", requires = "llc")]
    pub(crate) lli: Option<PathBuf>,
}

impl Compilers {
    pub(crate) fn oracles(&self, effort: &Effort, options: &Options) -> Result<Vec<Oracle>, Error> {
        let engine = (self.engine || self.llc.is_empty()).then_some(None);
        let paths = engine
            .into_iter()
            .chain(self.llc.iter().map(|path| Some(path.as_path())));
        paths
            .map(|path| {
                let mut oracle = Oracle::new(effort.compiler(path)?.impatient());
                oracle.options = options.clone();
                oracle.lli = self.lli.as_ref().map(Llc::open).transpose()?;
                Ok(oracle)
            })
            .collect()
    }
}

/// Starts rayon's global pool. A command calls this at most once.
fn start_threads(jobs: Option<NonZeroUsize>) -> Result<(), Error> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(jobs.map_or(0, NonZeroUsize::get));
    Ok(pool.stack_size(STACK_BYTES).build_global()?)
}

/// Parses a time above zero, such as `0.5`.
pub(crate) fn seconds(text: &str) -> Result<Duration, String> {
    // A year at most, so that adding it to the clock cannot overflow.
    let seconds = text.parse().ok().filter(|seconds| *seconds > 0.0);
    seconds
        .map(|seconds: f64| Duration::from_secs_f64(seconds.min(3.2e7)))
        .ok_or_else(|| "expected a number of seconds above 0".to_owned())
}

fn release(text: &str) -> Result<Release, String> {
    let (oldest, latest) = (Release::OLDEST.major(), Release::LATEST.major());
    text.parse()
        .ok()
        .and_then(Release::new)
        .ok_or_else(|| format!("expected a release from {oldest} to {latest}"))
}
