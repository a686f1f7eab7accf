//! One attempt at a proof: proposes a certificate, and has the kernel check it.

use std::time::Instant;

use laneproof_mir::InstrRef;

use super::blame::Watch;
use super::lifetimes::Lifetimes;
use super::product::Product;
use super::walk::walk;
use crate::kernel::{Certificate, Goals, Kernel, Model, Obligation, Rejection, Subject, Var};
use crate::program::{
    Anchor, Loc, Pair, Place, Role, SCRATCH_LIMIT, STACK_ALIGN, Side, Source, Step,
};
use crate::semantics::LaneOp;
use crate::{Doubt, Options, Unknown, WaveState};

/// Terms are walked recursively, and each step can deepen them.
const STACK_PER_STEP: usize = 4 << 10;
const STACK_BASE: usize = 512 << 10;

pub(super) const BEYOND_LIMITS: &str = "is beyond the fixed limits on Z3's work";

/// How hard to look for a certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Effort {
    /// Joins and addresses go by the terms alone, and a location of the input takes on the whole value of its match.
    Quick,
    /// The input's locations stay as undefined as they are, and may have several matches, since the input may hold a
    /// copy of a value that the output reads directly.
    Copies,
    /// As `Copies`. Z3 helps with joins and addresses, and a loop's own registers are described at its header.
    Thorough,
    /// As `Thorough`, without the blocks after a branch that is never defined.
    DefinedPaths,
}

impl Effort {
    pub(super) fn follows_copies(self) -> bool {
        self >= Self::Copies
    }

    pub(super) fn is_thorough(self) -> bool {
        self >= Self::Thorough
    }

    pub(super) fn ends_at_undefined_branch(self) -> bool {
        self == Self::DefinedPaths
    }
}

pub(super) enum Proof {
    /// `compares_values` is false if the input defines nothing observable but EXEC and MODE.
    Found { compares_values: bool },
    /// With the entry states on which Z3 saw an obligation fail.
    Missing {
        why: Unknown,
        hints: Vec<WaveState>,
        has_undefined_branch: bool,
    },
}

/// What stays fixed during one attempt.
pub(super) struct Setting<'a> {
    pub(super) pair: &'a Pair,
    pub(super) product: &'a Product,
    pub(super) effort: Effort,
    pub(super) lifetimes: [Lifetimes; 2],
    /// The input's masks whose first lane is read, so that it matters whether they can be zero. EXEC comes first.
    pub(super) scanned: Vec<Place>,
}

impl<'a> Setting<'a> {
    fn new(pair: &'a Pair, product: &'a Product, effort: Effort) -> Self {
        let mut lifetimes = Default::default();
        if product.has_joins() {
            lifetimes =
                Side::BOTH.map(|side| Lifetimes::new(pair.program(side), product, side, effort));
        }
        let exec = pair.input.locations.exec();
        let mut scanned = Vec::new();
        for (_, step) in pair.input.blocks.iter().flat_map(|block| &block.steps) {
            let mask = match step {
                Step::ReadLane { lane: None, .. } => Some(exec),
                Step::Compute(compute) if compute.op == LaneOp::find_lowest() => {
                    compute.args[0].place()
                }
                _ => None,
            };
            for mask in mask
                .filter(|mask| {
                    mask.units() == exec.units() && !pair.input.locations.is_vector(mask.loc())
                })
                .into_iter()
                .flat_map(|mask| [exec, mask])
            {
                scanned.extend((!scanned.contains(&mask)).then_some(mask));
            }
        }
        Self {
            pair,
            product,
            effort,
            lifetimes,
            scanned,
        }
    }
}

/// The pair and the limits, which all attempts share.
#[derive(Clone, Copy)]
pub(super) struct Prover<'a> {
    pub(super) pair: &'a Pair,
    pub(super) product: &'a Product,
    pub(super) options: &'a Options,
    pub(super) deadline: Instant,
    pub(super) is_refuted: &'a dyn Fn() -> bool,
}

impl Prover<'_> {
    /// Sets up an attempt, on a stack that is deep enough for it.
    pub(super) fn attempt<T>(
        self,
        effort: Effort,
        work: impl FnOnce(&mut Kernel, &Setting) -> T,
    ) -> T {
        let stack = STACK_BASE + self.pair.steps() * STACK_PER_STEP;
        stacker::maybe_grow(stack, stack, || {
            let mut kernel =
                Kernel::new(self.pair, self.options, self.deadline, effort.is_thorough());
            kernel.goals.is_refuted = self.is_refuted;
            work(&mut kernel, &Setting::new(self.pair, self.product, effort))
        })
    }

    pub(super) fn prove(self, effort: Effort) -> Proof {
        self.attempt(effort, |kernel, setting| {
            let proposal = walk(kernel, setting, None);
            let has_undefined_branch = proposal
                .as_ref()
                .is_ok_and(|proposal| proposal.has_undefined_branch);
            kernel.goals.models.clear();
            match proposal.and_then(|proposal| self.check(kernel, &proposal.certificate)) {
                Ok(compares_values) => Proof::Found { compares_values },
                Err(why) => {
                    let hints = kernel
                        .goals
                        .models
                        .iter()
                        .map(|model| hint(model, self.options.seed));
                    Proof::Missing {
                        why,
                        hints: hints.collect(),
                        has_undefined_branch,
                    }
                }
            }
        })
    }

    fn check(self, kernel: &mut Kernel, certificate: &Certificate) -> Result<bool, Unknown> {
        let checked = kernel.check(certificate);
        if let Some(error) = kernel.goals.emit_error.take() {
            return Err(unknown(
                Doubt::Unsupported,
                None,
                format!("a query could not be written: {error}"),
            ));
        }
        checked.map_err(|rejection| match rejection {
            Rejection::Malformed(rule) => unknown(Doubt::Unsupported, None, rule),
            Rejection::Unsupported(at, what) => unknown(Doubt::Unsupported, at, what),
            Rejection::Unproved(obligation) => explain(&kernel.goals, self.pair, &obligation),
        })
    }

    /// The instruction at which the output first parts from the input.
    pub(super) fn first_divergence(self) -> Option<InstrRef> {
        self.attempt(Effort::Quick, |kernel, setting| {
            let mut watch = Watch::default();
            // What was found before the walk gave up is as good.
            let _ = walk(kernel, setting, Some(&mut watch));
            watch.found
        })
    }
}

pub(super) fn unknown(doubt: Doubt, at: Option<InstrRef>, detail: impl Into<String>) -> Unknown {
    Unknown {
        at,
        ..Unknown::new(doubt, detail)
    }
}

fn explain(goals: &Goals, pair: &Pair, obligation: &Obligation) -> Unknown {
    let name = |side, loc: Loc| match &pair.program(side).locations {
        locations if loc.index() < locations.count() => locations.name(loc.into()),
        _ => "a spill slot".to_owned(),
    };
    let claim = match obligation.subject {
        Subject::Fact(what) => what.to_owned(),
        Subject::Location(side, loc) => {
            format!("{} keeps the invariant proposed for it", name(side, loc))
        }
        Subject::Read(Role::Inactive(loc), _) => {
            format!("{} keeps its inactive lanes", name(Side::Output, loc))
        }
        Subject::Read(_, Some(Source::Reg(place))) => {
            format!(
                "{} has the input's value",
                pair.output.locations.name(place.dword(0))
            )
        }
        Subject::Read(Role::Exec, _) => "EXEC is the input's".to_owned(),
        Subject::Read(..) => "an operand has the input's value".to_owned(),
    };
    match goals.gave_up || goals.out_of_time() {
        true if goals.is_beyond_limits && !goals.out_of_time() => unknown(
            Doubt::Unsupported,
            obligation.origin,
            format!("the query whether {claim} {BEYOND_LIMITS}"),
        ),
        true => unknown(
            Doubt::Timeout,
            obligation.origin,
            format!("Z3 could not decide whether {claim}"),
        ),
        false => unknown(
            Doubt::Suspect,
            obligation.origin,
            format!("no proof that {claim}"),
        ),
    }
}

/// The entry state that a model describes, as far as it names entry values.
fn hint(model: &Model, seed: u64) -> WaveState {
    let mut state = WaveState::new(seed);
    let address = |value: u64| value as u32 & (SCRATCH_LIMIT - 1);
    for &(var, value) in model {
        match var {
            Some(Var::EntryExec) => state.set_exec(value),
            Some(Var::Entry(loc)) if loc.physical().is_some_and(|reg| reg.is_vector()) => {
                (0..64).for_each(|lane| state.set_lane(loc, lane, value as u32));
            }
            Some(Var::Entry(loc)) => state.set_scalar(loc, value as u32),
            Some(Var::Stack) => state.set_anchor(
                Anchor::Stack { align: STACK_ALIGN },
                address(value) & !(STACK_ALIGN - 1),
            ),
            Some(Var::Object(index)) => {
                state.set_anchor(Anchor::Object { index, align: 1 }, address(value))
            }
            Some(Var::Symbol(symbol)) => state.set_symbol(symbol, value),
            _ => {}
        }
    }
    state
}
