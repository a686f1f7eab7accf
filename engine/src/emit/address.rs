//! Computes the address of a stack object in a register.
//!
//! With MUBUF, SP and FP count bytes for the whole wave, and an address is `base / lanes + offset`. With flat scratch
//! it is `base + offset`. A scalar address is never made by reading a lane back from a VGPR, since EXEC may be zero.

use laneproof_mir::{Features, FrameIndex, Function, PhysReg, Subtarget, op};

use super::{Emitter, killed};
use crate::Error;
use crate::spill::SpillPath;

/// How a function's frame is addressed.
#[derive(Clone, Copy)]
pub(crate) struct Stack {
    /// Points at the frame. A function at the bottom of the stack has its frame at 0 and needs none.
    pub base: Option<PhysReg>,
    /// Points at the fixed objects.
    pub fixed_base: Option<PhysReg>,
    /// The slots for borrowed VGPRs. The second serves a borrowing within a borrowing.
    pub emergency: [Option<FrameIndex>; 2],
}

/// Bytes per lane from a base register, or from 0.
#[derive(Clone, Copy)]
pub(crate) struct Location {
    pub base: Option<PhysReg>,
    pub offset: i64,
}

impl Stack {
    /// What SP advances by for one byte in each lane.
    pub(crate) fn scale(subtarget: &Subtarget) -> i64 {
        if subtarget.uses_flat_scratch() {
            1
        } else {
            subtarget.wave_size().into()
        }
    }

    fn locate(&self, function: &Function, index: FrameIndex) -> Option<Location> {
        let base = match index {
            FrameIndex::Fixed(_) => self.fixed_base,
            FrameIndex::Stack(_) => self.base,
        };
        let offset = function.frame.object(index)?.offset;
        Some(Location { base, offset })
    }
}

impl Location {
    pub(crate) fn plus(self, bytes: i64) -> Location {
        Location {
            offset: self.offset + bytes,
            ..self
        }
    }
}

impl Emitter<'_> {
    pub(crate) fn locate(&self, index: FrameIndex) -> Result<Location, Error> {
        let location = self.stack.locate(self.function, index);
        location.ok_or_else(|| self.place.invalid(format!("{index} is not in the frame")))
    }

    pub(crate) fn scale(&self) -> i64 {
        Stack::scale(&self.subtarget)
    }

    /// Emits `dst = source + amount`, and keeps a needed SCC. For that, `source` must be even.
    pub(crate) fn scalar_add(&mut self, dst: PhysReg, source: PhysReg, amount: i64) {
        let amount = i64::from(amount as i32);
        if amount == 0 {
            if dst != source {
                self.scalar_move(dst, source);
            }
        } else if self.scc_needed {
            // The carry lands in the sum's low bit, from where it goes back to SCC.
            self.hit(SpillPath::SccInLowBit);
            self.binary(op::S_ADDC_U32, dst, source, amount & !1);
            self.push(self.build(op::S_BITCMP1_B32).arg(dst).imm(0));
            let low_bit = if amount & 1 == 0 {
                op::S_BITSET0_B32
            } else {
                op::S_BITSET1_B32
            };
            self.binary(low_bit, dst, 0, dst);
        } else {
            self.binary(op::S_ADD_I32, dst, source, amount);
        }
    }

    /// Puts the address of `location` in the SGPR `dst`, which may be its base.
    pub(crate) fn scalar_address(&mut self, dst: PhysReg, location: Location) -> Result<(), Error> {
        let Some(mut base) = location.base else {
            self.scalar_move(dst, location.offset);
            return Ok(());
        };
        let scale = self.scale();
        let writes_scc = scale > 1 || location.offset != 0;
        let can_park = writes_scc && self.free_sgprs(1).is_some();
        let scc = if can_park { self.park_scc()? } else { None };
        if scale > 1 {
            if self.scc_needed {
                // A right shift that leaves SCC alone: a left shift of the mirror image.
                self.unary(op::S_BREV_B32, dst, base);
                self.binary(op::S_MUL_I32, dst, dst, scale);
                self.unary(op::S_BREV_B32, dst, dst);
            } else {
                self.binary(op::S_LSHR_B32, dst, base, i64::from(scale.ilog2()));
            }
            base = dst;
        }
        self.scalar_add(dst, base, location.offset);
        self.restore_scc(scc);
        Ok(())
    }

    /// Undoes a [`Self::scalar_address`] that was made in the base register itself.
    pub(crate) fn restore_base(&mut self, base: PhysReg, offset: i64) {
        let mut offset = offset;
        if self.scc_needed && offset & 1 == 1 {
            self.binary(op::S_BITSET0_B32, base, 0, base);
            offset -= 1;
        }
        self.scalar_add(base, base, -offset);
        if self.scale() > 1 {
            self.binary(op::S_MUL_I32, base, base, self.scale());
        }
    }

    /// Whether a vector address is right modulo 2^32 for any offset, and not only for one within the frame.
    pub(crate) fn can_add_in_lanes(&self) -> bool {
        self.subtarget.has(Features::ADD_NO_CARRY) || self.is_free(self.subtarget.vcc())
    }

    /// Puts the address of `location` in the active lanes of the VGPR `dst`.
    pub(crate) fn vector_address(&mut self, dst: PhysReg, location: Location) {
        let Location {
            base: Some(base),
            offset,
        } = location
        else {
            return self.unary(op::V_MOV_B32_e32, dst, location.offset);
        };
        let (scale, vcc) = (self.scale(), self.subtarget.vcc());
        let shift = i64::from(scale.ilog2());
        let inline = (-16..=64).contains(&offset);
        let carry_free_add = self.subtarget.has(Features::ADD_NO_CARRY);
        if scale == 1 {
            if offset != 0 && (inline || self.subtarget.has(Features::VOP3_LITERAL)) {
                return self.binary(op::V_ADD_U32_e64, dst, base, offset);
            }
            self.unary(op::V_MOV_B32_e32, dst, base);
        } else if offset == 0 || self.can_add_in_lanes() {
            self.binary(op::V_LSHRREV_B32_e64, dst, shift, base);
        } else {
            // Every add would overwrite VCC, but a multiply-add has no carry.
            self.hit(SpillPath::AddressWithoutCarry);
            let opcode = if offset < 0 {
                op::V_MAD_I32_I24_e64
            } else {
                op::V_MAD_U32_U24_e64
            };
            let mad = self.build(opcode).def(dst);
            let mad = if inline {
                mad.imm(offset)
            } else {
                self.unary(op::V_MOV_B32_e32, dst, offset);
                mad.arg(killed(dst))
            };
            self.push(mad.imm(scale).arg(base));
            return self.binary(op::V_LSHRREV_B32_e32, dst, shift, killed(dst));
        }
        if offset != 0 {
            let add = if carry_free_add {
                op::V_ADD_U32_e32
            } else {
                op::V_ADD_CO_U32_e32
            };
            self.push(
                self.build(add)
                    .def(dst)
                    .imm(offset)
                    .arg(killed(dst))
                    .dead(vcc),
            );
        }
    }
}
