//! Tells bugs apart by what a refutation itself shows.
//!
//! The *cause* of a failure is the pass, the broken rule, and the smallest step in which the output differs: the
//! instruction that the verifier blames, set against the one of the input that it came from. Instructions are described
//! by their kind, so that registers, constants, widths and the subtarget do not count. Nothing here knows of any bug.
//! Where no one step stands out, the cause is vague, and a vague cause is never taken for a known bug.

mod kinds;
mod steps;

use laneproof_driver::check::{Outcome, brief};
use laneproof_mir::{Cfg, Function, Instr, InstrRef, OpFlags, PhysReg, Traits};
use laneproof_verifier::{Counterexample, Refutation};

use super::symptom::{Fingerprint, generalized, pass_at_fault};
use kinds::kind;
use steps::{Alignment, Deed, Step};

/// What stands for the step in a vague cause.
pub(super) const VAGUE: &str = "no one step";

/// Whether a cause says too little to tell one bug from another.
pub fn is_vague(cause: &str) -> bool {
    cause.contains(VAGUE)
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

fn is_allocation(outcome: &Outcome) -> bool {
    outcome
        .config
        .passes
        .iter()
        .any(|pass| pass.name().contains("regalloc") || pass.name() == "virtregrewriter")
}

/// An allocator adds spills and copies everywhere, so only where one stands tells its bugs apart.
fn placement(output: &Function, step: &Step, difference: &Counterexample) -> Option<String> {
    let (earlier, later) = output[step.at.block].instrs.split_at(step.at.index);
    let is_on_edge =
        later.iter().any(Instr::writes_exec) && !earlier.iter().any(Instr::writes_exec);
    let verb = if output[step.at]
        .opcode
        .spill()
        .is_some_and(|spill| !spill.is_save)
    {
        "reload"
    } else {
        "save or copy"
    };
    let explained = difference.cause.as_deref().map(generalized);
    explained.or_else(|| is_on_edge.then(|| format!("{verb} before a write of exec")))
}

/// The smallest step behind a refutation.
fn smallest_step(outcome: &Outcome) -> Option<Step> {
    let alignment = Alignment::new(outcome.pair.as_ref()?, !is_allocation(outcome));
    let refutation = outcome.refutation()?;
    let later = match refutation {
        Refutation::Value(difference) => [difference.last_writer, difference.observed_after],
        _ => [None; 2],
    };
    let mut starts = blamed(refutation)
        .into_iter()
        .chain(later.into_iter().flatten());
    starts
        .find_map(|at| alignment.step_towards(at))
        .or_else(|| alignment.whole())
}

/// The output's instruction at which a refuted pass has gone wrong.
pub fn changed_at(outcome: &Outcome) -> Option<InstrRef> {
    smallest_step(outcome)
        .map(|step| step.at)
        .or_else(|| blamed(outcome.refutation()?))
}

/// What a refuted pass has done wrong, as the rest of a sentence about it.
pub fn what_changed(outcome: &Outcome) -> Option<String> {
    let (output, step) = (&outcome.pair.as_ref()?.after, smallest_step(outcome)?);
    let quoted = |text: String| format!("`{:.160}`", text.trim_end_matches(", implicit $exec"));
    let (old, new) = (
        quoted(step.old.unwrap_or_default()),
        quoted(brief(&output[step.at], output)),
    );
    Some(match step.deed {
        Deed::Added => format!("adds {new}"),
        Deed::Removed => format!("removes {old}"),
        Deed::Moved => format!("moves {old}"),
        Deed::Rewired | Deed::Rewritten => format!("turns {old} into {new}"),
    })
}

/// Where a wait is missing. The instruction that needs it could be any, so its surroundings say more.
fn gap(output: &Function, at: InstrRef) -> String {
    let previous = output[at.block].instrs[..at.index]
        .iter()
        .rfind(|instr| !instr.opcode.has(Traits::WAIT));
    let has_no_operands = |instr: &&Instr| {
        instr
            .explicit_operands()
            .iter()
            .all(|operand| operand.as_reg().is_none())
    };
    match previous
        .filter(|instr| instr.is(OpFlags::MUBUF | OpFlags::FLAT))
        .filter(has_no_operands)
    {
        Some(cache_operation) => format!("after {}", cache_operation.opcode.stem().to_lowercase()),
        None if Cfg::new(output).loops(at.block).next().is_some() => "in a loop".to_owned(),
        None => format!("before {}", kind(&output[at])),
    }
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
    let at = blamed(refutation);
    let step = match refutation {
        Refutation::Value(difference) => {
            let victim = victim(&pair.before, difference);
            let step = smallest_step(outcome).and_then(|step| match is_allocation(outcome) {
                true => placement(&pair.after, &step, difference)
                    .or(victim.map(|_| "the choice of a register".to_owned())),
                false => Some(step.words),
            });
            Some(
                step.unwrap_or(VAGUE.to_owned())
                    + &victim
                        .map(|victim| format!(", {victim}"))
                        .unwrap_or_default(),
            )
        }
        Refutation::Illegal(_) if at.is_none() => Some("the frame".to_owned()),
        // What is wrong in these two is that the pass has done nothing.
        Refutation::Wait(_) => at.map(|at| gap(&pair.after, at)),
        // A hazard's rule names both of its instructions.
        Refutation::Hazard(_) => Some("left open".to_owned()),
        // A rule says most of it, so what the step was for, or which instruction has a new operand, does not count.
        Refutation::Annotation(_) | Refutation::Illegal(_) => match smallest_step(outcome) {
            Some(step) if step.deed == Deed::Rewired => Some("another operand".to_owned()),
            Some(step) => step.words.split(" for ").next().map(str::to_owned),
            None => at.map(|at| format!("at {}", kind(&pair.after[at]))),
        },
    };
    format!(
        "{}: {fingerprint}: {}",
        pass_at_fault(outcome),
        step.as_deref().unwrap_or(VAGUE)
    )
}
