//! Register operands: bank, width, alignment, ties and early clobbers.

use super::Check;
use crate::{Bank, OpFlags, OpName, Operand, PhysReg, Reg, RegClass, RegOperand, op};

const BANKS: [Bank; 3] = [Bank::Sgpr, Bank::Vgpr, Bank::Agpr];

/// The alignment in dwords of an SGPR tuple of so many units.
fn sgpr_alignment(size: u32) -> u32 {
    size.div_ceil(2).next_power_of_two().min(4)
}

impl Check<'_> {
    pub(super) fn registers(&mut self) {
        let instr = self.instr;
        for (index, operand) in instr.operands.iter().enumerate() {
            let Some(operand) = operand.as_reg().filter(|operand| !operand.is_implicit()) else {
                continue;
            };
            let class = instr
                .opcode
                .operand(index)
                .and_then(|info| info.class(self.subtarget));
            if let Some((rule, problem)) =
                self.exists(operand).or_else(|| self.suits(operand, class?))
            {
                self.report_operand(rule, index, problem);
            }
            self.constraints(index, operand);
        }
        match instr.opcode {
            op::COPY | op::WWM_COPY | op::PHI | op::REG_SEQUENCE => self.copies(),
            _ if instr.is(OpFlags::DS | OpFlags::FLAT) => self.data_banks(),
            _ => {}
        }
    }

    /// Whether the register may be in this bank; all scalar registers count as SGPRs.
    fn may_be_in(&self, reg: Reg, bank: Bank) -> bool {
        match reg {
            Reg::Phys(reg) => reg.bank() == bank || (bank == Bank::Sgpr && !reg.is_vector()),
            Reg::Virt(reg) => self
                .function
                .class(reg)
                .is_some_and(|class| class.has_bank(bank)),
        }
    }

    /// The fault of naming something that is no register of this subtarget.
    fn exists(&self, operand: &RegOperand) -> Option<(&'static str, String)> {
        let subtarget = self.subtarget;
        let (bank, first, size) = match (operand.reg, operand.sub) {
            (Reg::Phys(reg), _) => (reg.bank(), reg.index(), reg.size()),
            (reg, Some(sub)) if !self.function.is_vector(reg) => {
                (Bank::Sgpr, sub.offset() / 2, sub.size())
            }
            _ => return None,
        };
        let count = match bank {
            Bank::Sgpr => subtarget.addressable_sgprs(),
            Bank::Vgpr => subtarget.addressable_vgprs(),
            Bank::Agpr if !subtarget.has_agprs() => 0,
            _ => bank.capacity(),
        };
        if first + size.div_ceil(2) > count {
            return Some((
                "register-range",
                format!("does not exist on {}", subtarget.cpu()),
            ));
        }
        let needed = if bank == Bank::Sgpr {
            sgpr_alignment(size)
        } else {
            1
        };
        (first % needed != 0).then(|| {
            (
                "register-alignment",
                format!("must start at a multiple of {needed} registers"),
            )
        })
    }

    /// The fault of a register that does not suit the class of its position.
    fn suits(&self, operand: &RegOperand, class: RegClass) -> Option<(&'static str, String)> {
        let (size, is_vector) = (
            self.function.operand_size(operand),
            self.function.is_vector(operand.reg),
        );
        if BANKS.iter().any(|&bank| {
            self.may_be_in(operand.reg, bank) && !class.has_bank(bank) && !self.lacks(operand, bank)
        }) && size > 0
        {
            return Some((
                "register-bank",
                format!("is in a bank that this operand ({class}) does not take"),
            ));
        }
        // The constant registers have had other widths in other releases, and a whole SGPR may stand for its low half.
        let any_width = operand.reg.phys().is_some_and(|reg| {
            reg == PhysReg::NONE
                || reg.first_unit() >= PhysReg::SGPR_NULL.first_unit() && !reg.is_vector()
        });
        if size != class.size() && !any_width && !(class.size() == 1 && size == 2 && !is_vector) {
            return Some((
                "register-width",
                format!(
                    "has {} bits, and this operand ({class}) takes {}",
                    16 * size,
                    class.bits()
                ),
            ));
        }
        if !is_vector {
            return None;
        }
        let (first, spacing) = match operand.reg {
            Reg::Phys(reg) => (reg.index(), 2),
            Reg::Virt(reg) => (
                operand.sub.map_or(0, |sub| sub.offset() / 2),
                self.function.class(reg)?.alignment(),
            ),
        };
        if class.alignment() == 2 && (first % 2 != 0 || spacing < 2) {
            return Some((
                "register-alignment",
                "must start at an even register".to_owned(),
            ));
        }
        let is_outside = operand.reg.phys().is_some_and(|reg| !class.contains(reg));
        is_outside.then(|| {
            (
                "register-range",
                format!("is beyond the registers that this operand ({class}) reaches"),
            )
        })
    }

    /// Whether a class that spans both vector banks can only get VGPRs here.
    fn lacks(&self, operand: &RegOperand, bank: Bank) -> bool {
        bank == Bank::Agpr && !self.subtarget.has_agprs() && self.may_be_in(operand.reg, Bank::Vgpr)
    }

    fn constraints(&mut self, index: usize, operand: &RegOperand) {
        let (instr, Some(reg)) = (self.instr, operand.reg.phys()) else {
            return;
        };
        if let Some(def) = instr
            .tied_def(index)
            .and_then(|def| instr.operands.get(def)?.as_phys())
            .filter(|def| *def != reg)
        {
            self.report_operand(
                "tied-operand",
                index,
                format!("is tied to {def}, and must be the same register"),
            );
        }
        if operand.is_def()
            && (operand.is_early_clobber()
                || instr
                    .opcode
                    .operand(index)
                    .is_some_and(|info| info.early_clobber))
        {
            let mut uses = instr
                .explicit_operands()
                .iter()
                .enumerate()
                .filter(|(at, _)| instr.tied_def(*at) != Some(index));
            // A source that only overlaps may be a tuple whose shared part is undefined.
            let overlaps = |other: &RegOperand| {
                other.is_use()
                    && !other.is_undef()
                    && other.reg.phys().is_some_and(|other| reg.contains(other))
            };
            if !instr.is(OpFlags::MAI | OpFlags::WMMA)
                && uses.any(|(_, other)| other.as_reg().is_some_and(overlaps))
            {
                self.report_operand(
                    "early-clobber",
                    index,
                    "is written before the sources are read, and overlaps one",
                );
            }
        }
    }

    /// COPY and its kin move bits without changing their number, and cannot make a vector value uniform.
    fn copies(&mut self) {
        let (instr, function) = (self.instr, self.function);
        let Some(result) = instr.operands.first().and_then(Operand::as_reg) else {
            return;
        };
        let is_condition = |operand: &RegOperand| match operand.reg {
            Reg::Phys(reg) => [PhysReg::SCC, PhysReg::NONE].contains(&reg),
            Reg::Virt(reg) => function.class(reg).is_none_or(|class| class.bits() == 1),
        };
        let explicit = instr.explicit_operands();
        for (index, source) in explicit.iter().enumerate().skip(1) {
            let Some(source) = source
                .as_reg()
                .filter(|source| !is_condition(source) && !is_condition(result))
            else {
                continue;
            };
            let piece = explicit.get(index + 1).and_then(Operand::as_sub_reg_index);
            let (given, wanted) = (
                function.operand_size(source),
                piece.map_or(function.operand_size(result), |piece| piece.size()),
            );
            if function.is_vector(source.reg)
                && !function.is_vector(result.reg)
                && !source.is_undef()
            {
                self.report_operand(
                    "vector-to-scalar-copy",
                    index,
                    "is a vector register, and cannot be copied to a scalar one",
                );
            } else if given != wanted && given.max(wanted) > 2 {
                self.report_operand(
                    "register-width",
                    index,
                    format!(
                        "has {} bits, and its destination {}",
                        16 * given,
                        16 * wanted
                    ),
                );
            }
        }
    }

    /// One bit of the encoding selects AGPRs for the result and the data together.
    fn data_banks(&mut self) {
        let names = [OpName::Vdst, OpName::Vdata, OpName::Data0, OpName::Data1];
        let regs = names.map(|name| self.instr.reg(name).map(|operand| operand.reg));
        let never_in = |bank| regs.iter().flatten().any(|&reg| !self.may_be_in(reg, bank));
        if self.subtarget.has_agprs() && never_in(Bank::Vgpr) && never_in(Bank::Agpr) {
            self.report(
                "register-bank",
                "the result and the data must be all VGPRs or all AGPRs".to_owned(),
            );
        }
    }
}
