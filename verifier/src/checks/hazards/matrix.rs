//! The wait states of matrix instructions and dot products, and of the AGPRs of gfx908.

use laneproof_mir::{Bank, Features, MatrixInput, OpFlags, OpName, PhysReg, Subtarget, op};

use super::Ends::{After, AfterLatest, When};
use super::Next::{Broken, Closed, Open};
use super::Source::{Llvm, MatrixTable};
use super::{Executed, Pair, Rule, exec_writes, needs, vector_writes, writes_where};
use crate::checks::executed::{VMEM, is_assembly};

/// The manuals' three classes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Xdl,
    Sgemm,
    Dgemm,
}

#[derive(Clone, Copy)]
struct Mfma {
    class: Class,
    /// A pass is four cycles.
    passes: u8,
}

fn is_mfma(executed: &Executed) -> bool {
    executed.is(OpFlags::MAI) && executed.opcode.facts().matrix.is_some()
}

fn mfma(executed: &Executed, subtarget: &Subtarget) -> Option<Mfma> {
    let shape = executed.opcode.facts().matrix?;
    let is_gfx942 = subtarget.has(Features::GFX940_INSTS);
    let class = match shape.input {
        MatrixInput::F64 => Class::Dgemm,
        MatrixInput::F32 if is_gfx942 => Class::Sgemm,
        _ => Class::Xdl,
    };
    // Formats 0 and 1 have eight bits.
    let has_bytes = |name| executed.instr.imm(name).is_none_or(|format| format < 2);
    let is_double_rate = match shape.input {
        MatrixInput::Chosen => !has_bytes(OpName::Cbsz) && !has_bytes(OpName::Blgp),
        MatrixInput::Xf32 => true,
        _ => is_gfx942 && shape.depth >= 8,
    };
    let passes = match (class, shape.rows) {
        (Class::Dgemm, 4) => 4,
        (Class::Dgemm, _) if subtarget.has(Features::GFX950_INSTS) => 16,
        (_, rows) if is_double_rate => rows / 4,
        (_, rows) => rows / 2,
    };
    Some(Mfma { class, passes })
}

const MEMORY: OpFlags = VMEM.union(OpFlags::DS).union(OpFlags::EXP);

/// The wait states after which the first instruction's result is in its registers.
fn until_written(first: Mfma, subtarget: &Subtarget) -> u8 {
    match (first.class, first.passes) {
        (Class::Sgemm, passes) | (Class::Dgemm, passes @ 4) => passes + 2,
        (Class::Xdl, passes @ 4..) if subtarget.has(Features::GFX950_INSTS) => passes + 4,
        (_, passes) => passes + 3,
    }
}

/// The wait states before the first instruction's result can be matrix C of the second.
fn until_accumulated(first: Mfma, second: Mfma, is_same: bool, subtarget: &Subtarget) -> u8 {
    let is_gfx942 = subtarget.has(Features::GFX940_INSTS);
    let is_gfx950 = subtarget.has(Features::GFX950_INSTS);
    let passes = first.passes;
    match (first.class, second.class) {
        (Class::Dgemm, Class::Xdl) => 0,
        (Class::Dgemm, _) if passes == 4 => 4,
        (Class::Dgemm, Class::Dgemm) if is_same => 0,
        (Class::Dgemm, _) => passes + 1,
        (Class::Xdl, Class::Dgemm) if !is_gfx942 => passes + 1,
        (Class::Xdl, _) if !is_gfx942 => needs(passes, !is_same),
        (Class::Sgemm, Class::Xdl) if is_gfx950 => 0,
        (Class::Sgemm, _) if is_same && passes == second.passes => {
            needs(2, is_gfx950 && passes == 2)
        }
        (Class::Sgemm, _) => passes,
        (Class::Xdl, Class::Xdl) if is_same && passes == second.passes => needs(2, passes == 2),
        (Class::Xdl, class) => {
            passes + 1 + u8::from(is_gfx950 && (class == Class::Xdl || passes > 2))
        }
    }
}

fn after_result(pair: &Pair) -> u8 {
    let (second, subtarget) = (pair.second, pair.subtarget);
    let Some(first) = mfma(pair.first, subtarget) else {
        return 0;
    };
    let written = until_written(first, subtarget);
    if let Some(next) = mfma(second, subtarget) {
        let reads = second
            .reads
            .iter()
            .filter(|read| read.reg.overlaps(pair.reg));
        let each = reads.map(|read| match read.name {
            Some(OpName::Src2) => until_accumulated(first, next, read.reg == pair.reg, subtarget),
            _ => written,
        });
        each.max().unwrap_or(0)
    } else if second.is(MEMORY) {
        let count = match (first.class, first.passes) {
            (Class::Dgemm, 4) => 9,
            (Class::Dgemm, _) => 18,
            _ => written,
        };
        needs(count, second.reads(pair.reg))
    } else {
        needs(
            written,
            second.is(OpFlags::VALU) && (second.reads(pair.reg) || second.writes(pair.reg)),
        )
    }
}

fn after_dot_product(pair: &Pair) -> u8 {
    let second = pair.second;
    let is_dependent = if second.opcode == pair.first.opcode {
        second.reads_as(OpName::Src0, pair.reg) || second.reads_as(OpName::Src1, pair.reg)
    } else {
        second.reads(pair.reg) || second.is(OpFlags::VALU) && second.writes(pair.reg)
    };
    needs(3, is_dependent && second.is(OpFlags::VALU | MEMORY))
}

fn accumulator(executed: &Executed) -> Vec<PhysReg> {
    let reads = executed.reads.iter();
    let matrix_c = reads.filter(|read| is_mfma(executed) && read.name == Some(OpName::Src2));
    matrix_c.map(|read| read.reg).collect()
}

fn is_gfx90a(subtarget: &Subtarget) -> bool {
    subtarget.has(Features::GFX90A_INSTS)
}

fn is_gfx908(subtarget: &Subtarget) -> bool {
    subtarget.has_agprs() && !is_gfx90a(subtarget)
}

fn reads_agpr(executed: &Executed) -> bool {
    executed.opcode == op::V_ACCVGPR_READ_B32_e64
}

fn writes_agpr(executed: &Executed) -> bool {
    executed.opcode == op::V_ACCVGPR_WRITE_B32_e64
}

/// On gfx908, after an MFMA or `V_ACCVGPR_WRITE` has written an AGPR.
fn after_agpr_write(pair: &Pair) -> u8 {
    let (second, first) = (pair.second, mfma(pair.first, pair.subtarget));
    let reads = (second.reads.iter()).filter(|read| read.reg.overlaps(pair.reg));
    let each = reads.map(|read| match (first, read.name) {
        _ if is_assembly(second.opcode) => 0,
        (Some(first), _) if !is_mfma(second) => first.passes + 2,
        (Some(_), Some(OpName::Src2)) => needs(2, read.reg != pair.reg),
        (Some(_), _) => 4,
        (None, Some(OpName::Src2)) => 1,
        (None, _) => 3,
    });
    let overwrites = writes_agpr(second) && second.writes(pair.reg);
    let until_replaced = first.map(|first| needs(first.passes - 1, overwrites));
    each.chain(until_replaced).max().unwrap_or(0)
}

pub(super) static RULES: &[Rule] = &[
    Rule {
        name: "valu-vgpr-then-mfma",
        source: MatrixTable,
        applies: is_gfx90a,
        opens: |first| {
            writes_where(first, |reg| {
                reg.is_vector()
                    && first.is(OpFlags::VALU)
                    && !first.is(OpFlags::DOT)
                    && !is_mfma(first)
            })
        },
        ends: After(2, |pair| {
            needs(2, is_mfma(pair.second) && pair.second.reads(pair.reg))
        }),
    },
    Rule {
        name: "valu-exec-then-mfma",
        source: MatrixTable,
        applies: is_gfx90a,
        opens: exec_writes,
        ends: After(4, |pair| needs(4, is_mfma(pair.second))),
    },
    Rule {
        name: "dot-result",
        source: MatrixTable,
        applies: is_gfx90a,
        opens: |first| writes_where(first, |reg| reg.is_vector() && first.is(OpFlags::DOT)),
        ends: After(3, after_dot_product),
    },
    Rule {
        name: "mfma-result",
        source: MatrixTable,
        applies: is_gfx90a,
        opens: |first| writes_where(first, |reg| reg.is_vector() && is_mfma(first)),
        ends: AfterLatest(20, after_result),
    },
    Rule {
        name: "mfma-accumulator-overwritten",
        source: MatrixTable,
        applies: is_gfx90a,
        opens: accumulator,
        ends: After(15, |pair| {
            let second = pair.second;
            let overwrites =
                second.is(OpFlags::VALU) && !is_mfma(second) && second.writes(pair.reg);
            let first = mfma(pair.first, pair.subtarget).filter(|first| first.class == Class::Xdl);
            first.map_or(0, |first| needs(first.passes - 1, overwrites))
        }),
    },
    Rule {
        name: "valu-then-agpr-write",
        source: Llvm,
        applies: is_gfx908,
        opens: |first| {
            let mut written = [vector_writes(first), exec_writes(first)].concat();
            written.retain(|reg| reg.bank() != Bank::Agpr);
            written
        },
        ends: After(4, |pair| {
            let is_dependent =
                (is_mfma(pair.second) || writes_agpr(pair.second)) && pair.second.reads(pair.reg);
            needs(if pair.reg.is_vector() { 2 } else { 4 }, is_dependent)
        }),
    },
    Rule {
        name: "agpr-result",
        source: Llvm,
        applies: is_gfx908,
        opens: |first| writes_where(first, |_| is_mfma(first) || writes_agpr(first)),
        ends: AfterLatest(18, after_agpr_write),
    },
    Rule {
        name: "agpr-accumulator-overwritten",
        source: Llvm,
        applies: is_gfx908,
        opens: accumulator,
        ends: After(13, |pair| {
            let overwrites = writes_agpr(pair.second) && pair.second.writes(pair.reg);
            let passes = mfma(pair.first, pair.subtarget).map_or(0, |first| first.passes);
            needs(passes.saturating_sub(3), overwrites)
        }),
    },
    Rule {
        name: "agpr-read-then-memory",
        source: Llvm,
        applies: is_gfx908,
        opens: |first| writes_where(first, |_| reads_agpr(first)),
        ends: After(2, |pair| {
            needs(
                2,
                pair.second.is(VMEM | OpFlags::DS) && pair.second.reads(pair.reg),
            )
        }),
    },
    Rule {
        name: "valu-agpr-move-memory",
        source: Llvm,
        applies: is_gfx908,
        opens: |first| {
            writes_where(first, |reg| {
                reg.is_vector() && first.is(OpFlags::VALU) && !first.is(OpFlags::MAI)
            })
        },
        ends: When(|pair| match (pair.age, pair.second) {
            (0, second) if reads_agpr(second) || writes_agpr(second) => Open(1),
            (1, second) if second.is(VMEM | OpFlags::DS) && second.reads(pair.reg) => Broken,
            _ => Closed,
        }),
    },
];
