//! `rewrite-partial-reg-uses`: a register that is only used in pieces takes the narrowest class that holds them.
//!
//! All pieces move down by one distance and each keeps its class. So every operand keeps its width, its bank and
//! its alignment, and no instruction needs a second look.

use laneproof_mir::{Function, PhysReg, RegClass, RegFlags, SubReg};
use smallvec::SmallVec;

use super::SubregPath;
use super::classes::{index_in, narrowest, piece_class, scalar_alignment};
use crate::Stats;

/// How a register is named, debug instructions aside.
#[derive(Clone, Default)]
struct Usage {
    whole: bool,
    indices: SmallVec<[SubReg; 4]>,
}

/// A register's new class, and the number of units by which its pieces move down.
#[derive(Clone, Copy)]
struct Rewrite {
    class: RegClass,
    shift: u32,
}

impl Rewrite {
    /// Where a piece goes, if the new register has it.
    fn apply(self, old: SubReg) -> Option<Option<SubReg>> {
        let new = index_in(
            self.class,
            SubReg::new(old.offset().checked_sub(self.shift)?, old.size()),
        );
        piece_class(self.class, new).map(|_| new)
    }
}

pub(crate) fn rewrite_partial_reg_uses(function: &mut Function, stats: &mut Stats) {
    let mut usage = vec![Usage::default(); function.vregs.len()];
    for (_, instr) in function
        .instrs()
        .filter(|(_, instr)| !instr.opcode.is_debug())
    {
        for operand in instr.regs() {
            let Some(reg) = operand.reg.virt() else {
                continue;
            };
            let usage = &mut usage[reg.index()];
            match operand.sub {
                None => usage.whole = true,
                Some(sub) if !usage.indices.contains(&sub) => usage.indices.push(sub),
                Some(_) => {}
            }
        }
    }
    for reg in function.liveins.iter().filter_map(|&(_, reg)| reg) {
        usage[reg.index()].whole = true;
    }
    let mut rewrites = vec![None; usage.len()];
    for ((info, usage), slot) in function.vregs.iter_mut().zip(usage).zip(&mut rewrites) {
        let Some(class) = info
            .class
            .filter(|_| !usage.whole && !usage.indices.is_empty())
        else {
            continue;
        };
        let Some((rewrite, path)) = plan(class, &usage.indices) else {
            stats.hit(SubregPath::PartialKept);
            continue;
        };
        (info.class, info.preferred, *slot) = (Some(rewrite.class), None, Some(rewrite));
        stats.hit(path);
    }
    for operand in function.instrs_mut().flat_map(|instr| instr.regs_mut()) {
        let Some(rewrite) = operand.reg.virt().and_then(|reg| rewrites[reg.index()]) else {
            continue;
        };
        match operand.sub.and_then(|sub| rewrite.apply(sub)) {
            Some(sub) => operand.sub = sub,
            // Only a debug instruction can name what is gone.
            None => (operand.reg, operand.sub) = (PhysReg::NONE.into(), None),
        }
        if operand.is_def() && operand.sub.is_none() {
            operand.flags -= RegFlags::UNDEF;
        }
    }
}

fn plan(old: RegClass, indices: &[SubReg]) -> Option<(Rewrite, SubregPath)> {
    let low = indices.iter().map(|sub| sub.offset()).min()?;
    let high = indices.iter().map(|sub| sub.units().end).max()?;
    let covered = indices.contains(&SubReg::new(low, high - low));
    let pieces: Vec<_> = indices
        .iter()
        .map(|&sub| Some((sub, piece_class(old, Some(sub))?)))
        .collect::<Option<_>>()?;
    // The distance is a multiple of each piece's alignment.
    let step = pieces.iter().map(|&(sub, class)| match class.is_vector() {
        true => 2 * class.alignment(),
        false => scalar_alignment(sub.size()),
    });
    let shift = if covered {
        low
    } else {
        low - low % step.max()?
    };
    let shifted: Vec<_> = pieces
        .iter()
        .map(|&(sub, class)| (SubReg::new(sub.offset() - shift, sub.size()), class))
        .collect();
    // A target that aligns vector tuples has no use for any other class of them.
    let aligned = |class: RegClass| {
        !old.is_vector() || class.bits() <= 32 || class.alignment() == old.alignment()
    };
    let class = narrowest(&shifted, |class| {
        class.size() < old.size() && aligned(class)
    })?;
    let path = match (covered, shift / 2 == low / 2) {
        (true, _) => SubregPath::PartialCovering,
        (false, true) => SubregPath::PartialShifted,
        (false, false) => SubregPath::PartialAligned,
    };
    Some((Rewrite { class, shift }, path))
}
