//! Writes what is known of a new variable into its term, so that logic can use it later.
//!
//! Each rewrite is checked on every edge. With the variable's value on that edge, the new term equals
//! the variable, so the join's argument for soundness is not touched.

use rustc_hash::FxHashMap;

use super::{Join, Row, part_of};
use crate::prover::Side;
use crate::prover::execute::lowest_bit;
use crate::prover::state::{Part, State};
use crate::prover::term::{Half, Term};
use crate::prover::value::Value;
use crate::semantics::Domain;

impl Join<'_, '_> {
    /// A lane mask that stays within the lanes that were active on the way in is written so. Then
    /// logic can tell that a value written before a loop is defined in the lanes that run it.
    pub(super) fn bound_masks(&mut self, rows: &mut [Row]) {
        let terms = &mut self.goals.terms;
        let exec = self.setting.exec(terms, &self.edges[0][Side::Output]).bits;
        let mut bounded = FxHashMap::<Term, Term>::default();
        for row in rows.iter().filter(|row| row.site.part == Part::Whole) {
            let Some(&half) = self.setting.lane_masks.get(&row.site.loc) else {
                continue;
            };
            let is_candidate =
                !terms.predates(row.own.bits, self.block) && !terms.is_varying(row.own.bits);
            if !is_candidate
                || bounded.contains_key(&row.own.bits)
                || self.lessons.unbounded.contains(&(Side::Output, row.site))
            {
                continue;
            }
            let bound = terms.extract(exec, if half == Half::High { 32 } else { 0 }, 32);
            let (lanes, allowed) = (terms.in_half(half), terms.lane_bit(bound, half));
            let is_within = row
                .bits()
                .into_iter()
                .filter(|&bits| bits != Term::NONE)
                .all(|bits| {
                    let bit = terms.lane_bit(bits, half);
                    let set = terms.and(lanes, bit);
                    terms.implies(set, allowed)
                });
            if is_within {
                bounded.insert(row.own.bits, terms.and(row.own.bits, bound));
            } else {
                self.lessons.unbounded.insert((Side::Output, row.site));
            }
        }
        for row in rows {
            row.joined.bits = bounded.get(&row.own.bits).copied().unwrap_or(row.own.bits);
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
            .find(|row| row.site.loc == scc && row.site.part == Part::Whole);
        let Some(old) = found
            .map(|row| row.own.bits)
            .filter(|&bits| !terms.predates(bits, self.block))
        else {
            return;
        };
        let new = lowest_bit(terms, Value::defined(old)).bits;
        for row in rows.iter_mut().filter(|row| row.own.bits == old) {
            row.joined.bits = new;
        }
    }

    /// A register that must return with its entry value in the inactive lanes mostly has it all along,
    /// and no site of the input says so.
    pub(super) fn keep_inactive_lanes(&mut self, rows: &mut [Row]) {
        let entry = State::default();
        for row in rows {
            let key = (Side::Output, row.site);
            if !self.setting.restored_vectors.contains(&row.site.loc)
                || self.lessons.unbounded.contains(&key)
                || self.goals.terms.predates(row.own.bits, self.block)
            {
                continue;
            }
            let terms = &mut self.goals.terms;
            let exec = self.setting.exec(terms, &entry).bits;
            let mut active = terms.lane_bit(exec, Half::Both);
            if let Part::Lane(lane) = row.site.part {
                let lane = terms.constant(32, lane.into());
                active = terms.at(active, lane);
            }
            let inactive = terms.not(active);
            let given = terms.both(inactive, row.lanes);
            let first = self.setting.value(terms, &entry, row.site.loc);
            let first = part_of(terms, first, row.site.part, Term::TRUE);
            let is_kept = |&value: &Value| self.goals.refines(given, first, value, false);
            if row.values.iter().all(is_kept) {
                row.joined = self.terms().write_lanes(given, first, row.joined);
            } else {
                self.lessons.unbounded.insert(key);
            }
        }
    }
}
