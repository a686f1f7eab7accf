//! Gives variables to the sites on which the edges disagree. Sites that agree with each other share one.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Join, Part, Row, Signature, Site};
use crate::kernel::{Goals, Term, Value, Var};
use crate::program::Side;
use crate::semantics::{Domain, Width};

/// Variables by what a site had before and what it has on each edge.
pub(super) type Classes = FxHashMap<(Term, Signature), Term>;

impl Join<'_, '_> {
    /// `piece` is 0 for the site's bits, 1 for their definedness and 2 for that of the high unit alone.
    fn name(&self, side: Side, site: Site, piece: u64) -> Var {
        let part = match site.part {
            Part::Lane(lane) => lane,
            Part::Unit(low) => 64 + low,
            Part::Inside => 128,
            Part::Outside => 129,
            Part::Bits => 130,
        };
        let name = u64::from(site.loc.0) << 16 | u64::from(part) << 8 | piece << 1 | side as u64;
        Var::Fresh {
            cut: self.cut,
            name,
            is_definedness: piece != 0,
        }
    }

    pub(super) fn number(&mut self, side: Side, rows: &mut [Row], definedness: &mut Classes) {
        let (mut classes, mut signatures) = (Classes::default(), Vec::new());
        for row in rows {
            let before = self.memo.numbered[side]
                .get(&row.site)
                .copied()
                .unwrap_or(Value::UNDEFINED);
            let was_kept = self.goals.terms.predates(before.bits, self.cut);
            // The term that such a row kept comes from the loop's body, which has to run again to tell it.
            if row.values.iter().all(|value| value.is_undefined()) && was_kept {
                self.memo.numbered[side].remove(&row.site);
                row.joined = self
                    .goals
                    .terms
                    .undefined(self.goals.terms.width(row.own.bits));
                continue;
            }
            // A term from the back edge alone may be built on the one kept before, and would grow for ever.
            let grows = |bits| {
                row.values[0].is_undefined() && !before.is_undefined() && bits != before.bits
            };
            let bits = match self
                .common_bits(side, row)
                .filter(|&bits| was_kept && !grows(bits))
            {
                Some(bits) => bits,
                None => {
                    let signature = self.signature(side, row, &mut signatures);
                    let (name, width) = (
                        self.name(side, row.site, 0),
                        self.goals.terms.width(row.own.bits),
                    );
                    self.class(&mut classes, before.bits, signature, name, width)
                }
            };
            row.own = Value {
                bits,
                defined: self.number_defined(side, row, before.defined, definedness),
            };
            row.joined = row.own;
        }
    }

    /// The row's bits on each edge. In a thorough proof, those of an earlier row if Z3 finds them equal.
    fn signature(&mut self, side: Side, row: &Row, earlier: &mut Vec<Signature>) -> Signature {
        let own = row.bits();
        if !self.setting.effort.is_thorough() || side == Side::Input || earlier.contains(&own) {
            return own;
        }
        let goals = &mut *self.goals;
        let mut all_pairs = |other: &Signature, test: &dyn Fn(&mut Goals, Value, Value) -> bool| {
            own.iter().zip(other).all(|(&a, &b)| {
                a == b
                    || (a != Term::NONE
                        && b != Term::NONE
                        && goals.terms.width(a) == goals.terms.width(b)
                        && test(goals, Value::defined(a), Value::defined(b)))
            })
        };
        let is_equal = |other: &&Signature| {
            all_pairs(other, &|goals, a, b| {
                goals.terms.is_varying(a.bits) == goals.terms.is_varying(b.bits)
                    && goals.samples.agree(&goals.terms, row.lanes, a, b)
            }) && all_pairs(other, &|goals, a, b| goals.refines(row.lanes, a, b, true))
        };
        if let Some(equal) = earlier.iter().find(is_equal) {
            return equal.clone();
        }
        earlier.push(own.clone());
        own
    }

    /// A term from before the cut point that the row equals on every edge, where it is defined.
    fn common_bits(&mut self, side: Side, row: &Row) -> Option<Term> {
        let mut defined = row.values.iter().filter(|value| !value.is_undefined());
        let Some(first) = defined.next() else {
            return Some(row.values[0].bits);
        };
        let may_solve = self.setting.effort.is_thorough() && side == Side::Output;
        let is_old = self.goals.terms.predates(first.bits, self.cut);
        let agrees = |value: &Value| {
            value.bits == first.bits
                || self
                    .goals
                    .refines(row.lanes, *value, Value::defined(first.bits), may_solve)
        };
        (is_old && defined.all(agrees)).then_some(first.bits)
    }

    /// The variable of the sites that had `before` and have `signature`. The first of them names it.
    fn class(
        &mut self,
        classes: &mut Classes,
        before: Term,
        signature: Signature,
        name: Var,
        width: Width,
    ) -> Term {
        let terms = &mut self.goals.terms;
        let before = if terms.predates(before, self.cut) {
            Term::NONE
        } else {
            before
        };
        let varying = signature
            .iter()
            .chain([&before])
            .any(|&term| term != Term::NONE && terms.is_varying(term));
        *classes
            .entry((before, signature))
            .or_insert_with_key(|(_, signature)| {
                let var = terms.var(name, width, varying);
                let edges = self
                    .arrivals
                    .iter_mut()
                    .zip(signature)
                    .filter(|(_, value)| **value != Term::NONE);
                edges.for_each(|(arrival, &value)| arrival.witness.push((var, value)));
                var
            })
    }

    fn number_defined(
        &mut self,
        side: Side,
        row: &Row,
        before: Term,
        classes: &mut Classes,
    ) -> Term {
        let (cut, width) = (self.cut, self.goals.terms.width(row.values[0].bits));
        // Without the rules, a lane that is always defined does not look it.
        if !self.goals.terms.simplifies() && self.goals.terms.predates(before, cut) {
            let is_defined = |value: &Value| {
                self.goals
                    .refines(row.lanes, Value::defined(value.bits), *value, true)
            };
            if row.values.iter().all(is_defined) {
                return Term::TRUE;
            }
        }
        let mut number = |join: &mut Self, before, signature: Signature, piece, width| {
            let is_old = |term| join.goals.terms.predates(term, cut);
            if signature.iter().all(|&defined| defined == signature[0])
                && is_old(before)
                && is_old(signature[0])
            {
                return signature[0];
            }
            join.class(
                classes,
                before,
                signature,
                join.name(side, row.site, piece),
                width,
            )
        };
        let all = row.values.iter().map(|value| value.defined).chain([before]);
        let units: Option<SmallVec<[[Term; 2]; 4]>> = all
            .map(|defined| self.goals.terms.by_units(defined))
            .collect();
        if let Some(mut units) = units {
            let before = units.pop().expect("it was put last");
            let units = [0, 1].map(|unit| {
                number(
                    self,
                    before[unit],
                    units.iter().map(|units| units[unit]).collect(),
                    1 + unit as u64,
                    1,
                )
            });
            return self.terms().of_units(units);
        }
        let signature = row
            .values
            .iter()
            .map(|value| self.goals.terms.widen(value.defined, width))
            .collect();
        let mask = number(self, before, signature, 1, width);
        self.terms().narrow(mask)
    }
}
