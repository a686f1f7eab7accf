//! Tells bugs apart by what a refutation itself shows.
//!
//! The *cause* of a failure is the pass, the broken rule, and the smallest step in which the output differs: the
//! instruction that the verifier blames, set against the one of the input that it came from. Instructions are described
//! by their kind, so that registers, constants, widths and the subtarget do not count. Nothing here knows of any bug.
//! Where no one step stands out, the cause is vague, and a vague cause is never taken for a known bug.

mod kinds;
mod steps;
mod values;

use laneproof_driver::check::{Outcome, brief};
use laneproof_mir::{Cfg, Function, Instr, InstrRef, OpFlags, Traits};
use laneproof_verifier::Refutation;

use super::symptom::{Fingerprint, pass_at_fault};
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
    let earlier = output[at.block].instrs[..at.index].iter().rev();
    let has_no_operands = |instr: &&Instr| {
        instr
            .explicit_operands()
            .iter()
            .all(|operand| operand.as_reg().is_none())
    };
    let cache_operations = earlier
        .filter(|instr| !instr.opcode.has(Traits::WAIT))
        .take_while(|instr| instr.is(OpFlags::MUBUF | OpFlags::FLAT) && has_no_operands(instr));
    // A write-back is what leaves something to wait for.
    match cache_operations.max_by_key(|instr| instr.opcode.stem().contains("_WB")) {
        Some(cache_operation) => format!("after {}", cache_operation.opcode.stem().to_lowercase()),
        None if Cfg::new(output).loops(at.block).next().is_some() => "in a loop".to_owned(),
        None => format!("before {}", kind(&output[at])),
    }
}

/// The name of the bug behind a failure. A crash is named by its message alone.
pub fn cause(outcome: &Outcome) -> String {
    let fingerprint = Fingerprint::of(outcome);
    let Some((pair, refutation)) = outcome.pair.as_ref().zip(outcome.refutation()) else {
        return fingerprint.to_string();
    };
    let at = blamed(refutation);
    let step = match refutation {
        Refutation::Value(difference) => values::describe(outcome, pair, difference),
        Refutation::Illegal(_) if at.is_none() => Some("the frame".to_owned()),
        // What is wrong in these two is that the pass has done nothing.
        Refutation::Wait(_) => at.map(|at| gap(&pair.after, at)),
        // A hazard's rule names both of its instructions.
        Refutation::Hazard(_) => Some("left open".to_owned()),
        // A rule says most of it, so what the step was for, or which instruction has a new operand, does not count.
        // An allocator changes every instruction.
        Refutation::Annotation(_) | Refutation::Illegal(_) if is_allocation(outcome) => {
            at.map(|at| {
                let earlier = &pair.after[at.block].instrs[..at.index];
                match earlier.iter().any(|instr| instr.is(OpFlags::CALL)) {
                    true => "after a call".to_owned(),
                    false => format!("at {}", kind(&pair.after[at])),
                }
            })
        }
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
