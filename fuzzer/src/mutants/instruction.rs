//! Faults in one instruction.

use laneproof_mir::{
    Function, Instr, InstrRef, OpFlags, OpName, Opcode, OperandType, Reg, RegClass, RegFlags,
    RegOperand, op,
};
use rand::Rng;
use rand::seq::{IndexedRandom, IteratorRandom};

use super::damage::{Damage, Mutant};
use super::flags::claim_end;

/// How many instructions are tried before a function is taken to have no place for a fault.
const ATTEMPTS: usize = 64;

/// `damage` is one of the kinds from [`Damage::Operand`] to [`Damage::Dead`].
pub(super) fn plant(damage: Damage, function: &Function, random: &mut impl Rng) -> Option<Mutant> {
    let sites: Vec<InstrRef> = function
        .instrs()
        .filter(|(_, instr)| damage.suits(instr))
        .map(|(at, _)| at)
        .collect();
    sites.first()?;
    let mut mutant = function.clone();
    let at = (0..ATTEMPTS).find_map(|_| {
        let &at = sites.choose(random)?;
        damage.apply(&mut mutant, at, random).map(|()| at)
    })?;
    Some(Mutant::at(mutant, at))
}

impl Damage {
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
            _ => true,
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
            _ => return claim_end(function, at, self == Self::Kill, random),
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
