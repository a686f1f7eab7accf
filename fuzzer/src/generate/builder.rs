//! The function under construction, and the steps that fill it.

use laneproof_mir::{
    Bank, BlockId, Function, Instr, InstrBuilder, Opcode, Operand, PhysReg, RegFlags, Subtarget,
    UnitSet, op,
};

use super::dice::Dice;
use super::frame::Stack;
use super::mix::{Mix, Step};
use super::registers::{Holder, Want};
use super::repair::repair;
use super::setup::{Form, Setup};
use super::vocabulary::Group;

/// A step that cannot be finished returns `None`. What it has emitted until then is valid.
pub(super) struct Builder<'a> {
    pub(super) dice: Dice<'a>,
    pub(super) setup: &'a Setup,
    pub(super) subtarget: &'a Subtarget,
    pub(super) mix: Mix,
    pub(super) function: Function,
    /// The registers that may be named at the end of the last block.
    pub(super) holders: Vec<Holder>,
    /// Those of SCC, VCC and M0 that hold a value.
    pub(super) flags: Vec<PhysReg>,
    /// The copies from argument registers that will open the entry block.
    pub(super) arguments: Vec<Instr>,
    pub(super) stack: Stack,
    /// How many producers are waiting for the value that is being made.
    pub(super) depth: u32,
    /// How many branches, loops and EXEC changes enclose the end of the last block.
    pub(super) nesting: u32,
    /// Whether EXEC was narrowed with no branch around it, which liveness cannot see.
    pub(super) masked: bool,
}

impl<'a> Builder<'a> {
    pub(super) fn generate(setup: &'a Setup, bytes: &'a [u8]) -> Function {
        let mut dice = Dice::new(bytes);
        let mut builder = Self {
            mix: Mix::draw(&mut dice, setup),
            dice,
            setup,
            subtarget: &setup.subtarget,
            function: Function::new("f", setup.subtarget),
            holders: Vec::new(),
            flags: Vec::new(),
            arguments: Vec::new(),
            stack: Stack::default(),
            depth: 0,
            nesting: 0,
            masked: false,
        };
        builder.function.add_block();
        builder.choose_mode();
        builder.open_frame();
        builder.steps(builder.mix.length);
        builder.finish()
    }

    fn choose_mode(&mut self) {
        if self.setup.form != Form::Ssa || !self.dice.chance(60) {
            return;
        }
        let mut rarely = || self.dice.chance(15);
        let (single, double) = (rarely(), rarely() | rarely());
        // From gfx12 the IEEE and clamp bits are gone.
        let fixed = self.subtarget.generation() >= laneproof_mir::Generation::Gfx12;
        let mode = &mut self.function.info.mode;
        mode.ieee = rarely() || fixed;
        mode.dx10_clamp = !rarely() || fixed;
        mode.fp32_input_denormals = single ^ (rarely() & rarely());
        mode.fp32_output_denormals = single;
        mode.fp64_fp16_input_denormals = double ^ (rarely() & rarely());
        mode.fp64_fp16_output_denormals = double;
    }

    pub(super) fn is_physical(&self) -> bool {
        matches!(self.setup.form, Form::Frame | Form::Final)
    }

    pub(super) fn block(&self) -> BlockId {
        BlockId(self.function.blocks.len() as u32 - 1)
    }

    pub(super) fn build(&self, opcode: Opcode) -> InstrBuilder {
        Instr::build(opcode, self.subtarget)
    }

    /// Appends an instruction. It claims `killed` and `dead` freely: `repair` keeps the true ones.
    pub(super) fn emit(&mut self, instr: impl Into<Instr>) {
        let mut instr = instr.into();
        let is_phi = instr.opcode == op::PHI;
        for operand in instr.regs_mut() {
            if operand.is_use() && !operand.is_undef() && self.mix.kills && !is_phi {
                operand.flags |= RegFlags::KILL;
            } else if operand.is_def() && operand.is_implicit() && self.mix.deads {
                operand.flags |= RegFlags::DEAD;
            }
        }
        for reg in instr.defs().filter_map(|def| def.reg.phys()) {
            if [PhysReg::SCC, PhysReg::M0, self.subtarget.vcc()].contains(&reg)
                && !self.flags.contains(&reg)
            {
                self.flags.push(reg);
            }
        }
        let block = self.block();
        self.function[block].instrs.push(instr);
    }

    pub(super) fn steps(&mut self, count: u32) {
        for _ in 0..count {
            let across = [
                (PhysReg::SCC, self.mix.live_scc),
                (self.subtarget.vcc(), self.mix.live_vcc),
            ];
            let across = across.map(|(flag, percent)| self.dice.chance(percent).then_some(flag));
            for flag in across.into_iter().flatten() {
                self.define_flag(flag);
            }
            self.step();
            for flag in across.into_iter().flatten() {
                self.observe_flag(flag);
            }
        }
    }

    fn step(&mut self) -> Option<()> {
        match self.dice.weighted(&self.mix.steps) {
            Step::Move => {
                let want = self.any_want();
                self.moved(want).map(drop)
            }
            Step::Control if self.nesting == 0 || self.nesting == 1 && self.dice.chance(50) => {
                self.control()
            }
            Step::Compute | Step::Control => {
                let group = self.dice.weighted(&self.mix.groups);
                let opcode = self.dice.try_pick(self.setup.vocabulary.group(group))?;
                self.instruction(opcode, None).map(drop)
            }
            Step::Special => self.special(),
            Step::Save => self.save(),
            Step::Restore => self.restore_any(),
            Step::Address => self.address(),
            Step::Access => self.access(),
            Step::WholeWave => self.whole_wave(),
            Step::Call => self.call(),
            Step::Alloca => self.alloca(),
        }
    }

    /// Gives SCC, VCC or M0 a value, unless it has one.
    pub(super) fn define_flag(&mut self, flag: PhysReg) -> Option<()> {
        if self.flags.contains(&flag) {
            return Some(());
        }
        let (opcodes, bank) = match flag {
            PhysReg::SCC => ([op::S_CMP_LT_U32, op::S_CMP_GT_I32], Bank::Sgpr),
            _ => ([op::V_CMP_LT_U32_e32, op::V_CMP_GT_I32_e32], Bank::Vgpr),
        };
        let left = self.plain(Want::dword(bank))?;
        let right = self.plain(Want::dword(bank))?;
        let opcode = self.dice.pick(&opcodes);
        let left = if left == right {
            Operand::Imm(7)
        } else {
            left.into()
        };
        self.emit(self.build(opcode).arg(left).arg(right));
        Some(())
    }

    fn observe_flag(&mut self, flag: PhysReg) -> Option<()> {
        self.flags.contains(&flag).then_some(())?;
        if self.dice.chance(30) {
            let opcode = if flag == PhysReg::SCC {
                op::S_CSELECT_B32
            } else {
                op::V_CNDMASK_B32_e32
            };
            self.instruction(opcode, None)?;
        } else {
            self.observe(vec![flag.into()]);
        }
        Some(())
    }

    /// Writes M0 or a hardware register, whose moves the folds treat apart.
    fn special(&mut self) -> Option<()> {
        let value = self.read(Want::dword(Bank::Sgpr))?;
        if self.dice.chance(25) {
            // The two rounding bits of MODE, or a field of another register.
            let field = self.dice.pick(&[2049, 3]);
            self.emit(self.build(op::S_SETREG_B32).arg(value).imm(field));
            return Some(());
        }
        for _ in 0..self.dice.between(1, 2) {
            let opcode = self.dice.pick(&[op::COPY, op::S_MOV_B32]);
            self.emit(self.build(opcode).def(PhysReg::M0).arg(value));
            self.observe(vec![PhysReg::M0.into()]);
            if self.dice.chance(30) {
                self.emit(self.build(op::S_NOT_B32).def(PhysReg::M0).arg(PhysReg::M0));
                self.observe(vec![PhysReg::M0.into()]);
            }
        }
        Some(())
    }

    /// A result of some instruction that computes.
    pub(super) fn computed(&mut self, want: Want) -> Option<laneproof_mir::RegOperand> {
        let float = want.ty.is_some_and(super::constants::is_float) && !self.dice.chance(35);
        for _ in 0..4 {
            let group = match float {
                true => self.dice.pick(&[
                    Group::Float,
                    Group::Float,
                    Group::MultiplyAdd,
                    Group::Convert,
                    Group::Other,
                ]),
                false => self.dice.weighted(&self.mix.groups),
            };
            let producers = self.setup.vocabulary.producers(group, want.shape());
            // Of a few, one that works at the width at which the result will be read.
            let tries = [(); 3].map(|()| self.dice.try_pick(producers));
            let narrow = want.ty.is_some_and(|ty| ty.bits() == 16);
            let suited = tries
                .into_iter()
                .flatten()
                .find(|opcode| opcode.name().contains("16") == narrow);
            if let Some(opcode) = suited.or(tries[0]) {
                return self.instruction(opcode, Some(want))?;
            }
        }
        None
    }

    fn finish(mut self) -> Function {
        self.restore_rest();
        let mut results = self.take_unread(0);
        let end = self.close_frame(&mut results);
        self.emit(results.into_iter().fold(end, InstrBuilder::implicit));

        let Self {
            mut function,
            arguments,
            holders,
            ..
        } = self;
        function[BlockId::ENTRY].instrs.splice(0..0, arguments);
        for block in function.block_ids() {
            function[block].successors = function.implied_successors(block);
        }
        let holes: UnitSet = holders.iter().flat_map(Holder::holes).collect();
        repair(&mut function, &holes);
        if self.setup.runs("si-lower-sgpr-spills") {
            // An argument in a callee-saved register outlives that register's save.
            let saved = function.callee_saved(self.setup.release);
            let arguments = function[BlockId::ENTRY]
                .liveins
                .iter()
                .filter(|live| saved.overlaps(live.reg));
            function.liveins = arguments.map(|live| (live.reg, None)).collect();
        }
        function
    }
}
