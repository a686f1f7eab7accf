//! Tells whether a pass did anything but renumber virtual registers.

use laneproof_mir::{Block, Function, Instr, LiveIn, Operand, Reg, RegOperand, VirtReg};

/// A one-to-one map between the virtual registers of two functions, grown as they are compared.
struct Renumbering<'a> {
    before: &'a Function,
    after: &'a Function,
    forward: Vec<Option<VirtReg>>,
    backward: Vec<Option<VirtReg>>,
}

/// Memory operands and debug locations are not compared: people write them more loosely than llc prints them.
pub(crate) fn differ_only_in_numbering(before: &Function, after: &Function) -> bool {
    let same_lengths = before
        .blocks
        .iter()
        .map(|block| block.instrs.len())
        .eq(after.blocks.iter().map(|block| block.instrs.len()));
    // These say which registers await their save.
    let [ours, theirs] = [&before.info, &after.info].map(|info| {
        (
            &info.wwm_reserved_regs,
            &info.spill_phys_vgprs,
            info.sgpr_for_exec_copy,
            info.scratch_rsrc_reg,
        )
    });
    let same_setting = ours == theirs && before.liveins.len() <= after.liveins.len();
    let mut map = Renumbering {
        before,
        after,
        forward: vec![None; before.vregs.len()],
        backward: vec![None; after.vregs.len()],
    };
    same_lengths
        && same_setting
        && before
            .blocks
            .iter()
            .zip(&after.blocks)
            .all(|(ours, theirs)| map.block(ours, theirs))
}

impl Renumbering<'_> {
    fn block(&mut self, ours: &Block, theirs: &Block) -> bool {
        let within = |some: &[LiveIn], all: &[LiveIn]| {
            some == all || some.iter().all(|livein| all.contains(livein))
        };
        ours.successors == theirs.successors
            && within(&ours.liveins, &theirs.liveins)
            && within(&theirs.liveins, &ours.liveins)
            && ours
                .instrs
                .iter()
                .zip(&theirs.instrs)
                .all(|(ours, theirs)| self.instr(ours, theirs))
    }

    fn instr(&mut self, ours: &Instr, theirs: &Instr) -> bool {
        (ours.opcode, ours.flags, ours.bundled, ours.operands.len())
            == (
                theirs.opcode,
                theirs.flags,
                theirs.bundled,
                theirs.operands.len(),
            )
            && ours
                .operands
                .iter()
                .zip(&theirs.operands)
                .all(|pair| match pair {
                    (Operand::Reg(ours), Operand::Reg(theirs)) => self.operand(ours, theirs),
                    (ours, theirs) => ours == theirs,
                })
    }

    fn operand(&mut self, ours: &RegOperand, theirs: &RegOperand) -> bool {
        let same_register = match (ours.reg, theirs.reg) {
            (Reg::Virt(old), Reg::Virt(new)) => {
                self.forward
                    .get_mut(old.index())
                    .is_some_and(|known| *known.get_or_insert(new) == new)
                    && self
                        .backward
                        .get_mut(new.index())
                        .is_some_and(|known| *known.get_or_insert(old) == old)
                    && (self.before[old].class, self.before[old].wwm)
                        == (self.after[new].class, self.after[new].wwm)
            }
            (old, new) => old == new,
        };
        same_register && (ours.sub, ours.flags) == (theirs.sub, theirs.flags)
    }
}
