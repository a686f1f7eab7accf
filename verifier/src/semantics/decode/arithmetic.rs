//! Arithmetic instructions: from a row of the table and an encoding's operands to one `Compute`.
//!
//! Whatever only selects bits, such as `op_sel` or an SDWA selector, is applied to the sources and the result, so all
//! encodings of an operation end in the same `LaneOp`. A modifier or field without a modelled meaning makes that
//! operation opaque, under a symbol that records it.

use laneproof_mir::{
    Features, Generation, InstrFlags, OpFlags, OpName, Operand, OperandType, PhysReg, RegOperand,
    Traits, ValueType, op,
};
use smallvec::SmallVec;

use super::family::Plan;
use super::operands::{constant, units};
use super::sdwa::sdwa_field;
use super::{Decoded, Decoder};
use crate::program::{Compute, Dest, Place, Source, Step, Taint};
use crate::semantics::domain::Symbol;
use crate::semantics::float::{FloatKind, Omod};
use crate::semantics::integer::{Basic, IntOp, Sign};
use crate::semantics::lane::{ABS, Flag, Kind, LaneOp, NEG};
use crate::semantics::table::{self, Row};

/// The source modifier that takes a 16-bit value from the high half.
pub(super) const OP_SEL: u8 = 4;
/// On the first source of an unpacked instruction, it sends a 16-bit result to the high half.
pub(super) const OP_SEL_HI: u8 = 8;

/// A source with the modifiers that have not yet been applied to it.
#[derive(Clone, Copy)]
pub(super) struct Input {
    pub(super) source: Source,
    pub(super) modifiers: u8,
}

impl Decoder<'_> {
    pub(super) fn arithmetic(&mut self, plan: &Plan, row: &Row) -> Decoded {
        let is_scalar = self.instr().is(OpFlags::SALU);
        let mut inputs = SmallVec::<[Input; 4]>::new();
        for position in 0..row.sources.len() {
            inputs.push(self.input(plan, row, position, is_scalar)?);
        }
        if row.takes_bit {
            let args = [constant(row.result, 1), inputs[0].source];
            let bit = self.computed(
                IntOp::Basic(Basic::Shl),
                &args,
                u16::from(row.result / 16),
                Taint::Strict,
            );
            inputs[0].source = Source::Reg(bit);
        }
        if row.result == 16 && self.has_op_sel() {
            inputs[0].modifiers &= !OP_SEL_HI;
        }
        let mut inputs: SmallVec<[Input; 4]> = row
            .order
            .iter()
            .filter_map(|&at| inputs.get(usize::from(at)).copied())
            .collect();
        // On a dot product the bits for neg and abs each negate one element.
        let op = self.specialise(plan, row, &mut inputs, !self.instr().is(OpFlags::VOP3P))?;
        let mut args: SmallVec<[Source; 4]> = inputs.iter().map(|input| input.source).collect();
        if matches!(row.op.kind, Kind::Int(IntOp::CountBelowLane(_))) {
            args.push(Source::LaneId);
        }
        if row.result == 1 {
            return self.comparison(op, &args, is_scalar);
        }
        let def = self.def(0)?;
        let is_vector = (!is_scalar || self.runs_per_lane())
            && (self.is_vector(def) || !args.iter().all(|&arg| self.is_uniform(arg)));
        let flag = self.flag(op, is_scalar)?;
        let taint = if op.is_opaque() {
            Taint::Strict
        } else {
            row.taint
        };
        if let Some(field) = self.instr().imm(OpName::DstSel).and_then(sdwa_field) {
            let value = self.temporary(u16::from(row.result / 16), true);
            self.apply(
                op,
                &args,
                &Vec::from_iter([Dest::Reg(value)].into_iter().chain(flag)),
                taint,
            );
            return self.deposit(value, field);
        }
        let to = match row.result {
            16 => self.half_result(plan, is_vector)?,
            width => self.def_as(0, u16::from(width / 16), is_vector)?,
        };
        let results: SmallVec<[Dest; 2]> = [Dest::Reg(to)].into_iter().chain(flag).collect();
        self.apply(op, &args, &results, taint);
        Ok(())
    }

    /// Emits `op`, with MODE if it needs that. A plain copy stays a move, whose definedness is exact.
    pub(super) fn apply(&mut self, op: LaneOp, args: &[Source], results: &[Dest], taint: Taint) {
        if let (true, &[from], &[Dest::Reg(to)]) = (op == IntOp::Identity.into(), args, results)
            && units(from) == to.units()
        {
            return self.assign(to, from);
        }
        if let [Dest::Reg(to)] = *results
            && to.units() == 4
            && !op.clamp
        {
            match op.kind {
                Kind::Int(sum @ (IntOp::Add(_) | IntOp::Sub(_))) => {
                    return self.by_halves(sum, [args[0], args[1]], to);
                }
                Kind::Int(IntOp::Chain(shift, Basic::Add)) => {
                    let shifted = self.computed(IntOp::Basic(shift), &args[..2], 4, taint);
                    return self.by_halves(
                        IntOp::Add(Sign::Unsigned),
                        [Source::Reg(shifted), args[2]],
                        to,
                    );
                }
                _ => {}
            }
        }
        let instr = self.instr();
        let mut args = SmallVec::from_slice(args);
        let needs_mode = match op.kind {
            Kind::Int(_) => false,
            Kind::Float(_) | Kind::FloatTest(..) => true,
            Kind::Opaque { .. } => instr.opcode.implicit_uses().contains(&PhysReg::MODE),
        };
        args.extend(needs_mode.then_some(Source::Reg(self.locations.mode())));
        let free_zero = op
            .result_format()
            .filter(|_| self.ignores_zero_signs || instr.flags.contains(InstrFlags::NSZ));
        let results = SmallVec::from_slice(results);
        self.emit(Step::Compute(Compute {
            op,
            args,
            results,
            lanes: self.lanes,
            taint,
            free_zero,
        }));
    }

    /// A sum or difference of 64 bits, in the two steps that most subtargets take for it.
    fn by_halves(&mut self, op: IntOp, args: [Source; 2], to: Place) {
        let op = match op {
            IntOp::Sub(_) => IntOp::Sub(Sign::Unsigned),
            _ => IntOp::Add(Sign::Unsigned),
        };
        let [lows, highs] = [0, 2].map(|first| args.map(|arg| self.slice(arg, first, 2)));
        let (low, carry) = (
            self.temporary(2, self.is_vector(to)),
            self.temporary(self.mask_units(), false),
        );
        let (flag, carry) = match self.is_vector(to) {
            true => (Dest::Mask(carry), Source::LaneBit(carry)),
            false => (Dest::Reg(carry.dword(0)), Source::Bit(carry.dword(0))),
        };
        self.compute(
            LaneOp::from(op).with_flag(Flag::Own),
            &lows,
            &[Dest::Reg(low), flag],
            Taint::Strict,
        );
        self.compute(
            op,
            &[highs[0], highs[1], carry],
            &[Dest::Reg(to.dword(1))],
            Taint::Strict,
        );
        self.assign(to.dword(0), Source::Reg(low));
    }

    /// The modifiers that go with the source at operand `index`.
    pub(super) fn modifiers(&self, index: usize) -> Decoded<u8> {
        match index
            .checked_sub(1)
            .and_then(|before| self.instr().opcode.operand(before))
        {
            Some(info) if info.ty == OperandType::Mods => Ok(self.immediate(index - 1)? as u8),
            _ => Ok(0),
        }
    }

    pub(super) fn value_type(&self, index: usize) -> Option<ValueType> {
        self.instr().opcode.operand(index)?.ty.value_type()
    }

    /// The source at `position` of the row. One that no operand names is the carry, or the old result.
    fn input(
        &mut self,
        plan: &Plan,
        row: &Row,
        position: usize,
        is_scalar: bool,
    ) -> Decoded<Input> {
        let width = row.sources[position];
        let plain = |source| Input {
            source,
            modifiers: 0,
        };
        let index = plan.sources.get(position).copied();
        if width == 1 && is_scalar {
            return Ok(plain(self.scc()));
        }
        if width == 1 {
            let mask = match index {
                Some(index) if self.is_saved_exec(index) => {
                    Source::Reg(self.place(self.register(index)?)?)
                }
                Some(index) => self.scalar(index, self.mask_units())?,
                None => self.implicit(self.subtarget.vcc()),
            };
            return Ok(plain(Source::LaneBit(self.in_place(mask))));
        }
        let units = u16::from(width / 16);
        let Some(index) = index else {
            let old = Source::Reg(self.def(0)?);
            let old = self.fit(old, units);
            return Ok(plain(if is_scalar && !self.runs_per_lane() {
                self.uniform(old)
            } else {
                old
            }));
        };
        if is_scalar
            && self
                .instr()
                .opcode
                .operand(index)
                .is_some_and(|info| info.name == Some(OpName::Simm16))
        {
            let short = self.immediate(index)?;
            return Ok(plain(constant(
                width,
                if row.is_unsigned {
                    short as u16 as u64
                } else {
                    short as i16 as u64
                },
            )));
        }
        if is_scalar {
            return self.salu_source(index, units).map(plain);
        }
        let modifiers = self.modifiers(index)?;
        if self.instr().is(OpFlags::SDWA) && position < 2 {
            return self.sdwa_input(
                index,
                [OpName::Src0Sel, OpName::Src1Sel][position],
                units,
                modifiers,
            );
        }
        if let Some(bits) = self.unconfirmed_pair(index)? {
            let pair = Kind::Opaque {
                symbol: Symbol::named("inline constant of a dot product"),
                width: 32,
                commutes: false,
            };
            let pair = self.computed(pair, &[constant(32, bits as u64)], 2, Taint::Strict);
            return Ok(Input {
                source: Source::Reg(pair),
                modifiers,
            });
        }
        if self.rearranges_halves(index, modifiers) {
            let halves = [
                self.half(index, modifiers & OP_SEL != 0)?,
                self.half(index, modifiers & OP_SEL_HI != 0)?,
            ];
            let pair = self.temporary(2, true);
            self.assign(pair.slice(0, 1), halves[0]);
            self.assign(pair.slice(1, 1), halves[1]);
            return Ok(Input {
                source: Source::Reg(pair),
                modifiers: modifiers & !OP_SEL | OP_SEL_HI,
            });
        }
        match width {
            // Where the encoding has no such bit, it stays among the modifiers and makes the operation opaque.
            16 if self.has_op_sel() || self.instr().is(OpFlags::VOP3P) => Ok(Input {
                source: self.half(index, modifiers & OP_SEL != 0)?,
                modifiers: modifiers & !OP_SEL,
            }),
            _ => Ok(Input {
                source: self.source(index, units)?,
                modifiers,
            }),
        }
    }

    /// An inline constant whose high half is not known. From gfx11 on, some dot products repeat the low half there.
    fn unconfirmed_pair(&self, index: usize) -> Decoded<Option<i64>> {
        let instr = self.instr();
        let (Some(bits), Some(ty @ (ValueType::V2F16 | ValueType::V2Bf16))) =
            (self.operand(index)?.as_imm(), self.value_type(index))
        else {
            return Ok(None);
        };
        let may_repeat = self.subtarget.generation() >= Generation::Gfx11
            && (instr.is(OpFlags::DOT)
                || instr
                    .opcode
                    .float_operation()
                    .is_some_and(|(name, _)| name == "DOT2"))
            && (ty == ValueType::V2Bf16 || !instr.is(OpFlags::VOP3P));
        let halves_differ = bits as u16 != (bits >> 16) as u16;
        Ok((may_repeat && halves_differ && ty.is_inline(bits, self.subtarget)).then_some(bits))
    }

    /// Whether a dot product's `op_sel` bits pick other halves than the usual. From gfx940 and gfx11 on
    /// they cannot be relied on, and stay part of the opaque operation.
    fn rearranges_halves(&self, index: usize, modifiers: u8) -> bool {
        self.instr()
            .opcode
            .flags()
            .contains(OpFlags::DOT | OpFlags::VOP3P)
            && matches!(
                self.value_type(index),
                Some(ValueType::V2I16 | ValueType::V2F16)
            )
            && modifiers & (OP_SEL | OP_SEL_HI) != OP_SEL_HI
            && self.subtarget.generation() < Generation::Gfx11
            && !self.subtarget.has(Features::GFX940_INSTS)
    }

    fn has_op_sel(&self) -> bool {
        self.instr().is(OpFlags::VOP3_OPSEL)
    }

    /// The high half of the dword that holds a 16-bit register. `op_sel` picks that, whichever half is named.
    fn high_half_of(&self, operand: &RegOperand) -> Decoded<Place> {
        if operand.reg.virt().is_some() && operand.sub.is_none() {
            return Err(self.unsupported("op_sel on a 16-bit register that has no place yet"));
        }
        Ok(Place::from(self.place(operand)?.loc()).slice(1, 1))
    }

    /// One half of a source. The low half of a 16-bit register is that register.
    pub(super) fn half(&mut self, index: usize, high: bool) -> Decoded<Source> {
        let operand = self.operand(index)?;
        if !high {
            return self.source(index, 1);
        }
        if let Some(reg) = operand
            .as_reg()
            .filter(|reg| self.function.operand_size(reg) == 1)
        {
            return match reg.is_undef() {
                true => self.source(index, 1),
                false => self.high_half_of(reg).map(Source::Reg),
            };
        }
        // For a 16-bit float the low half alone decides whether the constant is inline.
        if let (&Operand::Imm(bits), Some(ty @ (ValueType::F16 | ValueType::Bf16))) =
            (operand, self.value_type(index))
            && ty.is_inline(bits, self.subtarget)
        {
            return Ok(constant(
                16,
                if (-16..0).contains(&(bits as i16)) {
                    u64::MAX
                } else {
                    0
                },
            ));
        }
        let whole = self.source(index, 2)?;
        Ok(self.slice(whole, 1, 1))
    }

    /// The row's operation with this instruction's modifiers and fields. If one of them has no
    /// modelled meaning, the operation becomes opaque and its symbol records them.
    pub(super) fn specialise(
        &self,
        plan: &Plan,
        row: &Row,
        inputs: &mut [Input],
        has_signs: bool,
    ) -> Decoded<LaneOp> {
        let mut op = row.op;
        op.keeps_denormals = self.subtarget.generation() < Generation::Gfx9
            && matches!(op.kind, Kind::Float(float) if matches!(float.kind, FloatKind::Min | FloatKind::Max));
        let mut details = SmallVec::<[u64; 2]>::new();
        // Only the SDWA form of these conversions is reliable there.
        if self.subtarget.has(Features::CVT_FP8_VOP1_BUG)
            && self.instr().opcode.has(Traits::F8)
            && self.instr().is(OpFlags::SDWA)
        {
            details.push(u64::MAX - 2);
        }
        for &(index, name) in &plan.fields {
            match (name, self.immediate(index)?, &mut op.kind) {
                (Some(OpName::Bitop3), table, Kind::Int(IntOp::Table(own))) => *own = table as u8,
                (_, 0, _)
                | (
                    Some(OpName::DstSel | OpName::DstUnused | OpName::Src0Sel | OpName::Src1Sel),
                    ..,
                ) => {}
                // A result of no known format may be one that omod scales.
                (Some(OpName::Omod), omod, Kind::Opaque { .. })
                    if table::result_format(plan.stem).is_some() =>
                {
                    details.extend([u64::MAX - 1, omod as u64])
                }
                (Some(OpName::Omod), omod, _) => {
                    op.omod = Omod::new(omod, self.instr().opcode, self.subtarget)
                }
                (Some(OpName::Clamp), _, Kind::Float(_) | Kind::FloatTest(..)) => op.clamp = true,
                (Some(OpName::Clamp), _, Kind::Int(_))
                    if !self.subtarget.has(Features::INT_CLAMP) => {}
                (Some(OpName::Clamp), _, Kind::Int(int)) if int.saturates() => op.clamp = true,
                (Some(OpName::Clamp), ..) => details.push(u64::MAX),
                (_, value, _) => details.extend([index as u64, value as u64]),
            }
        }
        let takes_signs =
            !matches!(op.kind, Kind::Int(int) if !matches!(int, IntOp::Select | IntOp::Identity));
        let signs = if has_signs && takes_signs {
            NEG | ABS
        } else {
            0
        };
        if let Some(commutes @ true) = op.commutes()
            && (inputs[0].modifiers ^ inputs[1].modifiers) & !signs != 0
        {
            // The symbol tells the two apart, so they go in an order of their own.
            inputs[..2].sort_by_key(|input| input.modifiers & !signs);
            *commutes = false;
        }
        for (position, input) in inputs.iter().enumerate() {
            op.modify_argument(position, input.modifiers & signs);
            if input.modifiers & !signs != 0 {
                details.extend([position as u64, (input.modifiers & !signs).into()]);
            }
        }
        if !details.is_empty() {
            op.obscure(
                details.into_iter().fold(plan.symbol, Symbol::with),
                row.result,
            );
        }
        Ok(op)
    }

    /// Where the operation's second result goes. A flag that a pseudo only clobbers becomes undefined.
    fn flag(&mut self, op: LaneOp, is_scalar: bool) -> Decoded<Option<Dest>> {
        let opcode = self.instr().opcode;
        let implied = if is_scalar {
            self.locations.scc()
        } else {
            self.subtarget.vcc().into()
        };
        if op.flag == Flag::None && !opcode.implicit_defs().is_empty() {
            self.deferred.push((
                implied,
                Source::Undef {
                    units: implied.units(),
                },
            ));
        }
        Ok(match op.flag {
            Flag::None => None,
            _ if self.runs_per_lane() => Some(self.lane_flag()),
            _ if is_scalar => Some(Dest::Reg(implied)),
            _ if opcode.def_count() == 2 => {
                Some(Dest::Mask(self.def_as(1, self.mask_units(), false)?))
            }
            _ => Some(Dest::Mask(implied)),
        })
    }

    fn comparison(&mut self, op: LaneOp, args: &[Source], is_scalar: bool) -> Decoded {
        if self.runs_per_lane() {
            let flag = self.lane_flag();
            self.apply(op, args, &[flag], Taint::Strict);
            return Ok(());
        }
        let opcode = self.instr().opcode;
        let writes = |reg| opcode.implicit_defs().contains(&reg);
        let to = match opcode.def_count() {
            _ if is_scalar => self.locations.scc(),
            0 if writes(PhysReg::VCC) => self.subtarget.vcc().into(),
            0 => self.locations.exec(),
            _ => self.def_as(0, self.mask_units(), false)?,
        };
        self.apply(
            op,
            args,
            &[if is_scalar {
                Dest::Reg(to)
            } else {
                Dest::Mask(to)
            }],
            Taint::Strict,
        );
        if writes(PhysReg::EXEC) {
            self.assign(self.locations.exec(), Source::Reg(to));
        }
        // Some SDWA compares declare VCC although they name their result, so a compiler may use it up to here.
        let vcc = self.subtarget.vcc().into();
        if writes(PhysReg::VCC) && !to.overlaps(vcc) {
            self.undefine_except(vcc, 0);
        }
        Ok(())
    }

    /// Where a 16-bit result goes. Unless the target zeroes the other half of a 32-bit register, that
    /// becomes undefined: the hardware keeps it, but the compiler treats the whole register as written.
    fn half_result(&mut self, plan: &Plan, is_vector: bool) -> Decoded<Place> {
        let (instr, def) = (self.instr(), self.def(0)?);
        let high =
            u16::from(self.has_op_sel() && self.modifiers(plan.sources[0])? & OP_SEL_HI != 0);
        if def.units() == 1 && high == 1 && self.is_vector(def) {
            return self.high_half_of(self.register(0)?);
        }
        if def.units() == 1 {
            return self.def_as(0, 1, is_vector);
        }
        let whole = self.def_as(0, 2, is_vector)?;
        let last_to_zero = match instr.opcode {
            op::V_MAC_F16_e32 | op::V_MAC_F16_e64 | op::V_MADAK_F16 | op::V_MADMK_F16 => {
                Generation::Gfx8
            }
            _ => Generation::Gfx9,
        };
        if !is_vector || self.subtarget.generation() <= last_to_zero && !self.has_op_sel() {
            return Ok(whole);
        }
        self.deferred
            .insert(0, (whole.slice(1 - high, 1), Source::Undef { units: 1 }));
        Ok(whole.slice(high, 1))
    }

    /// `row` combines the source with EXEC into the new EXEC.
    pub(super) fn save_exec(&mut self, row: &Row, saves_old: bool) -> Decoded {
        let units = u16::from(row.result / 16);
        let exec = Place::from(PhysReg::EXEC).slice(0, units);
        let sources = [self.scalar(1, units)?, Source::Reg(exec)];
        let saved = if saves_old {
            self.snapshot(Source::Reg(exec))
        } else {
            exec
        };
        let args = [0, 1].map(|position| sources[usize::from(row.order[position])]);
        self.compute(
            row.op,
            &args,
            &[Dest::Reg(exec), Dest::Reg(self.locations.scc())],
            row.taint,
        );
        let to = self.def(0)?;
        self.assign(to, Source::Reg(saved));
        Ok(())
    }
}
