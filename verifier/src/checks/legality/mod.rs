//! Checks that a function is well formed, and that the hardware can encode what a pass has made of it.
//!
//! A pass answers only for the faults that it adds. Instructions are not matched between the two functions, so the
//! faults are counted by rule, and the output is refuted when it has more than the input accounts for.

mod mend;
mod structure;

use laneproof_mir::{Function, Illegal, InstrRef, OpFlags, Operand, op};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Findings;
use crate::Fault;
use crate::stage::{Pending, Transition};
pub(crate) use mend::mend;
pub(crate) use structure::check as check_structure;

fn illegalities(function: &Function) -> Vec<(InstrRef, Illegal)> {
    let of_instr = |(at, instr): (InstrRef, &laneproof_mir::Instr)| {
        instr
            .illegalities(function)
            .into_iter()
            .map(move |illegal| (at, illegal))
    };
    function.instrs().flat_map(of_instr).collect()
}

fn describe(function: &Function, (at, illegal): &(InstrRef, Illegal)) -> Fault {
    let message = format!(
        "{} in bb.{}: {illegal}",
        function[*at].opcode, function[at.block].number
    );
    Fault {
        operand: illegal.operand,
        ..Fault::new(illegal.rule, Some(*at), message)
    }
}

/// The instructions of one function that cannot be encoded.
pub(crate) fn faults(function: &Function) -> Vec<Fault> {
    illegalities(function)
        .iter()
        .map(|found| describe(function, found))
        .collect()
}

/// The first illegal instruction that `after` adds, and those that `before` already has.
pub(crate) fn compare(before: &Function, after: &Function, transition: Transition) -> Findings {
    let old = illegalities(before);
    let mut new = if std::ptr::eq(before, after) {
        old.clone()
    } else {
        illegalities(after)
    };
    // The input chose these registers, even if no instruction of it names them.
    new.retain(|(at, illegal)| {
        let reg = illegal
            .operand
            .and_then(|index| after[*at].operands[index].as_phys());
        !(illegal.rule == "register-range" && reg.is_some_and(|reg| before.reserved().covers(reg)))
    });
    let added = first_unexcused((before, &old), (after, &new)).map(|found| describe(after, found));
    Findings {
        added: added.or_else(|| {
            transition
                .does(Pending::FRAME)
                .then(|| leftover(before, after))
                .flatten()
        }),
        inherited: Findings::notes(old.iter().map(|found| describe(before, found))),
    }
}

/// Each fault of the input pays for one of the output under the same rule, whose opcode may have changed. A faulty
/// pseudo instruction pays for all that it expands to.
fn first_unexcused<'a>(
    (before, old): (&Function, &[(InstrRef, Illegal)]),
    (after, new): (&Function, &'a [(InstrRef, Illegal)]),
) -> Option<&'a (InstrRef, Illegal)> {
    let (mut by_rule, mut by_opcode) = (
        FxHashMap::<_, usize>::default(),
        FxHashMap::<_, usize>::default(),
    );
    let mut unlimited = FxHashSet::default();
    for (at, illegal) in old {
        *by_rule.entry(illegal.rule).or_default() += 1;
        *by_opcode
            .entry((illegal.rule, before[*at].opcode))
            .or_default() += 1;
        if before[*at].is(OpFlags::SPILL)
            || matches!(before[*at].opcode, op::COPY | op::REG_SEQUENCE | op::PHI)
        {
            unlimited.insert(illegal.rule);
        }
    }
    let pay = |credit: Option<&mut usize>| {
        credit
            .filter(|left| **left > 0)
            .map(|left| *left -= 1)
            .is_some()
    };
    let changed: Vec<_> = new
        .iter()
        .filter(|(at, illegal)| {
            !(pay(by_opcode.get_mut(&(illegal.rule, after[*at].opcode)))
                && pay(by_rule.get_mut(illegal.rule)))
        })
        .collect();
    changed.into_iter().find(|(_, illegal)| {
        !unlimited.contains(illegal.rule) && !pay(by_rule.get_mut(illegal.rule))
    })
}

/// Something that `prologepilog` should have replaced.
fn leftover(before: &Function, after: &Function) -> Option<Fault> {
    let had_virtual = before
        .instrs()
        .any(|(_, instr)| instr.regs().any(|operand| operand.reg.virt().is_some()));
    after
        .instrs()
        .filter(|(_, instr)| !instr.opcode.is_debug() && !instr.is(OpFlags::META))
        .find_map(|(at, instr)| {
            let is_left = |operand: &Operand| {
                operand.as_frame_index().is_some() || (operand.as_virt().is_some() && !had_virtual)
            };
            let index = instr.operands.iter().position(is_left)?;
            let (operand, block) = (instr.operands[index].display(after), after[at.block].number);
            let message = format!(
                "{} in bb.{block}: {operand} is still there after prologepilog",
                instr.opcode
            );
            Some(Fault {
                operand: Some(index),
                ..Fault::new("not-lowered", Some(at), message)
            })
        })
}
