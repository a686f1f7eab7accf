//! Which registers hold values, and the choice of one to read or write.
//!
//! One model serves every form. A [`Holder`] is an SSA value, a virtual tuple, or a run of physical
//! registers, with one bit for each of its 16-bit units. An operand is an aligned piece of a holder.

use laneproof_mir::{
    Bank, InstrBuilder, PhysReg, Reg, RegClass, RegFlags, RegOperand, SubReg, ValueType, op,
};

use super::builder::Builder;
use super::mix::WIDTHS;
use super::repair::tuples;
use super::setup::Form;
use super::vocabulary::Shape;

/// What an operand needs.
#[derive(Clone, Copy, Debug)]
pub(super) struct Want {
    pub(super) bank: Bank,
    /// In 16-bit units.
    pub(super) size: u32,
    /// The class that the register must be in. Without one, the operand is a copy's.
    pub(super) class: Option<RegClass>,
    /// How the value will be read, which steers the choice of constants.
    pub(super) ty: Option<ValueType>,
}

impl Want {
    pub(super) fn new(bank: Bank, size: u32) -> Self {
        Self {
            bank,
            size,
            class: None,
            ty: None,
        }
    }

    /// A register that any instruction takes.
    pub(super) fn dword(bank: Bank) -> Self {
        Self::new(bank, 2).within(match bank {
            Bank::Vgpr => RegClass::VGPR_32,
            Bank::Agpr => RegClass::AGPR_32,
            _ => RegClass::SREG_32,
        })
    }

    pub(super) fn within(self, class: RegClass) -> Self {
        Self {
            class: Some(class),
            ..self
        }
    }

    pub(super) fn typed(self, ty: Option<ValueType>) -> Self {
        Self { ty, ..self }
    }

    pub(super) fn shape(self) -> Shape {
        (self.bank, self.size)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Holder {
    pub(super) reg: Reg,
    pub(super) bank: Bank,
    pub(super) size: u32,
    /// The units that have a value on every path to here.
    pub(super) defined: u64,
    /// The units whose value nothing has read yet.
    pub(super) unread: u64,
    /// The units that may not be written, such as a loop's counter.
    pub(super) locked: u64,
    /// The units that never have a value.
    pub(super) holes: u64,
    /// Whether each value stays live until it is overwritten.
    pub(super) crowded: bool,
}

impl Holder {
    pub(super) fn new(reg: Reg, (bank, size): Shape) -> Self {
        Self {
            reg,
            bank,
            size,
            defined: 0,
            unread: 0,
            locked: 0,
            holes: 0,
            crowded: false,
        }
    }

    pub(super) fn all(&self) -> u64 {
        SubReg::new(0, self.size).mask()
    }

    pub(super) fn piece(&self, piece: SubReg) -> RegOperand {
        match self.reg {
            Reg::Phys(reg) => reg.sub(piece).unwrap_or(reg).into(),
            reg => RegOperand::new(reg).with_sub((piece.size() < self.size).then_some(piece)),
        }
    }

    /// The units that an operand names.
    pub(super) fn mask_of(&self, operand: &RegOperand) -> u64 {
        match (self.reg, operand.reg) {
            (Reg::Phys(own), Reg::Phys(reg)) if own.contains(reg) => SubReg::new(
                (reg.unit_range().start - own.unit_range().start) as u32,
                reg.size(),
            )
            .mask(),
            (own, reg) if own == reg => operand.sub.map_or(self.all(), SubReg::mask),
            _ => 0,
        }
    }

    pub(super) fn holes(&self) -> impl Iterator<Item = PhysReg> {
        let units = (0..self.size).filter(|unit| self.holes >> unit & 1 == 1);
        units.filter_map(|unit| self.reg.phys()?.sub(SubReg::new(unit, 1)))
    }

    /// Operands that between them name these units, each as wide as alignment allows.
    pub(super) fn pieces(&self, mask: u64) -> impl Iterator<Item = RegOperand> {
        let whole = self.reg.virt().is_some() && mask == self.all();
        let parts = tuples(self.size, move |unit| !whole && mask >> unit & 1 == 1);
        let parts = parts.map(|(first, size)| self.piece(SubReg::new(first, size)));
        parts.chain(whole.then(|| self.reg.into()))
    }
}

/// The distance in units between the starts of neighbouring tuples.
fn alignment((bank, size): Shape, aligned_vectors: bool) -> u32 {
    match size {
        1 | 2 => size,
        _ if bank.is_vector() => {
            if aligned_vectors {
                4
            } else {
                2
            }
        }
        4 => 4,
        _ => 8,
    }
}

impl Builder<'_> {
    pub(super) fn alignment(&self, shape: Shape) -> u32 {
        alignment(shape, self.subtarget.needs_aligned_vgprs())
    }

    pub(super) fn any_bank(&mut self) -> Bank {
        if self.dice.chance(self.mix.scalars) {
            Bank::Sgpr
        } else if self.dice.chance(self.mix.accumulators) {
            Bank::Agpr
        } else {
            Bank::Vgpr
        }
    }

    /// A value of some width in one bank.
    pub(super) fn any_width(&mut self, bank: Bank) -> Want {
        let size = if self.dice.chance(6) {
            1
        } else {
            2 * self.dice.weighted(&WIDTHS)
        };
        let room = |holder: &Holder| holder.bank == bank && holder.size >= size;
        let fits = if self.is_physical() {
            self.holders.iter().any(room)
        } else {
            size <= 16
        };
        let exists = !self.setup.vocabulary.classes((bank, size)).is_empty();
        Want::new(bank, if fits && exists { size } else { 2 })
    }

    pub(super) fn any_want(&mut self) -> Want {
        let bank = self.any_bank();
        self.any_width(bank)
    }

    /// Whether the pieces of a virtual register with this width are in the wanted class.
    fn pieces_fit(&self, own: RegClass, want: Want) -> bool {
        let Some(class) = want.class else { return true };
        let classes = self.setup.vocabulary.classes(want.shape());
        let piece = match want.bank {
            Bank::Sgpr if own.has_bank(Bank::Special) => Some(RegClass::SREG_32_XM0),
            Bank::Sgpr => classes.get(1).or(classes.first()).copied(),
            Bank::Agpr if own.has_bank(Bank::Vgpr) => None,
            _ => classes.first().copied(),
        };
        piece.is_some_and(|piece| piece.is_subclass_of(class))
    }

    /// One bit for each unit of the holder at which a wanted piece within `units` starts.
    pub(super) fn starts(&self, holder: &Holder, want: Want, units: u64) -> u64 {
        if holder.bank != want.bank
            || holder.size < want.size
            || want.size > 4 && self.setup.vocabulary.classes(want.shape()).is_empty()
        {
            return 0;
        }
        let own = holder.reg.virt().and_then(|reg| self.function.class(reg));
        let fits = match own {
            None => true,
            Some(own) if holder.size == want.size => {
                want.class.is_none_or(|class| own.is_subclass_of(class))
            }
            Some(own) => SubReg::new(0, want.size).exists() && self.pieces_fit(own, want),
        };
        // A copy may read a virtual vector tuple at any dword.
        let free = own.is_some()
            && want.class.is_none()
            && want.bank.is_vector()
            && self.setup.form == Form::Ssa;
        let step = if free {
            want.size.min(2)
        } else {
            self.alignment(want.shape())
        };
        let offsets = (0..=holder.size - want.size)
            .step_by(step as usize)
            .filter(|&offset| {
                let piece = SubReg::new(offset, want.size);
                let in_class = |reg| want.class.is_none_or(|class| class.contains(reg));
                // LLVM has 16-dword indices only at the two halves.
                let named = own.is_none() || want.size < 32 || offset % 32 == 0;
                fits && named
                    && piece.mask() & !units == 0
                    && holder.piece(piece).reg.phys().is_none_or(in_class)
            });
        offsets.fold(0, |starts, offset| starts | 1 << offset)
    }

    /// A wanted piece that lies within `units` of its holder. Later holders are likelier.
    pub(super) fn find(
        &mut self,
        want: Want,
        units: impl Fn(&Holder) -> u64,
    ) -> Option<RegOperand> {
        let count = self.holders.len();
        let back = self.dice.index(count).min(self.dice.index(count));
        let order = (0..count).map(|step| (2 * count - 1 - back - step) % count);
        let (index, starts) = order
            .map(|index| {
                (
                    index,
                    self.starts(&self.holders[index], want, units(&self.holders[index])),
                )
            })
            .find(|&(_, starts)| starts != 0)?;
        Some(self.holders[index].piece(SubReg::new(self.dice.set_bit(starts), want.size)))
    }

    /// Changes the holder of an operand, given the operand's units.
    pub(super) fn update(&mut self, operand: RegOperand, change: impl Fn(&mut Holder, u64)) {
        let mut holders = self.holders.iter_mut().rev();
        if let Some(holder) = holders.find(|holder| holder.mask_of(&operand) != 0) {
            let mask = holder.mask_of(&operand);
            change(holder, mask);
        }
    }

    /// Notes that an instruction reads the operand, and gives it as a plain use.
    pub(super) fn used(&mut self, operand: RegOperand) -> RegOperand {
        self.update(operand, |holder, mask| {
            holder.unread &= if holder.crowded { !0 } else { !mask }
        });
        RegOperand {
            flags: RegFlags::empty(),
            ..operand
        }
    }

    /// A value that exists already, by preference one that nothing has read.
    pub(super) fn reused(&mut self, want: Want) -> Option<RegOperand> {
        let fresh = self
            .dice
            .chance(60)
            .then(|| self.find(want, |holder| holder.unread & holder.defined));
        let found = fresh
            .flatten()
            .or_else(|| self.find(want, |holder| holder.defined))?;
        Some(self.used(found))
    }

    /// A new virtual register with no value yet.
    pub(super) fn fresh(&mut self, want: Want) -> Option<RegOperand> {
        let classes = self.setup.vocabulary.classes(want.shape());
        let first = if self.dice.chance(20) {
            self.dice.index(classes.len())
        } else {
            0
        };
        let fits = |own: &&RegClass| want.class.is_none_or(|class| own.is_subclass_of(class));
        let class = classes[first..].iter().chain(classes).find(fits).copied();
        let class = class.or_else(|| classes.first()?.common_subclass(want.class?))?;
        let reg = self.function.add_vreg(class);
        self.holders.push(Holder::new(reg.into(), want.shape()));
        Some(reg.into())
    }

    /// A piece of a new tuple, whose other pieces have no value.
    fn fresh_piece(&mut self, want: Want) -> Option<RegOperand> {
        let size = (want.size + 2 * self.dice.weighted(&WIDTHS)).next_multiple_of(2);
        self.fresh(Want::new(want.bank, size))?;
        let holder = self.holders.last()?.clone();
        let starts = self.starts(&holder, want, !0);
        (starts != 0).then_some(())?;
        Some(
            holder
                .piece(SubReg::new(self.dice.set_bit(starts), want.size))
                .with(RegFlags::UNDEF),
        )
    }

    /// Chooses the register for a result. The next instruction that is emitted must write it.
    pub(super) fn write(&mut self, want: Want) -> Option<RegOperand> {
        let open = |holder: &Holder| !holder.locked & !holder.holes;
        let place = match self.setup.form {
            Form::Ssa => None,
            Form::Tuples | Form::Unallocated => {
                let overwrite = !self.masked && self.dice.chance(20);
                let units = |holder: &Holder| match holder.defined {
                    0 => 0,
                    _ if overwrite => open(holder),
                    defined => !defined,
                };
                let old = self
                    .dice
                    .chance(55)
                    .then(|| self.find(want, units))
                    .flatten();
                old.or_else(|| self.dice.chance(60).then(|| self.fresh_piece(want))?)
            }
            Form::Frame | Form::Final => {
                let spare = self.find(want, |holder| open(holder) & !holder.unread);
                Some(spare.or_else(|| self.find(want, open))?)
            }
        };
        let place = place.or_else(|| self.fresh(want))?;
        self.overwrite(place);
        Some(place)
    }

    /// Whether a source's register may also take the result.
    pub(super) fn is_writable(&self, operand: &RegOperand) -> bool {
        let open = |holder: &Holder| {
            let mask = holder.mask_of(operand);
            mask != 0 && mask & holder.locked == 0
        };
        (self.is_physical() || !self.masked) && self.holders.iter().any(open)
    }

    /// Notes a write, after observing what it would destroy unread.
    pub(super) fn overwrite(&mut self, place: RegOperand) {
        let lost = self
            .holders
            .iter()
            .flat_map(|holder| holder.pieces(holder.mask_of(&place) & holder.unread));
        self.observe(lost.collect());
        self.update(place, |holder, mask| {
            holder.defined |= mask;
            holder.unread |= mask;
        });
    }

    pub(super) fn observe(&mut self, operands: Vec<RegOperand>) {
        if !operands.is_empty() {
            self.emit(
                operands
                    .into_iter()
                    .fold(self.build(op::S_NOP).imm(0), InstrBuilder::implicit),
            );
        }
    }

    /// Operands for all that is unread in the holders from number `first`.
    pub(super) fn take_unread(&mut self, first: usize) -> Vec<RegOperand> {
        let mut operands = Vec::new();
        for holder in &mut self.holders[first..] {
            // Now and then a value has one more reader than the instruction that it was made for.
            let extra = if self.dice.chance(6) {
                holder.defined
            } else {
                0
            };
            operands.extend(holder.pieces((holder.unread | extra) & holder.defined));
            holder.unread = 0;
        }
        operands
    }
}
