//! What every location holds at one point.
//!
//! A state is a shallow tree that is copied on write, so a path pays for the locations it changes
//! and an edge is checked only on those in which two states can differ.

use std::rc::Rc;

use super::{CutId, Side, Term, Value};
use crate::program::Loc;

const FANOUT: usize = 32;

/// Marks a location that holds what it held on entry.
const UNWRITTEN: Value = Value {
    bits: Term::NONE,
    defined: Term::NONE,
};

/// Marks a location that may hold anything.
const OMITTED: Value = Value {
    bits: Term::NONE,
    defined: Term::TRUE,
};

type Leaf = [Value; FANOUT];
type Branch = [Option<Rc<Leaf>>; FANOUT];

#[derive(Clone, Default)]
pub(crate) struct State {
    branches: Rc<Vec<Option<Rc<Branch>>>>,
    /// The program that it belongs to and the cut point that this ran from, which name what an omitted location holds.
    pub(super) owner: Option<(Side, CutId)>,
}

fn path(loc: Loc) -> (usize, usize, usize) {
    let index = loc.0 as usize;
    (
        index / FANOUT / FANOUT,
        index / FANOUT % FANOUT,
        index % FANOUT,
    )
}

fn shared<T>(a: Option<&Rc<T>>, b: Option<&Rc<T>>) -> bool {
    a.map(Rc::as_ptr) == b.map(Rc::as_ptr)
}

impl State {
    fn branch(&self, index: usize) -> Option<&Rc<Branch>> {
        self.branches.get(index)?.as_ref()
    }

    fn cell(&self, loc: Loc) -> Value {
        let (branch, leaf, cell) = path(loc);
        let leaf = self.branch(branch).and_then(|branch| branch[leaf].as_ref());
        leaf.map_or(UNWRITTEN, |leaf| leaf[cell])
    }

    /// `None` if the location is omitted, or still holds what it held on entry.
    pub(crate) fn written(&self, loc: Loc) -> Option<Value> {
        Some(self.cell(loc)).filter(|value| value.bits != Term::NONE)
    }

    pub(crate) fn is_omitted(&self, loc: Loc) -> bool {
        self.cell(loc) == OMITTED
    }

    pub(crate) fn omit(&mut self, loc: Loc) {
        if !self.is_omitted(loc) {
            self.set(loc, OMITTED);
        }
    }

    pub(crate) fn set(&mut self, loc: Loc, value: Value) {
        let (branch, leaf, cell) = path(loc);
        let branches = Rc::make_mut(&mut self.branches);
        if branches.len() <= branch {
            branches.resize(branch + 1, None);
        }
        let branch = Rc::make_mut(branches[branch].get_or_insert_default());
        Rc::make_mut(branch[leaf].get_or_insert_with(|| Rc::new([UNWRITTEN; FANOUT])))[cell] =
            value;
    }

    /// The leaves of one branch that the two states do not share, each with its first location.
    fn unshared_leaves<'a>(
        &'a self,
        other: &'a Self,
        index: usize,
    ) -> impl Iterator<Item = (usize, [&'a Leaf; 2])> {
        let branches = [self.branch(index), other.branch(index)];
        let count = if shared(branches[0], branches[1]) {
            0
        } else {
            FANOUT
        };
        let [ours, theirs] = branches
            .map(|branch| branch.map_or(&const { [const { None }; FANOUT] }, |branch| &**branch));
        let leaves = ours.iter().zip(theirs).take(count).enumerate();
        let cells = |leaf: &'a Option<Rc<Leaf>>| leaf.as_deref().unwrap_or(&[UNWRITTEN; FANOUT]);
        leaves
            .filter(|(_, (ours, theirs))| !shared(ours.as_ref(), theirs.as_ref()))
            .map(move |(leaf, (ours, theirs))| {
                (
                    (index * FANOUT + leaf) * FANOUT,
                    [cells(ours), cells(theirs)],
                )
            })
    }

    /// Visits the locations for which the two states have different entries, in order.
    pub(crate) fn differences(&self, other: &Self, mut visit: impl FnMut(Loc)) {
        for branch in 0..self.branches.len().max(other.branches.len()) {
            for (first, [ours, theirs]) in self.unshared_leaves(other, branch) {
                (0..FANOUT)
                    .filter(|&cell| ours[cell] != theirs[cell])
                    .for_each(|cell| visit(Loc((first + cell) as u32)));
            }
        }
    }
}

impl PartialEq for State {
    fn eq(&self, other: &Self) -> bool {
        let count = self.branches.len().max(other.branches.len());
        Rc::ptr_eq(&self.branches, &other.branches)
            || (0..count).all(|branch| {
                self.unshared_leaves(other, branch)
                    .all(|(_, [ours, theirs])| ours == theirs)
            })
    }
}
