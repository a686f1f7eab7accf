//! The cause of a wrong value.
//!
//! The counterexample says which instruction destroyed the value, and what was in the register. That is the same from one
//! program to the next, so it goes before the step that a diff finds, which depends on what stands nearby.

use laneproof_driver::check::{Outcome, Pair};
use laneproof_mir::{Bank, Function, Instr, InstrRef, OpFlags, PhysReg, op};
use laneproof_verifier::{Counterexample, Discrepancy};

use super::kinds::kind;
use super::steps::Deed;
use super::{VAGUE, is_allocation, smallest_step};
use crate::campaign::symptom::{generalized, pass_at_fault};

const DESCRIPTOR: &str = "the scratch descriptor";

/// The job that a register has in a function's frame.
fn role(function: &Function, reg: PhysReg) -> &'static str {
    if !function.subtarget.uses_flat_scratch() && function.info.scratch_rsrc_reg.overlaps(reg) {
        DESCRIPTOR
    } else if function.base_pointer() == Some(reg) {
        "the base pointer"
    } else {
        "a live register"
    }
}

/// What is lost, if that is more than an operand.
fn victim(
    input: &Function,
    difference: &Counterexample,
    reg: Option<PhysReg>,
) -> Option<&'static str> {
    let observer = difference.observed_before.map(|at| &input[at]);
    let is_promised = |reg: PhysReg| {
        observer.is_some_and(|instr| {
            let named = instr.regs().filter(|operand| !operand.is_undef());
            let mut named = named.filter_map(|operand| operand.reg.phys());
            instr.is(OpFlags::RETURN) && !named.any(|named| named.overlaps(reg))
        })
    };
    let is_inactive = difference.is_in_inactive_lanes();
    Some(match reg {
        Some(reg) if is_inactive && reg.bank() == Bank::Agpr => "inactive lanes of an AGPR",
        _ if is_inactive => "inactive lanes",
        Some(reg) if reg == input.info.stack_ptr_offset_reg => "stack pointer",
        Some(reg) if reg == input.info.frame_offset_reg => "frame pointer",
        Some(reg) if !reg.overlaps(PhysReg::EXEC) && is_promised(reg) => "callee-saved register",
        _ => return None,
    })
}

/// An allocator adds spills and copies everywhere, so only where one stands tells its bugs apart.
fn placement(output: &Function, at: InstrRef) -> Option<String> {
    let (earlier, later) = output[at.block].instrs.split_at(at.index);
    let is_on_edge =
        later.iter().any(Instr::writes_exec) && !earlier.iter().any(Instr::writes_exec);
    let verb = match output[at].opcode.spill() {
        Some(spill) if !spill.is_save => "reload",
        _ => "save or copy",
    };
    is_on_edge.then(|| format!("{verb} before a write of exec"))
}

/// `None` if no one step stands out.
pub(super) fn describe(
    outcome: &Outcome,
    pair: &Pair,
    difference: &Counterexample,
) -> Option<String> {
    let culprit = difference.culprit.map(|at| &pair.after[at]);
    if let Some(reg) = difference.lost
        && culprit.is_some_and(|culprit| culprit.is(OpFlags::CALL))
    {
        return Some(format!("a call clobbers {}", role(&pair.after, reg)));
    }
    let observed = PhysReg::from_name(difference.register.trim_start_matches('$'));
    if observed.is_some_and(|reg| role(&pair.after, reg) == DESCRIPTOR) {
        return Some(format!("{DESCRIPTOR} is overwritten"));
    }
    // Those that share registers between values take every write for one under EXEC.
    let shares_registers = is_allocation(outcome)
        || ["register-coalescer", "twoaddressinstruction", "opt-phis"]
            .contains(&pass_at_fault(outcome));
    let others = [
        difference.last_writer.map(|at| &pair.after[at]),
        difference.maker.map(|at| &pair.before[at]),
    ];
    let mut involved = others.into_iter().chain([culprit]).flatten();
    if shares_registers && involved.any(|instr| instr.opcode == op::V_WRITELANE_B32) {
        return Some("the register of a write to one lane".to_owned());
    }
    let is_sample = (difference.observed_before).is_some_and(|at| pair.before[at].is(OpFlags::WQM));
    if shares_registers && is_sample && difference.is_in_inactive_lanes() {
        return Some("the other lanes of a sample's quad".to_owned());
    }
    let victim = victim(&pair.before, difference, observed);
    let step = smallest_step(outcome);
    let words = match step {
        _ if is_allocation(outcome) => (difference.cause.as_deref())
            // Whether a value comes back from memory or from another register is chance.
            .map(|cause| generalized(cause).replace("reload", "copy"))
            .or_else(|| {
                Some(format!(
                    "{} of a live register",
                    kind(difference.lost.and(culprit)?)
                ))
                .filter(|_| victim.is_none())
            })
            .or_else(|| placement(&pair.after, step?.at))
            .or_else(|| {
                let kind = kind(victim.and(culprit)?).replace("vector spill", "copy");
                Some(format!("the register of a {kind}"))
            }),
        // What a caller loses depends on the register that new code takes, and not on what the code is for.
        Some(step) if victim.is_some() && step.deed == Deed::Added => {
            step.words.split(" for ").next().map(str::to_owned)
        }
        Some(step)
            if step.deed == Deed::Removed && difference.discrepancy == Discrepancy::Order =>
        {
            Some(step.words + ", side effects")
        }
        step => step.map(|step| step.words),
    };
    match victim {
        Some(victim) => Some(format!("{}, {victim}", words.as_deref().unwrap_or(VAGUE))),
        None => words,
    }
}
