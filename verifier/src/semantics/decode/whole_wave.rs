//! Whole-wave code before it has its EXEC changes.
//!
//! Until `si-wqm` runs, `STRICT_WWM` only marks a value. All that feeds it will run in every lane,
//! back to the `V_SET_INACTIVE` that gives the inactive lanes their values.

use laneproof_mir::{Function, Instr, InstrRef, Operand, Reg, RegOperand, VirtReg, op};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Decoded, Decoder};
use crate::program::{Dest, Lanes, Source, Taint};
use crate::semantics::integer::IntOp;
use crate::semantics::lane::LaneOp;

/// The operands of `V_SET_INACTIVE_B32`. Each value follows its modifiers.
const ACTIVE: usize = 2;
const INACTIVE: usize = 4;
const MASK: usize = 5;

/// The instructions that feed a `STRICT_WWM`. The def of a piece that is not read feeds nothing.
pub(super) fn slice(function: &Function) -> FxHashSet<InstrRef> {
    let piece = |operand: &RegOperand| {
        Some((
            operand.reg.virt()?,
            operand.sub.map_or(u64::MAX, |sub| sub.mask()),
        ))
    };
    let marks = function
        .instrs()
        .filter(|(_, instr)| instr.opcode == op::STRICT_WWM);
    let mut wanted: Vec<(VirtReg, u64)> = marks
        .flat_map(|(_, instr)| instr.uses())
        .filter_map(piece)
        .collect();
    let mut slice = FxHashSet::default();
    if wanted.is_empty() {
        return slice;
    }
    let mut defs: FxHashMap<VirtReg, Vec<(InstrRef, u64)>> = FxHashMap::default();
    for (at, instr) in function.instrs() {
        instr
            .defs()
            .filter_map(piece)
            .for_each(|(reg, written)| defs.entry(reg).or_default().push((at, written)));
    }
    let mut asked = FxHashSet::default();
    while let Some((reg, read)) = wanted.pop() {
        let Some(defs) = defs.get_mut(&reg).filter(|_| asked.insert((reg, read))) else {
            continue;
        };
        for (at, _) in defs.extract_if(.., |(_, written)| *written & read != 0) {
            let instr = &function[at];
            if instr.opcode == op::V_SET_INACTIVE_B32 {
                let inactive = instr.operands.get(INACTIVE).and_then(Operand::as_reg);
                wanted.extend(inactive.and_then(piece));
            } else if slice.insert(at) {
                wanted.extend(instr.uses().filter_map(piece));
            }
        }
    }
    slice
}

/// The registers whose lanes hold spilled SGPRs, where nothing else may tell. Releases before 20 do not flag the virtual ones.
pub(super) fn lane_holders(function: &Function, with_physical: bool) -> FxHashSet<Reg> {
    let spills = function
        .instrs()
        .filter(|(_, instr)| instr.opcode == op::SI_SPILL_S32_TO_VGPR);
    let holders = spills.filter_map(|(_, instr)| Some(instr.defs().next()?.reg));
    holders
        .filter(|reg| match reg {
            Reg::Virt(_) => function.info.has_spilled_sgprs,
            Reg::Phys(_) => with_physical,
        })
        .collect()
}

impl Decoder<'_> {
    /// Whether an `undef` operand is the EXEC that was saved on entering whole-wave mode. `si-wqm` makes that the mask
    /// of `V_SET_INACTIVE`, and leaves the flag on it to the end.
    pub(super) fn is_saved_exec(&self, index: usize) -> bool {
        let Some(mask) = self
            .instr()
            .operands
            .get(index)
            .and_then(Operand::as_reg)
            .filter(|mask| mask.is_undef())
        else {
            return false;
        };
        let saves = |instr: &&Instr| {
            matches!(
                instr.opcode,
                op::ENTER_STRICT_WWM | op::S_OR_SAVEEXEC_B32 | op::S_OR_SAVEEXEC_B64
            )
        };
        let saved = self
            .earlier()
            .iter()
            .rfind(saves)
            .and_then(|instr| instr.defs().next());
        saved.is_some_and(|saved| {
            saved.reg == mask.reg
                && self.function.operand_size(saved) == u32::from(self.mask_units())
        })
    }

    /// Inside whole-wave mode the mask operand holds the EXEC from outside. Before that it is undefined.
    pub(super) fn set_inactive(&mut self) -> Decoded {
        let to = self.def_as(0, 2, true)?;
        let (active, inactive) = (self.source(ACTIVE, 2)?, self.source(INACTIVE, 2)?);
        let modifiers = [
            self.immediate(ACTIVE - 1)? as u8,
            self.immediate(INACTIVE - 1)? as u8,
        ];
        let switch = self
            .earlier()
            .iter()
            .rfind(|instr| matches!(instr.opcode, op::ENTER_STRICT_WWM | op::EXIT_STRICT_WWM));
        if switch.is_some_and(|switch| switch.opcode == op::ENTER_STRICT_WWM) {
            let mask = match self.is_saved_exec(MASK) {
                true => Source::Reg(self.place(self.register(MASK)?)?),
                false => self.scalar(MASK, self.mask_units())?,
            };
            let mask = Source::LaneBit(self.in_place(mask));
            let mut select = LaneOp::from(IntOp::Select);
            select.modify_argument(1, modifiers[0]);
            select.modify_argument(2, modifiers[1]);
            self.compute(
                select,
                &[mask, active, inactive],
                &[Dest::Reg(to)],
                Taint::Select,
            );
            return Ok(());
        }
        for (value, modifiers, lanes) in [
            (active, modifiers[0], Lanes::Active),
            (inactive, modifiers[1], Lanes::Inactive),
        ] {
            let mut copy = LaneOp::from(IntOp::Identity);
            copy.modify_argument(0, modifiers);
            self.lanes = lanes;
            self.apply(copy, &[value], &[Dest::Reg(to)], Taint::Strict);
        }
        self.lanes = Lanes::All;
        Ok(())
    }
}
