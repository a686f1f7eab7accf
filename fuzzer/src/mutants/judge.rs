//! Asks the oracles whether a mutant is harmful, and then whether the verifier accepts it.

use std::time::{Duration, Instant};

use laneproof_mir::Function;
use laneproof_verifier::{
    Counterexample, Ending, Options, Refutation, RunOptions, Verdict, WaveState, find_difference,
    kernel_accepts_tampered, prover_accepts, run, screen, verify,
};

use super::{Base, Counts, Damage, Escape, Mutant, flags};

/// The random states on which each mutant runs: one of each kind that the interpreter draws.
const STATES: u32 = 4;

/// The limits for one mutant.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// For each proof.
    pub timeout: Duration,
    /// How many damaged certificates the kernel gets if the interpreter shows a difference.
    pub certificates: u32,
}

/// One mutant on its way through the oracles and the verifier.
struct Trial<'a> {
    base: &'a Base,
    mutant: &'a Mutant,
    seed: u64,
    limits: Limits,
    options: Options,
    counts: Counts,
}

/// What becomes of one mutant. `damage` is its kind of fault, if it has just one. `seed` selects the interpreter's
/// states and the damage to certificates.
pub fn judge(
    base: &Base,
    damage: Option<Damage>,
    mutant: &Mutant,
    seed: u64,
    limits: Limits,
) -> (Counts, Option<Escape>) {
    let mut trial = Trial {
        base,
        mutant,
        seed,
        limits,
        options: base.options.clone(),
        counts: Counts::default(),
    };
    (trial.options.timeout, trial.counts.planted) = (limits.timeout, 1);
    let reason = match damage {
        Some(damage) if damage.is_flag() => trial.flag(),
        _ => match trial.difference(base, &mutant.function) {
            Some(difference) => trial.value(&difference),
            None => trial.claim(damage),
        },
    };
    let place = match (mutant.field, mutant.at) {
        (Some(field), _) => format!("{field}: "),
        (_, Some(at)) => format!("{}, instruction {}: ", at.block, at.index),
        _ => String::new(),
    };
    let escape = reason.map(|reason| Escape {
        reason: place + &reason,
        before: format!("{}\n{}", base.config.run_line(), base.before),
        intact: base.after.to_string(),
        after: mutant.function.to_string(),
    });
    (trial.counts, escape)
}

/// Each method that gives a text gives the reason for an escape.
impl Trial<'_> {
    fn difference(&self, base: &Base, output: &Function) -> Option<Counterexample> {
        let mut options = base.options.clone();
        (options.seed, options.states) = (self.seed, STATES);
        find_difference(&base.before, output, &options, &[]).ok()?
    }

    /// Whether the input's behaviour is undefined from every state that is tried.
    fn is_always_undefined(&self) -> bool {
        (0..16).all(|seed| {
            let run = run(
                &self.base.before,
                &WaveState::new(seed),
                RunOptions::default(),
            );
            run.is_ok_and(|run| matches!(run.ending, Ending::Undefined { .. }))
        })
    }

    /// The answer, and whether the time limit may have cut it short.
    fn timed<T>(&self, ask: impl FnOnce(&Function, &Function, &Options) -> T) -> (T, bool) {
        let start = Instant::now();
        let answer = ask(&self.base.before, &self.mutant.function, &self.options);
        // One query may take a quarter of the time that is left.
        (answer, start.elapsed() > self.limits.timeout / 5)
    }

    fn accepts(&mut self, ask: impl FnOnce(&Function, &Function, &Options) -> bool) -> bool {
        let (is_accepted, is_late) = self.timed(ask);
        self.counts.late = is_late.into();
        is_accepted
    }

    fn value(&mut self, difference: &Counterexample) -> Option<String> {
        self.counts.differing = 1;
        self.counts.located = self
            .mutant
            .at
            .is_some_and(|at| difference.culprit == Some(at))
            .into();
        if self.accepts(prover_accepts) {
            return Some(format!("the prover accepts it, although {difference}"));
        }
        let (seed, count) = (self.seed, self.limits.certificates);
        (count > 0 && self.counts.late == 0).then_some(())?;
        let (answer, is_late) = self.timed(|before, after, options| {
            kernel_accepts_tampered(before, after, options, seed, count)
        });
        if answer? {
            return Some(format!(
                "the kernel accepts one of {count} certificates damaged with seed {seed}, although {difference}"
            ));
        }
        self.counts.certificates = if is_late { 0 } else { count.into() };
        None
    }

    fn flag(&mut self) -> Option<String> {
        let at = self.mutant.at?;
        let literal = flags::at_its_word(&self.base.after, &self.mutant.function, at)?;
        let difference = self.difference(self.base, &literal)?;
        self.counts.differing = 1;
        let mut blamed = None;
        let is_accepted = self.accepts(|before, after, options| {
            match screen(before, after, options).map_err(|report| report.verdict) {
                Ok(_) => return prover_accepts(before, after, options),
                Err(Verdict::Refuted(Refutation::Annotation(fault))) => blamed = fault.at,
                Err(_) => {}
            }
            false
        });
        self.counts.located = (blamed == Some(at)).into();
        is_accepted.then(|| format!("the flag is accepted, although by its word {difference}"))
    }

    fn claim(&mut self, damage: Option<Damage>) -> Option<String> {
        let is_of_order = matches!(damage, Some(Damage::Access | Damage::Ordering));
        let harm = match self.mutant.harm {
            // The rules of order speak of accesses that take place.
            Some(_) if is_of_order && self.is_always_undefined() => return None,
            Some(harm) => {
                self.counts.by_rule = 1;
                harm.to_owned()
            }
            None if damage.is_some_and(Damage::is_claim) => self.later_difference()?,
            None => return None,
        };
        let is_accepted = self.accepts(|before, after, options| {
            let verdict = verify(before, after, options).verdict;
            matches!(
                verdict,
                Verdict::Proved | Verdict::Unchanged | Verdict::Vacuous
            )
        });
        is_accepted.then(|| format!("`verify` accepts it, although {harm}"))
    }

    /// The difference from the input once the engine's later passes have run, if the intact output then shows none.
    fn later_difference(&mut self) -> Option<String> {
        let [_, damaged] = self.base.continued(&self.mutant.function)?;
        let difference = self.difference(&damaged, &damaged.after)?;
        let [_, intact] = self.base.continued(&self.base.after)?;
        self.difference(&intact, &intact.after)
            .is_none()
            .then_some(())?;
        self.counts.by_later_pass = 1;
        let passes = self.base.later_passes().join(",");
        Some(format!("after {passes} {difference}"))
    }
}
