//! A compiler and the verifier, put to many functions at once.

use std::ops::Deref;

use laneproof_driver::check::{Checker, Compiler, Config, Error, Outcome, judge};
use laneproof_driver::llc::Llc;
use laneproof_engine::Stats;
use laneproof_mir::Function;
use laneproof_verifier::{Options, Report};

use super::Case;

/// A case, with the driver's outcome for it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trial {
    /// The case.
    pub input: Case,
    /// What became of it.
    pub outcome: Outcome,
}

impl Deref for Trial {
    type Target = Outcome;

    fn deref(&self) -> &Outcome {
        &self.outcome
    }
}

/// Judges one compiler.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Oracle {
    /// The compiler.
    pub compiler: Compiler,
    /// The verifier's settings. The contract and the release are set for each trial.
    pub options: Options,
    /// The `lli` that the bare machine is compared with.
    pub lli: Option<Llc>,
}

impl Oracle {
    /// An oracle with the verifier's default settings.
    pub fn new(compiler: Compiler) -> Self {
        Self {
            compiler,
            options: Options::default(),
            lli: None,
        }
    }

    /// `engine` or `llvm-N`: the name under which a corpus records this compiler's verdicts.
    pub fn label(&self) -> String {
        match &self.compiler {
            Compiler::Engine => "engine".to_owned(),
            Compiler::Llc(llc) => format!("llvm-{}", llc.major_version()),
        }
    }

    /// Compiles and verifies functions of one configuration. Their names need not differ.
    pub fn try_all(
        &self,
        functions: Vec<Function>,
        config: &Config,
        stats: &mut Stats,
    ) -> Result<Vec<Trial>, Error> {
        self.try_with(functions, config, stats, |_, input, output, options| {
            judge(input, output, options)
        })
    }

    /// Compiles the functions, and has `verify` report on each pair, given its position.
    pub(super) fn try_with(
        &self,
        functions: Vec<Function>,
        config: &Config,
        stats: &mut Stats,
        verify: impl Fn(usize, &Function, &Function, &Options) -> Report,
    ) -> Result<Vec<Trial>, Error> {
        let mut checker = Checker::new(self.compiler.clone());
        checker.options = self.options.clone();
        let checked = checker
            .check_functions(functions, config, stats, verify)?
            .into_iter();
        Ok(checked
            .map(|(input, outcome)| Trial {
                input: input.into(),
                outcome,
            })
            .collect())
    }

    /// Compiles and verifies one case. LLVM IR gets the worst outcome of its pipeline.
    pub fn try_one(
        &self,
        case: impl Into<Case>,
        config: &Config,
        stats: &mut Stats,
    ) -> Result<Trial, Error> {
        match case.into() {
            Case::Mir(function) => Ok(self.try_all(vec![*function], config, stats)?.swap_remove(0)),
            Case::Ir(module) => self.try_module(&module, config, None),
        }
    }

    /// Tries a trial's case again. Where several passes fail, it gives the failure that is like the trial's.
    pub(crate) fn try_again(&self, trial: &Trial, config: &Config) -> Result<Trial, Error> {
        match &trial.input {
            Case::Ir(module) => self.try_module(module, config, Some(trial)),
            case => self.try_one(case.clone(), config, &mut Stats::default()),
        }
    }

    /// The same compiler under the settings of `check`, which make a counterexample small enough to read.
    pub(super) fn strict(&self) -> Self {
        let mut strict = self.clone();
        (
            strict.options.shrink,
            strict.options.states,
            strict.options.seed,
        ) = (true, 0, 0);
        strict
    }
}
