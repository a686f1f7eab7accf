//! Basic blocks, and positions in them.

use std::fmt;

use crate::{Instr, OpFlags, PhysReg, op};

/// A block's position in [`Function::blocks`](crate::Function::blocks), which is the layout order. The entry block is 0.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockId(pub u32);

impl BlockId {
    /// The entry block.
    pub const ENTRY: Self = Self(0);

    /// The position as an index.
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for BlockId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%bb.{}", self.0)
    }
}

debug_as_display!(BlockId);

/// The position of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InstrRef {
    /// Its block.
    pub block: BlockId,
    /// Its index in [`Block::instrs`].
    pub index: usize,
}

/// An entry of a block's `liveins`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct LiveIn {
    /// The register.
    pub reg: PhysReg,
    /// LLVM's lane mask, if one is written. It has two bits for each dword.
    pub mask: Option<u64>,
}

impl LiveIn {
    /// The parts of the register that are live. A dword counts as a whole if either of its bits is set.
    #[doc(hidden)]
    pub fn pieces(self) -> impl Iterator<Item = PhysReg> {
        let mask = self.mask.unwrap_or(u64::MAX);
        let pieces = self
            .reg
            .dwords()
            .enumerate()
            .filter(move |(index, _)| mask >> (2 * index) & 3 != 0);
        pieces.map(move |(_, dword)| {
            if self.reg.size() == 1 {
                self.reg
            } else {
                dword
            }
        })
    }
}

impl From<PhysReg> for LiveIn {
    fn from(reg: PhysReg) -> Self {
        Self { reg, mask: None }
    }
}

/// A basic block.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Block {
    /// The N of `bb.N` in the text. It is unique in the function but need not be the block's position.
    pub number: u32,
    /// The name of its IR block as written after `bb.N.`, or empty.
    pub name: String,
    /// What stands in parentheses after the label, such as `align 16`.
    pub attributes: Vec<String>,
    /// The physical registers that are live on entry.
    pub liveins: Vec<LiveIn>,
    /// The successors, including those that the text leaves implied.
    pub successors: Vec<BlockId>,
    /// The probability of each successor out of 2^31. They are ignored unless there is one for each.
    pub probabilities: Vec<u32>,
    /// The instructions. Those inside a bundle follow its `BUNDLE` header and are marked [`Instr::bundled`].
    pub instrs: Vec<Instr>,
}

impl Block {
    /// The index of the first of the terminators that end the block, or the block's length.
    pub fn first_terminator(&self) -> usize {
        let tail = self.instrs.iter().enumerate().rev();
        let tail =
            tail.take_while(|(_, instr)| instr.is(OpFlags::TERMINATOR) || instr.opcode.is_debug());
        tail.filter(|(_, instr)| instr.is(OpFlags::TERMINATOR))
            .last()
            .map_or(self.instrs.len(), |(index, _)| index)
    }

    /// The PHIs that open the block.
    pub fn phis(&self) -> &[Instr] {
        &self.instrs[..self
            .instrs
            .iter()
            .take_while(|instr| instr.opcode == op::PHI)
            .count()]
    }

    /// Whether control can run off the end, because the last instruction is no barrier.
    pub fn can_fall_through(&self) -> bool {
        !self
            .instrs
            .iter()
            .rfind(|instr| !instr.opcode.is_debug())
            .is_some_and(|last| last.is(OpFlags::BARRIER))
    }
}
