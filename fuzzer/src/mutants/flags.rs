//! False `killed` and `dead` flags.

use std::collections::HashSet;

use laneproof_mir::{Function, Instr, InstrRef, Reg, RegFlags, RegOperand, Release, UnitSet, op};
use rand::Rng;
use rand::seq::IteratorRandom;

/// The mutant as a later pass may take it: with the flagged register undefined after the instruction.
pub(super) fn at_its_word(intact: &Function, mutant: &Function, at: InstrRef) -> Option<Function> {
    let mut operands = intact[at].regs().zip(mutant[at].regs());
    let (flagged, _) = operands.find(|(old, new)| old != new)?;
    let forget = Instr::build(op::IMPLICIT_DEF, &mutant.subtarget)
        .def(RegOperand::new(flagged.reg).with_sub(flagged.sub));
    let mut function = mutant.clone();
    function[at.block]
        .instrs
        .insert(at.index + 1, forget.finish());
    Some(function)
}

/// Says that a register's life ends here. Reserved and callee-saved ones live on whatever their flags say.
pub(super) fn claim_end(
    function: &mut Function,
    at: InstrRef,
    kills: bool,
    random: &mut impl Rng,
) -> Option<()> {
    let mut exempt = function.reserved();
    exempt.union_with(&function.callee_saved(Release::LATEST));
    let written: Vec<Reg> = function[at].defs().map(|def| def.reg).collect();
    let operands = function[at].regs().copied().enumerate();
    let (index, operand) = operands
        .filter(|(_, operand)| operand.is_use() == kills)
        .choose(random)?;
    let overlaps = |other: &Reg| match (other.phys(), operand.reg.phys()) {
        (Some(other), Some(reg)) => other.overlaps(reg),
        _ => *other == operand.reg,
    };
    let is_rewritten = written.iter().filter(|other| overlaps(other)).count() > usize::from(!kills);
    let is_exempt = operand.reg.phys().is_some_and(|reg| exempt.overlaps(reg));
    let is_true = function.is_vector(operand.reg) && is_overwritten(function, at, &operand);
    (!is_rewritten && !is_exempt && !is_true && !operand.is_undef()).then_some(())?;
    function[at].regs_mut().nth(index)?.flags |= if kills {
        RegFlags::KILL
    } else {
        RegFlags::DEAD
    };
    Some(())
}

/// Whether the operand's value after `at` meets a def on some path, and a read on none.
///
/// Liveness knows nothing of lanes, so the value is then dead, although a def under a narrow EXEC leaves some of it.
fn is_overwritten(function: &Function, at: InstrRef, operand: &RegOperand) -> bool {
    let piece = |other: &RegOperand| other.sub.map_or(u64::MAX, |sub| sub.mask());
    let units = |other: &RegOperand| match (other.reg.phys(), operand.reg.phys()) {
        (Some(other), Some(reg)) => UnitSet::from_iter([other]).mask_of(reg),
        _ if other.reg == operand.reg => piece(other),
        _ => 0,
    };
    let whole = u64::MAX >> (64 - function.reg_size(operand.reg));
    let mut paths = vec![(at.block, at.index + 1, units(operand) & whole)];
    let (mut seen, mut meets_def) = (HashSet::new(), false);
    while let Some((block, first, mut left)) = paths.pop() {
        for instr in &function[block].instrs[first..] {
            let mut reads = instr.regs().filter(|other| other.is_use());
            if reads.any(|read| units(read) & left != 0) {
                return false;
            }
            for def in instr.defs() {
                meets_def |= units(def) & left != 0;
                left &= !units(def);
            }
        }
        let next = function[block].successors.iter();
        paths.extend(
            next.map(|&next| (next, 0, left))
                .filter(|&path| left != 0 && seen.insert(path)),
        );
    }
    meets_def
}

#[cfg(test)]
mod tests {
    use laneproof_mir::{BlockId, ParseOptions, parse};

    use super::*;

    /// Whether the lane read's operand is overwritten, in a loop that is followed by `last`.
    fn is_overwritten_before(last: &str) -> bool {
        let text = format!(
            "name: f\nbody: |\n  bb.0:\n    %0:vreg_64 = V_MOV_B64_PSEUDO 1, implicit $exec\n    \
             %1:sgpr_32 = V_READLANE_B32 %0.sub1, 10\n    S_CBRANCH_EXECNZ %bb.0, implicit $exec\n  \
             bb.1:\n    S_ENDPGM 0, implicit {last}\n"
        );
        let mut options = ParseOptions::default();
        options.cpu = Some("gfx900".into());
        let function = parse(&text, &options).unwrap().functions.remove(0);
        let (block, index) = (BlockId::ENTRY, 1);
        let at = InstrRef { block, index };
        is_overwritten(&function, at, function[at].operands[1].as_reg().unwrap())
    }

    #[test]
    fn a_def_in_the_next_iteration_ends_a_value_that_no_other_path_reads() {
        assert!(is_overwritten_before("%1"));
        assert!(is_overwritten_before("%0.sub0"));
        assert!(!is_overwritten_before("%0.sub1"));
    }
}
