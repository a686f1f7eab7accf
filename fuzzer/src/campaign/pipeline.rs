//! Tries modules of LLVM IR on llc's whole pipeline, many in one process, and reduces those that fail.

use std::collections::BTreeSet;
use std::sync::Arc;

use laneproof_driver::check::{Checker, Config, Error, Failure, Input, Outcome, Severity};
use laneproof_driver::llc;

use super::steering::Features;
use super::symptom::{Fingerprint, pass_at_fault};
use super::{Case, Oracle, Trial};
use crate::ir::{self, Module};

/// The name under which llc reports on a module that is in no file.
const IN_MEMORY: &str = "case.ll";
/// No function of a linked module has this name.
const NO_FUNCTION: &str = "none";

/// How much of a compilation is judged.
#[derive(Clone, Copy)]
pub(super) enum Scrutiny<'a> {
    /// The passes of the configuration, or else all, as `check` judges them.
    Everything,
    /// Only what can fail as this outcome has.
    Like(&'a Outcome),
}

/// What became of one module.
#[derive(Clone, Default)]
pub(super) struct Compiled {
    pub(super) outcomes: Vec<Outcome>,
    /// What its snapshots have shown.
    pub(super) features: BTreeSet<u64>,
}

/// Whether llc did not get to its end.
fn is_breakdown(outcome: &Outcome) -> bool {
    matches!(
        outcome.result,
        Err(Failure::Crashed(_) | Failure::Invalid(_) | Failure::Refused(_))
    )
}

/// Whether the output computes something else, and does not just break a rule of LLVM's.
pub fn is_wrong_code(outcome: &Outcome) -> bool {
    matches!(outcome.kind(), Some("value" | "wait" | "hazard"))
}

/// The outcome that a compilation counts under: the first of the worst.
pub(crate) fn worst(outcomes: &[Outcome]) -> Option<&Outcome> {
    let rank = |outcome: &&Outcome| {
        (
            outcome.severity(),
            is_wrong_code(outcome),
            outcome.verdict() == "proved",
        )
    };
    outcomes.iter().rev().max_by_key(rank)
}

impl Oracle {
    fn check_linked(
        &self,
        modules: &[&Module],
        config: &Config,
        scrutiny: Scrutiny,
        features: &Arc<Features>,
    ) -> Result<Vec<Outcome>, Error> {
        let mut checker = Checker::new(self.compiler.clone());
        (checker.options, checker.explicit) = (self.options.clone(), config.clone());
        match scrutiny {
            Scrutiny::Everything => {
                checker.proves_spans = true;
                checker.watcher = Some(features.clone());
            }
            Scrutiny::Like(original) if original.result.is_err() => {
                checker.function = Some(NO_FUNCTION.to_owned())
            }
            Scrutiny::Like(original) => {
                checker.explicit.passes = llc::Pass::list(pass_at_fault(original))
            }
        }
        let text = Module::link(modules.iter().copied()).to_string();
        match checker.check(&Input::new(IN_MEMORY.to_owned(), text.into_bytes())?) {
            Err(Error::NoFunction { .. } | Error::Llc(llc::Error::NotInPipeline { .. }))
                if !matches!(scrutiny, Scrutiny::Everything) =>
            {
                Ok(Vec::new())
            }
            checked => Ok(checked?.outcomes),
        }
    }

    /// The outcomes of each module. One that stops llc does not cost the others theirs.
    pub(super) fn check_modules(
        &self,
        modules: &[Module],
        config: &Config,
        scrutiny: Scrutiny,
    ) -> Result<Vec<Compiled>, Error> {
        let (mut results, features) = (
            vec![Compiled::default(); modules.len()],
            Arc::<Features>::default(),
        );
        let mut groups = vec![(0..modules.len()).collect::<Vec<_>>()];
        while let Some(mut group) = groups.pop().filter(|group| !group.is_empty()) {
            let members: Vec<_> = group.iter().map(|&index| &modules[index]).collect();
            let mut outcomes = self.check_linked(&members, config, scrutiny, &features)?;
            for (name, seen) in features.take() {
                let index = Module::origin(&name).and_then(|(_, position)| group.get(position));
                index
                    .into_iter()
                    .for_each(|&index| results[index].features.extend(&seen));
            }
            let owner = |outcome: &Outcome| match group.len() {
                1 => Some(0),
                len => Module::origin(&outcome.function)
                    .map(|(_, position)| position)
                    .filter(|&position| position < len),
            };
            let mut rest = Vec::new();
            if let Some(breakdown) = outcomes
                .iter()
                .find(|outcome| is_breakdown(outcome))
                .filter(|_| group.len() > 1)
            {
                let Some(culprit) = owner(breakdown) else {
                    groups.extend([group.split_off(group.len() / 2), group]);
                    continue;
                };
                outcomes.retain(|outcome| owner(outcome) == Some(culprit));
                rest = group.clone();
                rest.remove(culprit);
            }
            for mut outcome in outcomes {
                let Some(position) = owner(&outcome) else {
                    continue;
                };
                if let Some((name, _)) = Module::origin(&outcome.function) {
                    outcome.function = name.to_owned();
                }
                results[group[position]].outcomes.push(outcome);
            }
            groups.extend((!rest.is_empty()).then_some(rest));
        }
        Ok(results)
    }

    /// The outcome of a module that is like `original`, or else its worst.
    pub(crate) fn try_module(
        &self,
        module: &Module,
        config: &Config,
        original: Option<&Outcome>,
    ) -> Result<Trial, Error> {
        let outcomes = self
            .check_modules(std::slice::from_ref(module), config, Scrutiny::Everything)?
            .swap_remove(0)
            .outcomes;
        let alike = original
            .and_then(|original| outcomes.iter().find(|outcome| is_alike(outcome, original)));
        let outcome = alike
            .or(worst(&outcomes))
            .cloned()
            .ok_or_else(|| Error::NoFunction {
                file: IN_MEMORY.to_owned(),
                wanted: "function that llc compiles".to_owned(),
            })?;
        Ok(Trial {
            input: Case::Ir(module.clone()),
            outcome,
        })
    }

    /// The trial of a module, if `check` would find it to fail as `original` has.
    pub fn try_like(
        &self,
        module: &Module,
        config: &Config,
        original: &Outcome,
    ) -> Result<Option<Trial>, Error> {
        let outcomes = self
            .check_modules(std::slice::from_ref(module), config, Scrutiny::Everything)?
            .swap_remove(0)
            .outcomes;
        let alike = outcomes
            .into_iter()
            .find(|outcome| is_alike(outcome, original));
        Ok(alike.map(|outcome| Trial {
            input: module.clone().into(),
            outcome,
        }))
    }

    /// Whether each module fails as `original` has.
    fn fail_alike(
        &self,
        modules: &[Module],
        config: &Config,
        original: &Outcome,
        scrutiny: Scrutiny,
    ) -> Result<Vec<bool>, Error> {
        let mut hasty = self.clone();
        hasty.options.shrink = false;
        let results = hasty.check_modules(modules, config, scrutiny)?;
        Ok(results
            .iter()
            .map(|compiled| {
                compiled
                    .outcomes
                    .iter()
                    .any(|outcome| is_alike(outcome, original))
            })
            .collect())
    }

    /// Judging only the pass at fault is much quicker, but may end in a fault that a later pass undoes.
    pub(super) fn reduce_module(
        &self,
        module: &Module,
        original: &Outcome,
        config: &Config,
    ) -> Result<Option<Trial>, Error> {
        // Each step of a hang would take the whole limit.
        if original.result.as_ref().is_err_and(Failure::is_hang)
            || original.severity() == Severity::Invalid
        {
            return Ok(None);
        }
        for scrutiny in [Scrutiny::Like(original), Scrutiny::Everything] {
            let reduced = ir::reduce::reduce(module.clone(), |candidates| {
                self.fail_alike(candidates, config, original, scrutiny)
            })?;
            if let Some(trial) = self.strict().try_like(&reduced, config, original)? {
                return Ok(Some(trial));
            }
        }
        Ok(None)
    }
}

fn is_alike(outcome: &Outcome, original: &Outcome) -> bool {
    pass_at_fault(outcome) == pass_at_fault(original)
        && Fingerprint::of(outcome) == Fingerprint::of(original)
}
