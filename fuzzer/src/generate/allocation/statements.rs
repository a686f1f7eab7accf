//! The straight-line code of an allocator's input.

use laneproof_mir::{Bank, Features, OpName, Opcode, Operand, PhysReg, RegMask, RegOperand, op};

use super::super::frame::SP;
use super::super::mix::Statement;
use super::{Program, Variable};

const VECTOR_OPERATIONS: [Opcode; 7] = [
    op::V_XOR_B32_e32,
    op::V_ADD_U32_e32,
    op::V_SUB_U32_e32,
    op::V_OR_B32_e32,
    op::V_MAX_U32_e32,
    op::V_MUL_U32_U24_e32,
    op::V_ADD_F32_e32,
];

const SCALAR_OPERATIONS: [Opcode; 4] = [op::S_XOR_B32, op::S_ADD_I32, op::S_SUB_I32, op::S_MUL_I32];

impl Program<'_> {
    pub(super) fn statements(&mut self) {
        for _ in 0..self.dice.between(1, self.pressure.statements) {
            self.statement();
        }
    }

    fn statement(&mut self) -> Option<()> {
        match self.dice.weighted(&self.pressure.kinds) {
            Statement::Declare => self.declare(),
            Statement::Assign => {
                let bank = self.any_bank();
                let place = self.any_piece(bank, 1)?;
                self.assign(place, bank);
            }
            Statement::Copy => {
                let (bank, dwords) = (self.any_bank(), self.dice.pick(&[1, 2, 2, 4]));
                let (to, from) = (self.any_piece(bank, dwords)?, self.any_piece(bank, dwords)?);
                (to.reg != from.reg).then_some(())?;
                self.emit(self.build(op::COPY).def(to).arg(from));
            }
            Statement::Accumulate => {
                let mut opcodes = [op::V_FMAC_F32_e32, op::V_MAC_F32_e32].into_iter();
                let opcode = opcodes.find(|opcode| opcode.exists_on(self.subtarget))?;
                let [sum, left, right] = [(); 3].map(|()| self.read(Bank::Vgpr));
                self.emit(self.build(opcode).def(sum).arg(left).arg(right).arg(sum));
            }
            Statement::Load => {
                let dwords = self.dice.pick(&[1, 1, 2, 4]);
                let place = self.any_piece(Bank::Vgpr, dwords)?;
                self.transfer(place, true)?;
            }
            Statement::Store => {
                let variable = self.dice.pick(&self.variables);
                self.observe(variable);
            }
            Statement::Call => self.call()?,
        }
        Some(())
    }

    fn any_bank(&mut self) -> Bank {
        self.dice.weighted(&self.pressure.banks)
    }

    /// Brings a new variable into scope.
    pub(super) fn declare(&mut self) {
        let bank = self.any_bank();
        let dwords = match self.dice.weighted(&[(10, 1), (5, 2), (1, 3), (3, 4)]) {
            3 if bank == Bank::Sgpr => 4,
            dwords => dwords,
        };
        let variable = self.variable(bank, dwords.min(self.pressure.widest));
        let whole = RegOperand::new(variable.reg);
        let is_loaded =
            bank == Bank::Vgpr && self.dice.chance(30) && self.transfer(whole, true).is_some();
        for index in (0..variable.dwords).filter(|_| !is_loaded) {
            self.assign(variable.initial_piece(index), bank);
        }
        self.variables.push(variable);
    }

    /// Gives one dword a value. A constant is one that the allocator can make again instead of spilling it.
    fn assign(&mut self, place: RegOperand, bank: Bank) {
        let constant = Operand::Imm(self.dice.between(1, 200).into());
        let (vector, scalar) = (self.read(Bank::Vgpr), self.read(Bank::Sgpr));
        let instr = match (bank, self.dice.between(0, 9)) {
            (Bank::Sgpr, 0..=5) => {
                let opcode = self.dice.pick(&SCALAR_OPERATIONS);
                let other = if self.dice.chance(50) {
                    self.read(bank).into()
                } else {
                    constant
                };
                self.build(opcode).def(place).arg(scalar).arg(other)
            }
            (Bank::Sgpr, 6) => self.build(op::V_READFIRSTLANE_B32).def(place).arg(vector),
            (Bank::Sgpr, _) => self.build(op::S_MOV_B32).def(place).arg(constant),
            (Bank::Agpr, 0..=4) => self.build(op::COPY).def(place).arg(vector),
            (Bank::Agpr, _) => self
                .build(op::V_ACCVGPR_WRITE_B32_e64)
                .def(place)
                .arg(vector),
            (_, 0..=5) => {
                let mut opcodes = VECTOR_OPERATIONS.to_vec();
                opcodes.retain(|opcode| opcode.exists_on(self.subtarget));
                let other = self.read(bank).into();
                let first = self.dice.pick(&[0, 0, 1, 2]);
                let first = [other, scalar.into(), constant][first].clone();
                let opcode = self.dice.pick(&opcodes);
                self.build(opcode).def(place).arg(first).arg(vector)
            }
            (_, 6) => {
                let (mask, other) = (self.condition(), self.read(bank));
                let select = self.build(op::V_CNDMASK_B32_e64).def(place);
                select.imm(0).arg(vector).imm(0).arg(other).arg(mask)
            }
            (_, 7) => {
                let source = self.any_piece(Bank::Agpr, 1).unwrap_or(scalar);
                self.build(op::COPY).def(place).arg(source)
            }
            _ => self.build(op::V_MOV_B32_e32).def(place).arg(constant),
        };
        self.emit(instr);
    }

    /// The opcode that loads or stores so many dwords at an address in VGPRs.
    pub(super) fn access(&self, dwords: u32, loads: bool) -> Option<Opcode> {
        let verb = if loads { "LOAD" } else { "STORE" };
        let width = ["", "X2", "X3", "X4"][dwords as usize - 1];
        let opcodes = ["GLOBAL", "FLAT"]
            .map(|kind| Opcode::from_name(&format!("{kind}_{verb}_DWORD{width}")));
        let mut opcodes = opcodes.into_iter().flatten();
        let has_addresses = self.subtarget.has(Features::FLAT_ADDRESS_SPACE);
        opcodes.find(|opcode| has_addresses && opcode.exists_on(self.subtarget))
    }

    fn transfer(&mut self, data: RegOperand, loads: bool) -> Option<()> {
        let opcode = self.access(self.function.operand_size(&data) / 2, loads)?;
        let has_offset = self.subtarget.generation() >= laneproof_mir::Generation::Gfx9;
        let offset = if has_offset {
            16 * self.dice.between(0, 15)
        } else {
            0
        };
        let instr = (self.build(opcode).set(OpName::Vaddr, self.pointer?))
            .set(OpName::Offset, i64::from(offset));
        self.emit(instr.set(if loads { OpName::Vdst } else { OpName::Vdata }, data));
        Some(())
    }

    /// Stores a variable, through a copy if it is not in VGPRs. Where there is no store, an `S_NOP` reads it.
    fn observe(&mut self, variable: Variable) {
        let mut data = variable.reg;
        if variable.bank != Bank::Vgpr {
            data = self.variable(Bank::Vgpr, variable.dwords).reg;
            self.emit(self.build(op::COPY).def(data).arg(variable.reg));
        }
        if self.transfer(data.into(), false).is_none() {
            self.emit(self.build(op::S_NOP).imm(0).implicit(data));
        }
    }

    /// Observes the variables after the first `kept`, and takes them out of scope.
    pub(super) fn leave_scope(&mut self, kept: usize) {
        for variable in self.variables.split_off(kept) {
            self.observe(variable);
        }
    }

    fn call(&mut self) -> Option<()> {
        self.setup.since(15).then_some(())?;
        let target = self.any_piece(Bank::Sgpr, 2)?;
        let (argument, result) = (self.read(Bank::Vgpr), self.read(Bank::Vgpr));
        let passed = PhysReg::vgpr(0);
        (
            self.function.frame.has_calls,
            self.function.frame.adjusts_stack,
        ) = (true, true);
        let [up, down] = [op::ADJCALLSTACKUP, op::ADJCALLSTACKDOWN].map(|opcode| {
            self.build(opcode)
                .imm(0)
                .imm(0)
                .implicit_def(SP)
                .implicit(SP)
        });
        let call = self
            .build(op::SI_CALL)
            .def(PhysReg::tuple(Bank::Sgpr, 30, 2));
        let call = call
            .arg(target)
            .imm(0)
            .arg(RegMask::for_call(false, self.subtarget));
        self.emit(up);
        self.emit(self.build(op::COPY).def(passed).arg(argument));
        self.emit(call.implicit(passed).implicit_def(passed));
        self.emit(down);
        self.emit(self.build(op::COPY).def(result).arg(passed));
        Some(())
    }
}
