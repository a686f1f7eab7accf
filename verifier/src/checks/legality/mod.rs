//! Checks that a function is well formed, and that the hardware can encode what a pass has made of it.
//!
//! A pass answers only for the faults that it adds. Instructions are not matched between the two functions, so the
//! faults are counted by rule, and the output is refuted when it has more than the input accounts for.

mod branches;
mod high_bits;
mod issue;
mod memory;
mod structure;

use laneproof_mir::{Function, Illegal, InstrFlags, InstrRef, Job, OpFlags, Operand, Reg, op};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Findings;
use crate::Fault;
use crate::semantics::misindexed;
use crate::stage::{Contract, Pending};
pub(crate) use structure::check as check_structure;

/// `with_ties` says whether tied virtual registers must be one.
fn illegalities(function: &Function, with_ties: bool) -> Vec<(InstrRef, Illegal)> {
    let mut all = Vec::new();
    for (at, instr) in function.instrs() {
        all.extend(
            instr
                .illegalities(function)
                .into_iter()
                .map(|illegal| (at, illegal)),
        );
        if !instr.opcode.is_known() {
            let problem = issue::dual_problem(function, instr);
            all.extend(problem.map(|problem| (at, Illegal::new("dual-issue", None, problem))));
        }
        let ties = if with_ties {
            instr.broken_ties()
        } else {
            Vec::new()
        };
        for (index, used, def) in ties {
            if used.reg.virt().or(def.reg.virt()).is_some() {
                let (used, def) = (used.reg.display(function), def.reg.display(function));
                let problem = format!("{used} is tied to {def}, and must be the same register");
                all.push((at, Illegal::new("tied-operand", Some(index), problem)));
            }
        }
    }
    let problem = "its address is not the program counter plus the distance to its successor";
    let jumps = branches::misdirected(function);
    all.extend(jumps.map(|at| (at, Illegal::new("branch-target", None, problem.to_owned()))));
    let slots = memory::shared_slots(function).into_iter();
    all.extend(slots.map(|(at, problem)| (at, Illegal::new("spill-slot", None, problem))));
    let modes = misindexed(function).into_iter();
    all.extend(modes.map(|(at, problem)| {
        (
            at,
            Illegal::new("index-mode", None, format!("it {problem}")),
        )
    }));
    all
}

fn fault(
    function: &Function,
    at: InstrRef,
    rule: &'static str,
    problem: impl std::fmt::Display,
) -> Fault {
    let (opcode, block) = (function[at].opcode, function[at.block].number);
    Fault::new(rule, Some(at), format!("{opcode} in bb.{block}: {problem}"))
}

fn describe(function: &Function, (at, illegal): &(InstrRef, Illegal)) -> Fault {
    Fault {
        operand: illegal.operand,
        ..fault(function, *at, illegal.rule, illegal)
    }
}

/// The instructions of one function that cannot be encoded.
pub(crate) fn faults(function: &Function) -> Vec<Fault> {
    illegalities(function, false)
        .iter()
        .map(|found| describe(function, found))
        .collect()
}

/// The first illegal instruction that `after` adds, and those that `before` already has.
pub(crate) fn compare(before: &Function, after: &Function, contract: &Contract) -> Findings {
    let transition = contract.transition(before);
    let [had_ties, has_ties] =
        [transition.input, transition.output].map(|pending| !pending.contains(Pending::TIES));
    let old = illegalities(before, had_ties);
    let mut new = if std::ptr::eq(before, after) && had_ties == has_ties {
        old.clone()
    } else {
        illegalities(after, has_ties)
    };
    // The input chose these registers, even if no instruction of it names them.
    new.retain(|(at, illegal)| {
        let reg = illegal
            .operand
            .and_then(|index| after[*at].operands[index].as_phys());
        !(illegal.rule == "register-range" && reg.is_some_and(|reg| before.reserved().covers(reg)))
    });
    let added = first_unexcused((before, &old), (after, &new)).map(|found| describe(after, found));
    let left_over = || {
        transition
            .does(Pending::FRAME)
            .then(|| leftover(before, after))?
    };
    let too_far = || {
        let is_final = !transition.output.contains(Pending::BRANCH_RANGE);
        let is_due =
            || transition.does(Pending::BRANCH_RANGE) || branches::out_of_range(before).is_none();
        is_final
            .then(|| branches::out_of_range(after))?
            .filter(|_| is_due())
    };
    let misnumbered = || {
        let sets_bits = |function: &Function| {
            function
                .instrs()
                .any(|(_, instr)| instr.opcode == op::S_SET_VGPR_MSB)
        };
        let is_due = contract.does(Job::HighBits)
            || (sets_bits(before) || sets_bits(after)) && high_bits::misnumbered(before).is_none();
        let (at, problem) = is_due.then(|| high_bits::misnumbered(after))??;
        Some(fault(after, at, "high-bits", problem))
    };
    Findings {
        added: added
            .or_else(left_over)
            .or_else(too_far)
            .or_else(misnumbered)
            .or_else(|| new_fast_math_flag(before, after))
            .or_else(|| moved_fixed_register(before, after))
            .or_else(|| memory::new_claim(before, after))
            .or_else(|| illegal_clause(before, after)),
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
        if before[*at].is(OpFlags::SPILL) && illegal.rule != "spill-slot"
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
    // An opcode that the processor lacks is the input's choice, however often a pass repeats it.
    let is_lacking = |(_, illegal): &&(InstrRef, Illegal)| illegal.rule == "opcode";
    let lacking: FxHashSet<_> = old
        .iter()
        .filter(is_lacking)
        .map(|(at, _)| before[*at].opcode)
        .collect();
    let changed: Vec<_> = new
        .iter()
        .filter(|found| !(is_lacking(found) && lacking.contains(&after[found.0].opcode)))
        .filter(|(at, illegal)| {
            !(pay(by_opcode.get_mut(&(illegal.rule, after[*at].opcode)))
                && pay(by_rule.get_mut(illegal.rule)))
        })
        .collect();
    changed.into_iter().find(|(_, illegal)| {
        !unlimited.contains(illegal.rule) && !pay(by_rule.get_mut(illegal.rule))
    })
}

/// Only the pass that makes the clauses answers for them. Later ones put waits between their members, which ends them.
fn illegal_clause(before: &Function, after: &Function) -> Option<Fault> {
    let clauses = |function: &Function| -> Vec<InstrRef> {
        let instrs = function
            .instrs()
            .filter(|(_, instr)| instr.opcode == op::S_CLAUSE);
        instrs.map(|(at, _)| at).collect()
    };
    let mut new = clauses(after).into_iter().peekable();
    new.peek().filter(|_| clauses(before).is_empty())?;
    new.find_map(|at| {
        Some(fault(
            after,
            at,
            "clause",
            issue::clause_problem(after, at)?,
        ))
    })
}

/// A flag that lets later passes change a float result, and that no instruction of the input has.
fn new_fast_math_flag(before: &Function, after: &Function) -> Option<Fault> {
    let all = InstrFlags::NNAN
        | InstrFlags::NINF
        | InstrFlags::NSZ
        | InstrFlags::ARCP
        | InstrFlags::CONTRACT
        | InstrFlags::AFN
        | InstrFlags::REASSOC;
    let absent = before
        .instrs()
        .fold(all, |absent, (_, instr)| absent - instr.flags);
    let (at, _) = after
        .instrs()
        .find(|(_, instr)| instr.flags.intersects(absent))?;
    Some(fault(
        after,
        at,
        "fast-math",
        "it has a fast-math flag that the input does not have",
    ))
}

/// Inline assembly whose text the input has only with other fixed registers.
fn moved_fixed_register(before: &Function, after: &Function) -> Option<Fault> {
    fn statements(function: &Function) -> impl Iterator<Item = (InstrRef, &Operand, Vec<Reg>)> {
        let all = function
            .instrs()
            .filter(|(_, instr)| instr.opcode == op::INLINEASM);
        all.filter_map(|(at, instr)| {
            let constraints = instr.assembly_constraints().into_iter();
            let fixed =
                constraints.filter_map(|(_, operand, own)| own.is_fixed.then_some(operand.reg));
            // `si-pre-allocate-wwm-regs` does not mark its choice `renamable`.
            let whole_wave = &function.info.wwm_reserved_regs;
            let fixed = fixed.filter(|reg| {
                reg.phys()
                    .is_none_or(|reg| !whole_wave.iter().any(|own| own.overlaps(reg)))
            });
            Some((at, instr.operands.first()?, fixed.collect()))
        })
    }
    let mut known = FxHashMap::<_, FxHashSet<_>>::default();
    for (_, text, fixed) in statements(before) {
        known.entry(text).or_default().insert(fixed);
    }
    let (at, ..) = statements(after)
        .find(|(_, text, fixed)| known.get(text).is_some_and(|all| !all.contains(fixed)))?;
    Some(fault(
        after,
        at,
        "fixed-register",
        "its text relies on the registers that the input gives it",
    ))
}

/// Something that `prologepilog` should have replaced.
fn leftover(before: &Function, after: &Function) -> Option<Fault> {
    let registers = before.instrs().flat_map(|(_, instr)| instr.regs());
    let classes: Vec<_> = registers
        .filter_map(|operand| Some(before.class(operand.reg.virt()?)))
        .collect();
    let is_new = |reg| !classes.contains(&after.class(reg));
    after
        .instrs()
        .filter(|(_, instr)| !instr.opcode.is_debug() && !instr.is(OpFlags::META))
        .find_map(|(at, instr)| {
            let is_left = |operand: &Operand| {
                operand.as_frame_index().is_some() || operand.as_virt().is_some_and(is_new)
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
