//! Sorts what a function does to its registers by register.
//!
//! A *track* is up to 64 cells that are analyzed together, as the bits of one word: the units of a virtual register,
//! the units of 32 neighbouring physical registers, or the lanes of a VGPR that holds spilled SGPRs.

use laneproof_mir::{
    Bank, BlockId, Instr, InstrRef, OpFlags, Operand, PhysReg, Reg, RegOperand, VirtReg, op,
};
use rustc_hash::FxHashMap;

use super::Subject;
use super::finding::Rule;
use super::presence::Overwrites;
use super::roles::{counts, is_real, lane_read, lane_write};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Action {
    Read,
    /// A def that gives the cells a value.
    Write,
    /// A def that gives them none.
    Erase,
    /// The claim that nothing reads the cells from here on.
    Claim(Rule),
}

#[derive(Clone, Copy)]
pub(super) struct Event {
    pub(super) track: u32,
    /// Where it happens. A PHI reads at the end of a predecessor, so this need not be the block of `at`.
    pub(super) block: BlockId,
    pub(super) at: InstrRef,
    pub(super) operand: u32,
    pub(super) action: Action,
    pub(super) cells: u64,
}

/// The events of the tracks that have a claim to check, by track and then in program order.
pub(super) struct Events {
    pub(super) events: Vec<Event>,
    /// The register of each track.
    pub(super) regs: Vec<Reg>,
    /// The tracks from this one on are of lanes.
    pub(super) first_lane_track: usize,
}

const BANKS: [Bank; 5] = [
    Bank::Sgpr,
    Bank::Ttmp,
    Bank::Special,
    Bank::Vgpr,
    Bank::Agpr,
];

/// The physical tracks, each as the tuple that it spans.
fn physical_tracks() -> impl Iterator<Item = PhysReg> {
    let of_bank = |bank: Bank| {
        (0..bank.capacity())
            .step_by(32)
            .map(move |first| PhysReg::tuple(bank, first, (bank.capacity() - first).min(32)))
    };
    BANKS.into_iter().flat_map(of_bank)
}

struct Collector<'a> {
    subject: &'a Subject<'a>,
    overwrites: &'a Overwrites,
    physical: Vec<PhysReg>,
    lane_tracks: FxHashMap<Reg, u32>,
    events: Vec<Event>,
    /// The block being walked.
    block: BlockId,
}

pub(super) fn collect(subject: &Subject<'_>, overwrites: &Overwrites) -> Events {
    let function = subject.function;
    let physical: Vec<PhysReg> = physical_tracks().collect();
    let virtuals = (0..function.vregs.len() as u32).map(|number| Reg::Virt(VirtReg(number)));
    let mut regs: Vec<Reg> = physical
        .iter()
        .map(|&reg| reg.into())
        .chain(virtuals)
        .collect();
    let (first_lane_track, mut lane_tracks) = (regs.len(), FxHashMap::default());
    let mut phi_reads = vec![Vec::new(); function.blocks.len()];
    for (at, instr) in function.instrs() {
        if let Some((reg, _)) = lane_write(instr) {
            lane_tracks.entry(reg).or_insert_with(|| {
                regs.push(reg);
                regs.len() as u32 - 1
            });
        } else if instr.opcode == op::PHI {
            let edges = instr
                .operands
                .iter()
                .enumerate()
                .filter_map(|(index, operand)| Some((index, operand.as_block()?)));
            edges.for_each(|(index, from)| phi_reads[from.index()].push((at, index - 1)));
        }
    }
    let mut collector = Collector {
        subject,
        overwrites,
        physical,
        lane_tracks,
        events: Vec::with_capacity(
            4 * function
                .blocks
                .iter()
                .map(|block| block.instrs.len())
                .sum::<usize>(),
        ),
        block: BlockId::ENTRY,
    };
    for block in function
        .block_ids()
        .filter(|&block| subject.cfg.is_reachable(block))
    {
        collector.block(block);
        for &(at, index) in &phi_reads[block.index()] {
            collector.read(at, index);
        }
    }
    Events {
        events: by_track(&collector.events, regs.len()),
        regs,
        first_lane_track,
    }
}

/// A counting sort, which leaves out the tracks without a claim.
fn by_track(events: &[Event], tracks: usize) -> Vec<Event> {
    let (mut next, mut has_claim) = (vec![0u32; tracks], vec![false; tracks]);
    for event in events {
        next[event.track as usize] += 1;
        has_claim[event.track as usize] |= matches!(event.action, Action::Claim(_));
    }
    let mut total = 0;
    for (count, &has_claim) in next.iter_mut().zip(&has_claim) {
        total += std::mem::replace(count, total) * u32::from(has_claim);
    }
    let mut sorted = events[..total as usize].to_vec();
    for event in events
        .iter()
        .filter(|event| has_claim[event.track as usize])
    {
        let next = &mut next[event.track as usize];
        sorted[*next as usize] = *event;
        *next += 1;
    }
    sorted
}

fn registers(instr: &Instr) -> impl Iterator<Item = (usize, &RegOperand)> + Clone {
    instr
        .operands
        .iter()
        .enumerate()
        .filter_map(|(index, operand)| Some((index, operand.as_reg()?)))
}

fn piece(operand: &RegOperand) -> u64 {
    operand.sub.map_or(u64::MAX, |sub| sub.mask())
}

impl Collector<'_> {
    fn push(&mut self, track: usize, (at, operand): (InstrRef, usize), action: Action, cells: u64) {
        if cells != 0 {
            self.events.push(Event {
                track: track as u32,
                block: self.block,
                at,
                operand: operand as u32,
                action,
                cells,
            });
        }
    }

    /// Records an action on some units of a register.
    fn record(&mut self, place: (InstrRef, usize), action: Action, reg: Reg, units: u64) {
        let size = self.subject.function.reg_size(reg);
        let units = units & u64::MAX.checked_shr(64 - size).unwrap_or(0);
        match reg {
            Reg::Virt(reg) => self.push(self.physical.len() + reg.index(), place, action, units),
            Reg::Phys(reg) => {
                let units = units & !self.subject.pinned.mask_of(reg);
                if units != 0 {
                    let track = self
                        .physical
                        .partition_point(|track| track.first_unit() <= reg.first_unit())
                        - 1;
                    let cells = u128::from(units)
                        << (reg.first_unit().index() - self.physical[track].first_unit().index());
                    self.push(track, place, action, cells as u64);
                    self.push(track + 1, place, action, (cells >> 64) as u64);
                }
            }
        }
    }

    fn read(&mut self, at: InstrRef, index: usize) {
        let instr = &self.subject.function[at];
        if let Some(operand) = instr.operands[index]
            .as_reg()
            .filter(|operand| operand.is_use() && !operand.is_undef() && is_real(instr, index))
        {
            // A copy of a whole VGPR into a half reads the low half.
            let size = |reg: &Operand| Some(reg.as_phys()?.size());
            let is_narrowed = instr.opcode == op::COPY
                && instr
                    .operands
                    .iter()
                    .map(size)
                    .take(2)
                    .eq([Some(1), Some(2)]);
            let units = if is_narrowed { 1 } else { piece(operand) };
            self.record((at, index), Action::Read, operand.reg, units);
        }
    }

    fn block(&mut self, block: BlockId) {
        self.block = block;
        let (instrs, pinned) = (&self.subject.function[block].instrs, self.subject.pinned);
        let mut bundle_start = (0, 0);
        for (index, instr) in instrs.iter().enumerate() {
            let (at, continues) = (
                InstrRef { block, index },
                instrs.get(index + 1).is_some_and(|next| next.bundled),
            );
            if !instr.bundled {
                bundle_start = (index, self.events.len());
            }
            if counts(instr) {
                if instr.opcode != op::PHI {
                    let is_tracked = |reg: Reg| reg.phys().is_none_or(|reg| !pinned.covers(reg));
                    let uses = registers(instr)
                        .filter(|(_, operand)| operand.is_use() && is_tracked(operand.reg));
                    uses.for_each(|(operand, _)| self.read(at, operand));
                    if !instr.bundled && !continues {
                        self.kills(at, instr);
                    }
                }
                self.writes(at, instr);
                self.lanes(at, instr);
            }
            if instr.bundled && !continues {
                self.bundle_kills(bundle_start, index);
            }
        }
    }

    fn kills(&mut self, at: InstrRef, instr: &Instr) {
        for (index, operand) in
            registers(instr).filter(|(_, operand)| operand.is_kill() && !operand.is_undef())
        {
            // To LLVM a kill ends the whole virtual register, whichever piece is read.
            let is_redefined =
                operand.sub.is_some() && instr.defs().any(|def| def.reg == operand.reg);
            let units = if is_redefined {
                piece(operand)
            } else {
                u64::MAX
            };
            self.record(
                (at, index),
                Action::Claim(Rule::ReadAfterKill),
                operand.reg,
                units,
            );
        }
    }

    /// A kill anywhere in a bundle takes effect at its end, on what the bundle did not write.
    fn bundle_kills(&mut self, (first, first_event): (usize, usize), last: usize) {
        let mut written: FxHashMap<u32, u64> = FxHashMap::default();
        for event in self.events[first_event..]
            .iter()
            .filter(|event| matches!(event.action, Action::Write | Action::Erase))
        {
            *written.entry(event.track).or_default() |= event.cells;
        }
        let first_kill = self.events.len();
        for at in (first..=last)
            .map(|index| InstrRef {
                block: self.block,
                index,
            })
            .collect::<Vec<_>>()
        {
            self.kills(at, &self.subject.function[at]);
        }
        self.events[first_kill..]
            .iter_mut()
            .for_each(|kill| kill.cells &= !written.get(&kill.track).unwrap_or(&0));
    }

    fn clobbers(&mut self, at: InstrRef, instr: &Instr) {
        for (index, operand) in instr.operands.iter().enumerate() {
            let Operand::RegMask(mask) = operand else {
                continue;
            };
            let Some(preserved) =
                mask.preserved(&self.subject.function.subtarget, self.subject.release)
            else {
                continue;
            };
            for track in 0..self.physical.len() {
                self.push(
                    track,
                    (at, index),
                    Action::Erase,
                    !preserved.mask_of(self.physical[track]),
                );
            }
        }
    }

    fn writes(&mut self, at: InstrRef, instr: &Instr) {
        if instr.is(OpFlags::CALL) {
            self.clobbers(at, instr);
        }
        let is_implicit_def = instr.opcode == op::IMPLICIT_DEF;
        let defs = registers(instr).filter(|(_, operand)| operand.is_def());
        // Dead defs come first, so that a live def of the same units overrides their claim.
        for is_dead in [true, false] {
            for (index, def) in defs.clone().filter(|(_, def)| def.is_dead() == is_dead) {
                if def.is_undef() {
                    self.record((at, index), Action::Erase, def.reg, u64::MAX);
                }
                let action = if is_implicit_def || !is_real(instr, index) {
                    Action::Erase
                } else {
                    Action::Write
                };
                self.record((at, index), action, def.reg, piece(def));
                if is_dead {
                    self.record(
                        (at, index),
                        Action::Claim(Rule::ReadOfDeadDef),
                        def.reg,
                        piece(def),
                    );
                }
            }
        }
        for (index, def) in
            defs.filter(|(index, _)| is_implicit_def || instr.operands[*index].is_implicit())
        {
            let hidden = match def.reg {
                reg if is_implicit_def && self.lane_tracks.contains_key(&reg) => 0,
                Reg::Virt(_) if is_implicit_def => piece(def),
                _ => self.overwrites.get(&(at, index)).copied().unwrap_or(0),
            };
            let rule = if is_implicit_def {
                Rule::ImplicitDefHidesValue
            } else {
                Rule::MarkerHidesValue
            };
            self.record((at, index), Action::Claim(rule), def.reg, hidden);
        }
    }

    fn lanes(&mut self, at: InstrRef, instr: &Instr) {
        if self.lane_tracks.is_empty() {
            return;
        }
        let (write, read) = (lane_write(instr), lane_read(instr));
        if let Some((reg, lane)) = write.or(read) {
            if let (Some(&track), Some(lane @ 0..64)) = (self.lane_tracks.get(&reg), lane.as_imm())
            {
                self.push(
                    track as usize,
                    (at, 0),
                    if write.is_some() {
                        Action::Write
                    } else {
                        Action::Read
                    },
                    1 << lane,
                );
            }
            return;
        }
        for (index, def) in registers(instr).filter(|(_, operand)| operand.is_def()) {
            let Some(track) = self.lane_tracks.get(&def.reg).map(|&track| track as usize) else {
                continue;
            };
            if instr.opcode == op::IMPLICIT_DEF {
                self.push(track, (at, index), Action::Erase, u64::MAX);
                self.push(
                    track,
                    (at, index),
                    Action::Claim(Rule::ImplicitDefHidesLane),
                    u64::MAX,
                );
            } else {
                self.push(track, (at, index), Action::Write, u64::MAX);
            }
        }
    }
}
