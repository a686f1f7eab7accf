//! Instructions and their builder.

use std::sync::Arc;

use crate::{
    Generation, OpFlags, OpName, Opcode, Operand, OperandType, PhysReg, RegFlags, RegMask,
    RegOperand, Subtarget, op,
};

macro_rules! instr_flags {
    ($($name:ident $bit:literal $word:literal,)*) => {
        bitflags::bitflags! {
            /// The flags written before an opcode.
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
            pub struct InstrFlags: u32 {
                $(#[doc = concat!("`", $word, "`")] const $name = 1 << $bit;)*
            }
        }

        impl InstrFlags {
            /// Each flag with its spelling, in the order that llc prints them.
            pub(crate) const WORDS: &[(InstrFlags, &str)] = &[$((InstrFlags::$name, $word),)*];
        }
    };
}

instr_flags! {
    FRAME_SETUP 0 "frame-setup", FRAME_DESTROY 1 "frame-destroy", NNAN 2 "nnan", NINF 3 "ninf", NSZ 4 "nsz",
    ARCP 5 "arcp", CONTRACT 6 "contract", AFN 7 "afn", REASSOC 8 "reassoc", NUW 9 "nuw", NSW 10 "nsw",
    EXACT 11 "exact", NOFPEXCEPT 12 "nofpexcept", NOMERGE 13 "nomerge", UNPREDICTABLE 14 "unpredictable",
    NOCONVERGENT 15 "noconvergent", NNEG 16 "nneg", DISJOINT 17 "disjoint", NUSW 18 "nusw", SAMESIGN 19 "samesign",
    INBOUNDS 20 "inbounds",
}

/// A machine instruction. Two are equal if they differ at most in their source line.
#[derive(Clone)]
#[non_exhaustive]
pub struct Instr {
    /// The opcode.
    pub opcode: Opcode,
    /// The flags before the opcode.
    pub flags: InstrFlags,
    /// Explicit defs, then explicit uses, then implicit operands.
    pub operands: Vec<Operand>,
    /// The memory operands: the text after `::`, such as `(load (s32) from %stack.0, addrspace 5)`.
    pub memory: Option<Arc<str>>,
    /// What stands between the operands and the memory operands, such as `debug-location !7`.
    pub trailer: Option<Arc<str>>,
    /// Whether the instruction is in one bundle with the instruction before it.
    pub bundled: bool,
    /// The line of the file that it was read from, or 0.
    pub line: u32,
}

impl PartialEq for Instr {
    fn eq(&self, other: &Self) -> bool {
        (self.opcode, self.flags, self.bundled) == (other.opcode, other.flags, other.bundled)
            && (&self.operands, &self.memory, &self.trailer)
                == (&other.operands, &other.memory, &other.trailer)
    }
}

impl Eq for Instr {}

impl Instr {
    /// An instruction with exactly these operands.
    pub fn new(opcode: Opcode, operands: Vec<Operand>) -> Self {
        Self {
            opcode,
            flags: InstrFlags::empty(),
            operands,
            memory: None,
            trailer: None,
            bundled: false,
            line: 0,
        }
    }

    /// Starts an instruction that already has the opcode's implicit operands.
    ///
    /// ```
    /// use laneproof_mir::{Instr, PhysReg, Subtarget, op};
    ///
    /// let gfx900 = Subtarget::new("", "gfx900", "").unwrap();
    /// let instr = Instr::build(op::V_MOV_B32_e32, &gfx900).def(PhysReg::vgpr(0)).imm(7).finish();
    /// assert_eq!(instr.to_string(), "$vgpr0 = V_MOV_B32_e32 7, implicit $exec");
    /// ```
    pub fn build(opcode: Opcode, subtarget: &Subtarget) -> InstrBuilder {
        let mut operands = Vec::with_capacity(opcode.operands().len() + 3);
        operands.extend(Self::implicit_operands(opcode, subtarget).map(Operand::Reg));
        InstrBuilder {
            instr: Self::new(opcode, operands),
            explicit: 0,
            named: Vec::new(),
        }
    }

    /// The implicit operands that an opcode must have on a subtarget, defs first.
    pub(crate) fn implicit_operands(
        opcode: Opcode,
        subtarget: &Subtarget,
    ) -> impl Iterator<Item = RegOperand> + use<> {
        let vcc = subtarget.vcc();
        let operand = move |reg: PhysReg| {
            RegOperand::new(if reg == PhysReg::VCC { vcc } else { reg }).with(RegFlags::IMPLICIT)
        };
        let defs = opcode
            .implicit_defs()
            .iter()
            .map(move |&reg| operand(reg).with(RegFlags::DEF));
        defs.chain(opcode.implicit_uses().iter().map(move |&reg| operand(reg)))
    }

    /// Whether the opcode has any of these properties.
    #[inline]
    pub fn is(&self, flags: OpFlags) -> bool {
        self.opcode.is(flags)
    }

    /// The operand of this name.
    pub fn operand(&self, name: OpName) -> Option<&Operand> {
        self.operands.get(self.opcode.operand_index(name)?)
    }

    /// The operand of this name.
    pub fn operand_mut(&mut self, name: OpName) -> Option<&mut Operand> {
        self.operands.get_mut(self.opcode.operand_index(name)?)
    }

    /// The operand of this name, if it is an immediate.
    pub fn imm(&self, name: OpName) -> Option<i64> {
        self.operand(name)?.as_imm()
    }

    /// The operand of this name, if it is a register.
    pub fn reg(&self, name: OpName) -> Option<&RegOperand> {
        self.operand(name)?.as_reg()
    }

    /// The operands before the first implicit one.
    pub fn explicit_operands(&self) -> &[Operand] {
        &self.operands[..self
            .operands
            .iter()
            .position(Operand::is_implicit)
            .unwrap_or(self.operands.len())]
    }

    /// The register operands.
    pub fn regs(&self) -> impl DoubleEndedIterator<Item = &RegOperand> + Clone {
        self.operands.iter().filter_map(Operand::as_reg)
    }

    /// The register operands.
    pub fn regs_mut(&mut self) -> impl DoubleEndedIterator<Item = &mut RegOperand> {
        self.operands.iter_mut().filter_map(Operand::as_reg_mut)
    }

    /// The register operands that are defs, implicit ones included.
    pub fn defs(&self) -> impl DoubleEndedIterator<Item = &RegOperand> + Clone {
        self.regs().filter(|reg| reg.is_def())
    }

    /// The register operands that are uses, implicit ones included.
    pub fn uses(&self) -> impl DoubleEndedIterator<Item = &RegOperand> + Clone {
        self.regs().filter(|reg| reg.is_use())
    }

    /// Whether it defines EXEC or a half of it.
    pub fn writes_exec(&self) -> bool {
        let mut defs = self.defs().filter_map(|def| def.reg.phys());
        defs.any(|reg| reg.overlaps(PhysReg::EXEC))
    }

    /// The index of the def that the use at `index` is tied to.
    pub fn tied_def(&self, index: usize) -> Option<usize> {
        let written = self.operands.get(index)?.as_reg()?.tied_to;
        written
            .or_else(|| self.opcode.operand(index)?.tied_to)
            .map(usize::from)
    }

    /// The position of a call's register mask, if that is no convention's.
    #[doc(hidden)]
    pub fn narrowed_mask(&self) -> Option<usize> {
        self.operands.iter().position(|operand| matches!(operand, Operand::RegMask(mask) if matches!(**mask, RegMask::Custom(_))))
    }

    /// Whether it is the message `MSG_DEALLOC_VGPRS`.
    #[doc(hidden)]
    pub fn releases_vgprs(&self, subtarget: &Subtarget) -> bool {
        self.opcode == op::S_SENDMSG
            && subtarget.generation() >= Generation::Gfx11
            && self.operands.first().and_then(Operand::as_imm) == Some(3)
    }

    /// The two instructions that a VOPD instruction issues. Both read before either writes.
    #[doc(hidden)]
    pub fn dual_halves(&self) -> Option<[Self; 2]> {
        let [x, y] = self.opcode.dual_operations()?;
        let (defs, sources) = self.explicit_operands().split_at_checked(2)?;
        let mut sources = sources.iter();
        let mut half = |opcode: Opcode, def: &Operand| {
            let is_tied = |name| {
                let info = opcode.operand_index(name).and_then(|at| opcode.operand(at));
                info.is_some_and(|info| info.tied_to.is_some())
            };
            let operands = opcode.operands().map(|info| match info.name? {
                OpName::Vdst => Some(def.clone()),
                // The fields of VOP3 that the long encoding lacks.
                OpName::Clamp | OpName::Omod | OpName::OpSel => Some(Operand::Imm(0)),
                OpName::Src2Modifiers if is_tied(OpName::Src2) => Some(Operand::Imm(0)),
                OpName::Src2 if opcode == op::V_BITOP3_B32_e64 => Some(Operand::Imm(0)),
                _ => sources.next().cloned(),
            });
            let mut half = Self::new(opcode, operands.collect::<Option<_>>()?);
            half.flags = self.flags;
            half.regs_mut().for_each(|reg| reg.tied_to = None);
            Some(half)
        };
        let halves = [half(x, &defs[0])?, half(y, &defs[1])?];
        sources.next().is_none().then_some(halves)
    }

    /// Whether the operand at `index` is a marker: an implicit register that is not one of the opcode's own.
    #[doc(hidden)]
    pub fn is_marker(&self, index: usize) -> bool {
        let Some(operand) = self
            .operands
            .get(index)
            .and_then(Operand::as_reg)
            .filter(|reg| reg.is_implicit())
        else {
            return false;
        };
        let own = if self.opcode.is(OpFlags::UNKNOWN) && self.opcode.is_dual_issue() {
            &[PhysReg::EXEC, PhysReg::MODE, PhysReg::VCC]
        } else if operand.is_def() {
            self.opcode.implicit_defs()
        } else {
            self.opcode.implicit_uses()
        };
        !operand
            .reg
            .phys()
            .is_some_and(|reg| own.iter().any(|own| own.contains(reg)))
    }
}

/// Builds an [`Instr`]. Explicit operands go in order, or by name with [`InstrBuilder::set`].
#[must_use]
pub struct InstrBuilder {
    instr: Instr,
    explicit: usize,
    named: Vec<(usize, Operand)>,
}

impl InstrBuilder {
    /// Adds the next explicit operand.
    pub fn arg(mut self, operand: impl Into<Operand>) -> Self {
        self.instr.operands.insert(self.explicit, operand.into());
        self.explicit += 1;
        self
    }

    /// Adds the next explicit operands.
    pub fn args(self, operands: impl IntoIterator<Item = Operand>) -> Self {
        operands.into_iter().fold(self, Self::arg)
    }

    /// Adds the next explicit operand, as a def.
    pub fn def(self, reg: impl Into<RegOperand>) -> Self {
        self.arg(reg.into().with(RegFlags::DEF))
    }

    /// Adds the next explicit operand, an immediate.
    pub fn imm(self, value: i64) -> Self {
        self.arg(value)
    }

    /// Gives the operand of this name, if the opcode has one. Operands given in order fill the other positions.
    pub fn set(mut self, name: OpName, operand: impl Into<Operand>) -> Self {
        if let Some(index) = self.instr.opcode.operand_index(name) {
            self.named.retain(|(other, _)| *other != index);
            self.named.push((index, operand.into()));
        }
        self
    }

    /// Appends an implicit use.
    pub fn implicit(mut self, reg: impl Into<RegOperand>) -> Self {
        self.instr
            .operands
            .push(reg.into().with(RegFlags::IMPLICIT).into());
        self
    }

    /// Appends an implicit def.
    pub fn implicit_def(self, reg: impl Into<RegOperand>) -> Self {
        self.implicit(reg.into().with(RegFlags::DEF))
    }

    /// Marks the implicit defs that overlap `reg` as dead.
    pub fn dead(mut self, reg: PhysReg) -> Self {
        for operand in self
            .instr
            .regs_mut()
            .filter(|operand| operand.is_def() && operand.is_implicit())
        {
            if operand.reg.phys().is_some_and(|def| def.overlaps(reg)) {
                operand.flags |= RegFlags::DEAD;
            }
        }
        self
    }

    /// Adds instruction flags.
    pub fn flags(mut self, flags: InstrFlags) -> Self {
        self.instr.flags |= flags;
        self
    }

    /// Sets the memory operands, given with their parentheses.
    pub fn memory(mut self, text: impl Into<Arc<str>>) -> Self {
        self.instr.memory = Some(text.into());
        self
    }

    /// Ends the instruction. Explicit operands that were not given become 0, or `$noreg` where a register is needed.
    /// Registers in def positions become defs, early-clobber where the opcode says so.
    pub fn finish(self) -> Instr {
        let Self {
            mut instr,
            mut explicit,
            mut named,
        } = self;
        for (index, info) in instr.opcode.operands().enumerate() {
            let given = named
                .iter()
                .position(|(at, _)| *at == index)
                .map(|at| named.swap_remove(at).1);
            let blank = || {
                if info.ty == OperandType::Reg {
                    PhysReg::NONE.into()
                } else {
                    Operand::Imm(0)
                }
            };
            if let Some(operand) = given.or_else(|| (index >= explicit).then(blank)) {
                instr.operands.insert(index, operand);
                explicit += 1;
            }
            if let Some(reg) = instr.operands[index]
                .as_reg_mut()
                .filter(|_| index < instr.opcode.def_count())
            {
                reg.flags |= RegFlags::DEF;
                if info.early_clobber {
                    reg.flags |= RegFlags::EARLY_CLOBBER;
                }
            }
        }
        instr
    }
}

impl From<InstrBuilder> for Instr {
    fn from(builder: InstrBuilder) -> Self {
        builder.finish()
    }
}
