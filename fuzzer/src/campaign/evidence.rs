//! Tells bugs apart by what a refutation itself shows.
//!
//! The *cause* of a failure is the pass, the broken rule, and the smallest step in which the output differs: the
//! instruction that the verifier blames, set against the one of the input that it came from. Instructions are described
//! by their kind, so that registers, constants, widths and the subtarget do not count. Nothing here knows of any bug.
//! Where no one step stands out, the cause is vague, and a vague cause is never taken for a known bug.

use std::collections::BTreeSet;

use laneproof_driver::check::{Outcome, Pair, Pass};
use laneproof_mir::{Function, Instr, InstrRef, OpFlags, OpName, Operand, PhysReg, Reg, op};
use laneproof_verifier::{Counterexample, Refutation};
use similar::{Algorithm, DiffOp, capture_diff_slices};

use super::symptom::{Fingerprint, pass_at_fault};
use crate::generate::{Group, result_type, stem};

/// What stands for the step in a vague cause.
const VAGUE: &str = "no one step";
/// The most kinds of instruction that a pass may have changed, for all of that to count as one step.
const MOST_KINDS: usize = 3;
/// How many instructions a wrong value is followed back, to one that has changed.
const MOST_HOPS: usize = 12;

/// Whether a cause says too little to tell one bug from another.
pub fn is_vague(cause: &str) -> bool {
    cause.contains(VAGUE)
}

/// What an instruction does, coarsely.
fn kind(instr: &Instr) -> String {
    let opcode = instr.opcode;
    let word = match (Group::of(opcode), stem(opcode)) {
        _ if opcode.spill().is_some() => {
            return if opcode.name().starts_with("SI_SPILL_S") {
                "sgpr spill"
            } else {
                "vector spill"
            }
            .to_owned();
        }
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

/// What an instruction has besides its opcode and its registers' numbers.
fn traits(function: &Function, instr: &Instr) -> BTreeSet<&'static str> {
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
    let traits = [
        ("clamp", is_set(OpName::Clamp)),
        ("omod", is_set(OpName::Omod)),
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

/// An instruction without its flags. Where registers have been allocated, it is without those too.
fn outline(instr: &Instr, has_registers: bool) -> String {
    let operands = instr
        .explicit_operands()
        .iter()
        .map(|operand| match operand {
            Operand::Reg(reg) if has_registers => format!("{}.{:?}", reg.reg, reg.sub),
            Operand::Reg(_) | Operand::Block(_) | Operand::RegMask(_) => String::new(),
            other => format!("{other:?}"),
        });
    format!(
        "{} {}",
        instr.opcode,
        operands.collect::<Vec<_>>().join(",")
    )
}

/// One thing that a pass has done.
struct Step<'a> {
    /// What kind of thing it is.
    words: String,
    /// The input's instruction that it has changed, moved or removed.
    old: Option<&'a Instr>,
    /// The position of the output's instruction, or of the one that now follows the gap.
    position: usize,
    is_removal: bool,
}

/// The two functions of a pair, with the instructions that the pass has left alone paired off.
struct Alignment<'a> {
    functions: [&'a Function; 2],
    instrs: [Vec<(InstrRef, &'a Instr)>; 2],
    changes: Vec<DiffOp>,
    has_registers: bool,
}

impl<'a> Alignment<'a> {
    fn new(pair: &'a Pair, passes: &[Pass]) -> Self {
        let functions = [&pair.before, &pair.after];
        let is_code =
            |(_, instr): &(_, &Instr)| !instr.opcode.is_debug() && instr.opcode != op::BUNDLE;
        let instrs =
            functions.map(|function| function.instrs().filter(is_code).collect::<Vec<_>>());
        let is_allocator =
            |pass: &Pass| pass.name().contains("regalloc") || pass.name() == "virtregrewriter";
        let has_registers = !passes.iter().any(is_allocator);
        let [old, new] = [0, 1].map(|side| {
            instrs[side]
                .iter()
                .map(|(_, instr)| outline(instr, has_registers))
                .collect::<Vec<_>>()
        });
        let mut changes = capture_diff_slices(Algorithm::Myers, &old, &new);
        changes.retain(|change| !matches!(change, DiffOp::Equal { .. }));
        Self {
            functions,
            instrs,
            changes,
            has_registers,
        }
    }

    /// The input's instructions that the output does not have in their place.
    fn removed(&self) -> impl Iterator<Item = (usize, &'a Instr)> {
        self.changes
            .iter()
            .flat_map(DiffOp::old_range)
            .map(|index| (index, self.instrs[0][index].1))
    }

    /// How the output's instruction at this position has come about, if the pass has touched it.
    fn step(&self, position: usize) -> Option<Step<'a>> {
        let step = |words, old| {
            Some(Step {
                words,
                old,
                position,
                is_removal: false,
            })
        };
        let change = self
            .changes
            .iter()
            .find(|change| change.new_range().contains(&position))?;
        let (at, new) = self.instrs[1][position];
        let text = outline(new, self.has_registers);
        if let Some((index, old)) = self
            .removed()
            .find(|(_, old)| self.has_registers && outline(old, true) == text)
        {
            let stays = self.functions[0][self.instrs[0][index].0.block].number
                == self.functions[1][at.block].number;
            return step(
                format!(
                    "{} moved{}",
                    kind(new),
                    if stays { "" } else { " to another block" }
                ),
                Some(old),
            );
        }
        let def = |instr: &Instr| {
            instr
                .defs()
                .next()
                .filter(|def| !def.is_implicit())
                .map(|def| def.reg)
        };
        let nearby = || change.old_range().map(|index| self.instrs[0][index].1);
        let same_value = self
            .removed()
            .map(|(_, old)| old)
            .find(|old| def(new).is_some_and(|reg| reg.virt().is_some()) && def(old) == def(new));
        let old = same_value
            .or_else(|| nearby().find(|old| def(new).is_some() && def(old) == def(new)))
            .or_else(|| nearby().find(|old| old.opcode.stem() == new.opcode.stem()));
        let Some(old) = old else {
            let replaced = nearby().next().map(|old| {
                match traits(self.functions[0], old).contains("frame index")
                    && old.opcode.spill().is_none()
                {
                    true => " for a frame index".to_owned(),
                    false => format!(" for {}", kind(old)),
                }
            });
            return step(
                format!("new {}{}", kind(new), replaced.unwrap_or_default()),
                None,
            );
        };
        let (had, has) = (
            traits(self.functions[0], old),
            traits(self.functions[1], new),
        );
        let mut words = vec![if kind(old) == kind(new) {
            kind(new)
        } else {
            format!("{} to {}", kind(old), kind(new))
        }];
        words.extend(
            has.difference(&had)
                .filter(|word| **word != "subregister")
                .map(|word| format!("gains {word}")),
        );
        words.extend(
            had.difference(&has)
                .filter(|word| !matches!(**word, "sgpr" | "constant"))
                .map(|word| format!("loses {word}")),
        );
        // An instruction that has taken over the work of the one that used its result.
        let reads_old = |user: &&Instr| {
            user.uses()
                .any(|used| used.reg.virt().is_some() && Some(used.reg) == def(old))
        };
        if let Some(user) = self
            .removed()
            .map(|(_, user)| user)
            .find(reads_old)
            .filter(|_| has.contains("clamp") || has.contains("omod"))
        {
            let is_alike =
                kind(user) != kind(old) || result_type(user.opcode) == result_type(old.opcode);
            words.extend((!is_alike).then(|| "from another type".to_owned()));
        }
        step(words.join(" "), Some(old))
    }

    fn removals(&self, change: &DiffOp) -> impl DoubleEndedIterator<Item = Step<'a>> {
        let position = change
            .new_range()
            .start
            .min(self.instrs[1].len().saturating_sub(1));
        let removed = self.instrs[0][change.old_range()].iter();
        removed.map(move |&(_, old)| Step {
            words: format!("{} removed", kind(old)),
            old: Some(old),
            position,
            is_removal: true,
        })
    }

    /// The nearest change on the way to the instruction: itself, one that feeds it, or the loss of one that did.
    fn step_towards(&self, at: InstrRef) -> Option<Step<'a>> {
        let mut open = vec![self.instrs[1].iter().position(|(own, _)| *own == at)?];
        for hop in 0..MOST_HOPS {
            let position = *open.get(hop)?;
            if let Some(step) = self.step(position) {
                return Some(step);
            }
            let reads = self.instrs[1][position]
                .1
                .uses()
                .filter(|used| !used.is_implicit() || used.reg == PhysReg::SCC.into() || hop == 0);
            for used in reads.map(|used| used.reg) {
                let is_same = |reg: Reg| {
                    reg == used
                        || reg
                            .phys()
                            .zip(used.phys())
                            .is_some_and(|(a, b)| a.overlaps(b))
                };
                let writes = |instr: &Instr| instr.defs().any(|def| is_same(def.reg));
                let writer = self.instrs[1][..position]
                    .iter()
                    .rposition(|(_, instr)| writes(instr));
                let between = self.changes.iter().filter(|change| {
                    change.new_range().start <= position && Some(change.new_range().start) > writer
                });
                if let Some(lost) = between
                    .flat_map(|change| self.removals(change))
                    .rfind(|step| step.old.is_some_and(writes))
                {
                    return Some(lost);
                }
                open.extend(writer.filter(|writer| !open.contains(writer)));
            }
        }
        None
    }

    /// All that the pass has done, if that is little. The first step stands for it.
    fn whole(&self) -> Option<Step<'a>> {
        let mut steps: Vec<_> = self
            .changes
            .iter()
            .flat_map(DiffOp::new_range)
            .filter_map(|position| self.step(position))
            .collect();
        if steps.is_empty() {
            steps = self
                .changes
                .iter()
                .flat_map(|change| self.removals(change))
                .collect();
        }
        let kinds: BTreeSet<_> = steps.iter().map(|step| step.words.clone()).collect();
        let first = steps
            .into_iter()
            .next()
            .filter(|_| kinds.len() <= MOST_KINDS)?;
        Some(Step {
            words: Vec::from_iter(kinds).join(" and "),
            ..first
        })
    }
}

/// The output's instruction that the verifier blames.
fn blamed(refutation: &Refutation) -> Option<InstrRef> {
    match refutation {
        Refutation::Value(difference) => difference.culprit.or(difference.last_writer),
        Refutation::Annotation(fault)
        | Refutation::Illegal(fault)
        | Refutation::Wait(fault)
        | Refutation::Hazard(fault) => fault.at,
    }
}

/// The smallest step behind a refutation, with the output's instruction that it concerns.
fn smallest_step(outcome: &Outcome) -> Option<(Step<'_>, InstrRef)> {
    let alignment = Alignment::new(outcome.pair.as_ref()?, &outcome.config.passes);
    let refutation = outcome.refutation()?;
    let later = match refutation {
        Refutation::Value(difference) => [difference.last_writer, difference.observed_after],
        _ => [None; 2],
    };
    let mut starts = blamed(refutation)
        .into_iter()
        .chain(later.into_iter().flatten());
    let step = starts
        .find_map(|at| alignment.step_towards(at))
        .or_else(|| alignment.whole())?;
    let (at, _) = *alignment.instrs[1].get(step.position)?;
    Some((step, at))
}

/// The output's instruction at which a refuted pass has gone wrong.
pub fn changed_at(outcome: &Outcome) -> Option<InstrRef> {
    smallest_step(outcome)
        .map(|(_, at)| at)
        .or_else(|| blamed(outcome.refutation()?))
}

/// What a refuted pass has done wrong, as the rest of a sentence about it.
pub fn what_changed(outcome: &Outcome) -> Option<String> {
    let (pair, (step, at)) = (outcome.pair.as_ref()?, smallest_step(outcome)?);
    let quoted = |function: &Function, instr: &Instr| {
        let text = instr.display(function).to_string();
        format!(
            "`{:.160}`",
            text.split(" :: ")
                .next()
                .unwrap_or_default()
                .trim_end_matches(", implicit $exec")
        )
    };
    let new = quoted(&pair.after, &pair.after[at]);
    Some(match step.old.map(|old| quoted(&pair.before, old)) {
        Some(old) if step.is_removal => format!("removes {old}"),
        Some(old) if step.words.contains(" moved") => format!("moves {old}"),
        Some(old) => format!("turns {old} into {new}"),
        None => format!("adds {new}"),
    })
}

/// What is lost, if that is more than an operand.
fn victim(input: &Function, difference: &Counterexample) -> Option<&'static str> {
    let reg = PhysReg::from_name(difference.register.trim_start_matches('$'));
    let observer = difference.observed_before.map(|at| &input[at]);
    let is_promised = |reg: PhysReg| {
        observer.is_some_and(|instr| {
            let mut named = instr.regs().filter_map(|operand| operand.reg.phys());
            instr.is(OpFlags::RETURN) && !named.any(|named| named.overlaps(reg))
        })
    };
    Some(match reg {
        _ if difference
            .wrong_lanes
            .is_some_and(|lanes| lanes & difference.exec == 0) =>
        {
            "inactive lanes"
        }
        Some(reg) if reg == input.info.stack_ptr_offset_reg => "stack pointer",
        Some(reg) if reg == input.info.frame_offset_reg => "frame pointer",
        Some(reg) if !reg.overlaps(PhysReg::EXEC) && is_promised(reg) => "callee-saved register",
        _ => return None,
    })
}

/// The name of the bug behind a failure. A crash is named by its message alone.
pub fn cause(outcome: &Outcome) -> String {
    let fingerprint = Fingerprint::of(outcome);
    let Some((pair, refutation)) = outcome.pair.as_ref().zip(outcome.refutation()) else {
        return fingerprint.to_string();
    };
    let blamed = blamed(refutation).map(|at| kind(&pair.after[at]));
    let step = || smallest_step(outcome).map(|(step, _)| step.words);
    let (step, victim) = match refutation {
        Refutation::Value(difference) => (step(), victim(&pair.before, difference)),
        // What is wrong here is that the pass has done nothing.
        Refutation::Wait(_) | Refutation::Hazard(_) => {
            (blamed.map(|kind| format!("before {kind}")), None)
        }
        _ => (step().or(blamed.map(|kind| format!("at {kind}"))), None),
    };
    let victim = victim
        .map(|victim| format!(", {victim}"))
        .unwrap_or_default();
    format!(
        "{}: {fingerprint}: {}{victim}",
        pass_at_fault(outcome),
        step.as_deref().unwrap_or(VAGUE)
    )
}
