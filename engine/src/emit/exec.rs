//! Reaches the lanes that are inactive: by parking EXEC in SGPRs, or by inverting it when none are free.

use laneproof_mir::{Opcode, PhysReg, op};

use super::{Active, Emitter, killed};
use crate::Error;
use crate::spill::SpillPath;

/// The lanes of a whole-wave register that are to be saved or restored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lanes {
    Inactive,
    All,
}

impl Emitter<'_> {
    fn for_wave(&self, wave32: Opcode, wave64: Opcode) -> Opcode {
        if self.subtarget.is_wave32() {
            wave32
        } else {
            wave64
        }
    }

    /// Takes free SGPRs that are as wide as EXEC.
    pub(super) fn take_exec_holder(&mut self) -> Option<PhysReg> {
        self.take_sgprs(self.subtarget.exec().dword_count())
    }

    /// Notes that the last instruction has enabled other lanes, and returns the state to go back to.
    pub(super) fn left_own_lanes(&mut self) -> Active {
        let before = self.active;
        if before == Active::Own {
            self.active = Active::Since(self.code.len() - 1);
        }
        before
    }

    /// Notes that the last instruction has put EXEC back.
    pub(super) fn came_back(&mut self, before: Active) {
        self.active = before;
        for vgpr in std::mem::take(&mut self.revived) {
            self.mark(killed(vgpr));
            self.defined.remove(vgpr);
        }
    }

    /// Emits `EXEC = ~EXEC`, which overwrites SCC.
    pub(super) fn invert_exec(&mut self) {
        let exec = self.subtarget.exec();
        self.unary(self.for_wave(op::S_NOT_B32, op::S_NOT_B64), exec, exec);
    }

    /// Copies EXEC to `holder` and sets it to `mask`, which leaves SCC alone.
    pub(super) fn park_exec(&mut self, holder: PhysReg, mask: i64) {
        let exec = self.subtarget.exec();
        self.scalar_move(holder, exec);
        self.scalar_move(exec, mask);
    }

    pub(super) fn unpark_exec(&mut self, holder: PhysReg) {
        self.scalar_move(self.subtarget.exec(), killed(holder));
        self.release(holder);
    }

    /// Calls `transfer` on each item until it has run in the lanes that the item asks for.
    pub(crate) fn in_whole_wave<T>(
        &mut self,
        items: &[(Lanes, T)],
        transfer: impl Fn(&mut Self, &T) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let each = |emitter: &mut Self, wanted: Lanes| {
            let mut chosen = items.iter().filter(|(lanes, _)| *lanes == wanted);
            chosen.try_for_each(|(_, item)| transfer(emitter, item))
        };
        let has = |wanted: Lanes| items.iter().any(|(lanes, _)| *lanes == wanted);
        if items.is_empty() {
            return Ok(());
        }
        let holder = self.take_exec_holder();
        let writes_scc = holder.is_none() || has(Lanes::Inactive);
        let scc = if writes_scc { self.park_scc()? } else { None };
        if let Some(holder) = holder {
            self.hit(SpillPath::WholeWaveParkedExec);
            if has(Lanes::Inactive) {
                let opcode = self.for_wave(op::S_XOR_SAVEEXEC_B32, op::S_XOR_SAVEEXEC_B64);
                self.unary(opcode, holder, -1);
            } else if self.scc_needed {
                self.park_exec(holder, -1);
            } else {
                let opcode = self.for_wave(op::S_OR_SAVEEXEC_B32, op::S_OR_SAVEEXEC_B64);
                self.unary(opcode, holder, -1);
            }
            let before = self.left_own_lanes();
            each(self, Lanes::Inactive)?;
            if has(Lanes::Inactive) && has(Lanes::All) {
                self.scalar_move(self.subtarget.exec(), -1);
            }
            each(self, Lanes::All)?;
            self.unpark_exec(holder);
            self.came_back(before);
        } else {
            self.hit(SpillPath::WholeWaveInvertedExec);
            self.invert_exec();
            let before = self.left_own_lanes();
            each(self, Lanes::Inactive)?;
            each(self, Lanes::All)?;
            self.invert_exec();
            self.came_back(before);
            each(self, Lanes::All)?;
        }
        self.restore_scc(scc);
        Ok(())
    }
}
