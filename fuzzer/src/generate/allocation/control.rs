//! Branches and loops as `si-lower-control-flow` writes them. Every loop ends within four iterations.

use laneproof_mir::{Bank, BlockId, InstrBuilder, InstrRef, Opcode, VirtReg, op};

use super::super::mix::Region;
use super::Program;

impl Program<'_> {
    pub(super) fn region(&mut self) {
        self.nesting += 1;
        match self.dice.weighted(&self.pressure.control) {
            Region::If => self.divergent_branch(false),
            Region::IfElse => self.divergent_branch(true),
            Region::Loop => self.divergent_loop(),
            Region::UniformIf => self.uniform_branch(),
            Region::UniformLoop => self.uniform_loop(),
        }
        self.nesting -= 1;
    }

    fn body(&mut self) {
        self.statements();
        if self.nesting < self.pressure.depth && self.dice.chance(40) {
            self.region();
            self.statements();
        }
    }

    /// A body that some lanes or some runs skip, so that its variables end with it.
    fn arm(&mut self) {
        let outer = self.variables.len();
        self.body();
        self.leave_scope(outer);
    }

    fn by_wave(&self, wave32: Opcode, wave64: Opcode) -> InstrBuilder {
        self.build(if self.subtarget.is_wave32() {
            wave32
        } else {
            wave64
        })
    }

    fn mask(&mut self) -> VirtReg {
        self.function.add_vreg(self.subtarget.lane_mask_class())
    }

    /// A lane mask that differs between lanes.
    pub(super) fn condition(&mut self) -> VirtReg {
        let (mask, left, right) = (self.mask(), self.read(Bank::Vgpr), self.read(Bank::Vgpr));
        let compare = self.build(op::V_CMP_GT_I32_e64).def(mask).arg(left);
        self.emit(if left == right {
            compare.imm(7)
        } else {
            compare.arg(right)
        });
        mask
    }

    /// Ends the block with a conditional branch and a branch to the next, which it starts. Gives the conditional one.
    fn branch(&mut self, opcode: Opcode, target: BlockId) -> InstrRef {
        let block = self.block();
        let index = self.function[block].instrs.len();
        self.emit(self.build(opcode).arg(target));
        self.emit(self.build(op::S_BRANCH).arg(BlockId(block.0 + 1)));
        self.function.add_block();
        InstrRef { block, index }
    }

    /// An arm that this branch skips.
    fn skipped_arm(&mut self, opcode: Opcode) {
        let skip = self.branch(opcode, BlockId::ENTRY);
        self.arm();
        self.function[skip].operands[0] = self.function.add_block().into();
    }

    fn restore_exec(&mut self, lanes: VirtReg) {
        let exec = self.subtarget.exec();
        self.emit(
            self.by_wave(op::S_OR_B32, op::S_OR_B64)
                .def(exec)
                .arg(exec)
                .arg(lanes),
        );
    }

    fn divergent_branch(&mut self, has_else: bool) {
        let exec = self.subtarget.exec();
        let (condition, mut others, taken) = (self.condition(), self.mask(), self.mask());
        self.emit(
            self.build(op::COPY)
                .def(others)
                .arg(exec)
                .implicit_def(exec),
        );
        self.emit(
            self.by_wave(op::S_AND_B32, op::S_AND_B64)
                .def(taken)
                .arg(others)
                .arg(condition),
        );
        if has_else || self.dice.chance(30) {
            let all = std::mem::replace(&mut others, self.mask());
            self.emit(
                self.by_wave(op::S_XOR_B32, op::S_XOR_B64)
                    .def(others)
                    .arg(taken)
                    .arg(all),
            );
        }
        self.emit(
            self.by_wave(op::S_MOV_B32_term, op::S_MOV_B64_term)
                .def(exec)
                .arg(taken),
        );
        self.skipped_arm(op::S_CBRANCH_EXECZ);
        if has_else {
            let rest = std::mem::replace(&mut others, self.mask());
            let join = self.by_wave(op::S_OR_SAVEEXEC_B32, op::S_OR_SAVEEXEC_B64);
            self.emit(join.def(others).arg(rest));
            let switch = self.by_wave(op::S_XOR_B32_term, op::S_XOR_B64_term);
            self.emit(switch.def(exec).arg(exec).arg(others));
            self.skipped_arm(op::S_CBRANCH_EXECZ);
        }
        self.restore_exec(others);
    }

    fn uniform_branch(&mut self) {
        let value = self.read(Bank::Sgpr);
        self.emit(self.build(op::S_CMP_LT_I32).arg(value).imm(9));
        self.skipped_arm(op::S_CBRANCH_SCC1);
    }

    /// Emits a loop's header and its body, and gives the header and the number of iterations so far. The body's
    /// variables stay in scope: each lane keeps the values of its own last iteration.
    fn iteration(&mut self) -> (BlockId, VirtReg) {
        let counter = self.variable(Bank::Sgpr, 1).reg;
        self.emit(self.build(op::S_MOV_B32).def(counter).imm(0));
        let header = self.function.add_block();
        self.body();
        self.emit(self.build(op::S_ADD_I32).def(counter).arg(counter).imm(1));
        (header, counter)
    }

    fn uniform_loop(&mut self) {
        let (header, counter) = self.iteration();
        let bound = self.dice.between(2, 3);
        self.emit(self.build(op::S_CMP_LT_U32).arg(counter).imm(bound.into()));
        self.branch(op::S_CBRANCH_SCC1, header);
    }

    /// A loop that each lane leaves in its own time.
    fn divergent_loop(&mut self) {
        let exec = self.subtarget.exec();
        let (source, bound) = (self.read(Bank::Vgpr), self.variable(Bank::Vgpr, 1).reg);
        let (left, done) = (self.mask(), self.mask());
        self.emit(self.build(op::V_AND_B32_e32).def(bound).imm(3).arg(source));
        self.emit(self.by_wave(op::S_MOV_B32, op::S_MOV_B64).def(left).imm(0));
        let (header, counter) = self.iteration();
        self.emit(
            self.build(op::V_CMP_GT_U32_e64)
                .def(done)
                .arg(counter)
                .arg(bound),
        );
        self.emit(
            self.by_wave(op::S_OR_B32, op::S_OR_B64)
                .def(left)
                .arg(done)
                .arg(left),
        );
        let leave = match self.setup.since(14) {
            true => self.by_wave(op::S_ANDN2_B32_term, op::S_ANDN2_B64_term),
            false => self.by_wave(op::S_ANDN2_B32, op::S_ANDN2_B64),
        };
        self.emit(leave.def(exec).arg(exec).arg(left));
        self.branch(op::S_CBRANCH_EXECNZ, header);
        self.restore_exec(left);
    }
}
