//! The code sequences of the "Memory Model" section of LLVM's AMDGPUUsage, as duties of one fence or access.

use std::fmt;

use laneproof_mir::{
    AtomicOrdering, Features, Generation, MemoryFlags, OpFlags, OpName, Opcode, Segment, Subtarget,
    op,
};

use super::counters::Counter;
use crate::checks::executed::Executed;

/// The threads that synchronize, and so the caches that must be passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    Wavefront,
    Workgroup,
    Agent,
    System,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["wavefront", "workgroup", "agent", "system"][*self as usize])
    }
}

#[derive(Clone, Copy)]
pub(super) struct Scope {
    level: Level,
    /// Whether it orders only accesses to one address space.
    is_one_space: bool,
    is_cluster: bool,
}

impl Scope {
    pub(super) const SYSTEM: Self = Self {
        level: Level::System,
        is_one_space: false,
        is_cluster: false,
    };

    pub(super) fn named(name: &str) -> Option<Self> {
        let level = name.strip_suffix("one-as");
        Some(Self {
            is_one_space: level.is_some(),
            is_cluster: name.starts_with("cluster"),
            level: match level.map_or(name, |level| level.trim_end_matches('-')) {
                "singlethread" | "wavefront" => Level::Wavefront,
                "workgroup" => Level::Workgroup,
                // Without clusters in the hardware, the agent stands for them.
                "cluster" | "agent" => Level::Agent,
                "" => Level::System,
                _ => return None,
            },
        })
    }
}

/// One element of a code sequence.
#[derive(Clone, Debug)]
pub(super) enum Duty {
    /// A cache operation that reaches at least this level.
    Cache(Opcode, Level),
    /// A point at which these counters are zero.
    Wait(Vec<Counter>),
    /// A point at which no copy to LDS is unfinished.
    WaitForCopies,
}

/// The cache policy that an access needs.
#[derive(Clone, Copy, Debug)]
pub(super) enum Policy {
    Bits(i64),
    Level(Level),
}

impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bits(bits) => write!(f, "the bits of {bits}"),
            Self::Level(level) => write!(f, "{level} scope"),
        }
    }
}

#[derive(Default)]
pub(super) struct Sequence {
    pub(super) before: Vec<Duty>,
    pub(super) policy: Option<Policy>,
    pub(super) after: Vec<Duty>,
}

const GLC: i64 = 1;
const DLC: i64 = 4;
const SC1: i64 = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Caches {
    Gfx9,
    Gfx90a,
    Gfx942,
    Gfx10,
    Gfx11,
    Gfx12,
}

/// Which of global memory and LDS something concerns.
#[derive(Clone, Copy)]
struct Spaces {
    global: bool,
    lds: bool,
}

const BOTH: Spaces = Spaces {
    global: true,
    lds: true,
};

fn acquires(ordering: AtomicOrdering) -> bool {
    use AtomicOrdering::{Acquire, AcquireRelease, SequentiallyConsistent};
    matches!(ordering, Acquire | AcquireRelease | SequentiallyConsistent)
}

fn releases(ordering: AtomicOrdering) -> bool {
    use AtomicOrdering::{AcquireRelease, Release, SequentiallyConsistent};
    matches!(ordering, Release | AcquireRelease | SequentiallyConsistent)
}

pub(super) struct Model {
    caches: Caches,
    /// The lowest level whose waves may use different vector caches.
    apart: Level,
    /// A workgroup that is split over compute units has no LDS.
    has_lds: bool,
    /// It has clusters and several L2 caches, and the two ports of a workgroup's cache keep no order between them.
    is_gfx1250: bool,
}

impl Model {
    pub(super) fn of(subtarget: &Subtarget) -> Self {
        let caches = match subtarget.generation() {
            Generation::Gfx12 => Caches::Gfx12,
            Generation::Gfx11 => Caches::Gfx11,
            Generation::Gfx10 => Caches::Gfx10,
            _ if subtarget.has(Features::GFX940_INSTS) => Caches::Gfx942,
            _ if subtarget.has(Features::GFX90A_INSTS) => Caches::Gfx90a,
            _ => Caches::Gfx9,
        };
        let is_split = subtarget.has(Features::TG_SPLIT | Features::GFX90A_INSTS);
        let spans_two_units =
            subtarget.generation() >= Generation::Gfx10 && !subtarget.has(Features::CU_MODE);
        Self {
            caches,
            apart: match is_split || spans_two_units {
                true => Level::Workgroup,
                false => Level::Agent,
            },
            has_lds: !is_split,
            is_gfx1250: subtarget.has(Features::GFX1250_INSTS),
        }
    }

    /// The level that a `cpol` operand names. Where it names none, a cache operation has only one.
    pub(super) fn level(&self, policy: i64) -> Level {
        let number = match self.caches {
            Caches::Gfx12 => policy >> 3 & 3,
            Caches::Gfx942 => policy & GLC | (policy & SC1) >> 3,
            _ => 3,
        };
        [
            Level::Wavefront,
            Level::Workgroup,
            Level::Agent,
            Level::System,
        ][number as usize]
    }

    pub(super) fn meets(&self, policy: i64, needed: Policy) -> bool {
        match needed {
            Policy::Bits(bits) => policy & bits == bits,
            Policy::Level(level) => self.level(policy) >= level,
        }
    }

    /// Whether an access moves the same data under the policy `new`, and is no less coherent than under `old`.
    pub(super) fn only_strengthens(&self, access: &Executed, old: i64, new: i64) -> bool {
        const SLC: i64 = 2;
        const HINT: i64 = 7;
        const SCOPE: i64 = 3 << 3;
        const NON_TEMPORAL: i64 = 1;
        const LAST_USE: i64 = 3;
        // Bit 0 makes an atomic operation return the old value.
        let is_update = access.is(OpFlags::ATOMIC_RET | OpFlags::ATOMIC_NO_RET);
        let changed = old ^ new;
        if self.caches == Caches::Gfx12 {
            let memory = access.instr.memory.as_deref().unwrap_or_default();
            let keeps_data = changed & HINT == 0
                || !is_update && new & HINT == NON_TEMPORAL
                || !is_update && new & HINT == LAST_USE && memory.contains("\"amdgpu-last-use\"");
            return changed & !(HINT | SCOPE) == 0 && keeps_data && new & SCOPE >= old & SCOPE;
        }
        let free = SLC | DLC | SC1 | if is_update { 0 } else { GLC };
        changed & !free == 0 && new & old == old
    }

    fn wait(&self, scope: Scope, spaces: Spaces, vector: &[Counter]) -> Duty {
        let mut counters = Vec::new();
        let has_ports = self.is_gfx1250 && scope.level >= Level::Workgroup;
        if spaces.global && (scope.level >= self.apart || has_ports) {
            counters.extend(vector);
        }
        // All waves see LDS operations in one order, so a wait only orders them with those of global memory.
        if spaces.lds && self.has_lds && scope.level >= Level::Workgroup && !scope.is_one_space {
            counters.push(Counter::Ds);
        }
        Duty::Wait(counters)
    }

    fn wait_for_all(&self, scope: Scope, spaces: Spaces) -> Duty {
        use Counter::{Bvh, Load, Sample, Store};
        self.wait(scope, spaces, &[Load, Sample, Bvh, Store])
    }

    fn release(&self, scope: Scope, spaces: Spaces) -> Vec<Duty> {
        let write_back = match (self.caches, scope.level) {
            (Caches::Gfx90a, Level::System) | (Caches::Gfx942, Level::Agent | Level::System) => {
                Some(op::BUFFER_WBL2)
            }
            (Caches::Gfx12, Level::System) => Some(op::GLOBAL_WB),
            (_, Level::Agent) if self.is_gfx1250 => Some(op::GLOBAL_WB),
            _ => None,
        };
        let write_back = write_back.filter(|_| spaces.global);
        let mut duties = Vec::from_iter(write_back.map(|opcode| Duty::Cache(opcode, scope.level)));
        duties.push(self.wait_for_all(scope, spaces));
        if spaces.lds && scope.level >= Level::Workgroup {
            duties.push(Duty::WaitForCopies);
        }
        duties
    }

    fn invalidate(&self, scope: Scope, spaces: Spaces) -> impl Iterator<Item = Duty> + use<> {
        let opcodes: &[Opcode] = match (self.caches, scope.level) {
            _ if !spaces.global || scope.level < self.apart => &[],
            (Caches::Gfx90a, Level::System) => &[op::BUFFER_INVL2, op::BUFFER_WBINVL1_VOL],
            (Caches::Gfx9 | Caches::Gfx90a, _) => &[op::BUFFER_WBINVL1_VOL],
            (Caches::Gfx942, _) => &[op::BUFFER_INV],
            (Caches::Gfx10 | Caches::Gfx11, Level::Workgroup) => &[op::BUFFER_GL0_INV],
            (Caches::Gfx10 | Caches::Gfx11, _) => &[op::BUFFER_GL1_INV, op::BUFFER_GL0_INV],
            (Caches::Gfx12, _) => &[op::GLOBAL_INV],
        };
        (opcodes.iter()).map(move |&opcode| Duty::Cache(opcode, scope.level))
    }

    /// The duties of an `ATOMIC_FENCE`, whose ordering is a value of LLVM's `AtomicOrdering`.
    pub(super) fn fence(&self, ordering: i64, scope: Scope, is_for_lds: bool) -> Option<Vec<Duty>> {
        let spaces = Spaces {
            global: !is_for_lds,
            lds: true,
        };
        let (acquires, releases) = match ordering {
            _ if scope.is_cluster && self.is_gfx1250 => return None,
            4 => (true, false),
            5 => (false, true),
            6 | 7 => (true, true),
            _ => return None,
        };
        let mut duties = match releases {
            true => self.release(scope, spaces),
            false => vec![self.wait(scope, spaces, &[Counter::Load, Counter::Store])],
        };
        if acquires {
            duties.extend(self.invalidate(scope, spaces));
        }
        Some(duties)
    }

    fn atomic_policy(&self, level: Level, loads: bool, stores: bool) -> Option<Policy> {
        match (self.caches, loads, stores) {
            (Caches::Gfx942, true, true) => (level == Level::System).then_some(Policy::Bits(SC1)),
            (Caches::Gfx942, ..) => Some(Policy::Level(level)),
            _ if level < self.apart => None,
            (Caches::Gfx12, ..) => Some(Policy::Level(level)),
            (_, _, true) => None,
            (Caches::Gfx10, ..) if level >= Level::Agent => Some(Policy::Bits(GLC | DLC)),
            _ => Some(Policy::Bits(GLC)),
        }
    }

    fn volatile_policy(&self, loads: bool) -> Option<Policy> {
        match self.caches {
            Caches::Gfx942 | Caches::Gfx12 => Some(Policy::Level(Level::System)),
            _ if !loads => None,
            Caches::Gfx10 => Some(Policy::Bits(GLC | DLC)),
            _ => Some(Policy::Bits(GLC)),
        }
    }

    /// A sequence for each memory operand of an access, or `None` if the model has none.
    pub(super) fn access(&self, access: &Executed) -> Option<Vec<Sequence>> {
        let operands = access.instr.memory_operands();
        let ordered = operands.filter(|operand| operand.is_ordered());
        let (loads, stores) = (access.is(OpFlags::MAY_LOAD), access.is(OpFlags::MAY_STORE));
        let own = match access.writes.is_empty() {
            true => Counter::Store,
            false => Counter::Load,
        };
        let sequences = ordered.map(|operand| {
            let segment = access.opcode.facts().access.map(|access| access.segment);
            let space = operand.address_space.unwrap_or(0);
            let spaces = Spaces {
                global: segment != Some(Segment::Lds) && space != 3,
                lds: segment == Some(Segment::Lds)
                    || segment == Some(Segment::Flat) && matches!(space, 0 | 3),
            };
            let has_policy = access.instr.imm(OpName::Cpol).is_some();
            let mut sequence = Sequence::default();
            if matches!(
                operand.ordering,
                AtomicOrdering::NotAtomic | AtomicOrdering::Unordered
            ) {
                let is_plain = loads != stores && segment != Some(Segment::Scalar);
                let is_volatile = operand.flags.contains(MemoryFlags::VOLATILE)
                    && operand.ordering == AtomicOrdering::NotAtomic;
                if is_volatile && is_plain && has_policy && spaces.global {
                    sequence.policy = self.volatile_policy(loads);
                    sequence.after.push(Duty::Wait(vec![own]));
                }
                return Some(sequence);
            }
            if access.uses_gds() || matches!(segment?, Segment::Scalar | Segment::Image) {
                return None;
            }
            // No other thread can see scratch memory.
            if space == 5 {
                return Some(sequence);
            }
            let mut scope = Scope::named(operand.scope)
                .filter(|scope| !(scope.is_cluster && self.is_gfx1250))?;
            if !spaces.global {
                scope.level = scope.level.min(Level::Workgroup);
            }
            let ordered = if scope.is_one_space { spaces } else { BOTH };
            if spaces.global {
                sequence.policy = self.atomic_policy(scope.level, loads, stores);
            }
            let orderings = [operand.ordering, operand.failure_ordering];
            if stores && orderings.into_iter().any(releases) {
                sequence.before = self.release(scope, ordered);
            } else if operand.ordering == AtomicOrdering::SequentiallyConsistent {
                sequence.before.push(self.wait_for_all(scope, ordered));
            }
            if loads && orderings.into_iter().any(acquires) {
                sequence.after.push(self.wait(scope, spaces, &[own]));
                sequence.after.extend(self.invalidate(scope, ordered));
            }
            Some(sequence)
        });
        sequences.collect()
    }
}
