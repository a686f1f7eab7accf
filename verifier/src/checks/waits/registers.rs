//! No register is touched while an operation that is in flight still has to write or read it.
//!
//! The state lists each such register with its counter, its queue, and the fewest operations that any path has issued
//! behind it in that queue. A wait removes the entries that it outlasts. Where paths meet, the lists are united and
//! the smaller number kept. The numbers are below 64 and the registers are few, so the states settle.

use laneproof_mir::{Bank, Counters, Features, Generation, InstrRef, OpFlags, OpName, PhysReg};

use super::counters::{self, Counter, Queue, Raise, Wait};
use crate::checks::executed::{Code, Executed, Found, State};

#[derive(Clone, Copy)]
struct InFlight {
    reg: PhysReg,
    raise: Raise,
    /// Loads, samples and BVH queries share `vmcnt`, but write their results in order only among their own kind.
    kind: Counters,
    behind: u8,
    issued: InstrRef,
}

#[derive(Clone)]
struct Flights {
    own: Vec<InFlight>,
    /// The counters on which any register may await an operation of the caller.
    callers: Vec<Counter>,
}

impl Flights {
    fn add(&mut self, new: InFlight) -> bool {
        let key = |entry: &InFlight| (entry.reg, entry.raise, entry.kind);
        match self.own.iter_mut().find(|old| key(old) == key(&new)) {
            Some(old) if old.behind <= new.behind => return false,
            Some(old) => *old = new,
            None => self.own.push(new),
        }
        true
    }
}

impl State for Flights {
    fn join(&mut self, other: &Self) -> bool {
        let mut has_changed = false;
        for &entry in &other.own {
            has_changed |= self.add(entry);
        }
        for &counter in &other.callers {
            if !self.callers.contains(&counter) {
                self.callers.push(counter);
                has_changed = true;
            }
        }
        has_changed
    }
}

/// Whether an operation on this counter can have the register in flight.
fn may_await(reg: PhysReg, counter: Counter, generation: Generation) -> bool {
    match reg.bank() {
        Bank::Vgpr | Bank::Agpr => counter != Counter::Km,
        _ if reg.overlaps(PhysReg::EXEC) => false,
        Bank::Special if !reg.overlaps(PhysReg::VCC) => false,
        _ => counter == Counter::Km.on(generation),
    }
}

pub(super) fn check(code: &Code, found: &mut Found) {
    let subtarget = &code.function.subtarget;
    let generation = subtarget.generation();
    let entry = Flights {
        own: Vec::new(),
        callers: counters::of_the_convention(subtarget)
            .filter(|_| code.has_caller())
            .collect(),
    };
    // A D16 load writes its whole register, unless the processor keeps the halves apart.
    let keeps_halves =
        subtarget.has(Features::TRUE16) && !subtarget.has(Features::D16_WRITES_VGPR32);
    let extent = |reg: PhysReg| match reg.size() {
        1 if !keeps_halves => reg.first_unit().dword(),
        _ => reg,
    };
    code.forward(entry, |state, at, executed| {
        if let Some(wait) = Wait::of(executed, generation) {
            (state.own).retain(|entry| !wait.outlasts(entry.raise.counter, entry.behind));
            state.callers.retain(|&counter| !wait.outlasts(counter, 0));
        }
        let raises = counters::raises(executed, subtarget);
        check_callers(state, at, executed, generation, found);
        for entry in &state.own {
            check_entry(code, entry, at, raises, found);
        }
        if executed.is(OpFlags::CALL) {
            state.own.clear();
            state.callers.clear();
        }
        for raise in raises.into_iter().flatten() {
            let limit = raise.counter.limit(generation);
            for entry in &mut state.own {
                if entry.raise == raise && raise.queue != Queue::Unordered {
                    entry.behind = limit.min(entry.behind + 1);
                }
            }
            // An export stalls while `expcnt` is full.
            (state.own)
                .retain(|entry| entry.raise.counter != Counter::Export || entry.behind < EXPORTS);
            let sources = executed.reads.iter().filter(|read| {
                raise.queue != Queue::StoreData
                    || matches!(read.name, Some(OpName::Vdata | OpName::VdataIn))
            });
            let sources = sources.map(|read| read.reg);
            let sources = sources.filter(|reg| reg.is_vector() || reg.overlaps(PhysReg::EXEC));
            let held: Vec<PhysReg> = match raise.holds_sources {
                true => sources.collect(),
                false => executed.writes.clone(),
            };
            for reg in held {
                state.add(InFlight {
                    reg: extent(reg),
                    raise,
                    kind: executed.opcode.facts().counters,
                    behind: 0,
                    issued: at,
                });
            }
        }
    });
}

/// The most that `expcnt` can count.
const EXPORTS: u8 = 7;

fn used<'a>(executed: &'a Executed) -> impl Iterator<Item = PhysReg> + 'a {
    let reads = executed.reads.iter().filter(|read| read.is_used);
    reads.map(|read| read.reg)
}

fn check_callers(
    state: &Flights,
    at: InstrRef,
    executed: &Executed,
    generation: Generation,
    found: &mut Found,
) {
    for &counter in &state.callers {
        let mut touched = used(executed).chain(executed.writes.iter().copied());
        if let Some(reg) = touched.find(|&reg| may_await(reg, counter, generation)) {
            found.fault("entry-wait", at, || {
                format!(
                    "{} touches {reg} before {} is waited for, on which the caller may have it in flight",
                    executed.opcode,
                    counter.name(generation)
                )
            });
        }
    }
}

fn check_entry(
    code: &Code,
    entry: &InFlight,
    at: InstrRef,
    raises: [Option<Raise>; 2],
    found: &mut Found,
) {
    let (executed, generation) = (&code[at], code.function.subtarget.generation());
    let counter = entry.raise.counter;
    let lands_later = || {
        // What a FLAT load takes from vector memory lands in order, whenever its counter falls.
        let is_ordered = |own: Raise| match own.queue {
            Queue::Unordered => false,
            Queue::Main if counter == Counter::Load => own.counter == counter,
            _ => own == entry.raise,
        };
        raises[0].is_some_and(is_ordered)
            && raises[1].is_none_or(|second| second.queue == Queue::StoreData)
            && executed.opcode.facts().counters - Counters::DS == entry.kind - Counters::DS
            && (generation < Generation::Gfx12 || counter == Counter::Ds)
    };
    let (rule, verb, state) = if entry.raise.holds_sources {
        if !executed.writes(entry.reg) {
            return;
        }
        ("source-overwritten", "overwrites", "read")
    } else if used(executed).any(|reg| reg.overlaps(entry.reg)) {
        ("read-in-flight", "reads", "written")
    } else if executed.writes(entry.reg) && !lands_later() {
        ("write-in-flight", "overwrites", "written")
    } else {
        return;
    };
    found.fault(rule, at, || {
        format!(
            "{} {verb} {}, which {} in {} may not have {state} yet: it needs {}({})",
            executed.opcode,
            entry.reg,
            code[entry.issued].opcode,
            entry.issued.block,
            counter.name(generation),
            entry.behind.min(counter.limit(generation) - 1),
        )
    });
}
