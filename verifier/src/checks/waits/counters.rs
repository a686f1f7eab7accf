//! Which counters an instruction raises, in what order they fall, and what a wait asks of them.

use laneproof_mir::{Counters, Features, Generation, OpFlags, OpName, Segment, Subtarget, op};

use crate::checks::executed::{Executed, VMEM};

/// A counter of the hardware, by its name on gfx12.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::checks) enum Counter {
    Load,
    Store,
    Sample,
    Bvh,
    Ds,
    Km,
    Export,
}

use Counter::{Bvh, Ds, Export, Km, Load, Sample, Store};

impl Counter {
    pub(super) const ALL: [Self; 7] = [Load, Store, Sample, Bvh, Ds, Km, Export];

    /// The counter that does this one's job in a generation.
    pub(super) fn on(self, generation: Generation) -> Self {
        match self {
            Store if generation < Generation::Gfx10 => Load,
            Sample | Bvh if generation < Generation::Gfx12 => Load,
            Km if generation < Generation::Gfx12 => Ds,
            _ => self,
        }
    }

    pub(super) fn name(self, generation: Generation) -> &'static str {
        match (self.on(generation), generation < Generation::Gfx12) {
            (Load, true) => "vmcnt",
            (Store, true) => "vscnt",
            (Ds, true) => "lgkmcnt",
            (Load, _) => "loadcnt",
            (Store, _) => "storecnt",
            (Sample, _) => "samplecnt",
            (Bvh, _) => "bvhcnt",
            (Ds, _) => "dscnt",
            (Km, _) => "kmcnt",
            (Export, _) => "expcnt",
        }
    }

    /// The value of its field that means "do not wait".
    pub(super) fn limit(self, generation: Generation) -> u8 {
        match self {
            Export | Bvh => 7,
            Load if generation < Generation::Gfx9 => 15,
            Ds if generation < Generation::Gfx10 => 15,
            Km => 31,
            _ => 63,
        }
    }
}

/// The operations of one counter that finish in the order of their issue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Queue {
    /// Each may overtake any other.
    Unordered,
    /// Vector memory, LDS, or the parameter loads of `expcnt`.
    Main,
    Gds,
    ColorExport,
    PositionExport,
    ParameterExport,
    /// On gfx6, the data of vector stores and atomic operations.
    StoreData,
}

/// One rise of a counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Raise {
    pub(super) counter: Counter,
    pub(super) queue: Queue,
    /// Whether the counter falls once the sources are read, and not once the results are written.
    pub(super) holds_sources: bool,
}

/// Whether a FLAT instruction may reach vector memory, and whether it may reach LDS.
pub(super) fn flat_reach(executed: &Executed) -> (bool, bool) {
    let spaces = executed.instr.memory_operands();
    let spaces = spaces.map(|operand| operand.address_space.unwrap_or(0));
    let each = spaces.map(|space| (space != 3, matches!(space, 0 | 3)));
    (each.reduce(|a, b| (a.0 || b.0, a.1 || b.1))).unwrap_or((true, true))
}

/// The counters that an instruction raises.
pub(super) fn raises(executed: &Executed, subtarget: &Subtarget) -> [Option<Raise>; 2] {
    let (generation, facts) = (subtarget.generation(), executed.opcode.facts());
    let raise = |counter: Counter, queue, holds_sources| {
        Some(Raise {
            counter: counter.on(generation),
            queue,
            holds_sources,
        })
    };
    let result = |counter, queue| raise(counter, queue, false);
    let has_effect = !executed.writes.is_empty() || executed.is(OpFlags::MAY_STORE);
    match executed.opcode {
        op::GLOBAL_INV => [result(Load, Queue::Main), None],
        op::GLOBAL_WB | op::GLOBAL_WBINV | op::BUFFER_WBL2 => [result(Store, Queue::Main), None],
        _ if executed.is(OpFlags::EXP) => {
            let queue = match executed.instr.imm(OpName::Tgt) {
                Some(12..=16) => Queue::PositionExport,
                Some(32..) => Queue::ParameterExport,
                _ => Queue::ColorExport,
            };
            [raise(Export, queue, true), None]
        }
        _ if executed.is(OpFlags::LDSDIR) => [result(Export, Queue::Main), None],
        _ if executed.uses_gds() => [result(Ds, Queue::Gds), raise(Export, Queue::Gds, true)],
        _ if executed.is(OpFlags::DS) && has_effect => [result(Ds, Queue::Main), None],
        _ if facts.counters.contains(Counters::KM)
            && (has_effect || !executed.is(OpFlags::SMRD)) =>
        {
            [result(Km, Queue::Unordered), None]
        }
        _ if executed.is(VMEM) && has_effect => {
            let counter = match facts.counters {
                counters if counters.contains(Counters::SAMPLE) => Sample,
                counters if counters.contains(Counters::BVH) => Bvh,
                counters if counters.contains(Counters::STORE) => Store,
                _ => Load,
            };
            let (in_memory, in_lds) = match facts.access {
                Some(access) if access.segment == Segment::Flat => flat_reach(executed),
                _ => (true, false),
            };
            // Before gfx10, the half of a FLAT instruction that has nothing to do reports at once.
            let queue = match in_memory && in_lds && generation < Generation::Gfx10 {
                true => Queue::Unordered,
                false => Queue::Main,
            };
            let second = match generation == Generation::Gfx6 && executed.is(OpFlags::MAY_STORE) {
                true => raise(Export, Queue::StoreData, true),
                false => result(Ds, queue).filter(|_| in_lds),
            };
            [result(counter, queue).filter(|_| in_memory), second]
        }
        _ => [None, None],
    }
}

/// For each counter, the value to which it must fall before the instruction goes on.
#[derive(Clone, Copy, Default)]
pub(in crate::checks) struct Wait([Option<u8>; Counter::ALL.len()]);

impl Wait {
    pub(in crate::checks) fn of(executed: &Executed, generation: Generation) -> Option<Self> {
        if !executed.is(OpFlags::SOPP | OpFlags::SOPK | OpFlags::VINTERP) {
            return None;
        }
        let bits = match executed.is(OpFlags::VINTERP) {
            true => executed.instr.imm(OpName::Waitexp)?,
            false => executed.immediate().unwrap_or(-1),
        };
        let mut wait = Self::default();
        let mut field = |counter: Counter, value: i64| {
            let limit = counter.limit(generation);
            wait.0[counter as usize] = Some(value as u8 & limit).filter(|&value| value < limit);
        };
        match executed.opcode {
            op::S_WAITCNT | op::S_WAITCNT_soft if generation < Generation::Gfx11 => {
                field(Load, bits & 15 | (bits >> 14 & 3) << 4);
                field(Export, bits >> 4);
                field(Ds, bits >> 8);
            }
            op::S_WAITCNT | op::S_WAITCNT_soft if generation == Generation::Gfx11 => {
                field(Load, bits >> 10);
                field(Export, bits);
                field(Ds, bits >> 4);
            }
            // These add a register to the count.
            _ if executed.is(OpFlags::SOPK) && !executed.reads.is_empty() => return None,
            op::S_WAITCNT_VMCNT | op::S_WAIT_LOADCNT | op::S_WAIT_LOADCNT_soft => field(Load, bits),
            op::S_WAITCNT_VSCNT
            | op::S_WAITCNT_VSCNT_soft
            | op::S_WAIT_STORECNT
            | op::S_WAIT_STORECNT_soft => field(Store, bits),
            op::S_WAITCNT_LGKMCNT | op::S_WAIT_DSCNT | op::S_WAIT_DSCNT_soft => field(Ds, bits),
            op::S_WAITCNT_EXPCNT | op::S_WAIT_EXPCNT => field(Export, bits),
            op::S_WAIT_SAMPLECNT | op::S_WAIT_SAMPLECNT_soft => field(Sample, bits),
            op::S_WAIT_BVHCNT | op::S_WAIT_BVHCNT_soft => field(Bvh, bits),
            op::S_WAIT_KMCNT | op::S_WAIT_KMCNT_soft => field(Km, bits),
            op::S_WAIT_LOADCNT_DSCNT => {
                field(Load, bits >> 8);
                field(Ds, bits);
            }
            op::S_WAIT_STORECNT_DSCNT => {
                field(Store, bits >> 8);
                field(Ds, bits);
            }
            op::S_WAIT_IDLE => Counter::ALL.into_iter().for_each(|each| field(each, 0)),
            _ if executed.is(OpFlags::VINTERP) => field(Export, bits),
            _ => return None,
        }
        Some(wait)
    }

    pub(in crate::checks) fn count(&self, counter: Counter) -> Option<u8> {
        self.0[counter as usize]
    }

    /// Whether it outlasts an operation that has `behind` later ones in its queue. Were that one unfinished, they
    /// would be too, and the counter would be above `behind`.
    pub(super) fn outlasts(&self, counter: Counter, behind: u8) -> bool {
        self.count(counter).is_some_and(|count| count <= behind)
    }
}

/// The counters that a caller may leave raised. A callee waits for them first, and again before it returns.
pub(super) fn of_the_convention(subtarget: &Subtarget) -> impl Iterator<Item = Counter> {
    Counter::ALL.into_iter().filter(|&counter| match counter {
        Store => false,
        Sample | Bvh | Export if subtarget.has(Features::GFX1250_INSTS) => false,
        _ => counter.on(subtarget.generation()) == counter,
    })
}
