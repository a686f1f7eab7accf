//! Instructions on the wave's special state: hardware registers, the program counter, EXEC and M0.

use laneproof_mir::{PhysReg, op};

use super::events::Eventful;
use super::family::Plan;
use super::operands::constant;
use super::{Decoded, Decoder};
use crate::program::{Dest, EventKind, Lanes, Place, Source, Taint};
use crate::semantics::domain::{Symbol, Width, ones};
use crate::semantics::integer::{Basic, IntOp, Sign};
use crate::semantics::lane::{Flag, LaneOp};

/// Numbers of hardware registers.
const HW_MODE: i64 = 1;
const HW_FLAT_SCR_LO: i64 = 20;
const HW_FLAT_SCR_HI: i64 = 21;

#[derive(Clone, Copy)]
pub(super) enum Special {
    SetReg,
    /// Sets four bits of MODE, from this one on.
    SetMode(u8),
    GetPc,
    PcRelative,
    /// Saves EXEC and enables all lanes.
    EnterWholeWave,
    EnterWholeQuads,
    InitExec,
    InitM0,
    CallFrame,
    IndexMode {
        on: bool,
    },
}

impl Special {
    pub(super) fn of(stem: &str) -> Option<Self> {
        Some(match stem {
            "S_SETREG_B32" | "S_SETREG_IMM32_B32" => Self::SetReg,
            "S_ROUND_MODE" => Self::SetMode(0),
            "S_DENORM_MODE" => Self::SetMode(4),
            "S_GETPC_B64" => Self::GetPc,
            "SI_PC_ADD_REL_OFFSET" | "SI_PC_ADD_REL_OFFSET64" => Self::PcRelative,
            "ENTER_STRICT_WWM" | "SI_INIT_WHOLE_WAVE" | "SI_WHOLE_WAVE_FUNC_SETUP" => {
                Self::EnterWholeWave
            }
            "ENTER_STRICT_WQM" => Self::EnterWholeQuads,
            "SI_INIT_EXEC" => Self::InitExec,
            "SI_INIT_M0" => Self::InitM0,
            "ADJCALLSTACKUP" | "ADJCALLSTACKDOWN" => Self::CallFrame,
            "S_SET_GPR_IDX_ON" => Self::IndexMode { on: true },
            "S_SET_GPR_IDX_OFF" => Self::IndexMode { on: false },
            _ => return None,
        })
    }
}

impl Decoder<'_> {
    pub(super) fn special(&mut self, plan: &Plan, kind: Special) -> Decoded {
        let (exec, scc) = (self.locations.exec(), self.locations.scc());
        match kind {
            Special::SetReg => self.set_hardware_register()?,
            Special::SetMode(low) => self.set_mode(constant(32, self.immediate(0)? as u64), low, 4),
            Special::GetPc => {
                let to = self.def_as(0, 4, false)?;
                self.program_counter(to);
            }
            Special::PcRelative => self.pc_relative()?,
            Special::EnterWholeWave | Special::EnterWholeQuads => {
                let (to, old) = (self.def(0)?, Source::Reg(self.snapshot(self.exec())));
                match kind {
                    Special::EnterWholeWave => {
                        self.assign(exec, constant(16 * exec.units() as Width, u64::MAX))
                    }
                    _ => self.compute(IntOp::WholeQuads, &[old], &[Dest::Reg(exec)], Taint::Strict),
                }
                self.assign(to, old);
                if self.instr().opcode.implicit_defs().contains(&PhysReg::SCC) {
                    self.undefine(scc);
                }
            }
            Special::InitExec => self.move_operand(exec, 0)?,
            Special::InitM0 => self.move_operand(PhysReg::M0.into(), 0)?,
            Special::CallFrame => self.undefine(scc),
            // Inside a bundle the mode reaches only the indexed move, which reads its index from M0.
            Special::IndexMode { on: true } if self.instr().bundled => {
                self.move_operand(PhysReg::M0.into(), 0)?
            }
            Special::IndexMode { on: false } if self.instr().bundled => {}
            Special::IndexMode { .. } => self.event(plan, Eventful::Effect)?,
        }
        Ok(())
    }

    fn set_mode(&mut self, value: Source, low: u8, bits: Width) {
        let mode = self.locations.mode();
        let shifted = self.computed(
            IntOp::Basic(Basic::Shl),
            &[value, constant(32, low.into())],
            2,
            Taint::Strict,
        );
        let args = [
            constant(32, ones(bits) << low),
            Source::Reg(shifted),
            Source::Reg(mode),
        ];
        self.compute(IntOp::Insert, &args, &[Dest::Reg(mode)], Taint::Pieces(3));
    }

    fn set_hardware_register(&mut self) -> Decoded {
        let (value, field) = (self.scalar(0, 2)?, self.immediate(1)? & 0xffff);
        let (low, bits) = ((field >> 6 & 31) as u8, (field >> 11) as u8 + 1);
        let is_flat_scratch = (low, bits) == (0, 32) && self.flat_scratch_register().is_some();
        match field & 63 {
            HW_MODE => self.set_mode(value, low, bits),
            HW_FLAT_SCR_LO if is_flat_scratch => self.assign(PhysReg::FLAT_SCR_LO.into(), value),
            HW_FLAT_SCR_HI if is_flat_scratch => self.assign(PhysReg::FLAT_SCR_HI.into(), value),
            _ => {
                let reads = self.observe(vec![value], Lanes::All, false);
                self.emit_event(
                    EventKind::Effect,
                    Symbol::named("S_SETREG").with(field as u64),
                    reads,
                    Vec::new(),
                );
            }
        }
        Ok(())
    }

    /// One address of 48 bits stands for every instruction's: code only ever adds a relocation to it.
    fn program_counter(&mut self, to: Place) {
        let part = |name, width| Source::Symbol {
            symbol: Symbol::named(name),
            width,
        };
        self.assign(to.dword(0), part("low program counter", 32));
        let extend = IntOp::extend(Sign::Signed, 16, 32);
        self.compute(
            extend,
            &[part("high program counter", 16)],
            &[Dest::Reg(to.dword(1))],
            Taint::Strict,
        );
    }

    fn pc_relative(&mut self) -> Decoded {
        let (to, scc) = (self.def_as(0, 4, false)?, self.locations.scc());
        let add = LaneOp::from(IntOp::Add(Sign::Unsigned));
        self.program_counter(to);
        if self.instr().opcode == op::SI_PC_ADD_REL_OFFSET64 {
            let offset = self.scalar(1, 4)?;
            self.compute(
                add,
                &[Source::Reg(to), offset],
                &[Dest::Reg(to)],
                Taint::Strict,
            );
            return Ok(());
        }
        for (half, carry) in [(0, None), (1, Some(Source::Bit(scc)))] {
            let (offset, half) = (self.scalar(1 + half, 2)?, to.dword(half as u16));
            let args = Vec::from_iter([Source::Reg(half), offset].into_iter().chain(carry));
            self.compute(
                add.with_flag(Flag::Own),
                &args,
                &[Dest::Reg(half), Dest::Reg(scc)],
                Taint::Strict,
            );
        }
        Ok(())
    }

    /// A global's address, or a relocation of it.
    pub(super) fn address(&self, symbol: &laneproof_mir::Symbol, width: Width) -> Source {
        let offset = symbol.offset.wrapping_sub(self.literal_distance_of(symbol));
        let symbol = Symbol::named(&symbol.name)
            .with(Symbol::named(&symbol.target_flags).0)
            .with(offset as u64);
        Source::Symbol { symbol, width }
    }

    /// How many bytes of a relocation's offset only make up for its distance from the `S_GETPC_B64`.
    fn literal_distance_of(&self, symbol: &laneproof_mir::Symbol) -> i64 {
        let offset = |index: usize| match self.instr().operands.get(index) {
            Some(laneproof_mir::Operand::Symbol(symbol)) => Some(symbol.offset),
            _ => None,
        };
        // Before release 18 the pseudo already has the distances of its expansion.
        match (self.instr().opcode, offset(1), offset(2)) {
            (op::SI_PC_ADD_REL_OFFSET, Some(low), Some(high)) if high.wrapping_sub(low) == 8 => {
                if symbol.offset == low {
                    4
                } else {
                    12
                }
            }
            _ => self.literal_distance(),
        }
    }

    /// The bytes from the end of this bundle's `S_GETPC_B64` to this instruction's literal, or 0.
    fn literal_distance(&self) -> i64 {
        let mut distance = 4;
        for instr in self.function[self.at.block].instrs[..self.at.index]
            .iter()
            .rev()
            .take_while(|instr| instr.bundled)
        {
            distance += match instr.opcode {
                op::S_GETPC_B64 => return distance,
                op::S_ADD_U32 => 8,
                _ => 4,
            };
        }
        0
    }
}
