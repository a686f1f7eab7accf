//! Looks for a certificate that the kernel accepts, or for a counterexample that the interpreter confirms.
//!
//! Nothing here is trusted: a mistake costs a proof, and cannot make a wrong one. Attempts go from the cheapest to
//! the dearest, with a few random states in between.

mod attempt;
mod blame;
mod join;
mod lifetimes;
mod product;
mod tamper;
mod walk;

use std::cell::LazyCell;
use std::time::{Duration, Instant};

use laneproof_mir::{Function, InstrRef};

use attempt::{Effort, Proof, Prover};
pub(crate) use product::Product;
pub use tamper::kernel_accepts_tampered;

use crate::compared::Compared;
use crate::interpreter::{self, Finding};
use crate::program::Pair;
use crate::stage;
use crate::{Counterexample, Doubt, Options, Refutation, Unknown, Verdict, WaveState};

/// The random states tried once a proof has failed: before trying harder, and before giving up.
const FIRST_STATES: u32 = 8;
const LAST_STATES: u32 = 400;

/// A function with more instructions than this gets fewer of the last states.
const SMALL_FUNCTION: u32 = 50;

/// In a function with more instructions than this, the prover names the one at fault.
const LONG_FUNCTION: usize = 500;

/// Even after a time-out, this long is spent on finding the instruction to look at.
const TIME_TO_POINT: Duration = Duration::from_secs(1);

struct Search<'a> {
    pair: &'a Pair,
    product: Option<&'a Product>,
    /// Without it nothing is refuted, so every kind of proof is tried.
    interpreter: Option<interpreter::Search<'a>>,
    instrs: usize,
    options: &'a Options,
    deadline: Instant,
}

/// Compares the values of two functions whose flags and instructions are in order.
pub(crate) fn compare_values(before: &Function, after: &Function, options: &Options) -> Verdict {
    decide(before, after, options, options.refutes)
}

/// Whether search and the kernel alone, with no flag check and no interpreter before them, accept the values.
/// This is for testing them; [`verify`](crate::verify) gives verdicts.
#[doc(hidden)]
pub fn prover_accepts(before: &Function, after: &Function, options: &Options) -> bool {
    let compared = Compared::new(before, after, &options.contract);
    let [before, after] = compared.functions();
    matches!(
        decide(before, after, options, false),
        Verdict::Proved | Verdict::Vacuous
    )
}

fn deadline(options: &Options) -> Instant {
    let now = Instant::now();
    now.checked_add(options.timeout)
        .unwrap_or(now + Duration::from_secs(u32::MAX.into()))
}

fn decide(before: &Function, after: &Function, options: &Options, interprets: bool) -> Verdict {
    let deadline = deadline(options);
    let pair = match stage::build(before, after, options) {
        Ok(pair) => pair,
        Err(obstacle) => return obstacle.into(),
    };
    let product = Product::of(&pair);
    let (pair, product) = (&pair, product.as_ref());
    let interpreter =
        interprets.then(|| interpreter::Search::new(pair, product, [before, after], options));
    Search {
        pair,
        product,
        interpreter,
        instrs: before.instrs().count(),
        options,
        deadline,
    }
    .run()
}

impl Search<'_> {
    fn prover<'p>(&'p self, product: &'p Product, deadline: Instant) -> Prover<'p> {
        Prover {
            pair: self.pair,
            product,
            options: self.options,
            deadline,
            is_refuted: &|| false,
        }
    }

    fn interpret(&self, hints: &[WaveState], states: u32) -> Finding {
        // A run of a real kernel is long, and other attempts may follow.
        let deadline = Instant::now() + self.deadline.saturating_duration_since(Instant::now()) / 4;
        let interpreter = self.interpreter.as_ref();
        interpreter.map_or(Finding::Nothing, |interpreter| {
            interpreter.run(hints, states, Some(deadline))
        })
    }

    fn first_divergence(&self) -> Option<InstrRef> {
        self.prover(
            self.product?,
            self.deadline.max(Instant::now() + TIME_TO_POINT),
        )
        .first_divergence()
    }

    /// The interpreter blames an instruction by the values of one run, which agree by chance too often in a long function.
    fn refuted(&self, mut found: Box<Counterexample>) -> Verdict {
        if self.instrs > LONG_FUNCTION && found.cause.is_none() {
            found.culprit = self.first_divergence().or(found.culprit);
        }
        Verdict::Refuted(Refutation::Value(found))
    }

    fn run(&self) -> Verdict {
        if self.options.states > 0
            && let Finding::Difference(found) = self.interpret(&[], self.options.states)
        {
            return self.refuted(found);
        }
        let others = LazyCell::new(|| Product::others(self.pair, self.product.is_some()));
        // In a small function, a few runs cost less than one query.
        let first_states = LazyCell::new(|| self.interpret(&[], FIRST_STATES));
        let is_refuted = || {
            self.instrs <= SMALL_FUNCTION as usize
                && matches!(*first_states, Finding::Difference(_))
        };
        let (mut hints, mut doubt, mut has_undefined_branch) = (Vec::new(), None, false);
        let efforts = [
            Effort::Quick,
            Effort::Copies,
            Effort::Thorough,
            Effort::DefinedPaths,
        ];
        let products = || {
            self.product
                .into_iter()
                .chain([()].into_iter().flat_map(|()| others.iter()))
        };
        for (effort, product) in efforts
            .into_iter()
            .flat_map(|effort| products().map(move |product| (effort, product)))
        {
            let prover = Prover {
                is_refuted: &is_refuted,
                ..self.prover(product, self.deadline)
            };
            if effort == Effort::Copies && !prover.product.has_joins()
                || effort == Effort::DefinedPaths && !has_undefined_branch
            {
                continue;
            }
            match prover.prove(effort) {
                Proof::Found {
                    compares_values: true,
                } => return Verdict::Proved,
                Proof::Found {
                    compares_values: false,
                } => return Verdict::Vacuous,
                Proof::Missing {
                    why,
                    hints: more,
                    has_undefined_branch: is_undefined,
                } => {
                    if let Finding::Difference(found) = self.interpret(&more, 0) {
                        return self.refuted(found);
                    }
                    if let Finding::Difference(found) = &*first_states {
                        return self.refuted(found.clone());
                    }
                    hints.extend(more);
                    has_undefined_branch |= is_undefined;
                    let is_first = self
                        .product
                        .is_none_or(|first| std::ptr::eq(first, product));
                    doubt = doubt
                        .filter(|_| effort > Effort::Thorough || !is_first)
                        .or(Some(why));
                }
            }
        }
        let unaligned = || {
            Unknown::new(
                Doubt::Unsupported,
                "the two functions have different control flow",
            )
        };
        self.give_up(doubt.unwrap_or_else(unaligned), &hints)
    }

    /// Looks long for a counterexample.
    fn give_up(&self, mut doubt: Unknown, hints: &[WaveState]) -> Verdict {
        let states = LAST_STATES * SMALL_FUNCTION / (self.instrs as u32).max(SMALL_FUNCTION);
        let why = match self.interpret(hints, states.max(2 * FIRST_STATES)) {
            Finding::Difference(found) => return self.refuted(found),
            Finding::Inconclusive(why) => Some(why),
            Finding::Nothing => None,
        };
        let has_open_goal =
            doubt.doubt != Doubt::Unsupported || doubt.detail.ends_with(attempt::BEYOND_LIMITS);
        if has_open_goal && self.interpreter.is_some() {
            doubt.at = self.first_divergence().or(doubt.at);
        }
        if let Some(why) = why {
            (doubt.doubt, doubt.detail) = (Doubt::Unsupported, format!("{why} ({})", doubt.detail));
        }
        Verdict::Unknown(doubt)
    }
}
