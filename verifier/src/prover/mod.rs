//! Proves that the output refines the input, for any number of loop iterations.
//!
//! The two programs have the same control flow, so they are run side by side, a block at a time,
//! on terms over one symbolic lane. Where edges meet, `join` describes them all by one pair of states
//! with new variables. A loop is run until joining its back edges changes nothing; the states at its
//! header are then an invariant. Each block's last run leaves obligations: its events pair off, their
//! operands refine, its branch goes the same way. By induction over a run, these give the theorem:
//! equal branches keep both programs in the same block, and equal events justify the variables that
//! both share for memory and for results.
//!
//! Everything else is a heuristic whose failure costs a proof, never a wrong one.

mod compute;
mod divergence;
mod execute;
mod goals;
mod holes;
mod join;
mod observe;
mod scratch;
mod shape;
mod smtlib;
mod solver;
mod state;
mod term;
mod value;
mod walk;

use std::ops::{Index, IndexMut};
use std::time::Instant;

use laneproof_mir::InstrRef;
use rustc_hash::FxHashMap;

use divergence::Watch;
use goals::{Goals, Model};
use observe::{Obligation, Obligations, Subject};
use scratch::Cells;
use shape::{Flow, Lifetimes};
pub use solver::z3_version;
use state::State;
use term::{Half, Terms, Var};

use crate::program::{Anchor, Loc, Pair, Program, Role, SCRATCH_LIMIT, STACK_ALIGN, Source};
use crate::{Doubt, Options, Unknown, WaveState};

/// Terms are walked recursively, and each step can deepen them.
const STACK_PER_STEP: usize = 8 << 10;
const STACK_BASE: usize = 512 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Side {
    Input,
    Output,
}

impl<T> Index<Side> for [T; 2] {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        &self[side as usize]
    }
}

impl<T> IndexMut<Side> for [T; 2] {
    fn index_mut(&mut self, side: Side) -> &mut T {
        &mut self[side as usize]
    }
}

/// The input's state and the output's.
type States = [State; 2];

/// How hard to look for a proof.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effort {
    /// As `Quick`, without Z3.
    Glance,
    /// Joins and addresses go by the terms alone. Z3 sees only the final obligations.
    Quick,
    /// As `Quick`, remembering where each value of the output is defined, since the input may hold a copy
    /// of one that the output reads directly.
    Copies,
    /// As `Copies`, and Z3 helps with joins and addresses.
    Thorough,
    /// As `Thorough`, with the halves of a dword joined apart.
    ByUnits,
    /// As `Thorough`, without the blocks after a branch that is never defined. They owe nothing,
    /// but tests are full of such branches and a proof that covers them says more.
    DefinedPaths,
}

pub(crate) enum Proof {
    /// `compares_values` is false if the input defines nothing observable but EXEC and MODE.
    Found { compares_values: bool },
    /// With the entry states on which Z3 saw an obligation fail.
    Missing {
        why: Unknown,
        hints: Vec<WaveState>,
        undefined_branch: bool,
    },
}

/// What stays fixed during one attempt.
struct Setting<'a> {
    pair: &'a Pair,
    flow: Flow,
    lifetimes: [Lifetimes; 2],
    lane_masks: FxHashMap<Loc, Half>,
    restored_vectors: Vec<Loc>,
    cells: Cells,
    follows_copies: bool,
    thorough: bool,
    joins_units: bool,
    ends_at_undefined_branch: bool,
}

impl<'a> Setting<'a> {
    fn new(pair: &'a Pair, effort: Effort) -> Self {
        let flow = Flow::new(&pair.input);
        let (lifetimes, lane_masks) = match flow.has_joins() {
            true => (
                [&pair.input, &pair.output].map(|program| Lifetimes::new(program, &flow)),
                shape::lane_masks(&pair.output),
            ),
            false => Default::default(),
        };
        Self {
            pair,
            flow,
            lifetimes,
            lane_masks,
            restored_vectors: shape::restored_vectors(&pair.input),
            cells: Cells::new(pair),
            follows_copies: !matches!(effort, Effort::Glance | Effort::Quick),
            thorough: !matches!(effort, Effort::Glance | Effort::Quick | Effort::Copies),
            joins_units: effort == Effort::ByUnits,
            ends_at_undefined_branch: effort == Effort::DefinedPaths,
        }
    }

    fn program(&self, side: Side) -> &'a Program {
        [&self.pair.input, &self.pair.output][side]
    }

    /// Private cells follow the program's locations, and are vectors.
    fn is_vector(&self, side: Side, loc: Loc) -> bool {
        let locations = &self.program(side).locations;
        loc.index() >= locations.count() || locations.is_vector(loc)
    }
}

/// Sets up an attempt, on a stack that is deep enough for it.
fn attempt<T>(
    pair: &Pair,
    effort: Effort,
    options: &Options,
    deadline: Instant,
    work: impl FnOnce(&mut Goals, &Setting) -> T,
) -> T {
    let blocks = pair.input.blocks.iter().chain(&pair.output.blocks);
    let steps: usize = blocks.map(|block| block.steps.len()).sum();
    let stack = STACK_BASE + steps * STACK_PER_STEP;
    stacker::maybe_grow(stack, stack, || {
        let wave = pair.input.locations.wave_size() as u8;
        let terms = Terms::new(wave, !options.solver_only, steps + 64);
        work(
            &mut Goals::new(terms, deadline, options.emit_smt.as_deref()),
            &Setting::new(pair, effort),
        )
    })
}

/// Both programs must have the same control flow, with labels in reverse post-order.
pub(crate) fn prove(pair: &Pair, effort: Effort, options: &Options, deadline: Instant) -> Proof {
    attempt(pair, effort, options, deadline, |goals, setting| {
        let walked = walk::walk(goals, setting, None);
        let undefined_branch = walked.as_ref().is_ok_and(|walked| walked.undefined_branch);
        goals.models.clear();
        match walked
            .and_then(|walked| discharge(goals, pair, &walked.blocks, effort != Effort::Glance))
        {
            Ok(compares_values) => Proof::Found { compares_values },
            Err(why) => {
                let hints = goals
                    .models
                    .iter()
                    .map(|model| hint(model, options.seed))
                    .collect();
                Proof::Missing {
                    why,
                    hints,
                    undefined_branch,
                }
            }
        }
    })
}

/// Tells whether any value was compared.
fn discharge(
    goals: &mut Goals,
    pair: &Pair,
    blocks: &[Obligations],
    may_solve: bool,
) -> Result<bool, Unknown> {
    goals.insists = true;
    for obligation in blocks.iter().flat_map(|block| &block.open) {
        goals.gave_up = false;
        if !goals.refines(
            obligation.given,
            obligation.input,
            obligation.output,
            may_solve,
        ) {
            return Err(explain(goals, pair, obligation));
        }
    }
    match goals.emit_error.take() {
        Some(error) => Err(Unknown::new(
            Doubt::Unsupported,
            format!("a query could not be written: {error}"),
        )),
        None => Ok(blocks.iter().any(|block| block.compares_values)),
    }
}

/// The instruction at which the output first parts from the input. The pair must be as for [`prove`].
pub(crate) fn first_divergence(
    pair: &Pair,
    options: &Options,
    deadline: Instant,
) -> Option<InstrRef> {
    attempt(pair, Effort::Quick, options, deadline, |goals, setting| {
        let mut watch = Watch::default();
        // What was found before the walk gave up is as good.
        let _ = walk::walk(goals, setting, Some(&mut watch));
        watch.found
    })
}

fn unknown(doubt: Doubt, at: Option<InstrRef>, detail: impl Into<String>) -> Unknown {
    Unknown {
        at,
        ..Unknown::new(doubt, detail)
    }
}

fn explain(goals: &Goals, pair: &Pair, obligation: &Obligation) -> Unknown {
    let claim = match obligation.subject {
        Subject::Fact(what) => what.to_owned(),
        Subject::Read(Role::Inactive(loc), _) => format!(
            "{} keeps its inactive lanes",
            pair.output.locations.name(loc.into())
        ),
        Subject::Read(_, Some(Source::Reg(place))) => format!(
            "{} has the input's value",
            pair.output.locations.name(place.dword(0))
        ),
        Subject::Read(Role::Exec, _) => "EXEC is the input's".to_owned(),
        Subject::Read(..) => "an operand has the input's value".to_owned(),
    };
    match goals.gave_up || goals.out_of_time() {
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
