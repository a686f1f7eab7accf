//! What can be said of a failure before it is reduced.
//!
//! A [`Fingerprint`] is what a reduction must keep. A [`symptom`] adds what the verifier pointed at,
//! and decides which failures are worth reducing.

use laneproof_mir::{Bank, Function, Instr, InstrRef, OpFlags, OpName, PhysReg};
use laneproof_verifier::{Counterexample, Refutation};

use super::oracle::Trial;
use crate::generate::Group;
use laneproof_driver::check::{Config, Pass};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fingerprint(String);

/// A message without its numbers and names.
fn generalized(message: &str) -> String {
    let is_plain =
        |word: &&str| !word.contains(|c: char| c.is_ascii_digit() || "$%@'`_/".contains(c));
    // What llc said tells more than how it ended, and where.
    let message = match message
        .strip_prefix("llc ")
        .map(|rest| (rest, rest.split_once(": ")))
    {
        Some((_, Some((how, _)))) if how.starts_with("hung") => how,
        Some((_, Some((_, said)))) => said,
        Some((how, None)) => how,
        None => message,
    };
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
            Some((
                _,
                whole @ (Refutation::Annotation(fault)
                | Refutation::Illegal(fault)
                | Refutation::Wait(fault)
                | Refutation::Hazard(fault)),
            )) => {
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

pub(super) fn refutation(trial: &Trial) -> Option<(&Function, &Refutation)> {
    trial.output().zip(trial.refutation())
}

/// The output's instruction that the verifier blames.
fn culprit(trial: &Trial) -> Option<&Instr> {
    let (output, refutation) = refutation(trial)?;
    let at: InstrRef = match refutation {
        Refutation::Value(difference) => difference.culprit.or(difference.last_writer),
        Refutation::Annotation(fault)
        | Refutation::Illegal(fault)
        | Refutation::Wait(fault)
        | Refutation::Hazard(fault) => fault.at,
    }?;
    output.blocks.get(at.block.index())?.instrs.get(at.index)
}

/// The pass that a failure is filed under. The two spill passes count as one.
pub(super) fn stage(config: &Config) -> &str {
    match config.passes.first().map_or("", Pass::name) {
        "si-lower-sgpr-spills" | "prologepilog" => "spill",
        pass => pass,
    }
}

pub(crate) fn symptom(trial: &Trial, config: &Config) -> String {
    let mut words = vec![stage(config).to_owned(), Fingerprint::of(trial).0];
    if let Some(instr) = culprit(trial) {
        let has = |name| instr.imm(name).is_some_and(|bits| bits != 0);
        let traits = [
            instr.is(OpFlags::VALU),
            has(OpName::Clamp),
            has(OpName::Omod),
        ];
        words.push(format!("{:?} {traits:?}", Group::of(instr.opcode)));
    }
    if let Some((output, Refutation::Value(difference))) = refutation(trial) {
        words.push((signs_changed(output) < signs_changed(&trial.input)).to_string());
        let is_short = stage(config) == "spill" && is_full(&trial.input, Bank::Vgpr);
        let victim = Victim::of(&trial.input, difference);
        words.push(format!(
            "{:?} {victim:?} {is_short}",
            difference.discrepancy
        ));
    }
    words.join(" ")
}

/// The number of sources that are negated or made absolute.
fn signs_changed(function: &Function) -> usize {
    let names = [
        OpName::Src0Modifiers,
        OpName::Src1Modifiers,
        OpName::Src2Modifiers,
    ];
    let words = function
        .instrs()
        .flat_map(|(_, instr)| names.map(|name| instr.imm(name)));
    words.flatten().filter(|bits| bits & 3 != 0).count()
}

/// Whether a function names nearly all of a bank's low registers.
pub(super) fn is_full(input: &Function, bank: Bank) -> bool {
    let mut taken = input.reserved();
    let operands = input.instrs().flat_map(|(_, instr)| instr.regs());
    taken.extend(operands.filter_map(|reg| reg.reg.phys()));
    let is_free = |&index: &u32| !taken.overlaps(PhysReg::tuple(bank, index, 1));
    (4..28).filter(is_free).count() <= 4
}

/// What a wrong value is the value of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Victim {
    Scc,
    InactiveLanes,
    StackPointer,
    FramePointer,
    /// A vector register that a return does not name.
    CalleeSaved,
    Operand,
}

impl Victim {
    pub(super) fn of(input: &Function, difference: &Counterexample) -> Self {
        let reg = PhysReg::from_name(difference.register.trim_start_matches('$'));
        let observer = difference.observed_before.map(|at| &input[at]);
        let is_promised = |reg: PhysReg| {
            observer.is_some_and(|instr| {
                let mut named = instr.regs().filter_map(|operand| operand.reg.phys());
                instr.is(OpFlags::RETURN) && !named.any(|named| named.overlaps(reg))
            })
        };
        match reg {
            Some(PhysReg::SCC) => Self::Scc,
            _ if difference
                .wrong_lanes
                .is_some_and(|lanes| lanes & difference.exec == 0) =>
            {
                Self::InactiveLanes
            }
            Some(reg) if reg == input.info.stack_ptr_offset_reg => Self::StackPointer,
            Some(reg) if reg == input.info.frame_offset_reg => Self::FramePointer,
            Some(reg) if reg.is_vector() && is_promised(reg) => Self::CalleeSaved,
            _ => Self::Operand,
        }
    }
}

impl std::fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}
