//! Modules and functions.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use crate::{
    Block, BlockId, CallingConv, Extra, Frame, FunctionInfo, Instr, InstrRef, Operand, PhysReg,
    Reg, RegClass, RegOperand, Subtarget, VirtReg, op,
};

/// What is known about a virtual register.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct VirtRegInfo {
    /// Its class. `None` for a number that the function does not use, and for GlobalISel's generic registers.
    pub class: Option<RegClass>,
    /// Its name, if the text calls it `%name`.
    pub name: Option<Arc<str>>,
    /// `preferred-register`
    pub preferred: Option<Reg>,
    /// Whether it has the flag `WWM_REG`, so that its inactive lanes matter.
    pub wwm: bool,
    /// What GlobalISel says of it: a type such as `(s32)`, after the bank if there is no class.
    #[doc(hidden)]
    pub generic: Option<Arc<str>>,
}

/// A machine function, with all that is needed to give it a meaning.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Function {
    /// Its name, without quotes.
    pub name: String,
    /// The subtarget that it is compiled for.
    pub subtarget: Subtarget,
    /// The IR function's calling convention.
    pub calling_conv: CallingConv,
    /// The IR function's attributes: `"key"="value"`, and words such as `nounwind` with an empty value.
    /// `target-cpu` and `target-features` are in [`Function::subtarget`] instead.
    pub attributes: BTreeMap<String, String>,
    /// `tracksRegLiveness`: whether the blocks' live-ins are complete.
    pub tracks_reg_liveness: bool,
    /// `isSSA`, if written. llc infers it otherwise; see [`Function::is_ssa`].
    pub declared_ssa: Option<bool>,
    /// The blocks, in layout order.
    pub blocks: Vec<Block>,
    /// The virtual registers, by number.
    pub vregs: Vec<VirtRegInfo>,
    /// The function's `liveins`, each with the virtual register that receives it.
    pub liveins: Vec<(PhysReg, Option<VirtReg>)>,
    /// `calleeSavedRegisters`, which replaces the convention's list.
    pub callee_saved_registers: Option<Vec<PhysReg>>,
    /// The stack frame.
    pub frame: Frame,
    /// `machineFunctionInfo`
    pub info: FunctionInfo,
    /// The other keys of the function's document.
    #[doc(hidden)]
    pub extra: Extra,
}

impl Function {
    /// A function in the C convention that tracks liveness and has no blocks yet.
    pub fn new(name: impl Into<String>, subtarget: Subtarget) -> Self {
        Self {
            name: name.into(),
            subtarget,
            calling_conv: CallingConv::C,
            attributes: BTreeMap::new(),
            tracks_reg_liveness: true,
            declared_ssa: None,
            blocks: Vec::new(),
            vregs: Vec::new(),
            liveins: Vec::new(),
            callee_saved_registers: None,
            frame: Frame::default(),
            info: FunctionInfo::default(),
            extra: Extra::new(),
        }
    }

    /// The value of an IR attribute.
    pub fn attribute(&self, key: &str) -> Option<&str> {
        self.attributes.get(key).map(String::as_str)
    }

    /// Makes a virtual register.
    pub fn add_vreg(&mut self, class: RegClass) -> VirtReg {
        self.vregs.push(VirtRegInfo {
            class: Some(class),
            ..VirtRegInfo::default()
        });
        VirtReg(self.vregs.len() as u32 - 1)
    }

    /// The class of a virtual register.
    pub fn class(&self, reg: VirtReg) -> Option<RegClass> {
        self.vregs.get(reg.index())?.class
    }

    /// The width of a register in 16-bit units, or 0 if it has no class.
    pub fn reg_size(&self, reg: Reg) -> u32 {
        match reg {
            Reg::Phys(reg) => reg.size(),
            Reg::Virt(reg) => match self.class(reg) {
                Some(RegClass::VREG_1) => self.subtarget.wave_size() / 16,
                class => class.map_or(0, RegClass::size),
            },
        }
    }

    /// The width in 16-bit units of the piece that an operand names.
    pub fn operand_size(&self, operand: &RegOperand) -> u32 {
        operand
            .sub
            .map_or_else(|| self.reg_size(operand.reg), |sub| sub.size())
    }

    /// Whether each lane has its own value in this register.
    pub fn is_vector(&self, reg: Reg) -> bool {
        match reg {
            Reg::Phys(reg) => reg.is_vector(),
            Reg::Virt(reg) => self.class(reg).is_some_and(RegClass::is_vector),
        }
    }

    /// Whether llc treats the function as SSA: it is not declared otherwise, and each virtual register has at most
    /// one def, which is whole.
    pub fn is_ssa(&self) -> bool {
        let mut defined = vec![false; self.vregs.len()];
        let mut defs = self.instrs().flat_map(|(_, instr)| instr.defs());
        self.declared_ssa != Some(false)
            && defs.all(|def| {
                let seen = def.reg.virt().and_then(|reg| defined.get_mut(reg.index()));
                seen.is_none_or(|seen| !std::mem::replace(seen, true) && def.sub.is_none())
            })
    }

    /// Appends an empty block.
    pub fn add_block(&mut self) -> BlockId {
        let number = self
            .blocks
            .iter()
            .map(|block| block.number + 1)
            .max()
            .unwrap_or(0);
        self.blocks.push(Block {
            number,
            ..Block::default()
        });
        BlockId(self.blocks.len() as u32 - 1)
    }

    /// Inserts an empty block at a position, and updates the references to the blocks that move.
    pub fn insert_block(&mut self, at: BlockId) {
        self.rename_blocks(|block| BlockId(block.0 + u32::from(block >= at)));
        self.add_block();
        self.blocks[at.index()..].rotate_right(1);
    }

    /// Rewrites every successor and block operand. The blocks themselves do not move.
    #[doc(hidden)]
    pub fn rename_blocks(&mut self, rename: impl Fn(BlockId) -> BlockId) {
        for block in &mut self.blocks {
            block
                .successors
                .iter_mut()
                .for_each(|successor| *successor = rename(*successor));
            for operand in block
                .instrs
                .iter_mut()
                .flat_map(|instr| &mut instr.operands)
            {
                if let Operand::Block(target) = operand {
                    *target = rename(*target);
                }
            }
        }
    }

    /// The blocks' ids, in layout order.
    pub fn block_ids(
        &self,
    ) -> impl DoubleEndedIterator<Item = BlockId> + ExactSizeIterator + Clone + use<> {
        (0..self.blocks.len() as u32).map(BlockId)
    }

    /// The successors that a block's branches and fall-through imply.
    pub fn implied_successors(&self, block: BlockId) -> Vec<BlockId> {
        let instrs = self[block]
            .instrs
            .iter()
            .filter(|instr| instr.opcode != op::PHI);
        let targets = instrs
            .flat_map(|instr| &instr.operands)
            .filter_map(Operand::as_block);
        let next = (self[block].can_fall_through() && block.index() + 1 < self.blocks.len())
            .then_some(BlockId(block.0 + 1));
        let mut successors = Vec::new();
        for target in targets.chain(next) {
            if !successors.contains(&target) {
                successors.push(target);
            }
        }
        successors
    }

    /// Every instruction with its position, in layout order.
    pub fn instrs(&self) -> impl Iterator<Item = (InstrRef, &Instr)> + Clone {
        self.block_ids().flat_map(move |block| {
            self[block]
                .instrs
                .iter()
                .enumerate()
                .map(move |(index, instr)| (InstrRef { block, index }, instr))
        })
    }

    /// Every instruction, in layout order.
    pub fn instrs_mut(&mut self) -> impl Iterator<Item = &mut Instr> {
        self.blocks.iter_mut().flat_map(|block| &mut block.instrs)
    }
}

macro_rules! indexing {
    ($($key:ty => $output:ty: |$function:ident, $at:ident| $place:expr,)*) => {$(
        impl Index<$key> for Function {
            type Output = $output;

            fn index(&self, $at: $key) -> &$output {
                let $function = self;
                &$place
            }
        }

        impl IndexMut<$key> for Function {
            fn index_mut(&mut self, $at: $key) -> &mut $output {
                let $function = self;
                &mut $place
            }
        }
    )*};
}

indexing! {
    BlockId => Block: |function, at| function.blocks[at.index()],
    InstrRef => Instr: |function, at| function.blocks[at.block.index()].instrs[at.index],
    VirtReg => VirtRegInfo: |function, at| function.vregs[at.index()],
}

/// The contents of a MIR file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Module {
    /// The embedded LLVM IR. Without it, printing makes stubs from what the functions say.
    pub ir: Option<Arc<str>>,
    /// The machine functions.
    pub functions: Vec<Function>,
}

impl Module {
    /// A module without embedded IR.
    pub fn new(functions: Vec<Function>) -> Self {
        Self {
            ir: None,
            functions,
        }
    }

    /// The function of this name.
    pub fn function(&self, name: &str) -> Option<&Function> {
        self.functions.iter().find(|function| function.name == name)
    }
}
