//! `vreg_1` registers, which hold one bit in each lane until `si-i1-copies` makes lane masks of them.

use super::Decoder;
use super::operands::constant;
use crate::program::{Dest, Place, Source, Taint};
use crate::semantics::integer::{Basic, IntOp, IntTest};

impl Decoder<'_> {
    pub(super) fn is_bit(&self, source: Source) -> bool {
        matches!(source, Source::Reg(place) if self.locations.is_bit(place.loc()))
    }

    /// The bits as a lane mask, which says nothing of the inactive lanes.
    pub(super) fn as_mask(&mut self, bits: Place) -> Source {
        let units = self.mask_units();
        let active = self.temporary(units, false);
        self.compute(
            IntOp::Identity,
            &[Source::Bit(bits)],
            &[Dest::Mask(active)],
            Taint::Strict,
        );
        let others = [Source::Undef { units }, self.exec()];
        let others = self.computed(IntOp::Basic(Basic::AndNot), &others, units, Taint::Bitwise);
        let both = [active, others].map(Source::Reg);
        Source::Reg(self.computed(IntOp::Basic(Basic::Or), &both, units, Taint::Bitwise))
    }

    /// What a move to `to` delivers, where one of the two may be a `vreg_1`.
    pub(super) fn converted(&mut self, from: Source, to: Place) -> Source {
        let (op, args) = match (self.is_bit(Source::Reg(to)), from) {
            (true, Source::Undef { .. }) => return from,
            (true, _) if self.is_bit(from) => return from,
            (true, _) if self.is_uniform(from) => {
                let mask = self.fit(from, self.mask_units());
                (IntOp::Identity, vec![Source::LaneBit(self.in_place(mask))])
            }
            (true, _) => (
                IntOp::Test(IntTest::NotEqual),
                vec![self.fit(from, 2), constant(32, 0)],
            ),
            (false, Source::Reg(bits)) if self.is_bit(from) => match self.is_vector(to) {
                true => (
                    IntOp::Select,
                    vec![Source::Bit(bits), constant(32, u64::MAX), constant(32, 0)],
                ),
                false => return self.as_mask(bits),
            },
            (false, _) => return from,
        };
        Source::Reg(self.computed(op, &args, 2, Taint::Strict))
    }
}
