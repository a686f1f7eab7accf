//! Makes undefined what a function's own flags say holds nothing: a register that is no live-in, a `dead` def, a
//! `killed` vector register, and a def that the opcode does not perform, of half a VGPR or of a register that is not live.
//! That is in the active lanes only.
//!
//! Later passes take the flags at their word, so this is done to the output as to the input. A register that
//! is merely not read again keeps its value in every lane.

use std::cell::LazyCell;

use laneproof_mir::{
    Block, BlockId, Cfg, Function, Instr, InstrRef, OpFlags, PhysReg, RegOperand, Release, UnitSet,
    op,
};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::{Decoded, Pending};
use crate::program::{Exit, Origin, Place, Program, Step};

/// For each instruction, the places that hold nothing before it, and after it.
#[derive(Default)]
struct Insertions(FxHashMap<Origin, [SmallVec<[Place; 2]>; 2]>);

impl Insertions {
    fn deny(&mut self, at: InstrRef, is_after: bool, places: impl IntoIterator<Item = Place>) {
        for place in places {
            self.0.entry(Some(at)).or_default()[usize::from(is_after)].push(place);
        }
    }

    fn insert(mut self, program: &mut Program) {
        for block in &mut program.blocks {
            let (mut added, mut end) = (Vec::new(), 0);
            for steps in block.steps.chunk_by(|a, b| a.0 == b.0) {
                let (origin, start) = (steps[0].0, end);
                end += steps.len();
                let Some([before, after]) = self.0.get_mut(&origin) else {
                    continue;
                };
                added.extend(before.drain(..).map(|place| (start, origin, place)));
                // A terminator's defs may still feed its own branch.
                let is_over = end < block.steps.len()
                    || match block.exit {
                        Exit::Branch { origin: next, .. } => next != origin,
                        Exit::Jump(_) => true,
                        Exit::End => false,
                    };
                if is_over {
                    added.extend(after.drain(..).map(|place| (end, origin, place)));
                }
            }
            // The new steps go to the end, and are swapped down to their positions, the last first.
            let mut old = block.steps.len();
            block.steps.reserve_exact(added.len());
            let denials = added
                .iter()
                .map(|&(_, origin, place)| (origin, Step::Deny(place)));
            block.steps.extend(denials);
            for (earlier, &(position, origin, place)) in added.iter().enumerate().rev() {
                (position..old)
                    .rev()
                    .for_each(|index| block.steps.swap(index, index + earlier + 1));
                (block.steps[position + earlier], old) = ((origin, Step::Deny(place)), position);
            }
        }
    }
}

/// The `dead` defs that the opcode performs, unless a def without the flag covers the same register.
fn dead_defs(instr: &Instr) -> impl Iterator<Item = &RegOperand> {
    let is_revived = |def: &RegOperand| {
        let live = instr.defs().filter(|other| !other.is_dead());
        let mut live = live.filter_map(|other| other.reg.phys());
        def.reg
            .phys()
            .is_some_and(|reg| live.any(|other| other.overlaps(reg)))
    };
    let operands = instr.operands.iter().enumerate();
    operands.filter_map(move |(index, operand)| {
        let def = operand
            .as_reg()
            .filter(|def| def.is_def() && def.is_dead())?;
        // A call's implicit defs are its results.
        let is_performed = !instr.is_marker(index) || instr.is(OpFlags::CALL);
        (instr.opcode != op::BUNDLE && is_performed && !is_revived(def)).then_some(def)
    })
}

/// If the block is fit to head a waterfall loop, where it narrows EXEC to the lanes of one round. LLVM marks a register
/// `killed` before that, although the other lanes need it in later rounds. So no pass may take it there.
fn waterfall_choice(block: &Block) -> Option<usize> {
    let choice = block.instrs.iter().position(Instr::writes_exec)?;
    let mut before = block.instrs[..choice].iter();
    before
        .any(|instr| instr.opcode == op::V_READFIRSTLANE_B32)
        .then_some(choice)
}

fn widens_exec(instr: &Instr) -> bool {
    instr
        .operands
        .iter()
        .any(|operand| operand.as_imm().is_some())
        || matches!(
            instr.opcode,
            op::S_NOT_B32 | op::S_NOT_B64 | op::S_WQM_B32 | op::S_WQM_B64
        )
}

/// A kill shows only in lanes that the next def leaves out. One that a read contradicts is the flag check's to report,
/// and the value stays if it is among `excused`. The registers of such kills are added to `contradicted`.
fn apply_kills(
    function: &Function,
    block: BlockId,
    [reserved, callee_saved]: [&UnitSet; 2],
    excused: Option<&UnitSet>,
    may_be_taken: impl Fn(usize) -> bool,
    extra: &mut Insertions,
    contradicted: &mut UnitSet,
) {
    let mut operands = function[block].instrs.iter().flat_map(Instr::regs);
    if !operands.any(|operand| operand.is_kill() && operand.reg.phys().is_some()) {
        return;
    }
    let liveins = function[block]
        .successors
        .iter()
        .flat_map(|&next| &function[next].liveins);
    // What is read next, and what is written next under the same EXEC.
    let (mut read, mut overwritten): (UnitSet, _) = (
        liveins.flat_map(|livein| livein.pieces()).collect(),
        UnitSet::new(),
    );
    // A kill under a widened EXEC is not about the lanes that were turned on.
    let mut is_widened = false;
    let widened: Vec<bool> = (function[block].instrs.iter())
        .map(|instr| {
            let is_next_widened = if instr.writes_exec() {
                widens_exec(instr)
            } else {
                is_widened
            };
            std::mem::replace(&mut is_widened, is_next_widened)
        })
        .collect();
    let instrs = function[block].instrs.iter().enumerate().rev();
    for (index, instr) in
        instrs.filter(|(_, instr)| instr.opcode != op::BUNDLE && !instr.opcode.is_debug())
    {
        for reg in instr.defs().filter_map(|def| def.reg.phys()) {
            read.remove(reg);
            overwritten.insert(reg);
        }
        let is_under_one_exec = !overwritten.overlaps(PhysReg::EXEC);
        let killed = instr
            .uses()
            .filter(|operand| operand.is_kill() && function.tracks_reg_liveness);
        for reg in killed.filter_map(|operand| operand.reg.phys()) {
            let writes_half = instr
                .defs()
                .any(|def| def.reg.phys().is_some_and(|def| def.size() == 1));
            let pieces: SmallVec<[_; 4]> = match reg.size() {
                1 => smallvec![reg],
                _ if writes_half && reg.is_vector() => reg
                    .dwords()
                    .flat_map(|dword| [dword.lo16(), dword.hi16()])
                    .collect(),
                _ => reg.dwords().collect(),
            };
            let ended = pieces
                .into_iter()
                .filter(|&piece| match read.overlaps(piece) {
                    _ if instr
                        .defs()
                        .any(|def| def.reg.phys().is_some_and(|def| def.overlaps(piece))) =>
                    {
                        false
                    }
                    true => {
                        contradicted.insert(piece);
                        excused.is_some_and(|excused| !excused.overlaps(piece))
                            && !reserved.overlaps(piece)
                    }
                    // Once no pass can take a killed vector register, it keeps its other lanes.
                    false => {
                        may_be_taken(index)
                            && piece.is_vector()
                            && is_under_one_exec
                            && !widened[index]
                            && !overwritten.overlaps(piece)
                            && !reserved.overlaps(piece)
                            && !callee_saved.overlaps(piece)
                    }
                });
            extra.deny(InstrRef { block, index }, true, ended.map(Place::from));
        }
        if !is_under_one_exec {
            overwritten = UnitSet::new();
        }
        read.extend(
            instr
                .uses()
                .filter(|operand| !operand.is_undef())
                .filter_map(|operand| operand.reg.phys()),
        );
    }
}

/// The flags of `reserved` registers mean nothing. A kill that a read contradicts counts unless its register is among
/// `excused`, where `None` stands for all. Gives the registers of such kills.
pub(super) fn apply(
    side: &mut Decoded,
    mentioned: &UnitSet,
    reserved: &UnitSet,
    release: Release,
    excused: Option<&UnitSet>,
) -> UnitSet {
    let mut contradicted = UnitSet::new();
    let function = side.function;
    let mut extra = Insertions::default();
    // Such a register lives on for the caller, whatever its flags say.
    let callee_saved = function.callee_saved(release);
    let mut live = UnitSet::new();
    for (at, instr) in function.instrs() {
        if at.index == 0 {
            live = function[at.block]
                .liveins
                .iter()
                .flat_map(|livein| livein.pieces())
                .collect();
        }
        let is_free = |reg: PhysReg| !reserved.overlaps(reg);
        for (index, def) in instr
            .operands
            .iter()
            .enumerate()
            .filter_map(|(index, operand)| Some((index, operand.as_reg()?)))
        {
            if !def.is_def() || instr.opcode == op::BUNDLE {
                continue;
            }
            if let Some(reg) = def
                .reg
                .phys()
                .filter(|_| instr.is_marker(index) && function.tracks_reg_liveness)
            {
                let is_read = |dword: PhysReg| {
                    instr
                        .uses()
                        .any(|read| read.reg.phys().is_some_and(|reg| reg.overlaps(dword)))
                };
                let unset = reg
                    .dwords()
                    .filter(|&dword| is_free(dword) && !live.overlaps(dword) && !is_read(dword));
                extra.deny(at, false, unset.map(Place::from));
                let is_undefined_half =
                    reg.size() == 1 && reg.is_vector() && is_free(reg) && !is_read(reg);
                extra.deny(at, false, is_undefined_half.then(|| reg.into()));
            }
        }
        for def in dead_defs(instr) {
            if def
                .reg
                .phys()
                .is_none_or(|reg| is_free(reg) && !callee_saved.overlaps(reg))
            {
                extra.deny(at, true, side.program.locations.operand(def));
            }
        }
        instr
            .uses()
            .filter(|read| read.is_kill())
            .filter_map(|read| read.reg.phys())
            .for_each(|reg| live.remove(reg));
        live.extend(
            instr
                .defs()
                .filter(|def| !def.is_dead())
                .filter_map(|def| def.reg.phys()),
        );
    }
    let cfg = LazyCell::new(|| Cfg::new(function));
    function.block_ids().for_each(|block| {
        let choice =
            waterfall_choice(&function[block]).filter(|_| cfg.loops(block).next() == Some(block));
        let may_be_taken = |index| {
            side.pending.contains(Pending::COPIES) && choice.is_none_or(|choice| choice < index)
        };
        apply_kills(
            function,
            block,
            [reserved, &callee_saved],
            excused,
            may_be_taken,
            &mut extra,
            &mut contradicted,
        )
    });
    extra.insert(&mut side.program);
    if function.tracks_reg_liveness {
        let mut unset = mentioned.clone();
        function
            .blocks
            .iter()
            .take(1)
            .flat_map(|block| &block.liveins)
            .flat_map(|livein| livein.pieces())
            .for_each(|reg| unset.remove(reg));
        function
            .liveins
            .iter()
            .for_each(|&(reg, _)| unset.remove(reg));
        unset.subtract(reserved);
        unset.subtract(&callee_saved);
        let dwords = unset
            .iter()
            .filter(|unit| !unit.is_high() && unset.covers(unit.dword()));
        side.on_entry(dwords.map(|unit| Step::Deny(unit.dword().into())));
    }
    contradicted
}
