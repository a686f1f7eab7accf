//! Single faults to plant in a correct output.

use std::collections::HashSet;
use std::fmt;

use laneproof_mir::{
    Function, Instr, InstrRef, OpFlags, OpName, Opcode, OperandType, Reg, RegClass, RegFlags,
    RegOperand, Release, UnitSet, op,
};
use rand::Rng;
use rand::seq::{IndexedRandom, IteratorRandom};

/// How many instructions are tried before a function is taken to have no place for a fault.
const ATTEMPTS: usize = 64;

/// A kind of fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Damage {
    /// Another register of the same bank and size, or another piece of the same register.
    Operand,
    /// Another constant, modifier or clamp bit.
    Constant,
    /// Another offset in a memory instruction.
    Offset,
    /// Another lane in a lane read or write.
    Lane,
    /// Another opcode with the same operands.
    Opcode,
    /// An instruction exchanged with the next, or two sources with each other.
    Order,
    /// An instruction left out.
    Drop,
    /// A VGPR result taken for uniform: every lane gets the first one's.
    Uniform,
    /// An added `undef`.
    Undef,
    /// An added `killed`.
    Kill,
    /// An added `dead`.
    Dead,
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl Damage {
    /// Every kind.
    pub const ALL: [Self; 11] = [
        Self::Operand,
        Self::Constant,
        Self::Offset,
        Self::Lane,
        Self::Opcode,
        Self::Order,
        Self::Drop,
        Self::Uniform,
        Self::Undef,
        Self::Kill,
        Self::Dead,
    ];

    /// `function` with one fault of this kind, and the instruction that has it.
    pub(super) fn plant(
        self,
        function: &Function,
        random: &mut impl Rng,
    ) -> Option<(Function, InstrRef)> {
        let sites: Vec<InstrRef> = function
            .instrs()
            .filter(|(_, instr)| self.suits(instr))
            .map(|(at, _)| at)
            .collect();
        let mut mutant = function.clone();
        let at = (0..ATTEMPTS).find_map(|_| {
            let &at = sites.choose(random)?;
            self.apply(&mut mutant, at, random).map(|()| at)
        })?;
        (mutant != *function).then_some((mutant, at))
    }

    /// Whether it is a `killed` or a `dead`, which changes no value.
    pub(super) fn is_claim(self) -> bool {
        matches!(self, Self::Kill | Self::Dead)
    }

    /// For a claim, the mutant as a later pass may take it: with the
    /// register undefined after the instruction.
    pub(super) fn at_its_word(
        self,
        original: &Function,
        mutant: &Function,
        at: InstrRef,
    ) -> Option<Function> {
        self.is_claim().then_some(())?;
        let mut operands = original[at].regs().zip(mutant[at].regs());
        let (flagged, _) = operands.find(|(old, new)| old != new)?;
        let forget = Instr::build(op::IMPLICIT_DEF, &mutant.subtarget)
            .def(RegOperand::new(flagged.reg).with_sub(flagged.sub));
        let mut function = mutant.clone();
        function[at.block]
            .instrs
            .insert(at.index + 1, forget.finish());
        Some(function)
    }

    fn suits(self, instr: &Instr) -> bool {
        let is_fixed = instr.is(OpFlags::TERMINATOR)
            || matches!(instr.opcode, op::PHI | op::BUNDLE)
            || instr.bundled;
        match self {
            _ if instr.opcode.is_debug() => false,
            Self::Offset => instr.imm(OpName::Offset).is_some(),
            Self::Lane => matches!(
                instr.opcode,
                op::V_READLANE_B32
                    | op::V_WRITELANE_B32
                    | op::SI_SPILL_S32_TO_VGPR
                    | op::SI_RESTORE_S32_FROM_VGPR
            ),
            Self::Constant => {
                instr.opcode != op::INLINEASM
                    && instr
                        .operands
                        .iter()
                        .any(|operand| operand.as_imm().is_some())
            }
            Self::Order | Self::Drop | Self::Uniform | Self::Kill | Self::Dead => !is_fixed,
            Self::Operand | Self::Opcode | Self::Undef => true,
        }
    }

    /// Leaves the function as it was if it gives `None`.
    fn apply(self, function: &mut Function, at: InstrRef, random: &mut impl Rng) -> Option<()> {
        let instr = &function[at];
        let position = |name| {
            instr
                .opcode
                .operand_index(name)
                .filter(|&index| index < instr.operands.len())
        };
        match self {
            Self::Operand => return replace_register(function, at, random),
            Self::Constant => {
                let index = (0..instr.operands.len())
                    .filter(|&index| is_constant(instr, index))
                    .choose(random)?;
                let old = instr.operands[index].as_imm()?;
                let new = match instr.opcode.operand(index)?.ty {
                    OperandType::Source(..) | OperandType::Constant(_) if random.random() => {
                        old ^ 1 << random.random_range(0..32)
                    }
                    OperandType::Mods => old ^ 1 << random.random_range(0..4),
                    _ => old ^ 1,
                };
                function[at].operands[index] = new.into();
            }
            Self::Offset | Self::Lane => {
                let (index, steps) = match self {
                    Self::Lane => (2, &[-1, 1, 1, 2, 32][..]),
                    _ => (position(OpName::Offset)?, &[-4, 4, -4, 4, 1, 2, 8, 16][..]),
                };
                let new = instr
                    .operands
                    .get(index)?
                    .as_imm()?
                    .checked_add(*steps.choose(random)?)
                    .filter(|&new| new >= 0)?;
                function[at].operands[index] = new.into();
            }
            Self::Opcode => function[at].opcode = sibling(instr.opcode, function, random)?,
            Self::Order => match position(OpName::Src0)
                .zip(position(OpName::Src1))
                .filter(|_| random.random())
            {
                Some((first, second)) => function[at].operands.swap(first, second),
                None => {
                    let instrs = &mut function[at.block].instrs;
                    instrs.get(at.index + 1).filter(|next| self.suits(next))?;
                    instrs.swap(at.index, at.index + 1);
                }
            },
            Self::Drop => drop(function[at.block].instrs.remove(at.index)),
            Self::Uniform => return broadcast(function, at),
            Self::Undef => {
                let operand = function[at].regs_mut().choose(random)?;
                (!operand.is_undef() && (operand.is_use() || operand.sub.is_some()))
                    .then_some(())?;
                operand.flags |= RegFlags::UNDEF;
            }
            Self::Kill | Self::Dead => return claim_end(function, at, self == Self::Kill, random),
        }
        Some(())
    }
}

/// Follows the instruction with a copy of its result's first lane to all active lanes.
fn broadcast(function: &mut Function, at: InstrRef) -> Option<()> {
    let def = function[at].defs().next()?;
    let result = RegOperand::new(def.reg).with_sub(def.sub);
    (function.is_vector(result.reg) && function.operand_size(&result) == 2).then_some(())?;
    let first = function.add_vreg(RegClass::SREG_32_XM0);
    let build = |opcode| Instr::build(opcode, &function.subtarget);
    let copies = [
        build(op::V_READFIRSTLANE_B32)
            .def(first)
            .arg(result)
            .finish(),
        build(op::COPY).def(result).arg(first).finish(),
    ];
    function[at.block]
        .instrs
        .splice(at.index + 1..at.index + 1, copies);
    Some(())
}

/// Says that a register's life ends here. Reserved and callee-saved ones live on whatever their flags say.
fn claim_end(
    function: &mut Function,
    at: InstrRef,
    kills: bool,
    random: &mut impl Rng,
) -> Option<()> {
    let mut exempt = function.reserved();
    exempt.union_with(&function.callee_saved(Release::LATEST));
    let written: Vec<Reg> = function[at].defs().map(|def| def.reg).collect();
    let operands = function[at].regs().copied().enumerate();
    let (index, operand) = operands
        .filter(|(_, operand)| operand.is_use() == kills)
        .choose(random)?;
    let overlaps = |other: &Reg| match (other.phys(), operand.reg.phys()) {
        (Some(other), Some(reg)) => other.overlaps(reg),
        _ => *other == operand.reg,
    };
    let is_rewritten = written.iter().filter(|other| overlaps(other)).count() > usize::from(!kills);
    let is_exempt = operand.reg.phys().is_some_and(|reg| exempt.overlaps(reg));
    let is_true = function.is_vector(operand.reg) && is_overwritten(function, at, &operand);
    (!is_rewritten && !is_exempt && !is_true && !operand.is_undef()).then_some(())?;
    function[at].regs_mut().nth(index)?.flags |= if kills {
        RegFlags::KILL
    } else {
        RegFlags::DEAD
    };
    Some(())
}

/// Whether the operand's value after `at` meets a def on some path, and a read on none.
///
/// Liveness knows nothing of lanes, so the value is then dead, although a def under a narrow EXEC leaves some of it.
fn is_overwritten(function: &Function, at: InstrRef, operand: &RegOperand) -> bool {
    let piece = |other: &RegOperand| other.sub.map_or(u64::MAX, |sub| sub.mask());
    let units = |other: &RegOperand| match (other.reg.phys(), operand.reg.phys()) {
        (Some(other), Some(reg)) => UnitSet::from_iter([other]).mask_of(reg),
        _ if other.reg == operand.reg => piece(other),
        _ => 0,
    };
    let whole = u64::MAX >> (64 - function.reg_size(operand.reg));
    let mut paths = vec![(at.block, at.index + 1, units(operand) & whole)];
    let (mut seen, mut meets_def) = (HashSet::new(), false);
    while let Some((block, first, mut left)) = paths.pop() {
        for instr in &function[block].instrs[first..] {
            let mut reads = instr.regs().filter(|other| other.is_use());
            if reads.any(|read| units(read) & left != 0) {
                return false;
            }
            for def in instr.defs() {
                meets_def |= units(def) & left != 0;
                left &= !units(def);
            }
        }
        let next = function[block].successors.iter();
        paths.extend(
            next.map(|&next| (next, 0, left))
                .filter(|&path| left != 0 && seen.insert(path)),
        );
    }
    meets_def
}

fn is_constant(instr: &Instr, index: usize) -> bool {
    instr.operands[index].as_imm().is_some()
        && instr.opcode.operand(index).is_some_and(|info| {
            info.ty != OperandType::Imm
                || matches!(
                    info.name,
                    Some(OpName::Clamp | OpName::Omod | OpName::Simm16 | OpName::Src0)
                )
        })
}

fn replace_register(function: &mut Function, at: InstrRef, random: &mut impl Rng) -> Option<()> {
    let index = random.random_range(0..function[at].explicit_operands().len().max(1));
    let old = *function[at].operands.get(index)?.as_reg()?;
    let shape = |reg: Reg, size| (reg.virt().is_some(), function.is_vector(reg), size);
    let instrs = &function[at.block].instrs;
    let nearby = instrs[at.index.saturating_sub(8)..instrs.len().min(at.index + 3)]
        .iter()
        .flat_map(Instr::regs);
    let alike = nearby.filter(|new| {
        (new.reg, new.sub) != (old.reg, old.sub)
            && shape(new.reg, function.operand_size(new))
                == shape(old.reg, function.operand_size(&old))
    });
    let new = *alike.choose(random)?;
    let operand = function[at].operands[index].as_reg_mut()?;
    (operand.reg, operand.sub) = (new.reg, new.sub);
    Some(())
}

/// An opcode near `old` in the table, where those of one family stand together, that takes the same operands.
fn sibling(old: Opcode, function: &Function, random: &mut impl Rng) -> Option<Opcode> {
    let reach = *[40, 4000].choose(random)?;
    let nearby = Opcode::all()
        .skip(old.index().saturating_sub(reach))
        .take(2 * reach);
    let kind = OpFlags::TERMINATOR
        | OpFlags::BARRIER
        | OpFlags::RETURN
        | OpFlags::VALU
        | OpFlags::SALU
        | OpFlags::VARIADIC;
    let alike = nearby.filter(|&new| {
        new != old
            && new.flags() & kind == old.flags() & kind
            && (new.def_count(), new.implicit_defs()) == (old.def_count(), old.implicit_defs())
            && new.operands().eq(old.operands())
            && new.exists_on(&function.subtarget)
    });
    alike.choose(random)
}

#[cfg(test)]
mod tests {
    use laneproof_mir::{BlockId, ParseOptions, parse};

    use super::*;

    /// Whether the lane read's operand is overwritten, in a loop that is followed by `last`.
    fn is_overwritten_before(last: &str) -> bool {
        let text = format!(
            "name: f\nbody: |\n  bb.0:\n    %0:vreg_64 = V_MOV_B64_PSEUDO 1, implicit $exec\n    \
             %1:sgpr_32 = V_READLANE_B32 %0.sub1, 10\n    S_CBRANCH_EXECNZ %bb.0, implicit $exec\n  \
             bb.1:\n    S_ENDPGM 0, implicit {last}\n"
        );
        let mut options = ParseOptions::default();
        options.cpu = Some("gfx900".into());
        let function = parse(&text, &options).unwrap().functions.remove(0);
        let (block, index) = (BlockId::ENTRY, 1);
        let at = InstrRef { block, index };
        is_overwritten(&function, at, function[at].operands[1].as_reg().unwrap())
    }

    #[test]
    fn a_def_in_the_next_iteration_ends_a_value_that_no_other_path_reads() {
        assert!(is_overwritten_before("%1"));
        assert!(is_overwritten_before("%0.sub0"));
        assert!(!is_overwritten_before("%0.sub1"));
    }
}
