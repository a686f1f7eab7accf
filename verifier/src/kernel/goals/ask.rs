//! Gives Z3 a goal that structure could not settle: cut at shared subterms first, and uncut last.

use std::collections::BTreeMap;
use std::time::Instant;

use rustc_hash::FxHashSet;

use super::Goals;
use crate::kernel::smtlib;
use crate::kernel::solver::{self, Answer};
use crate::kernel::term::{Node, Samples, Term};
use crate::semantics::Domain;

/// The cuts to try: how many levels below the shared subterms are kept, and the work Z3 may do.
const CUTS: [(u32, u32); 3] = [(0, 400_000), (3, 1_000_000), (u32::MAX, 8_000_000)];

impl Goals<'_> {
    /// The subterms to write as variables: those `depth` levels below the ones that both sides
    /// have, and the premise's own comparisons.
    fn cut(&self, given: Term, sides: [Term; 2], depth: u32) -> FxHashSet<Term> {
        const PREMISE: u8 = 4;
        let mut cut = FxHashSet::default();
        if depth == u32::MAX {
            return cut;
        }
        // For each term, who has it and how far below a shared one it lies. Youngest first, so that both are final.
        let mut pending = BTreeMap::<Term, (u8, u32)>::new();
        for (term, owner) in [(sides[0], 1), (sides[1], 2), (given, PREMISE)] {
            pending.entry(term).or_default().0 |= owner;
        }
        while let Some((term, (owners, below))) = pending.pop_last() {
            let node = self.terms.node(term);
            let args = node.args();
            let is_logic = matches!(node, Node::ForAll(_) | Node::Bit(_))
                || args.iter().all(|&arg| self.terms.width(arg) == 1);
            let is_plain = args
                .iter()
                .all(|&arg| self.terms.node(arg).args().is_empty());
            let counts = (owners & 3 == 3 || owners == PREMISE) && !is_logic && !is_plain;
            if counts && below >= depth {
                cut.insert(term);
                continue;
            }
            for arg in args {
                let entry = pending.entry(arg).or_insert((0, u32::MAX));
                *entry = (entry.0 | owners, entry.1.min(below + u32::from(counts)));
            }
        }
        cut
    }

    pub(super) fn solve(&mut self, given: Term, goal: Term, sides: [Term; 2]) -> bool {
        if !self.solves || self.failures_left == 0 {
            return false;
        }
        if let Some(&known) = self.queries.get(&(given, goal)) {
            return known;
        }
        let is_promising = |goals: &mut Self| {
            goals.is_obligation || goals.samples.support(&goals.terms, given, goal)
        };
        if self.samples.contradict(&self.terms, given, goal)
            || !is_promising(self)
            || self.out_of_time()
            || (self.is_refuted)()
        {
            return false;
        }
        let proved = self.solve_with_cuts(given, goal, sides);
        self.failures_left -= u32::from(!proved);
        self.queries.insert((given, goal), proved);
        proved
    }

    fn solve_with_cuts(&mut self, given: Term, goal: Term, sides: [Term; 2]) -> bool {
        if let Some(model) = Samples::falsify(&self.terms, given, goal) {
            self.models.push(model);
            return false;
        }
        for (depth, work) in CUTS {
            let cut = self.cut(given, sides, depth);
            if cut.is_empty() && depth != u32::MAX {
                continue;
            }
            // One hard query must leave time to look for a counterexample.
            let time = self.deadline.saturating_duration_since(Instant::now()) / 4;
            let Some(query) =
                smtlib::query(&self.terms, given, goal, &cut).filter(|_| !time.is_zero())
            else {
                (self.gave_up, self.is_beyond_limits) = (true, !time.is_zero());
                return false;
            };
            let start = Instant::now();
            let answer = solver::solve(&query, work, time);
            if let Some(Err(error)) = self
                .emit
                .map(|folder| solver::emit(folder, &query, &answer))
            {
                self.emit_error = Some(error);
            }
            match answer {
                Answer::Unsatisfiable => return true,
                _ if !cut.is_empty() => {}
                Answer::GaveUp => {
                    (self.gave_up, self.is_beyond_limits) = (true, start.elapsed() < time)
                }
                Answer::Satisfiable(values) => {
                    self.models.push(
                        query
                            .inputs
                            .iter()
                            .map(|input| self.terms.as_var(input.term))
                            .zip(values)
                            .collect(),
                    );
                }
            }
        }
        false
    }
}
