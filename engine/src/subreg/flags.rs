//! The `undef` flags of merged registers.

use laneproof_mir::{BlockId, Cfg, Function, Instr, RegFlags, VirtReg, op};

use super::liveness::Liveness;
use super::reaching::Reaching;

/// Marks the reads that no write reaches, and the partial writes that no other piece lives across.
///
/// The writes of these registers must have no `undef` yet.
pub(super) fn mark_undefined(function: &mut Function, cfg: &Cfg, regs: &[VirtReg]) {
    let liveness = Liveness::new(function, cfg);
    let (mut undefined, mut unset) = (Vec::new(), Vec::new());
    for &reg in regs {
        let segments = liveness.segments(reg);
        let writes = liveness.accesses(reg).iter().filter(|access| access.writes);
        let first = writes
            .map(|write| write.at.block)
            .min_by_key(|&block| cfg.rank(block));
        for access in liveness.accesses(reg) {
            let point = liveness.point(access);
            let segment =
                segments.get(segments.partition_point(|segment| segment.points.end <= point));
            let live = segment
                .filter(|segment| segment.points.contains(&point))
                .map_or(0, |segment| segment.live.active);
            let partial = function[access.at].operands[access.operand]
                .as_reg()
                .is_some_and(|def| def.sub.is_some());
            let needed = if access.writes {
                live & !access.units
            } else {
                live & access.units
            };
            if needed == 0 && (partial || !access.writes) {
                undefined.push(*access);
            } else if (partial || !access.writes) && unset.last() != Some(&reg) {
                // LLVM wants a definition on every path to a read, and counts such a write as one.
                let dominated = first.is_some_and(|first| {
                    first != access.at.block && cfg.dominates(first, access.at.block)
                });
                if !dominated
                    && matches!(
                        liveness.reaching_def(reg, u64::MAX, access.at),
                        Reaching::Undefined
                    )
                {
                    unset.push(reg);
                }
            }
        }
    }
    for access in undefined {
        if let Some(operand) = function[access.at].operands[access.operand].as_reg_mut() {
            operand.flags |= RegFlags::UNDEF;
        }
    }
    let subtarget = function.subtarget;
    let defs = unset
        .into_iter()
        .map(|reg| Instr::build(op::IMPLICIT_DEF, &subtarget).def(reg).finish());
    function[BlockId::ENTRY].instrs.splice(..0, defs);
}
