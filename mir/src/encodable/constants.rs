//! Constants and the constant bus.
//!
//! A constant is inline, which is free, or a literal. An instruction has room for one literal, which several operands
//! may share if they encode to the same bits. A vector instruction also gets its literal, its SGPRs and an implicit VCC
//! or M0 over one bus, on which each distinct value counts once.

use super::Check;
use crate::{
    Constants, Encoding, Features, OpFlags, OpName, Operand, OperandInfo, OperandType, PhysReg,
    Reg, SubReg, Traits, ValueType, op,
};

const VECTOR_FORMATS: OpFlags = OpFlags::VOP1
    .union(OpFlags::VOP2)
    .union(OpFlags::VOPC)
    .union(OpFlags::VOP3)
    .union(OpFlags::VOP3P)
    .union(OpFlags::SDWA)
    .union(OpFlags::DPP);
const SCALAR_FORMATS: OpFlags = OpFlags::SOP1
    .union(OpFlags::SOP2)
    .union(OpFlags::SOPC)
    .union(OpFlags::SOPK);

/// A value that reaches an instruction from the scalar side.
#[derive(Clone, Copy, PartialEq)]
enum Scalar<'a> {
    Reg(Reg, Option<SubReg>),
    Literal(Encoding),
    Symbol(&'a Operand),
}

impl<'a> Check<'a> {
    /// Whether some 32-bit source is this number.
    fn has_dword(&self, imm: i64) -> bool {
        let mut sources = self.instr.opcode.operands().zip(&self.instr.operands);
        sources.any(|(info, operand)| {
            operand.as_imm() == Some(imm) && info.ty.value_type().is_some_and(|ty| ty.bits() == 32)
        })
    }

    /// Whether the opcode is one instruction of the hardware. The others are expanded, and take any constant.
    fn is_encoded(&self) -> bool {
        let formats = VECTOR_FORMATS | SCALAR_FORMATS | OpFlags::MUBUF | OpFlags::MTBUF;
        self.instr.is(formats) && !self.instr.opcode.has(Traits::EXPANDED)
    }

    pub(super) fn constants(&mut self) {
        let (instr, is_encoded) = (self.instr, self.is_encoded());
        let mut scalars = Vec::new();
        for (index, (info, operand)) in instr
            .opcode
            .operands()
            .zip(&instr.operands)
            .enumerate()
            .skip(instr.opcode.def_count())
        {
            let scalar = match operand {
                Operand::Reg(reg)
                    if self.function.is_vector(reg.reg) || !instr.is(VECTOR_FORMATS) =>
                {
                    None
                }
                Operand::Reg(reg) => match reg.reg {
                    Reg::Phys(reg)
                        if reg.is_null() || reg == PhysReg::NONE || reg == PhysReg::LDS_DIRECT =>
                    {
                        None
                    }
                    _ => Some(Scalar::Reg(reg.reg, reg.sub)),
                },
                Operand::FrameIndex(_) => None,
                _ if info.ty == OperandType::Reg || info.tied_to.is_some() => {
                    if !instr.is(OpFlags::SPILL) {
                        self.report_operand(
                            "constant-operand",
                            index,
                            "stands where only a register can",
                        );
                    }
                    None
                }
                _ if is_encoded => self.constant(index, info, operand),
                _ => None,
            };
            scalars.extend(scalar.filter(|scalar| !scalars.contains(scalar)));
        }
        if scalars
            .iter()
            .filter(|scalar| !matches!(scalar, Scalar::Reg(..)))
            .count()
            > 1
        {
            self.report(
                "literal",
                "there are two different literals, and room for only one".to_owned(),
            );
        } else if is_encoded && instr.is(VECTOR_FORMATS) {
            self.constant_bus(scalars);
        }
    }

    /// Checks a constant, and returns it if it is a literal.
    fn constant(
        &mut self,
        index: usize,
        info: &OperandInfo,
        operand: &'a Operand,
    ) -> Option<Scalar<'a>> {
        let (instr, subtarget) = (self.instr, self.subtarget);
        let (ty, constants) = match (info.ty, operand) {
            (OperandType::Source(ty, constants), _) => (ty, constants),
            (OperandType::Constant(ty), _) => (ty, Constants::Literal),
            (OperandType::Imm, Operand::Imm(imm))
                if info.name == Some(OpName::Simm16) && !(-0x8000..=0xffff).contains(imm) =>
            {
                self.report_operand("constant-operand", index, "does not fit 16 bits");
                return None;
            }
            _ => return None,
        };
        let is_long = instr.is(OpFlags::VOP3 | OpFlags::VOP3P);
        let scalar = match operand.as_imm().map(|imm| (imm, ty.encode(imm, subtarget))) {
            None => Scalar::Symbol(operand),
            Some((imm, Some(Encoding::Inline))) if constants == Constants::Literal => {
                Scalar::Literal(Encoding::Literal(if ty.bits() == 16 {
                    (imm as u16).into()
                } else {
                    imm as u32
                }))
            }
            Some((_, Some(Encoding::Inline))) => {
                self.inline_constant(index, info);
                return None;
            }
            Some((imm, Some(Encoding::Literal64(_))))
                if is_long && ty == ValueType::I64 && (-1 << 31..1 << 32).contains(&imm) =>
            {
                Scalar::Literal(Encoding::Literal(imm as u32))
            }
            // The number is written whole, so a 16-bit source can share it with a wider one.
            Some((imm, Some(Encoding::Literal(_)))) if ty.bits() == 16 && self.has_dword(imm) => {
                Scalar::Literal(Encoding::Literal(imm as u32))
            }
            Some((_, Some(encoding)))
                if !(is_long && matches!(encoding, Encoding::Literal64(_))) =>
            {
                Scalar::Literal(encoding)
            }
            Some(_) => {
                let holds = if ty == ValueType::F64 {
                    "only the high dword of an f64"
                } else {
                    "only 32 bits"
                };
                self.report_operand(
                    "unencodable-literal",
                    index,
                    format!("cannot be encoded: a literal holds {holds}"),
                );
                return None;
            }
        };
        if constants == Constants::Inline || instr.is(OpFlags::SDWA | OpFlags::DPP) {
            self.report_operand(
                "literal",
                index,
                "is not an inline constant, and this operand takes no literal",
            );
        } else if is_long && !subtarget.has(Features::VOP3_LITERAL) {
            self.report_operand(
                "literal",
                index,
                format!(
                    "is not an inline constant, and VOP3 takes no literal on {}",
                    subtarget.cpu()
                ),
            );
        }
        Some(scalar)
    }

    fn inline_constant(&mut self, index: usize, info: &OperandInfo) {
        let (instr, subtarget) = (self.instr, self.subtarget);
        let refused = (instr.is(OpFlags::SDWA) && !subtarget.has(Features::SDWA_SCALAR))
            || (instr.is(OpFlags::MAI)
                && info.name == Some(OpName::Src2)
                && subtarget.has(Features::MFMA_INLINE_LITERAL_BUG));
        if refused {
            self.report_operand(
                "constant-operand",
                index,
                format!("stands where {} takes no constant", subtarget.cpu()),
            );
        }
    }

    fn constant_bus(&mut self, mut scalars: Vec<Scalar<'_>>) {
        let (opcode, subtarget) = (self.instr.opcode, self.subtarget);
        let implicit = opcode
            .implicit_uses()
            .iter()
            .filter(|reg| [PhysReg::VCC, PhysReg::M0].contains(reg));
        for &reg in implicit {
            if !scalars.iter().any(
                |scalar| matches!(scalar, Scalar::Reg(Reg::Phys(other), _) if other.overlaps(reg)),
            ) {
                scalars.push(Scalar::Reg(reg.into(), None));
            }
        }
        // A lane number in M0 does not go over the bus, and neither does the index of GPR index mode.
        if matches!(opcode, op::V_WRITELANE_B32 | op::V_MOV_B32_indirect_write) {
            scalars.retain(|scalar| *scalar != Scalar::Reg(PhysReg::M0.into(), None));
        }
        let limit = match opcode {
            op::V_ACCVGPR_WRITE_B32_e64 if !subtarget.has(Features::GFX90A_INSTS) => 0,
            _ if opcode.is(OpFlags::SDWA) && !subtarget.has(Features::SDWA_SCALAR) => {
                opcode.implicit_uses().contains(&PhysReg::VCC).into()
            }
            _ => opcode.constant_bus_limit(subtarget),
        };
        if scalars.len() > limit as usize {
            let (count, cpu) = (scalars.len(), subtarget.cpu());
            let values = if count == 1 { "value is" } else { "values are" };
            self.report("constant-bus", format!("{count} scalar {values} read, and the constant bus of {cpu} carries {limit} here"));
        }
    }
}
