//! Moves an instruction without breaking a dependence through registers, so that only the intended fault remains.

use laneproof_mir::{Function, Instr, InstrRef, OpFlags, PhysReg, RegOperand, op};

use crate::generate::{holes, repair};

fn overlap(first: &RegOperand, second: &RegOperand) -> bool {
    match (first.reg.phys(), second.reg.phys()) {
        (Some(first), Some(second)) => first.overlaps(second),
        _ => first.reg == second.reg,
    }
}

fn is_exec(operand: &RegOperand) -> bool {
    let reg = operand.reg.phys();
    reg.is_some_and(|reg| reg.overlaps(PhysReg::EXEC))
}

/// Whether the two may change places as far as spill slots and registers other than EXEC go.
pub(super) fn are_independent(first: &Instr, second: &Instr) -> bool {
    let feeds = |writer: &Instr, other: &Instr| {
        let mut defs = writer.defs().filter(|def| !is_exec(def));
        defs.any(|def| other.regs().any(|operand| overlap(def, operand)))
    };
    let is_fixed = |instr: &Instr| {
        instr.bundled || instr.is(OpFlags::CALL) || matches!(instr.opcode, op::PHI | op::BUNDLE)
    };
    let slot = |instr: &Instr| {
        let mut operands = instr.operands.iter().filter(|_| instr.is(OpFlags::SPILL));
        operands.find_map(|operand| operand.as_frame_index())
    };
    !is_fixed(first)
        && !is_fixed(second)
        && !feeds(first, second)
        && !feeds(second, first)
        && slot(first).is_none_or(|own| slot(second) != Some(own))
}

/// `function` after `edit`, with true flags and live-ins.
pub(super) fn edited(function: &Function, edit: impl FnOnce(&mut Function)) -> Function {
    let mut mutant = function.clone();
    edit(&mut mutant);
    repair(&mut mutant, &holes(function));
    mutant
}

/// `function` with the instruction taken from `from`, and then put at `to`.
pub(super) fn moved(function: &Function, from: InstrRef, to: InstrRef) -> Function {
    edited(function, |mutant| {
        let instr = mutant[from.block].instrs.remove(from.index);
        mutant[to.block].instrs.insert(to.index, instr);
    })
}
