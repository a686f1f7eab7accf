//! Takes a pair from the cheapest argument to the dearest.

use std::cell::OnceCell;
use std::time::{Duration, Instant};

use laneproof_mir::{Function, InstrRef};

use crate::interpreter::Finding;
use crate::program::{Pair, Touch};
use crate::prover::{self, Effort, Proof};
use crate::stage::{self, Built, Obstacle, Precision};
use crate::{Counterexample, Doubt, Options, Refutation, Unknown, Verdict, WaveState, interpreter};

/// The random states tried once a proof has failed: before trying harder, and before giving up.
const FIRST_STATES: u32 = 8;
const LAST_STATES: u32 = 400;
/// A function with more instructions than this gets fewer of the last states.
const SMALL_FUNCTION: u32 = 50;
/// In a function with more instructions than this, the prover names the one at fault.
const LONG_FUNCTION: usize = 500;
/// Even after a time-out, this long is spent on finding the instruction to look at.
const TIME_TO_POINT: Duration = Duration::from_secs(1);

struct Judge<'a> {
    before: &'a Function,
    after: &'a Function,
    options: &'a Options,
    deadline: Instant,
    /// Without the interpreter nothing is refuted, so every kind of proof is tried.
    interprets: bool,
    /// By [`Precision`].
    pairs: [OnceCell<Built>; 2],
}

/// Compares the values of two functions whose flags and instructions are in order.
pub(crate) fn compare_values(before: &Function, after: &Function, options: &Options) -> Verdict {
    decide(before, after, options, true)
}

/// Whether the prover alone, with no flag check and no interpreter before it, accepts the values.
/// This is for testing the prover; [`verify`](crate::verify) gives verdicts.
#[doc(hidden)]
pub fn prover_accepts(before: &Function, after: &Function, options: &Options) -> bool {
    matches!(
        decide(before, after, options, false),
        Verdict::Proved | Verdict::Vacuous
    )
}

fn decide(before: &Function, after: &Function, options: &Options, interprets: bool) -> Verdict {
    let now = Instant::now();
    let deadline = now
        .checked_add(options.timeout)
        .unwrap_or(now + Duration::from_secs(u32::MAX.into()));
    match (Judge {
        before,
        after,
        options,
        deadline,
        interprets,
        pairs: Default::default(),
    })
    .judge()
    {
        Ok(verdict) => verdict,
        Err(Obstacle::Illegal(fault)) => Verdict::Refuted(Refutation::Illegal(fault)),
        Err(Obstacle::Unknown(unknown)) => Verdict::Unknown(unknown),
    }
}

fn proved(compares_values: bool) -> Verdict {
    if compares_values {
        Verdict::Proved
    } else {
        Verdict::Vacuous
    }
}

impl Judge<'_> {
    /// Builds each kind of pair once.
    fn pair(&self, precision: Precision) -> Result<&Built, Obstacle> {
        let cell = &self.pairs[precision as usize];
        if let Some(built) = cell.get() {
            return Ok(built);
        }
        let built = stage::build(self.before, self.after, self.options, precision)?;
        Ok(cell.get_or_init(|| built))
    }

    fn prove(&self, built: &Built, effort: Effort) -> Proof {
        if !built.is_aligned {
            let why = Unknown::new(
                Doubt::Unsupported,
                "the two functions have different control flow",
            );
            return Proof::Missing {
                why,
                hints: Vec::new(),
                undefined_branch: false,
            };
        }
        prover::prove(&built.pair, effort, self.options, self.deadline)
    }

    fn search(&self, pair: &Pair, hints: &[WaveState], states: u32) -> Finding {
        if !self.interprets {
            return Finding::Nothing;
        }
        let effort = interpreter::Effort {
            shrink: self.options.shrink,
            states,
            seed: self.options.seed,
            // A run of a real kernel is long, and other attempts may follow.
            deadline: Some(
                Instant::now() + self.deadline.saturating_duration_since(Instant::now()) / 4,
            ),
        };
        interpreter::search(pair, self.before, self.after, hints, effort)
    }

    fn first_divergence(&self) -> Option<InstrRef> {
        let built = self
            .pair(Precision::Quick)
            .ok()
            .filter(|built| built.is_aligned)?;
        prover::first_divergence(
            &built.pair,
            self.options,
            self.deadline.max(Instant::now() + TIME_TO_POINT),
        )
    }

    /// The interpreter blames an instruction by the values of one run, which agree by chance too often in a long function.
    fn refuted(&self, mut found: Box<Counterexample>) -> Verdict {
        if self.before.instrs().count() > LONG_FUNCTION {
            found.culprit = self.first_divergence().or(found.culprit);
        }
        Verdict::Refuted(Refutation::Value(found))
    }

    fn refute(&self, pair: &Pair, hints: &[WaveState], states: u32) -> Option<Verdict> {
        match self.search(pair, hints, states) {
            Finding::Difference(found) => Some(self.refuted(found)),
            Finding::Inconclusive(_) | Finding::Nothing => None,
        }
    }

    fn judge(&self) -> Result<Verdict, Obstacle> {
        if self.options.states > 0 {
            let exact = self.pair(Precision::Exact)?;
            if let Some(refuted) = self.refute(&exact.pair, &[], self.options.states) {
                return Ok(refuted);
            }
            // This pair is at hand, and mostly its proof costs less than building the other.
            if let Proof::Found { compares_values } = self.prove(exact, Effort::Glance) {
                return Ok(proved(compares_values));
            }
        }
        // Often all that a quick proof lacks is which lanes are dead, and Z3 at every join is dear.
        for (precision, effort, states) in [
            (Precision::Quick, Effort::Quick, FIRST_STATES),
            (Precision::Exact, Effort::Copies, 0),
        ] {
            let hints = match self.prove(self.pair(precision)?, effort) {
                Proof::Found { compares_values } => return Ok(proved(compares_values)),
                Proof::Missing { hints, .. } => hints,
            };
            if let Some(refuted) = self.refute(&self.pair(Precision::Exact)?.pair, &hints, states) {
                return Ok(refuted);
            }
        }
        Ok(self.insist(self.pair(Precision::Exact)?))
    }

    /// Lets Z3 help at joins, and then looks long for a counterexample.
    fn insist(&self, exact: &Built) -> Verdict {
        let (mut hints, mut doubt, mut has_undefined_branch) = (Vec::new(), None, false);
        for effort in [Effort::Thorough, Effort::ByUnits, Effort::DefinedPaths] {
            if (effort == Effort::ByUnits && !writes_halves(&exact.pair))
                || (effort == Effort::DefinedPaths && !has_undefined_branch)
            {
                continue;
            }
            match self.prove(exact, effort) {
                Proof::Found { compares_values } => return proved(compares_values),
                Proof::Missing {
                    why,
                    hints: more,
                    undefined_branch,
                } => {
                    hints.extend(more);
                    has_undefined_branch |= undefined_branch;
                    doubt.get_or_insert(why);
                }
            }
        }
        let mut doubt = doubt.expect("the thorough attempt is never skipped");
        if doubt.doubt != Doubt::Unsupported && self.interprets {
            doubt.at = self.first_divergence().or(doubt.at);
        }
        let instrs = self.before.instrs().count() as u32;
        let states =
            (LAST_STATES * SMALL_FUNCTION / instrs.max(SMALL_FUNCTION)).max(2 * FIRST_STATES);
        match self.search(&exact.pair, &hints, states) {
            Finding::Difference(found) => self.refuted(found),
            Finding::Inconclusive(why) => Verdict::Unknown(Unknown {
                at: doubt.at,
                ..Unknown::new(Doubt::Unsupported, format!("{why} ({})", doubt.detail))
            }),
            Finding::Nothing => Verdict::Unknown(doubt),
        }
    }
}

fn writes_halves(pair: &Pair) -> bool {
    let mut found = false;
    for block in pair.input.blocks.iter().chain(&pair.output.blocks) {
        block.touches(|touch, place| found |= touch != Touch::Read && place.units() % 2 == 1);
    }
    found
}
