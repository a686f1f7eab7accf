//! Tests the verifier with faults that are planted in correct outputs.
//!
//! A mutant counts only if an oracle calls it harmful, and must then not be accepted.
//!
//! | Oracle | Who must reject the mutant |
//! |---|---|
//! | The interpreter shows a difference. | The prover alone, so that neither a flag check nor an early counterexample can cover for it; and the kernel, under damaged certificates too |
//! | It does once a register is made undefined where a false `killed` or `dead` says so. | The flag check or the prover |
//! | A rule beside the fault says why it is harmful. No rule asks the verifier. | `verify` |
//! | The interpreter shows a difference from the input after the engine's later passes have believed a claim. | `verify` |

mod base;
mod control;
mod damage;
mod flags;
mod frame;
mod header;
mod instruction;
mod judge;
mod memory;
mod motion;
mod tally;

use std::error::Error;
use std::time::Duration;

use laneproof_driver::check::Compiler;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub(crate) use base::add_claims;
pub use base::{Base, Source};
pub use damage::{Damage, Mutant};
pub use header::HEADER_FIELDS;
pub use judge::{Limits, judge};
pub use tally::{Counts, Escape, Tally};

use crate::generate::{Family, Scope};

/// The damaged certificates for a mutant that gets any.
pub const CERTIFICATES: u32 = 8;

/// A mutation test. Batch number `n` of a source is a pure function of the seed and `n`.
#[derive(Clone, Copy, Debug)]
pub struct Test {
    /// Selects the cases and the faults.
    pub seed: u64,
    /// The limit for each proof.
    pub timeout: Duration,
    /// The percentage of mutants that get damaged certificates.
    pub tampered: u32,
}

impl Test {
    /// The random numbers of one batch.
    pub fn random(&self, source: Source, number: u64) -> ChaCha8Rng {
        let mut random = ChaCha8Rng::seed_from_u64(self.seed);
        random.set_stream((source as u64) << 56 | number);
        random
    }

    /// Damages what the compiler makes of one batch of generated cases. Unless only allocations are wanted, every
    /// fourth output first loses some values, and is then the input too.
    pub fn batch(
        &self,
        source: Source,
        compiler: &Compiler,
        number: u64,
    ) -> Result<Tally, Box<dyn Error + Send + Sync>> {
        let (mut random, mut tally) = (self.random(source, number), Tally::default());
        let scope = match source {
            Source::Allocation => Scope::of(Family::Allocation),
            _ => Scope::default(),
        };
        for mut base in Base::generated(compiler, &scope, &mut random)? {
            // A proof that runs out of time must not change the later pairs' faults.
            let mut random = ChaCha8Rng::from_rng(&mut random);
            if source != Source::Allocation && random.random_ratio(1, 4) {
                base = base.with_holes(&mut random);
            }
            tally.merge(self.damage(source, &base, &mut random));
        }
        Ok(tally)
    }

    /// Plants faults of each kind in one pair, if that is proved.
    pub fn damage(&self, source: Source, base: &Base, random: &mut impl Rng) -> Tally {
        let (mut tally, mut options) = (Tally::default(), base.options.clone());
        options.timeout = self.timeout;
        let is_proved = base.is_proved(&options);
        tally
            .bases
            .insert(source, [is_proved.into(), (!is_proved).into()]);
        // Holes break flag rules, which excuses other false flags of the same registers. They also end what a run owes.
        let has_holes = base.config.passes.is_empty();
        let kinds = Damage::ALL
            .into_iter()
            .filter(|damage| is_proved && !(has_holes && (damage.is_flag() || damage.is_claim())));
        for damage in kinds.flat_map(|damage| std::iter::repeat_n(damage, damage.attempts())) {
            let Some(mut mutant) = damage.plant(base, random) else {
                continue;
            };
            mutant.harm = mutant.harm.filter(|_| !has_holes);
            let is_tampered = random.random_ratio(self.tampered, 100);
            let limits = Limits {
                timeout: self.timeout,
                certificates: if is_tampered { CERTIFICATES } else { 0 },
            };
            let seed = random.random();
            if !base.is_new(&mutant.function) {
                continue;
            }
            let (counts, escape) = judge(base, Some(damage), &mutant, seed, limits);
            *tally.counts.entry((source, damage)).or_default() += counts;
            tally.escapes.extend(escape.map(|escape| (damage, escape)));
        }
        tally
    }
}
