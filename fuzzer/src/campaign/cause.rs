//! Names the bug behind a reduced failure.
//!
//! In a reduced function, whatever the pass changed takes part in the bug, so the kinds of instruction
//! that came and went name it. Registers, constants, widths and the subtarget are left out. Where several
//! things could be said, only the rarest is, since the others are mostly there to set the scene.

use std::collections::{BTreeMap, BTreeSet};

use laneproof_mir::{
    Bank, CallingConv, Function, Instr, OpFlags, OpName, Opcode, PhysReg, RegOperand, Release,
    ValueType, op,
};
use laneproof_verifier::{Fault, Refutation};

use super::oracle::Trial;
use super::symptom::{Fingerprint, Victim, is_full, refutation, stage};
use crate::generate::{Group, result_type, stem};
use laneproof_driver::check::Config;

/// What an opcode does, coarsely.
fn kind(opcode: Opcode) -> String {
    match (Group::of(opcode), stem(opcode)) {
        (Group::Bitwise, "OR") => "or".to_owned(),
        (Group::Float, "MAX") => "clamp".to_owned(),
        (Group::Float, _) => "output modifier".to_owned(),
        (group, _) => format!("{group:?}").to_lowercase(),
    }
}

fn is_plumbing(opcode: Opcode) -> bool {
    Group::of(opcode) == Group::Move
        || opcode.is(OpFlags::TERMINATOR)
        || matches!(
            opcode,
            op::COPY | op::REG_SEQUENCE | op::PHI | op::IMPLICIT_DEF | op::S_NOP
        )
}

/// The last operation that the pass removed or replaced; the earlier ones feed it. To commute one is not to replace it.
fn replaced(input: &Function, output: &Function) -> Option<Opcode> {
    let upright = |opcode: Opcode| opcode.commuted().map_or(opcode, |other| other.min(opcode));
    let mut counts = BTreeMap::<Opcode, i32>::new();
    for (function, step) in [(input, 1), (output, -1)] {
        for (_, instr) in function
            .instrs()
            .filter(|(_, instr)| !is_plumbing(instr.opcode))
        {
            *counts.entry(upright(instr.opcode)).or_default() += step;
        }
    }
    let opcodes = input.instrs().map(|(_, instr)| instr.opcode);
    opcodes
        .filter(|&opcode| counts.get(&upright(opcode)).is_some_and(|&count| count > 0))
        .last()
}

/// What is unusual about the float operations of a function.
fn float_setting(input: &Function) -> &'static str {
    let operations = input
        .instrs()
        .map(|(_, instr)| instr)
        .filter(|instr| !is_plumbing(instr.opcode));
    let types: BTreeSet<_> = operations.map(|instr| result_type(instr.opcode)).collect();
    let is_lopsided = |instr: &Instr| {
        let signs = |name| instr.imm(name).map(|bits| bits & 3);
        stem(instr.opcode).ends_with("MAX")
            && signs(OpName::Src0Modifiers) != signs(OpName::Src1Modifiers)
    };
    if has(input, is_lopsided) {
        ", source modifier"
    } else if types.iter().any(|ty| !ty.contains('F')) {
        ", integer result"
    } else if types.len() > 1 {
        ", mixed types"
    } else {
        ""
    }
}

fn has(function: &Function, test: impl Fn(&Instr) -> bool) -> bool {
    function.instrs().any(|(_, instr)| test(instr))
}

fn has_loop(function: &Function) -> bool {
    function
        .block_ids()
        .any(|block| function[block].successors.iter().any(|&next| next <= block))
}

/// Where a pass only moved operands: the first of the rarer things that the input needs.
/// For a broken rule, the rule says most of it.
fn setting(input: &Function, output: &Function, refutation: &Refutation) -> &'static str {
    let constants = |function: &Function, test: fn(ValueType) -> bool| {
        let operands = function
            .instrs()
            .filter(|(_, instr)| !is_plumbing(instr.opcode));
        let operands = operands.flat_map(|(_, instr)| instr.opcode.operands().zip(&instr.operands));
        operands
            .filter(|(info, operand)| {
                operand.as_imm().is_some() && info.ty.value_type().is_some_and(test)
            })
            .count()
    };
    let folded = |test| constants(output, test) > constants(input, test);
    let is_agpr = |reg: &RegOperand| {
        reg.reg
            .virt()
            .and_then(|reg| input.class(reg))
            .is_some_and(|class| class.has_bank(Bank::Agpr))
    };
    let copies_itself = |instr: &Instr| {
        let mut regs = instr.regs().map(|operand| (operand.reg, operand.sub));
        instr.opcode == op::COPY && regs.next() == regs.next()
    };
    let settings = [
        (has(input, copies_itself), "identity copy"),
        (
            has(input, |instr| {
                instr.defs().any(|def| def.reg == PhysReg::M0.into())
            }),
            "m0",
        ),
        (
            has(input, |instr| instr.opcode == op::PHI)
                && has(input, |instr| instr.regs().any(is_agpr)),
            "agpr phi",
        ),
        (has_loop(input), "loop"),
        (
            has(input, |instr| {
                instr.defs().any(|def| {
                    def.reg
                        .phys()
                        .is_some_and(|reg| reg.overlaps(PhysReg::EXEC))
                })
            }),
            "exec",
        ),
        (has(input, |instr| instr.opcode == op::PHI), "phi"),
        (
            has(input, |instr| {
                instr
                    .operands
                    .iter()
                    .any(|operand| operand.as_frame_index().is_some())
            }),
            "frame index",
        ),
        (
            has(input, |instr| Group::of(instr.opcode) == Group::Matrix),
            "matrix",
        ),
        (
            has(input, |instr| {
                instr.regs().any(|reg| input.operand_size(reg) == 1)
            }),
            "16-bit register",
        ),
        (folded(|ty| ty.bits() == 64), "64-bit constant"),
        (has(input, |instr| instr.regs().any(is_agpr)), "agpr"),
        (
            has(input, |instr| instr.opcode == op::REG_SEQUENCE),
            "sequence",
        ),
        (
            has(input, |instr| instr.uses().any(|reg| reg.sub.is_some())),
            "sub-register",
        ),
        (folded(|ty| ty.bits() == 16), "16-bit constant"),
        (
            folded(|ty| !matches!(ty, ValueType::I32 | ValueType::F32)),
            "packed constant",
        ),
        (
            has(input, |instr| instr.opcode == op::V_MOV_B64_PSEUDO),
            "64-bit move",
        ),
    ];
    settings
        .into_iter()
        .find(|&(holds, word)| {
            holds
                && match refutation {
                    Refutation::Value(_) => true,
                    Refutation::Illegal(_) => word.starts_with("agpr"),
                    Refutation::Annotation(_) => word == "agpr phi",
                    Refutation::Wait(_) | Refutation::Hazard(_) => false,
                }
        })
        .map_or("operand", |(_, word)| word)
}

/// What the spill passes have to lower, the most intricate first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Lowered {
    WholeWaveSpill,
    SgprSpill,
    ScalarAdd,
    ScalarMove,
    Scalar,
    VectorAdd,
    Vector,
    VectorSpill,
    Memory,
    Call,
}

impl Lowered {
    fn of(instr: &Instr) -> Option<Self> {
        let name = instr.opcode.name();
        let mut operands = instr.operands.iter();
        Some(match Group::of(instr.opcode) {
            _ if instr.is(OpFlags::CALL) => Self::Call,
            _ if !operands.any(|operand| operand.as_frame_index().is_some()) => return None,
            _ if name.starts_with("SI_SPILL_S") => Self::SgprSpill,
            _ if name.starts_with("SI_SPILL_WWM") => Self::WholeWaveSpill,
            _ if name.starts_with("SI_SPILL_") => Self::VectorSpill,
            Group::Memory => Self::Memory,
            Group::Move if instr.is(OpFlags::SALU) => Self::ScalarMove,
            _ if instr.opcode == op::S_ADD_I32 => Self::ScalarAdd,
            _ if instr.is(OpFlags::SALU) => Self::Scalar,
            _ if matches!(stem(instr.opcode), "ADD" | "ADD_CO") => Self::VectorAdd,
            _ => Self::Vector,
        })
    }

    fn name(self) -> &'static str {
        match self {
            Self::WholeWaveSpill => "whole-wave spill",
            Self::SgprSpill => "sgpr spill",
            Self::ScalarAdd => "scalar add to an address",
            Self::ScalarMove => "scalar move of an address",
            Self::Scalar => "scalar address",
            Self::VectorAdd => "vector add to an address",
            Self::Vector => "vector address",
            Self::VectorSpill => "vector spill",
            Self::Memory => "memory address",
            Self::Call => "call",
        }
    }
}

/// Whether a false flag is on a callee-saved register that the input receives.
fn kills_argument(input: &Function, output: &Function, fault: &Fault) -> bool {
    let flagged = || output[fault.at?].operands.get(fault.operand?)?.as_reg();
    let killed = flagged().filter(|operand| operand.is_kill());
    killed
        .and_then(|operand| operand.reg.phys())
        .is_some_and(|reg| {
            let mut received = input.blocks.iter().take(1).flat_map(|entry| &entry.liveins);
            input.callee_saved(Release::LATEST).overlaps(reg)
                && received.any(|live| live.reg.overlaps(reg))
                && !has(input, |instr| {
                    instr
                        .uses()
                        .any(|read| read.is_kill() && read.reg == reg.into())
                })
        })
}

/// What the spill passes had to lower, and for a wrong value, what was lost or what they were short of.
fn frame_setting(input: &Function, output: &Function, refutation: &Refutation) -> String {
    let rarest = input
        .instrs()
        .filter_map(|(_, instr)| Lowered::of(instr))
        .min();
    let lowered = rarest.map_or("prologue", Lowered::name);
    let victim = match refutation {
        Refutation::Value(difference) => Victim::of(input, difference),
        Refutation::Annotation(fault) if kills_argument(input, output, fault) => {
            return "callee-saved register".to_owned();
        }
        Refutation::Annotation(_)
        | Refutation::Illegal(_)
        | Refutation::Wait(_)
        | Refutation::Hazard(_) => return lowered.to_owned(),
    };
    let reads_scc = |instr: &Instr| instr.uses().any(|reg| reg.reg == PhysReg::SCC.into());
    let clamps = |instr: &Instr| instr.imm(OpName::Clamp) == Some(1);
    let is_scalar = (Some(Lowered::SgprSpill)..=Some(Lowered::Scalar)).contains(&rarest);
    let frame = [input.info.stack_ptr_offset_reg, input.info.frame_offset_reg];
    let scales_base = |instr: &Instr| {
        let mut defs = instr.defs().filter_map(|def| def.reg.phys());
        instr.opcode == op::S_LSHR_B32 && defs.any(|def| frame.contains(&def))
    };
    // Nearly every SGPR of the graphics convention is callee-saved.
    let lacks_sgprs = is_full(input, Bank::Sgpr) || input.calling_conv == CallingConv::Gfx;
    let circumstance = match victim {
        Victim::StackPointer if has(output, scales_base) => "formed in the frame register",
        Victim::StackPointer => return "stack pointer".to_owned(),
        Victim::FramePointer => return "frame pointer".to_owned(),
        Victim::CalleeSaved => return "callee-saved register".to_owned(),
        _ if rarest == Some(Lowered::SgprSpill) && is_full(input, Bank::Vgpr) => "no free vgpr",
        // Nothing but these two spills changes EXEC in the body.
        Victim::InactiveLanes if rarest.is_none_or(|rarest| rarest > Lowered::SgprSpill) => {
            return "prologue, inactive lanes".to_owned();
        }
        Victim::InactiveLanes => "inactive lanes",
        Victim::Scc => "live scc",
        Victim::Operand if rarest == Some(Lowered::VectorAdd) && has(input, clamps) => "clamp",
        Victim::Operand if !is_scalar => return lowered.to_owned(),
        Victim::Operand if has(output, scales_base) => "formed in the frame register",
        Victim::Operand if rarest == Some(Lowered::ScalarAdd) && has(input, reads_scc) => {
            "live scc"
        }
        Victim::Operand if lacks_sgprs && has(input, reads_scc) => "no free sgpr, live scc",
        Victim::Operand if lacks_sgprs => "no free sgpr",
        Victim::Operand if has(input, reads_scc) => "live scc",
        Victim::Operand => return lowered.to_owned(),
    };
    format!("{lowered}, {circumstance}")
}

/// The name of the bug behind a reduced failure. A crash is named by its message alone.
pub(crate) fn cause(trial: &Trial, config: &Config) -> String {
    let (stage, fingerprint) = (stage(config), Fingerprint::of(trial));
    let Some((output, refutation)) = refutation(trial) else {
        return fingerprint.to_string();
    };
    let (input, is_value) = (&trial.input, refutation.kind() == "value");
    let detail = match replaced(input, output) {
        _ if stage == "spill" => frame_setting(input, output, refutation),
        _ if stage == "branch-relaxation" => "long branch".to_owned(),
        Some(opcode) if is_value && Group::of(opcode) == Group::Float => {
            kind(opcode) + float_setting(input)
        }
        Some(opcode) if !is_value && Group::of(opcode) == Group::Bitwise => "bitwise".to_owned(),
        Some(opcode) => kind(opcode),
        None => setting(input, output, refutation).to_owned(),
    };
    format!("{stage}: {fingerprint}: {detail}")
}
