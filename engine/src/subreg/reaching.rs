//! Reaching definitions by sub-register lanes, and the rematerialization that rests on them.

use laneproof_mir::{Bank, BlockId, Cfg, Function, Instr, InstrRef, Reg, VirtReg, op};
use rustc_hash::FxHashSet;

use super::SubregPath;
use super::classes::is_in_class;
use super::liveness::{Access, Liveness};
use crate::Stats;
use crate::registers::has_markers;

/// The writes that are the last to touch some units on the paths to an instruction.
pub(super) enum Reaching {
    /// It is this one on every path.
    One(Access),
    /// Every path has one, but not the same.
    Merged,
    /// Some path from the entry has none.
    Undefined,
}

impl Liveness<'_> {
    pub(super) fn reaching_def(&self, reg: VirtReg, units: u64, at: InstrRef) -> Reaching {
        let touches = |access: &&Access| access.writes && (access.units | access.ends) & units != 0;
        let here = self.accesses_in(reg, at.block);
        let earlier = &here[..here.partition_point(|access| access.at < at)];
        if let Some(&def) = earlier.iter().rfind(touches) {
            return Reaching::One(def);
        }
        let (mut found, mut seen, mut work) =
            (Reaching::Undefined, FxHashSet::default(), vec![at.block]);
        while let Some(block) = work.pop() {
            if block == BlockId::ENTRY {
                return Reaching::Undefined;
            }
            for &from in self
                .cfg
                .predecessors(block)
                .iter()
                .filter(|&&from| seen.insert(from))
            {
                match (self.accesses_in(reg, from).iter().rfind(touches), &found) {
                    (None, _) => work.push(from),
                    (Some(&def), Reaching::Undefined) => found = Reaching::One(def),
                    (Some(_), _) => found = Reaching::Merged,
                }
            }
        }
        found
    }

    /// The move of a constant that can stand for the copy which makes this read.
    fn move_for(&self, reg: VirtReg, read: &Access) -> Option<Instr> {
        let function = self.function;
        let copy = &function[read.at];
        let result = *copy.operands[0].as_reg().filter(|_| is_plain_copy(copy))?;
        let Reaching::One(def) = self.reaching_def(reg, read.units, read.at) else {
            return None;
        };
        let source = Some(&function[def.at])
            .filter(|source| is_constant_move(source) && def.units == read.units)?;
        // Under another EXEC the copy would also deliver lanes that the move left alone.
        let same_lanes = || {
            def.at.block == read.at.block && def.at < read.at && !self.exec_changes(def.at, read.at)
        };
        let suits = is_in_class(
            function,
            &result,
            source.opcode.operand(0)?.class(&function.subtarget)?,
        ) && !matches!(result.reg, Reg::Phys(reg) if reg.bank() == Bank::Special);
        (suits && (!function.is_vector(reg.into()) || same_lanes())).then(|| {
            let mut new = source.clone();
            (new.trailer, new.line) = (copy.trailer.clone(), copy.line);
            new.operands[0] = result.into();
            new
        })
    }
}

pub(super) fn is_plain_copy(instr: &Instr) -> bool {
    instr.opcode == op::COPY && instr.operands.len() == 2 && !instr.bundled
}

fn is_constant_move(instr: &Instr) -> bool {
    let moves = [
        op::S_MOV_B32,
        op::S_MOV_B64,
        op::S_MOV_B64_IMM_PSEUDO,
        op::V_MOV_B32_e32,
        op::V_MOV_B64_PSEUDO,
    ];
    moves.contains(&instr.opcode)
        && instr.operands[1].as_imm().is_some()
        && !instr.bundled
        && !has_markers(instr)
}

/// Replaces each copy of a constant by a move. Returns the moves that have lost their last reader, in order.
pub(super) fn rematerialize(
    function: &mut Function,
    cfg: &Cfg,
    stats: &mut Stats,
) -> Vec<InstrRef> {
    let liveness = Liveness::new(function, cfg);
    let (mut moves, mut unread) = (Vec::new(), Vec::new());
    for reg in (0..function.vregs.len() as u32).map(VirtReg) {
        let accesses = liveness.accesses(reg);
        let (writes, reads) = (
            accesses.iter().filter(|access| access.writes),
            accesses.iter().filter(|access| !access.writes),
        );
        if !writes
            .clone()
            .any(|write| is_constant_move(&function[write.at]))
        {
            continue;
        }
        let known = moves.len();
        moves.extend(
            reads
                .clone()
                .filter_map(|read| Some((read.at, liveness.move_for(reg, read)?))),
        );
        let all_constant = writes
            .clone()
            .all(|write| is_constant_move(&function[write.at]));
        if all_constant && moves.len() > known && moves.len() - known == reads.count() {
            unread.extend(writes.map(|write| write.at));
        }
    }
    for (at, new) in moves {
        function[at] = new;
        stats.hit(SubregPath::Rematerialize);
    }
    unread.sort_unstable();
    unread
}
