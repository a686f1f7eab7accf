//! How many operations may be unfinished at each point, and the rules that ask for none.
//!
//! A wait that orders memory names no register, so only the input can say where one is needed. The output may drop
//! or move it, provided that each access, barrier and call starts with no more operations outstanding than in the
//! input. That also forbids an access to overtake the wait, since the access is such a point itself.

use laneproof_mir::{Features, Generation, InstrRef, OpFlags, Operand, Segment, op};

use super::counters::{self, Counter, Queue, Wait};
use crate::checks::executed::{Code, Executed, Found, State, VMEM, is_assembly};
use crate::stage::shader::falls_into_epilog;

/// More than any wait can name.
const MANY: u8 = 64;

/// Upper bounds, over all paths to a point.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Outstanding {
    counts: [u8; Counter::ALL.len()],
    /// If a copy to LDS may be unfinished, the fewest loads that were issued behind it.
    lds_copy: Option<u8>,
    stores_to_scratch: bool,
}

impl Outstanding {
    pub(super) fn count(&self, counter: Counter) -> u8 {
        self.counts[counter as usize]
    }

    pub(super) fn may_copy_to_lds(&self) -> bool {
        self.lds_copy.is_some()
    }
}

impl State for Outstanding {
    fn join(&mut self, other: &Self) -> bool {
        let old = *self;
        for (ours, theirs) in self.counts.iter_mut().zip(other.counts) {
            *ours = theirs.max(*ours);
        }
        self.lds_copy = self.lds_copy.into_iter().chain(other.lds_copy).min();
        self.stores_to_scratch |= other.stores_to_scratch;
        old != *self
    }
}

/// The bounds before and after each reachable instruction.
pub(super) struct Bounds(Vec<Vec<Option<[Outstanding; 2]>>>);

impl Bounds {
    /// `S_WAITCNT_lds_direct` is only a request, which counts as met while `si-insert-waitcnts` is still to run.
    pub(super) fn of(code: &Code, meets_requests: bool) -> Self {
        let subtarget = &code.function.subtarget;
        let generation = subtarget.generation();
        let blocks = code.function.blocks.iter();
        let mut bounds: Vec<_> = blocks.map(|block| vec![None; block.instrs.len()]).collect();
        let mut after_call = Outstanding::default();
        if Counter::Store.on(generation) == Counter::Store {
            after_call.counts[Counter::Store as usize] = MANY;
        }
        let mut entry = Outstanding::default();
        if code.has_caller() {
            entry = after_call;
            counters::of_the_convention(subtarget).for_each(|c| entry.counts[c as usize] = MANY);
        }
        code.forward(entry, |state, at, executed| {
            let before = *state;
            if let Some(wait) = Wait::of(executed, generation) {
                for counter in Counter::ALL {
                    let count = &mut state.counts[counter as usize];
                    *count = wait.count(counter).unwrap_or(MANY).min(*count);
                }
                state.stores_to_scratch &= !wait.outlasts(Counter::Store, 0);
                (state.lds_copy).take_if(|behind| wait.outlasts(Counter::Load, *behind));
            } else if executed.opcode == op::S_WAITCNT_lds_direct && meets_requests {
                state.lds_copy = None;
            } else if executed.is(OpFlags::CALL) {
                *state = after_call;
            }
            for raise in counters::raises(executed, subtarget).into_iter().flatten() {
                // No access can overtake an invalidation, so nothing needs to wait for one.
                if executed.opcode != op::GLOBAL_INV {
                    let count = &mut state.counts[raise.counter as usize];
                    *count = MANY.min(*count + 1);
                }
                if (raise.counter, raise.queue) == (Counter::Load, Queue::Main) {
                    state.lds_copy = state.lds_copy.map(|behind| MANY.min(behind + 1));
                }
            }
            if executed.copies_through_lds() {
                state.lds_copy = Some(0);
            }
            state.stores_to_scratch |=
                executed.is(OpFlags::MAY_STORE) && executed.is(OpFlags::FLAT_SCRATCH);
            bounds[at.block.index()][at.index] = Some([before, *state]);
        });
        Self(bounds)
    }

    pub(super) fn before(&self, at: InstrRef) -> Option<Outstanding> {
        Some(self.0[at.block.index()][at.index]?[0])
    }

    pub(super) fn after(&self, at: InstrRef) -> Option<Outstanding> {
        Some(self.0[at.block.index()][at.index]?[1])
    }
}

/// Returns, and the barriers that cannot back off, leave nothing outstanding.
pub(super) fn check(code: &Code, bounds: &Bounds, found: &mut Found) {
    let subtarget = &code.function.subtarget;
    let generation = subtarget.generation();
    let backs_off = generation > Generation::Gfx9 || subtarget.has(Features::GFX90A_INSTS);
    for (at, executed) in code.instrs() {
        let Some(state) = bounds.before(at) else {
            continue;
        };
        if state.may_copy_to_lds() && may_access_lds(executed) {
            found.doubt(Some(at), || {
                format!(
                    "there is no model of whether {} overlaps an unfinished copy to LDS",
                    executed.opcode
                )
            });
        }
        if state.stores_to_scratch && executed.instr.releases_vgprs(subtarget) {
            found.fault("release-wait", at, || {
                "the wave releases its VGPRs, and with them its scratch memory, before a store to that has finished".into()
            });
        }
        let rule = match executed.opcode {
            op::S_BARRIER if !backs_off => "barrier-wait",
            _ if executed.returns() => "return-wait",
            _ => continue,
        };
        if let Some(counter) = counters::of_the_convention(subtarget).find(|&c| state.count(c) > 0)
        {
            found.fault(rule, at, || {
                format!("{} needs {}(0)", executed.opcode, counter.name(generation))
            });
        }
    }
}

fn may_access_lds(executed: &Executed) -> bool {
    let segment = executed.opcode.facts().access.map(|access| access.segment);
    segment == Some(Segment::Lds)
        || segment == Some(Segment::Flat) && counters::flat_reach(executed).1
}

/// Whether it orders memory between waves, or is seen by them in order.
fn synchronizes(executed: &Executed) -> bool {
    let is_barrier = matches!(
        executed.opcode.stem(),
        "S_BARRIER"
            | "S_BARRIER_WAIT"
            | "S_BARRIER_SIGNAL_IMM"
            | "S_BARRIER_SIGNAL_M0"
            | "S_BARRIER_SIGNAL_ISFIRST_IMM"
            | "S_BARRIER_SIGNAL_ISFIRST_M0"
    );
    is_barrier
        || executed.is(VMEM)
            && executed.opcode.facts().access.is_none()
            && executed.writes.is_empty()
        || (executed.instr.memory_operands()).any(|operand| operand.is_ordered())
}

/// Whether anything outside the wave could tell that it ran early.
fn is_observable(executed: &Executed) -> bool {
    let reaches_out = VMEM | OpFlags::DS | OpFlags::SMRD | OpFlags::EXP | OpFlags::CALL;
    executed.is(reaches_out)
        || executed.returns()
        || is_assembly(executed.opcode)
        || matches!(executed.opcode, op::S_SENDMSG | op::S_SENDMSGHALT)
        || executed.is(OpFlags::SIDE_EFFECTS) && synchronizes(executed)
}

/// The waits of the input still hold in the output.
///
/// Before `si-insert-waitcnts` each wait is there to order memory. After it most guard a register, and nothing
/// tells the two apart, so a lost one is a sure fault only where the next point synchronizes.
pub(super) fn check_kept(
    [input, output]: [(&Code, &Bounds); 2],
    all_order_memory: bool,
    found: &mut Found,
) {
    let generation = input.0.function.subtarget.generation();
    let mut candidates = output.0.instrs();
    let (function, end) = (output.0.function, output.0.function.block_ids().next_back());
    let leaves = |other: &Executed| {
        other.opcode == op::S_BRANCH
            && other.instr.operands.first().and_then(Operand::as_block) == end
            && falls_into_epilog(function)
    };
    for (source, wanted) in input.0.instrs().filter(|(_, each)| is_observable(each)) {
        let is_same = |(_, other): &(InstrRef, &Executed)| {
            // The return pseudo is lowered after the waits are in.
            wanted.returns() && (other.returns() || leaves(other))
                || (other.opcode, &other.writes) == (wanted.opcode, &wanted.writes)
                    && (other.reads.iter().map(|read| read.reg))
                        .eq(wanted.reads.iter().map(|read| read.reg))
        };
        let Some((at, executed)) = candidates.find(is_same) else {
            return found.doubt(None, || {
                format!(
                    "the waits before the input's {} cannot be followed",
                    wanted.opcode
                )
            });
        };
        let (Some(allowed), Some(actual)) = (input.1.before(source), output.1.before(at)) else {
            continue;
        };
        let mut counters = Counter::ALL.into_iter();
        let message = match counters.find(|&c| actual.count(c) > allowed.count(c)) {
            Some(counter) => format!(
                "the input reaches {} only with {}({}), and the output does not wait for that",
                executed.opcode,
                counter.name(generation),
                allowed.count(counter)
            ),
            None if actual.may_copy_to_lds() && !allowed.may_copy_to_lds() => format!(
                "the input reaches {} only after its copies to LDS, and the output does not wait for them",
                executed.opcode
            ),
            None => continue,
        };
        match all_order_memory || synchronizes(executed) {
            true => found.fault("wait-dropped", at, || message),
            false => found.doubt(Some(at), || message),
        }
    }
}
