//! What instruction selection leaves for `si-fix-sgpr-copies`: values of each lane in registers of a scalar class.
//!
//! Such a register is a vector here, and a scalar instruction that reads one runs in each lane, with an SCC for each.
//! But instruction selection picks a scalar instruction only for a value on which all active lanes agree. For that
//! value the first active lane's is the same thing, so the input may be read either way. It is read as the output has
//! it, which only decides whether the proof is found. A value that no scalar instruction reads is never taken for uniform.

use laneproof_mir::{
    Function, Instr, InstrRef, OpFlags, OpName, Operand, PhysReg, Reg, RegClass, VirtReg, op,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::operands::constant;
use super::waterfall::Waterfall;
use super::{Decoded, Decoder};
use crate::program::{Dest, Place, Source, Taint};
use crate::semantics::domain::Width;
use crate::semantics::integer::{Basic, IntOp, Sign};
use crate::semantics::lane::{Flag, LaneOp};

#[derive(Default)]
pub(crate) struct Selected {
    pub(super) registers: FxHashSet<VirtReg>,
    /// The scalar instructions that run in each lane.
    instrs: FxHashSet<InstrRef>,
    /// The registers that `V_MOV_B32` gives the value 0.
    zeros: FxHashSet<VirtReg>,
    /// By their first instructions.
    pub(super) waterfalls: FxHashMap<InstrRef, Waterfall>,
}

fn is_move(instr: &Instr) -> bool {
    matches!(
        instr.opcode,
        op::COPY | op::REG_SEQUENCE | op::PHI | op::INSERT_SUBREG
    )
}

fn is_scalar_operation(instr: &Instr) -> bool {
    instr.is(OpFlags::SALU)
        && !instr
            .is(OpFlags::CALL | OpFlags::TERMINATOR | OpFlags::SIDE_EFFECTS | OpFlags::MAY_STORE)
}

/// Whether it spreads SCC over a lane mask. Numbers come in registers at this stage.
fn makes_mask(instr: &Instr) -> bool {
    let is_copy = instr.opcode == op::COPY
        && instr.operands.get(1).and_then(Operand::as_phys) == Some(PhysReg::SCC);
    is_copy
        || matches!(instr.opcode, op::S_CSELECT_B32 | op::S_CSELECT_B64)
            && (instr.imm(OpName::Src0), instr.imm(OpName::Src1)) == (Some(-1), Some(0))
}

fn result(instr: &Instr) -> Option<VirtReg> {
    instr
        .operands
        .first()?
        .as_reg()
        .filter(|reg| reg.is_def())?
        .reg
        .virt()
}

/// The registers whose values reach a scalar instruction.
fn uniform_registers(function: &Function) -> FxHashSet<VirtReg> {
    let reads = |instr: &Instr| {
        instr
            .uses()
            .filter_map(|read| read.reg.virt())
            .collect::<Vec<_>>()
    };
    let (mut moved, mut wanted) = (FxHashMap::default(), Vec::new());
    for (_, instr) in function.instrs() {
        match result(instr) {
            Some(reg) if is_move(instr) => {
                moved.extend((!function.is_vector(reg.into())).then_some((reg, instr)))
            }
            _ if is_scalar_operation(instr) || instr.is(OpFlags::SMRD) => {
                wanted.extend(reads(instr))
            }
            _ => {}
        }
    }
    let mut uniform = FxHashSet::default();
    while let Some(reg) = wanted.pop() {
        wanted.extend(moved.remove(&reg).map(reads).unwrap_or_default());
        uniform.insert(reg);
    }
    uniform
}

impl Selected {
    pub(crate) fn new(function: &Function, output: &Function) -> Self {
        let defined = output
            .instrs()
            .filter(|(_, instr)| instr.opcode != op::IMPLICIT_DEF);
        let scalars = defined.filter_map(|(_, instr)| result(instr));
        let scalars: FxHashSet<VirtReg> = scalars
            .filter(|&reg| !output.is_vector(reg.into()))
            .collect();
        let (uniform, mut selected) = (uniform_registers(function), Self::default());
        let mut size = None;
        while size.replace(selected.registers.len()) != Some(selected.registers.len()) {
            let mut is_scc_per_lane = false;
            for (at, instr) in function.instrs() {
                let is_per_lane = |reg: Reg| match reg {
                    Reg::Phys(PhysReg::SCC) => is_scc_per_lane,
                    Reg::Virt(reg) if function.class(reg) == Some(RegClass::VREG_1) => false,
                    _ => {
                        function.is_vector(reg)
                            || reg
                                .virt()
                                .is_some_and(|reg| selected.registers.contains(&reg))
                    }
                };
                let reads_lanes =
                    instr.uses().any(|read| is_per_lane(read.reg)) && !makes_mask(instr);
                let def = result(instr).filter(|&reg| !function.is_vector(reg.into()));
                let stays = def.is_some_and(|reg| {
                    scalars.contains(&reg) && (!is_move(instr) || uniform.contains(&reg))
                });
                let runs_per_lane =
                    reads_lanes && !stays && (is_move(instr) || is_scalar_operation(instr));
                if runs_per_lane {
                    selected.registers.extend(def);
                    selected
                        .instrs
                        .extend(is_scalar_operation(instr).then_some(at));
                }
                if instr.defs().any(|def| def.reg == PhysReg::SCC.into()) {
                    is_scc_per_lane = runs_per_lane;
                }
            }
        }
        let is_per_lane = |reg: Reg| {
            function.is_vector(reg)
                || reg
                    .virt()
                    .is_some_and(|reg| selected.registers.contains(&reg))
        };
        let waterfalls = function
            .instrs()
            .filter_map(|(at, _)| Waterfall::around(function, at, is_per_lane));
        selected.waterfalls = waterfalls
            .map(|waterfall| (waterfall.first, waterfall))
            .collect();
        let is_zero = |instr: &&Instr| {
            instr.opcode == op::V_MOV_B32_e32 && instr.imm(OpName::Src0) == Some(0)
        };
        selected.zeros = function
            .instrs()
            .map(|(_, instr)| instr)
            .filter(is_zero)
            .filter_map(result)
            .collect();
        selected
    }
}

impl Decoder<'_> {
    /// Whether the instruction is a scalar one that runs in each lane.
    pub(super) fn runs_per_lane(&self) -> bool {
        self.reading
            .selected
            .as_ref()
            .is_some_and(|selected| selected.instrs.contains(&self.at))
    }

    /// Whether `saddr` is read in each lane. LLVM does that where it can take the place of `vaddr`.
    pub(super) fn moves_address_to_lanes(&self) -> bool {
        let offset = self
            .instr()
            .operand(OpName::Vaddr)
            .and_then(Operand::as_virt);
        (self.reading.selected.as_ref().zip(offset))
            .is_some_and(|(selected, reg)| selected.zeros.contains(&reg))
    }

    /// Where a scalar instruction that runs in each lane puts its SCC.
    pub(super) fn lane_flag(&mut self) -> Dest {
        let mask = self.temporary(self.mask_units(), false);
        self.new_scc_mask = Some((mask, true));
        Dest::Mask(mask)
    }

    /// Ends an instruction. Where SCC is a bit for each lane, a branch goes by whether an active one is set.
    pub(super) fn settle_scc(&mut self) {
        if self.reading.selected.is_none()
            || self
                .instr()
                .defs()
                .all(|def| def.reg != PhysReg::SCC.into())
        {
            return;
        }
        self.scc_mask = self.new_scc_mask.take();
        if let Some((mask, _)) = self.scc_mask {
            let results = [
                self.temporary(self.mask_units(), false),
                self.locations.scc(),
            ];
            let and = LaneOp::from(IntOp::Basic(Basic::And)).with_flag(Flag::NonZero);
            self.compute(
                and,
                &[self.exec(), Source::Reg(mask)],
                &results.map(Dest::Reg),
                Taint::Bitwise,
            );
        }
    }

    /// Decodes the instruction if it turns SCC into a lane mask or back, and tells whether it does.
    pub(super) fn copies_scc(&mut self) -> Decoded<bool> {
        let instr = self.instr();
        if self.reading.selected.is_none() {
            return Ok(false);
        }
        if instr.opcode == op::COPY && self.operand(0)?.as_phys() == Some(PhysReg::SCC) {
            let mask = self.scalar(1, self.mask_units())?;
            self.new_scc_mask = Some((self.snapshot(mask), false));
            return Ok(true);
        }
        if !makes_mask(instr) {
            return Ok(false);
        }
        let to = self.def(0)?;
        let mask = match self.scc_mask {
            Some((mask, true)) => mask,
            _ if instr.opcode == op::COPY => self.spread_scc(),
            _ => return Ok(false),
        };
        self.assign(to, Source::Reg(mask));
        Ok(true)
    }

    /// A mask with SCC in every lane.
    fn spread_scc(&mut self) -> Place {
        let width = 16 * self.mask_units() as Width;
        let args = [
            Source::Bit(self.locations.scc()),
            constant(width, u64::MAX),
            constant(width, 0),
        ];
        self.computed(IntOp::Select, &args, self.mask_units(), Taint::Select)
    }

    /// `S_UADDO_PSEUDO` and its kin, whose carries are lane masks.
    pub(super) fn add_with_masks(&mut self, subtracts: bool) -> Decoded {
        let (is_per_lane, units) = (self.runs_per_lane(), self.mask_units());
        let op = if subtracts {
            IntOp::Sub(Sign::Unsigned)
        } else {
            IntOp::Add(Sign::Unsigned)
        };
        let mut args = vec![self.salu_source(2, 2)?, self.salu_source(3, 2)?];
        let scc = self.locations.scc();
        if self.instr().explicit_operands().len() > 4 {
            let mask = self.scalar(4, units)?;
            args.push(if is_per_lane {
                Source::LaneBit(self.in_place(mask))
            } else {
                let args = [mask, constant(16 * units as Width, 0)];
                self.compute(
                    IntOp::Test(crate::semantics::integer::IntTest::NotEqual),
                    &args,
                    &[Dest::Reg(scc)],
                    Taint::Strict,
                );
                Source::Bit(scc)
            });
        }
        let (sum, carry) = (
            self.def_as(0, 2, is_per_lane)?,
            self.def_as(1, units, false)?,
        );
        let flag = if is_per_lane {
            Dest::Mask(carry)
        } else {
            Dest::Reg(scc)
        };
        self.compute(
            LaneOp::from(op).with_flag(Flag::Own),
            &args,
            &[Dest::Reg(sum), flag],
            Taint::Strict,
        );
        if !is_per_lane {
            let mask = self.spread_scc();
            self.assign(carry, Source::Reg(mask));
        }
        self.undefine(scc);
        Ok(())
    }

    /// A source of a scalar instruction.
    pub(super) fn salu_source(&mut self, index: usize, units: u16) -> Decoded<Source> {
        match self.runs_per_lane() {
            true => self.source(index, units),
            false => self.scalar(index, units),
        }
    }
}
