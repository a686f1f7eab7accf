//! Register operands: bank, width and alignment, and the special registers.

use super::Check;
use crate::{
    Bank, Features, Generation, OpFlags, OpName, Operand, PhysReg, Reg, RegClass, RegOperand, op,
};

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
            if let Some(problem) = self.misused_special(operand) {
                self.report_operand("special-register", index, problem);
            }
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

    /// The fault of naming a special register that is no operand on this subtarget, or of writing a read-only one.
    fn misused_special(&self, operand: &RegOperand) -> Option<&'static str> {
        use Generation::{Gfx9, Gfx10, Gfx11};
        let reg = operand
            .reg
            .phys()
            .filter(|reg| reg.bank() != Bank::Sgpr && !reg.is_vector())?;
        let (generation, has) = (self.subtarget.generation(), |feature| {
            self.subtarget.has(feature)
        });
        let among = |all: &[PhysReg]| all.iter().any(|other| other.overlaps(reg));
        let apertures = [
            PhysReg::SRC_SHARED_BASE,
            PhysReg::SRC_SHARED_LIMIT,
            PhysReg::SRC_PRIVATE_BASE,
            PhysReg::SRC_PRIVATE_LIMIT,
        ];
        let (exists, is_writable) = match reg {
            _ if reg.bank() == Bank::Ttmp => (
                generation >= Gfx9 || reg.index() + reg.dword_count() <= 12,
                false,
            ),
            _ if among(&[PhysReg::FLAT_SCR]) => (
                has(Features::FLAT_ADDRESS_SPACE) && generation < Gfx10,
                !has(Features::ARCHITECTED_FLAT_SCRATCH),
            ),
            _ if among(&[PhysReg::XNACK_MASK]) => {
                (has(Features::XNACK_SUPPORT) && generation < Gfx10, false)
            }
            _ if among(&[PhysReg::TBA, PhysReg::TMA]) => (generation < Gfx9, false),
            _ if among(&apertures) => (generation >= Gfx9, false),
            _ if among(&[PhysReg::SRC_FLAT_SCRATCH_BASE]) => (has(Features::GFX1250_INSTS), false),
            _ if reg.is_null() => (generation >= Gfx10, true),
            PhysReg::SRC_POPS_EXITING_WAVE_ID => ((Gfx9..Gfx11).contains(&generation), false),
            PhysReg::SRC_VCCZ | PhysReg::SRC_EXECZ => (generation < Gfx11, false),
            PhysReg::LDS_DIRECT => (generation < Gfx11 && !has(Features::GFX90A_INSTS), false),
            PhysReg::SRC_SCC => (true, false),
            PhysReg::SCC => (
                true,
                !self.instr.is(OpFlags::SALU | OpFlags::VALU | OpFlags::SMRD),
            ),
            PhysReg::MODE | PhysReg::PC_REG | PhysReg::ASYNCCNT | PhysReg::TENSORCNT => {
                (false, false)
            }
            _ => return None,
        };
        if exists {
            (operand.is_def() && !is_writable).then_some("cannot be written by a program")
        } else {
            Some("is no operand on this processor")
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
