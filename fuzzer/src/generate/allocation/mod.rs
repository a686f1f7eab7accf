//! Inputs for the register allocator, in the form that `si-lower-control-flow` and `register-coalescer` leave.
//!
//! A function is a structured program over variables. Each is a virtual register that gets a value in all its pieces
//! where it is made, may be overwritten whole or in part, and goes out of scope with the arm that made it. So every
//! read is defined in each active lane. More variables are live than the function's limits allow, and each is stored
//! or returned in the end.

mod allocator;
mod control;
mod statements;

use laneproof_mir::{
    Bank, BlockId, CallingConv, Function, Instr, InstrBuilder, Opcode, PhysReg, RegClass, RegFlags,
    RegOperand, SubReg, Subtarget, UnitSet, VirtReg, op,
};

pub use allocator::allocate;

use super::dice::Dice;
use super::frame::SP;
use super::mix::Pressure;
use super::repair::repair;
use super::setup::Setup;

#[derive(Clone, Copy)]
struct Variable {
    reg: VirtReg,
    bank: Bank,
    dwords: u32,
}

struct Program<'a> {
    dice: Dice<'a>,
    setup: &'a Setup,
    subtarget: &'a Subtarget,
    pressure: Pressure,
    function: Function,
    /// The variables in scope. The first two are arguments, one in each of the VGPRs and the SGPRs.
    variables: Vec<Variable>,
    /// The address that loads and stores count from, unless the processor has no flat addresses.
    pointer: Option<VirtReg>,
    /// How many branches and loops enclose the end of the last block.
    nesting: u32,
}

pub(super) fn generate(setup: &Setup, bytes: &[u8]) -> Function {
    let mut dice = Dice::new(bytes);
    let mut program = Program {
        pressure: Pressure::draw(&mut dice, setup),
        dice,
        setup,
        subtarget: &setup.subtarget,
        function: Function::new("f", setup.subtarget),
        variables: Vec::new(),
        pointer: None,
        nesting: 0,
    };
    program.open();
    for _ in 0..program.pressure.variables {
        program.declare();
    }
    for _ in 0..program.pressure.regions {
        program.statements();
        program.region();
    }
    program.statements();
    program.close()
}

impl Program<'_> {
    fn open(&mut self) {
        let function = &mut self.function;
        function.add_block();
        function.declared_ssa = Some(false);
        if self.dice.chance(40) {
            function.calling_conv = CallingConv::Kernel;
            function.info.is_entry_function = true;
        }
        function.info.stack_ptr_offset_reg = SP;
        function.info.frame_offset_reg = PhysReg::sgpr(33);
        if !self.subtarget.uses_flat_scratch() {
            function.info.scratch_rsrc_reg = PhysReg::tuple(Bank::Sgpr, 0, 4);
        }
        let limits = [
            ("amdgpu-num-vgpr", self.pressure.vgprs),
            ("amdgpu-num-sgpr", self.pressure.sgprs),
        ];
        for (key, limit) in limits {
            let attribute = limit.map(|limit| (key.to_owned(), limit.to_string()));
            function.attributes.extend(attribute);
        }
        for argument in [PhysReg::vgpr(0), PhysReg::sgpr(4)] {
            let variable = self.variable(argument.bank(), 1);
            self.emit(self.build(op::COPY).def(variable.reg).arg(argument));
            self.variables.push(variable);
        }
        if self.access(1, true).is_some() {
            let pointer = self.variable(Bank::Vgpr, 2).reg;
            let argument = PhysReg::tuple(Bank::Vgpr, 2, 2);
            self.emit(self.build(op::COPY).def(pointer).arg(argument));
            self.pointer = Some(pointer);
        }
    }

    fn close(mut self) -> Function {
        let result = self.read(Bank::Vgpr);
        self.leave_scope(0);
        if self.function.info.is_entry_function || !self.setup.since(15) {
            self.emit(self.build(op::S_ENDPGM).imm(0));
        } else {
            let returned = PhysReg::vgpr(0);
            self.emit(self.build(op::COPY).def(returned).arg(result));
            self.emit(self.build(op::SI_RETURN).implicit(returned));
        }
        let mut function = self.function;
        for block in function.block_ids() {
            function[block].successors = function.implied_successors(block);
        }
        repair(&mut function, &UnitSet::new());
        function
    }

    fn block(&self) -> BlockId {
        BlockId(self.function.blocks.len() as u32 - 1)
    }

    fn build(&self, opcode: Opcode) -> InstrBuilder {
        Instr::build(opcode, self.subtarget)
    }

    /// Appends an instruction. It claims that SCC is dead, and `repair` keeps that where it is true.
    fn emit(&mut self, instr: InstrBuilder) {
        let block = self.block();
        let instr = instr.dead(PhysReg::SCC).finish();
        self.function[block].instrs.push(instr);
    }

    /// A variable that is not in scope yet.
    fn variable(&mut self, bank: Bank, dwords: u32) -> Variable {
        let class = match (bank, dwords) {
            (Bank::Sgpr, 1) => Some(RegClass::SREG_32_XM0_XEXEC),
            (Bank::Sgpr, 2) => Some(RegClass::SGPR_64),
            (Bank::Sgpr, _) => Some(RegClass::SGPR_128),
            _ => RegClass::for_bank(bank, 32 * dwords, self.subtarget),
        };
        let class = class.expect("each vector bank has classes of up to four dwords");
        let reg = self.function.add_vreg(class);
        Variable { reg, bank, dwords }
    }

    /// A variable in scope of this bank and at least this width.
    fn any_variable(&mut self, bank: Bank, dwords: u32) -> Option<Variable> {
        let mut fitting = self.variables.clone();
        fitting.retain(|variable| variable.bank == bank && variable.dwords >= dwords);
        self.dice.try_pick(&fitting)
    }

    /// An aligned piece of a variable in scope.
    fn any_piece(&mut self, bank: Bank, dwords: u32) -> Option<RegOperand> {
        let variable = self.any_variable(bank, dwords)?;
        let step = dwords.next_power_of_two();
        let first = step * self.dice.between(0, (variable.dwords - dwords) / step);
        Some(variable.piece(first, dwords))
    }

    /// One dword of the VGPRs or of the SGPRs.
    fn read(&mut self, bank: Bank) -> RegOperand {
        let piece = self.any_piece(bank, 1);
        piece.expect("an argument of each bank is always in scope")
    }
}

impl Variable {
    fn piece(self, first: u32, dwords: u32) -> RegOperand {
        let sub = (dwords < self.dwords).then(|| SubReg::dwords(first, dwords));
        RegOperand::new(self.reg).with_sub(sub)
    }

    /// One dword, as the def that builds the variable from its first dword up.
    fn initial_piece(self, index: u32) -> RegOperand {
        let mut piece = self.piece(index, 1);
        piece
            .flags
            .set(RegFlags::UNDEF, index == 0 && self.dwords > 1);
        piece
    }
}
