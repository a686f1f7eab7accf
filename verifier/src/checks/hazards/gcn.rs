//! The wait states of gfx6 to gfx9, apart from those of matrix instructions.

use laneproof_mir::{Features, Generation, OpFlags, OpName, PhysReg, Subtarget, Traits, op};

use super::Ends::{After, When};
use super::Source::{Aco, Llvm, WaitStateTable};
use super::{
    Executed, Next, Pair, Rule, exec_writes, needs, opens_if, permutes_lanes, reads_where,
    scalar_writes, vector_writes, writes_where,
};
use crate::checks::executed::VMEM;
use crate::checks::waits::{Counter, Wait};

fn is_gcn(subtarget: &Subtarget) -> bool {
    subtarget.generation() <= Generation::Gfx9
}

fn is_gfx8_or_gfx9(subtarget: &Subtarget) -> bool {
    matches!(subtarget.generation(), Generation::Gfx8 | Generation::Gfx9)
}

fn is_gfx942(subtarget: &Subtarget) -> bool {
    subtarget.has(Features::GFX940_INSTS)
}

fn is_gfx950(subtarget: &Subtarget) -> bool {
    subtarget.has(Features::GFX950_INSTS)
}

pub(super) const MODE: i64 = 1;
const TRAPSTS: i64 = 3;

/// The hardware register that an `S_SETREG` writes.
pub(super) fn set_register(executed: &Executed) -> Option<i64> {
    let sets = executed.is(OpFlags::SOPK)
        && matches!(
            executed.opcode.stem(),
            "S_SETREG_B32" | "S_SETREG_IMM32_B32"
        );
    sets.then(|| Some(executed.immediate()? & 63))?
}

pub(super) fn got_register(executed: &Executed) -> Option<i64> {
    let gets = matches!(executed.opcode, op::S_GETREG_B32 | op::S_GETREG_B32_const);
    gets.then(|| Some(executed.immediate()? & 63))?
}

fn sets_vskip(executed: &Executed) -> bool {
    const VSKIP: i64 = 28;
    set_register(executed) == Some(MODE)
        && executed.immediate().is_some_and(|field| {
            let offset = field >> 6 & 31;
            (offset..=offset + (field >> 11 & 31)).contains(&VSKIP)
        })
}

fn selects_lane(executed: &Executed) -> bool {
    matches!(executed.opcode, op::V_READLANE_B32 | op::V_WRITELANE_B32)
}

fn reads_lane(executed: &Executed) -> bool {
    matches!(
        executed.opcode,
        op::V_READLANE_B32 | op::V_READFIRSTLANE_B32
    )
}

/// The data of a store or an atomic operation, if it is read late for being wider than 64 bits.
fn wide_store_data(executed: &Executed) -> Vec<PhysReg> {
    let is_late = executed.is(OpFlags::MAY_STORE)
        && (executed.is(OpFlags::FLAT)
            || executed.is(OpFlags::MUBUF | OpFlags::MTBUF)
                && executed.instr.reg(OpName::Soffset).is_none());
    let data = executed.reads.iter().filter(|read| {
        is_late
            && matches!(read.name, Some(OpName::Vdata | OpName::VdataIn))
            && read.reg.bits() > 64
    });
    data.map(|read| read.reg).collect()
}

fn reads_m0_early(executed: &Executed, generation: Generation) -> bool {
    let on_gfx9 = executed.copies_through_lds()
        || executed.is(OpFlags::VINTRP)
        || executed.is(OpFlags::DS) && executed.opcode.has(Traits::ADDS_LANE)
        || executed.is(OpFlags::SALU) && executed.opcode.is_indexed()
        || executed.reads(PhysReg::LDS_DIRECT);
    let is_message = matches!(
        executed.opcode,
        op::S_SENDMSG | op::S_SENDMSGHALT | op::S_TTRACEDATA
    );
    executed.uses_gds() || is_message || on_gfx9 && generation == Generation::Gfx9
}

/// The age is 1 once the scalar load has landed. Only a write of VCC after that makes VCCZ right again.
fn after_scalar_load(pair: &Pair) -> Next {
    let wait = Wait::of(pair.second, pair.subtarget.generation());
    match pair.second.opcode {
        op::S_CBRANCH_VCCZ | op::S_CBRANCH_VCCNZ => Next::Broken,
        _ if pair.second.is(OpFlags::CALL) => Next::Open(1),
        _ if pair.age == 1 && pair.second.writes.contains(&PhysReg::VCC) => Next::Closed,
        _ if wait.is_some_and(|wait| wait.count(Counter::Ds) == Some(0)) => Next::Open(1),
        _ => Next::Open(pair.age),
    }
}

fn reads_as_constant(pair: &Pair) -> bool {
    let has_carry = matches!(
        pair.second.opcode.stem(),
        "V_ADDC_U32" | "V_SUBB_U32" | "V_SUBBREV_U32"
    );
    pair.second.reads.iter().any(|read| {
        let is_carry = has_carry && (read.is_implicit || read.name == Some(OpName::Src2));
        let is_lane_enable = read.is_implicit && read.reg.overlaps(PhysReg::EXEC);
        read.reg.overlaps(pair.reg) && !is_carry && !is_lane_enable
    })
}

/// Whether SDWA or `op_sel` puts the result into another place than the whole register.
fn moves_result(executed: &Executed) -> bool {
    const DWORD: i64 = 6;
    const OP_SEL: i64 = 4;
    const DST_OP_SEL: i64 = 8;
    let has = |name, bit| executed.instr.imm(name).is_some_and(|bits| bits & bit != 0);
    if executed.is(OpFlags::SDWA) {
        return executed
            .instr
            .imm(OpName::DstSel)
            .is_some_and(|part| part != DWORD);
    }
    let picks_byte = matches!(
        executed.opcode.stem(),
        "V_CVT_SR_FP8_F32" | "V_CVT_SR_BF8_F32"
    );
    executed.is(OpFlags::VOP3_OPSEL)
        && !executed.is(OpFlags::VOP3P)
        && (has(OpName::Src0Modifiers, DST_OP_SEL)
            || picks_byte && has(OpName::Src2Modifiers, OP_SEL))
}

/// With XNACK, a run of memory instructions of one kind may be replayed from its start.
fn overwrites_clause_source(pair: &Pair, kind: OpFlags) -> Next {
    match pair.second.is(kind) {
        false => Next::Closed,
        _ if pair.second.writes(pair.reg) => Next::Broken,
        _ => Next::Open(0),
    }
}

pub(super) static RULES: &[Rule] = &[
    Rule {
        name: "setreg",
        source: WaitStateTable,
        applies: is_gcn,
        opens: |first| opens_if(set_register(first).is_some()),
        ends: After(2, |pair| {
            let set = set_register(pair.first);
            let returns = matches!(pair.second.opcode, op::S_RFE_B64 | op::S_RFE_RESTORE_B64);
            let is_from_gfx8 = pair.subtarget.generation() >= Generation::Gfx8;
            needs(2, got_register(pair.second) == set)
                .max(needs(
                    1 + u8::from(is_from_gfx8),
                    set_register(pair.second) == set,
                ))
                .max(needs(1, is_from_gfx8 && returns && set == Some(TRAPSTS)))
        }),
    },
    Rule {
        name: "vskip",
        source: WaitStateTable,
        applies: is_gcn,
        opens: |first| opens_if(first.opcode == op::S_SETVSKIP || sets_vskip(first)),
        ends: After(2, |pair| match pair.first.opcode {
            op::S_SETVSKIP => needs(2, got_register(pair.second) == Some(MODE)),
            _ => needs(
                2,
                pair.second
                    .is(OpFlags::VALU | VMEM | OpFlags::DS | OpFlags::EXP),
            ),
        }),
    },
    Rule {
        name: "valu-mask-then-zero-flag",
        source: WaitStateTable,
        applies: is_gcn,
        opens: |first| {
            writes_where(first, |reg| {
                first.is(OpFlags::VALU)
                    && (reg.overlaps(PhysReg::VCC) || reg.overlaps(PhysReg::EXEC))
            })
        },
        ends: After(5, |pair| {
            let flag = match pair.reg.overlaps(PhysReg::VCC) {
                true => PhysReg::SRC_VCCZ,
                false => PhysReg::SRC_EXECZ,
            };
            needs(5, pair.second.is(OpFlags::VALU) && pair.second.reads(flag))
        }),
    },
    Rule {
        name: "valu-sgpr-then-lane-select",
        source: WaitStateTable,
        applies: is_gcn,
        opens: scalar_writes,
        ends: After(4, |pair| {
            needs(
                4,
                selects_lane(pair.second) && pair.second.reads_as(OpName::Src1, pair.reg),
            )
        }),
    },
    Rule {
        name: "valu-vcc-then-div-fmas",
        source: WaitStateTable,
        applies: is_gcn,
        opens: |first| {
            writes_where(first, |reg| {
                first.is(OpFlags::VALU) && reg.overlaps(PhysReg::VCC)
            })
        },
        ends: After(4, |pair| {
            needs(
                4,
                matches!(
                    pair.second.opcode,
                    op::V_DIV_FMAS_F32_e64 | op::V_DIV_FMAS_F64_e64
                ),
            )
        }),
    },
    Rule {
        name: "store-data-overwritten",
        source: WaitStateTable,
        applies: |subtarget| is_gcn(subtarget) && subtarget.generation() > Generation::Gfx6,
        opens: wide_store_data,
        ends: After(2, |pair| {
            let count = 1 + u8::from(is_gfx942(pair.subtarget));
            needs(
                count,
                pair.second.is(OpFlags::VALU) && pair.second.writes(pair.reg),
            )
        }),
    },
    Rule {
        name: "valu-sgpr-then-smem",
        source: Aco,
        applies: |subtarget| subtarget.generation() == Generation::Gfx6,
        opens: scalar_writes,
        ends: After(4, |pair| {
            needs(
                4,
                pair.second.is(OpFlags::SMRD) && pair.second.reads(pair.reg),
            )
        }),
    },
    Rule {
        name: "smem-then-vccz",
        source: Llvm,
        applies: |subtarget| subtarget.generation() <= Generation::Gfx7,
        opens: |first| opens_if(first.is(OpFlags::SMRD) && !first.writes.is_empty()),
        ends: When(after_scalar_load),
    },
    Rule {
        name: "valu-sgpr-then-vmem",
        source: WaitStateTable,
        applies: is_gfx8_or_gfx9,
        opens: scalar_writes,
        ends: After(5, |pair| {
            needs(5, pair.second.is(VMEM) && pair.second.reads(pair.reg))
        }),
    },
    Rule {
        name: "salu-m0",
        source: WaitStateTable,
        applies: is_gfx8_or_gfx9,
        opens: |first| writes_where(first, |reg| first.is(OpFlags::SALU) && reg == PhysReg::M0),
        ends: After(1, |pair| {
            needs(1, reads_m0_early(pair.second, pair.subtarget.generation()))
        }),
    },
    Rule {
        name: "valu-vgpr-then-dpp",
        source: WaitStateTable,
        applies: is_gcn,
        opens: vector_writes,
        ends: After(2, |pair| {
            needs(
                2,
                pair.second.is(OpFlags::DPP) && pair.second.reads(pair.reg),
            )
        }),
    },
    Rule {
        name: "valu-exec-then-dpp",
        source: WaitStateTable,
        applies: is_gcn,
        opens: exec_writes,
        ends: After(5, |pair| needs(5, pair.second.is(OpFlags::DPP))),
    },
    Rule {
        name: "valu-sgpr-then-valu",
        source: WaitStateTable,
        applies: is_gfx942,
        opens: scalar_writes,
        ends: After(2, |pair| {
            needs(2, pair.second.is(OpFlags::VALU) && reads_as_constant(pair))
        }),
    },
    Rule {
        name: "valu-exec-then-lane",
        source: WaitStateTable,
        applies: is_gfx942,
        opens: exec_writes,
        ends: After(4, |pair| {
            let second = pair.second;
            needs(
                4,
                selects_lane(second) || reads_lane(second) || permutes_lanes(second),
            )
        }),
    },
    Rule {
        name: "valu-vgpr-then-readlane",
        source: WaitStateTable,
        applies: is_gfx942,
        opens: vector_writes,
        ends: After(1, |pair| {
            needs(1, reads_lane(pair.second) && pair.second.reads(pair.reg))
        }),
    },
    Rule {
        name: "moved-result",
        source: WaitStateTable,
        applies: is_gfx942,
        opens: |first| writes_where(first, |reg| reg.is_vector() && moves_result(first)),
        ends: After(1, |pair| {
            needs(
                1,
                pair.second.is(OpFlags::VALU) && pair.second.reads(pair.reg),
            )
        }),
    },
    Rule {
        name: "trans-result",
        source: WaitStateTable,
        applies: is_gfx942,
        opens: |first| writes_where(first, |reg| reg.is_vector() && first.is(OpFlags::TRANS)),
        ends: After(1, |pair| {
            let is_plain = pair.second.is(OpFlags::VALU) && !pair.second.is(OpFlags::TRANS);
            needs(1, is_plain && pair.second.reads(pair.reg))
        }),
    },
    Rule {
        name: "valu-vgpr-then-permlane",
        source: WaitStateTable,
        applies: is_gfx950,
        opens: vector_writes,
        ends: After(2, |pair| {
            needs(
                2,
                pair.second.reads(pair.reg) && permutes_lanes(pair.second),
            )
        }),
    },
    Rule {
        name: "smem-clause-replay",
        source: Llvm,
        applies: |subtarget| subtarget.has(Features::XNACK | Features::XNACK_SUPPORT),
        opens: |first| reads_where(first, |_| first.is(OpFlags::SMRD)),
        ends: When(|pair| overwrites_clause_source(pair, OpFlags::SMRD)),
    },
    Rule {
        name: "vmem-clause-replay",
        source: Llvm,
        applies: |subtarget| is_gcn(subtarget) && subtarget.has(Features::XNACK),
        opens: |first| {
            reads_where(first, |reg| {
                first.is(VMEM) && !first.writes.is_empty() && reg.is_vector()
            })
        },
        ends: When(|pair| overwrites_clause_source(pair, VMEM)),
    },
];
