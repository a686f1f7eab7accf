//! On gfx1250, a memory instruction keeps its sources until its address is translated, since a page fault replays it.
//!
//! `xcnt` counts the instructions that are not translated yet. Vector instructions are translated in order, so one
//! that has finished vouches for all before it. The hardware drains the counter between a vector instruction and a
//! scalar one. These facts come from LLVM alone, so to break a rule here is `unknown`.

use laneproof_mir::{AtomicOrdering, InstrRef, OpFlags, PhysReg, op};

use super::counters::{self, Counter, Wait};
use crate::checks::executed::{Code, Executed, Found, State, VMEM};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Scalar,
    Vector,
    /// A vector read-modify-write.
    Update,
}

/// The most that a wait can name.
const MANY: u8 = 63;

#[derive(Clone, Copy)]
struct Held {
    reg: PhysReg,
    kind: Kind,
    /// From its instruction on, the fewest vector instructions of any path: all of them, loads, and stores.
    since: [u8; 3],
    issued: InstrRef,
}

#[derive(Clone, Default)]
struct Untranslated(Vec<Held>);

impl Untranslated {
    fn add(&mut self, new: Held) -> bool {
        let is_same = |old: &&mut Held| (old.reg, old.kind) == (new.reg, new.kind);
        let Some(old) = self.0.iter_mut().find(is_same) else {
            self.0.push(new);
            return true;
        };
        let since = std::array::from_fn(|index| old.since[index].min(new.since[index]));
        std::mem::replace(&mut old.since, since) != since
    }
}

impl State for Untranslated {
    fn join(&mut self, other: &Self) -> bool {
        (other.0.iter()).fold(false, |has_changed, &held| self.add(held) | has_changed)
    }
}

fn is_atomic_write(executed: &Executed) -> bool {
    let mut operands = executed.instr.memory_operands();
    executed.is(OpFlags::MAY_STORE)
        && operands.any(|operand| {
            !matches!(
                operand.ordering,
                AtomicOrdering::NotAtomic | AtomicOrdering::Unordered
            )
        })
}

pub(super) fn check(code: &Code, found: &mut Found) {
    let subtarget = &code.function.subtarget;
    code.forward(Untranslated::default(), |state, at, executed| {
        let wait = Wait::of(executed, subtarget.generation()).unwrap_or_default();
        let is_own_wait = matches!(executed.opcode, op::S_WAIT_XCNT | op::S_WAIT_XCNT_soft);
        let own = executed.immediate().filter(|_| is_own_wait);
        let own = own.map(|count| count as u8 & MANY).filter(|&count| count < MANY);
        let counts = [own, wait.count(Counter::Load), wait.count(Counter::Store)];
        state.0.retain(|held| match held.kind {
            Kind::Scalar => own != Some(0) && wait.count(Counter::Km) != Some(0),
            _ => (counts.iter().zip(held.since)).all(|(count, since)| count.is_none_or(|count| count >= since)),
        });

        let raised = counters::raises(executed, subtarget)[0].map(|raise| raise.counter);
        let has_address = executed.opcode.facts().access.is_some();
        let kind = match raised.filter(|_| has_address) {
            Some(Counter::Km) => Some(Kind::Scalar),
            Some(_) if !executed.is(VMEM) => None,
            Some(_) if executed.is(OpFlags::ATOMIC_RET | OpFlags::ATOMIC_NO_RET) => Some(Kind::Update),
            Some(_) => Some(Kind::Vector),
            None => None,
        };
        if let Some(kind) = kind {
            (state.0).retain(|held| (held.kind == Kind::Scalar) == (kind == Kind::Scalar));
        }
        let is_vector = kind.is_some_and(|kind| kind != Kind::Scalar);
        for held in &state.0 {
            let (ours, theirs) = (executed.opcode, code[held.issued].opcode);
            let are_updates = kind == Some(Kind::Update) && held.kind == Kind::Update;
            if is_vector && !are_updates && is_atomic_write(executed) {
                found.doubt(Some(at), || {
                    format!("a replay of {theirs} would repeat {ours}, which needs xcnt(0) as far as LLVM knows")
                });
            } else if !is_vector && executed.writes(held.reg) && !executed.is(OpFlags::CALL) {
                found.doubt(Some(at), || {
                    format!(
                        "{ours} overwrites {}, which a replay of {theirs} would read: it needs xcnt as far as LLVM knows",
                        held.reg
                    )
                });
            }
        }
        if executed.is(OpFlags::CALL) {
            state.0.clear();
        }
        let Some(kind) = kind else {
            return;
        };
        let step = [true, raised == Some(Counter::Load), raised == Some(Counter::Store)].map(u8::from);
        for held in &mut state.0 {
            held.since = std::array::from_fn(|index| MANY.min(held.since[index] + step[index]));
        }
        let sources = executed.reads.iter().filter(|read| read.is_used);
        for read in sources {
            state.add(Held {
                reg: read.reg,
                kind,
                since: step,
                issued: at,
            });
        }
    });
}
