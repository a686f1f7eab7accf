//! Checks functions that are in no file, as a fuzzer and a reducer make them.

use laneproof_engine::Stats;
use laneproof_mir::{Function, Module};
use laneproof_verifier::{Options, Report};

use super::{Checker, Config, Error, Failure, Outcome};

impl Checker {
    /// Runs a configuration's passes on functions, whose names need not differ, and gives each with its outcome.
    ///
    /// `verify` reports on each pair, given its position. Every outcome keeps its pair.
    pub fn check_functions(
        &self,
        functions: Vec<Function>,
        config: &Config,
        stats: &mut Stats,
        verify: impl Fn(usize, &Function, &Function, &Options) -> Report,
    ) -> Result<Vec<(Function, Outcome)>, Error> {
        let mut module = Module::new(functions);
        let numbered = module.functions.iter_mut().enumerate();
        let names: Vec<_> = numbered
            .map(|(number, function)| std::mem::replace(&mut function.name, format!("f{number}")))
            .collect();
        let outputs = self.compiler.compile(&module, config, stats)?;

        let job = self.job("", config.clone());
        let options = job.options(config.contract());
        let compiled = module.functions.into_iter().zip(names).zip(outputs);
        let outcomes = compiled
            .enumerate()
            .map(|(position, ((mut input, name), output))| {
                input.name.clone_from(&name);
                let outcome = match output {
                    Ok(mut output) => {
                        output.name.clone_from(&name);
                        let report = verify(position, &input, &output, &options);
                        let pair = job.pair(input.clone(), output, options.clone());
                        Outcome {
                            pair: Some(pair),
                            ..job.outcome(name, Ok(report))
                        }
                    }
                    Err(failure) => Outcome::of_failure(&input, config, failure),
                };
                (input, outcome)
            });
        Ok(outcomes.collect())
    }
}

impl Outcome {
    /// The outcome for a function in no file that a compiler made nothing of.
    pub fn of_failure(function: &Function, config: &Config, failure: Failure) -> Self {
        Self::new("", function.name.clone(), config, Err(failure))
    }

    /// The outcome of a function that has since been written to `file`, on other lines than it had.
    #[must_use]
    pub fn written_to(mut self, file: &str) -> Self {
        file.clone_into(&mut self.file);
        if let Some(pair) = &mut self.pair {
            let before = &mut std::sync::Arc::make_mut(pair).before;
            before.instrs_mut().for_each(|instr| instr.line = 0);
        }
        self
    }
}
