//! Spells out in the input what stands there only by a name, once the output has given that name a meaning.

use laneproof_mir::{BlockId, Function, Instr, Job, Operand, PhysReg, Reg, RegClass, op};

use super::{Contract, objects};

/// The input as it is to be compared with `after`, unless that is the input itself.
pub(crate) fn restate(
    before: &Function,
    after: &Function,
    contract: &Contract,
) -> Option<Function> {
    let has_trap = |function: &Function| {
        function
            .instrs()
            .any(|(_, instr)| instr.opcode == op::SIMULATED_TRAP)
    };
    let mut restated = contract
        .does(Job::SharedObjects)
        .then(|| objects::shared(before, after))
        .flatten();
    if contract.does(Job::Finalization) {
        let function = restated.get_or_insert_with(|| before.clone());
        replace_placeholders(function, after);
        if !has_trap(after) {
            expand_traps(function);
        }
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

/// `S_TRAP 2` does nothing in a privileged wave of gfx11. So after it the wave tells its queue to abort, and halts.
fn expand_traps(function: &mut Function) {
    const GET_DOORBELL: i64 = 128;
    const DOORBELL_BITS: i64 = 0x3ff;
    const ABORT: i64 = 0x400;
    const INTERRUPT: i64 = 1;
    loop {
        let Some((at, _)) = function
            .instrs()
            .find(|(_, instr)| instr.opcode == op::SIMULATED_TRAP)
        else {
            return;
        };
        let subtarget = function.subtarget;
        let build = |opcode| Instr::build(opcode, &subtarget);
        let [doorbell, id, message] = [(); 3].map(|()| function.add_vreg(RegClass::SREG_32));
        let (spare, mut block) = (PhysReg::from_name("ttmp2").expect("a register"), at.block);
        function[block].instrs.remove(at.index);
        if at.index < function[block].instrs.len() || !function[block].successors.is_empty() {
            let next = BlockId(block.0 + 1);
            function.insert_block(next);
            let (trap, successors) = (
                function.add_block(),
                std::mem::take(&mut function[block].successors),
            );
            let rest = function[block].instrs.split_off(at.index);
            let phis = function
                .instrs_mut()
                .filter(|instr| instr.opcode == op::PHI);
            let edges = phis
                .flat_map(|phi| &mut phi.operands)
                .filter(|operand| operand.as_block() == Some(block));
            edges.for_each(|operand| *operand = Operand::Block(next));
            (function[next].instrs, function[next].successors) = (rest, successors);
            function[block].instrs.push(
                build(op::S_CBRANCH_EXECNZ)
                    .arg(Operand::Block(trap))
                    .finish(),
            );
            (function[block].successors, block) = (vec![next, trap], trap);
        }
        let halt = function.add_block();
        let jump = || build(op::S_BRANCH).arg(Operand::Block(halt));
        function[block].instrs.extend(
            [
                build(op::S_TRAP).imm(2),
                build(op::S_SENDMSG_RTN_B32).def(doorbell).imm(GET_DOORBELL),
                build(op::S_MOV_B32).def(spare).arg(PhysReg::M0),
                build(op::S_AND_B32)
                    .def(id)
                    .arg(doorbell)
                    .imm(DOORBELL_BITS),
                build(op::S_OR_B32).def(message).arg(id).imm(ABORT),
                build(op::S_MOV_B32).def(PhysReg::M0).arg(message),
                build(op::S_SENDMSG).imm(INTERRUPT),
                build(op::S_MOV_B32).def(PhysReg::M0).arg(spare),
                jump(),
            ]
            .map(Instr::from),
        );
        function[halt].instrs = vec![build(op::S_SETHALT).imm(5).finish(), jump().finish()];
        (function[block].successors, function[halt].successors) = (vec![halt], vec![halt]);
    }
}
