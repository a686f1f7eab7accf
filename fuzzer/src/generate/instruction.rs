//! Any instruction of the vocabulary, with operands chosen from its row of the table.

use laneproof_mir::{
    Bank, Constants, Features, FrameIndex, InstrFlags, OpFlags, OpName, Opcode, Operand,
    OperandInfo, OperandType, PhysReg, RegClass, RegOperand, ValueType,
};

use super::builder::Builder;
use super::constants::{constant, is_float};
use super::registers::Want;
use super::setup::Form;
use super::vocabulary::{Group, gives_float, stem};

/// What is left of an instruction's room for scalar values.
struct Room {
    /// Slots on the constant bus.
    bus: u32,
    /// Whether the encoding can still take a literal.
    literal: bool,
    /// The frame index that one source is to be, and how many sources to pass over first.
    address: Option<(FrameIndex, usize)>,
}

impl Room {
    fn take_bus(&mut self) -> bool {
        let free = self.bus > 0;
        self.bus -= u32::from(free);
        free
    }

    fn take_literal(&mut self) -> bool {
        std::mem::take(&mut self.literal) && self.take_bus()
    }
}

fn takes_address(info: &OperandInfo) -> bool {
    info.ty == OperandType::Source(ValueType::I32, Constants::Any) && info.tied_to.is_none()
}

impl Builder<'_> {
    /// Emits an instruction and whatever makes its sources, and gives its first result if it has one.
    pub(super) fn instruction(
        &mut self,
        opcode: Opcode,
        result: Option<Want>,
    ) -> Option<Option<RegOperand>> {
        self.instruction_with(opcode, result, None)
    }

    /// Like [`Self::instruction`], with a frame index for one of the sources.
    pub(super) fn instruction_with(
        &mut self,
        opcode: Opcode,
        result: Option<Want>,
        address: Option<FrameIndex>,
    ) -> Option<Option<RegOperand>> {
        let is_ssa = self.setup.form == Form::Ssa;
        (is_ssa || opcode.operands().all(|info| !info.early_clobber)).then_some(())?;
        // After allocation, only whole-wave registers may be written in inactive lanes.
        (is_ssa || stem(opcode) != "WRITELANE").then_some(())?;
        let mut room = self.room(opcode);
        if let Some(address) = address {
            let places = opcode.operands().filter(|info| takes_address(info)).count();
            // Where VOP3 has no literal, newer releases assume that the address arrives in a register.
            (places > 0
                && (room.take_literal()
                    || opcode.is(OpFlags::VOP3) && self.setup.since(20) && room.take_bus()))
            .then_some(())?;
            room.address = Some((address, self.dice.index(places)));
        }
        let mut operands = vec![Operand::Imm(0); opcode.operands().len()];
        // Memory instructions want their data and their result in one bank.
        let data = result.map_or_else(|| self.any_bank(), |want| want.bank);
        let mut previous = None;
        for (index, info) in opcode.operands().enumerate().skip(opcode.def_count()) {
            operands[index] = match info.ty {
                OperandType::Mods => self.modifiers(opcode, index).into(),
                OperandType::Imm => self.field(opcode, info.name).into(),
                OperandType::Constant(ty) => (constant(&mut self.dice, ty)
                    & (-1i64 as u64 >> (64 - ty.bits())) as i64)
                    .into(),
                _ => self.source(opcode, info, data, &mut room, &mut previous)?,
            };
        }
        for &flag in opcode.implicit_uses() {
            match flag {
                PhysReg::SCC => self.define_flag(flag)?,
                PhysReg::VCC => self.define_flag(self.subtarget.vcc())?,
                _ => {}
            }
        }
        self.results(opcode, result, data, &mut operands)?;

        let mut flags = InstrFlags::empty();
        if opcode.is(OpFlags::MAY_RAISE_FP_EXCEPTION) {
            flags.set(InstrFlags::NOFPEXCEPT, !self.dice.chance(5));
            flags.set(
                InstrFlags::NSZ,
                Group::of(opcode) == Group::Float && self.dice.chance(60),
            );
        }
        let first = operands
            .first()
            .and_then(Operand::as_reg)
            .copied()
            .filter(|_| opcode.def_count() > 0);
        self.emit(self.build(opcode).args(operands).flags(flags));
        Some(first)
    }

    fn room(&self, opcode: Opcode) -> Room {
        let swizzled = opcode.is(OpFlags::SDWA | OpFlags::DPP);
        let mut room = Room {
            bus: if opcode.is(OpFlags::VALU) {
                opcode.constant_bus_limit(self.subtarget)
            } else {
                u32::MAX
            },
            literal: !swizzled
                && (!opcode.is(OpFlags::VOP3) || self.subtarget.has(Features::VOP3_LITERAL)),
            address: None,
        };
        let to_agpr =
            stem(opcode) == "ACCVGPR_WRITE" && !self.subtarget.has(Features::GFX90A_INSTS);
        let pairs = opcode.name().starts_with("V_PK_")
            && opcode.name().ends_with("32")
            && self.subtarget.has(Features::GFX1250_INSTS);
        if swizzled || to_agpr || pairs || Group::of(opcode) == Group::Matrix {
            room.bus = 0;
        }
        if opcode.implicit_uses().contains(&PhysReg::VCC) {
            room.take_bus();
        }
        for info in opcode.operands().skip(opcode.def_count()) {
            if matches!(info.ty, OperandType::Constant(_)) {
                room.take_literal();
            } else if opcode.is(OpFlags::VALU)
                && info.class(self.subtarget).is_some_and(RegClass::is_scalar)
            {
                room.take_bus();
            }
        }
        room
    }

    fn source(
        &mut self,
        opcode: Opcode,
        info: &OperandInfo,
        data: Bank,
        room: &mut Room,
        previous: &mut Option<(RegClass, RegOperand)>,
    ) -> Option<Operand> {
        if let Some((address, skip)) = room.address.filter(|_| takes_address(info)) {
            room.address = skip.checked_sub(1).map(|skip| (address, skip));
            if skip == 0 {
                return Some(address.into());
            }
        }
        let is_lane = Group::of(opcode) == Group::Lane && info.name == Some(OpName::Src1);
        if is_lane && (stem(opcode) == "WRITELANE" || !self.dice.chance(20)) {
            return Some(i64::from(self.dice.between(0, self.subtarget.wave_size() - 1)).into());
        }
        if let Some(value) = self.immediate(opcode, info, room) {
            return Some(value.into());
        }
        let class = info.class(self.subtarget)?;
        // The same register twice takes one slot of the bus.
        if let Some((_, reg)) = previous.filter(|&(other, _)| other.is_subclass_of(class))
            && self
                .dice
                .chance(self.mix.repeats + 25 * u32::from(Group::of(opcode) == Group::Float))
        {
            return Some(reg.into());
        }
        let mut want = self
            .want_in(opcode, class, data)
            .typed(info.ty.value_type());
        if !class.is_scalar()
            && class.has_bank(Bank::Sgpr)
            && self.dice.chance(self.mix.scalars)
            && room.take_bus()
        {
            (want.bank, want.size) = (Bank::Sgpr, want.size.max(2));
        }
        let reg = self.read(want)?;
        *previous = Some((class, reg));
        Some(reg.into())
    }

    fn want_in(&mut self, opcode: Opcode, class: RegClass, data: Bank) -> Want {
        let either = self.subtarget.has(Features::GFX90A_INSTS) || opcode.is(OpFlags::MAI);
        let bank = match (class.has_bank(Bank::Vgpr), class.has_bank(Bank::Agpr)) {
            (false, false) => Bank::Sgpr,
            (false, true) => Bank::Agpr,
            (true, true) if either && data == Bank::Agpr => Bank::Agpr,
            (true, _) => Bank::Vgpr,
        };
        Want::new(bank, class.size()).within(class)
    }

    fn immediate(&mut self, opcode: Opcode, info: &OperandInfo, room: &mut Room) -> Option<i64> {
        let OperandType::Source(ty, constants) = info.ty else {
            return None;
        };
        let has_constant = opcode
            .operands()
            .any(|info| matches!(info.ty, OperandType::Constant(_)));
        let barred = has_constant
            || opcode.is(OpFlags::SDWA | OpFlags::DPP)
            || Group::of(opcode) == Group::Matrix;
        (!barred && info.tied_to.is_none() && self.dice.chance(self.mix.immediates))
            .then_some(())?;
        let value = constant(&mut self.dice, ty);
        // Releases disagree about the wider constants of 16-bit and packed operands.
        let plain = matches!(
            ty,
            ValueType::I32 | ValueType::F32 | ValueType::I64 | ValueType::F64 | ValueType::F16
        );
        if ty.is_inline(value, self.subtarget) {
            return (constants != Constants::Literal && (plain || (0..=64).contains(&value)))
                .then_some(value);
        }
        let fits = match ty {
            ValueType::F64 => value as u32 == 0,
            ValueType::I64 => (0..1 << 31).contains(&value),
            _ => ty.bits() <= 32,
        };
        (fits && constants != Constants::Inline && room.take_literal()).then_some(value)
    }

    /// The modifier word at `index`, for the source after it.
    fn modifiers(&mut self, opcode: Opcode, index: usize) -> i64 {
        let ty = opcode
            .operand(index + 1)
            .and_then(|source| source.ty.value_type());
        let packed = opcode.is(OpFlags::VOP3P) && !opcode.name().contains("MIX");
        let plain = if packed { 8 } else { 0 };
        if Group::of(opcode) == Group::Matrix
            || opcode.is(OpFlags::DOT)
            || !self.dice.chance(self.mix.modifiers)
        {
            return plain;
        }
        let signs = ty.is_some_and(is_float) || Group::of(opcode) == Group::Select;
        let halves = ty.is_some_and(|ty| ty.bits() == 16)
            && opcode.is(OpFlags::VOP3_OPSEL)
            && !self.subtarget.has(Features::TRUE16);
        let allowed = 3 * u32::from(signs) + if packed { 12 } else { 4 * u32::from(halves) };
        i64::from(self.dice.between(1, 15) & allowed)
    }

    fn field(&mut self, opcode: Opcode, name: Option<OpName>) -> i64 {
        let clamps = opcode.is(OpFlags::FP_CLAMP)
            || opcode.is(OpFlags::INT_CLAMP) && self.subtarget.has(Features::INT_CLAMP);
        let dice = &mut self.dice;
        match name {
            Some(OpName::Clamp) if clamps && !opcode.is(OpFlags::SDWA) => {
                // A maximum is how a clamp is written before it has been folded.
                dice.chance(self.mix.clamps + 40 * u32::from(stem(opcode) == "MAX"))
                    .into()
            }
            Some(OpName::Omod)
                if gives_float(opcode)
                    && !opcode.is(OpFlags::SDWA)
                    && dice.chance(self.mix.modifiers / 3) =>
            {
                dice.between(1, 3).into()
            }
            Some(OpName::Simm16) => {
                constant(dice, ValueType::I16)
                    & if opcode.name().ends_with("U32") {
                        0xffff
                    } else {
                        -1
                    }
            }
            Some(OpName::Bitop3) => dice.between(0, 255).into(),
            // A quad permutation, a row shift each way and a row rotation.
            Some(OpName::DppCtrl) => dice.pick(&[0xb1, 0x101, 0x111, 0x121]),
            Some(OpName::RowMask | OpName::BankMask) => dice.pick(&[15, 15, 5]),
            Some(OpName::BoundCtrl) => dice.chance(50).into(),
            Some(OpName::DstSel | OpName::Src0Sel | OpName::Src1Sel) => {
                dice.pick(&[6, 6, 0, 3, 4, 5])
            }
            Some(OpName::Offset) => dice.pick(&[0, 16]),
            _ => 0,
        }
    }

    /// Fills in the defs. Outside SSA form a tied def is its source, and any def may be.
    fn results(
        &mut self,
        opcode: Opcode,
        first: Option<Want>,
        data: Bank,
        operands: &mut [Operand],
    ) -> Option<()> {
        let mut places = Vec::new();
        let saved = (self.holders.clone(), opcode.def_count());
        for (index, info) in opcode.operands().enumerate().take(saved.1) {
            let class = info.class(self.subtarget)?;
            let want = match first.filter(|_| index == 0) {
                Some(want) => self.narrowed(want, Some(class)),
                None => Some(self.want_in(opcode, class, data)),
            };
            match want.and_then(|want| self.result(opcode, index, want, operands)) {
                Some(place) => places.push(place),
                None => {
                    self.holders = saved.0;
                    return None;
                }
            }
        }
        for (operand, place) in operands.iter_mut().zip(places) {
            *operand = place.into();
        }
        Some(())
    }

    fn result(
        &mut self,
        opcode: Opcode,
        index: usize,
        want: Want,
        operands: &[Operand],
    ) -> Option<RegOperand> {
        if self.setup.form == Form::Ssa {
            return self.write(want);
        }
        let tied = opcode
            .operands()
            .position(|info| info.tied_to == Some(index as u8));
        let source = tied.or_else(|| {
            self.dice
                .chance(25)
                .then(|| self.dice.index(operands.len()))
        });
        let place = source
            .and_then(|source| operands[source].as_reg())
            .copied()
            .filter(|place| {
                let fits = |holder| self.starts(holder, want, holder.mask_of(place)) != 0;
                self.function.operand_size(place) == want.size
                    && self.is_writable(place)
                    && self.holders.iter().any(fits)
            });
        match place {
            Some(place) => self.overwrite(place),
            None if tied.is_none() => return self.write(want),
            None => {}
        }
        place
    }
}
