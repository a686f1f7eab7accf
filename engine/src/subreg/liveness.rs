//! Liveness of virtual registers by 16-bit unit, with active and inactive lanes kept apart.
//!
//! A vector write replaces only its active lanes, so it does not end the life of what the other lanes hold. Follow
//! one lane backward: at each point it is active or not, and a unit is live in either state or both. A write ends
//! liveness in the active state alone, and a write of EXEC lets liveness cross from one state to the other. That
//! overstates liveness before a register's first write, so only units that some write reaches are reported.

use std::ops::Range;

use laneproof_mir::{BlockId, Cfg, Function, InstrRef, SubReg, VirtReg, op};
use rustc_hash::FxHashMap;

use crate::flow::{Components, ExecWrite, is_lane_wise};

/// A place between instructions' effects. Each instruction has one where it reads and the next where it has written.
pub(super) type Point = usize;

/// An operand that names a virtual register. Debug operands and `undef` reads are none.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub(super) at: InstrRef,
    pub(super) operand: usize,
    pub(super) units: u64,
    pub(super) writes: bool,
    /// The units that it gives a value. An `IMPLICIT_DEF` gives none.
    pub(super) fills: u64,
    /// Whether it may touch inactive lanes.
    pub(super) all_lanes: bool,
    /// The units whose active lanes are of no use before it.
    pub(super) ends: u64,
}

/// The units that are live in active lanes, and in inactive ones. A scalar register has only the former.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Live {
    pub(super) active: u64,
    pub(super) inactive: u64,
}

impl Live {
    fn any(self) -> u64 {
        self.active | self.inactive
    }

    fn before(self, write: ExecWrite) -> Self {
        let both = self.any();
        match write {
            ExecWrite::Narrows => Self {
                active: both,
                ..self
            },
            ExecWrite::Adds(_) => Self {
                inactive: both,
                ..self
            },
            ExecWrite::Within(_) | ExecWrite::Any => Self {
                active: both,
                inactive: both,
            },
        }
    }
}

pub(super) struct Segment {
    pub(super) points: Range<Point>,
    pub(super) live: Live,
}

pub(super) struct Liveness<'a> {
    pub(super) function: &'a Function,
    pub(super) cfg: &'a Cfg,
    components: Components,
    block_start: Vec<Point>,
    exec_writes: Vec<Vec<(usize, ExecWrite)>>,
    /// For each register, in layout order. Within an instruction the reads come first.
    accesses: Vec<Vec<Access>>,
}

impl<'a> Liveness<'a> {
    pub(super) fn new(function: &'a Function, cfg: &'a Cfg) -> Self {
        let mut accesses = vec![Vec::new(); function.vregs.len()];
        let mut exec_writes = vec![Vec::new(); function.blocks.len()];
        for (at, instr) in function
            .instrs()
            .filter(|(_, instr)| !instr.opcode.is_debug())
        {
            let write = ExecWrite::of(instr, &function.subtarget);
            exec_writes[at.block.index()].extend(write.map(|write| (at.index, write)));
            let operands = instr.operands.iter().enumerate();
            let named = operands.filter_map(|(index, operand)| {
                Some((index, operand.as_reg()?, operand.as_virt()?))
            });
            let reads = named
                .clone()
                .filter(|(_, operand, _)| operand.is_use() && !operand.is_undef());
            for (index, operand, reg) in
                reads.chain(named.filter(|(_, operand, _)| operand.is_def()))
            {
                let all = SubReg::new(0, function.reg_size(operand.reg)).mask();
                let units = operand.sub.map_or(all, SubReg::mask);
                // An implicit def may be a marker that writes nothing.
                let ends = match operand.is_def() && !operand.is_implicit() {
                    true if operand.is_undef() => all,
                    true => units,
                    false => 0,
                };
                let all_lanes = function.is_vector(operand.reg)
                    && (operand.is_implicit() || !is_lane_wise(instr));
                accesses[reg.index()].push(Access {
                    at,
                    operand: index,
                    units,
                    writes: operand.is_def(),
                    fills: if operand.is_def() && instr.opcode != op::IMPLICIT_DEF {
                        units
                    } else {
                        0
                    },
                    all_lanes,
                    ends,
                });
            }
        }
        let mut block_start = vec![0];
        for block in &function.blocks {
            block_start.push(block_start[block_start.len() - 1] + 2 * block.instrs.len() + 1);
        }
        Self {
            function,
            cfg,
            components: Components::new(function, cfg),
            block_start,
            exec_writes,
            accesses,
        }
    }

    pub(super) fn accesses(&self, reg: VirtReg) -> &[Access] {
        &self.accesses[reg.index()]
    }

    pub(super) fn accesses_in(&self, reg: VirtReg, block: BlockId) -> &[Access] {
        let all = self.accesses(reg);
        let start = all.partition_point(|access| access.at.block < block);
        &all[start..all.partition_point(|access| access.at.block <= block)]
    }

    /// Whether EXEC is written from `from` up to but not at `to`, which are in one block.
    pub(super) fn exec_changes(&self, from: InstrRef, to: InstrRef) -> bool {
        let writes = &self.exec_writes[from.block.index()];
        let next = writes.get(writes.partition_point(|&(index, _)| index < from.index));
        next.is_some_and(|&(index, _)| index < to.index)
    }

    pub(super) fn point(&self, access: &Access) -> Point {
        self.block_start[access.at.block.index()] + 2 * access.at.index + usize::from(access.writes)
    }

    /// Walks a block backward from what is live at its end, reports each stretch, and returns what is live on entry.
    fn walk(
        &self,
        reg: VirtReg,
        block: BlockId,
        mut live: Live,
        mut report: impl FnMut(Segment),
    ) -> Live {
        let start = self.block_start[block.index()];
        let mut end = self.block_start[block.index() + 1];
        let vector = self.function.is_vector(reg.into());
        let mut exec_writes = if vector {
            &self.exec_writes[block.index()][..]
        } else {
            &[]
        };
        let mut close = |from: Point, live: Live| {
            if from < end && live.any() != 0 {
                report(Segment {
                    points: from..end,
                    live,
                });
            }
            end = end.min(from);
        };
        for access in self
            .accesses_in(reg, block)
            .iter()
            .rev()
            .map(Some)
            .chain([None])
        {
            // An instruction reads and writes under the EXEC that it finds.
            let first = access.map_or(0, |access| access.at.index);
            let (earlier, crossed) =
                exec_writes.split_at(exec_writes.partition_point(|&(index, _)| index < first));
            exec_writes = earlier;
            for &(index, write) in crossed.iter().rev() {
                if live.active == live.inactive {
                    break;
                }
                close(start + 2 * index + 2, live);
                live = live.before(write);
            }
            match access {
                None => close(start, live),
                Some(access) if access.writes => {
                    close(self.point(access), live);
                    live.active &= !access.ends;
                }
                Some(access) => {
                    close(self.point(access) + 1, live);
                    live.active |= access.units;
                    live.inactive |= if access.all_lanes { access.units } else { 0 };
                }
            }
        }
        live
    }

    /// Where the register is live and may have been written, in order.
    pub(super) fn segments(&self, reg: VirtReg) -> Vec<Segment> {
        let live_out = self.live_out(reg);
        let written = |block| {
            let accesses = self.accesses_in(reg, block).iter();
            accesses.fold(0, |units, access| units | access.fills)
        };
        let mut reached: FxHashMap<_, _> = live_out.keys().map(|&block| (block, 0)).collect();
        let mut work: Vec<_> = live_out.keys().copied().collect();
        while let Some(block) = work.pop() {
            let units = reached[&block] | written(block);
            for next in &self.function[block].successors {
                if let Some(known) = reached.get_mut(next).filter(|known| units & !**known != 0) {
                    *known |= units;
                    work.push(*next);
                }
            }
        }
        let mut segments = Vec::new();
        for (&block, &live) in &live_out {
            let first = segments.len();
            self.walk(reg, block, live, |segment| segments.push(segment));
            let mut units = reached[&block];
            let mut accesses = self.accesses_in(reg, block).iter().peekable();
            for segment in segments[first..].iter_mut().rev() {
                while let Some(access) =
                    accesses.next_if(|access| self.point(access) <= segment.points.start)
                {
                    units |= access.fills;
                }
                segment.live.active &= units;
                segment.live.inactive &= units;
            }
        }
        segments.retain(|segment| segment.live.any() != 0);
        segments.sort_unstable_by_key(|segment| segment.points.start);
        segments
    }

    /// What is live at the end of each block that the register is named or live in.
    fn live_out(&self, reg: VirtReg) -> FxHashMap<BlockId, Live> {
        let accesses = self.accesses(reg).iter();
        let writes = accesses.clone().filter(|access| access.writes);
        // No write reaches a block of a lower rank, so the search can stop there.
        let lowest = writes
            .map(|access| self.components.rank(access.at.block))
            .min()
            .unwrap_or(u32::MAX);
        let mut live_out: FxHashMap<_, _> = accesses
            .map(|access| (access.at.block, Live::default()))
            .collect();
        let mut work: Vec<_> = live_out.keys().copied().collect();
        while let Some(block) = work.pop() {
            let entry = self.walk(reg, block, live_out[&block], |_| {});
            let predecessors = self.cfg.predecessors(block).iter();
            for &from in predecessors
                .filter(|&&from| entry.any() != 0 && self.components.rank(from) >= lowest)
            {
                let known = live_out.entry(from).or_default();
                let merged = Live {
                    active: known.active | entry.active,
                    inactive: known.inactive | entry.inactive,
                };
                if std::mem::replace(known, merged) != merged {
                    work.push(from);
                }
            }
        }
        live_out
    }
}
