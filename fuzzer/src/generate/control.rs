//! Branches, loops and changes of EXEC. All of it is structured, every loop ends within four
//! iterations, and EXEC is as before at the end.

use laneproof_mir::{
    Bank, BlockId, InstrBuilder, InstrRef, Opcode, Operand, PhysReg, RegOperand, Symbol, op,
};

use super::builder::Builder;
use super::registers::{Holder, Want};
use super::setup::Form;

/// The values that the arms of a branch hand to the PHIs after it.
type Edge = (BlockId, Vec<RegOperand>);

impl Builder<'_> {
    pub(super) fn control(&mut self) -> Option<()> {
        let locks: Vec<u64> = self.holders.iter().map(|holder| holder.locked).collect();
        let pseudo = self.setup.form == Form::Ssa && !self.dice.chance(30);
        self.nesting += 1;
        let done = match self.dice.between(0, 9) {
            0..=2 => self.uniform_branch(),
            3..=4 if pseudo => self.structured_branch(),
            3..=5 => self.narrowed_exec(),
            6..=7 => self.uniform_loop(),
            _ => self.divergent_loop(pseudo),
        };
        self.nesting -= 1;
        let locks = locks.into_iter().chain(std::iter::repeat(0));
        self.holders
            .iter_mut()
            .zip(locks)
            .for_each(|(holder, locked)| holder.locked = locked);
        done
    }

    /// The opcode for lane masks.
    fn by_wave(&self, wave32: Opcode, wave64: Opcode) -> InstrBuilder {
        self.build(if self.subtarget.is_wave32() {
            wave32
        } else {
            wave64
        })
    }

    fn mask_want(&self) -> Want {
        Want::new(Bank::Sgpr, self.subtarget.wave_size() / 16)
            .within(self.subtarget.lane_mask_class())
    }

    /// A register that the caller writes next and that nothing else writes until the construct ends.
    fn claim(&mut self, want: Want) -> Option<RegOperand> {
        let place = if self.is_physical() {
            self.write(want)?
        } else {
            self.fresh(want)?
        };
        self.update(place, |holder, mask| {
            holder.defined |= mask;
            holder.locked |= mask;
        });
        Some(self.used(place))
    }

    /// A lane mask that differs between lanes.
    fn condition(&mut self) -> Option<RegOperand> {
        let left = self.plain(Want::dword(Bank::Vgpr))?;
        let mask = self.write(self.mask_want())?;
        let bound = self.dice.pick(&[0, 7, -16]);
        self.emit(
            self.build(op::V_CMP_GT_I32_e64)
                .def(mask)
                .arg(left)
                .imm(bound),
        );
        Some(self.used(mask))
    }

    fn next_block(&mut self) -> BlockId {
        // Before register allocation, SCC and VCC do not leave a block.
        if !self.is_physical() {
            self.flags.clear();
        }
        self.function.add_block()
    }

    /// Emits a branch whose target does not exist yet.
    fn forward(&mut self, branch: InstrBuilder) -> InstrRef {
        self.emit(branch.arg(BlockId::ENTRY));
        let block = self.block();
        InstrRef {
            block,
            index: self.function[block].instrs.len() - 1,
        }
    }

    /// Starts a block and points a forward branch at it.
    fn land(&mut self, branch: InstrRef) {
        let block = self.next_block();
        let target = self.function[branch]
            .operands
            .iter_mut()
            .find(|operand| operand.as_block().is_some());
        target.into_iter().for_each(|target| *target = block.into());
    }

    fn fall_through(&mut self) {
        self.emit(self.build(op::S_BRANCH).arg(BlockId(self.block().0 + 1)));
    }

    fn body(&mut self) {
        let far = self.setup.runs("branch-relaxation");
        let count = self.dice.between(1, 3);
        self.steps(count);
        // Enough bytes, or nearly, to put the other end out of a short branch's range.
        if far && self.dice.chance(65) {
            let space = Symbol {
                name: format!("\".space {}\"", self.dice.pick(&[1 << 17, (1 << 17) - 40])),
                external: true,
                ..Symbol::default()
            };
            self.emit(self.build(op::INLINEASM).arg(space).imm(1));
        }
    }

    /// Code that some paths skip, so that what it defines is forgotten afterwards.
    fn arm(&mut self, merged: &[Want], otherwise: &[RegOperand]) -> Edge {
        let (before, flags) = (self.holders.clone(), self.flags.clone());
        self.body();
        let values = self.handed_over(merged, otherwise);
        let mut results = self.take_unread(before.len());
        for (holder, old) in self.holders.iter_mut().zip(&before) {
            let new = Holder {
                unread: holder.unread & !old.defined,
                ..holder.clone()
            };
            results.extend(new.pieces(new.unread));
            holder.defined = old.defined;
            holder.unread &= old.defined;
        }
        self.holders.truncate(before.len());
        self.observe(results);
        self.flags = flags;
        (self.block(), values)
    }

    fn handed_over(&mut self, merged: &[Want], otherwise: &[RegOperand]) -> Vec<RegOperand> {
        let values = merged.iter().zip(otherwise);
        values
            .map(|(&want, &old)| self.read(want).unwrap_or(old))
            .collect()
    }

    /// Chooses the PHIs of a construct, with their values on entry to it.
    fn choose_phis(&mut self, divergent: bool) -> (Vec<Want>, Vec<RegOperand>) {
        let mut phis: Vec<(Want, RegOperand)> = Vec::new();
        for _ in 0..if self.setup.form == Form::Ssa {
            self.dice.between(0, 3)
        } else {
            0
        } {
            let repeat = phis.last().copied().filter(|_| self.dice.chance(30));
            let want = self.any_want();
            let class = self.setup.vocabulary.classes(want.shape()).first();
            let want = class.map(|&class| want.within(class));
            let want = want.filter(|want| want.size <= 8 && (want.bank.is_vector() || !divergent));
            phis.extend(repeat.or_else(|| Some((want?, self.read(want?)?))));
        }
        phis.into_iter().unzip()
    }

    fn phi(&mut self, result: RegOperand, inputs: [(RegOperand, BlockId); 2]) {
        let inputs = inputs
            .into_iter()
            .flat_map(|(value, block)| [value.into(), block.into()]);
        self.emit(self.build(op::PHI).def(result).args(inputs));
    }

    fn merge(&mut self, wants: &[Want], first: &Edge, second: &Edge) -> Vec<RegOperand> {
        let mut results = Vec::new();
        for (index, &want) in wants.iter().enumerate() {
            if let Some(result) = self.write(want) {
                self.phi(
                    result,
                    [(first.1[index], first.0), (second.1[index], second.0)],
                );
                results.push(result);
            }
        }
        results
    }

    fn uniform_branch(&mut self) -> Option<()> {
        let (wants, values) = self.choose_phis(false);
        self.define_flag(PhysReg::SCC)?;
        let opcode = self.dice.pick(&[op::S_CBRANCH_SCC0, op::S_CBRANCH_SCC1]);
        let mut skip = self.forward(self.build(opcode));
        let mut other = (self.block(), values);
        self.next_block();
        let then = self.arm(&wants, &other.1);
        if self.dice.chance(35) {
            let leave = self.forward(self.build(op::S_BRANCH));
            self.land(std::mem::replace(&mut skip, leave));
            other = self.arm(&wants, &other.1);
        }
        self.land(skip);
        self.merge(&wants, &other, &then);
        Some(())
    }

    /// `SI_IF`, perhaps `SI_ELSE`, and `SI_END_CF`.
    fn structured_branch(&mut self) -> Option<()> {
        let (wants, mut values) = self.choose_phis(true);
        let mut mask = self.condition()?;
        for opcode in [op::SI_IF, op::SI_ELSE]
            .into_iter()
            .take(self.dice.pick(&[1, 1, 2]))
        {
            let saved = self.claim(self.mask_want())?;
            let skip = self.forward(self.build(opcode).def(saved).arg(mask));
            self.fall_through();
            let skipped = (self.block(), values);
            self.next_block();
            let taken = self.arm(&wants, &skipped.1);
            self.land(skip);
            (values, mask) = (self.merge(&wants, &skipped, &taken), saved);
        }
        self.end_cf(mask);
        Some(())
    }

    fn end_cf(&mut self, mask: RegOperand) {
        self.emit(self.build(op::SI_END_CF).arg(mask));
        self.flags.clear();
    }

    fn widen_exec(&mut self, saved: RegOperand) {
        let exec = self.subtarget.exec();
        self.emit(
            self.by_wave(op::S_OR_B32, op::S_OR_B64)
                .def(exec)
                .arg(exec)
                .arg(saved),
        );
    }

    /// A stretch under fewer lanes, with or without a branch around it.
    fn narrowed_exec(&mut self) -> Option<()> {
        let mask = if self.dice.chance(40) {
            self.plain(self.mask_want())?
        } else {
            self.condition()?
        };
        let saved = self.claim(self.mask_want())?;
        self.emit(
            self.by_wave(op::S_AND_SAVEEXEC_B32, op::S_AND_SAVEEXEC_B64)
                .def(saved)
                .arg(mask),
        );
        if self.dice.chance(45) {
            let skip = self.forward(self.build(op::S_CBRANCH_EXECZ));
            self.next_block();
            self.arm(&[], &[]);
            self.land(skip);
        } else {
            let masked = std::mem::replace(&mut self.masked, true);
            self.body();
            self.masked = masked;
        }
        self.widen_exec(saved);
        Some(())
    }

    /// A loop's bound, from 0 to 3.
    fn bound(&mut self, bank: Bank) -> Option<RegOperand> {
        let source = self.plain(Want::dword(bank))?;
        let bound = self.claim(Want::dword(bank))?;
        let opcode = if bank == Bank::Sgpr {
            op::S_AND_B32
        } else {
            op::V_AND_B32_e32
        };
        self.emit(self.build(opcode).def(bound).imm(3).arg(source));
        Some(bound)
    }

    /// Starts a loop's header with a counter and PHIs.
    fn open_loop(&mut self, divergent: bool) -> Option<Loop> {
        let (wants, values) = self.choose_phis(divergent);
        let start = self.claim(Want::dword(Bank::Sgpr))?;
        self.emit(self.build(op::S_MOV_B32).def(start).imm(0));
        let entry = (self.block(), values);
        let header = self.next_block();
        self.merge(&wants, &entry, &entry);
        let mut counter = start;
        if self.setup.form == Form::Ssa {
            counter = self.claim(Want::dword(Bank::Sgpr))?;
            self.phi(counter, [(start, entry.0); 2]);
        }
        Some(Loop {
            header,
            wants,
            values: entry.1,
            counter,
        })
    }

    /// Steps the counter, and gives its new value.
    fn count(&mut self, counter: RegOperand) -> RegOperand {
        let is_ssa = self.setup.form == Form::Ssa;
        let next = is_ssa
            .then(|| self.claim(Want::dword(Bank::Sgpr)))
            .flatten()
            .unwrap_or(counter);
        self.emit(self.build(op::S_ADD_I32).def(next).arg(counter).imm(1));
        next
    }

    /// Gives the header's PHIs their values on the back edge, in order.
    fn close_phis(&mut self, header: BlockId, values: impl IntoIterator<Item = RegOperand>) {
        let latch = self.block();
        let phis = self.function[header]
            .instrs
            .iter_mut()
            .take_while(|instr| instr.opcode == op::PHI);
        for (phi, value) in phis.zip(values) {
            phi.operands[3] = value.into();
            phi.operands[4] = latch.into();
        }
    }

    fn uniform_loop(&mut self) -> Option<()> {
        let bound = match self.dice.chance(40) {
            true => self.bound(Bank::Sgpr)?.into(),
            false => Operand::Imm(2),
        };
        let Loop {
            header,
            wants,
            values,
            counter,
        } = self.open_loop(false)?;
        if self.dice.chance(45) {
            self.emit(self.build(op::S_CMP_LT_U32).arg(counter).arg(bound));
            let exit = self.forward(self.build(op::S_CBRANCH_SCC0));
            self.next_block();
            let (_, values) = self.arm(&wants, &values);
            let known = self.holders.len();
            let next = self.count(counter);
            self.holders.truncate(known);
            self.close_phis(header, values.into_iter().chain([next]));
            self.emit(self.build(op::S_BRANCH).arg(header));
            self.land(exit);
        } else {
            self.body();
            let values = self.handed_over(&wants, &values);
            let next = self.count(counter);
            self.close_phis(header, values.into_iter().chain([next]));
            self.emit(self.build(op::S_CMP_LT_U32).arg(next).arg(bound));
            self.emit(self.build(op::S_CBRANCH_SCC1).arg(header));
            self.next_block();
        }
        Some(())
    }

    /// A loop that each lane leaves in its own time, with `SI_LOOP` or with plain writes of EXEC.
    fn divergent_loop(&mut self, pseudo: bool) -> Option<()> {
        let (exec, vcc) = (self.subtarget.exec(), self.subtarget.vcc());
        let bound = self.bound(Bank::Vgpr)?;
        let mut mask = self.claim(self.mask_want())?;
        let start = if pseudo { Operand::Imm(0) } else { exec.into() };
        self.emit(
            self.by_wave(op::S_MOV_B32, op::S_MOV_B64)
                .def(mask)
                .arg(start),
        );
        let Loop {
            header,
            wants,
            values,
            counter,
        } = self.open_loop(true)?;
        if pseudo {
            let start = std::mem::replace(&mut mask, self.claim(self.mask_want())?);
            self.phi(mask, [(start, BlockId(header.0 - 1)); 2]);
        }
        self.body();
        let mut values = self.handed_over(&wants, &values);
        // What the lanes carry out of the loop: each keeps the value of its own last iteration.
        for _ in 0..self.dice.between(0, 2) {
            self.moved(Want::dword(Bank::Vgpr));
        }
        let next = self.count(counter);
        values.push(next);
        if pseudo {
            let (done, left) = (self.claim(self.mask_want())?, self.claim(self.mask_want())?);
            self.emit(
                self.build(op::V_CMP_GE_U32_e64)
                    .def(done)
                    .arg(next)
                    .arg(bound),
            );
            self.emit(self.build(op::SI_IF_BREAK).def(left).arg(done).arg(mask));
            self.close_phis(header, values.into_iter().chain([left]));
            self.emit(self.build(op::SI_LOOP).arg(left).arg(header));
            self.fall_through();
            self.next_block();
            self.end_cf(left);
        } else {
            self.close_phis(header, values);
            self.emit(self.build(op::V_CMP_LT_U32_e32).arg(next).arg(bound));
            let and = match self.setup.since(14) {
                true => self.by_wave(op::S_AND_B32_term, op::S_AND_B64_term),
                false => self.by_wave(op::S_AND_B32, op::S_AND_B64),
            };
            self.emit(and.def(exec).arg(exec).arg(vcc));
            self.emit(self.build(op::S_CBRANCH_EXECNZ).arg(header));
            self.next_block();
            self.widen_exec(mask);
        }
        Some(())
    }
}

/// A loop whose header has been started.
struct Loop {
    header: BlockId,
    /// What its PHIs hold, and their values on entry.
    wants: Vec<Want>,
    values: Vec<RegOperand>,
    counter: RegOperand,
}
