//! Whether the hardware can encode one instruction as it stands.
//!
//! Registers are judged by bank, width and alignment, not by LLVM's exact classes, which differ between releases in
//! ways that no encoding shows. A frame index passes wherever it stands: making it fit is the job of `prologepilog`.

mod constants;
mod constraints;
mod fields;
mod registers;
mod size;

use crate::{Function, Instr, OpFlags, OpName, Operand, PhysReg, Subtarget};

/// A reason that an instruction cannot be encoded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Illegal {
    /// The rule's short name, such as `constant-bus`.
    pub rule: &'static str,
    /// The index of the operand at fault, if it is one.
    pub operand: Option<usize>,
    /// What is wrong.
    pub message: String,
}

impl Illegal {
    /// A fault that only a look at the whole function shows.
    pub fn new(rule: &'static str, operand: Option<usize>, message: String) -> Self {
        Self {
            rule,
            operand,
            message,
        }
    }
}

struct Check<'a> {
    instr: &'a Instr,
    function: &'a Function,
    subtarget: &'a Subtarget,
    faults: Vec<Illegal>,
}

#[doc(hidden)]
impl Instr {
    /// Every reason that the instruction cannot be encoded on the function's subtarget.
    ///
    /// The function supplies the classes of virtual registers; the instruction need not be part of it.
    pub fn illegalities(&self, function: &Function) -> Vec<Illegal> {
        let mut check = Check {
            instr: self,
            function,
            subtarget: &function.subtarget,
            faults: Vec::new(),
        };
        if self.opcode.is_known() && !self.opcode.is_debug() {
            check.opcode();
            check.registers();
            check.constraints();
            check.constants();
            check.fields();
            check.scratch_width();
            check.offsets();
        }
        check.faults
    }

    /// The first of [`Instr::illegalities`].
    pub fn check_operands(&self, function: &Function) -> Result<(), Illegal> {
        self.illegalities(function)
            .into_iter()
            .next()
            .map_or(Ok(()), Err)
    }
}

impl Check<'_> {
    fn report(&mut self, rule: &'static str, message: String) {
        self.faults.push(Illegal {
            rule,
            operand: None,
            message,
        });
    }

    /// Reports a fault of one operand; `problem` continues a sentence that starts with the operand.
    fn report_operand(
        &mut self,
        rule: &'static str,
        index: usize,
        problem: impl std::fmt::Display,
    ) {
        let operand = match &self.instr.operands[index] {
            Operand::Reg(reg) => {
                reg.reg.display(self.function).to_string()
                    + &reg.sub.map_or(String::new(), |sub| format!(".{sub}"))
            }
            Operand::Imm(imm) if imm.unsigned_abs() >> 32 != 0 => format!("{imm:#x}"),
            other => other.to_string(),
        };
        self.faults.push(Illegal {
            rule,
            operand: Some(index),
            message: format!("{operand} {problem}"),
        });
    }

    fn opcode(&mut self) {
        let opcode = self.instr.opcode;
        if !opcode.exists_on(self.subtarget) {
            self.report(
                "opcode",
                format!("{} has no {opcode}", self.subtarget.cpu()),
            );
        }
        if self.instr.is(OpFlags::CALL) {
            return;
        }
        for needed in Instr::implicit_operands(opcode, self.subtarget) {
            let reg = needed.reg.phys().unwrap_or(PhysReg::NONE);
            let mut present = self
                .instr
                .regs()
                .filter(|operand| operand.is_implicit() && operand.is_def() == needed.is_def());
            if !present.any(|operand| operand.reg.phys().is_some_and(|other| other.overlaps(reg))) {
                self.report(
                    "implicit-operand",
                    format!("'{}' is missing", Operand::Reg(needed)),
                );
            }
        }
    }

    fn scratch_width(&mut self) {
        let resource = self.instr.operand(OpName::Srsrc).and_then(Operand::as_phys);
        let widest = self.subtarget.widest_buffer_scratch_access();
        if resource == Some(self.function.info.scratch_rsrc_reg)
            && let Some(bytes) = self
                .instr
                .opcode
                .facts()
                .access
                .and_then(|access| access.bytes)
            && self.instr.is(OpFlags::MUBUF)
            && bytes > widest
        {
            let cpu = self.subtarget.cpu();
            self.report(
                "scratch-width",
                format!("{bytes} bytes of scratch are moved, and {cpu} moves {widest} at a time"),
            );
        }
    }

    fn offsets(&mut self) {
        let opcode = self.instr.opcode;
        if !opcode.is(OpFlags::MUBUF | OpFlags::MTBUF | OpFlags::FLAT | OpFlags::DS | OpFlags::SMRD)
        {
            return;
        }
        for (index, (info, operand)) in opcode.operands().zip(&self.instr.operands).enumerate() {
            if let (Some(OpName::Offset | OpName::Offset0 | OpName::Offset1), &Operand::Imm(offset)) =
                (info.name, operand)
                && !opcode.is_legal_offset(offset, self.subtarget)
                && let Some(range) = opcode.offset_range(self.subtarget)
            {
                let problem = match range.contains(&offset) {
                    true => "is an offset that gfx10 mishandles".to_owned(),
                    false => format!(
                        "is outside the offset range {} to {}",
                        range.start(),
                        range.end()
                    ),
                };
                self.report_operand("offset-range", index, problem);
            }
        }
    }
}
