//! A compiler and the verifier, put to many functions at once.

use laneproof_engine::Stats;
use laneproof_mir::{Function, Module};
use laneproof_verifier::{Options, Report, Verdict};

use laneproof_driver::check::{Compiler, Config, Error, Failure, judge};

/// What became of one function.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trial {
    /// The function.
    pub input: Function,
    /// The compiler's output with the verifier's report, or why there is no output.
    pub result: Result<(Function, Report), Failure>,
}

impl Trial {
    /// The verdict's word in reports and in JSON.
    pub fn verdict(&self) -> &'static str {
        match &self.result {
            Ok((_, report)) => report.verdict.name(),
            Err(failure) => failure.verdict(),
        }
    }

    /// One line on why the function is not proved.
    pub fn reason(&self) -> Option<String> {
        match &self.result {
            Ok((_, report)) => report.verdict.reason(),
            Err(failure) => Some(failure.reason()),
        }
    }

    /// Whether the compiler is at fault: its output is refuted, or it crashed.
    pub fn is_failure(&self) -> bool {
        matches!(
            &self.result,
            Ok((
                _,
                Report {
                    verdict: Verdict::Refuted(_),
                    ..
                }
            )) | Err(Failure::Crashed(_))
        )
    }

    /// The flag and legality faults that the input has of itself.
    pub fn notes(&self) -> &[String] {
        self.result
            .as_ref()
            .map_or(&[], |(_, report)| &report.notes)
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
}

impl Oracle {
    /// An oracle with the verifier's default settings.
    pub fn new(compiler: Compiler) -> Self {
        Self {
            compiler,
            options: Options::default(),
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

    /// Compiles the functions, and has `judge` report on each pair, given its position.
    pub(super) fn try_with(
        &self,
        functions: Vec<Function>,
        config: &Config,
        stats: &mut Stats,
        judge: impl Fn(usize, &Function, &Function, &Options) -> Report,
    ) -> Result<Vec<Trial>, Error> {
        let mut module = Module::new(functions);
        let numbered = module.functions.iter_mut().enumerate();
        let names: Vec<_> = numbered
            .map(|(number, function)| std::mem::replace(&mut function.name, format!("f{number}")))
            .collect();
        let outputs = self.compiler.compile(&module, config, stats)?;

        let mut options = self.options.clone();
        options.contract = config.contract();
        options.release = self.compiler.release();
        let trials = module
            .functions
            .into_iter()
            .zip(names)
            .zip(outputs)
            .enumerate()
            .map(|(position, ((mut input, name), output))| {
                input.name = name;
                let result = output.map(|mut output| {
                    output.name.clone_from(&input.name);
                    let report = judge(position, &input, &output, &options);
                    (output, report)
                });
                Trial { input, result }
            });
        Ok(trials.collect())
    }

    /// Compiles and verifies one function.
    pub fn try_one(
        &self,
        function: Function,
        config: &Config,
        stats: &mut Stats,
    ) -> Result<Trial, Error> {
        Ok(self.try_all(vec![function], config, stats)?.swap_remove(0))
    }
}
