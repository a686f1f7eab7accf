//! Instructions whose result is known from what their operands hold.

use laneproof_mir::{
    Bank, Generation, Instr, InstrRef, OpFlags, OpName, Opcode, Operand, RegClass, RegOperand,
    Subtarget, op,
};

use super::FoldPath;
use super::body::Body;
use super::immediate::modifiers;

/// A 32-bit operation on two values; the second is absent for `not`.
type Operation = fn(u32, u32) -> u32;

#[derive(Clone, Copy)]
enum Bitwise {
    And,
    Or,
    Xor,
    Other(Operation),
}

impl Bitwise {
    fn of(opcode: Opcode) -> Option<Self> {
        Some(match opcode.e64().unwrap_or(opcode) {
            op::S_AND_B32 | op::V_AND_B32_e64 => Self::And,
            op::S_OR_B32 | op::V_OR_B32_e64 => Self::Or,
            op::S_XOR_B32 | op::V_XOR_B32_e64 => Self::Xor,
            op::S_NOT_B32 | op::V_NOT_B32_e64 => Self::Other(|a, _| !a),
            op::S_XNOR_B32 => Self::Other(|a, b| !(a ^ b)),
            op::S_NAND_B32 => Self::Other(|a, b| !(a & b)),
            op::S_NOR_B32 => Self::Other(|a, b| !(a | b)),
            op::S_ANDN2_B32 => Self::Other(|a, b| a & !b),
            op::S_ORN2_B32 => Self::Other(|a, b| a | !b),
            op::S_LSHL_B32 | op::V_LSHL_B32_e64 => Self::Other(u32::wrapping_shl),
            op::S_LSHR_B32 | op::V_LSHR_B32_e64 => Self::Other(u32::wrapping_shr),
            op::S_ASHR_I32 | op::V_ASHR_I32_e64 => {
                Self::Other(|a, b| (a as i32).wrapping_shr(b) as u32)
            }
            op::V_LSHLREV_B32_e64 => Self::Other(|b, a| a.wrapping_shl(b)),
            op::V_LSHRREV_B32_e64 => Self::Other(|b, a| a.wrapping_shr(b)),
            op::V_ASHRREV_I32_e64 => Self::Other(|b, a| (a as i32).wrapping_shr(b) as u32),
            _ => return None,
        })
    }

    fn apply(self, a: u32, b: u32) -> u32 {
        match self {
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Other(operation) => operation(a, b),
        }
    }
}

/// Whether the instruction has an implicit operand that a move in its place would lose: a live SCC, or a marker.
pub(super) fn has_live_side_result(instr: &Instr) -> bool {
    instr
        .operands
        .iter()
        .enumerate()
        .any(|(index, operand)| match operand.as_reg() {
            Some(def) if def.is_def() => def.is_implicit() && !def.is_dead(),
            _ => operand.as_phys().is_some() && instr.is_marker(index),
        })
}

/// Whether a 16-bit instruction clears the high half of its 32-bit destination.
pub(super) fn zeroes_high_half(opcode: Opcode, subtarget: &Subtarget) -> bool {
    const PLAIN: &str = "V_ADD_F16 V_ADD_U16 V_ASHRREV_I16 V_CEIL_F16 V_COS_F16 V_CVT_F16_F32 V_CVT_F16_I16 \
        V_CVT_F16_U16 V_CVT_I16_F16 V_CVT_U16_F16 V_EXP_F16 V_FLOOR_F16 V_FRACT_F16 \
        V_FREXP_EXP_I16_F16 V_FREXP_MANT_F16 V_LDEXP_F16 V_LOG_F16 V_LSHLREV_B16 V_LSHRREV_B16 \
        V_MAX_F16 V_MAX_I16 V_MAX_U16 V_MIN_F16 V_MIN_I16 V_MIN_U16 V_MUL_F16 V_MUL_LO_U16 \
        V_RCP_F16 V_RNDNE_F16 V_RSQ_F16 V_SIN_F16 V_SQRT_F16 V_SUBREV_F16 V_SUBREV_U16 V_SUB_F16 \
        V_SUB_U16 V_TRUNC_F16";
    const UNTIL_GFX8: &str =
        "V_DIV_FIXUP_F16 V_FMA_F16 V_MAC_F16 V_MADAK_F16 V_MADMK_F16 V_MAD_F16 V_MAD_I16 V_MAD_U16";
    let is_among = |names: &str| names.split(' ').any(|name| name == opcode.stem());
    !opcode.is(OpFlags::SDWA | OpFlags::VOP3_OPSEL)
        && match subtarget.generation() {
            Generation::Gfx8 => is_among(PLAIN) || is_among(UNTIL_GFX8),
            Generation::Gfx9 => is_among(PLAIN),
            _ => false,
        }
}

impl Body<'_> {
    /// Replaces an instruction by a move or a copy, if it computes nothing new.
    pub(super) fn simplify(&mut self, at: InstrRef) -> Option<()> {
        let instr = &self.function[at];
        let result = *instr
            .operands
            .first()?
            .as_reg()
            .filter(|def| def.is_def() && def.reg.virt().is_some())?;
        let (value, path) = match instr.opcode {
            op::V_CNDMASK_B32_e32 | op::V_CNDMASK_B32_e64 | op::V_CNDMASK_B64_PSEUDO => {
                (self.equal_arms(at)?, FoldPath::EqualArms)
            }
            op::V_READFIRSTLANE_B32 | op::V_READLANE_B32 => {
                (self.uniform_source(at)?, FoldPath::UniformLaneRead)
            }
            _ if instr.is(OpFlags::SDWA | OpFlags::DPP) => return None,
            opcode => self.evaluate(at, Bitwise::of(opcode)?)?,
        };
        if has_live_side_result(&self.function[at]) {
            return None;
        }
        match value {
            Operand::Reg(read) if path == FoldPath::ZeroHighHalf => {
                self.bypass(at, read);
            }
            Operand::Reg(read) => {
                if let Some(reg) = read.reg.virt() {
                    self.extend(reg);
                }
                self.replace(at, self.copy(result, read));
            }
            value => self.replace(at, self.materialize(result, value)?),
        }
        self.hit(path);
        Some(())
    }

    fn evaluate(&self, at: InstrRef, operation: Bitwise) -> Option<(Operand, FoldPath)> {
        let instr = &self.function[at];
        let first = instr.operand(OpName::Src0)?;
        let second = instr.operand(OpName::Src1).unwrap_or(first);
        let imm = |value: u32| Operand::Imm((value as i32).into());
        let (constant, other) = match [first, second]
            .map(|operand| self.constant(operand).map(|bits| bits as u32))
        {
            [Some(a), Some(b)] => return Some((imm(operation.apply(a, b)), FoldPath::Evaluate)),
            [Some(constant), None] => (constant, second),
            [None, Some(constant)] => (constant, first),
            [None, None] => return None,
        };
        match (operation, constant) {
            (Bitwise::Or | Bitwise::Xor, 0) | (Bitwise::And, u32::MAX) if is_movable(other) => {
                Some((other.clone(), FoldPath::Identity))
            }
            (Bitwise::And, 0) | (Bitwise::Or, u32::MAX) => {
                Some((imm(constant), FoldPath::Identity))
            }
            (Bitwise::And, 0xffff) => {
                let (_, def) = self.whole(other.as_reg()?)?;
                // In a lane that the producer skipped, only the mask makes the high half known.
                (zeroes_high_half(self.function[def].opcode, &self.subtarget)
                    && self.covers(def, at))
                .then(|| (other.clone(), FoldPath::ZeroHighHalf))
            }
            _ => None,
        }
    }

    fn equal_arms(&self, at: InstrRef) -> Option<Operand> {
        let instr = &self.function[at];
        let arm = |name| {
            let index = instr.opcode.operand_index(name)?;
            instr
                .operands
                .get(index)
                .filter(|_| modifiers(instr, index) == 0)
        };
        let (a, b) = (arm(OpName::Src0)?, arm(OpName::Src1)?);
        let narrow = |bits: u64| {
            if instr.opcode == op::V_CNDMASK_B64_PSEUDO {
                bits as i64
            } else {
                (bits as i32).into()
            }
        };
        let name = |read: &RegOperand| (read.reg, read.sub, read.is_undef());
        match (self.constant(a).map(narrow), self.constant(b).map(narrow)) {
            (Some(a), Some(b)) => (a == b).then_some(Operand::Imm(a)),
            _ => (name(a.as_reg()?) == name(b.as_reg()?) && is_movable(a)).then(|| a.clone()),
        }
    }

    /// The constant or the SGPR that a lane read finds in whichever lane it looks.
    fn uniform_source(&self, at: InstrRef) -> Option<Operand> {
        let read = self.function[at]
            .reg(OpName::Src0)
            .filter(|read| !read.is_undef())?;
        let piece = self.piece(read).filter(|piece| {
            self.def(piece.reg)
                .is_some_and(|def| self.epochs.same(def, at))
        })?;
        if let Some(bits) = self.bits(piece) {
            return Some(Operand::Imm((bits as i32).into()));
        }
        if let Some(address) = self.address(piece) {
            return Some(address.clone());
        }
        let mut sources = self.sources(piece, at, false).pieces.into_iter();
        let scalar = sources
            .rfind(|&source| self.class_of(source).is_some_and(|class| class.is_scalar()))?;
        Some(
            RegOperand::new(scalar.reg)
                .with_sub(self.index_of(scalar))
                .into(),
        )
    }
}

/// Whether a copy or a move can read the operand as the instruction did.
fn is_movable(operand: &Operand) -> bool {
    match operand {
        Operand::Reg(read) => read
            .reg
            .phys()
            .is_none_or(|reg| reg.bank() != Bank::Special || RegClass::SREG_32.contains(reg)),
        Operand::FrameIndex(_) => true,
        _ => false,
    }
}
