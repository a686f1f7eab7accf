//! The check that lets other code index operands without looking.

use crate::{Function, Instr, InstrRef, OpFlags, Operand, OperandInfo, OperandType, Reg, op};

/// A part of a function that has no meaning.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct ShapeError {
    /// The instruction at fault, if it is one.
    pub at: Option<InstrRef>,
    /// What is wrong, and where.
    pub message: String,
}

impl Function {
    /// Checks that each instruction has the operands of its opcode, in number and kind, and that all references
    /// lead somewhere.
    ///
    /// After it, every named operand exists, defs and only defs stand in def positions, modifiers are immediates,
    /// each virtual register has a class, and each sub-register index fits its register. Whether classes and
    /// constants suit the hardware is not checked.
    pub fn check_shape(&self) -> Result<(), ShapeError> {
        let error = |message: &str| {
            Err(ShapeError {
                at: None,
                message: message.to_owned(),
            })
        };
        if self.blocks.is_empty() {
            return error("the function has no blocks");
        }
        if self
            .blocks
            .iter()
            .flat_map(|block| &block.successors)
            .any(|block| block.index() >= self.blocks.len())
        {
            return error("a successor is not a block of the function");
        }
        self.instrs().try_for_each(|(at, instr)| {
            check_instr(self, instr).map_err(|problem| {
                let line = if instr.line == 0 {
                    String::new()
                } else {
                    format!("line {}: ", instr.line)
                };
                ShapeError {
                    at: Some(at),
                    message: format!("{line}{problem} in `{}`", instr.display(self)),
                }
            })
        })
    }
}

fn check_instr(function: &Function, instr: &Instr) -> Result<(), String> {
    if instr.opcode.is_debug() {
        return Ok(());
    }
    for (index, operand) in instr.operands.iter().enumerate() {
        check_references(function, instr, operand)
            .map_err(|problem| format!("operand {index} {problem}"))?;
    }
    let (explicit, expected) = (instr.explicit_operands(), instr.opcode.operands().len());
    let is_mask = |operand: &&Operand| matches!(operand, Operand::RegMask(_));
    let given = explicit.len() - explicit.iter().skip(expected).filter(is_mask).count();
    if given < expected || (given > expected && !instr.is(OpFlags::VARIADIC)) {
        return Err(format!(
            "expected {expected} explicit operands, found {given}"
        ));
    }
    for (index, (info, operand)) in instr.opcode.operands().zip(explicit).enumerate() {
        if let Some(kind) = expected_kind(info, index < instr.opcode.def_count(), operand) {
            return Err(format!("operand {index} must be {kind}"));
        }
    }
    let is_use = |operand: &Operand| operand.as_reg().is_some_and(|reg| reg.is_use());
    let is_index = |operand: &Operand| operand.as_sub_reg_index().is_some();
    let pairs = |second: &dyn Fn(&Operand) -> bool| {
        explicit[1..]
            .chunks(2)
            .all(|pair| matches!(pair, [a, b] if is_use(a) && second(b)))
    };
    let (fits, form) = match instr.opcode {
        op::PHI => (
            pairs(&|operand| operand.as_block().is_some()),
            "pairs of a register and a block",
        ),
        op::REG_SEQUENCE => (
            pairs(&is_index),
            "pairs of a register and a sub-register index",
        ),
        op::COPY | op::WWM_COPY => (is_use(&explicit[1]), "a register as the source"),
        op::EXTRACT_SUBREG => (
            is_use(&explicit[1]) && is_index(&explicit[2]),
            "a register and a sub-register index",
        ),
        op::INSERT_SUBREG => (
            is_use(&explicit[1]) && is_use(&explicit[2]) && is_index(&explicit[3]),
            "two registers and a sub-register index",
        ),
        op::SUBREG_TO_REG => (
            is_use(&explicit[2]) && is_index(&explicit[3]),
            "a number, a register and a sub-register index",
        ),
        _ => return Ok(()),
    };
    if !fits {
        return Err(format!("expected {form}"));
    }
    let room = explicit[0]
        .as_reg()
        .filter(|_| instr.opcode != op::EXTRACT_SUBREG)
        .or(explicit.get(1).and_then(Operand::as_reg));
    let room = room.map_or(0, |reg| function.operand_size(reg));
    match explicit
        .iter()
        .filter_map(Operand::as_sub_reg_index)
        .find(|index| index.units().end > room)
    {
        Some(index) => Err(format!("the index {index} lies outside the register")),
        None => Ok(()),
    }
}

fn check_references(
    function: &Function,
    instr: &Instr,
    operand: &Operand,
) -> Result<(), &'static str> {
    match operand {
        Operand::Block(block) if block.index() >= function.blocks.len() => {
            Err("is not a block of the function")
        }
        Operand::FrameIndex(index) if function.frame.object(*index).is_none() => {
            Err("is not an object of the frame")
        }
        Operand::Reg(reg) => {
            let is_def = |index: u8| {
                instr
                    .operands
                    .get(usize::from(index))
                    .and_then(Operand::as_reg)
                    .is_some_and(|def| def.is_def())
            };
            match (reg.reg, reg.sub) {
                (Reg::Virt(virt), _) if function.class(virt).is_none() => {
                    Err("has no register class")
                }
                (Reg::Phys(_), Some(_)) => Err("is a physical register with a sub-register index"),
                (_, Some(sub)) if sub.units().end > function.reg_size(reg.reg) => {
                    Err("has a sub-register index outside its register")
                }
                _ if reg.tied_to.is_some_and(|def| !is_def(def)) => {
                    Err("is tied to something that is not a def")
                }
                _ => Ok(()),
            }
        }
        _ => Ok(()),
    }
}

/// What the operand should have been, if it is of the wrong kind.
fn expected_kind(info: &OperandInfo, is_def: bool, operand: &Operand) -> Option<&'static str> {
    if is_def != operand.as_reg().is_some_and(|reg| reg.is_def()) {
        return Some(if is_def { "a register def" } else { "a use" });
    }
    match (info.ty, operand) {
        (OperandType::Reg, Operand::Reg(_) | Operand::FrameIndex(_)) => None,
        // A constant here is illegal, but its meaning is plain.
        (OperandType::Reg, Operand::Imm(_) | Operand::Symbol(_)) => None,
        (OperandType::Reg, _) => Some("a register"),
        (OperandType::Mods, Operand::Imm(_)) => None,
        (OperandType::Mods, _) => Some("an immediate"),
        (OperandType::Imm | OperandType::Constant(_), Operand::Reg(_)) => Some("a constant"),
        (OperandType::Label, Operand::Reg(_) | Operand::FrameIndex(_)) => Some("a block"),
        (OperandType::Source(..), Operand::RegMask(_) | Operand::SubRegIndex(_)) => {
            Some("a register or a constant")
        }
        _ => None,
    }
}
