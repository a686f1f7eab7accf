//! Points at the instruction where the output first parts from the input.
//!
//! A failed obligation names the store or the return, which can be thousands of instructions after
//! the mistake. So the blocks are run once more, looking for the first computation of the output
//! that the input does not make, although it makes another of the same kind. The instruction to look
//! at is the one that supplied the odd operand, seen through copies, or that computation itself.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::Side;
use super::execute::Machine;
use super::term::Term;
use crate::program::{Lanes, Loc, Origin, Source, Step, Touch};
use crate::semantics::LaneOp;

/// A computation, or with no `op` a dword that an event sees.
struct Use {
    origin: Origin,
    op: Option<LaneOp>,
    result: Term,
    /// The dwords that it reads, each with the instruction that made it.
    operands: SmallVec<[(Term, Origin); 4]>,
}

#[derive(Default)]
pub(super) struct Watch {
    /// For each side, in the block being run.
    uses: [Vec<Use>; 2],
    /// For each side, so far.
    results: [FxHashSet<Term>; 2],
    /// For each location of the output, in the order in which blocks were run.
    makers: FxHashMap<Loc, Origin>,
    pub(super) found: Origin,
}

impl Watch {
    /// Compares what both sides did in the block that they have just run.
    pub(super) fn compare(&mut self) {
        let [mut lost, mut novel] = std::mem::take(&mut self.uses);
        lost.retain(|ours| {
            ours.origin.is_some() && !self.results[Side::Output].contains(&ours.result)
        });
        novel.retain(|theirs| !self.results[Side::Input].contains(&theirs.result));
        let blame = |theirs: &Use| {
            let shares = |ours: &Use, term| ours.operands.iter().any(|&(known, _)| known == term);
            let likeness = |ours: &&Use| {
                theirs
                    .operands
                    .iter()
                    .filter(|&&(term, _)| shares(ours, term))
                    .count()
            };
            let ours = lost
                .iter()
                .rev()
                .filter(|ours| ours.op == theirs.op)
                .max_by_key(likeness)?;
            let mut operands = theirs.operands.iter();
            let foreign = operands.find(|&&(term, _)| !shares(ours, term));
            // A reload from the next dword gives an operand that the input has too, but elsewhere.
            let mut pairs = theirs.operands.iter().zip(&ours.operands);
            let misplaced = pairs
                .find(|(theirs, ours)| theirs.0 != ours.0)
                .map(|(theirs, _)| theirs);
            let is_short = ours
                .operands
                .iter()
                .any(|ours| theirs.operands.iter().all(|theirs| theirs.0 != ours.0));
            let odd = foreign
                .or(misplaced.filter(|_| is_short && ours.operands.len() == theirs.operands.len()));
            odd.and_then(|&(_, maker)| maker).or(theirs.origin)
        };
        self.found = self.found.or_else(|| novel.iter().find_map(blame));
    }
}

impl Machine<'_, '_> {
    pub(super) fn step_watched(&mut self, step: &Step, watch: &mut Watch) {
        let (mut read, mut written) = (SmallVec::<[_; 4]>::new(), SmallVec::<[_; 4]>::new());
        step.touches(|touch, place| {
            if touch == Touch::Read {
                &mut read
            } else {
                &mut written
            }
            .extend(place.dwords())
        });
        let (active, origin, events) = (
            self.lanes(Lanes::Active),
            self.origin,
            self.trace.events.len(),
        );
        let mut operands = SmallVec::<[_; 4]>::new();
        for place in &read {
            let value = self.read(Source::Reg(*place), active);
            let maker = watch.makers.get(&place.loc()).copied().flatten();
            operands.extend((!value.is_undefined()).then_some((value.bits, maker)));
        }
        self.step(step);
        let mut uses = Vec::new();
        if let (Step::Compute(compute), Some(&place)) = (step, written.first()) {
            let result = self.read(Source::Reg(place), active);
            uses.extend((!result.is_undefined()).then(|| Use {
                origin,
                op: Some(compute.op),
                result: result.bits,
                operands,
            }));
        } else if self.trace.events.len() > events {
            uses.extend(operands.iter().map(|&operand| Use {
                origin,
                op: None,
                result: operand.0,
                operands: SmallVec::from_slice(&[operand]),
            }));
        }
        watch.results[self.side].extend(uses.iter().map(|made| made.result));
        watch.uses[self.side].extend(uses);
        for (index, place) in written
            .iter()
            .enumerate()
            .filter(|_| self.side == Side::Output)
        {
            let copied = read
                .get(index)
                .filter(|_| matches!(step, Step::Move { .. }));
            let maker = copied.and_then(|from| watch.makers.get(&from.loc()).copied().flatten());
            watch.makers.insert(place.loc(), maker.or(origin));
        }
    }
}
