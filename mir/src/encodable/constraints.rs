//! Ties and early clobbers: which operands must share a register, and which must not.

use super::Check;
use crate::{Features, Function, Instr, OpFlags, OpName, RegOperand, Subtarget, op};

/// The units of its register that an operand names.
fn units(operand: &RegOperand) -> std::ops::Range<usize> {
    match (operand.reg.phys(), operand.sub) {
        (Some(reg), _) => reg.unit_range(),
        (None, Some(sub)) => sub.units().start as usize..sub.units().end as usize,
        (None, None) => 0..usize::MAX,
    }
}

#[doc(hidden)]
impl Instr {
    /// Each use that is tied to a def in another register, with that def.
    pub fn broken_ties(&self) -> Vec<(usize, &RegOperand, &RegOperand)> {
        let (mut broken, assembly) = (Vec::new(), self.assembly_constraints());
        for (index, operand) in self.operands.iter().enumerate() {
            let by_flag = || assembly.iter().find(|(at, ..)| *at == index)?.2.tied_to;
            if let Some(used) = operand.as_reg()
                && let Some(def) = self.tied_def(index).or_else(by_flag)
                && let Some(def) = self.operands.get(def).and_then(|def| def.as_reg())
                && (used.reg, used.sub) != (def.reg, def.sub)
            {
                broken.push((index, used, def));
            }
        }
        broken
    }

    /// Whether the operand at `index` is written before the sources are read, by its flag or by the opcode.
    pub fn writes_early(&self, index: usize, subtarget: &Subtarget) -> bool {
        let forwards_early = subtarget.has(Features::MAD_INTRA_FWD_BUG)
            && matches!(self.opcode, op::V_MAD_U64_U32_e64 | op::V_MAD_I64_I32_e64);
        (self.operands[index].as_reg()).is_some_and(|reg| reg.is_early_clobber())
            || (self.opcode.operand(index)).is_some_and(|info| info.early_clobber)
            || forwards_early && index == 0
    }

    /// Each def that is written before the sources are read, with a source that it overlaps.
    pub fn clobbered_sources(&self, function: &Function) -> Vec<(usize, &RegOperand, &RegOperand)> {
        let (mut found, assembly) = (Vec::new(), self.assembly_constraints());
        let constraint = |index| assembly.iter().find(|(at, ..)| *at == index).map(|c| c.2);
        let regs = || {
            let all = self.operands.iter().enumerate();
            all.filter_map(|(index, operand)| Some((index, operand.as_reg()?)))
                .filter(|&(index, reg)| !reg.is_implicit() || constraint(index).is_some())
        };
        for (index, def) in regs().filter(|(_, reg)| reg.is_def()) {
            let is_early = self.writes_early(index, &function.subtarget)
                || constraint(index).is_some_and(|own| own.is_early_clobber);
            let is_fixed = |index| constraint(index).is_some_and(|own| own.is_fixed);
            let overlaps = |&(at, used): &(usize, &RegOperand)| {
                let (ours, theirs) = (units(def), units(used));
                // A matrix instruction may accumulate in place, and assembly may choose both registers itself.
                let is_allowed = self.tied_def(at) == Some(index)
                    || constraint(at).is_some_and(|own| own.tied_to == Some(index))
                    || is_fixed(index) && is_fixed(at)
                    || self.is(OpFlags::MAI | OpFlags::WMMA)
                        && self.opcode.operand_index(OpName::Src2) == Some(at)
                        && ours == theirs;
                used.is_use()
                    && !used.is_undef()
                    && def.reg.virt() == used.reg.virt()
                    && ours.start.max(theirs.start) < ours.end.min(theirs.end)
                    && !is_allowed
            };
            if is_early {
                found.extend(regs().filter(overlaps).map(|(_, used)| (index, def, used)));
            }
        }
        found
    }
}

impl Check<'_> {
    /// The ties of virtual registers hold only from some stage on, so they are left to the caller.
    pub(super) fn constraints(&mut self) {
        let (instr, function) = (self.instr, self.function);
        for (index, used, def) in instr.broken_ties() {
            if let (Some(_), Some(def)) = (used.reg.phys(), def.reg.phys()) {
                let problem = format!("is tied to {def}, and must be the same register");
                self.report_operand("tied-operand", index, problem);
            }
        }
        // A source that only overlaps may be a tuple whose shared part is undefined. Its values will tell.
        for (index, def, used) in instr.clobbered_sources(function) {
            if units(def).start <= units(used).start && units(used).end <= units(def).end {
                let problem = "is written before the sources are read, and overlaps one";
                self.report_operand("early-clobber", index, problem);
            }
        }
        // The allocator reads the operand's flags, and not the constraint.
        for (index, reg, constraint) in instr.assembly_constraints() {
            if reg.reg.virt().is_some() && constraint.is_early_clobber && !reg.is_early_clobber() {
                let problem = "is written before the sources are read, but is not marked so";
                self.report_operand("early-clobber", index, problem);
            }
            if reg.reg.virt().is_some() && constraint.tied_to.is_some() && reg.tied_to.is_none() {
                let problem = "is tied to a result, but is not marked so";
                self.report_operand("tied-operand", index, problem);
            }
        }
    }
}
