//! The constraints of inline assembly, which MIR writes as a flag word before each group of operands.

use crate::{Instr, RegOperand, op};

/// The operands before the first group: the text, and its own flags.
const FIRST_GROUP: usize = 2;
const DEF_EARLY_CLOBBER: u32 = 3;
const CLOBBER: u32 = 4;

/// What inline assembly demands of one register operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AssemblyConstraint {
    /// The text may name the register, so no other will do.
    pub is_fixed: bool,
    /// It is a result that is written before the inputs are read.
    pub is_early_clobber: bool,
    /// The index of the result that must be in the same register.
    pub tied_to: Option<usize>,
}

#[doc(hidden)]
impl Instr {
    /// The register operands of inline assembly that have a constraint, by index.
    pub fn assembly_constraints(&self) -> Vec<(usize, &RegOperand, AssemblyConstraint)> {
        let (mut all, mut groups, mut at) = (Vec::new(), Vec::new(), FIRST_GROUP);
        while matches!(self.opcode, op::INLINEASM | op::INLINEASM_BR)
            && let Some(word) = self.operands.get(at).and_then(|word| word.as_imm())
        {
            // From bit 16 comes a register class, or with bit 31 the group that this one is tied to.
            let word = word as u32;
            let (kind, count, detail) = (word & 7, (word >> 3 & 0x1fff) as usize, word >> 16);
            let tied_group = detail.checked_sub(0x8000).map(|group| group as usize);
            let tied_to = tied_group.and_then(|group| groups.get(group).copied());
            let operands = self.operands.iter().enumerate().skip(at + 1).take(count);
            for (position, (index, operand)) in operands.enumerate() {
                let Some(reg) = operand.as_reg() else {
                    continue;
                };
                // Old tests give no class to a virtual register, and the allocator marks its choice `renamable`.
                let is_chosen =
                    reg.reg.virt().is_some() || reg.flags.contains(crate::RegFlags::RENAMABLE);
                let constraint = AssemblyConstraint {
                    is_fixed: kind == CLOBBER || detail == 0 && !is_chosen,
                    is_early_clobber: kind == DEF_EARLY_CLOBBER,
                    tied_to: tied_to.map(|first: usize| first + position),
                };
                all.push((index, reg, constraint));
            }
            groups.push(at + 1);
            at += 1 + count;
        }
        all
    }
}
