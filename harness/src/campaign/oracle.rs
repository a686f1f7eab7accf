//! A compiler and the verifier, put to many functions at once.

use crate::llc::{Batch, Llc};
use laneproof_engine::Stats;
use laneproof_mir::{Function, Module};
use laneproof_verifier::{Contract, Options, Report, Verdict, faults};

use super::cause::Fingerprint;
use crate::check::{Compiler, Config, Error, Failure, judge};
use crate::reduce::reduce;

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
        let mut module = Module::new(functions);
        let numbered = module.functions.iter_mut().enumerate();
        let names: Vec<_> = numbered
            .map(|(number, function)| std::mem::replace(&mut function.name, format!("f{number}")))
            .collect();
        let outputs = self.compiler.compile(&module, config, stats)?;

        let mut options = self.options.clone();
        options.contract = Contract::of_passes(&config.passes);
        options.release = self.compiler.release();
        let trials = module.functions.into_iter().zip(names).zip(outputs).map(
            |((mut input, name), output)| {
                input.name = name;
                let result = output.map(|mut output| {
                    output.name.clone_from(&input.name);
                    let report = judge(&input, &output, &options);
                    (output, report)
                });
                Trial { input, result }
            },
        );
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

    /// Shrinks the inputs of trials of one configuration. Each keeps its verdict, its kind and its rule.
    pub fn reduce(&self, trials: &[Trial], config: &Config) -> Result<Vec<Trial>, Error> {
        let mut latest = trials.to_vec();
        let inputs = trials.iter().map(|trial| trial.input.clone()).collect();
        let reduced = reduce(inputs, |round| self.still_fail(round, trials, config))?;
        // A compiler that fails only in some company may not fail again. Then the original stands.
        for (latest, trial) in
            latest
                .iter_mut()
                .zip(self.try_all(reduced, config, &mut Stats::default())?)
        {
            if Fingerprint::of(&trial) == Fingerprint::of(latest) {
                *latest = trial;
            }
        }
        Ok(latest)
    }

    fn still_fail(
        &self,
        round: &[(usize, &Function)],
        originals: &[Trial],
        config: &Config,
    ) -> Result<Vec<bool>, Error> {
        let release = self.compiler.release();
        let allowed: Vec<_> = originals
            .iter()
            .map(|original| faults(&original.input, release).len())
            .collect();
        let mut asked: Vec<usize> = (0..round.len()).collect();
        asked.retain(|&index| faults(round[index].1, release).len() <= allowed[round[index].0]);
        let mut answers = vec![false; round.len()];
        if let Compiler::Llc(llc) = &self.compiler {
            for (origin, original) in originals
                .iter()
                .enumerate()
                .filter(|(_, original)| original.result.is_err())
            {
                let own = asked
                    .extract_if(.., |&mut index| round[index].0 == origin)
                    .collect();
                smallest_to_stop(llc, round, own, original, config)?
                    .into_iter()
                    .for_each(|index| answers[index] = true);
            }
        }
        let candidates = asked.iter().map(|&index| round[index].1.clone()).collect();
        for (&index, trial) in
            asked
                .iter()
                .zip(self.try_all(candidates, config, &mut Stats::default())?)
        {
            answers[index] = Fingerprint::of(&trial) == Fingerprint::of(&originals[round[index].0]);
        }
        Ok(answers)
    }
}

/// The smallest candidate that stops llc as the original did. Each that stops it costs a process,
/// so the larger ones are left untried.
fn smallest_to_stop(
    llc: &Llc,
    round: &[(usize, &Function)],
    mut wanted: Vec<usize>,
    original: &Trial,
    config: &Config,
) -> Result<Option<usize>, Error> {
    wanted.sort_by_cached_key(|&index| {
        round[index]
            .1
            .instrs()
            .map(|(_, instr)| 2 + instr.operands.len())
            .sum::<usize>()
    });
    let names: Vec<_> = (0..wanted.len())
        .map(|position| format!("f{position}"))
        .collect();
    let named = |&position: &usize| {
        let mut function = round[wanted[position]].1.clone();
        function.name.clone_from(&names[position]);
        function
    };
    let render =
        |part: &[usize]| Module::new(part.iter().map(named).collect()).print(llc.release());
    let names = names.iter().map(String::as_str).collect();
    let mut batch = Batch {
        names,
        wanted: (0..wanted.len()).collect(),
        size: wanted.len(),
        render: &render,
    };
    while !batch.wanted.is_empty() {
        let Some((position, failure)) = llc.first_failure(&batch, config)? else {
            break;
        };
        if Fingerprint::of(&Trial {
            input: named(&position),
            result: Err(failure),
        }) == Fingerprint::of(original)
        {
            return Ok(Some(wanted[position]));
        }
        batch.wanted.retain(|&later| later > position);
    }
    Ok(None)
}
