//! The VGPR whose low lanes carry SGPRs to and from memory, or across a long branch.
//!
//! A lane write ignores EXEC, so the carrier's low lanes are overwritten whether they are active or not. Even a dead
//! carrier therefore waits in the emergency slot. With free SGPRs, EXEC is parked and set to those lanes. Without,
//! each transfer is made twice, on either side of an inversion of EXEC:
//!
//! ```text
//! open:   [save carrier]  [load slot]   invert   save carrier    [load slot]
//! close:  [store slot]  reload carrier  invert   [store slot]  [reload carrier]
//! ```
//!
//! The outermost save and reload cover the program's own lanes, and a dead carrier does without them.

use laneproof_mir::{PhysReg, RegOperand};

use super::{Active, Cell, Direction, Emitter};
use crate::spill::SpillPath;
use crate::{Error, Resource};

/// A carrier between [`Emitter::open_carrier`] and [`Emitter::close_carrier`].
pub(crate) struct Carrier {
    pub vgpr: PhysReg,
    dead: bool,
    emergency: Cell,
    /// Where EXEC is parked, unless it is inverted.
    exec: Option<PhysReg>,
    scc: Option<PhysReg>,
    before: Active,
}

impl Carrier {
    /// The registers that hold something until the carrier is closed.
    pub(crate) fn registers(&self) -> impl Iterator<Item = PhysReg> + use<> {
        [Some(self.vgpr), self.exec, self.scc].into_iter().flatten()
    }
}

impl Emitter<'_> {
    /// Frees the low `lanes` lanes of a VGPR, and fills them from `source` if there is one.
    pub(crate) fn open_carrier(
        &mut self,
        lanes: u32,
        source: Option<Cell>,
    ) -> Result<Carrier, Error> {
        const PURPOSE: &str = "to carry SGPRs in";
        let emergency = self.next_emergency_slot();
        let emergency =
            emergency.ok_or_else(|| self.exhausted(Resource::EmergencySlot, PURPOSE))?;
        let taken = self.take_vgpr();
        let dead = taken.is_some();
        let vgpr = taken.or_else(|| self.choose_victim());
        let vgpr = vgpr.ok_or_else(|| self.exhausted(Resource::Vgpr, PURPOSE))?;
        self.avoid(vgpr);
        self.borrowed += 1;
        let exec = self.take_exec_holder();
        self.hit(match (exec.is_some(), dead) {
            (true, true) => SpillPath::ParkedExecDeadCarrier,
            (true, false) => SpillPath::ParkedExecLiveCarrier,
            (false, true) => SpillPath::InvertedExecDeadCarrier,
            (false, false) => SpillPath::InvertedExecLiveCarrier,
        });
        let mut scc = None;
        if let Some(holder) = exec {
            self.park_exec(holder, if lanes < 32 { (1 << lanes) - 1 } else { -1 });
        } else {
            scc = self.park_scc()?;
            if !dead {
                self.access(Direction::Store, vgpr, emergency)?;
            }
            if let Some(source) = source {
                self.load_over(vgpr, source)?;
                self.defined.insert(vgpr);
            }
            self.invert_exec();
        }
        if dead {
            self.define_at(self.code.len() - 1, vgpr);
        }
        let before = self.left_own_lanes();
        self.access(Direction::Store, vgpr, emergency)?;
        if let Some(source) = source {
            self.load_over(vgpr, source)?;
        }
        Ok(Carrier {
            vgpr,
            dead,
            emergency,
            exec,
            scc,
            before,
        })
    }

    /// Stores the carrier's low lanes to `target` if there is one, and puts everything back.
    pub(crate) fn close_carrier(
        &mut self,
        carrier: Carrier,
        target: Option<Cell>,
    ) -> Result<(), Error> {
        let Carrier {
            vgpr,
            dead,
            emergency,
            exec,
            scc,
            before,
        } = carrier;
        if let Some(target) = target {
            self.access(Direction::Store, vgpr, target)?;
        }
        self.access(Direction::Load, vgpr, emergency)?;
        match exec {
            Some(holder) => self.unpark_exec(holder),
            None => self.invert_exec(),
        }
        // Without a reader, the reload of the other lanes would look dead.
        self.mark(RegOperand::new(vgpr));
        self.came_back(before);
        if exec.is_none() {
            if let Some(target) = target {
                self.access(Direction::Store, vgpr, target)?;
            }
            if !dead {
                self.access(Direction::Load, vgpr, emergency)?;
            }
        }
        if dead {
            self.kill(vgpr);
        }
        self.borrowed -= 1;
        self.restore_scc(scc);
        Ok(())
    }
}
