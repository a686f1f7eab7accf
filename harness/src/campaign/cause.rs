//! Telling failures apart, in three degrees of care.
//!
//! A [`Fingerprint`] is what a reduction must keep. A symptom adds what the verifier pointed at, is
//! cheap, and decides which failures are worth reducing. A cause is read from a reduced failure:
//! there, whatever the pass changed takes part in the bug, so the kinds of instruction that came
//! and went name it. Registers, constants, widths and the subtarget are left out.

use std::collections::{BTreeMap, BTreeSet};

use laneproof_mir::{
    Bank, Function, Instr, InstrRef, OpFlags, OpName, Opcode, PhysReg, RegOperand, UnitSet,
    ValueType, op,
};
use laneproof_verifier::{Discrepancy, Refutation, Verdict};

use super::oracle::Trial;
use crate::check::Config;
use crate::generate::{Group, result_type, stem};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fingerprint(String);

/// A message without its numbers and names.
fn generalized(message: &str) -> String {
    let is_plain =
        |word: &&str| !word.contains(|c: char| c.is_ascii_digit() || "$%@'`_/".contains(c));
    // llc's crashes name the pass, which the cause has already.
    let message = message
        .strip_prefix("llc ")
        .and_then(|rest| {
            Some(
                rest.split_once(": ")
                    .or(rest.split_once(" in ").map(|(how, _)| ("", how)))?
                    .1,
            )
        })
        .unwrap_or(message);
    message
        .split_whitespace()
        .filter(is_plain)
        .take(14)
        .collect::<Vec<_>>()
        .join(" ")
}

impl Fingerprint {
    pub(crate) fn of(trial: &Trial) -> Self {
        Self(match refutation(trial) {
            Some((_, Refutation::Value(_))) => "value".to_owned(),
            Some((_, whole @ (Refutation::Annotation(fault) | Refutation::Illegal(fault)))) => {
                format!("{} {}", whole.kind(), fault.rule)
            }
            None => format!(
                "{} {}",
                trial.verdict(),
                generalized(&trial.reason().unwrap_or_default())
            ),
        })
    }
}

fn refutation(trial: &Trial) -> Option<(&Function, &Refutation)> {
    let (output, report) = trial.result.as_ref().ok()?;
    match &report.verdict {
        Verdict::Refuted(refutation) => Some((output, refutation)),
        _ => None,
    }
}

/// The output's instruction that the verifier blames.
fn culprit(trial: &Trial) -> Option<&Instr> {
    let (output, refutation) = refutation(trial)?;
    let at: InstrRef = match refutation {
        Refutation::Value(difference) => difference.culprit.or(difference.last_writer),
        Refutation::Annotation(fault) | Refutation::Illegal(fault) => fault.at,
    }?;
    output.blocks.get(at.block.index())?.instrs.get(at.index)
}

/// The pass that a failure is filed under. The spill passes count as one, since they often run together.
fn stage(config: &Config) -> &str {
    match config.passes.first().map_or("", String::as_str) {
        "si-lower-sgpr-spills" | "prologepilog" | "branch-relaxation" => "spill",
        pass => pass,
    }
}

pub(crate) fn symptom(trial: &Trial, config: &Config) -> String {
    let mut words = vec![stage(config).to_owned(), Fingerprint::of(trial).0];
    if let Some(instr) = culprit(trial) {
        words.push(format!(
            "{:?} {}",
            Group::of(instr.opcode),
            instr.is(OpFlags::VALU)
        ));
    }
    if let Some((_, Refutation::Value(difference))) = refutation(trial) {
        let inactive = difference
            .wrong_lanes
            .map(|lanes| lanes & !difference.exec != 0);
        words.push(format!(
            "{:?} {inactive:?} {}",
            difference.discrepancy,
            difference.register == "$scc"
        ));
    }
    words.join(" ")
}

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
    let names = [OpName::Src0Modifiers, OpName::Src1Modifiers];
    let is_modified = |instr: &Instr| {
        names
            .iter()
            .any(|&name| instr.imm(name).is_some_and(|bits| bits & 3 != 0))
    };
    if types.len() > 1 {
        ", mixed types"
    } else if has(input, is_modified) {
        ", source modifier"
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
fn setting(input: &Function, output: &Function) -> &'static str {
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
    let settings = [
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
        .find(|&(holds, _)| holds)
        .map_or("operand", |(_, word)| word)
}

/// What the spill passes had to lower in one instruction.
fn lowered(instr: &Instr) -> Option<&'static str> {
    let name = instr.opcode.name();
    let addresses = instr
        .operands
        .iter()
        .any(|operand| operand.as_frame_index().is_some());
    Some(match Group::of(instr.opcode) {
        _ if instr.is(OpFlags::CALL) => "call",
        _ if !addresses => return None,
        _ if name.starts_with("SI_SPILL_S") => "sgpr spill",
        _ if name.starts_with("SI_SPILL_WWM") => "whole-wave spill",
        _ if name.starts_with("SI_SPILL_") => "vector spill",
        Group::Memory => "memory address",
        Group::Move if instr.is(OpFlags::SALU) => "scalar move of an address",
        _ if instr.opcode == op::S_ADD_I32 => "scalar add to an address",
        _ if instr.is(OpFlags::SALU) => "scalar address",
        _ if matches!(stem(instr.opcode), "ADD" | "ADD_CO") => "vector add to an address",
        _ => "vector address",
    })
}

/// What the spill passes had to lower, and for a wrong value, what they were short of.
fn frame_setting(input: &Function, is_value: bool) -> BTreeSet<&'static str> {
    let mut words: BTreeSet<_> = input
        .instrs()
        .filter_map(|(_, instr)| lowered(instr))
        .collect();
    let named: UnitSet = input
        .instrs()
        .flat_map(|(_, instr)| instr.regs())
        .filter_map(|reg| reg.reg.phys())
        .collect();
    let mut free = input.reserved();
    free.union_with(&named);
    let is_full = |bank| {
        (4..28)
            .filter(|&index| !free.overlaps(PhysReg::tuple(bank, index, 1)))
            .count()
            <= 4
    };
    let bare = words.is_empty();
    let reads_scc = has(input, |instr| {
        instr.uses().any(|reg| reg.reg == PhysReg::SCC.into())
    });
    let shortage = [
        (is_full(Bank::Vgpr), "no free vgpr"),
        (is_full(Bank::Sgpr), "no free sgpr"),
        (reads_scc, "live scc"),
    ];
    words.extend(
        shortage
            .into_iter()
            .find(|&(holds, _)| holds && is_value)
            .map(|(_, word)| word),
    );
    let rest = [
        (has_loop(input) && !is_value, "loop"),
        (bare && input.frame.has_variable_sized_objects(), "alloca"),
    ];
    words.extend(
        rest.into_iter()
            .filter(|&(holds, _)| holds)
            .map(|(_, word)| word),
    );
    words
}

/// The name of the bug behind a reduced failure. A crash is named by its message alone.
pub(crate) fn cause(trial: &Trial, config: &Config) -> String {
    let (stage, fingerprint) = (stage(config), Fingerprint::of(trial));
    let Some((output, refutation)) = refutation(trial) else {
        return format!("{stage}: {fingerprint}");
    };
    let (input, is_value) = (&trial.input, refutation.kind() == "value");
    let detail = match replaced(input, output) {
        _ if stage == "spill" => {
            let mut words: Vec<_> = frame_setting(input, is_value).into_iter().collect();
            if matches!(refutation, Refutation::Value(difference) if difference.discrepancy == Discrepancy::Order)
            {
                words.push("stray side effect");
            }
            if words.is_empty() {
                "prologue".to_owned()
            } else {
                words.join(", ")
            }
        }
        Some(opcode) if is_value && Group::of(opcode) == Group::Float => {
            kind(opcode) + float_setting(input)
        }
        Some(opcode) if !is_value && Group::of(opcode) == Group::Bitwise => "bitwise".to_owned(),
        Some(opcode) => kind(opcode),
        None => setting(input, output).to_owned(),
    };
    format!("{stage}: {fingerprint}: {detail}")
}

impl std::fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}
