//! The differences between releases. Reading turns older syntax into that of LLVM 22, and printing turns it back.

pub(crate) mod keys;

use std::borrow::Cow;

use crate::{
    Function, Instr, OpFlags, OpName, Opcode, Operand, PhysReg, Reg, RegClass, RegFlags,
    RegOperand, Release, SubReg, Subtarget, op,
};

/// Reads the name of a class of any release.
pub(crate) fn class(name: &str, subtarget: &Subtarget) -> Option<RegClass> {
    RegClass::from_name(name).or_else(|| match name {
        "vgpr_lo16" | "vgpr_hi16" => Some(RegClass::VGPR_16),
        "sreg_1" | "sreg_1_xexec" => Some(subtarget.lane_mask_class()),
        _ => None,
    })
}

/// Brings a function that was just read into the model's shape.
pub(crate) fn upgrade(function: &mut Function, release: Option<Release>) {
    let mut blocks = std::mem::take(&mut function.blocks);
    for instr in blocks.iter_mut().flat_map(|block| &mut block.instrs) {
        upgrade_instr(instr, function, release);
    }
    function.blocks = blocks;
}

fn renamed(opcode: Opcode, from: &str, to: &str) -> Option<Opcode> {
    let name = opcode.name();
    name.contains(from)
        .then(|| Opcode::from_name(&name.replace(from, to)))
        .flatten()
}

/// Whether a 32-bit vector register stands where a `_t16` opcode has taken a 16-bit one since LLVM 18.
fn has_fake16_operands(instr: &Instr, function: &Function) -> bool {
    instr
        .opcode
        .operands()
        .zip(&instr.operands)
        .any(|(info, operand)| {
            info.class(&function.subtarget)
                .is_some_and(|class| class.bits() == 16)
                && operand.as_reg().is_some_and(|reg| {
                    function.is_vector(reg.reg) && function.operand_size(reg) == 2
                })
        })
}

fn upgrade_instr(instr: &mut Instr, function: &Function, release: Option<Release>) {
    // llc narrows these when it reads a function.
    if function.subtarget.is_wave32() && instr.opcode != op::INLINEASM {
        for operand in instr
            .regs_mut()
            .filter(|operand| operand.is_implicit() && operand.reg == PhysReg::VCC.into())
        {
            operand.reg = PhysReg::VCC_LO.into();
        }
    }
    if matches!(
        instr.opcode,
        op::REG_SEQUENCE | op::INSERT_SUBREG | op::EXTRACT_SUBREG | op::SUBREG_TO_REG
    ) {
        for operand in instr.operands.iter_mut().skip(2) {
            if let Some(index) = operand.as_imm().and_then(SubReg::from_number) {
                *operand = index.into();
            }
        }
    }
    let (given, expected) = (
        instr.explicit_operands().len(),
        instr.opcode.operands().len(),
    );
    if instr.is(OpFlags::VALU) && release.is_none_or(|release| release.major() < 21) {
        let is_old = || release.is_some_and(|release| release.major() < 18) || given != expected;
        if let Some(fake) = renamed(instr.opcode, "_t16", "_fake16")
            .filter(|_| is_old() || has_fake16_operands(instr, function))
        {
            instr.opcode = fake;
        }
    }
    let expected = instr.opcode.operands().len();
    if given == expected {
        return;
    }
    if let Some(tfe) = tfe_position(instr.opcode)
        .filter(|&tfe| given == expected + 1 && instr.operands[tfe] == Operand::Imm(0))
    {
        instr.operands.remove(tfe);
    } else if instr.opcode == op::V_SET_INACTIVE_B32 && given == 3 {
        let mask = RegOperand::new(function.subtarget.vcc()).with(RegFlags::UNDEF);
        for (index, operand) in [(1, Operand::Imm(0)), (3, Operand::Imm(0)), (5, mask.into())] {
            instr.operands.insert(index, operand);
        }
    } else if let Some(index) = instr
        .opcode
        .operand_index(OpName::OpSel)
        .filter(|&index| given + 1 == expected && index == given)
        && release != Some(Release::LATEST)
    {
        instr.operands.insert(index, Operand::Imm(0));
    }
}

/// Where buffer instructions had a `tfe` operand up to LLVM 15.
fn tfe_position(opcode: Opcode) -> Option<usize> {
    opcode
        .operand_index(OpName::Swz)
        .filter(|_| !opcode.name().contains("_LDS_"))
}

/// The instruction as a release reads it.
pub(crate) fn downgrade<'a>(
    instr: &'a Instr,
    subtarget: &Subtarget,
    release: Release,
) -> Cow<'a, Instr> {
    let mut result = Cow::Borrowed(instr);
    // llc prints `$vcc_lo` in wave32, but insists on `$vcc` when it reads.
    if subtarget.is_wave32() {
        for (index, operand) in instr.operands.iter().enumerate() {
            if let Some(reg) = operand
                .as_reg()
                .filter(|reg| reg.is_implicit() && reg.reg == PhysReg::VCC_LO.into())
                && !instr.is_marker(index)
            {
                result.to_mut().operands[index] = RegOperand {
                    reg: Reg::Phys(PhysReg::VCC),
                    ..*reg
                }
                .into();
            }
        }
    }
    // No release reads back the memory model annotations that it prints.
    if let Some(trailer) = instr
        .trailer
        .as_deref()
        .filter(|trailer| trailer.contains("mmra "))
    {
        let rest: Vec<_> = trailer
            .split(", ")
            .filter(|item| !item.starts_with("mmra "))
            .collect();
        result.to_mut().trailer = (!rest.is_empty()).then(|| rest.join(", ").into());
    }
    let major = release.major();
    if major >= 20 || instr.explicit_operands().len() != instr.opcode.operands().len() {
        return result;
    }
    if let Some(tfe) = tfe_position(instr.opcode).filter(|_| major <= 15) {
        result.to_mut().operands.insert(tfe, Operand::Imm(0));
    }
    if let Some(old) = renamed(instr.opcode, "_fake16", "_t16").filter(|_| major < 18) {
        result.to_mut().opcode = old;
    }
    if instr.opcode == op::V_SET_INACTIVE_B32 {
        let operands = &mut result.to_mut().operands;
        for index in [5, 3, 1] {
            operands.remove(index);
        }
        if !operands
            .iter()
            .any(|operand| operand.as_phys() == Some(PhysReg::SCC))
        {
            operands.push(
                RegOperand::new(PhysReg::SCC)
                    .with(RegFlags::IMPLICIT | RegFlags::DEF | RegFlags::DEAD)
                    .into(),
            );
        }
    }
    result
}
