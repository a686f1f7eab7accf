//! Liveness of physical registers, in 16-bit units.
//!
//! Two questions are kept apart. Whether a value is still *needed* decides what may be overwritten. It is computed
//! backwards from the reads, so a missing live-in or a wrong `killed` in the input cannot cost a value. Whether a
//! register counts as *defined* decides which flags a new read needs. It is computed forwards from the live-ins and
//! the flags, as a machine verifier does.
//!
//! Neither says anything about inactive lanes. A VGPR that is not needed is free only in the lanes that are active,
//! and not even there in whole-wave code, whose active lanes include the caller's and the other side of a branch.

use laneproof_mir::{BlockId, Function, Instr, OpFlags, PhysReg, UnitSet, op};

use super::{Convention, RETURN_ADDRESS, defined_by, ends_wave, is_chain, is_entry, is_lane_write};

/// The state of the registers at one instruction, or at the end of a block.
#[derive(Clone)]
pub(crate) struct Site {
    pub needed_before: UnitSet,
    pub needed_after: UnitSet,
    pub defined: UnitSet,
    pub whole_wave: bool,
}

/// The registers that are needed on entry to each block.
pub(crate) struct Liveness<'a> {
    convention: &'a Convention,
    needed_in: Vec<UnitSet>,
    needed_at_exit: UnitSet,
}

impl<'a> Liveness<'a> {
    /// Analyses a function that leaves `kept` to its caller as it finds them at each return.
    pub(crate) fn new(function: &Function, convention: &'a Convention, kept: UnitSet) -> Self {
        let mut liveness = Liveness {
            convention,
            needed_in: function
                .block_ids()
                .map(|id| listed(function, id))
                .collect(),
            needed_at_exit: kept,
        };
        if !is_entry(function) && !is_chain(function) {
            liveness.needed_at_exit.insert(RETURN_ADDRESS);
        }
        let mut predecessors = vec![Vec::new(); function.blocks.len()];
        for id in function.block_ids() {
            for successor in &function[id].successors {
                predecessors[successor.index()].push(id);
            }
        }
        let mut queued = vec![true; function.blocks.len()];
        let mut work: Vec<BlockId> = function.block_ids().collect();
        while let Some(id) = work.pop() {
            queued[id.index()] = false;
            let mut needed = liveness.needed_out(function, id);
            for instr in function[id].instrs.iter().rev() {
                liveness.step_back(instr, &mut needed);
            }
            needed.union_with(&liveness.needed_in[id.index()]);
            if needed != liveness.needed_in[id.index()] {
                liveness.needed_in[id.index()] = needed;
                let stale = predecessors[id.index()].iter();
                work.extend(
                    stale.filter(|from| !std::mem::replace(&mut queued[from.index()], true)),
                );
            }
        }
        liveness
    }

    pub(crate) fn needed_in(&self, block: BlockId) -> &UnitSet {
        &self.needed_in[block.index()]
    }

    /// A walk over the sites at `positions` in a block. The positions ascend, and may include the block's length.
    pub(crate) fn walk<'w>(
        &'w self,
        function: &'w Function,
        id: BlockId,
        positions: &[usize],
    ) -> Walk<'w> {
        let instrs = &function[id].instrs;
        let mut needed = self.needed_out(function, id);
        let mut stops = Vec::with_capacity(positions.len());
        let mut rest = instrs.len();
        for &position in positions.iter().rev() {
            for instr in instrs[rest.min(position + 1)..rest].iter().rev() {
                self.step_back(instr, &mut needed);
            }
            let after = needed.clone();
            if let Some(instr) = instrs[..rest].get(position) {
                self.step_back(instr, &mut needed);
            }
            stops.push((position, needed.clone(), after));
            rest = position;
        }
        let mut defined = listed(function, id);
        if !function.tracks_reg_liveness {
            defined.union_with(self.needed_in(id));
        }
        Walk {
            liveness: self,
            instrs,
            stops,
            position: 0,
            defined,
            whole_wave: WholeWave::default(),
        }
    }

    fn needed_out(&self, function: &Function, id: BlockId) -> UnitSet {
        let block = &function[id];
        if block.successors.is_empty() && !block.instrs.iter().rev().take(1).any(ends_wave) {
            return self.needed_at_exit.clone();
        }
        let mut needed = UnitSet::new();
        for &successor in &block.successors {
            needed.union_with(self.needed_in(successor));
        }
        needed
    }

    fn step_back(&self, instr: &Instr, needed: &mut UnitSet) {
        if is_transparent(instr) {
            return;
        }
        defined_by(instr).for_each(|reg| needed.remove(reg));
        if let Some(preserved) = self.convention.preserved_by(instr) {
            needed.intersect_with(preserved);
        }
        // A lane write keeps the other lanes even where its tied input says `undef`.
        let merges = is_lane_write(instr);
        let reads = instr.uses().filter(|operand| merges || !operand.is_undef());
        needed.extend(reads.filter_map(|operand| operand.reg.phys()));
    }

    fn step_forward(&self, instr: &Instr, defined: &mut UnitSet) {
        if is_transparent(instr) {
            return;
        }
        let ended = instr.regs().filter(|reg| reg.is_kill() || reg.is_dead());
        for reg in ended.filter_map(|operand| operand.reg.phys()) {
            defined.remove(reg);
        }
        if let Some(preserved) = self.convention.preserved_by(instr) {
            defined.intersect_with(preserved);
        }
        let written = instr.defs().filter(|operand| !operand.is_dead());
        defined.extend(written.filter_map(|operand| operand.reg.phys()));
    }
}

/// Yields the sites of a block in order, with their positions.
pub(crate) struct Walk<'a> {
    liveness: &'a Liveness<'a>,
    instrs: &'a [Instr],
    /// The sites to come, last first, with what is needed before and after each.
    stops: Vec<(usize, UnitSet, UnitSet)>,
    position: usize,
    defined: UnitSet,
    whole_wave: WholeWave,
}

impl Walk<'_> {
    /// Follows the code that goes in at the current site, whose flags bear on the sites after it.
    pub(crate) fn emitted(&mut self, code: &[Instr], replaces: bool) {
        for instr in code {
            self.liveness.step_forward(instr, &mut self.defined);
        }
        if replaces {
            self.whole_wave.step(&self.instrs[self.position]);
            self.position += 1;
        }
    }
}

impl Iterator for Walk<'_> {
    type Item = (usize, Site);

    fn next(&mut self) -> Option<(usize, Site)> {
        let (position, needed_before, needed_after) = self.stops.pop()?;
        for instr in &self.instrs[self.position..position] {
            self.liveness.step_forward(instr, &mut self.defined);
            self.whole_wave.step(instr);
        }
        self.position = position;
        Some((
            position,
            Site {
                needed_before,
                needed_after,
                defined: self.defined.clone(),
                whole_wave: self.whole_wave.is_on(),
            },
        ))
    }
}

/// A bundle's header only repeats the operands of its members.
fn is_transparent(instr: &Instr) -> bool {
    instr.opcode == op::BUNDLE || instr.opcode.is_debug()
}

fn listed(function: &Function, id: BlockId) -> UnitSet {
    let live_ins = function[id].liveins.iter();
    live_ins.flat_map(|live| live.pieces()).collect()
}

/// Follows a block to tell where EXEC enables lanes that the program itself has off.
/// Such a region ends within its block, at the next write of EXEC.
#[derive(Default)]
pub(crate) struct WholeWave(bool);

impl WholeWave {
    pub(crate) fn is_on(&self) -> bool {
        self.0
    }

    pub(crate) fn step(&mut self, instr: &Instr) {
        if instr.is(OpFlags::VALU) || !defined_by(instr).any(|reg| reg.overlaps(PhysReg::EXEC)) {
            return;
        }
        let all_ones = instr.operands.get(1).and_then(|source| source.as_imm());
        self.0 = match instr.opcode {
            op::ENTER_STRICT_WWM | op::ENTER_STRICT_WQM | op::S_WQM_B32 | op::S_WQM_B64 => true,
            op::S_NOT_B32 | op::S_NOT_B64 => !self.0,
            op::S_MOV_B32
            | op::S_MOV_B64
            | op::S_OR_SAVEEXEC_B32
            | op::S_OR_SAVEEXEC_B64
            | op::S_XOR_SAVEEXEC_B32
            | op::S_XOR_SAVEEXEC_B64 => matches!(all_ones, Some(-1 | 0xffff_ffff)),
            _ => false,
        };
    }
}
