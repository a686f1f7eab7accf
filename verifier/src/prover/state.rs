//! What every location holds at one point.
//!
//! A state is a shallow tree that is copied on write, so a block pays for the locations it changes
//! and a join looks only at those on which its edges can differ.

use std::rc::Rc;

use super::term::Term;
use super::value::Value;
use crate::program::Loc;

const FANOUT: usize = 32;
/// Marks a location that was never written.
const UNWRITTEN: Value = Value {
    bits: Term::NONE,
    defined: Term::NONE,
};

type Leaf = [Value; FANOUT];
type Branch = [Option<Rc<Leaf>>; FANOUT];

#[derive(Clone, Default)]
pub(super) struct State {
    branches: Vec<Option<Rc<Branch>>>,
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

    /// `None` if the location still holds what it held on entry.
    pub(super) fn get(&self, loc: Loc) -> Option<Value> {
        let (branch, leaf, cell) = path(loc);
        Some(self.branch(branch)?[leaf].as_ref()?[cell]).filter(|&value| value != UNWRITTEN)
    }

    pub(super) fn set(&mut self, loc: Loc, value: Value) {
        let (branch, leaf, cell) = path(loc);
        if self.branches.len() <= branch {
            self.branches.resize(branch + 1, None);
        }
        let branch = Rc::make_mut(self.branches[branch].get_or_insert_default());
        Rc::make_mut(branch[leaf].get_or_insert_with(|| Rc::new([UNWRITTEN; FANOUT])))[cell] =
            value;
    }

    /// Appends the locations for which the two states have different entries.
    pub(super) fn differences(&self, other: &Self, found: &mut Vec<Loc>) {
        for branch in 0..self.branches.len().max(other.branches.len()) {
            let (ours, theirs) = (self.branch(branch), other.branch(branch));
            if shared(ours, theirs) {
                continue;
            }
            for leaf in 0..FANOUT {
                let [ours, theirs] =
                    [ours, theirs].map(|branch| branch.and_then(|branch| branch[leaf].as_ref()));
                if shared(ours, theirs) {
                    continue;
                }
                let [ours, theirs] =
                    [ours, theirs].map(|leaf| leaf.map_or(&[UNWRITTEN; FANOUT], |leaf| &**leaf));
                let first = (branch * FANOUT + leaf) * FANOUT;
                found.extend(
                    (0..FANOUT)
                        .filter(|&cell| ours[cell] != theirs[cell])
                        .map(|cell| Loc((first + cell) as u32)),
                );
            }
        }
    }
}

impl PartialEq for State {
    fn eq(&self, other: &Self) -> bool {
        let mut found = Vec::new();
        self.differences(other, &mut found);
        found.is_empty()
    }
}

/// A location, or the part of one that a join relates to others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Site {
    pub(super) loc: Loc,
    pub(super) part: Part,
}

/// In the order in which they are laid over each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Part {
    /// But for the lanes that are sites of their own.
    Whole,
    /// The 16-bit unit that starts at this bit.
    Unit(u8),
    /// One lane of a vector dword, which holds a scalar.
    Lane(u8),
}
