//! Points at the instruction where the output first parts from the input.
//!
//! A failed obligation names the store or the return, which can be thousands of instructions after
//! the mistake. So the blocks are run once more, looking for the first computation of the output
//! that the input does not make, although it makes another of the same kind. The instruction to look
//! at is the one that supplied the odd operand, seen through copies, or that computation itself.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::kernel::{CutId, Description, Kernel, Machine, Path, Term};
use crate::program::{Lanes, Loc, Origin, Pair, Side, Source, Step, Touch};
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
    pub(super) fn run(
        &mut self,
        kernel: &mut Kernel,
        pair: &Pair,
        cut: CutId,
        start: &Description,
        paths: &[Path; 2],
    ) {
        let (goals, context) = kernel.parts();
        for side in Side::BOTH {
            let mut machine = Machine::new(goals, context, side, cut, start);
            for (origin, step) in paths[side]
                .iter()
                .flat_map(|label| &pair.program(side).blocks[label.index()].steps)
            {
                self.step(&mut machine, side, *origin, step);
            }
        }
        self.compare();
    }

    /// Compares what both sides did on the paths that they have just run.
    fn compare(&mut self) {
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

    fn step(&mut self, machine: &mut Machine, side: Side, origin: Origin, step: &Step) {
        let (mut read, mut written) = (SmallVec::<[_; 4]>::new(), SmallVec::<[_; 4]>::new());
        step.touches(|touch, place| {
            if touch == Touch::Read {
                &mut read
            } else {
                &mut written
            }
            .extend(place.dwords())
        });
        let (active, events) = (machine.lanes(Lanes::Active), machine.events());
        let mut operands = SmallVec::<[_; 4]>::new();
        for place in &read {
            let value = machine.read(Source::Reg(*place), active);
            let maker = self.makers.get(&place.loc()).copied().flatten();
            operands.extend((!value.is_undefined()).then_some((value.bits, maker)));
        }
        machine.step(origin, step);
        let mut uses = Vec::new();
        if let (Step::Compute(compute), Some(&place)) = (step, written.first()) {
            let result = machine.read(Source::Reg(place), active);
            uses.extend((!result.is_undefined()).then(|| Use {
                origin,
                op: Some(compute.op),
                result: result.bits,
                operands,
            }));
        } else if machine.events() > events {
            uses.extend(operands.iter().map(|&operand| Use {
                origin,
                op: None,
                result: operand.0,
                operands: SmallVec::from_slice(&[operand]),
            }));
        }
        self.results[side].extend(uses.iter().map(|made| made.result));
        self.uses[side].extend(uses);
        for (index, place) in written.iter().enumerate().filter(|_| side == Side::Output) {
            let copied = read
                .get(index)
                .filter(|_| matches!(step, Step::Move { .. }));
            let maker = copied.and_then(|from| self.makers.get(&from.loc()).copied().flatten());
            self.makers.insert(place.loc(), maker.or(origin));
        }
    }
}
