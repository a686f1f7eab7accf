//! Folding a clamp or a scaling into the output modifiers of the instruction that produces its input.

use laneproof_mir::{
    Function, Generation, Instr, InstrFlags, InstrRef, Mode, OpFlags, OpName, Opcode, Operand,
    PhysReg, RegOperand, Traits, ValueType,
};

use super::FoldPath;
use super::body::Body;
use super::evaluate::{has_live_side_result, zeroes_high_half};
use super::immediate::{OP_SEL_HI, modifiers};
use super::operands::{retag, untied};
use crate::flow::writes;

#[derive(Clone, Copy, PartialEq)]
enum Format {
    F16,
    F32,
    F64,
    PackedF16,
    PackedBf16,
}

impl Format {
    /// Whether denormals are kept in inputs, and in outputs.
    fn denormals(self, mode: &Mode) -> (bool, bool) {
        match self {
            Self::F32 => (mode.fp32_input_denormals, mode.fp32_output_denormals),
            Self::PackedBf16 => (true, true),
            _ => (
                mode.fp64_fp16_input_denormals,
                mode.fp64_fp16_output_denormals,
            ),
        }
    }

    /// The modifiers of a source that is read as it is.
    fn plain(self) -> i64 {
        if matches!(self, Self::PackedF16 | Self::PackedBf16) {
            OP_SEL_HI
        } else {
            0
        }
    }

    /// The `omod` field that multiplies by the number with these bits.
    fn scale(self, bits: u64) -> Option<i64> {
        let (factors, mask): ([u64; 3], _) = match self {
            Self::F16 => ([0x4000, 0x4400, 0x3800], 0xffff),
            Self::F32 => (
                [2.0f32, 4.0, 0.5].map(|factor| factor.to_bits().into()),
                0xffff_ffff,
            ),
            Self::F64 => ([2.0, 4.0, 0.5].map(f64::to_bits), u64::MAX),
            Self::PackedF16 | Self::PackedBf16 => return None,
        };
        (1..)
            .zip(factors)
            .find_map(|(omod, factor)| (factor == bits & mask).then_some(omod))
    }
}

/// The operation of a VOP3 opcode whose one result is a canonical float, and the format of that result.
fn float_operation(opcode: Opcode) -> Option<(&'static str, Format)> {
    const CANONICAL: &str = "ADD CEIL COS CVT CVT_OFF DIV_FIXUP DIV_FMAS EXP EXP_LEGACY FLOOR FMA FMAC \
        FMAC_LEGACY FMA_LEGACY FMA_MIX FMA_MIXLO FRACT FREXP_MANT LDEXP LOG LOG_LEGACY MAC \
        MAC_LEGACY MAD MAD_LEGACY MAD_MIX MAD_MIXLO MAX MAX3 MAXIMUM MAXIMUM3 MAXIMUMMINIMUM \
        MAXMIN MAX_NUM MED3 MIN MIN3 MINIMUM MINIMUM3 MINIMUMMAXIMUM MINMAX MIN_NUM MUL \
        MUL_LEGACY RCP RCP_IFLAG RNDNE RSQ SIN SQRT SUB SUBREV TANH TRIG_PREOP TRUNC";
    if !opcode.is(OpFlags::FP_CLAMP)
        || opcode.is(OpFlags::SDWA | OpFlags::DPP)
        || !opcode.is(OpFlags::VOP3)
    {
        return None;
    }
    let (operation, result) = opcode.float_operation()?;
    let format = match result {
        ValueType::F16 => Format::F16,
        ValueType::F32 => Format::F32,
        ValueType::F64 => Format::F64,
        ValueType::V2F16 => Format::PackedF16,
        ValueType::V2Bf16 => Format::PackedBf16,
        _ => return None,
    };
    let known = CANONICAL.split(' ').any(|known| known == operation) && !opcode.has(Traits::F8);
    known.then_some((operation, format))
}

fn may_trap(instr: &Instr) -> bool {
    instr.is(OpFlags::MAY_RAISE_FP_EXCEPTION) && !instr.flags.contains(InstrFlags::NOFPEXCEPT)
}

/// For each block, the first position at which MODE may differ from what it was on entry to the function.
fn first_unknown_mode(function: &Function) -> Vec<usize> {
    let changes = |instr: &Instr| writes(instr, PhysReg::MODE) || instr.is(OpFlags::UNKNOWN);
    let blocks = function.blocks.iter();
    let mut first: Vec<_> = blocks
        .map(|block| block.instrs.iter().position(changes).unwrap_or(usize::MAX))
        .collect();
    let mut work: Vec<_> = function
        .block_ids()
        .filter(|block| first[block.index()] != usize::MAX)
        .collect();
    while let Some(block) = work.pop() {
        let successors = function[block].successors.iter();
        work.extend(
            successors.filter(|next| std::mem::take(&mut first[next.index()]) == usize::MAX),
        );
    }
    first
}

impl Body<'_> {
    /// Folds `max(y, y)` with clamp, or `y` times 2, 4 or 0.5, into the instruction that defines `y`.
    pub(super) fn fold_output_modifier(&mut self, at: InstrRef) -> Option<()> {
        let instr = &self.function[at];
        let field = |name| instr.imm(name).unwrap_or(0);
        let clamps = field(OpName::Clamp) != 0;
        if !clamps && !instr.flags.contains(InstrFlags::NSZ) {
            return None;
        }
        let (operation, format) = float_operation(instr.opcode)?;
        let source = |name| {
            let index = instr.opcode.operand_index(name)?;
            instr
                .operands
                .get(index)
                .filter(|_| modifiers(instr, index) == format.plain())
        };
        let (a, b) = (source(OpName::Src0)?, source(OpName::Src1)?);
        let whole = |operand: &Operand| self.whole(operand.as_reg()?);
        let twice = || whole(a).filter(|&found| whole(b) == Some(found));
        let scaled =
            |value, factor| Some((whole(value)?, format.scale(self.constant(factor)?)?, 1));
        let ((value, def), omod, reads) = match operation {
            "MAX" | "MAX_NUM" if clamps => (twice()?, 0, 2),
            "ADD" if !clamps && format.plain() == 0 => (twice()?, 1, 2),
            "MUL" if !clamps => scaled(a, b).or_else(|| scaled(b, a))?,
            _ => return None,
        };
        let result = instr.operands[0].as_reg()?;
        if self.reads(value) != reads
            || field(OpName::Omod) != 0
            || may_trap(instr)
            || has_live_side_result(instr)
            || self.function.operand_size(result) != self.function.reg_size(value.into())
            || !self.mode_allows(at, format, clamps)
            || !self.can_modify(def, at, format, clamps)
        {
            return None;
        }
        let producer = &mut self.function[def];
        let (name, imm, path) = match clamps {
            true => (OpName::Clamp, 1, FoldPath::Clamp),
            false => (OpName::Omod, omod, FoldPath::OutputModifier),
        };
        *producer.operand_mut(name)? = Operand::Imm(imm);
        // With a modifier the short encoding is out of reach, and the tie has no more use.
        let opcode = untied(producer.opcode).filter(|opcode| opcode.exists_on(&self.subtarget));
        if let Some(opcode) = opcode.filter(|_| format != Format::F16) {
            retag(producer, opcode);
        }
        self.bypass(at, RegOperand::new(value));
        self.hit(path);
        Some(())
    }

    /// Whether MODE is known at `at`, and so at all that comes before it, and lets the modifier do the job.
    fn mode_allows(&self, at: InstrRef, format: Format, clamps: bool) -> bool {
        let mode = &self.function.info.mode;
        let (keeps_inputs, keeps_outputs) = format.denormals(mode);
        let allowed = if clamps {
            // Otherwise the maximum would flush a denormal that its producer has kept.
            keeps_inputs || !keeps_outputs
        } else {
            !mode.ieee && !keeps_outputs && self.subtarget.generation() < Generation::Gfx12
        };
        let unknown = || {
            self.lazy
                .first_unknown_mode
                .get_or_init(|| first_unknown_mode(self.function))
        };
        allowed && at.index < unknown()[at.block.index()]
    }

    /// Whether the instruction at `def` can take over the clamp or the scaling of the one at `at`.
    fn can_modify(&self, def: InstrRef, at: InstrRef, format: Format, clamps: bool) -> bool {
        let producer = &self.function[def];
        let unset = |name| producer.imm(name) == Some(0);
        let zeroes = |opcode| zeroes_high_half(opcode, &self.subtarget);
        let writes_high_half = !producer.is(OpFlags::VOP3P)
            && producer.imm(OpName::Src0Modifiers).unwrap_or(0) & OP_SEL_HI != 0;
        let same_half = format != Format::F16
            || (!writes_high_half
                && (!zeroes(self.function[at].opcode)
                    || (zeroes(producer.opcode) && self.covers(def, at))));
        float_operation(producer.opcode).is_some_and(|(_, own)| own == format)
            && !may_trap(producer)
            && same_half
            && (clamps || (unset(OpName::Clamp) && unset(OpName::Omod)))
    }
}
