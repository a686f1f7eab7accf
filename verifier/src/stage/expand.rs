//! The pseudos whose meaning is a piece of control flow, written out as that.

use laneproof_mir::{
    BlockId, Function, Instr, InstrRef, Opcode, Operand, PhysReg, RegClass, RegFlags, op,
};

/// Expands those that `after` no longer has.
pub(super) fn pseudos(function: &mut Function, after: &Function) {
    let is_expanded = |opcode| {
        (opcode == op::SIMULATED_TRAP || reduction(opcode).is_some())
            && after.instrs().all(|(_, instr)| instr.opcode != opcode)
    };
    let found = function
        .instrs()
        .filter(|(_, instr)| is_expanded(instr.opcode));
    // From the last to the first, so that the positions hold.
    for at in Vec::from_iter(found.map(|(at, _)| at)).into_iter().rev() {
        match reduction(function[at].opcode) {
            Some(reduction) => _ = reduce(function, at, reduction),
            None => trap(function, at),
        }
    }
}

/// Takes the instruction out, and moves what follows it and the block's successors to a new block behind.
pub(super) fn split(function: &mut Function, at: InstrRef) -> BlockId {
    let next = BlockId(at.block.0 + 1);
    function.insert_block(next);
    let phis = function
        .instrs_mut()
        .filter(|instr| instr.opcode == op::PHI);
    let edges = phis.flat_map(|phi| &mut phi.operands);
    let edges = edges.filter(|operand| operand.as_block() == Some(at.block));
    edges.for_each(|operand| *operand = Operand::Block(next));
    function[next].successors = std::mem::take(&mut function[at.block].successors);
    function[next].instrs = function[at.block].instrs.split_off(at.index + 1);
    function[at.block].instrs.pop();
    next
}

#[derive(Clone, Copy)]
struct Reduction {
    step: Opcode,
    identity: i32,
    /// Whether the number of lanes that have a value does not matter.
    is_idempotent: bool,
}

fn reduction(opcode: Opcode) -> Option<Reduction> {
    let (step, identity, is_idempotent) = match opcode.name().strip_prefix("WAVE_REDUCE_")? {
        "UMIN_PSEUDO_U32" => (op::S_MIN_U32, -1, true),
        "UMAX_PSEUDO_U32" => (op::S_MAX_U32, 0, true),
        "MIN_PSEUDO_I32" => (op::S_MIN_I32, i32::MAX, true),
        "MAX_PSEUDO_I32" => (op::S_MAX_I32, i32::MIN, true),
        "AND_PSEUDO_B32" => (op::S_AND_B32, -1, true),
        "OR_PSEUDO_B32" => (op::S_OR_B32, 0, true),
        "XOR_PSEUDO_B32" => (op::S_XOR_B32, 0, false),
        "ADD_PSEUDO_I32" => (op::S_ADD_I32, 0, false),
        "SUB_PSEUDO_I32" => (op::S_SUB_I32, 0, false),
        _ => return None,
    };
    Some(Reduction {
        step,
        identity,
        is_idempotent,
    })
}

/// A loop that takes in the active lanes' values, from the lowest lane up.
fn reduce(function: &mut Function, at: InstrRef, reduction: Reduction) -> Option<()> {
    let subtarget = function.subtarget;
    let build = |opcode| Instr::build(opcode, &subtarget);
    let (result, mut source) = (
        function[at].operands.first()?.as_virt()?,
        *function[at].operands.get(1)?.as_reg()?,
    );
    source.flags -= RegFlags::KILL;
    if !function.is_vector(source.reg) {
        reduction.is_idempotent.then_some(())?;
        function[at] = build(op::S_MOV_B32).def(result).arg(source).finish();
        return Some(());
    }
    let (class, [copy, find, clear, compare]) = match subtarget.is_wave32() {
        true => (
            RegClass::SREG_32,
            [
                op::S_MOV_B32,
                op::S_FF1_I32_B32,
                op::S_BITSET0_B32,
                op::S_CMP_LG_U32,
            ],
        ),
        false => (
            RegClass::SREG_64,
            [
                op::S_MOV_B64,
                op::S_FF1_I32_B64,
                op::S_BITSET0_B64,
                op::S_CMP_LG_U64,
            ],
        ),
    };
    let [active, waiting, rest] = [(); 3].map(|()| function.add_vreg(class));
    let [identity, so_far, lane, value] = [(); 4].map(|()| function.add_vreg(RegClass::SREG_32));
    // An illegal opcode in the input would excuse the same one in the output.
    let test = match compare.exists_on(&subtarget) {
        true => build(compare),
        false => build(op::S_OR_B64).def(function.add_vreg(class)),
    };
    let (entry, body) = (at.block, split(function, at));
    function.insert_block(body);
    let phi = |to, first, later| {
        let entered = build(op::PHI).def(to).arg(first).arg(Operand::Block(entry));
        entered.arg(later).arg(Operand::Block(body))
    };
    function[entry].instrs.extend([
        build(copy).def(active).arg(subtarget.exec()).finish(),
        build(op::S_MOV_B32)
            .def(identity)
            .imm(reduction.identity.into())
            .finish(),
    ]);
    function[body].instrs.extend(
        [
            phi(so_far, identity, result),
            phi(waiting, active, rest),
            build(find).def(lane).arg(waiting),
            build(op::V_READLANE_B32).def(value).arg(source).arg(lane),
            build(reduction.step).def(result).arg(so_far).arg(value),
            build(clear).def(rest).arg(lane).arg(waiting),
            test.arg(rest).imm(0),
            build(op::S_CBRANCH_SCC1).arg(Operand::Block(body)),
        ]
        .map(Instr::from),
    );
    (function[entry].successors, function[body].successors) =
        (vec![body], vec![body, BlockId(body.0 + 1)]);
    Some(())
}

/// `S_TRAP 2` does nothing in a privileged wave of gfx11. So after it the wave tells its queue to abort, and halts.
fn trap(function: &mut Function, at: InstrRef) {
    const GET_DOORBELL: i64 = 128;
    const DOORBELL_BITS: i64 = 0x3ff;
    const ABORT: i64 = 0x400;
    const INTERRUPT: i64 = 1;
    let subtarget = function.subtarget;
    let build = |opcode| Instr::build(opcode, &subtarget);
    let [doorbell, id, message] = [(); 3].map(|()| function.add_vreg(RegClass::SREG_32));
    let (spare, mut block) = (PhysReg::from_name("ttmp2").expect("a register"), at.block);
    if at.index + 1 < function[block].instrs.len() || !function[block].successors.is_empty() {
        let (next, trap) = (split(function, at), function.add_block());
        function[block].instrs.push(
            build(op::S_CBRANCH_EXECNZ)
                .arg(Operand::Block(trap))
                .finish(),
        );
        (function[block].successors, block) = (vec![next, trap], trap);
    } else {
        function[block].instrs.pop();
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
