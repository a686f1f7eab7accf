//! Spells out in the input what stands there only by a name, once the output has given that name a meaning.

use laneproof_mir::{Function, Instr, Job, PhysReg, Reg};

use super::{Contract, expand, objects};

/// The input as it is to be compared with `after`, unless that is the input itself.
pub(crate) fn restate(
    before: &Function,
    after: &Function,
    contract: &Contract,
) -> Option<Function> {
    let mut restated = contract
        .does(Job::SharedObjects)
        .then(|| objects::shared(before, after))
        .flatten();
    if contract.does(Job::Finalization) {
        let function = restated.get_or_insert_with(|| before.clone());
        replace_placeholders(function, after);
        expand::pseudos(function, after);
    }
    restated
}

/// Until instruction selection is finished, the registers that locate the frame have names of their own.
fn replace_placeholders(function: &mut Function, after: &Function) {
    let (ours, theirs) = (&mut function.info, &after.info);
    let chosen = [
        (PhysReg::SP_REG, theirs.stack_ptr_offset_reg),
        (PhysReg::FP_REG, theirs.frame_offset_reg),
        (PhysReg::PRIVATE_RSRC_REG, theirs.scratch_rsrc_reg),
    ];
    let replace = |reg: PhysReg| {
        chosen
            .iter()
            .find(|(name, _)| *name == reg)
            .map_or(reg, |&(_, reg)| reg)
    };
    for reg in [
        &mut ours.stack_ptr_offset_reg,
        &mut ours.frame_offset_reg,
        &mut ours.scratch_rsrc_reg,
    ] {
        *reg = replace(*reg);
    }
    for operand in function.instrs_mut().flat_map(Instr::regs_mut) {
        operand.reg = operand
            .reg
            .phys()
            .map_or(operand.reg, |reg| Reg::Phys(replace(reg)));
    }
}
