//! Finds one pair of states that describes all the edges into a block.
//!
//! Sites on which the edges agree keep their term. The output's other sites are numbered: those
//! that agree with each other on every edge share a new variable. Each site of the input then looks
//! for a site of the output that refines it on every edge, and becomes a weaker copy of that one: the
//! same bits, defined no more often. So the two are related by value, and whatever is computed from
//! them is again one term.
//!
//! This is sound because on each edge there is a value for every new variable that makes the joined
//! states equal to the edge's, up to the input's undefined bits. A term is kept only if it
//! [predates](Terms::predates) the block, so no variable is ever seen with two values.
//!
//! At a loop header the first join sees only the way in, and later ones the back edges too. What
//! failed is remembered in [`Lessons`], so that entering the loop again does not start over. Only a
//! join that saw every edge and changed nothing ends the loop's analysis.

mod bounds;
mod links;

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::goals::Goals;
use super::state::{Part, Site, State};
use super::term::{Term, Terms, Var};
use super::value::Value;
use super::{Setting, Side, States};
use crate::program::{Label, Loc};
use crate::semantics::{Domain, Width};

/// One term for each edge.
type Signature = SmallVec<[Term; 4]>;

/// What earlier joins at one loop header found out.
#[derive(Default)]
pub(super) struct Lessons {
    /// For each side, the sites that were joined, with their own variables.
    numbered: [FxHashMap<Site, Value>; 2],
    /// For a site of the input, the sites of the output that refined it.
    links: FxHashMap<Site, SmallVec<[Site; 2]>>,
    broken_links: FxHashSet<(Site, Site)>,
    /// The sites that were not within the lanes proposed for them.
    unbounded: FxHashSet<(Side, Site)>,
}

/// A site with its value on each edge, and after the join.
struct Row {
    site: Site,
    /// The lanes in which the row counts.
    lanes: Term,
    values: SmallVec<[Value; 2]>,
    /// The result of numbering, before links and bounds.
    own: Value,
    joined: Value,
}

impl Row {
    /// The bits on each edge that defines any.
    fn bits(&self) -> Signature {
        self.values
            .iter()
            .map(|value| {
                if value.is_undefined() {
                    Term::NONE
                } else {
                    value.bits
                }
            })
            .collect()
    }

    fn is_untouched(&self) -> bool {
        self.values.iter().all(|&value| value == self.joined)
    }
}

/// `other_lanes` are those that are no sites of their own.
fn part_of(terms: &mut Terms, dword: Value, part: Part, other_lanes: Term) -> Value {
    match part {
        Part::Whole if other_lanes == Term::TRUE => dword,
        Part::Whole if other_lanes == Term::FALSE => Value::UNDEFINED,
        Part::Whole => {
            let rest = terms.view(other_lanes, dword);
            Value {
                defined: terms.within(other_lanes, rest.defined),
                ..rest
            }
        }
        Part::Unit(low) => terms.slice(dword, low, 16),
        Part::Lane(lane) => {
            let lane = terms.constant(32, lane.into());
            terms.read_lane(dword, lane)
        }
    }
}

pub(super) struct Join<'a, 'g> {
    pub(super) goals: &'a mut Goals<'g>,
    pub(super) setting: &'a Setting<'a>,
    pub(super) block: Label,
    /// A forward edge comes first.
    pub(super) edges: &'a [&'a States],
    /// No edge is left out.
    pub(super) is_complete: bool,
    pub(super) lessons: &'a mut Lessons,
    /// For a term that the output wrote, the lanes in which it was defined.
    pub(super) produced: &'a FxHashMap<Term, Term>,
}

/// Variables by what a site had before and what it has on each edge.
type Classes = FxHashMap<(Term, Signature), Term>;

impl Join<'_, '_> {
    pub(super) fn run(mut self) -> States {
        let [input_locs, output_locs] = self.locations();
        let (mut inputs, mut outputs) = (
            self.rows(Side::Input, &input_locs),
            self.rows(Side::Output, &output_locs),
        );
        let mut definedness = Classes::default();
        self.number(Side::Output, &mut outputs, &mut definedness);
        self.bound_masks(&mut outputs);
        self.bound_scc(&mut outputs);
        self.keep_inactive_lanes(&mut outputs);
        self.number(Side::Input, &mut inputs, &mut definedness);
        let rivals = self.link(&mut inputs, &outputs);
        self.reconcile(&rivals, &mut inputs, &mut outputs);
        let mut states = self.edges[0].clone();
        for (side, rows) in [(Side::Input, &inputs), (Side::Output, &outputs)] {
            for rows in rows
                .chunk_by(|a, b| a.site.loc == b.site.loc)
                .filter(|rows| !rows.iter().all(Row::is_untouched))
            {
                self.store(&mut states[side], rows);
                self.lessons.numbered[side].extend(rows.iter().map(|row| (row.site, row.own)));
            }
        }
        states
    }

    fn terms(&mut self) -> &mut Terms {
        &mut self.goals.terms
    }

    /// The live locations on which the edges may differ. A physical register counts on both sides,
    /// since the output may use lanes that the input leaves alone but does not need.
    fn locations(&self) -> [Vec<Loc>; 2] {
        let mut locs = [Side::Input, Side::Output].map(|side| {
            let mut locs: Vec<Loc> = self.lessons.numbered[side]
                .keys()
                .map(|site| site.loc)
                .collect();
            self.edges[1..]
                .iter()
                .for_each(|edge| self.edges[0][side].differences(&edge[side], &mut locs));
            locs.retain(|&loc| self.setting.lifetimes[side].is_live(loc, self.block));
            locs
        });
        let physical: Vec<Loc> = locs
            .iter()
            .flatten()
            .copied()
            .filter(|loc| loc.physical().is_some())
            .collect();
        for locs in &mut locs {
            locs.extend(&physical);
            locs.sort_unstable();
            locs.dedup();
        }
        locs
    }

    fn rows(&mut self, side: Side, locs: &[Loc]) -> Vec<Row> {
        let terms = &mut self.goals.terms;
        let known_lanes: BTreeSet<Site> = self.lessons.numbered[side]
            .keys()
            .copied()
            .filter(|site| matches!(site.part, Part::Lane(_)))
            .collect();
        let mut rows = Vec::with_capacity(locs.len());
        for &loc in locs {
            let dwords: SmallVec<[Value; 2]> = self
                .edges
                .iter()
                .map(|edge| self.setting.value(terms, &edge[side], loc))
                .collect();
            // Both sides split a physical register alike, so that namesakes can be linked.
            let sides = [Side::Input, Side::Output]
                .into_iter()
                .filter(|&other| other == side || loc.physical().is_some());
            let written = sides.flat_map(|side| {
                self.edges
                    .iter()
                    .filter_map(move |edge| edge[side].get(loc))
            });
            let mut lanes = written
                .flat_map(|dword| [dword.bits, dword.defined])
                .fold(0, |lanes, term| lanes | terms.written_lanes(term));
            for site in known_lanes
                .range(
                    Site {
                        loc,
                        part: Part::Whole,
                    }..,
                )
                .take_while(|site| site.loc == loc)
            {
                if let Part::Lane(lane) = site.part {
                    lanes |= 1 << lane;
                }
            }
            let whole: &[Part] = if self.setting.joins_units {
                &[Part::Unit(0), Part::Unit(16)]
            } else {
                &[Part::Whole]
            };
            let other_lanes = terms.in_lanes(!lanes);
            let lanes = (0..64 - lanes.leading_zeros() as u8)
                .filter(|lane| lanes >> lane & 1 == 1)
                .map(Part::Lane);
            for part in whole.iter().copied().chain(lanes) {
                let part_of = |&dword| part_of(terms, dword, part, other_lanes);
                let values: SmallVec<[Value; 2]> = dwords.iter().map(part_of).collect();
                rows.push(Row {
                    site: Site { loc, part },
                    lanes: if matches!(part, Part::Lane(_)) {
                        Term::TRUE
                    } else {
                        other_lanes
                    },
                    own: values[0],
                    joined: values[0],
                    values,
                });
            }
        }
        rows
    }

    fn number(&mut self, side: Side, rows: &mut [Row], definedness: &mut Classes) {
        let (mut classes, mut signatures) = (Classes::default(), Vec::new());
        for row in rows {
            let before = self.lessons.numbered[side]
                .get(&row.site)
                .copied()
                .unwrap_or(Value::UNDEFINED);
            // The term that such a row kept comes from the loop's body, which has to run again to tell it.
            if row.values.iter().all(|value| value.is_undefined())
                && self.goals.terms.predates(before.bits, self.block)
            {
                self.lessons.numbered[side].remove(&row.site);
                continue;
            }
            let width = self.goals.terms.width(row.values[0].bits);
            let var = Var::Value {
                block: self.block,
                side,
                site: row.site,
            };
            let block = self.block;
            // A term from the back edge alone may be built on the one kept before, and would grow for ever.
            let may_keep = |terms: &Terms, bits| {
                let grows =
                    row.values[0].is_undefined() && !before.is_undefined() && bits != before.bits;
                terms.predates(before.bits, block) && !grows
            };
            let bits = match self
                .common_bits(side, row)
                .filter(|&bits| may_keep(&self.goals.terms, bits))
            {
                Some(bits) => bits,
                None => {
                    let signature = self.signature(side, row, &mut signatures);
                    self.class(&mut classes, before.bits, signature, var, width)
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
        if !self.setting.thorough || side == Side::Input || earlier.contains(&own) {
            return own;
        }
        let goals = &mut *self.goals;
        let mut all_pairs = |other: &Signature, test: fn(&mut Goals, Value, Value) -> bool| {
            own.iter().zip(other).all(|(&a, &b)| {
                a == b
                    || (a != Term::NONE
                        && b != Term::NONE
                        && goals.terms.width(a) == goals.terms.width(b)
                        && test(goals, Value::defined(a), Value::defined(b)))
            })
        };
        let is_equal = |other: &&Signature| {
            all_pairs(other, |goals, a, b| {
                goals.terms.is_varying(a.bits) == goals.terms.is_varying(b.bits)
                    && goals.samples.agree(&goals.terms, a, b)
            }) && all_pairs(other, |goals, a, b| goals.refines(Term::TRUE, a, b, true))
        };
        if let Some(equal) = earlier.iter().find(is_equal) {
            return equal.clone();
        }
        earlier.push(own.clone());
        own
    }

    /// A term from before the block that the row equals on every edge, where it is defined.
    fn common_bits(&mut self, side: Side, row: &Row) -> Option<Term> {
        let mut defined = row.values.iter().filter(|value| !value.is_undefined());
        let Some(first) = defined.next() else {
            return Some(row.values[0].bits);
        };
        let may_reason = self.setting.thorough && side == Side::Output;
        let agrees = |value: &Value| {
            value.bits == first.bits
                || (may_reason
                    && self
                        .goals
                        .refines(Term::TRUE, *value, Value::defined(first.bits), true))
        };
        (defined.all(agrees) && self.goals.terms.predates(first.bits, self.block))
            .then_some(first.bits)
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
        let before = if terms.predates(before, self.block) {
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
            .or_insert_with(|| terms.var(name, width, varying))
    }

    fn number_defined(
        &mut self,
        side: Side,
        row: &Row,
        before: Term,
        classes: &mut Classes,
    ) -> Term {
        let (block, width) = (self.block, self.goals.terms.width(row.values[0].bits));
        // Without the rules, a lane that is always defined does not look it.
        if !self.goals.terms.simplifies() && self.goals.terms.predates(before, block) {
            let is_defined = |value: &Value| {
                self.goals
                    .refines(Term::TRUE, Value::defined(value.bits), *value, true)
            };
            if row.values.iter().all(is_defined) {
                return Term::TRUE;
            }
        }
        let mut number = |join: &mut Self, before, signature: Signature, high, width| {
            if signature.iter().all(|&defined| defined == signature[0])
                && join.goals.terms.predates(before, block)
            {
                return signature[0];
            }
            join.class(
                classes,
                before,
                signature,
                Var::Defined {
                    block,
                    side,
                    site: row.site,
                    high,
                },
                width,
            )
        };
        let all = row.values.iter().map(|value| value.defined).chain([before]);
        if let Some(mut units) = all
            .map(|defined| self.goals.terms.by_units(defined))
            .collect::<Option<SmallVec<[[Term; 2]; 4]>>>()
        {
            let before = units.pop().expect("it was put last");
            let units = [0, 1].map(|unit| {
                number(
                    self,
                    before[unit],
                    units.iter().map(|units| units[unit]).collect(),
                    unit == 1,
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
        let mask = number(self, before, signature, false, width);
        self.terms().narrow(mask)
    }

    /// Puts the rows of one location together.
    fn store(&mut self, state: &mut State, rows: &[Row]) {
        let terms = self.terms();
        let mut dword = rows[0].joined;
        for row in &rows[1..] {
            dword = match row.site.part {
                Part::Whole | Part::Unit(_) => terms.splice(row.joined, dword),
                Part::Lane(lane) => {
                    let lane = terms.constant(32, lane.into());
                    terms.write_lane(lane, row.joined, dword)
                }
            };
        }
        state.set(rows[0].site.loc, dword);
    }
}
