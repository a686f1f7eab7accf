//! Instructions that only move values: copies, tuple building, and lane reads and writes.

use laneproof_mir::{OpFlags, Opcode, PhysReg, Reg, RegOperand, SubReg, op};

use super::events::Eventful;
use super::family::Plan;
use super::operands::{constant, units};
use super::{Decoded, Decoder};
use crate::program::{Dest, Lanes, Place, Source, Step, Taint};
use crate::semantics::domain::Width;
use crate::semantics::integer::{IntOp, IntTest};
use crate::semantics::lane::Kind;

#[derive(Clone, Copy, Debug)]
pub(super) enum Copying {
    Copy,
    WholeWaveCopy,
    /// A copy that tells `si-wqm` in which lanes its source must be computed.
    Marked,
    /// Of this many units.
    Move(u16),
    MoveShort,
    Swap,
    ImplicitDef,
    Kill,
    RegSequence,
    InsertSubreg,
    ExtractSubreg,
    SubregToReg,
    ReadLane,
    ReadFirstLane,
    WriteLane,
    SetInactive,
}

impl Copying {
    pub(super) fn of(opcode: Opcode, stem: &str) -> Option<Self> {
        Some(match stem {
            _ if opcode.is(OpFlags::SDWA) => return None,
            "COPY" | "COPY_TO_REGCLASS" | "COPY_LANEMASK" | "ARITH_FENCE" | "EXIT_STRICT_WWM"
            | "EXIT_STRICT_WQM" => Self::Copy,
            "WQM" | "SOFT_WQM" | "STRICT_WQM" | "STRICT_WWM" => Self::Marked,
            "WWM_COPY" => Self::WholeWaveCopy,
            "S_MOV_B32"
            | "V_MOV_B32"
            | "AV_MOV_B32_IMM"
            | "V_ACCVGPR_READ_B32"
            | "V_ACCVGPR_WRITE_B32"
            | "V_ACCVGPR_MOV_B32"
            | "S_INVERSE_BALLOT_U32" => Self::Move(2),
            "S_MOV_B64"
            | "S_MOV_B64_IMM"
            | "V_MOV_B64"
            | "AV_MOV_B64_IMM"
            | "S_INVERSE_BALLOT_U64" => Self::Move(4),
            "S_MOVK_I32" => Self::MoveShort,
            "V_SWAP_B32" | "V_SWAP_B16" => Self::Swap,
            "IMPLICIT_DEF" | "INIT_UNDEF" => Self::ImplicitDef,
            "KILL" => Self::Kill,
            "REG_SEQUENCE" => Self::RegSequence,
            "INSERT_SUBREG" => Self::InsertSubreg,
            "EXTRACT_SUBREG" => Self::ExtractSubreg,
            "SUBREG_TO_REG" => Self::SubregToReg,
            "V_READLANE_B32" | "SI_RESTORE_S32_FROM_VGPR" => Self::ReadLane,
            "V_READFIRSTLANE_B32" => Self::ReadFirstLane,
            "V_WRITELANE_B32" | "SI_SPILL_S32_TO_VGPR" => Self::WriteLane,
            "V_SET_INACTIVE_B32" => Self::SetInactive,
            _ => return None,
        })
    }
}

impl Decoder<'_> {
    pub(super) fn copy(&mut self, plan: &Plan, kind: Copying) -> Decoded {
        match kind {
            Copying::Copy => self.plain_copy()?,
            Copying::WholeWaveCopy => {
                self.lanes = Lanes::All;
                self.plain_copy()?;
            }
            Copying::Marked
                if self.reading.lowers_marks && self.instr().opcode != op::STRICT_WQM =>
            {
                self.plain_copy()?
            }
            Copying::Marked => {
                // Until `si-wqm` runs, the mark is some function that no other instruction is, so no pass can drop it.
                self.plain_copy()?;
                for piece in self.def(0)?.dwords() {
                    let width = 16 * piece.units() as Width;
                    let mark = Kind::Opaque {
                        symbol: plan.symbol,
                        width,
                        commutes: false,
                    };
                    self.compute(
                        mark,
                        &[Source::Reg(piece)],
                        &[Dest::Reg(piece)],
                        Taint::Strict,
                    );
                }
            }
            Copying::Move(units) => {
                let (to, from) = (self.def(0)?, self.source(1, units)?);
                self.assign(to, from);
            }
            Copying::MoveShort => {
                let to = self.def(0)?;
                self.assign(to, constant(32, self.immediate(1)? as i16 as u64));
            }
            Copying::Swap => {
                let (first, second) = (self.def(0)?, self.def(1)?);
                let saved = self.source(3, second.units())?;
                let saved = Source::Reg(self.snapshot(saved));
                self.move_operand(first, 2)?;
                self.assign(second, saved);
            }
            Copying::ImplicitDef => {
                let (def, place) = (self.register(0)?, self.def(0)?);
                let lanes = if self.holds_whole_wave(def.reg) {
                    Lanes::All
                } else {
                    self.lanes
                };
                self.assign_in(
                    place,
                    Source::Undef {
                        units: place.units(),
                    },
                    lanes,
                );
            }
            Copying::Kill => self.kill()?,
            Copying::RegSequence => self.reg_sequence(plan)?,
            Copying::InsertSubreg | Copying::SubregToReg => {
                let whole = self.def(0)?;
                let (piece, sub) = self.piece(whole, 3)?;
                let value = self.source(2, piece.units())?;
                let value = Source::Reg(self.snapshot(value));
                match kind {
                    Copying::InsertSubreg => self.move_operand(whole, 1)?,
                    _ => self.undefine_except(whole, sub.mask()),
                }
                self.assign(piece, value);
            }
            Copying::ExtractSubreg => {
                let (to, whole) = (self.def(0)?, self.read(self.register(1)?)?);
                let whole = self.in_place(whole);
                self.assign(to, Source::Reg(self.piece(whole, 2)?.0));
            }
            Copying::ReadLane | Copying::ReadFirstLane => {
                let (to, from) = (self.def_as(0, 2, false)?, self.source(1, 2)?);
                let lane = match kind {
                    Copying::ReadLane => Some(self.scalar(2, 2)?),
                    _ => self
                        .whole_wave
                        .contains(&self.at)
                        .then(|| super::operands::constant(32, 0)),
                };
                match self.is_uniform(from) {
                    true => self.assign(to, from),
                    false => self.emit(Step::ReadLane { to, from, lane }),
                }
            }
            Copying::WriteLane => self.write_lane()?,
            Copying::SetInactive => self.set_inactive()?,
        }
        Ok(())
    }

    pub(super) fn move_operand(&mut self, to: Place, index: usize) -> Decoded {
        let from = match self.operand(index)?.as_reg() {
            Some(operand) if self.instr().opcode == op::PHI => self.read(operand)?,
            _ => self.source(index, to.units())?,
        };
        self.assign(to, from);
        Ok(())
    }

    /// A piece beyond the register's end goes nowhere.
    fn reg_sequence(&mut self, plan: &Plan) -> Decoded {
        let values = (1..self.instr().explicit_operands().len()).step_by(2);
        if values
            .clone()
            .any(|index| self.sub_register(index + 1).is_none())
        {
            return self.event(plan, Eventful::Declared);
        }
        let (whole, mut filled) = (self.def(0)?, 0);
        for index in values {
            if let Ok((piece, sub)) = self.piece(whole, index + 1) {
                self.move_operand(piece, index)?;
                filled |= sub.mask();
            }
        }
        self.undefine_except(whole, filled);
        Ok(())
    }

    /// The piece of `whole` that the sub-register index at `index` names.
    fn piece(&self, whole: Place, index: usize) -> Decoded<(Place, SubReg)> {
        let sub = self
            .sub_register(index)
            .filter(|sub| sub.units().end <= whole.units().into());
        let sub = sub.ok_or_else(|| {
            self.unsupported("a sub-register index that the register does not have")
        })?;
        Ok((whole.slice(sub.offset() as u16, sub.size() as u16), sub))
    }

    /// A sub-register index, by name or by LLVM's number. The numbers follow the names' order, which
    /// puts ten between one dword and the next until the widest pieces stop fitting.
    pub(super) fn sub_register(&self, index: usize) -> Option<SubReg> {
        let operand = self.instr().operands.get(index)?;
        operand
            .as_sub_reg_index()
            .or_else(|| match operand.as_imm()? {
                1 => Some(SubReg::HI16),
                2 => Some(SubReg::LO16),
                3 => Some(SubReg::SUB0),
                number @ 11..=171 if number % 10 == 1 => {
                    Some(SubReg::dwords(number as u32 / 10, 1))
                }
                _ => None,
            })
    }

    fn plain_copy(&mut self) -> Decoded {
        let (def, to) = (self.register(0)?, self.def(0)?);
        let from = match self.operand(1)?.as_reg() {
            Some(operand) => self.read(operand)?,
            None => self.source(1, to.units())?,
        };
        let nonzero = IntOp::Test(IntTest::NotEqual);
        let zero = constant(from.width().min(64) as Width, 0);
        if def.reg == Reg::Phys(PhysReg::SCC) && units(from) <= 4 {
            let from = self.uniform(from);
            self.compute(nonzero, &[from, zero], &[Dest::Reg(to)], Taint::Strict);
        } else if def.reg == Reg::Phys(self.subtarget.vcc())
            && !self.is_uniform(from)
            && !self.is_bit(from)
            && units(from) == 2
        {
            self.compute(nonzero, &[from, zero], &[Dest::Mask(to)], Taint::Strict);
        } else if self.operand(1)?.as_phys() == Some(PhysReg::SCC) && to.units() == 4 {
            let scc = Source::Bit(self.in_place(from));
            self.compute(IntOp::Identity, &[scc], &[Dest::Reg(to)], Taint::Strict);
        } else {
            self.assign(to, from);
        }
        Ok(())
    }

    /// `KILL` makes no code, so a physical def keeps only what the instruction also reads.
    fn kill(&mut self) -> Decoded {
        let instr = self.instr();
        let Some(def) = instr
            .explicit_operands()
            .first()
            .and_then(|first| first.as_reg())
            .filter(|reg| reg.is_def())
        else {
            return Ok(());
        };
        let to = self.written(def)?;
        match def.reg {
            Reg::Phys(reg) => {
                let reads = instr
                    .uses()
                    .filter(|operand| !operand.is_undef())
                    .filter_map(|operand| operand.reg.phys());
                self.undefine_except(to, reads.collect::<laneproof_mir::UnitSet>().mask_of(reg));
            }
            Reg::Virt(_) if instr.explicit_operands().len() > 1 => self.move_operand(to, 1)?,
            Reg::Virt(_) => self.undefine(to),
        }
        Ok(())
    }

    /// Whether all lanes of `reg` hold values, such as spilled SGPRs, whatever EXEC is.
    fn holds_whole_wave(&self, reg: Reg) -> bool {
        self.lane_holders.contains(&reg)
            || match reg {
                Reg::Phys(reg) => self
                    .function
                    .info
                    .wwm_reserved_regs
                    .iter()
                    .any(|wwm| wwm.overlaps(reg)),
                Reg::Virt(virt) => self.function[virt].wwm,
            }
    }

    /// The tied input passes on in all lanes. `undef` on it hides nothing if it is the same register.
    fn write_lane(&mut self) -> Decoded {
        let (to, from, lane) = (self.def(0)?, self.scalar(1, 2)?, self.scalar(2, 2)?);
        if to.units() != 2 || !self.is_vector(to) {
            return Err(self.unsupported("a result that is no 32-bit vector register"));
        }
        let old: &RegOperand = self.register(3)?;
        if self.locations.operand(old) != Some(to) {
            let old = self.source(3, 2)?;
            self.assign_in(to, old, Lanes::All);
        }
        self.emit(Step::WriteLane { to, from, lane });
        Ok(())
    }
}
