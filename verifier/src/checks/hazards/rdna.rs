//! The hazards of gfx10 to gfx12. Few of them end with time: most need an instruction of some kind in between.

use laneproof_mir::{
    Features, Generation, OpFlags, OpName, Operand, OperandType, PhysReg, Subtarget, Traits, op,
};

use super::Ends::When;
use super::Next::{Broken, Closed, Forks, Open};
use super::Source::{Aco, Llvm};
use super::{
    Dependency, Executed, Next, Pair, Rule, drains, exec_writes, is_scalar, needs, opens_if,
    permutes_lanes, reads_where, scalar_writes, vector_writes, wait_states, writes_where,
};
use crate::checks::executed::VMEM;
use crate::checks::waits::{Counter, Wait};

pub(super) fn is_rdna1(subtarget: &Subtarget) -> bool {
    subtarget.generation() == Generation::Gfx10 && !subtarget.has(Features::GFX10_3_INSTS)
}

fn is_from_gfx11(subtarget: &Subtarget) -> bool {
    subtarget.generation() >= Generation::Gfx11
}

fn is_gfx11_wave64(subtarget: &Subtarget) -> bool {
    subtarget.generation() == Generation::Gfx11 && !subtarget.is_wave32()
}

const VECTOR_ACCESS: OpFlags = VMEM.union(OpFlags::DS);
const MATRIX: OpFlags = OpFlags::WMMA.union(OpFlags::SWMMAC);

fn empties(pair: &Pair, counter: Counter) -> bool {
    let wait = Wait::of(pair.second, pair.subtarget.generation());
    wait.is_some_and(|wait| wait.count(counter) == Some(0))
}

/// Whether the vector memory and LDS instructions before the second have read their sources.
fn sources_are_read(pair: &Pair) -> bool {
    pair.second.is(OpFlags::VALU)
        || drains(pair.second, Dependency::VmVsrc)
        || pair.second.opcode == op::S_WAITCNT && pair.second.immediate() == Some(0)
}

/// Whether the VALU instructions before it have written their VGPRs.
fn results_are_written(executed: &Executed) -> bool {
    executed.is(VECTOR_ACCESS | OpFlags::EXP) || drains(executed, Dependency::VaVdst)
}

fn outcome(is_broken: bool, is_closed: bool) -> Next {
    match (is_broken, is_closed) {
        (true, _) => Broken,
        (_, true) => Closed,
        _ => Open(0),
    }
}

fn is_segment_access(executed: &Executed) -> bool {
    executed.is((VMEM - OpFlags::FLAT) | OpFlags::FLAT_GLOBAL | OpFlags::FLAT_SCRATCH)
}

/// The age is 1 once a branch has passed. An access of either kind opens a hazard of its own, and ends this one.
fn across_branch(pair: &Pair, is_other_kind: bool) -> Next {
    match pair.second {
        _ if is_other_kind && pair.age == 1 => Broken,
        second if second.is(OpFlags::DS) || is_segment_access(second) => Closed,
        _ if empties(pair, Counter::Store) => Closed,
        second => Open(pair.age | u8::from(second.is(OpFlags::BRANCH))),
    }
}

/// The age counts VALU instructions, and above them whether one was transcendental.
fn after_transcendental(pair: &Pair) -> Next {
    const SEEN: u8 = 8;
    let second = pair.second;
    if !second.is(OpFlags::VALU) {
        return if results_are_written(second) {
            Closed
        } else {
            Open(pair.age)
        };
    }
    let is_trans = second.is(OpFlags::TRANS);
    match pair.age {
        _ if second.reads_explicitly(pair.reg) => Broken,
        age if age % SEEN == 5 || is_trans && age >= SEEN => Closed,
        age => Open(age + 1 + if is_trans { SEEN } else { 0 }),
    }
}

/// The age counts VALU instructions within one of three phases: before the SALU writes EXEC, after that, and after
/// the write of the other VGPR.
fn partial_forwarding(pair: &Pair) -> Next {
    const EXEC_WRITTEN: u8 = 8;
    const BOTH_WRITTEN: u8 = 16;
    let (second, count) = (pair.second, pair.age % 8);
    if results_are_written(second) {
        return Closed;
    }
    if !second.is(OpFlags::VALU) {
        let writes_exec = second.is(OpFlags::SALU) && second.writes(PhysReg::EXEC);
        return Open(pair.age + needs(EXEC_WRITTEN, writes_exec && pair.age < EXEC_WRITTEN));
    }
    let later = (count < 2).then_some(pair.age + 1);
    match pair.age - count {
        BOTH_WRITTEN
            if second.reads_explicitly(pair.reg) && second.reads_explicitly(pair.other) =>
        {
            Broken
        }
        _ if second.writes(pair.reg) || second.writes(pair.other) => Closed,
        BOTH_WRITTEN if count < 4 => Open(pair.age + 1),
        BOTH_WRITTEN => Closed,
        EXEC_WRITTEN => Forks(later, BOTH_WRITTEN),
        _ => later.map_or(Closed, Open),
    }
}

fn lane_masks(executed: &Executed) -> Vec<PhysReg> {
    let takes_mask = matches!(
        executed.opcode.stem(),
        "V_CNDMASK_B32_dpp"
            | "V_CNDMASK_B16_dpp"
            | "V_ADDC_U32_dpp"
            | "V_SUBB_U32_dpp"
            | "V_SUBBREV_U32_dpp"
            | "V_CNDMASK_B32"
            | "V_CNDMASK_B16"
            | "V_ADDC_U32"
            | "V_SUBB_U32"
            | "V_SUBBREV_U32"
            | "V_DIV_FMAS_F32"
            | "V_DIV_FMAS_F64"
    );
    let has_vcc = executed.opcode.implicit_uses().contains(&PhysReg::VCC);
    let masks = executed.reads.iter().filter(|read| match has_vcc {
        true => read.is_implicit && read.reg.overlaps(PhysReg::VCC),
        false => read.name == Some(OpName::Src2) && !read.reg.overlaps(PhysReg::EXEC),
    });
    masks.filter(|_| takes_mask).map(|read| read.reg).collect()
}

/// The age is 1 once the SALU has overwritten the mask.
fn mask_write(pair: &Pair) -> Next {
    let second = pair.second;
    let reads_scalar = || {
        let is_sgpr = |reg: PhysReg| is_scalar(reg) && !reg.overlaps(PhysReg::EXEC);
        second.reads.iter().any(|read| is_sgpr(read.reg)) || has_literal(second, pair.subtarget)
    };
    match pair.age {
        _ if drains(second, Dependency::SaSdst) => Closed,
        0 if second.is(OpFlags::VALU) && reads_scalar() => Closed,
        0 => Open(u8::from(
            second.is(OpFlags::SALU) && !second.is(OpFlags::CALL) && second.writes(pair.reg),
        )),
        _ if second.is(OpFlags::SALU | OpFlags::VALU) && second.reads(pair.reg) => Broken,
        _ => Open(1),
    }
}

/// The age counts VALU instructions, which `waitvdst` lets stay unfinished. A transcendental one may overtake them.
fn lds_direct_after_valu(pair: &Pair) -> Next {
    const UNORDERED: u8 = 16;
    let (second, count) = (pair.second, pair.age % UNORDERED);
    let allowed = second
        .instr
        .imm(OpName::Waitvdst)
        .filter(|_| second.is(OpFlags::LDSDIR));
    let in_order = if pair.age < UNORDERED { count } else { 0 };
    match allowed {
        Some(allowed) if allowed <= in_order.into() => Closed,
        Some(_) if second.writes(pair.reg) => Broken,
        _ if results_are_written(second) => Closed,
        _ if !second.is(OpFlags::VALU) => Open(pair.age),
        _ if count == 14 => Closed,
        _ => Open((pair.age + 1) | needs(UNORDERED, second.is(OpFlags::TRANS))),
    }
}

fn vector_operands(executed: &Executed, kind: OpFlags) -> Vec<PhysReg> {
    let is_operand = |reg: PhysReg| executed.is(kind) && reg.is_vector();
    [
        reads_where(executed, is_operand),
        writes_where(executed, is_operand),
    ]
    .concat()
}

pub(super) static RULES: &[Rule] = &[
    Rule {
        name: "vmem-then-scalar-write",
        source: Aco,
        applies: is_rdna1,
        opens: |first| reads_where(first, |reg| first.is(VECTOR_ACCESS) && is_scalar(reg)),
        ends: When(|pair| {
            let overwrites =
                pair.second.is(OpFlags::SALU | OpFlags::SMRD) && pair.second.writes(pair.reg);
            outcome(overwrites, sources_are_read(pair))
        }),
    },
    Rule {
        name: "smem-then-valu-write",
        source: Aco,
        applies: is_rdna1,
        opens: |first| reads_where(first, |_| first.is(OpFlags::SMRD)),
        ends: When(|pair| {
            let second = pair.second;
            let separates = second.is(OpFlags::SALU)
                && !second.is(OpFlags::SOPP)
                && !second.opcode.has(Traits::WAIT)
                && !matches!(second.opcode, op::S_SETVSKIP | op::S_VERSION);
            let overwrites = second.is(OpFlags::VALU) && second.writes(pair.reg);
            outcome(overwrites, separates || empties(pair, Counter::Ds))
        }),
    },
    Rule {
        name: "exec-read-then-valu-write",
        source: Aco,
        applies: is_rdna1,
        opens: |first| {
            reads_where(first, |reg| {
                !first.is(OpFlags::VALU) && reg.overlaps(PhysReg::EXEC)
            })
        },
        ends: When(|pair| {
            let second = pair.second;
            let resolves = !scalar_writes(second).is_empty()
                || second.is(OpFlags::VALU) && second.instr.operand(OpName::Sdst).is_some()
                || drains(second, Dependency::SaSdst);
            outcome(!exec_writes(second).is_empty(), resolves)
        }),
    },
    Rule {
        name: "lds-branch-vmem",
        source: Aco,
        applies: is_rdna1,
        opens: |first| opens_if(first.is(OpFlags::DS)),
        ends: When(|pair| across_branch(pair, is_segment_access(pair.second))),
    },
    Rule {
        name: "vmem-branch-lds",
        source: Aco,
        applies: is_rdna1,
        opens: |first| opens_if(is_segment_access(first)),
        ends: When(|pair| across_branch(pair, pair.second.is(OpFlags::DS))),
    },
    Rule {
        name: "cmpx-then-permlane",
        source: Aco,
        applies: |subtarget| is_rdna1(subtarget) || is_from_gfx11(subtarget),
        opens: |first| opens_if(first.is(OpFlags::COMPARE) && !exec_writes(first).is_empty()),
        ends: When(|pair| {
            let second = pair.second;
            outcome(
                permutes_lanes(second),
                second.is(OpFlags::VALU) && second.opcode.stem() != "V_NOP",
            )
        }),
    },
    Rule {
        name: "trans-use",
        source: Aco,
        applies: |subtarget| subtarget.has(Features::TRANS_USE_HAZARD),
        opens: |first| writes_where(first, |reg| first.is(OpFlags::TRANS) && reg.is_vector()),
        ends: When(after_transcendental),
    },
    Rule {
        name: "partial-forwarding",
        source: Aco,
        applies: is_gfx11_wave64,
        opens: vector_writes,
        ends: When(partial_forwarding),
    },
    Rule {
        name: "mask-write",
        source: Aco,
        applies: is_gfx11_wave64,
        opens: lane_masks,
        ends: When(mask_write),
    },
    Rule {
        name: "valu-then-lds-direct",
        source: Aco,
        applies: is_from_gfx11,
        opens: |first| vector_operands(first, OpFlags::VALU),
        ends: When(lds_direct_after_valu),
    },
    Rule {
        name: "vmem-then-lds-direct",
        source: Aco,
        applies: is_from_gfx11,
        opens: |first| vector_operands(first, VECTOR_ACCESS),
        ends: When(|pair| {
            let second = pair.second;
            let waits = second.instr.imm(OpName::Waitvsrc) == Some(0);
            let overwrites = second.is(OpFlags::LDSDIR) && second.writes(pair.reg) && !waits;
            outcome(
                overwrites,
                waits || sources_are_read(pair) || second.is(OpFlags::EXP),
            )
        }),
    },
    Rule {
        name: "wmma-result",
        source: Llvm,
        applies: is_from_gfx11,
        opens: |first| writes_where(first, |_| first.is(MATRIX)),
        ends: When(|pair| {
            let second = pair.second;
            let reads = |name| second.reads_as(name, pair.reg);
            let is_input = reads(OpName::Src0)
                || reads(OpName::Src1)
                || second.is(OpFlags::SWMMAC) && reads(OpName::Src2);
            outcome(second.is(MATRIX) && is_input, second.is(OpFlags::VALU))
        }),
    },
    Rule {
        name: "fp-atomic-then-denorm-mode",
        source: Llvm,
        applies: |subtarget| subtarget.generation() == Generation::Gfx10,
        opens: |first| opens_if(first.is(VMEM) && first.is(OpFlags::FP_ATOMIC)),
        ends: When(|pair| match pair.second {
            second if second.opcode == op::S_DENORM_MODE => Broken,
            second if second.is(OpFlags::VALU) || second.opcode.has(Traits::WAIT) => Closed,
            second => Some(pair.age + wait_states(second))
                .filter(|&age| age < 3)
                .map_or(Closed, Open),
        }),
    },
];

fn has_literal(executed: &Executed, subtarget: &Subtarget) -> bool {
    let mut operands = executed
        .instr
        .operands
        .iter()
        .zip(executed.opcode.operands());
    operands.any(|(operand, info)| match (operand, info.ty) {
        (Operand::Reg(_), _) => false,
        (&Operand::Imm(value), OperandType::Source(ty, _)) => !ty.is_inline(value, subtarget),
        (_, ty) => ty.value_type().is_some(),
    })
}
