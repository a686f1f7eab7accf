//! Checks one file.

use std::cell::LazyCell;
use std::fmt::Debug;
use std::sync::Arc;

use laneproof_engine::Stats;
use laneproof_mir::{Module, ParseOptions, Release, parse};
use laneproof_verifier::Options;
use rayon::prelude::*;

use super::compiler::Engine;
use super::input::Content;
use super::job::{Job, Source};
use super::sources::DebugInfo;
use super::{Cache, Compiler, Config, Error, Input, Outcome};
use crate::llc::{self, Invocation, Pass};
use crate::reading::{located, parse_options};

pub(super) const ANY_FUNCTION: &str = "AMDGPU function";

/// What to check, and with which compiler.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Checker {
    /// What runs the passes.
    pub compiler: Compiler,
    /// An older compiler to compare the verdicts with.
    pub(super) baseline: Option<Compiler>,
    /// The user's options, which win over what a file says.
    pub explicit: Config,
    /// Whether a file's RUN lines give configurations when [`Checker::explicit`] names no pass.
    pub(super) reads_run_lines: bool,
    /// Whether a whole pipeline is first tried in spans of passes. A fault that a later pass undoes can then go unseen.
    pub proves_spans: bool,
    /// Verdicts of earlier runs.
    pub cache: Option<Cache>,
    /// Whether an outcome has its pair even if that is proved.
    pub keeps_proved_pairs: bool,
    /// Whether an outcome has the text of what its passes did.
    pub keeps_diffs: bool,
    /// Whether results that nothing reads are compared too, where both sides keep them.
    pub compares_unread: bool,
    /// Who is told how far a check has come.
    pub watcher: Option<Arc<dyn Watcher>>,
    /// The only function to check.
    pub function: Option<String>,
    /// The release that applies, if it is not the compiler's own.
    pub release: Option<Release>,
    /// The verifier's settings. The contract and the release are set for each pair.
    pub options: Options,
}

/// Follows a long check.
pub trait Watcher: Debug + Send + Sync {
    /// Work has begun on a function. Its name is empty while the compiler runs.
    fn begin(&self, file: &str, function: &str);

    /// A function is about to be judged, as it was before and after these passes.
    fn sees(&self, _passes: &[Pass], _sides: [&laneproof_mir::Function; 2]) {}
}

/// The results for one file.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Checked {
    /// By configuration, then function, then pass.
    pub outcomes: Vec<Outcome>,
    /// What the user should know about how the file was read.
    pub notes: Vec<String>,
}

impl Checker {
    /// A checker that takes its configurations from each file.
    pub fn new(compiler: Compiler) -> Self {
        Self {
            compiler,
            baseline: None,
            explicit: Config::default(),
            reads_run_lines: true,
            proves_spans: false,
            cache: None,
            keeps_proved_pairs: false,
            keeps_diffs: false,
            compares_unread: false,
            watcher: None,
            function: None,
            release: None,
            options: Options::default(),
        }
    }

    /// Runs the passes on a file and verifies each function, in rayon's current pool.
    pub fn check(&self, input: &Input) -> Result<Checked, Error> {
        self.announce(input.name(), "");
        let mut notes = Vec::new();
        let configs = self.plan(input, &mut notes)?;
        let check = |config| {
            let job = self.job(input.name(), config);
            match (&self.compiler, &input.content) {
                (Compiler::Engine, _) => job.check_with_engine(input.mir()?),
                (Compiler::Llc(llc), Content::Mir(text))
                    if !job.config.passes.is_empty() && !job.config.resumes_pipeline() =>
                {
                    job.check_with_llc(llc, text)
                }
                (Compiler::Llc(llc), _) => Job {
                    source: Source::Pipeline,
                    ..job
                }
                .check_pipeline(llc, input),
            }
        };
        let results: Vec<_> = configs.par_iter().cloned().map(check).collect();
        let mut outcomes = Vec::new();
        for (config, result) in configs.iter().zip(results) {
            match result {
                // Most tests name a pass for both pass managers, and an older llc has only the one.
                Err(Error::Llc(error @ llc::Error::Unknown { .. }))
                    if config.new_pipeline().is_some()
                        && configs.iter().any(|other| other.new_pipeline().is_none()) =>
                {
                    notes.push(format!("a RUN line with -passes is skipped: {error}"))
                }
                result => outcomes.extend(result?),
            }
        }
        let mut checked = self.checked(input, outcomes, notes)?;
        if let Some(baseline) = &self.baseline {
            self.compare(baseline, input, &mut checked);
        }
        Ok(checked)
    }

    /// Checks what an llc command line does to its input. With no known pass in it, there is no outcome.
    pub fn check_invocation(
        &self,
        invocation: &Invocation,
        name: &str,
        bytes: &[u8],
    ) -> Result<Checked, Error> {
        let config = invocation
            .config()
            .filter(|config| config.passes.iter().all(|pass| pass.known().is_some()));
        let Some(config) = config else {
            return Ok(Checked::default());
        };
        let input = Input::new(name.to_owned(), bytes.to_vec())?;
        // Where nothing names a target, llc compiled for the host.
        let is_for_host = !config.names_target() && input.triple().is_none();
        if is_for_host {
            return Ok(Checked::default());
        }
        let checker = Self {
            explicit: config.clone(),
            reads_run_lines: false,
            ..self.clone()
        };
        match checker.check(&input) {
            Err(error) if error.is_nothing_to_check() => Ok(Checked::default()),
            checked => checked,
        }
    }

    /// Runs the engine on a MIR file, in the file's first configuration. Fails at the first function that does.
    pub fn transform(
        &self,
        input: &Input,
        stats: &mut Stats,
    ) -> Result<Result<Module, Box<Outcome>>, Error> {
        self.plan(input, &mut Vec::new())?;
        let (mut module, config) = self.load(input)?;
        let engine = Engine::new(&config, self.release)?;
        for function in module
            .functions
            .iter_mut()
            .filter(|function| self.wants(&function.name))
        {
            match engine.compile(function, stats) {
                Ok(output) => *function = output,
                Err(failure) => {
                    return Ok(Err(Box::new(
                        self.job(input.name(), config)
                            .outcome(function.name.clone(), Err(failure)),
                    )));
                }
            }
        }
        Ok(Ok(module))
    }

    /// Parses a MIR file for its first configuration, which needs no pass.
    pub fn load(&self, input: &Input) -> Result<(Module, Config), Error> {
        let config = self
            .plan(input, &mut Vec::new())
            .map(|mut configs| configs.swap_remove(0));
        let config = config.unwrap_or_else(|_| {
            let first = Config::from_run_lines(input.text())
                .into_iter()
                .next()
                .unwrap_or_default();
            first
                .overridden_by(&self.explicit)
                .with_triple(input.triple())
        });
        let module = parse(input.mir()?, &self.parse_options(&config));
        let module = module.map_err(|error| Error::Parse(located(input.name(), &error)))?;
        if !module
            .functions
            .iter()
            .any(|function| self.wants(&function.name))
        {
            return Err(self.no_function(input));
        }
        Ok((module, config))
    }

    /// Whether there is an older compiler to compare with.
    pub fn has_baseline(&self) -> bool {
        self.baseline.is_some()
    }

    /// Whether a function is among those to check.
    pub fn wants(&self, name: &str) -> bool {
        self.function.as_ref().is_none_or(|wanted| wanted == name)
    }

    pub(super) fn announce(&self, file: &str, function: &str) {
        if let Some(watcher) = &self.watcher {
            watcher.begin(file, function);
        }
    }

    pub(super) fn parse_options(&self, config: &Config) -> ParseOptions {
        let mut options = parse_options(config, self.release);
        options.cpu.clone_from(&self.explicit.cpu);
        options
    }

    pub(super) fn job<'a>(&'a self, file: &'a str, config: Config) -> Job<'a> {
        Job {
            checker: self,
            file,
            config,
            source: Source::Passes,
            after_file: None,
        }
    }

    pub(super) fn checked(
        &self,
        input: &Input,
        mut outcomes: Vec<Outcome>,
        notes: Vec<String>,
    ) -> Result<Checked, Error> {
        if outcomes.is_empty() {
            return Err(self.no_function(input));
        }
        let debug_info = LazyCell::new(|| DebugInfo::read(input.mir().ok()?));
        for outcome in outcomes
            .iter_mut()
            .filter(|outcome| !outcome.is_from_pipeline)
        {
            if let Some(pair) = &outcome.pair
                && let Some(debug_info) = &*debug_info
            {
                outcome.sources = Arc::new(debug_info.sources(&pair.before));
            }
        }
        Ok(Checked { outcomes, notes })
    }

    fn no_function(&self, input: &Input) -> Error {
        self.none_among(input.name(), input.function_names())
    }

    /// The error for a file that has these functions, none of which is wanted.
    pub(super) fn none_among(&self, file: &str, names: Vec<String>) -> Error {
        let file = file.to_owned();
        let Some(name) = &self.function else {
            return Error::NoFunction {
                file,
                wanted: ANY_FUNCTION.to_owned(),
            };
        };
        // HIP's kernels have mangled names.
        let mut names = names.into_iter();
        let similar = names.find(|other| other != name && other.contains(name));
        let hint = similar.map(|other| format!(" (but has `{other}`)"));
        let wanted = format!("function `{name}`{}", hint.unwrap_or_default());
        Error::NoFunction { file, wanted }
    }
}
