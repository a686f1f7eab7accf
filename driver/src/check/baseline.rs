//! Compares verdicts with those of an older compiler.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use super::{Checked, Checker, Compiler, Error, Input, Outcome, Severity};

/// A function that every release compiles.
const EMPTY_FUNCTION: &str = "---\nname: f\nbody: |\n  bb.0:\n    S_ENDPGM 0\n...\n";

impl Checker {
    /// Sets the compiler to compare with. One that fails on everything would excuse every failure, and is refused.
    pub fn set_baseline(&mut self, baseline: Compiler) -> Result<(), Error> {
        let mut trial = Self::new(baseline.clone());
        trial.explicit.add_passes("si-fold-operands");
        let checked = trial.check(&Input::new(
            "an empty function".to_owned(),
            EMPTY_FUNCTION.into(),
        )?)?;
        if let Some(Err(failure)) = checked.outcomes.first().map(|outcome| &outcome.result) {
            let name = baseline.name();
            return Err(Error::Usage(format!(
                "the baseline {name} does not work on an empty function: {failure}"
            )));
        }
        self.baseline = Some(baseline);
        Ok(())
    }

    /// Gives each outcome the baseline's verdict, and marks those that are no worse.
    pub(super) fn compare(&self, baseline: &Compiler, input: &Input, checked: &mut Checked) {
        // No clean verdict is worse than another, so most files never need the baseline.
        let mut old = Vec::new();
        let is_clean = |outcome: &Outcome| outcome.severity() == Severity::Clean;
        if !checked.outcomes.iter().all(is_clean) {
            let checker = Self {
                compiler: baseline.clone(),
                baseline: None,
                // A span could hide the very fault that the two have in common.
                proves_spans: false,
                ..self.clone()
            };
            match checker.check(input) {
                Ok(checked) => old = checked.outcomes,
                Err(error) => checked.notes.push(format!("no baseline: {error}")),
            }
        }
        let verdicts: HashMap<_, _> = old
            .iter()
            .map(|old| (job(old), (old.verdict(), old.severity())))
            .collect();
        // A pipeline that ran to its end has no record of a run that changed nothing.
        let mut compiled: HashSet<_> = old
            .iter()
            .filter(|old| old.is_from_pipeline)
            .map(compilation)
            .collect();
        for broken in old.iter().filter(|old| old.instance.is_none()) {
            compiled.remove(&compilation(broken));
        }
        for outcome in &mut checked.outcomes {
            let is_idle = outcome.instance.is_some() && compiled.contains(&compilation(outcome));
            let old = verdicts.get(&job(outcome)).copied();
            let old = old.or(is_idle.then_some(("unchanged", Severity::Clean)));
            outcome.baseline = old.map(|(verdict, _)| verdict);
            // An input that is invalid was not checked at all, whatever the baseline says.
            let was_checked = |severity: &Severity| *severity != Severity::Invalid;
            let allowed = old.map(|(_, severity)| severity).filter(was_checked);
            // Wrong code is worse than a crash, which at least shows.
            let hides_wrong_code =
                outcome.verdict() == "refuted" && outcome.baseline == Some("crashed");
            outcome.is_no_worse = was_checked(&outcome.severity())
                && !hides_wrong_code
                && outcome.severity() <= allowed.unwrap_or(Severity::Clean);
        }
    }
}

/// The function and the target.
fn compilation(outcome: &Outcome) -> (String, Vec<String>) {
    (outcome.function.clone(), outcome.config.target_args())
}

/// What pairs the outcomes of two compilers. Two releases may put other passes into one span.
fn job(outcome: &Outcome) -> impl Eq + Hash + use<> {
    let new_pipeline = outcome.config.new_pipeline().map(str::to_owned);
    (
        compilation(outcome),
        outcome.pass.clone(),
        outcome.instance,
        new_pipeline,
    )
}
