//! Says in a few words what a pass did to the instruction at fault.

use laneproof_mir::{Function, Instr, InstrRef, OpName, Operand};

use super::evidence::{Evidence, defined};

/// The most differences that are named.
const MOST: usize = 3;

/// Such as "the clamp was dropped". It is `None` where the two instructions look alike, or one is not known.
pub(super) fn describe(evidence: &Evidence) -> Option<String> {
    // The reason of any other fault names the operand.
    evidence.counterexample?;
    let [before, after] = evidence.listings.each_ref().map(|listing| listing.function);
    let (from, to) = (evidence.original?, evidence.culprit?);
    let (old, new) = (&before[from], &after[to]);
    let mut changes = Vec::new();
    let is_same_operation = stem(old) == stem(new);
    if is_same_operation {
        changes.extend(settings(old, new));
    } else if let Some(reg) = defined(new).filter(|&reg| Some(reg) != defined(old)) {
        let reg = reg.display(after);
        changes.push(format!(
            "the code for {} writes {reg} with {}",
            old.opcode, new.opcode
        ));
    } else {
        changes.push(format!("{} became {}", old.opcode, new.opcode));
    }
    let parts = |function: &Function, at: InstrRef| {
        let instrs = function[at.block].instrs.iter();
        instrs
            .filter(|instr| stem(instr) == stem(old) && defined(instr) == defined(old))
            .count()
    };
    if is_same_operation && parts(after, to) > parts(before, from) {
        changes.insert(0, format!("{} was split", old.opcode));
    }
    if changes.is_empty() {
        changes.extend(sources((before, old), (after, new)));
    }
    let [from, to] = [before[from.block].number, after[to.block].number];
    if is_same_operation && from != to && before.blocks.len() == after.blocks.len() {
        changes.push(format!("{} moved from bb.{from} to bb.{to}", new.opcode));
    }
    changes.truncate(MOST);
    (!changes.is_empty()).then(|| changes.join(", and "))
}

/// The opcode without its encoding.
fn stem(instr: &Instr) -> &str {
    let name = instr.opcode.name();
    let mut stems = ["_e32", "_e64", "_sdwa", "_dpp"]
        .iter()
        .filter_map(|suffix| name.strip_suffix(suffix));
    stems.next().unwrap_or(name)
}

/// The differences in the immediates that are no sources. One that an encoding lacks counts as 0.
pub(super) fn settings(old: &Instr, new: &Instr) -> Vec<String> {
    let mut names: Vec<OpName> = Vec::new();
    for info in old.opcode.operands().chain(new.opcode.operands()) {
        names.extend(info.name.filter(|name| !names.contains(name)));
    }
    let change = |name: OpName| {
        let value = |instr: &Instr| instr.operand(name).map_or(Some(0), Operand::as_imm);
        let words = words(name);
        match (value(old)?, value(new)?) {
            _ if is_source(name) => None,
            (ours, theirs) if ours == theirs => None,
            (_, 0) => Some(format!("the {words} was dropped")),
            (0, theirs) => Some(format!("the {words} {theirs} was added")),
            (ours, theirs) => Some(format!("the {words} changed from {ours} to {theirs}")),
        }
    };
    names.into_iter().filter_map(change).collect()
}

fn is_source(name: OpName) -> bool {
    [OpName::Src0, OpName::Src1, OpName::Src2].contains(&name)
}

/// LLVM's name of an operand, such as `src0_modifiers`.
fn words(name: OpName) -> String {
    let mut text = String::new();
    for c in format!("{name:?}").chars() {
        text.extend((c.is_ascii_uppercase() && !text.is_empty()).then_some('_'));
        text.push(c.to_ascii_lowercase());
    }
    text
}

/// The registers and constants that only one of the two instructions reads.
fn sources(old: (&Function, &Instr), new: (&Function, &Instr)) -> Option<String> {
    let [ours, theirs] = [old, new].map(|(function, instr)| {
        let operands = instr.explicit_operands().iter().enumerate();
        let name = |(index, operand): (usize, &Operand)| match operand {
            Operand::Reg(operand) if operand.is_def() => None,
            Operand::Reg(operand) => {
                let sub = operand.sub.map(|sub| format!(".{sub}"));
                Some(format!(
                    "{}{}",
                    operand.reg.display(function),
                    sub.unwrap_or_default()
                ))
            }
            Operand::Imm(_) if !is_source(instr.opcode.operand(index)?.name?) => None,
            other => Some(other.to_string()),
        };
        operands.filter_map(name).collect::<Vec<_>>()
    });
    let only = |some: &[String], others: &[String]| {
        let only = some.iter().filter(|name| !others.contains(name));
        only.cloned().collect::<Vec<_>>().join(", ")
    };
    match (only(&ours, &theirs), only(&theirs, &ours)) {
        _ if ours == theirs => None,
        (lost, added) if lost.is_empty() && added.is_empty() => {
            Some("its sources were swapped".to_owned())
        }
        (lost, added) if lost.is_empty() || added.is_empty() => None,
        (lost, added) => Some(format!("it reads {added} in place of {lost}")),
    }
}
