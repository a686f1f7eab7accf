//! Describes an instruction so that registers, constants, widths and the subtarget do not count.

use std::collections::BTreeSet;

use laneproof_mir::{Function, Instr, OpFlags, OpName, Operand, PhysReg, Reg, SpillKind, op};

use crate::generate::{Group, result_type, stem};

/// `SISrcMods::SEXT`.
const SEXT: i64 = 1 << 4;

/// What an instruction does, coarsely.
pub(super) fn kind(instr: &Instr) -> String {
    let opcode = instr.opcode;
    let word = match (Group::of(opcode), stem(opcode)) {
        _ if opcode
            .spill()
            .is_some_and(|spill| spill.kind == SpillKind::Scalar) =>
        {
            return "sgpr spill".to_owned();
        }
        _ if opcode.spill().is_some() => return "vector spill".to_owned(),
        _ if instr.is(OpFlags::CALL) => return "call".to_owned(),
        _ if instr.is(OpFlags::RETURN) => return "return".to_owned(),
        _ if instr.is(OpFlags::BRANCH) => return "branch".to_owned(),
        _ if opcode == op::COPY => return "copy".to_owned(),
        _ if instr.is(OpFlags::SDWA) => return "sdwa".to_owned(),
        _ if instr.is(OpFlags::DPP) => return "dpp".to_owned(),
        (Group::Memory, _) => {
            return if instr.is(OpFlags::MAY_STORE) {
                "store"
            } else {
                "load"
            }
            .to_owned();
        }
        _ if !instr.is(OpFlags::SALU | OpFlags::VALU) => return opcode.stem().to_lowercase(),
        (Group::Bitwise, name @ ("OR" | "AND" | "XOR")) => name.to_lowercase(),
        (
            Group::Float
            | Group::MultiplyAdd
            | Group::Convert
            | Group::Other
            | Group::Integer
            | Group::Shift,
            _,
        ) => if result_type(opcode).contains('F') {
            "float"
        } else {
            "integer"
        }
        .to_owned(),
        (group, _) => format!("{group:?}").to_lowercase(),
    };
    format!(
        "{} {word}",
        if instr.is(OpFlags::SALU) {
            "scalar"
        } else {
            "vector"
        }
    )
}

/// What a vector operation takes its sources for, which is all that decides the meaning of their modifiers.
pub(super) fn source_kind(instr: &Instr) -> &'static str {
    match instr.opcode.stem().rsplit('_').next() {
        Some("F16" | "F32") => "vector float",
        _ => "vector integer",
    }
}

/// What an instruction has besides its opcode and its registers' numbers.
pub(super) fn traits(function: &Function, instr: &Instr) -> BTreeSet<&'static str> {
    let is_set = |name| instr.imm(name).is_some_and(|bits| bits != 0);
    let sources = [OpName::Src0, OpName::Src1, OpName::Src2].map(|name| instr.operand(name));
    let mut explicit = instr.explicit_operands().iter();
    let reads = |test: &dyn Fn(Reg) -> bool| {
        explicit
            .clone()
            .filter_map(Operand::as_reg)
            .any(|reg| reg.is_use() && test(reg.reg))
    };
    let is_exec = |reg: Reg| reg.phys().is_some_and(|reg| reg.overlaps(PhysReg::EXEC));
    let extends_sign = [OpName::Src0Modifiers, OpName::Src1Modifiers]
        .into_iter()
        .any(|name| instr.imm(name).is_some_and(|bits| bits & SEXT != 0));
    let traits = [
        ("clamp", is_set(OpName::Clamp)),
        ("omod", is_set(OpName::Omod)),
        ("sext", instr.is(OpFlags::SDWA) && extends_sign),
        (
            "constant",
            sources
                .iter()
                .flatten()
                .any(|source| source.as_imm().is_some()),
        ),
        ("subregister", instr.uses().any(|used| used.sub.is_some())),
        ("exec", reads(&is_exec)),
        (
            "sgpr",
            instr.is(OpFlags::VALU) && reads(&|reg| !function.is_vector(reg)),
        ),
        (
            "frame index",
            explicit.any(|operand| operand.as_frame_index().is_some()),
        ),
    ];
    traits
        .into_iter()
        .filter_map(|(word, holds)| holds.then_some(word))
        .collect()
}
