//! Instructions that both functions must run in the same order on the same values.
//!
//! An event is a symbol, the values that it reads and the places that it fills. The symbol stands for the opcode's stem
//! and its fixed fields. An operand that a pass may turn from a register into a constant is a value instead, so that a
//! correct fold leaves the event the same.

use laneproof_mir::{
    Bank, Instr, LaneUse, MemoryEffect, OpFlags, OpName, Operand, PhysReg, Reg, RegOperand, Traits,
    op,
};

use super::claims::Ordering;
use super::family::{Family, Plan, is_echo};
use super::operands::constant;
use super::{Decoded, Decoder};
use crate::program::{
    Dest, Event, EventKind, Exit, Lanes, Observed, Place, Role, Source, Step, Taint,
};
use crate::semantics::domain::{Symbol, Width};
use crate::semantics::integer::{Basic, IntOp};

/// Where a call leaves the return address, and a return finds it.
const RETURN_ADDRESS: PhysReg = PhysReg::tuple(Bank::Sgpr, 30, 2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Eventful {
    Effect,
    CrossLane,
    /// Its register operands are all that is known of it: inline assembly, `S_NOP`, an unknown opcode.
    Declared,
    Call,
    Return,
    End,
}

/// Inline assembly that says it has no side effect and touches no memory.
fn is_pure_assembly(instr: &Instr) -> bool {
    const SIDE_EFFECT_LOAD_OR_STORE: i64 = 0b1_1001;
    let properties = instr.operands.get(1).and_then(Operand::as_imm);
    instr.opcode == op::INLINEASM
        && properties.is_some_and(|bits| bits & SIDE_EFFECT_LOAD_OR_STORE == 0)
}

/// The symbol of falling off the last block.
pub(crate) fn end_of_function() -> Symbol {
    Symbol::named("the end of the function")
}

impl Decoder<'_> {
    pub(super) fn event(&mut self, plan: &Plan, kind: Eventful) -> Decoded {
        let instr = self.instr();
        if instr.opcode == op::S_NOP && instr.regs().next().is_none() || self.releases_early() {
            return Ok(());
        }
        if kind != Eventful::Return
            && instr
                .operands
                .iter()
                .any(|operand| operand.as_block().is_some())
        {
            return Err(self.unsupported("a branch target"));
        }
        match kind {
            Eventful::Effect if self.is_plain_store() => match self.transfers()? {
                true => Ok(()),
                false => self.operation(plan, EventKind::Store),
            },
            Eventful::Effect => self.operation(plan, EventKind::Effect),
            Eventful::CrossLane => self.operation(plan, EventKind::CrossLane),
            Eventful::Declared if is_pure_assembly(instr) => {
                self.declared(plan, EventKind::CrossLane, self.lanes)
            }
            Eventful::Declared if plan.stem.starts_with("V_") && plan.stem.contains("_dpp8") => {
                self.declared(plan, EventKind::CrossLane, Lanes::All)
            }
            Eventful::Declared => self.declared(plan, EventKind::Effect, self.lanes),
            Eventful::End => self.declared(plan, EventKind::End, Lanes::All),
            Eventful::Call => self.transfer(plan, EventKind::Call),
            Eventful::Return => self.transfer(plan, EventKind::Return),
        }
    }

    /// Whether it gives the VGPRs back just before `S_ENDPGM` would, which no one can tell.
    fn releases_early(&self) -> bool {
        let is_idle = |instr: &&Instr| {
            matches!(
                super::family::plan(instr.opcode, self.subtarget).family,
                Family::Nothing
            )
        };
        let mut rest = self.function[self.at.block].instrs[self.at.index + 1..].iter();
        self.instr().releases_vgprs(self.subtarget)
            && (rest.find(|instr| !is_idle(instr)))
                .is_some_and(|end| end.opcode == op::S_ENDPGM && end.regs().next().is_none())
    }

    /// Whether the instruction accesses memory for each active lane, and so does nothing if there is none.
    fn is_vector_access(&self) -> bool {
        let (instr, facts) = (self.instr(), self.instr().opcode.facts());
        let has_address = [
            OpName::Vaddr,
            OpName::Vaddr0,
            OpName::Addr,
            OpName::Srsrc,
            OpName::Saddr,
        ]
        .iter()
        .any(|&name| instr.opcode.operand_index(name).is_some());
        facts.access.is_some()
            && facts.lanes == LaneUse::LaneWise
            && (has_address || instr.is(OpFlags::FLAT_SCRATCH))
            && !instr.is(OpFlags::GWS)
            && instr.imm(OpName::Gds).unwrap_or(0) == 0
            && instr.opcode.implicit_defs().is_empty()
    }

    fn is_plain_store(&self) -> bool {
        let instr = self.instr();
        self.is_vector_access()
            && !instr.is(OpFlags::MAY_LOAD | OpFlags::SIDE_EFFECTS | OpFlags::CONVERGENT)
            && !Ordering::of(instr).is_ordered
    }

    pub(super) fn fall_off(&mut self) {
        self.emit_event(EventKind::End, end_of_function(), Vec::new(), Vec::new());
    }

    pub(super) fn emit_event(
        &mut self,
        kind: EventKind,
        symbol: Symbol,
        reads: Vec<Observed>,
        results: Vec<Place>,
    ) {
        let results = results
            .into_iter()
            .map(|place| (place, self.lanes))
            .collect();
        // A wave barrier is no instruction. It only orders the accesses of the lanes that reach it.
        let is_access = kind != EventKind::End
            && self.lanes == Lanes::Active
            && (self.is_vector_access() || self.instr().opcode == op::WAVE_BARRIER);
        self.emit(Step::Event(Box::new(Event {
            kind,
            symbol,
            reads,
            results,
            footprint: is_access.then(|| self.footprint(self.spaces())),
        })));
        if matches!(kind, EventKind::Return | EventKind::End) {
            self.close(Exit::End);
        }
    }

    /// Observes `values` by position, and EXEC as well if `with_exec`.
    pub(super) fn observe(
        &self,
        values: Vec<Source>,
        lanes: Lanes,
        with_exec: bool,
    ) -> Vec<Observed> {
        let exec = with_exec.then(|| Observed {
            role: Role::Exec,
            source: self.exec(),
            lanes: Lanes::All,
        });
        let values = values.into_iter().zip(0..).map(|(source, index)| Observed {
            role: Role::Operand(index),
            source,
            lanes,
        });
        exec.into_iter().chain(values).collect()
    }

    /// The values among the explicit operands but `skipped`, and a symbol for the opcode and the rest.
    pub(super) fn explicit_values(
        &mut self,
        plan: &Plan,
        skipped: Option<usize>,
    ) -> Decoded<(Symbol, Vec<Source>)> {
        let instr = self.instr();
        let (mut symbol, mut values) = (plan.symbol, Vec::new());
        // Both ways to give a global address are one.
        let address = self.global_address()?.zip(instr.imm(OpName::Offset));
        if let Some((start, offset)) = address {
            symbol = Symbol::named(&plan.stem.replace("_SADDR", ""));
            values.push(self.plus(start, offset));
        }
        symbol = Ordering::of(instr).mark(symbol);
        let stores_little = (instr.opcode.facts().access).is_some_and(|access| {
            access.effect == MemoryEffect::Store && matches!(access.bytes, Some(1 | 2))
        });
        for (index, operand) in instr
            .explicit_operands()
            .iter()
            .enumerate()
            .filter(|&(index, _)| Some(index) != skipped)
        {
            let info = instr.opcode.operand(index);
            let (name, ty) = (
                info.and_then(|info| info.name),
                info.and_then(|info| info.ty.value_type()),
            );
            let room = info
                .and_then(|info| info.class(self.subtarget))
                .map_or(0, |class| class.size() as u16);
            let is_narrow_data =
                matches!(name, Some(OpName::Vdata | OpName::Data0)) && stores_little;
            match (operand, ty) {
                (Operand::Reg(reg), _) if reg.is_def() => {}
                _ if address.is_some()
                    && matches!(name, Some(OpName::Vaddr | OpName::Saddr | OpName::Offset)) => {}
                (Operand::Reg(_), _) if is_narrow_data => {
                    values.push(self.half(index, self.d16_half() == Some(1))?)
                }
                (_, Some(ty)) if instr.is(OpFlags::MAI | OpFlags::WMMA | OpFlags::SWMMAC) => {
                    // LLVM gives some 32-bit accumulators an operand type of 64 bits.
                    let widest = if instr.opcode.has(Traits::F64) {
                        64
                    } else {
                        32
                    };
                    self.matrix(
                        index,
                        ty.bits().min(widest) as Width,
                        room.max(2),
                        &mut values,
                    )?;
                }
                (Operand::Imm(_), Some(ty)) if ty.bits() == 16 => {
                    values.push(self.source(index, 2)?)
                }
                (_, Some(ty)) if self.is_lane_mask(index) => {
                    values.push(self.source(index, (ty.bits() as u16 / 16).max(self.mask_units()))?)
                }
                (Operand::Imm(_), Some(ty)) => {
                    values.push(self.source(index, ty.bits() as u16 / 16)?)
                }
                (Operand::Reg(reg), _) => values.push(self.read(reg)?),
                (Operand::Imm(_), _)
                    if matches!(
                        name,
                        Some(OpName::Offset | OpName::Offset0 | OpName::Offset1)
                    ) =>
                {
                    values.push(self.source(index, 2)?);
                }
                // A form that lacks a field means 0 by it.
                (&Operand::Imm(value), _) if value == 0 || is_echo(name) => {}
                (Operand::Imm(_), _) if name == Some(OpName::Clamp) => {
                    symbol = symbol.with(u64::MAX)
                }
                (Operand::Imm(value), _) if name == Some(OpName::Cpol) => {
                    symbol = symbol.with(u64::MAX - 1).with(*value as u64)
                }
                (Operand::Imm(value), _) => {
                    let position =
                        index - skipped.filter(|&skipped| skipped < index).map_or(0, |_| 1);
                    symbol = symbol.with(position as u64).with(*value as u64)
                }
                (Operand::RegMask(_), _) => {}
                // Later passes take the callee's needs from its name.
                (Operand::Symbol(callee), _) if instr.is(OpFlags::CALL) && ty.is_none() => {
                    symbol = symbol.with(Symbol::named(&callee.name).with(callee.offset as u64).0)
                }
                _ => values
                    .push(self.source(index, ty.map_or(2, |ty| (ty.bits() as u16 / 16).max(2)))?),
            }
        }
        Ok((symbol, values))
    }

    /// Whether the operand is a lane mask, which its type does not tell.
    fn is_lane_mask(&self, index: usize) -> bool {
        let opcode = self.instr().opcode;
        let kills = [
            op::SI_KILL_I1_PSEUDO,
            op::SI_KILL_I1_TERMINATOR,
            op::SI_DEMOTE_I1,
        ];
        index == 0 && kills.contains(&opcode) || opcode.operand_index(OpName::Exec) == Some(index)
    }

    /// A matrix operand, dword by dword. A constant stands for every element.
    fn matrix(
        &mut self,
        index: usize,
        element: Width,
        units: u16,
        values: &mut Vec<Source>,
    ) -> Decoded {
        let whole = match *self.operand(index)? {
            Operand::Imm(bits) => Err(bits as u64),
            _ => Ok(self.source(index, units)?),
        };
        for dword in 0..units / 2 {
            values.push(match (whole, element) {
                (Ok(whole), _) => self.slice(whole, 2 * dword, 2),
                (Err(bits), 16) => constant(32, (bits & 0xffff) * 0x1_0001),
                (Err(bits), 64) => constant(32, bits >> (32 * (dword % 2))),
                (Err(bits), _) => constant(32, bits),
            });
        }
        Ok(())
    }

    /// The registers that the opcode reads without naming them, EXEC aside, and an old result that it may leave.
    pub(super) fn implicit_values(&mut self) -> Decoded<Vec<Source>> {
        let values = self
            .instr()
            .opcode
            .implicit_uses()
            .iter()
            .filter_map(|&reg| match reg {
                PhysReg::EXEC => None,
                PhysReg::FLAT_SCR => self
                    .flat_scratch_register()
                    .map(|reg| Source::Reg(reg.into())),
                PhysReg::SCC => Some(self.scc()),
                PhysReg::VCC => Some(self.implicit(self.subtarget.vcc())),
                _ => Some(self.implicit(reg)),
            });
        let mut values: Vec<Source> = values.collect();
        for old in self
            .instr()
            .uses()
            .filter(|old| old.is_implicit() && old.tied_to.is_some())
        {
            values.push(self.read(old)?);
        }
        Ok(values)
    }

    /// An instruction that the opcode table describes.
    fn operation(&mut self, plan: &Plan, kind: EventKind) -> Decoded {
        let instr = self.instr();
        let (symbol, mut values) = self.explicit_values(plan, None)?;
        values.extend(self.implicit_values()?);
        let mut results = Vec::new();
        for index in 0..instr.opcode.def_count() {
            results.push(self.def(index)?);
        }
        let mut survivors = None;
        for &reg in instr.opcode.implicit_defs() {
            match reg {
                PhysReg::EXEC if instr.opcode == op::SI_INIT_EXEC_FROM_INPUT => {
                    results.push(self.locations.exec())
                }
                PhysReg::EXEC => {
                    results.push(*survivors.insert(self.temporary(self.mask_units(), false)))
                }
                PhysReg::VCC => results.push(self.subtarget.vcc().into()),
                _ => results.push(reg.into()),
            }
        }
        let across_lanes = kind == EventKind::CrossLane || instr.is(OpFlags::WQM);
        let with_exec = instr.opcode.implicit_uses().contains(&PhysReg::EXEC)
            && instr.opcode != op::SI_EARLY_TERMINATE_SCC0
            || results.iter().any(|&to| self.is_vector(to));
        let reads = self.observe(
            values,
            if across_lanes { Lanes::All } else { self.lanes },
            with_exec,
        );
        self.emit_event(kind, symbol, reads, results);
        if let Some(survivors) = survivors {
            let exec = Dest::Reg(self.locations.exec());
            self.compute(
                IntOp::Basic(Basic::And),
                &[self.exec(), Source::Reg(survivors)],
                &[exec],
                Taint::Bitwise,
            );
        }
        Ok(())
    }

    /// llc narrows an implicit `$vcc` when it reads a function of 32 lanes.
    fn narrowed(&self, operand: &RegOperand) -> RegOperand {
        let is_vcc = operand.is_implicit()
            && operand.reg == Reg::Phys(PhysReg::VCC)
            && self.instr().opcode != op::INLINEASM;
        RegOperand {
            reg: if is_vcc {
                self.subtarget.vcc().into()
            } else {
                operand.reg
            },
            ..*operand
        }
    }

    /// SCC is observed as its one bit.
    fn observed(&mut self, operand: &RegOperand) -> Decoded<Source> {
        match operand.reg {
            Reg::Phys(PhysReg::SCC) => Ok(self.scc()),
            _ => self.read(&self.narrowed(operand)),
        }
    }

    /// What the text of inline assembly can tell of a register: its number if it is fixed, and else its bank.
    fn spelling(&self, operand: &RegOperand, is_fixed: bool) -> Decoded<u64> {
        let is_agpr = match operand.reg {
            Reg::Phys(reg) if is_fixed => return Ok(3 + reg.first_unit().index() as u64),
            Reg::Phys(reg) => reg.bank() == Bank::Agpr,
            Reg::Virt(reg) => {
                let may_be = |bank| {
                    self.function
                        .class(reg)
                        .is_some_and(|class| class.has_bank(bank))
                };
                let may_be_agpr = may_be(Bank::Agpr) && self.subtarget.has_agprs();
                if may_be_agpr && may_be(Bank::Vgpr) {
                    return Err(self.unsupported("an operand that may become a VGPR or an AGPR"));
                }
                may_be_agpr
            }
        };
        Ok(u64::from(is_agpr) + u64::from(self.function.is_vector(operand.reg)))
    }

    /// What a return jumps through. llc marks that register `undef`, since no pass knows of its value.
    fn return_address(&self) -> Decoded<Vec<Observed>> {
        let place = match self.instr().opcode {
            op::S_SETPC_B64 | op::S_SETPC_B64_return => self.place(self.register(0)?)?,
            _ => RETURN_ADDRESS.into(),
        };
        let read = |(dword, index)| Observed {
            role: Role::ReturnAddress(index),
            source: Source::Reg(dword),
            lanes: Lanes::All,
        };
        Ok(place.dwords().zip(0..).map(read).collect())
    }

    /// The symbol and the values of a call or a tail call.
    fn callee(&mut self, plan: &Plan, skipped: Option<usize>) -> Decoded<(Symbol, Vec<Source>)> {
        let instr = self.instr();
        if instr.opcode == op::S_CALL_B64 && !matches!(self.operand(1)?, Operand::Symbol(_)) {
            return Err(self.unsupported("a distance in place of a callee"));
        }
        // Once the frame has restored EXEC, a tail call from a whole-wave function is an ordinary one.
        let plain = match instr.opcode {
            op::SI_CALL_ISEL => Some(op::SI_CALL),
            _ => skipped.map(|_| op::SI_TCRETURN_GFX),
        };
        let plain = plain.map(|opcode| super::family::plan(opcode, self.subtarget));
        let (mut symbol, values) =
            self.explicit_values(plain.as_deref().unwrap_or(plan), skipped)?;
        // The callee returns through its own idea of this register.
        if instr.opcode.def_count() > 0 {
            let link = self.register(0)?.reg.phys();
            let link =
                link.ok_or_else(|| self.unsupported("a virtual register for the return address"))?;
            symbol = symbol.with(link.first_unit().index() as u64);
        } else if instr.opcode == op::SI_CALL_ISEL {
            symbol = symbol.with(RETURN_ADDRESS.first_unit().index() as u64);
        }
        Ok((symbol, values))
    }

    fn declared(&mut self, plan: &Plan, kind: EventKind, lanes: Lanes) -> Decoded {
        let (mut symbol, mut values, mut results) = (plan.symbol, Vec::new(), Vec::new());
        for (index, operand) in self.instr().operands.iter().enumerate() {
            match operand {
                Operand::Reg(reg) if reg.is_def() => {
                    results.push(self.written(&self.narrowed(reg))?)
                }
                Operand::Reg(reg) => values.push(self.observed(reg)?),
                Operand::Imm(value) => symbol = symbol.with(*value as u64),
                Operand::FrameIndex(_) => values.push(self.source(index, 2)?),
                Operand::Symbol(text) => {
                    symbol = symbol.with(Symbol::named(&text.name).with(text.offset as u64).0)
                }
                // Metadata is renumbered from one printing to the next.
                Operand::Other(text) if text.starts_with('!') => {}
                other => symbol = symbol.with(Symbol::named(&format!("{other:?}")).0),
            }
        }
        for (index, operand, constraint) in self.instr().assembly_constraints() {
            symbol = symbol
                .with(index as u64)
                .with(self.spelling(operand, constraint.is_fixed)?);
        }
        let has_lanes = self
            .instr()
            .regs()
            .any(|operand| self.function.is_vector(operand.reg));
        let with_exec = kind != EventKind::End && (has_lanes || self.instr().opcode != op::S_NOP);
        let reads = self.observe(values, lanes, with_exec);
        self.emit_event(kind, symbol, reads, results);
        Ok(())
    }

    /// A call, a tail call or a return, which passes values in physical registers.
    fn transfer(&mut self, plan: &Plan, kind: EventKind) -> Decoded {
        let instr = self.instr();
        let restores_exec = matches!(
            instr.opcode,
            op::SI_WHOLE_WAVE_FUNC_RETURN | op::SI_TCRETURN_GFX_WholeWave
        );
        let is_plain_return = !instr.is(OpFlags::CALL);
        let names_results = instr.opcode == op::SI_RETURN_TO_EPILOG;
        let (symbol, mut values) = match is_plain_return {
            true if names_results => (plan.symbol, Vec::new()),
            true => (Symbol::named("return"), Vec::new()),
            false => self.callee(plan, restores_exec.then_some(0))?,
        };
        let (mut passed, mut results) = (Vec::<Observed>::new(), Vec::new());
        results.extend((instr.opcode == op::SI_CALL_ISEL).then_some(Place::from(RETURN_ADDRESS)));
        for operand in instr.regs().skip(restores_exec.into()) {
            match self.narrowed(operand).reg {
                _ if operand.is_def() => results.push(self.written(&self.narrowed(operand))?),
                _ if !operand.is_implicit() && !names_results => {}
                Reg::Virt(_) => values.push(self.read(operand)?),
                Reg::Phys(reg)
                    if PhysReg::EXEC.contains(reg)
                        || reg == PhysReg::MODE
                        || reg == PhysReg::NONE => {}
                Reg::Phys(PhysReg::SCC) => pass(&mut passed, self.locations.scc(), self.scc()),
                Reg::Phys(reg) => Place::from(reg).dwords().for_each(|piece| {
                    let undefined = Source::Undef {
                        units: piece.units(),
                    };
                    pass(
                        &mut passed,
                        piece,
                        if operand.is_undef() {
                            undefined
                        } else {
                            Source::Reg(piece)
                        },
                    );
                }),
            }
        }
        if restores_exec {
            self.move_operand(self.locations.exec(), 0)?;
        }
        let mut reads = self.observe(values, Lanes::Active, false);
        reads.append(&mut passed);
        if is_plain_return && instr.opcode != op::SI_RETURN_TO_EPILOG {
            reads.extend(self.return_address()?);
        }
        self.emit_event(
            kind,
            symbol,
            reads,
            if kind == EventKind::Call {
                results
            } else {
                Vec::new()
            },
        );
        Ok(())
    }
}

/// Adds `piece` to what a call or return passes. Two mentions of one dword become one.
fn pass(passed: &mut Vec<Observed>, piece: Place, source: Source) {
    let role = Role::Passed(piece.loc());
    match (
        passed.iter_mut().find(|earlier| earlier.role == role),
        source,
    ) {
        (None, _) => passed.push(Observed {
            role,
            source,
            lanes: Lanes::Active,
        }),
        (Some(earlier), Source::Reg(_)) if earlier.source != source => {
            let is_first = matches!(earlier.source, Source::Undef { .. });
            earlier.source = if is_first {
                source
            } else {
                Source::Reg(piece.loc().into())
            };
        }
        _ => {}
    }
}
