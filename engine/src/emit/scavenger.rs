//! Finds temporaries: a free register if there is one, and otherwise a VGPR that waits in an emergency slot.

use laneproof_mir::{Bank, PhysReg, RegFlags, RegOperand, op};

use super::{Active, Cell, Direction, Emitter, killed};
use crate::registers::{any_sgpr, dwords_in, lowest_in};
use crate::spill::SpillPath;
use crate::{Error, Resource};

impl Emitter<'_> {
    /// Keeps the sequence from taking or borrowing `reg`.
    pub(crate) fn avoid(&mut self, reg: PhysReg) {
        self.free.remove(reg);
        self.borrowable.remove(reg);
    }

    /// Keeps the sequence from borrowing `reg`, which may still be taken if it is free.
    pub(crate) fn never_borrow(&mut self, reg: PhysReg) {
        self.borrowable.remove(reg);
    }

    pub(crate) fn is_free(&self, reg: PhysReg) -> bool {
        self.free.covers(reg)
    }

    /// Whether `reg` is needed and can be read.
    pub(crate) fn holds_value(&self, reg: PhysReg) -> bool {
        !self.is_free(reg) && self.defined.overlaps(reg)
    }

    /// Takes `reg` if it is free.
    pub(crate) fn take(&mut self, reg: PhysReg) -> Option<PhysReg> {
        self.is_free(reg).then(|| {
            self.free.remove(reg);
            reg
        })
    }

    /// Gives back a register that was taken.
    pub(crate) fn release(&mut self, reg: PhysReg) {
        self.free.insert(reg);
    }

    /// A free aligned run of one or two SGPRs, or of VCC's halves.
    pub(crate) fn free_sgprs(&self, dwords: u32) -> Option<PhysReg> {
        match dwords {
            1 => any_sgpr(&self.free),
            _ => lowest_in(&self.free, Bank::Sgpr, dwords)
                .or(Some(PhysReg::VCC).filter(|&vcc| self.is_free(vcc))),
        }
    }

    pub(crate) fn take_sgprs(&mut self, dwords: u32) -> Option<PhysReg> {
        self.take(self.free_sgprs(dwords)?)
    }

    /// Takes a VGPR that is free in the lanes that are now active.
    pub(crate) fn take_vgpr(&mut self) -> Option<PhysReg> {
        let vgpr = lowest_in(&self.free, Bank::Vgpr, 1).filter(|_| self.active == Active::Own)?;
        self.take(vgpr)
    }

    /// A needed SGPR pair that may be put aside.
    pub(crate) fn borrowable_sgpr_pair(&self) -> Option<PhysReg> {
        let mut defined = self.borrowable.clone();
        defined.intersect_with(&self.defined);
        lowest_in(&defined, Bank::Sgpr, 2).or_else(|| lowest_in(&self.borrowable, Bank::Sgpr, 2))
    }

    /// A VGPR that can be stored as it is.
    pub(super) fn defined_vgpr(&self) -> Option<PhysReg> {
        dwords_in(&self.borrowable, Bank::Vgpr)
            .find(|&vgpr| self.borrowable.covers(vgpr) && self.defined.covers(vgpr))
    }

    /// Chooses a VGPR whose old contents the caller will save and put back.
    pub(super) fn choose_victim(&mut self) -> Option<PhysReg> {
        let mut needed = self.borrowable.clone();
        needed.subtract(&self.free);
        let victim = self
            .defined_vgpr()
            .or_else(|| self.revive_dead_vgpr())
            .or_else(|| lowest_in(&needed, Bank::Vgpr, 1))?;
        self.borrowable.remove(victim);
        Some(victim)
    }

    /// Makes a dead VGPR readable, by a marker at the point where only its free lanes were still active.
    fn revive_dead_vgpr(&mut self) -> Option<PhysReg> {
        let Active::Since(position) = self.active else {
            return None;
        };
        let mut dead = self.free.clone();
        dead.intersect_with(&self.borrowable);
        let vgpr = lowest_in(&dead, Bank::Vgpr, 1)?;
        self.define_at(position, vgpr);
        self.revived.push(vgpr);
        Some(vgpr)
    }

    /// Adds to an emitted instruction a marker def of the part of `vgpr` that is not defined.
    pub(super) fn define_at(&mut self, position: usize, vgpr: PhysReg) {
        let missing = match self.defined.mask_of(vgpr) {
            0b00 => vgpr,
            0b01 => vgpr.hi16(),
            0b10 => vgpr.lo16(),
            _ => return,
        };
        let marker = RegOperand::new(missing).with(RegFlags::DEF | RegFlags::IMPLICIT);
        self.code[position].operands.push(marker.into());
        self.defined.insert(vgpr);
    }

    /// The emergency slot that the next borrowed VGPR would wait in.
    pub(super) fn next_emergency_slot(&self) -> Option<Cell> {
        let slot = self.stack.emergency.get(self.borrowed).copied().flatten();
        slot.map(Cell::from)
    }

    /// Runs `body` with a VGPR whose active lanes it may overwrite. `body` must leave EXEC alone.
    pub(crate) fn with_vgpr(
        &mut self,
        purpose: &'static str,
        body: impl FnOnce(&mut Self, PhysReg) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if let Some(vgpr) = self.take_vgpr() {
            return self.lend(vgpr, body);
        }
        let slot = self.next_emergency_slot();
        let slot = slot.ok_or_else(|| self.exhausted(Resource::EmergencySlot, purpose))?;
        let victim = self.choose_victim();
        let victim = victim.ok_or_else(|| self.exhausted(Resource::Vgpr, purpose))?;
        self.with_victim(victim, slot, body)
    }

    /// Runs `body` with a register that was taken, then ends its life and gives it back.
    pub(crate) fn lend(
        &mut self,
        reg: PhysReg,
        body: impl FnOnce(&mut Self, PhysReg) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let was_borrowable = self.borrowable.covers(reg);
        self.borrowable.remove(reg);
        body(self, reg)?;
        self.kill(reg);
        self.defined.remove(reg);
        self.release(reg);
        if was_borrowable {
            self.borrowable.insert(reg);
        }
        Ok(())
    }

    pub(super) fn with_victim(
        &mut self,
        victim: PhysReg,
        slot: Cell,
        body: impl FnOnce(&mut Self, PhysReg) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.hit(SpillPath::VgprBorrowed);
        let was_free = self.take(victim).is_some();
        self.borrowed += 1;
        self.access(Direction::Store, victim, slot)?;
        body(self, victim)?;
        self.access(Direction::Load, victim, slot)?;
        self.borrowed -= 1;
        self.borrowable.insert(victim);
        if was_free {
            self.release(victim);
        }
        Ok(())
    }

    /// Copies a needed SCC into an SGPR, or failing that into a dead M0, until [`Self::restore_scc`].
    pub(crate) fn park_scc(&mut self) -> Result<Option<PhysReg>, Error> {
        if !self.scc_needed {
            return Ok(None);
        }
        // From the top, so as not to split a free pair.
        let highest = dwords_in(&self.free, Bank::Sgpr)
            .filter(|&sgpr| self.is_free(sgpr))
            .last();
        let holder = highest.or_else(|| any_sgpr(&self.free));
        let holder = self.take(holder.unwrap_or(PhysReg::M0));
        let holder =
            holder.ok_or_else(|| self.exhausted(Resource::Sgpr, "to keep a live SCC in"))?;
        self.hit(SpillPath::SccParked);
        self.binary(op::S_CSELECT_B32, holder, 1, 0);
        self.scc_needed = false;
        Ok(Some(holder))
    }

    pub(crate) fn restore_scc(&mut self, holder: Option<PhysReg>) {
        if let Some(holder) = holder {
            self.push(self.build(op::S_CMP_LG_U32).arg(killed(holder)).imm(0));
            self.release(holder);
            self.scc_needed = true;
        }
    }
}
