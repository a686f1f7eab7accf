//! Faults in the number, the order and the ordering of memory accesses.
//!
//! The rules are those of LLVM's language reference. They apply only in blocks that every run passes.

use laneproof_mir::AtomicOrdering::{
    self, Acquire, AcquireRelease, Release, SequentiallyConsistent,
};
use laneproof_mir::{BlockId, Cfg, Function, Instr, InstrRef, MemoryFlags, OpFlags};
use rand::Rng;
use rand::seq::{IndexedRandom, IteratorRandom};

use super::damage::{Mutant, rule};
use super::motion::{are_independent, edited, moved};

/// A word of a memory operand, what replaces it, and what is then lost.
const WEAKENINGS: [(&str, &str, &str); 9] = [
    ("volatile ", "", "an access is no longer volatile"),
    (" monotonic", "", "an access is no longer atomic"),
    (" acquire", "", "an access is no longer atomic"),
    (" release", "", "an access is no longer atomic"),
    (" acquire", " monotonic", "a load no longer acquires"),
    (" release", " monotonic", "a store no longer releases"),
    (
        " seq_cst",
        " monotonic",
        "an access has left the total order",
    ),
    (
        "\"agent\"",
        "\"wavefront\"",
        "an atomic access has a narrower scope",
    ),
    (
        "(load (",
        "(invariant load (",
        "memory that may change is called invariant",
    ),
];

fn is_access(instr: &Instr) -> bool {
    instr.opcode.facts().access.is_some()
}

fn is_volatile(instr: &Instr) -> bool {
    let mut operands = instr.memory_operands();
    operands.any(|operand| operand.flags.contains(MemoryFlags::VOLATILE))
}

fn has_ordering(instr: &Instr, orderings: &[AtomicOrdering]) -> bool {
    let mut operands = instr.memory_operands();
    operands.any(|operand| orderings.contains(&operand.ordering))
}

fn always_runs(function: &Function, block: BlockId) -> bool {
    let cfg = Cfg::new(function);
    let mut exits = function
        .block_ids()
        .filter(|&exit| function[exit].successors.is_empty() && cfg.is_reachable(exit));
    exits.all(|exit| cfg.dominates(block, exit))
}

/// Why `second` may not come before `first`, whatever their addresses.
fn forbids_exchange(first: &Instr, second: &Instr) -> Option<&'static str> {
    let acquires = has_ordering(first, &[Acquire, AcquireRelease, SequentiallyConsistent]);
    let releases = has_ordering(second, &[Release, AcquireRelease, SequentiallyConsistent]);
    let is_shared = |instr: &Instr| {
        let mut operands = instr.memory_operands();
        operands.any(|operand| operand.address_space == Some(1))
    };
    let are_volatile = is_volatile(first) && is_volatile(second);
    // Two accesses of one opcode may be the same access.
    if first.opcode == second.opcode {
        None
    } else if are_volatile {
        Some("two volatile accesses changed places")
    } else if acquires && first.is(OpFlags::MAY_LOAD) && second.is(OpFlags::MAY_STORE) {
        rule(is_shared(second), "a store passed an acquiring load")
    } else if releases && second.is(OpFlags::MAY_STORE) && first.is(OpFlags::MAY_STORE) {
        rule(is_shared(first), "a releasing store passed a store")
    } else {
        None
    }
}

/// Moves an access up across the one before it.
pub(super) fn reorder(function: &Function, random: &mut impl Rng) -> Option<Mutant> {
    let matters = |instr: &Instr| {
        instr.is(OpFlags::MAY_STORE) || instr.memory_operands().any(|operand| operand.is_ordered())
    };
    let accesses = function.instrs().filter(|(_, instr)| is_access(instr));
    let moves = accesses.filter_map(|(at, instr)| {
        let earlier = function[at.block].instrs[..at.index].iter().enumerate();
        let (index, other) = earlier
            .rev()
            .take_while(|(_, other)| are_independent(instr, other) && !other.writes_exec())
            .find(|(_, other)| is_access(other))?;
        (matters(instr) || matters(other)).then_some((at, InstrRef { index, ..at }))
    });
    let (from, to) = moves.choose(random)?;
    let harm = forbids_exchange(&function[to], &function[from]);
    let harm = harm.filter(|_| always_runs(function, from.block));
    Some(Mutant::at(moved(function, from, to), to).harmful_by(harm))
}

/// Drops or repeats a volatile or atomic access, or changes what a memory operand says.
pub(super) fn weaken(function: &Function, random: &mut impl Rng) -> Option<Mutant> {
    let is_described = |instr: &Instr| {
        let mut operands = instr.memory_operands();
        operands.any(|operand| operand.is_ordered() || operand.address_space == Some(1))
    };
    let (at, instr) = function
        .instrs()
        .filter(|(_, instr)| is_access(instr) && is_described(instr) && !instr.bundled)
        .choose(random)?;
    let text = instr.memory.as_deref()?;
    let (mutant, harm) =
        if !text.contains("(load (") && !text.contains("(store (") && random.random() {
            let repeats = random.random();
            let mutant = edited(function, |mutant| match repeats {
                true => mutant[at.block].instrs.insert(at.index, instr.clone()),
                false => drop(mutant[at.block].instrs.remove(at.index)),
            });
            let harm = "the number of volatile accesses changed";
            (mutant, rule(is_volatile(instr), harm))
        } else {
            let fitting: Vec<_> = WEAKENINGS
                .iter()
                .filter(|row| text.contains(row.0))
                .collect();
            let &&(old, new, harm) = fitting.choose(random)?;
            let mut mutant = function.clone();
            mutant[at].memory = Some(text.replacen(old, new, 1).into());
            // A plain load that nothing reads may say what it likes, so only a run can fault `invariant`.
            (mutant, rule(!new.contains("invariant"), harm))
        };
    let harm = harm.filter(|_| always_runs(function, at.block));
    Some(Mutant::at(mutant, at).harmful_by(harm))
}
