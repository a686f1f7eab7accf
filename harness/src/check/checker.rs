//! Checks one file or one pair of files.

use std::collections::HashMap;

use laneproof_engine::Stats;
use laneproof_mir::{Function, Module, ParseError, ParseOptions, Release, parse};
use laneproof_verifier::{Contract, Options};
use rayon::prelude::*;

use super::compiler::{Engine, compile_batch};
use super::input::Content;
use super::reading::{Parsed, located, parse_options, read};
use super::{
    Compiler, Config, Error, Failure, Input, Outcome, Pair, Severity, judge, numbering, plan,
};
use crate::llc::{Batch, Documents, Invocation, Llc, is_covered};

/// What to check, and with which compiler.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Checker {
    /// What runs the passes.
    pub compiler: Compiler,
    /// An older compiler to compare the verdicts with.
    pub baseline: Option<Compiler>,
    /// The user's options, which win over what a file says.
    pub explicit: Config,
    /// Whether a file's RUN lines give configurations when [`Checker::explicit`] names no pass.
    pub(super) reads_run_lines: bool,
    /// The only function to check.
    pub function: Option<String>,
    /// The release that applies, if it is not the compiler's own.
    pub release: Option<Release>,
    /// The verifier's settings. The contract and the release are set for each pair.
    pub options: Options,
}

/// The results for one file.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Checked {
    /// By configuration, then pass, then function.
    pub outcomes: Vec<Outcome>,
    /// What the user should know about how the file was read.
    pub notes: Vec<String>,
}

/// A function's name, with its two versions or the reason why there are none.
pub(super) type Candidate = (String, Result<(Function, Function), Failure>);

/// One pass, or one list of passes, on one file.
pub(super) struct Job<'a> {
    pub(super) checker: &'a Checker,
    pub(super) file: &'a str,
    pub(super) config: Config,
    pub(super) instance: Option<usize>,
    pub(super) after_file: Option<&'a str>,
}

impl Checker {
    /// A checker that takes its configurations from each file.
    pub fn new(compiler: Compiler) -> Self {
        Self {
            compiler,
            baseline: None,
            explicit: Config::default(),
            reads_run_lines: true,
            function: None,
            release: None,
            options: Options::default(),
        }
    }

    /// Runs the passes on a file and verifies each function, in rayon's current pool.
    pub fn check(&self, input: &Input) -> Result<Checked, Error> {
        let mut notes = Vec::new();
        let configs = self.plan(input, &mut notes)?;
        let check = |config| {
            let job = self.job(input, config);
            match (&self.compiler, &input.content) {
                (Compiler::Engine, _) => job.check_with_engine(input.mir()?),
                (Compiler::Llc(llc), Content::Mir(text))
                    if !job.config.passes.is_empty() && !job.config.resumes_pipeline() =>
                {
                    job.check_with_llc(llc, text)
                }
                (Compiler::Llc(llc), _) => job.check_pipeline(llc, input),
            }
        };
        let outcomes: Vec<Vec<_>> = configs
            .into_par_iter()
            .map(check)
            .collect::<Result<_, _>>()?;
        let mut checked = self.checked(input, outcomes.into_iter().flatten().collect(), notes)?;
        if let Some(baseline) = &self.baseline {
            self.compare(baseline, input, &mut checked);
        }
        Ok(checked)
    }

    /// Checks what an llc command line does to its input. With no covered pass in it, there is no outcome.
    pub fn check_invocation(
        &self,
        invocation: &Invocation,
        name: &str,
        bytes: &[u8],
    ) -> Result<Checked, Error> {
        let config = invocation
            .config()
            .filter(|config| config.passes.iter().all(|pass| is_covered(pass)));
        let Some(config) = config else {
            return Ok(Checked::default());
        };
        let checker = Self {
            explicit: config.clone(),
            reads_run_lines: false,
            ..self.clone()
        };
        match checker.check(&Input::new(name.to_owned(), bytes.to_vec())?) {
            Err(error) if error.is_nothing_to_check() => Ok(Checked::default()),
            checked => checked,
        }
    }

    fn compare(&self, baseline: &Compiler, input: &Input, checked: &mut Checked) {
        // No clean verdict is worse than another, so most files never need the baseline.
        let mut old = Vec::new();
        if checked
            .outcomes
            .iter()
            .any(|outcome| outcome.severity() > Severity::Clean)
        {
            match (Self {
                compiler: baseline.clone(),
                baseline: None,
                ..self.clone()
            })
            .check(input)
            {
                Ok(checked) => old = checked.outcomes,
                Err(error) => checked.notes.push(format!("no baseline: {error}")),
            }
        }
        for outcome in &mut checked.outcomes {
            let old = outcome.counterpart(&old);
            outcome.baseline = old.map(Outcome::verdict);
            // An input that is invalid was not checked at all, whatever the baseline says.
            outcome.is_no_worse = outcome.severity() != Severity::Invalid
                && outcome.severity()
                    <= old
                        .map(Outcome::severity)
                        .filter(|old| *old != Severity::Invalid)
                        .unwrap_or(Severity::Clean);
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
                        self.job(input, config)
                            .outcome(function.name.clone(), Err(failure)),
                    )));
                }
            }
        }
        Ok(Ok(module))
    }

    /// Verifies a pair of MIR files that any compiler made. Functions pair by name.
    pub fn verify(&self, before: &Input, after: &Input) -> Result<Checked, Error> {
        let texts = [before.mir()?, after.mir()?];
        let mut job = self.job(before, self.plan_pair(before, after)?);
        job.after_file = Some(after.name());
        let options = self.parse_options(&job.config);
        let outcomes = match rayon::join(|| read(texts[0], &options), || read(texts[1], &options)) {
            (Err(error), _) => {
                vec![job.outcome(String::new(), Err(invalid(before.name(), &error)))]
            }
            (_, Err(error)) => vec![job.outcome(String::new(), Err(invalid(after.name(), &error)))],
            (Ok(old), Ok(new)) => {
                let candidates = pair_by_name((before.name(), old), (after.name(), new));
                if job.config.passes.is_empty() {
                    let pairs = candidates.iter().filter_map(|(_, pair)| pair.as_ref().ok());
                    job.config.passes = plan::evident_passes(&pairs.collect::<Vec<_>>());
                }
                job.judge_all(candidates)
            }
        };
        self.checked(before, outcomes, Vec::new())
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
            plan::with_triple(first.overridden_by(&self.explicit), input)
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

    /// Whether a function is among those to check.
    pub fn wants(&self, name: &str) -> bool {
        self.function.as_ref().is_none_or(|wanted| wanted == name)
    }

    fn parse_options(&self, config: &Config) -> ParseOptions {
        ParseOptions {
            cpu: self.explicit.cpu.clone(),
            ..parse_options(config, self.release)
        }
    }

    fn job<'a>(&'a self, input: &'a Input, config: Config) -> Job<'a> {
        Job {
            checker: self,
            file: input.name(),
            config,
            instance: None,
            after_file: None,
        }
    }

    fn checked(
        &self,
        input: &Input,
        outcomes: Vec<Outcome>,
        notes: Vec<String>,
    ) -> Result<Checked, Error> {
        if outcomes.is_empty() {
            Err(self.no_function(input))
        } else {
            Ok(Checked { outcomes, notes })
        }
    }

    pub(super) fn no_function(&self, input: &Input) -> Error {
        let wanted = self
            .function
            .as_ref()
            .map_or("AMDGPU function".to_owned(), |name| {
                format!("function `{name}`")
            });
        Error::NoFunction {
            file: input.name().to_owned(),
            wanted,
        }
    }
}

impl Job<'_> {
    fn check_with_engine(&self, text: &str) -> Result<Vec<Outcome>, Error> {
        let engine = Engine::new(&self.config, self.checker.release)?;
        let functions = match read(text, &self.checker.parse_options(&self.config)) {
            Ok(parsed) => parsed,
            Err(error) => {
                return Ok(vec![
                    self.outcome(String::new(), Err(invalid(self.file, &error))),
                ]);
            }
        };
        let wanted = functions
            .into_par_iter()
            .filter(|(name, _)| self.checker.wants(name));
        let outcomes = wanted.map(|(name, before)| {
            let before = before.map_err(|error| invalid(self.file, &error));
            let pair = before.and_then(|before| {
                engine
                    .compile(&before, &mut Stats::default())
                    .map(|after| (before, after))
            });
            self.judge((name, pair))
        });
        Ok(outcomes.collect())
    }

    /// llc gets the user's own text, and its output is paired with its own copy of that text.
    fn check_with_llc(&self, llc: &Llc, text: &str) -> Result<Vec<Outcome>, Error> {
        let documents = Documents::new(text);
        let written = read(text, &parse_options(&self.config, Some(llc.release())));
        if let (Err(error), []) = (&written, &documents.functions[..]) {
            return Ok(vec![
                self.outcome(String::new(), Err(invalid(self.file, error))),
            ]);
        }
        // The driver finds functions by their `name:` lines. It must not pass over one that has none.
        let parsed = written.as_ref().map_or(0, Vec::len);
        if parsed > documents.functions.len() {
            let why = "a function's `name:` does not start a line; write its document in YAML's block style";
            return Ok(vec![
                self.outcome(String::new(), Err(Failure::Refused(why.to_owned()))),
            ]);
        }
        let names: Vec<_> = documents
            .functions
            .iter()
            .map(|document| document.name.as_str())
            .collect();
        let mut batch = Batch {
            wanted: (0..names.len())
                .filter(|&index| self.checker.wants(names[index]))
                .collect(),
            size: names.len(),
            names,
            render: &|part| documents.keeping(part),
        };
        let copies = compile_batch(
            llc,
            &batch,
            &Config {
                passes: Vec::new(),
                ..self.config.clone()
            },
        )?;
        batch.wanted = copies
            .iter()
            .filter(|(_, copy)| copy.is_ok())
            .map(|(index, _)| *index)
            .collect();
        let mut outputs: HashMap<_, _> = compile_batch(llc, &batch, &self.config)?
            .into_iter()
            .collect();

        let written = written.into_iter().flatten();
        let written: HashMap<_, _> = written
            .filter_map(|(name, function)| Some((name, function.ok()?)))
            .collect();
        let candidates = copies.into_iter().map(|(index, before)| {
            let name = batch.names[index];
            let pair = before.and_then(|mut before| {
                let mut after = outputs
                    .remove(&index)
                    .expect("each function that llc read was compiled")?;
                if let Some(written) = written.get(name) {
                    numbering::restore(written, &mut before, &mut after);
                }
                Ok((before, after))
            });
            (name.to_owned(), pair)
        });
        Ok(self.judge_all(candidates.collect()))
    }

    pub(super) fn judge_all(&self, candidates: Vec<Candidate>) -> Vec<Outcome> {
        let wanted = candidates
            .into_par_iter()
            .filter(|(name, _)| self.checker.wants(name));
        wanted.map(|candidate| self.judge(candidate)).collect()
    }

    fn judge(&self, (name, pair): Candidate) -> Outcome {
        let (before, after) = match pair {
            Ok(pair) => pair,
            Err(failure) => return self.outcome(name, Err(failure)),
        };
        let mut options = self.checker.options.clone();
        options.contract = Contract::of_passes(&self.config.passes);
        options.release = self
            .checker
            .release
            .unwrap_or(self.checker.compiler.release());
        let mut outcome = self.outcome(name, Ok(judge(&before, &after, &options)));
        if outcome.severity() > Severity::Clean {
            let after_file = self.after_file.map(str::to_owned);
            outcome.pair = Some(Box::new(Pair {
                before,
                after,
                after_file,
                options,
            }));
        }
        outcome
    }

    pub(super) fn outcome(
        &self,
        function: String,
        result: Result<laneproof_verifier::Report, Failure>,
    ) -> Outcome {
        Outcome {
            instance: self.instance,
            ..Outcome::new(self.file, function, &self.config, result)
        }
    }
}

fn invalid(file: &str, error: &ParseError) -> Failure {
    Failure::Invalid(located(file, error))
}

fn pair_by_name(
    (old_file, old): (&str, Parsed),
    (new_file, new): (&str, Parsed),
) -> Vec<Candidate> {
    let missing = |name: &str, file: &str| {
        Failure::Invalid(format!("function `{name}` is missing from {file}"))
    };
    let order: Vec<_> = new.iter().map(|(name, _)| name.clone()).collect();
    let mut outputs: HashMap<_, _> = new.into_iter().collect();
    let mut candidates = Vec::new();
    for (name, before) in old {
        let after = outputs
            .remove(&name)
            .ok_or_else(|| missing(&name, new_file));
        let pair = before
            .map_err(|error| invalid(old_file, &error))
            .and_then(|before| Ok((before, after?.map_err(|error| invalid(new_file, &error))?)));
        candidates.push((name, pair));
    }
    let unpaired = order.into_iter().filter(|name| outputs.contains_key(name));
    candidates.extend(unpaired.map(|name| (name.clone(), Err(missing(&name, old_file)))));
    candidates
}
