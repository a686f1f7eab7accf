//! The differences between releases. Reading turns older syntax into that of LLVM 22, and printing turns it back.

pub(crate) mod keys;
mod operands;

use std::borrow::Cow;

use crate::{
    Bank, CallingConv, Features, Function, Instr, Operand, PhysReg, Reg, RegClass, RegMask,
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

/// The names of register masks up to LLVM 14, and since.
const OLD_MASKS: [(&str, &str); 7] = [
    ("csr_amdgpu_highregs", "csr_amdgpu"),
    ("csr_amdgpu_highregs_with_agprs", "csr_amdgpu_gfx90ainsts"),
    (
        "csr_amdgpu_si_gfx_with_agprs",
        "csr_amdgpu_si_gfx_gfx90ainsts",
    ),
    ("csr_amdgpu_allvgprs", "amdgpu_allvgprs"),
    ("csr_amdgpu_allagprs", "amdgpu_allagprs"),
    ("csr_amdgpu_allvectorregs", "amdgpu_allvectorregs"),
    (
        "csr_amdgpu_allallocatablesregs",
        "amdgpu_allallocatablesregs",
    ),
];

fn rename_masks(instr: &mut Instr, renames: [(&str, &str); OLD_MASKS.len()]) {
    for operand in &mut instr.operands {
        if let Operand::RegMask(mask) = operand
            && let RegMask::Named(name) = &**mask
            && let Some((_, to)) = renames.iter().find(|(from, _)| from == name)
        {
            *operand = RegMask::Named((*to).to_owned()).into();
        }
    }
}

/// Brings a function that was just read into the model's shape.
pub(crate) fn upgrade(function: &mut Function, release: Option<Release>) {
    let mut blocks = std::mem::take(&mut function.blocks);
    for instr in blocks.iter_mut().flat_map(|block| &mut block.instrs) {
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
        if release.is_some_and(|release| release.major() < 15) {
            rename_masks(instr, OLD_MASKS);
        }
        operands::upgrade(instr, function, release);
    }
    function.blocks = blocks;
}

/// The instruction as a release reads it. One that the release cannot express keeps its operands.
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
    if release.major() < 15
        && instr
            .operands
            .iter()
            .any(|operand| matches!(operand, Operand::RegMask(_)))
    {
        rename_masks(result.to_mut(), OLD_MASKS.map(|(old, new)| (new, old)));
    }
    let old =
        operands::may_differ(instr.opcode, release).then(|| operands::downgrade(&result, release));
    old.flatten().map_or(result, Cow::Owned)
}

fn has_register(release: Release, reg: PhysReg, subtarget: &Subtarget) -> bool {
    let class = RegClass::for_bank(reg.bank(), reg.bits(), subtarget).filter(|_| reg.size() > 4);
    // Up to LLVM 16 a tuple of three SGPRs started at a multiple of three.
    let is_new_triple = reg.bank() == Bank::Sgpr
        && reg.size() == 6
        && !reg.index().is_multiple_of(3)
        && release.major() < 17;
    class.is_none_or(|class| release.has_class(class)) && !is_new_triple
}

fn lacking_operand(operand: &Operand, function: &Function, release: Release) -> Option<String> {
    match operand {
        Operand::Other(text) if text.contains("<mcsymbol >") => {
            Some("a symbol without a name".to_owned())
        }
        _ if release >= Release::LATEST => None,
        Operand::RegMask(mask)
            if release == Release::OLDEST && mask.to_string().contains("si_gfx") =>
        {
            Some(format!("the mask {mask}"))
        }
        Operand::Reg(operand) => match operand.reg {
            Reg::Phys(reg) => (!has_register(release, reg, &function.subtarget))
                .then(|| format!("the register {reg}")),
            Reg::Virt(reg) => function
                .class(reg)
                .filter(|&class| !release.has_class(class))
                .map(|class| format!("the class {class}")),
        },
        _ => None,
    }
}

/// The first thing in the function that a release lacks.
pub(crate) fn lacking(function: &Function, release: Release) -> Option<String> {
    let (subtarget, info, convention) =
        (&function.subtarget, &function.info, function.calling_conv);
    if !release.has_processor(subtarget) {
        return Some(format!("the processor {}", subtarget.cpu()));
    }
    let features = [
        (
            subtarget.has(Features::ENABLE_FLAT_SCRATCH),
            15,
            "the feature enable-flat-scratch",
        ),
        (!info.wwm_reserved_regs.is_empty(), 15, "wwmReservedRegs"),
        (
            info.is_chain_function || convention.is_chain(),
            18,
            "chain functions",
        ),
        (
            subtarget.has(Features::BLOCK_VGPR_CSR),
            21,
            "the feature block-vgpr-csr",
        ),
        (
            info.is_whole_wave_function || convention == CallingConv::GfxWholeWave,
            22,
            "whole-wave functions",
        ),
    ];
    if let Some((_, _, what)) = features
        .iter()
        .find(|(is_used, first, _)| *is_used && release.major() < *first)
    {
        return Some((*what).to_owned());
    }
    let mut liveins = function.blocks.iter().flat_map(|block| &block.liveins);
    liveins
        .find_map(|livein| lacking_operand(&livein.reg.into(), function, release))
        .or_else(|| {
            function.instrs().find_map(|(_, instr)| {
                if operands::may_differ(instr.opcode, release)
                    && operands::downgrade(instr, release).is_none()
                {
                    return Some(format!("this form of {}", instr.opcode));
                }
                instr
                    .operands
                    .iter()
                    .find_map(|operand| lacking_operand(operand, function, release))
            })
        })
}
