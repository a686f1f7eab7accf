//! Looks for a state on which two programs differ, and makes it small.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::time::Instant;

use laneproof_mir::{Function, Instr, Job, OpFlags};

use super::compare::{Difference, Lockstep, Outcome, Subject};
use super::counterexample::Counterexample;
use super::doubt::{breaks_claims, doubt, doubt_about_pass, keep_order, reads_inactive_lane};
use super::leniency;
use super::log::Log;
use super::machine::{Machine, Stop};
use super::state::WaveState;
use super::value::each_lane;
use crate::Options;
use crate::program::{Anchor, Loc, Pair, Program, Role, Side, Source, Step};
use crate::search::Product;
use crate::semantics::Symbol;

/// The most constants that a state draws from.
const MAX_CONSTANTS: usize = 24;
/// The steps that shrinking one state may take.
const SHRINK_STEPS: u64 = 400_000;
/// The most registers that a counterexample lists when shrinking ran out of steps.
const MAX_UNTESTED: usize = 8;

pub(crate) enum Finding {
    Difference(Box<Counterexample>),
    /// Some state showed a difference, but none that can be trusted, for this reason.
    Inconclusive(&'static str),
    Nothing,
}

/// A pair to look for differences in.
pub(crate) struct Search<'a> {
    pair: &'a Pair,
    product: Option<&'a Product>,
    functions: [&'a Function; 2],
    options: &'a Options,
    lenient: OnceCell<Option<Pair>>,
}

impl<'a> Search<'a> {
    pub(crate) fn new(
        pair: &'a Pair,
        product: Option<&'a Product>,
        functions: [&'a Function; 2],
        options: &'a Options,
    ) -> Self {
        Self {
            pair,
            product,
            functions,
            options,
            lenient: OnceCell::new(),
        }
    }

    /// Tries `hints`, then so many random states. No state is begun after `deadline`.
    pub(crate) fn run(
        &self,
        hints: &[WaveState],
        states: u32,
        deadline: Option<Instant>,
    ) -> Finding {
        let found = self.try_states(self.pair, hints, states, deadline, false);
        let Finding::Difference(difference) = &found else {
            return found;
        };
        if let Some(why) = doubt_about_pass(self.pair, self.functions, self.options.contract) {
            return Finding::Inconclusive(why);
        }
        let state = difference.state.clone();
        if self.options.contract.allocates
            && reads_inactive_lane(self.functions[0], &log_of_input(self.pair, &state))
        {
            return Finding::Inconclusive(
                "the input reads a lane that is off, which a spill or a copy need not keep",
            );
        }
        let found = || {
            let mut steps = self
                .pair
                .output
                .blocks
                .iter()
                .flat_map(|block| &block.steps);
            if !self.options.shrink && !steps.any(|(_, step)| matches!(step, Step::Deny(_))) {
                return found;
            }
            let (pair, states) = (self.as_on_hardware(&state), std::slice::from_ref(&state));
            self.try_states(&pair, states, 0, None, self.options.shrink)
        };
        let differs =
            |pair| match Lockstep::new(pair, self.product, &state, fuel(&self.pair.input), false)
                .run()
            {
                Outcome::Differs(difference) => Some(difference.subject),
                _ => None,
            };
        let lenient = self
            .lenient
            .get_or_init(|| leniency::relax(self.pair, self.functions));
        let Some(lenient) = lenient
            .as_ref()
            .filter(|lenient| differs(lenient).is_none())
        else {
            return found();
        };
        // No liveness frees the lanes that belong to the caller.
        let callers = !state.exec(self.pair.input.locations.wave_size());
        if let Some(Subject::Value(wrong)) = differs(self.pair)
            && matches!(wrong.role, Some(Role::Inactive(_)))
            && wrong.lanes.is_some_and(|lanes| lanes & callers != 0)
        {
            return found();
        }
        match self.try_states(lenient, hints, states, deadline, self.options.shrink) {
            Finding::Nothing => Finding::Inconclusive(
                "the input depends on lanes or registers that LLVM takes for free",
            ),
            found => found,
        }
    }

    /// Whether the pass has moved accesses, and this state is one that the input's memory operands may rule out.
    fn rests_on_overlap(&self, pair: &Pair, state: &WaveState) -> bool {
        let is_access = |instr: &Instr| instr.is(OpFlags::MAY_LOAD | OpFlags::MAY_STORE);
        let is_shared = |instr: &Instr| {
            is_access(instr)
                && !instr.is(OpFlags::SPILL)
                && instr
                    .memory_operands()
                    .all(|access| access.address_space != Some(5))
        };
        let are_permuted = |is_wanted: &dyn Fn(&Instr) -> bool| {
            let count = |function: &Function| {
                let instrs = function.instrs();
                instrs.filter(|(_, instr)| is_wanted(instr)).count()
            };
            let [ours, theirs] = self.functions.map(count);
            ours == theirs && !keep_order(self.functions, is_wanted)
        };
        let may_reorder = self.options.contract.does(Job::Reordering)
            || are_permuted(&is_shared)
            || are_permuted(&|instr| is_shared(instr) && instr.is(OpFlags::MAY_STORE))
            || are_permuted(&is_access);
        if !may_reorder || keep_order(self.functions, is_access) {
            return false;
        }
        breaks_claims(&log_of_input(pair, state))
    }

    /// The pair with an output that keeps what its flags deny, if that still differs from the input on this state.
    /// A wrong value says more than an undefined one.
    pub(crate) fn as_on_hardware(&self, state: &WaveState) -> Pair {
        let (pair, mut plain) = (self.pair, self.pair.clone());
        plain.output.blocks.iter_mut().for_each(|block| {
            block
                .steps
                .retain(|(_, step)| !matches!(step, Step::Deny(_)))
        });
        let differs = matches!(
            confirm(&mut Lockstep::new(
                &plain,
                self.product,
                state,
                fuel(&pair.input),
                true
            )),
            Outcome::Differs(_)
        );
        if differs { plain } else { pair.clone() }
    }

    fn try_states(
        &self,
        pair: &Pair,
        hints: &[WaveState],
        states: u32,
        deadline: Option<Instant>,
        shrinks: bool,
    ) -> Finding {
        let (product, [before, after]) = (self.product, self.functions);
        let constants = if states > 0 {
            constants(pair)
        } else {
            Vec::new()
        };
        let first = Symbol(self.options.seed).with(0).0 & !3;
        let random = (0..states.into())
            .map(|index| WaveState::new(first.wrapping_add(index)).with_constants(&constants));
        let (fuel, mut finding) = (fuel(&pair.input), Finding::Nothing);
        for state in hints
            .iter()
            .cloned()
            .chain(random)
            .take_while(|_| deadline.is_none_or(|deadline| Instant::now() < deadline))
        {
            let mut runs = Lockstep::new(pair, product, &state, fuel, false);
            let mut outcome = runs.run();
            if matches!(outcome, Outcome::Differs(_)) {
                runs = Lockstep::new(pair, product, &state, fuel, true);
                outcome = confirm(&mut runs);
            }
            // Where edges have changed, a branch may be gone, or its arms paired wrongly.
            let is_harmless = |difference: &Difference| {
                matches!(difference.subject, Subject::Branch(_) | Subject::Order)
                    && !pair.has_same_exits()
                    && !matches!(
                        Lockstep::new(pair, None, &state, fuel, false).run(),
                        Outcome::Differs(_)
                    )
            };
            if matches!(&outcome, Outcome::Differs(difference) if is_harmless(difference) || self.rests_on_overlap(pair, &state))
            {
                continue;
            }
            match outcome {
                Outcome::Differs(difference) => {
                    let found = Counterexample::new(&runs, &difference, [before, after], &[]);
                    if !shrinks {
                        return Finding::Difference(Box::new(found));
                    }
                    let mut shrinker = Shrinker {
                        pair,
                        product,
                        state: state.clone(),
                        fuel,
                        steps: SHRINK_STEPS,
                        difference,
                    };
                    let matter = shrinker.shrink();
                    let mut runs = Lockstep::new(pair, product, &shrinker.state, fuel, true);
                    let (Outcome::Differs(difference), false) = (
                        confirm(&mut runs),
                        self.rests_on_overlap(pair, &shrinker.state),
                    ) else {
                        return Finding::Difference(Box::new(found));
                    };
                    let mut small =
                        Counterexample::new(&runs, &difference, [before, after], &matter);
                    // Among the zeros of a small state, values agree by chance and mislead the search for the culprit.
                    if small.register == found.register {
                        (small.culprit, small.cause) = (found.culprit, found.cause);
                    }
                    return Finding::Difference(Box::new(small));
                }
                Outcome::Inconclusive(why) => finding = Finding::Inconclusive(why),
                Outcome::Same | Outcome::NotCovered | Outcome::OutOfFuel => {}
            }
        }
        finding
    }
}

/// Enough to go round a program's loops several times.
pub(super) fn fuel(program: &Program) -> u64 {
    let steps: usize = program
        .blocks
        .iter()
        .map(|block| block.steps.len() + 1)
        .sum();
    2_000 + 16 * steps as u64
}

fn log_of_input(pair: &Pair, state: &WaveState) -> Log {
    let mut input = Machine::new(
        pair,
        Side::Input,
        state,
        fuel(&pair.input),
        Some(Log::default()),
    );
    while matches!(input.advance(), Stop::Event(_) | Stop::Branch { .. }) {}
    input.registers.log.unwrap_or_default()
}

/// Runs with logs, and keeps a difference only if it does not rest on made-up values.
fn confirm(runs: &mut Lockstep<'_>) -> Outcome {
    let outcome = runs.run();
    let logs = runs
        .input
        .registers
        .log
        .as_ref()
        .zip(runs.output.registers.log.as_ref());
    match (
        &outcome,
        logs.and_then(|(input, output)| doubt(input, output)),
    ) {
        (Outcome::Differs(_), Some(why)) => Outcome::Inconclusive(why),
        _ => outcome,
    }
}

/// The numbers that the programs mention, first those that only one of them does.
fn constants(pair: &Pair) -> Vec<u32> {
    let [ours, theirs] = [&pair.input, &pair.output].map(|program| {
        let sources = program
            .blocks
            .iter()
            .flat_map(|block| &block.steps)
            .flat_map(|(_, step)| match step {
                Step::Move { from, .. } => std::slice::from_ref(from),
                Step::Compute(compute) => &compute.args[..],
                _ => &[],
            });
        let halves = sources.filter_map(|source| match *source {
            Source::Const { bits, .. } => Some([bits as u32, (bits >> 32) as u32]),
            _ => None,
        });
        halves
            .flatten()
            .filter(|&bits| bits != 0)
            .collect::<BTreeSet<u32>>()
    });
    let changed = ours.symmetric_difference(&theirs).take(MAX_CONSTANTS / 2);
    changed
        .chain(ours.intersection(&theirs))
        .take(MAX_CONSTANTS)
        .copied()
        .collect()
}

struct Shrinker<'a> {
    pair: &'a Pair,
    product: Option<&'a Product>,
    state: WaveState,
    fuel: u64,
    steps: u64,
    difference: Box<Difference>,
}

impl Shrinker<'_> {
    /// Leaves few lanes active and zeroes what registers it can. Gives the others that were read.
    fn shrink(&mut self) -> Vec<Loc> {
        let locations = &self.pair.input.locations;
        let exec = self.state.exec(locations.wave_size());
        let wrong = match &self.difference.subject {
            Subject::Value(wrong) => wrong.lanes.unwrap_or(exec),
            _ => exec,
        };
        let lowest = |lanes: u64, count| {
            each_lane(lanes)
                .take(count)
                .fold(0, |mask, lane| mask | 1 << lane)
        };
        for lanes in [
            1,
            2,
            lowest(wrong & exec, 1),
            3,
            lowest(wrong & exec, 1) | lowest(exec, 1),
            lowest(exec, 4),
        ] {
            if lanes == exec || lanes != 0 && self.keep_if_same(|state| state.set_exec(lanes)) {
                break;
            }
        }
        let mut runs = Lockstep::new(self.pair, self.product, &self.state, self.fuel, false);
        runs.run();
        let fixed = [locations.exec(), locations.mode()]
            .into_iter()
            .flat_map(|place| place.locs())
            .collect::<Vec<_>>();
        let read = runs
            .input
            .registers
            .entries_read
            .iter()
            .chain(&runs.output.registers.entries_read)
            .copied();
        let read: Vec<Loc> = read
            .filter(|loc| !fixed.contains(loc))
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect();
        let (mut matter, mut untested) = (Vec::new(), Vec::new());
        let mut groups = vec![&read[..]];
        while let Some(group) = groups.pop() {
            match group {
                _ if self.steps == 0 => untested.extend_from_slice(group),
                _ if self.zero(group) => {}
                [loc] => matter.push(*loc),
                _ => groups.extend(
                    <[_; 2]>::from(group.split_at(group.len() / 2))
                        .into_iter()
                        .rev(),
                ),
            }
        }
        matter.extend(untested.into_iter().take(MAX_UNTESTED));
        matter
    }

    fn zero(&mut self, locs: &[Loc]) -> bool {
        let pointer = self.pair.stack_pointer.map(|(loc, _)| loc);
        locs.is_empty()
            || self.keep_if_same(|state| {
                locs.iter().for_each(|&loc| state.set_scalar(loc, 0));
                if pointer.is_some_and(|pointer| locs.contains(&pointer)) {
                    state.set_anchor(Anchor::Stack { align: 1 }, 0);
                }
            })
    }

    /// Makes the change if the difference stays where it is.
    fn keep_if_same(&mut self, change: impl FnOnce(&mut WaveState)) -> bool {
        let mut state = self.state.clone();
        change(&mut state);
        let mut runs = Lockstep::new(self.pair, self.product, &state, self.fuel, false);
        let outcome = runs.run();
        self.steps = self
            .steps
            .saturating_sub(2 * (self.fuel - runs.input.fuel) + 100);
        let stays =
            matches!(outcome, Outcome::Differs(found) if found.origins == self.difference.origins);
        if stays {
            self.state = state;
        }
        stays
    }
}
