//! Tests the prover against the interpreter.
//!
//! A fault is planted in a correct output. Whenever the interpreter then shows a difference, the
//! prover must not accept the pair. The prover works alone here, so neither a flag check nor an
//! early counterexample can cover for it.
//!
//! A false `killed` or `dead` shows once the register is made undefined there, and the flag check or the
//! prover must reject it.

mod damage;

use std::collections::BTreeMap;
use std::fmt;
use std::time::{Duration, Instant};

use laneproof_engine::Stats;
use laneproof_mir::{Function, Module};
use laneproof_verifier::{
    Contract, Options, Refutation, Report, Verdict, find_difference, prover_accepts, screen,
};
use rand::{RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub use damage::Damage;

use crate::generate::{CASE_BYTES, SETUP_BYTES, Scope};
use laneproof_driver::check::Compiler;

/// The random states on which each mutant runs: one of each kind that the interpreter draws.
const STATES: u32 = 4;

/// What became of the mutants of one kind.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    /// All of them.
    pub planted: u64,
    /// Those on which the interpreter showed a difference.
    pub differing: u64,
    /// Of these, those whose report names the damaged instruction.
    pub located: u64,
    /// Of the differing ones, those on which the prover may have been cut short by its time limit.
    pub late: u64,
}

/// A mutant that was accepted, although the interpreter shows a difference.
#[derive(Clone, Debug)]
pub struct Escape {
    /// Its kind of fault.
    pub damage: Damage,
    /// Where the fault is, and what it changes.
    pub difference: String,
    /// The input, as MIR.
    pub before: String,
    /// The output without the fault.
    pub intact: String,
    /// The output with it.
    pub after: String,
}

/// The results of a mutation test.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// By kind of fault.
    pub counts: BTreeMap<Damage, Counts>,
    /// The differing mutants that were accepted.
    pub escapes: Vec<Escape>,
}

impl Tally {
    /// Plants one fault of each kind in the engine's output for generated case `number`. In every fourth case,
    /// the output first loses some values, and is then the input too.
    pub fn of_generated(seed: u64, number: u64, timeout: Duration) -> Self {
        let mut random = stream(seed, number);
        let mut bytes = [0; SETUP_BYTES + CASE_BYTES];
        random.fill_bytes(&mut bytes);
        let Ok((setup, before)) = Scope::default().case(&bytes) else {
            return Self::default();
        };
        let (config, module) = (setup.config(), Module::new(vec![before]));
        let outputs = Compiler::Engine.compile(&module, config, &mut Stats::default());
        let Some(Ok(after)) = outputs.ok().and_then(|mut outputs| outputs.pop()) else {
            return Self::default();
        };
        let mut tally = if number % 4 == 3 {
            let holed = with_holes(after, &mut random);
            // The holes break flag rules, and that excuses other false flags of the same registers.
            let kinds = Damage::ALL.into_iter().filter(|damage| !damage.is_claim());
            Self::of_kinds(
                kinds,
                [&holed, &holed],
                Contract::default(),
                random.next_u64(),
                timeout,
            )
        } else {
            Self::of_pair(
                &module.functions[0],
                &after,
                config.contract(),
                random.next_u64(),
                timeout,
            )
        };
        for escape in &mut tally.escapes {
            escape.before = format!("{}\n{}", config.run_line(), escape.before);
        }
        tally
    }

    /// Plants one fault of each kind in `after`, which passes with this contract made of `before`.
    pub fn of_pair(
        before: &Function,
        after: &Function,
        contract: Contract,
        seed: u64,
        timeout: Duration,
    ) -> Self {
        Self::of_kinds(Damage::ALL, [before, after], contract, seed, timeout)
    }

    fn of_kinds(
        kinds: impl IntoIterator<Item = Damage>,
        [before, after]: [&Function; 2],
        contract: Contract,
        seed: u64,
        timeout: Duration,
    ) -> Self {
        let (mut tally, mut random, mut options) =
            (Self::default(), stream(seed, 0), Options::default());
        options.contract = contract;
        options.shrink = false;
        let mut brief = options.clone();
        (options.seed, options.states, brief.timeout) = (seed, STATES, timeout);
        for damage in kinds {
            let Some((mutant, at)) = damage.plant(after, &mut random) else {
                continue;
            };
            let counts = tally.counts.entry(damage).or_default();
            counts.planted += 1;
            let literal = damage.at_its_word(after, &mutant, at);
            let run = literal.as_ref().unwrap_or(&mutant);
            let Ok(Some(difference)) = find_difference(before, run, &options, &[]) else {
                continue;
            };
            counts.differing += 1;
            let start = Instant::now();
            let (is_accepted, blamed) = match literal {
                None => (prover_accepts(before, &mutant, &brief), difference.culprit),
                Some(_) => match screen(before, &mutant, &brief) {
                    Ok(_) => (prover_accepts(before, &mutant, &brief), None),
                    Err(Report {
                        verdict: Verdict::Refuted(Refutation::Annotation(fault)),
                        ..
                    }) => (false, fault.at),
                    Err(_) => (false, None),
                },
            };
            // One query may take a quarter of the time that is left.
            counts.late += u64::from(start.elapsed() > timeout / 5);
            counts.located += u64::from(blamed == Some(at));
            if is_accepted {
                tally.escapes.push(Escape {
                    damage,
                    difference: format!("{at:?}: {difference}"),
                    before: before.to_string(),
                    intact: after.to_string(),
                    after: mutant.to_string(),
                });
            }
        }
        tally
    }

    /// The number of mutants on which the interpreter showed a difference.
    pub fn differing(&self) -> u64 {
        self.counts.values().map(|counts| counts.differing).sum()
    }

    /// The number of those that were judged in full.
    pub fn judged(&self) -> u64 {
        self.differing() - self.counts.values().map(|counts| counts.late).sum::<u64>()
    }

    /// Both tallies together.
    #[must_use]
    pub fn merge(mut self, other: Self) -> Self {
        for (damage, more) in other.counts {
            let counts = self.counts.entry(damage).or_default();
            counts.planted += more.planted;
            counts.differing += more.differing;
            counts.located += more.located;
            counts.late += more.late;
        }
        self.escapes.extend(other.escapes);
        self
    }
}

/// Generated functions define nearly all that they read. What the prover wrongly takes for undefined, it does not check.
fn with_holes(function: Function, random: &mut ChaCha8Rng) -> Function {
    [Damage::Drop, Damage::Undef, Damage::Order]
        .into_iter()
        .fold(function, |function, damage| {
            damage
                .plant(&function, random)
                .map_or(function, |(holed, _)| holed)
        })
}

fn stream(seed: u64, number: u64) -> ChaCha8Rng {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    random.set_stream(number);
    random
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "fault      planted differing   located      late")?;
        for (
            damage,
            Counts {
                planted,
                differing,
                located,
                late,
            },
        ) in &self.counts
        {
            writeln!(
                f,
                "{damage:8} {planted:9} {differing:9} {located:9} {late:9}"
            )?;
        }
        write!(
            f,
            "{} mutants with a difference, {} judged in full, {} proved",
            self.differing(),
            self.judged(),
            self.escapes.len()
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_mutant_with_a_difference_is_proved() {
        let cases =
            (0..12).map(|number| Tally::of_generated(1, number, Duration::from_millis(200)));
        let tally = cases.fold(Tally::default(), Tally::merge);
        assert!(tally.escapes.is_empty(), "{:#?}", tally.escapes[0]);
        assert!(tally.differing() >= 20, "{tally}");
    }
}
