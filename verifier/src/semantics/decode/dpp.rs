//! Data-parallel primitives: an instruction takes its first source from another lane, and writes only some lanes.

use laneproof_mir::OpName;

use super::events::Eventful;
use super::family::Plan;
use super::operands::{constant, units};
use super::{Decoded, Decoder};
use crate::program::{Dest, Permute, Source, Step, Taint};
use crate::semantics::domain::Width;
use crate::semantics::integer::IntOp;
use crate::semantics::table::Row;

/// The lane that `lane` reads under a `dpp_ctrl`, if that is in range. The outer `None` is for what no manual settles.
fn source_lane(control: i64, lane: u8) -> Option<Option<u8>> {
    let (row, column, count) = (lane & !15, lane & 15, control as u8 & 15);
    Some(match control {
        0..=0xff => Some(lane & !3 | (control >> (2 * (lane & 3))) as u8 & 3),
        0x101..=0x10f => (column + count < 16).then_some(lane + count),
        0x111..=0x11f => column.checked_sub(count).map(|column| row | column),
        0x121..=0x12f => Some(row | column.wrapping_sub(count) & 15),
        0x130 => (lane < 63).then_some(lane + 1),
        0x134 => Some((lane + 1) & 63),
        0x138 => lane.checked_sub(1),
        0x13c => Some(lane.wrapping_sub(1) & 63),
        0x140 => Some(lane ^ 15),
        0x141 => Some(lane ^ 7),
        0x142 => Some(row.checked_sub(1)?),
        0x143 => Some((lane >= 32).then_some(31)?),
        0x150..=0x15f => Some(row | count),
        0x160..=0x16f => Some(lane ^ count),
        _ => return None,
    })
}

impl Decoder<'_> {
    pub(super) fn dpp(&mut self, plan: &Plan, row: &Row) -> Decoded {
        let (instr, wave) = (self.instr(), self.subtarget.wave_size() as u8);
        let field = |name| instr.imm(name).unwrap_or(0);
        let is_enabled = |lane: u8| {
            field(OpName::RowMask) >> (lane / 16) & field(OpName::BankMask) >> (lane / 4 % 4) & 1
                == 1
        };
        let (mut sources, mut enabled) = ([None; 64], 0);
        for lane in (0..wave).filter(|&lane| is_enabled(lane)) {
            match source_lane(field(OpName::DppCtrl), lane) {
                Some(source)
                    if source.is_none_or(|source| source < wave) && field(OpName::Fi) == 0 =>
                {
                    sources[usize::from(lane)] = source
                }
                _ => return self.event(plan, Eventful::CrossLane),
            }
            enabled |= 1 << lane;
        }
        let permuted = |decoder: &mut Self, from: Source| {
            let to = decoder.temporary(units(from), true);
            for dword in 0..units(from) / 2 {
                let (to, from) = (to.dword(dword), decoder.slice(from, 2 * dword, 2));
                decoder.emit(Step::Permute(Box::new(Permute {
                    to,
                    from,
                    sources,
                    lanes: decoder.lanes,
                })));
            }
            to
        };
        // Without `bound_ctrl`, a lane that has no active source is not written either.
        let writes = match field(OpName::BoundCtrl) {
            0 => Source::Bit(permuted(self, constant(32, 1))),
            _ => Source::LaneBit(self.in_place(constant(wave as Width, enabled))),
        };
        let size = u16::from(row.result / 16);
        let old =
            (0..instr.explicit_operands().len()).find(|&index| instr.tied_def(index) == Some(0));
        let old = self.source(old.ok_or_else(|| self.unsupported("no old value"))?, size)?;
        let first = self.source(plan.sources[0], u16::from(row.sources[0] / 16))?;
        let (first, new) = (
            Source::Reg(permuted(self, first)),
            self.temporary(size, true),
        );
        self.replaced = vec![(plan.sources[0], first), (0, Source::Reg(new))];
        self.arithmetic(plan, row)?;
        self.replaced.clear();
        let to = self.def_as(0, size, true)?;
        self.compute(
            IntOp::Select,
            &[writes, Source::Reg(new), old],
            &[Dest::Reg(to)],
            Taint::Select,
        );
        Ok(())
    }
}
