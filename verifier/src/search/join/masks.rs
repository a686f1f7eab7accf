//! Writes what is known of a scalar's new variable into its term, so that logic can use it later.

use super::links::Extent;
use super::{Join, Part, Row};
use crate::kernel::{Half, Node, Term, Terms, Value, Var};
use crate::program::{Loc, Side};
use crate::semantics::{BinaryOp, Domain, UnaryOp};

/// How deep in a term's logic a sign of a lane mask is looked for.
const MASK_DEPTH: u32 = 6;

/// The lanes that a term's bits stand for, if it is logic on EXEC or on a comparison's result.
fn mask_half(terms: &Terms, term: Term, depth: u32) -> Option<Half> {
    let inner = |arg| mask_half(terms, arg, depth.checked_sub(1)?);
    match terms.node(term) {
        Node::Ballot(_) => Some(Half::Both),
        Node::Var(_) => (terms.as_var(term) == Some(Var::EntryExec)).then_some(Half::Both),
        Node::Extract(whole, 0 | 32) if terms.width(term) == 32 => {
            inner(whole).map(|_| terms.half_of(term))
        }
        Node::Concat(_, low) if terms.width(low) == 32 => inner(low).map(|_| Half::Both),
        Node::Unary(UnaryOp::Not, a) => inner(a),
        Node::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor, a, b)
        | Node::Select(_, a, b) => inner(a).or_else(|| inner(b)),
        _ => None,
    }
}

impl Join<'_, '_> {
    /// A lane mask that stays within the lanes that were active on leaving the dominator is written so. One that holds
    /// just those that have left since is written as that, so EXEC is the old term again once they come back.
    pub(super) fn bound_masks(&mut self, inputs: &mut [Row], outputs: &mut [Row]) {
        for (side, rows) in [(Side::Input, inputs), (Side::Output, outputs)] {
            let mut masks = Vec::new();
            for (position, row) in rows.iter_mut().enumerate() {
                let terms = &self.goals.terms;
                let is_new = !terms.predates(row.own.bits, self.cut)
                    && !terms.is_varying(row.own.bits)
                    && terms.width(row.own.bits) == 32;
                let known = self.memo.halves.get(&(side, row.site)).copied();
                let known = known.or_else(|| {
                    row.values
                        .iter()
                        .filter(|_| is_new)
                        .find_map(|value| mask_half(terms, value.bits, MASK_DEPTH))
                });
                let Some(half) =
                    known.filter(|_| is_new && !self.memo.unbounded.contains(&(side, row.site)))
                else {
                    continue;
                };
                let bound = self.half(self.outer, half);
                if self.relates(row, half, |_, _| bound, false) {
                    row.joined.bits = self.terms().and(row.own.bits, bound);
                    masks.push((position, half));
                    self.memo.halves.insert((side, row.site), half);
                } else {
                    self.memo.unbounded.insert((side, row.site));
                }
            }
            if side == Side::Output {
                self.find_complements(rows, &masks);
            }
        }
    }

    /// The lanes that a dword of the output stands for, if it is part of a lane mask.
    fn half_of(&self, loc: Loc) -> Option<Half> {
        let locations = &self.setting.pair.output.locations;
        let whole = locations
            .whole(loc)
            .filter(|whole| whole.units() == locations.exec().units())?;
        (!locations.is_vector(loc)).then_some(match (whole.units(), loc == whole.loc()) {
            (2, _) => Half::Both,
            (_, true) => Half::Low,
            (_, false) => Half::High,
        })
    }

    /// A mask that stands for a `vreg_1` is like a vector. The lanes that were active on leaving the dominator are
    /// defined if they are on every edge, and the others keep their old bits if no edge has changed them.
    pub(super) fn split_masks(&mut self, rows: &mut [Row]) {
        let inside = self.lanes_of(self.outer);
        for row in rows {
            let is_scalar = !self.context.is_vector(Side::Output, row.site.loc);
            let Some(half) = (is_scalar && !row.is_untouched())
                .then(|| self.half_of(row.site.loc))
                .flatten()
            else {
                continue;
            };
            let (bound, terms) = (self.half(self.outer, half), &mut self.goals.terms);
            let (lanes, outside) = (terms.in_half(half), terms.not(inside));
            let [inside, outside] = [inside, outside].map(|part| terms.and(lanes, part));
            let own_bit = |value: &Value| {
                let defined = terms.widen(value.defined, 32);
                [value.bits, defined].map(|mask| terms.lane_bit(mask, half))
            };
            let bits: Vec<[Term; 2]> = row.values.iter().map(own_bit).collect();
            let mut defined = terms.widen(row.joined.defined, 32);
            let key = (row.site, Extent::All);
            if !self.memo.partly_defined.contains(&key)
                && bits.iter().all(|bit| terms.implies(inside, bit[1]))
            {
                defined = terms.or(defined, bound);
            } else {
                self.memo.partly_defined.insert(key);
            }
            let (old, given) = (row.values[0], terms.and(outside, bits[0][1]));
            let is_kept = |&[bit, defined]: &[Term; 2]| {
                let same = terms.eq(bit, bits[0][0]);
                let same = terms.and(same, defined);
                terms.implies(given, same)
            };
            if !self.memo.not_kept.contains(&(Side::Output, row.site)) && bits.iter().all(is_kept) {
                let (others, old_defined) = (terms.not(bound), terms.widen(old.defined, 32));
                [row.joined.bits, defined] = [(row.joined.bits, old.bits), (defined, old_defined)]
                    .map(|(new, old)| {
                        let (new, old) = (terms.and(new, bound), terms.and(old, others));
                        terms.or(new, old)
                    });
            } else {
                self.memo.not_kept.insert((Side::Output, row.site));
            }
            if row.joined.defined != Term::TRUE {
                row.joined.defined = terms.narrow(defined);
            }
        }
    }

    fn find_complements(&mut self, rows: &mut [Row], masks: &[(usize, Half)]) {
        let exec = self.setting.pair.output.locations.exec();
        for &(position, half) in masks {
            let loc = exec.dword((half == Half::High).into()).loc();
            let Some(own) = rows
                .iter()
                .position(|row| row.site.loc == loc && row.site.part == Part::Inside)
            else {
                continue;
            };
            let bound = self.half(self.outer, half);
            let left = |join: &mut Self, active| {
                let inactive = join.terms().not(active);
                join.terms().and(bound, inactive)
            };
            let (row, exec) = (&rows[position], &rows[own]);
            if !self.memo.not_complements.contains(&row.site)
                && self.relates(
                    row,
                    half,
                    |join, edge| left(join, exec.values[edge].bits),
                    true,
                )
            {
                rows[position].joined.bits = left(self, exec.joined.bits);
            } else {
                self.memo.not_complements.insert(row.site);
            }
        }
    }

    fn half(&mut self, mask: Term, half: Half) -> Term {
        self.terms()
            .extract(mask, if half == Half::High { 32 } else { 0 }, 32)
    }

    /// Whether on each edge the row's lanes are among those of `other`, or with `is_exact` the same.
    fn relates(
        &mut self,
        row: &Row,
        half: Half,
        mut other: impl FnMut(&mut Self, usize) -> Term,
        is_exact: bool,
    ) -> bool {
        let edges = row.bits().into_iter().enumerate();
        edges
            .filter(|&(_, bits)| bits != Term::NONE)
            .all(|(edge, bits)| {
                let other = other(self, edge);
                let terms = self.terms();
                let lanes = terms.in_half(half);
                let [ours, theirs] = [bits, other].map(|mask| {
                    let bit = terms.lane_bit(mask, half);
                    terms.and(lanes, bit)
                });
                terms.implies(ours, theirs) && (!is_exact || terms.implies(theirs, ours))
            })
    }

    /// A lane that only carried a scalar while it was active still has its old value if it was not.
    pub(super) fn keep_outside_lanes(&mut self, side: Side, rows: &mut [Row]) {
        let inside = self.lanes_of(self.outer);
        for row in rows.iter_mut().filter(|row| !row.is_untouched()) {
            let Part::Lane(lane) = row.site.part else {
                continue;
            };
            let lane = self.terms().constant(32, lane.into());
            let inside = self.terms().at(inside, lane);
            let (outside, first) = (self.terms().not(inside), row.values[0]);
            // Both ways, since a row of the input may take on this one's definedness.
            let is_kept = |&value: &Value| {
                [[first, value], [value, first]]
                    .into_iter()
                    .all(|[a, b]| self.goals.refines(outside, a, b, false))
            };
            if !first.is_undefined()
                && !self.memo.not_kept.contains(&(side, row.site))
                && row.values.iter().all(is_kept)
            {
                let terms = self.terms();
                row.joined = Value {
                    bits: terms.select(inside, row.joined.bits, first.bits),
                    defined: terms.choose_defined(inside, row.joined.defined, first.defined, 32),
                };
            } else if !first.is_undefined() {
                self.memo.not_kept.insert((side, row.site));
            }
        }
    }

    /// SCC is 0 or 1, and so is a copy of it in an SGPR.
    pub(super) fn bound_scc(&mut self, rows: &mut [Row]) {
        let (terms, scc) = (
            &mut self.goals.terms,
            self.setting.pair.output.locations.scc().loc(),
        );
        let found = rows
            .iter()
            .find(|row| row.site.loc == scc && row.site.part == Part::Inside);
        let Some(old) = found
            .map(|row| row.own.bits)
            .filter(|&bits| !terms.predates(bits, self.cut))
        else {
            return;
        };
        let new = terms.lowest_bit(Value::defined(old)).bits;
        for row in rows.iter_mut().filter(|row| row.own.bits == old) {
            row.joined.bits = new;
        }
    }
}
