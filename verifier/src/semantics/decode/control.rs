//! Blocks, branches, PHIs and the pseudos of structured control flow.
//!
//! The `SI_IF` family means what `si-lower-control-flow` makes of it. That pass puts the EXEC
//! restore of `SI_ELSE` and `SI_END_CF` at the top of the block, and so does the decoder.
//!
//! Each PHI has a hidden register. For a vector PHI every predecessor copies its active lanes there
//! before its first terminator, whichever edge it then takes, and the PHI reads it under the restored
//! EXEC. That is how lanes that came different ways each get their own value.

use laneproof_mir::{BlockId, Instr, InstrRef, OpName, Operand, op};
use rustc_hash::FxHashMap;

use super::events::Eventful;
use super::program_counter::is_long_branch;
use super::{Decoded, Decoder, family};
use crate::program::{Block, Dest, Exit, Label, Lanes, Meaning, Place, Source, Taint};
use crate::semantics::integer::{Basic, IntOp};

#[derive(Clone, Copy, Debug)]
pub(super) enum Control {
    Phi,
    Jump,
    /// The end of a long branch, or else a jump out of the function.
    Indirect,
    /// Taken when the condition is nonzero, or when it is zero.
    Branch(Condition, bool),
    If,
    Else,
    IfBreak,
    Loop,
    EndCf,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Condition {
    Scc,
    Vcc,
    Exec,
    Undefined,
}

impl Control {
    pub(super) fn of(stem: &str) -> Option<Self> {
        Some(match stem.trim_end_matches("_pad_s_nop") {
            "PHI" => Self::Phi,
            "S_BRANCH" => Self::Jump,
            "S_SETPC_B64" | "S_ADD_PC_I64" => Self::Indirect,
            "S_CBRANCH_SCC0" => Self::Branch(Condition::Scc, false),
            "S_CBRANCH_SCC1" => Self::Branch(Condition::Scc, true),
            "S_CBRANCH_VCCZ" => Self::Branch(Condition::Vcc, false),
            "S_CBRANCH_VCCNZ" => Self::Branch(Condition::Vcc, true),
            "S_CBRANCH_EXECZ" => Self::Branch(Condition::Exec, false),
            "S_CBRANCH_EXECNZ" | "SI_WATERFALL_LOOP" => Self::Branch(Condition::Exec, true),
            "SI_BR_UNDEF" => Self::Branch(Condition::Undefined, true),
            "SI_IF" => Self::If,
            "SI_ELSE" => Self::Else,
            "SI_IF_BREAK" => Self::IfBreak,
            "SI_LOOP" => Self::Loop,
            "SI_END_CF" => Self::EndCf,
            _ => return None,
        })
    }
}

/// A PHI's input along one edge.
#[derive(Clone, Copy)]
struct Incoming {
    phi: InstrRef,
    operand: usize,
    hidden: Place,
}

#[derive(Default)]
pub(super) struct Phis {
    hidden: FxHashMap<InstrRef, Place>,
    /// By predecessor.
    incoming: FxHashMap<BlockId, Vec<Incoming>>,
    /// For each instruction whose EXEC restore has moved to the top of its block, the EXEC before it.
    hoisted: FxHashMap<InstrRef, Option<Place>>,
}

impl Decoder<'_> {
    pub(super) fn allocate_phis(&mut self) -> Decoded {
        for (phi, instr) in self
            .function
            .instrs()
            .filter(|(_, instr)| instr.opcode == op::PHI)
        {
            self.at = phi;
            let def = self.register(0)?;
            let (place, reg) = (self.place(def)?, def.reg.virt());
            let meaning = Meaning::Phi(reg.ok_or_else(|| self.unsupported("a physical result"))?);
            let hidden = self
                .locations
                .add(meaning, place.units(), self.is_vector(place));
            self.phis.hidden.insert(phi, hidden);
            for operand in (1..instr.explicit_operands().len()).step_by(2) {
                let from = self.target(operand + 1)?;
                self.phis.incoming.entry(from).or_default().push(Incoming {
                    phi,
                    operand,
                    hidden,
                });
            }
        }
        Ok(())
    }

    pub(super) fn block(&mut self, block: BlockId) -> Decoded {
        (self.label, self.scc_mask) = (Some(Label(block.0)), None);
        let steps = &mut self.blocks[block.index()].steps;
        steps.reserve_exact(self.function[block].instrs.len() * 5 / 4 + 2);
        self.open(block)?;
        let (count, first_terminator) = (
            self.function[block].instrs.len(),
            self.function[block].first_terminator(),
        );
        for index in 0..=count {
            self.at = InstrRef { block, index };
            if index == first_terminator {
                self.feed_phis(|decoder, incoming| decoder.is_vector(incoming.hidden))?;
            }
            match self.label {
                None => break,
                Some(_) if index < count => self.instruction()?,
                Some(_) => match self.fall_through(None) {
                    Some(next) => self.jump(next)?,
                    None => self.fall_off(),
                },
            }
        }
        Ok(())
    }

    /// The scalar PHIs, the EXEC restores, and the vector PHIs.
    fn open(&mut self, block: BlockId) -> Decoded {
        let instrs = &self.function[block].instrs;
        let positions = |wanted: fn(&Instr) -> bool| {
            instrs
                .iter()
                .enumerate()
                .filter(move |(_, instr)| wanted(instr))
                .map(move |(index, _)| InstrRef { block, index })
        };
        self.lanes = Lanes::Active;
        let phis = || positions(|instr| instr.opcode == op::PHI);
        phis().try_for_each(|phi| self.read_phi(phi, false, Lanes::Active))?;
        let mut lanes = Lanes::Active;
        for at in positions(|instr| matches!(instr.opcode, op::SI_END_CF | op::SI_ELSE)) {
            self.at = at;
            let is_else = self.instr().opcode == op::SI_ELSE;
            let mask = self
                .operand(is_else.into())?
                .as_reg()
                .and_then(|mask| self.locations.operand(mask));
            let defs = instrs[..at.index]
                .iter()
                .filter(|instr| instr.opcode != op::PHI)
                .flat_map(Instr::defs);
            if defs
                .filter_map(|def| self.locations.operand(def))
                .any(|def| mask.is_some_and(|mask| def.overlaps(mask)))
            {
                // The restore has to wait for its mask, so the PHIs serve the lanes that it may bring back.
                lanes = Lanes::All;
                continue;
            }
            let saved = self.restore_exec(is_else)?;
            self.phis.hoisted.insert(at, saved);
        }
        phis().try_for_each(|phi| self.read_phi(phi, true, lanes))
    }

    fn read_phi(&mut self, phi: InstrRef, is_vector: bool, lanes: Lanes) -> Decoded {
        let hidden = self.phis.hidden[&phi];
        if self.is_vector(hidden) == is_vector {
            self.at = phi;
            let to = self.def(0)?;
            self.assign_in(to, Source::Reg(hidden), lanes);
        }
        Ok(())
    }

    /// Fills the hidden registers that `wanted` picks among those that this block feeds.
    fn feed_phis(&mut self, wanted: impl Fn(&Self, &Incoming) -> bool) -> Decoded {
        let at = self.at;
        let Some(all) = self.phis.incoming.remove(&at.block) else {
            return Ok(());
        };
        self.lanes = Lanes::Active;
        for incoming in &all {
            if wanted(self, incoming) {
                self.at = incoming.phi;
                self.move_operand(incoming.hidden, incoming.operand)?;
            }
        }
        self.phis.incoming.insert(at.block, all);
        self.at = at;
        Ok(())
    }

    /// A scalar input may come from a terminator, so it is copied only as the wave leaves.
    fn feed_scalar_phis(&mut self, targets: &[BlockId]) -> Decoded {
        self.feed_phis(|decoder, incoming| {
            !decoder.is_vector(incoming.hidden) && targets.contains(&incoming.phi.block)
        })
    }

    fn target(&self, index: usize) -> Decoded<BlockId> {
        let block = self
            .operand(index)?
            .as_block()
            .filter(|block| block.index() < self.function.blocks.len());
        block.ok_or_else(|| self.unsupported(format_args!("no block as operand {index}")))
    }

    /// Where control goes at the end of the block, if it has not gone to `taken`.
    fn fall_through(&self, taken: Option<BlockId>) -> Option<BlockId> {
        let (successors, next) = (
            &self.function[self.at.block].successors,
            BlockId(self.at.block.0 + 1),
        );
        let other = || {
            successors
                .iter()
                .copied()
                .find(|&successor| Some(successor) != taken)
        };
        successors
            .contains(&next)
            .then_some(next)
            .or_else(other)
            .filter(|to| to.index() < self.function.blocks.len())
    }

    pub(super) fn close(&mut self, exit: Exit) {
        if let Some(label) = self.label.take() {
            self.blocks[label.index()].exit = exit;
        }
    }

    fn jump(&mut self, to: BlockId) -> Decoded {
        self.feed_scalar_phis(&[to])?;
        self.close(Exit::Jump(Label(to.0)));
        Ok(())
    }

    fn branch(&mut self, condition: Source, if_nonzero: bool, target: usize) -> Decoded {
        self.flush();
        let taken = self.target(target)?;
        let mut rest = self.function[self.at.block].instrs[self.at.index + 1..].iter();
        let otherwise = match rest.find(|instr| !instr.opcode.is_debug()) {
            None => self.fall_through(Some(taken)),
            Some(next) if next.opcode == op::S_BRANCH => {
                next.operands.first().and_then(Operand::as_block)
            }
            Some(_) => None,
        };
        let otherwise = otherwise.filter(|block| block.index() < self.function.blocks.len());
        self.feed_scalar_phis(&[taken, otherwise.unwrap_or(taken)])?;
        let other = Label(otherwise.map_or(self.blocks.len() as u32, |block| block.0));
        let (nonzero, zero) = if if_nonzero {
            (Label(taken.0), other)
        } else {
            (other, Label(taken.0))
        };
        self.close(Exit::Branch {
            origin: self.origin(),
            condition,
            nonzero,
            zero,
        });
        if otherwise.is_none() {
            self.blocks.push(Block {
                steps: Vec::new(),
                exit: Exit::End,
            });
            self.label = Some(other);
        }
        Ok(())
    }

    fn combine(&mut self, to: Place, op: Basic, a: Source, b: Source) {
        self.compute(IntOp::Basic(op), &[a, b], &[Dest::Reg(to)], Taint::Bitwise);
    }

    fn combined(&mut self, op: Basic, a: Source, b: Source) -> Source {
        Source::Reg(self.computed(IntOp::Basic(op), &[a, b], self.mask_units(), Taint::Bitwise))
    }

    /// Brings back the lanes of the mask operand, and for `SI_ELSE` gives the EXEC from before.
    fn restore_exec(&mut self, is_else: bool) -> Decoded<Option<Place>> {
        let mask = self.scalar(is_else.into(), self.mask_units())?;
        let saved = is_else.then(|| self.snapshot(self.exec()));
        self.combine(self.locations.exec(), Basic::Or, self.exec(), mask);
        Ok(saved)
    }

    fn restored_exec(&mut self, is_else: bool) -> Decoded<Option<Place>> {
        self.phis
            .hoisted
            .remove(&self.at)
            .map_or_else(|| self.restore_exec(is_else), Ok)
    }

    fn computed_jump(&mut self) -> Decoded {
        let (instr, count) = (self.instr(), self.function.blocks.len());
        let (is_relative, next) = (
            instr.opcode == op::S_ADD_PC_I64,
            BlockId(self.at.block.0 + 1),
        );
        let is_last = self.at.index + 1 == self.function[self.at.block].instrs.len();
        let is_long = is_long_branch(self.function, self.at) == Some(true);
        match self.function[self.at.block].successors[..] {
            [to] if to.index() < count && is_long => self.jump(to),
            _ if is_relative
                && is_last
                && next.index() < count
                && instr.imm(OpName::Src0) == Some(0) =>
            {
                self.jump(next)
            }
            [] if !is_relative => self.event(
                &family::plan(instr.opcode, self.subtarget),
                Eventful::Return,
            ),
            _ => Err(self.unsupported("an address that leads to no known block")),
        }
    }

    pub(super) fn control(&mut self, kind: Control) -> Decoded {
        let (exec, exec_place, units) = (self.exec(), self.locations.exec(), self.mask_units());
        if matches!(
            kind,
            Control::If | Control::Else | Control::IfBreak | Control::Loop | Control::EndCf
        ) {
            self.undefine(self.locations.scc());
        }
        match kind {
            Control::Phi => Ok(()),
            Control::Jump => self.jump(self.target(0)?),
            Control::Indirect => self.computed_jump(),
            Control::Branch(condition, if_nonzero) => {
                let condition = match condition {
                    Condition::Scc => self.scc(),
                    Condition::Vcc => self.implicit(self.subtarget.vcc()),
                    Condition::Exec => exec,
                    Condition::Undefined => Source::Undef { units: 1 },
                };
                self.branch(condition, if_nonzero, 0)
            }
            Control::If => {
                let (rest, condition) = (self.def_as(0, units, false)?, self.scalar(1, units)?);
                let taken = self.combined(Basic::And, exec, condition);
                self.combine(rest, Basic::Xor, taken, exec);
                self.assign(exec_place, taken);
                self.branch(exec, false, 2)
            }
            Control::Else => {
                let saved = self.restored_exec(true)?.map_or(exec, Source::Reg);
                let done = self.def_as(0, units, false)?;
                self.combine(done, Basic::And, exec, saved);
                self.combine(exec_place, Basic::Xor, exec, Source::Reg(done));
                self.branch(exec, false, 2)
            }
            Control::IfBreak => {
                let (to, condition, gone) = (
                    self.def_as(0, units, false)?,
                    self.scalar(1, units)?,
                    self.scalar(2, units)?,
                );
                let leaving = self.combined(Basic::And, exec, condition);
                self.combine(to, Basic::Or, leaving, gone);
                Ok(())
            }
            Control::Loop => {
                let gone = self.scalar(0, units)?;
                self.combine(exec_place, Basic::AndNot, exec, gone);
                self.branch(exec, true, 1)
            }
            Control::EndCf => self.restored_exec(false).map(drop),
        }
    }
}
