//! Folds that depend on what VCC and M0 hold.

use laneproof_mir::{
    Function, Instr, InstrRef, OpFlags, OpName, Operand, PhysReg, RegClass, RegOperand, op,
};

use super::FoldPath;
use super::body::{Attach, Body};
use super::trace::{Piece, is_move};
use crate::flow::writes;
use crate::registers::has_markers;
use crate::subreg::classes::is_in_class;

/// For each instruction, whether a later one may read the VCC that it leaves.
fn vcc_live_after(function: &Function, body: &Body) -> Vec<Vec<bool>> {
    let vcc = function.subtarget.vcc();
    let before = |instr: &Instr, after: bool| {
        let mut operands = instr.operands.iter().enumerate();
        let overwritten = operands.any(|(index, operand)| {
            let covers = |def: &RegOperand| {
                def.is_def() && def.reg.phys().is_some_and(|reg| reg.contains(vcc))
            };
            operand.as_reg().is_some_and(covers) && !instr.is_marker(index)
        });
        (after && !overwritten)
            || instr
                .uses()
                .any(|read| read.reg.phys().is_some_and(|reg| reg.overlaps(vcc)))
    };
    let mut live_out = vec![false; function.blocks.len()];
    let mut work: Vec<_> = function.block_ids().collect();
    while let Some(id) = work.pop() {
        let block = &function[id];
        let declared = block.liveins.iter().any(|live| live.reg.overlaps(vcc));
        if declared
            || block
                .instrs
                .iter()
                .rfold(live_out[id.index()], |after, instr| before(instr, after))
        {
            let predecessors = body.cfg.predecessors(id).iter();
            work.extend(
                predecessors.filter(|from| !std::mem::replace(&mut live_out[from.index()], true)),
            );
        }
    }
    let blocks = function
        .blocks
        .iter()
        .zip(live_out)
        .map(|(block, mut live)| {
            let mut after = vec![false; block.instrs.len()];
            for (slot, instr) in after.iter_mut().zip(&block.instrs).rev() {
                *slot = live;
                live = before(instr, live);
            }
            after
        });
    blocks.collect()
}

impl Body<'_> {
    pub(super) fn vcc_is_live_after(&self, at: InstrRef) -> bool {
        self.lazy
            .vcc_live_after
            .get_or_init(|| vcc_live_after(self.function, self))[at.block.index()][at.index]
    }

    /// Gives an add or subtract with carry its 32-bit encoding, which has room for the literal in `piece`.
    pub(super) fn shrink_for_literal(&mut self, at: InstrRef, piece: Piece) -> Option<()> {
        let long = &self.function[at];
        if !matches!(
            long.opcode,
            op::V_ADD_CO_U32_e64 | op::V_SUB_CO_U32_e64 | op::V_SUBREV_CO_U32_e64
        ) {
            return None;
        }
        let (opcode, other) = match long.opcode.operand(self.position(long, piece)?)?.name? {
            OpName::Src0 => (long.opcode, long.reg(OpName::Src1)?),
            _ => (long.opcode.commuted()?, long.reg(OpName::Src0)?),
        };
        let short = opcode
            .e32()
            .filter(|short| short.exists_on(&self.subtarget))?;
        let literal = match self.bits(piece) {
            Some(bits) => Operand::Imm((bits as i32).into()),
            None => self.address(piece)?.clone(),
        };
        let carry = *long.reg(OpName::Sdst)?;
        let carry_is_read = self.reads(self.whole(&carry)?.0) > 0;
        // The short form cannot saturate. A carry that is read costs a copy, which only an erased move pays for.
        if long.imm(OpName::Clamp) != Some(0)
            || !is_in_class(self.function, other, RegClass::VGPR_32)
            || (carry_is_read && self.reads(piece.reg) > 1)
            || has_markers(long)
            || self.vcc_is_live_after(at)
        {
            return None;
        }
        let result = *long.reg(OpName::Vdst)?;
        let new = Instr::build(short, &self.subtarget)
            .def(result)
            .arg(literal)
            .arg(*other)
            .flags(long.flags);
        if carry_is_read {
            self.replace(at, new.finish());
            let vcc = RegOperand::new(self.subtarget.vcc()).killed_if(true);
            let copy = self.copy(carry, vcc);
            self.insert(
                InstrRef {
                    index: at.index + 1,
                    ..at
                },
                Attach::ToPrevious,
                copy,
            );
        } else {
            self.replace(at, new.dead(PhysReg::VCC).finish());
        }
        self.hit(FoldPath::ShrinkCarry);
        Some(())
    }

    /// Erases each write of M0 that repeats the previous one in its block.
    pub(super) fn erase_repeated_m0_writes(&mut self) {
        for block in self.function.block_ids() {
            let mut held = None;
            for index in 0..self.function[block].instrs.len() {
                let at = InstrRef { block, index };
                let instr = &self.function[at];
                let kills = instr
                    .uses()
                    .any(|read| read.is_kill() && read.reg == PhysReg::M0.into());
                if !kills
                    && !instr.is(OpFlags::CALL | OpFlags::UNKNOWN)
                    && !writes(instr, PhysReg::M0)
                {
                    continue;
                }
                let value = self.m0_value(instr);
                if value.is_some() && value == held {
                    self.erase(at);
                    self.hit(FoldPath::RepeatedM0);
                } else {
                    held = value;
                }
            }
        }
    }

    /// What a plain move puts in M0: a constant, or else a piece of an SGPR.
    fn m0_value(&self, instr: &Instr) -> Option<Result<u32, Piece>> {
        let result = instr.operands.first()?.as_reg()?;
        if !is_move(instr) || instr.bundled || result.reg != PhysReg::M0.into() || result.is_dead()
        {
            return None;
        }
        let source = instr.operands.get(1)?;
        if let Some(bits) = self.constant(source) {
            return Some(Ok(bits as u32));
        }
        let read = source
            .as_reg()
            .filter(|read| !read.is_undef() && !self.function.is_vector(read.reg))?;
        self.piece(read).map(Err)
    }
}
