//! Variations on existing functions, so that a user's tests can seed a campaign.

use laneproof_mir::{
    Function, Instr, InstrRef, OpFlags, OpName, Opcode, Operand, OperandType, Reg, RegFlags,
    RegOperand, Release, op,
};
use laneproof_verifier::faults;
use rustc_hash::FxHashMap;

use super::constants::constant;
use super::dice::Dice;
use super::repair::holes;
use super::vocabulary::{Group, Vocabulary};
use crate::reduce::{fixed_instrs, tidy};

/// Changes a function in a few places, some of them with code from `donor`.
///
/// Gives `None` if the result is ill-formed. Branches and changes of EXEC stay as they are.
pub fn mutate(
    seed: &Function,
    donor: &Function,
    release: Release,
    bytes: &[u8],
) -> Option<Function> {
    let mut mutator = Mutator {
        dice: Dice::new(bytes),
        function: seed.clone(),
        release,
    };
    for _ in 0..mutator.dice.between(1, 4) {
        mutator.change(donor);
    }
    let mut function = mutator.function;
    tidy(&mut function, &holes(seed));
    let is_sound = function.check_shape().is_ok()
        && function.is_ssa() >= seed.is_ssa()
        && faults(&function, release).len() <= faults(seed, release).len();
    is_sound.then_some(function)
}

struct Mutator<'a> {
    dice: Dice<'a>,
    function: Function,
    release: Release,
}

/// The instructions that compute or move values, and can change without breaking the structure.
fn loose_instrs(function: &Function) -> Vec<InstrRef> {
    let fixed = fixed_instrs(function);
    let calls = OpFlags::TERMINATOR | OpFlags::CALL | OpFlags::META;
    let loose = function.instrs().filter(|(at, instr)| {
        !fixed.contains(at)
            && !instr.is(calls)
            && !instr.bundled
            && !matches!(instr.opcode, op::PHI | op::BUNDLE)
    });
    loose.map(|(at, _)| at).collect()
}

impl Mutator<'_> {
    fn change(&mut self, donor: &Function) -> Option<()> {
        let at = self.dice.try_pick(&loose_instrs(&self.function))?;
        match self.dice.between(0, 9) {
            0..=1 => self.change_immediate(at),
            2..=3 => self.change_opcode(at),
            4 => self.change_register(at),
            5 => self.swap_sources(at),
            6 => self.observe(at),
            7 => self.splice(at, donor),
            8 => self.grow_frame(),
            _ => {
                self.function[at.block].instrs.remove(at.index);
                Some(())
            }
        }
    }

    fn change_immediate(&mut self, at: InstrRef) -> Option<()> {
        let instr = &mut self.function[at];
        let index = self.dice.index(instr.explicit_operands().len());
        let info = instr
            .opcode
            .operand(index)
            .filter(|info| info.tied_to.is_none())?;
        let old = instr.operands[index].as_imm();
        let value = match info.ty {
            OperandType::Source(ty, _) => constant(&mut self.dice, ty),
            OperandType::Mods if instr.opcode.is(OpFlags::FP_CLAMP) => {
                old? ^ self.dice.pick(&[1, 2])
            }
            OperandType::Imm if info.name == Some(OpName::Clamp) => (old? == 0).into(),
            _ => return None,
        };
        instr.operands[index] = value.into();
        Some(())
    }

    /// Puts in another opcode that takes the same operands.
    fn change_opcode(&mut self, at: InstrRef) -> Option<()> {
        let old = self.function[at].opcode;
        let vocabulary = Vocabulary::shared(self.function.subtarget, self.release);
        let group = if self.dice.chance(30) {
            self.dice.pick(&[Group::Bitwise, Group::Other])
        } else {
            Group::of(old)
        };
        let alike = |new: &Opcode| {
            new.operands().eq(old.operands())
                && (new.implicit_defs(), new.implicit_uses())
                    == (old.implicit_defs(), old.implicit_uses())
        };
        let choices: Vec<_> = vocabulary
            .group(group)
            .iter()
            .copied()
            .filter(alike)
            .collect();
        self.function[at].opcode = self.dice.try_pick(&choices)?;
        Some(())
    }

    /// Makes a source read an earlier result of its block.
    fn change_register(&mut self, at: InstrRef) -> Option<()> {
        let function = &self.function;
        let index = self.dice.index(function[at].explicit_operands().len());
        let old = *function[at]
            .operands
            .get(index)?
            .as_reg()
            .filter(|old| old.is_use())?;
        let alike = |new: &Reg| match (old.reg, *new) {
            (Reg::Virt(old), Reg::Virt(new)) => function.class(old) == function.class(new),
            (Reg::Phys(old), Reg::Phys(new)) => {
                (old.bank(), old.size()) == (new.bank(), new.size())
            }
            _ => false,
        };
        let earlier = function[at.block].instrs[..at.index]
            .iter()
            .flat_map(Instr::defs);
        let earlier = earlier.filter(|def| def.sub.is_none() && !def.is_implicit());
        let choices: Vec<_> = earlier.map(|def| def.reg).filter(alike).collect();
        function[at].tied_def(index).is_none().then_some(())?;
        let reg = self.dice.try_pick(&choices)?;
        self.function[at].operands[index] = RegOperand { reg, ..old }.into();
        Some(())
    }

    fn swap_sources(&mut self, at: InstrRef) -> Option<()> {
        let instr = &mut self.function[at];
        let [first, second] =
            [OpName::Src0, OpName::Src1].map(|name| instr.opcode.operand_index(name));
        let (first, second) = (
            first?,
            second.filter(|&second| second < instr.operands.len())?,
        );
        instr
            .tied_def(first)
            .is_none()
            .then(|| instr.operands.swap(first, second))
    }

    /// Observes a result. Many tests only match text, and leave their results unread.
    fn observe(&mut self, at: InstrRef) -> Option<()> {
        let result = RegOperand {
            flags: RegFlags::empty(),
            ..*self.function[at].defs().next()?
        };
        let nop = Instr::build(op::S_NOP, &self.function.subtarget)
            .imm(0)
            .implicit(result);
        self.function[at.block]
            .instrs
            .insert(at.index + 1, nop.finish());
        Some(())
    }

    /// Inserts a few neighbouring instructions of another function, and observes the last.
    fn splice(&mut self, at: InstrRef, donor: &Function) -> Option<()> {
        let virtuals = !self.function.vregs.is_empty();
        let reserved = self.function.reserved();
        let portable = |instr: &&Instr| {
            let registers = instr
                .explicit_operands()
                .iter()
                .all(|operand| match operand {
                    Operand::Reg(operand) => match operand.reg {
                        Reg::Virt(reg) => virtuals && donor.class(reg).is_some(),
                        Reg::Phys(reg) => !virtuals && !reserved.overlaps(reg),
                    },
                    other => matches!(other, Operand::Imm(_) | Operand::SubRegIndex(_)),
                });
            registers && instr.memory.is_none() && instr.opcode.exists_on(&self.function.subtarget)
        };
        let loose = loose_instrs(donor);
        let run = loose
            .iter()
            .skip(self.dice.index(loose.len()))
            .take(self.dice.between(1, 5) as usize);
        let mut run: Vec<Instr> = run
            .map(|&at| &donor[at])
            .filter(portable)
            .cloned()
            .collect();
        let mut renamed = FxHashMap::default();
        for operand in run.iter_mut().flat_map(Instr::regs_mut) {
            if let Reg::Virt(old) = operand.reg {
                let class = donor.class(old)?;
                operand.reg = Reg::Virt(
                    *renamed
                        .entry(old)
                        .or_insert_with(|| self.function.add_vreg(class)),
                );
            }
        }
        let index = at.index + run.len().checked_sub(1)?;
        self.function[at.block]
            .instrs
            .splice(at.index..at.index, run);
        self.observe(InstrRef { index, ..at })
    }

    /// Moves the later stack objects towards the limit of an immediate offset.
    fn grow_frame(&mut self) -> Option<()> {
        let size = self.dice.pick(&[64, 2048, 4096]) - 4 * self.dice.between(0, 15);
        let mut objects = self.function.frame.objects.values_mut();
        let object = objects
            .find(|object| object.size > 0 && object.stack_id == laneproof_mir::StackId::Default)?;
        object.size = object.size.max(size.into());
        Some(())
    }
}
