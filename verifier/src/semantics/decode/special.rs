//! Instructions on the wave's special state: hardware registers, the program counter, EXEC and M0.

use laneproof_mir::{Generation, Instr, Opcode, PhysReg, op};

use super::operands::constant;
use super::{Decoded, Decoder};
use crate::program::{Dest, EventKind, Lanes, Source, Taint};
use crate::semantics::domain::{Symbol, Width, ones};
use crate::semantics::float::MODE_FP16_OVERFLOW;
use crate::semantics::integer::{Basic, IntOp};

/// Numbers of hardware registers.
const HW_MODE: i64 = 1;
const HW_FLAT_SCR_LO: i64 = 20;
const HW_FLAT_SCR_HI: i64 = 21;

/// The bits of MODE that turn on the index mode and skip all vector instructions, before gfx10.
const MODE_INDEX_AND_SKIP: u64 = 3 << 27;

#[derive(Clone, Copy, Debug)]
pub(super) enum Special {
    SetReg,
    /// Sets four bits of MODE, from this one on.
    SetMode(u8),
    /// A conversion of this format to the next narrower one, which names its own rounding.
    GetPc,
    PcRelative,
    /// Saves EXEC and enables all lanes.
    EnterWholeWave,
    EnterWholeQuads,
    InitExec,
    InitM0,
    CallFrame,
    AddWithMasks {
        subtracts: bool,
    },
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
            "S_UADDO" | "S_ADD_CO" => Self::AddWithMasks { subtracts: false },
            "S_USUBO" | "S_SUB_CO" => Self::AddWithMasks { subtracts: true },
            "S_SET_GPR_IDX_ON" => Self::IndexMode { on: true },
            "S_SET_GPR_IDX_OFF" => Self::IndexMode { on: false },
            _ => return None,
        })
    }
}

/// The conversion that an `FPTRUNC_ROUND` pseudo becomes.
pub(super) fn conversion(pseudo: &Instr) -> Option<Instr> {
    let name = pseudo.opcode.name().strip_prefix("FPTRUNC_ROUND_")?;
    let (formats, encoding) = name.split_once("_PSEUDO")?;
    let encoding = if encoding.is_empty() {
        "_e32"
    } else {
        encoding
    };
    let opcode = Opcode::from_name(&format!("V_CVT_{formats}{encoding}"))?;
    let (_, operands) = pseudo.explicit_operands().split_last()?;
    (operands.len() == opcode.operands().len()).then(|| Instr::new(opcode, operands.to_vec()))
}

impl<'a> Decoder<'a> {
    pub(super) fn special(&mut self, kind: Special) -> Decoded {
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
                        let lanes = match self.instr().opcode {
                            op::ENTER_STRICT_WWM => self.immediate(1)? as u64,
                            _ => u64::MAX,
                        };
                        let lanes = constant(16 * exec.units() as Width, lanes);
                        self.compute(
                            IntOp::Basic(Basic::Or),
                            &[old, lanes],
                            &[Dest::Reg(exec)],
                            Taint::Bitwise,
                        );
                    }
                    _ => self.compute(IntOp::WholeQuads, &[old], &[Dest::Reg(exec)], Taint::Strict),
                }
                self.assign(to, old);
                if self.instr().opcode.implicit_defs().contains(&PhysReg::SCC) {
                    self.undefine(scc);
                }
            }
            Special::AddWithMasks { subtracts } => self.add_with_masks(subtracts)?,
            Special::InitExec => self.move_operand(exec, 0)?,
            Special::InitM0 => self.move_operand(PhysReg::M0.into(), 0)?,
            Special::CallFrame => {
                // Arguments lie above SP, so llc moves it by nothing. It ignores what a callee is said to pop.
                let is_setup = self.instr().opcode == op::ADJCALLSTACKUP;
                if self.immediate(0)? != 0 || is_setup && self.immediate(1)? != 0 {
                    return Err(self.unsupported("an amount that is not 0"));
                }
                self.undefine(scc);
            }
            // While the mode is on, only the indexed moves read M0. Its other bits then hold the mode, so it is no copy.
            Special::IndexMode { on: true } => self.move_operand(PhysReg::M0.into(), 0)?,
            Special::IndexMode { on: false } => {
                let symbol = Symbol::named("M0 after the index mode");
                self.assign(PhysReg::M0.into(), Source::Symbol { symbol, width: 32 });
            }
        }
        Ok(())
    }

    /// Runs `conversion` with the rounding that the current pseudo names last.
    pub(super) fn rounded(&mut self, conversion: &'a Instr) -> Decoded {
        let mode = self.locations.mode();
        let saved = self.snapshot(Source::Reg(mode));
        let rounding = self.immediate(conversion.operands.len())?;
        self.set_mode(constant(32, rounding as u64), 2, 2);
        self.part = Some(conversion);
        self.operation_alone()?;
        self.part = None;
        self.assign(mode, Source::Reg(saved));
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
        let unmodelled = match self.subtarget.generation() {
            Generation::Gfx9 => MODE_INDEX_AND_SKIP,
            older if older < Generation::Gfx9 => MODE_INDEX_AND_SKIP | 1 << MODE_FP16_OVERFLOW,
            _ => 0,
        };
        let may_set = match value {
            Source::Const { bits, .. } => bits,
            _ => u64::MAX,
        };
        match field & 63 {
            HW_MODE if (may_set & ones(bits)) << low & unmodelled != 0 => {
                return Err(self.unsupported("a bit of MODE that has no model"));
            }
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
}
