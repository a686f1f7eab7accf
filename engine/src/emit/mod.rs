//! Writes the instructions that stand in for one instruction, out of the registers that are free there.
//!
//! Every sequence leaves EXEC, a needed SCC and all needed registers as it found them, and works when EXEC is zero.
//! It ends each temporary's life with `killed`, so that the flags of the surrounding code stay true.

mod address;
mod carrier;
mod exec;
mod scavenger;
mod scratch;

use laneproof_mir::{
    Function, Instr, InstrBuilder, InstrFlags, Opcode, Operand, PhysReg, RegFlags, RegOperand,
    Subtarget, UnitSet, op,
};

pub(crate) use address::{Location, Stack};
pub(crate) use exec::Lanes;
pub(crate) use scratch::{Cell, Direction, max_offset};

use crate::error::Place;
use crate::registers::Site;
use crate::spill::SpillPath;
use crate::{Error, Resource, Stats};

/// What is the same at every site of a function.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub function: &'a Function,
    pub stack: &'a Stack,
    /// The registers that may serve as temporaries where they are not needed.
    pub temporaries: &'a UnitSet,
}

/// Whose lanes EXEC enables at this point of the sequence.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Active {
    /// The program's own, in which a VGPR that is not needed is free.
    Own,
    /// Others too, because the input is whole-wave code.
    WholeWave,
    /// Others too, since the emitted instruction at this position.
    Since(usize),
}

/// Emits the code for one site.
pub(crate) struct Emitter<'a> {
    pub function: &'a Function,
    pub stack: Stack,
    pub subtarget: Subtarget,
    /// The code so far.
    pub code: Vec<Instr>,
    /// Whether SCC holds a value that is needed.
    pub scc_needed: bool,
    pub place: Place,
    stats: &'a mut Stats,
    /// Temporaries that hold nothing needed, and M0 if it does not.
    free: UnitSet,
    /// Registers that may be saved, used and put back.
    borrowable: UnitSet,
    defined: UnitSet,
    active: Active,
    /// Dead VGPRs that a marker has made readable while other lanes are active.
    revived: Vec<PhysReg>,
    /// How many emergency slots are occupied.
    borrowed: usize,
}

impl<'a> Emitter<'a> {
    /// An emitter for code that runs just before `site`.
    pub(crate) fn new(
        context: Context<'a>,
        site: &Site,
        place: Place,
        stats: &'a mut Stats,
    ) -> Self {
        let mut free = context.temporaries.clone();
        free.insert(PhysReg::M0);
        free.subtract(&site.needed_before);
        let mut emitter = Emitter {
            function: context.function,
            stack: *context.stack,
            subtarget: context.function.subtarget,
            code: Vec::new(),
            scc_needed: site.needed_before.overlaps(PhysReg::SCC),
            place,
            stats,
            free,
            borrowable: context.temporaries.clone(),
            defined: site.defined.clone(),
            active: Active::Own,
            revived: Vec::new(),
            borrowed: 0,
        };
        if site.whole_wave && emitter.defined_vgpr().is_some() {
            emitter.active = Active::WholeWave;
        }
        emitter
    }

    pub(crate) fn hit(&mut self, path: SpillPath) {
        self.stats.hit(path);
    }

    pub(crate) fn exhausted(&self, resource: Resource, purpose: &'static str) -> Error {
        self.place.exhausted(resource, purpose)
    }

    pub(crate) fn build(&self, opcode: Opcode) -> InstrBuilder {
        Instr::build(opcode, &self.subtarget)
    }

    pub(crate) fn push(&mut self, instr: impl Into<Instr>) {
        self.code.push(instr.into());
    }

    /// Emits `dst = opcode source`.
    pub(crate) fn unary(&mut self, opcode: Opcode, dst: PhysReg, source: impl Into<Operand>) {
        self.push(self.build(opcode).def(dst).arg(source).dead(PhysReg::SCC));
    }

    /// Emits `dst = opcode first, second`, whose SCC nothing reads.
    pub(crate) fn binary(
        &mut self,
        opcode: Opcode,
        dst: PhysReg,
        first: impl Into<Operand>,
        second: impl Into<Operand>,
    ) {
        let instr = self.build(opcode).def(dst).arg(first).arg(second);
        self.push(instr.dead(PhysReg::SCC));
    }

    /// Emits a scalar move of one or two dwords.
    pub(crate) fn scalar_move(&mut self, dst: PhysReg, source: impl Into<Operand>) {
        let wide = dst.dword_count() == 2;
        self.unary(
            if wide { op::S_MOV_B64 } else { op::S_MOV_B32 },
            dst,
            source,
        );
    }

    /// Adds an implicit operand to the last instruction.
    pub(crate) fn mark(&mut self, operand: RegOperand) {
        if let Some(last) = self.code.last_mut() {
            last.operands.push(operand.with(RegFlags::IMPLICIT).into());
        }
    }

    /// Adds instruction flags to all the code so far.
    pub(crate) fn flag_all(&mut self, flags: InstrFlags) {
        self.code.iter_mut().for_each(|instr| instr.flags |= flags);
    }

    /// Flags the last read of `reg` as `killed`.
    pub(crate) fn kill(&mut self, reg: PhysReg) {
        let operands = self
            .code
            .iter_mut()
            .rev()
            .flat_map(|instr| instr.regs_mut().rev());
        let mut reads = operands.filter(|operand| operand.is_use() && operand.reg == reg.into());
        if let Some(last) = reads.next() {
            last.flags |= RegFlags::KILL;
        }
    }
}

/// The last read of `reg`.
pub(crate) fn killed(reg: PhysReg) -> RegOperand {
    RegOperand::new(reg).killed_if(true)
}
