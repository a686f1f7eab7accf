//! Whole-quad code before it has its EXEC changes.
//!
//! A function that needs helper lanes runs with every quad on that has a lane on. An instruction that must not run in
//! helper lanes is limited to the lanes that the function started with.

use laneproof_mir::{CallingConv, Function, Instr, OpFlags, op};

use super::Decoder;
use crate::program::{Dest, Meaning, Place, Source, Taint};
use crate::semantics::integer::{Basic, IntOp};

pub(crate) fn needs_helper_lanes(function: &Function) -> bool {
    let has_derivatives = function.calling_conv == CallingConv::Ps;
    let needs =
        |instr: &Instr| instr.opcode == op::WQM || has_derivatives && instr.is(OpFlags::WQM);
    function.instrs().any(|(_, instr)| needs(instr))
}

/// Whether helper lanes change nothing that `si-wqm` is free to decide, such as a ballot or the lanes of an LDS store.
pub(crate) fn has_one_meaning(function: &Function) -> bool {
    let is_open = |instr: &Instr| {
        !instr.is(OpFlags::DISABLE_WQM)
            && instr.opcode != op::S_BRANCH
            && (instr.is(OpFlags::MAY_STORE
                | OpFlags::CONVERGENT
                | OpFlags::COMPARE
                | OpFlags::WQM
                | OpFlags::BRANCH
                | OpFlags::CALL)
                || instr.opcode == op::INLINEASM
                || instr.opcode == op::SI_RETURN_TO_EPILOG
                || instr.opcode == op::S_ENDPGM && instr.regs().next().is_some())
    };
    let mut instrs = function
        .instrs()
        .filter(|(_, instr)| !sets_first_exec(instr));
    !needs_helper_lanes(function) || !instrs.any(|(_, instr)| is_open(instr))
}

pub(crate) fn sets_first_exec(instr: &Instr) -> bool {
    matches!(instr.opcode, op::SI_INIT_EXEC | op::SI_INIT_EXEC_FROM_INPUT)
}

impl Decoder<'_> {
    /// Turns on the helper lanes, once the function has its first EXEC.
    pub(super) fn enter_whole_quads(&mut self) {
        let rest = &self.function[self.at.block].instrs[self.at.index..];
        if !self.reading.has_helper_lanes
            || self.live_mask.is_some()
            || rest.iter().any(sets_first_exec)
        {
            return;
        }
        let (exec, live) = (
            self.locations.exec(),
            self.locations
                .add(Meaning::SavedExec, self.mask_units(), false),
        );
        self.assign(live, self.exec());
        self.compute(
            IntOp::WholeQuads,
            &[Source::Reg(live)],
            &[Dest::Reg(exec)],
            Taint::Strict,
        );
        self.live_mask = Some(live);
    }

    /// Turns them off if the instruction wants that, and gives the EXEC to go back to.
    pub(super) fn leave_whole_quads(&mut self) -> Option<Place> {
        let live = self
            .live_mask
            .filter(|_| self.instr().is(OpFlags::DISABLE_WQM | OpFlags::RETURN))?;
        let (saved, exec) = (self.snapshot(self.exec()), self.locations.exec());
        self.compute(
            IntOp::Basic(Basic::And),
            &[self.exec(), Source::Reg(live)],
            &[Dest::Reg(exec)],
            Taint::Bitwise,
        );
        Some(saved)
    }
}
