//! The reducer's predicate: does a candidate still fail as the original did?
//!
//! Most candidates do not, and to prove each of them right would take most of a campaign's time. So
//! the first pass asks only the static checks and the interpreter. The prover joins in if that
//! leaves much to do, as when only the solver finds a failing state.

use laneproof_engine::Stats;
use laneproof_mir::{Function, Module};
use laneproof_verifier::{Options, Refutation, Report, Verdict, faults, find_difference, screen};

use super::symptom::Fingerprint;
use super::{Finding, Oracle, Trial};
use crate::reduce::reduce;
use laneproof_driver::check::{Compiler, Config, Error, Outcome, judge};
use laneproof_driver::llc::{Batch, Llc};

/// The random states on which the first pass runs a candidate.
const STATES: u32 = 12;
/// The most instructions with which the first pass may end.
const SMALL_ENOUGH: usize = 12;
/// Each hang costs seconds, so crashes are reduced only until this many candidates have hung.
const MOST_HANGS: u32 = 10;

#[derive(Clone, Copy, PartialEq)]
enum Care {
    Quick,
    Full,
}

/// A part of a configuration.
pub(super) enum Cut {
    Pass(usize),
    Flag(usize),
    Feature(String),
}

/// The parts to try leaving out, from the end, so that a removal moves nothing that is still to be tried.
/// MIR is written for its features, and keeps them.
pub(super) fn cuts(config: &Config, is_ir: bool) -> Vec<Cut> {
    let features = config
        .attrs
        .iter()
        .flat_map(|attrs| attrs.split(','))
        .filter(|_| is_ir);
    let features = features.map(|feature| Cut::Feature(feature.to_owned()));
    let mut cuts: Vec<_> = features
        .chain((0..config.passes.len()).map(Cut::Pass))
        .chain((0..config.flags.len()).map(Cut::Flag))
        .collect();
    cuts.reverse();
    cuts
}

impl Cut {
    /// The configuration without this part, if it can do without.
    pub(super) fn of(self, config: &Config, is_ir: bool) -> Option<Config> {
        let mut fewer = config.clone();
        match self {
            Self::Flag(flag) => _ = fewer.flags.remove(flag),
            Self::Pass(pass) if is_ir || config.passes.len() > 1 => _ = fewer.passes.remove(pass),
            Self::Pass(_) => return None,
            Self::Feature(feature) => {
                let kept = config
                    .attrs
                    .iter()
                    .flat_map(|attrs| attrs.split(','))
                    .filter(|own| *own != feature);
                fewer.attrs =
                    Some(kept.collect::<Vec<_>>().join(",")).filter(|attrs| !attrs.is_empty());
            }
        }
        Some(fewer)
    }
}

/// Looks only for the kind of fault that the original has.
fn quick_report(
    original: &Trial,
    input: &Function,
    output: &Function,
    options: &Options,
) -> Report {
    let Some(Refutation::Value(difference)) = original.refutation() else {
        return screen(input, output, options)
            .err()
            .unwrap_or(Verdict::Vacuous.into());
    };
    if screen(input, output, options)
        .is_err_and(|report| !matches!(report.verdict, Verdict::Refuted(Refutation::Annotation(_))))
    {
        return Verdict::Vacuous.into();
    }
    let mut options = options.clone();
    options.states = STATES;
    match find_difference(
        input,
        output,
        &options,
        std::slice::from_ref(&difference.state),
    ) {
        Ok(Some(difference)) => Verdict::Refuted(Refutation::Value(Box::new(difference))).into(),
        _ => Verdict::Vacuous.into(),
    }
}

impl Oracle {
    /// Shrinks the inputs of trials of one configuration. Each keeps its verdict, its kind and its rule.
    pub fn reduce(&self, trials: &[Trial], config: &Config) -> Result<Vec<Trial>, Error> {
        if trials.iter().all(|trial| trial.input.function().is_some()) {
            return self.reduce_functions(trials, config);
        }
        let reduce = |trial: &Trial| {
            let Some(module) = trial.input.module() else {
                return Ok(trial.clone());
            };
            Ok(self
                .reduce_module(module, trial, config)?
                .unwrap_or_else(|| trial.clone()))
        };
        trials.iter().map(reduce).collect()
    }

    fn reduce_functions(&self, trials: &[Trial], config: &Config) -> Result<Vec<Trial>, Error> {
        let mut latest = trials.to_vec();
        for care in [Care::Quick, Care::Full] {
            let is_open = |trial: &Trial| match care {
                Care::Quick => trial.is_failure(),
                Care::Full => {
                    !trial.is_failure()
                        || trial.result.is_ok() && trial.input.instruction_count() > SMALL_ENOUGH
                }
            };
            let open: Vec<&mut Trial> = latest.iter_mut().filter(|trial| is_open(trial)).collect();
            let originals: Vec<Trial> = open.iter().map(|trial| (**trial).clone()).collect();
            let inputs = originals
                .iter()
                .filter_map(|trial| trial.input.function().cloned())
                .collect();
            let mut hasty = self.clone();
            hasty.options.shrink = false;
            let mut hangs = 0;
            let reduced = reduce(inputs, |round| {
                hasty.still_fail(round, &originals, config, care, &mut hangs)
            })?;

            // The last word is that of `check`, with a state small enough to read.
            let strict = self.strict();
            for (latest, trial) in
                open.into_iter()
                    .zip(strict.try_all(reduced, config, &mut Stats::default())?)
            {
                if Fingerprint::of(&trial) == Fingerprint::of(latest) {
                    *latest = trial;
                }
            }
        }
        Ok(latest)
    }

    /// Leaves out each pass, flag and feature that a reduced trial does not need to fail as it does.
    pub fn trim(&self, mut trial: Trial, config: &Config) -> Finding {
        let (mut config, strict) = (config.clone(), self.strict());
        let is_ir = trial.input.module().is_some();
        for cut in cuts(&config, is_ir) {
            let Some(fewer) = cut.of(&config, is_ir) else {
                continue;
            };
            let again = match trial.input.module() {
                Some(module) => strict.try_like(module, &fewer, &trial),
                None => strict.try_again(&trial, &fewer).map(Some),
            };
            // A flag's value may be an argument of its own, and llc refuses the one without the other.
            if let Some(again) = again
                .ok()
                .flatten()
                .filter(|again| Fingerprint::of(again) == Fingerprint::of(&trial))
            {
                (trial, config) = (again, fewer);
            }
        }
        Finding::new(self, &config, trial)
    }

    fn still_fail(
        &self,
        round: &[(usize, &Function)],
        originals: &[Trial],
        config: &Config,
        care: Care,
        hangs: &mut u32,
    ) -> Result<Vec<bool>, Error> {
        let release = self.compiler.release();
        let allowed: Vec<_> = originals
            .iter()
            .filter_map(|original| Some(faults(original.input.function()?, release).len()))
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
                smallest_to_stop(llc, round, own, original, config, hangs)?
                    .into_iter()
                    .for_each(|index| answers[index] = true);
            }
        }
        let original = |position: usize| &originals[round[asked[position]].0];
        let candidates = asked.iter().map(|&index| round[index].1.clone()).collect();
        let trials = self.try_with(
            candidates,
            config,
            &mut Stats::default(),
            |position, input, output, options| match care {
                Care::Quick => quick_report(original(position), input, output, options),
                Care::Full => judge(input, output, options),
            },
        )?;
        for (position, trial) in trials.iter().enumerate() {
            answers[asked[position]] =
                Fingerprint::of(trial) == Fingerprint::of(original(position));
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
    hangs: &mut u32,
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
    while !batch.wanted.is_empty() && *hangs < MOST_HANGS {
        let Some((position, failure)) = llc.first_failure(&batch, config)? else {
            break;
        };
        *hangs += u32::from(failure.is_hang());
        let input = named(&position);
        let outcome = Outcome::of_failure(&input, config, failure);
        if Fingerprint::of(&outcome) == Fingerprint::of(original) {
            return Ok(Some(wanted[position]));
        }
        // llc reads all functions before it compiles one, so a rejection says nothing of the earlier ones.
        let compiled_earlier = outcome.verdict() == "crashed";
        batch
            .wanted
            .retain(|&other| other > position || other < position && !compiled_earlier);
    }
    Ok(None)
}
