//! Finds one description for all the edges into a cut point, with a witness for each edge.
//!
//! Sites on which the edges agree keep their term. The output's other sites are numbered: those
//! that agree with each other on every edge share a new variable. Each site of the input then looks
//! for a site of the output that refines it on every edge, and takes that one's bits. So the two are
//! related by value, and whatever is computed from them is again one term.
//!
//! The lanes that were active on leaving the dominator are joined apart from the others, which the code
//! since then has mostly left alone. That is what lets different lanes of one register hold different things.
//!
//! At a loop header the first join sees only the way in, and later ones the back edges too. What
//! failed is kept in a [`Memo`], so that entering the loop again does not start over. Only a
//! join that saw every edge and changed nothing ends the loop's analysis.

mod links;
mod masks;
mod numbering;

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::attempt::Setting;
use crate::kernel::{Context, CutId, Goals, Half, Node, Run, State, Term, Terms, Value};
use crate::program::{Loc, Place, Side, Spaces};
use crate::semantics::{BinaryOp, Domain};

/// One term for each edge.
type Signature = SmallVec<[Term; 4]>;

/// A location, or the part of one that a join relates to others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Site {
    loc: Loc,
    part: Part,
}

/// In the order in which they are laid over each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Part {
    /// The lanes of a vector that were not active on leaving the dominator.
    Outside,
    /// The others, or a scalar.
    Inside,
    /// Instead of those, where their halves go their own ways: the 16-bit unit that starts at this bit.
    Unit(u8),
    /// One lane of a vector dword, which holds a scalar. The other parts do not cover it.
    Lane(u8),
    /// Each lane's bit of the lane mask that starts here, which may stand for a `vreg_1`.
    Bits,
}

/// What earlier joins at one loop header found out.
#[derive(Default)]
pub(super) struct Memo {
    /// For each side, the sites that were joined, with their own variables.
    numbered: [FxHashMap<Site, Value>; 2],
    /// For each side, the locations that the loop writes and nothing reads.
    omitted: [FxHashSet<Loc>; 2],
    /// For a site of the input, the sites of the output that refined it.
    links: FxHashMap<Site, SmallVec<[Site; 2]>>,
    broken_links: FxHashSet<(Site, Site, links::Extent)>,
    /// The sites that were not within the lanes proposed for them.
    unbounded: FxHashSet<(Side, Site)>,
    /// The sites that were, with the lanes that their bits stand for.
    halves: FxHashMap<(Side, Site), Half>,
    /// The masks that were not the lanes that have left the loop.
    not_complements: FxHashSet<Site>,
    /// The sites that were not defined in all of some lanes.
    partly_defined: FxHashSet<(Site, links::Extent)>,
    /// The lanes that changed although they were not active.
    not_kept: FxHashSet<(Side, Site)>,
    /// The spaces of memory that the loop changes.
    pub(super) changed_spaces: [bool; Spaces::COUNT],
    /// The masks that may be zero.
    pub(super) may_be_empty: FxHashSet<Place>,
}

/// An edge into the cut point.
pub(super) struct Arrival {
    pub(super) from: CutId,
    pub(super) run: Rc<Run>,
    /// What holds on the edge.
    pub(super) given: Term,
    pub(super) witness: Vec<(Term, Term)>,
}

/// A site with its value on each edge, and after the join.
#[derive(Clone)]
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
        let bits = |value: &Value| {
            if value.is_undefined() {
                Term::NONE
            } else {
                value.bits
            }
        };
        self.values.iter().map(bits).collect()
    }

    fn is_untouched(&self) -> bool {
        self.values.iter().all(|&value| value == self.joined)
    }
}

fn part_of(terms: &mut Terms, dword: Value, part: Part, lanes: Term) -> Value {
    if let Part::Lane(lane) = part {
        let lane = terms.constant(32, lane.into());
        return terms.read_lane(dword, lane);
    }
    let mut value = match part {
        _ if lanes == Term::FALSE => Value::UNDEFINED,
        // A shallow view is the same again after the part is put back.
        Part::Outside => Value {
            bits: terms.within(lanes, dword.bits),
            defined: terms.view_defined(lanes, dword.defined),
        },
        _ => terms.view(lanes, dword),
    };
    if let Part::Unit(low) = part {
        value = terms.slice(value, low, 16);
    }
    value
}

pub(super) struct Join<'a, 'g> {
    pub(super) goals: &'a mut Goals<'g>,
    pub(super) context: &'a Context<'a>,
    pub(super) setting: &'a Setting<'a>,
    pub(super) cut: CutId,
    /// EXEC on leaving the dominator.
    pub(super) outer: Term,
    /// A forward edge comes first.
    pub(super) arrivals: &'a mut [Arrival],
    /// No edge is left out.
    pub(super) is_complete: bool,
    pub(super) memo: &'a mut Memo,
    /// For a term that the output held, the lanes in which it was defined.
    pub(super) produced: &'a FxHashMap<Term, Term>,
}

impl Join<'_, '_> {
    pub(super) fn run(mut self) -> [State; 2] {
        for arrival in &mut *self.arrivals {
            arrival.given = self.goals.with_instances(arrival.given);
        }
        let mut states = self.arrivals[0].run.ends().clone();
        let locs = self.locations(&mut states);
        let [mut inputs, mut outputs] = Side::BOTH.map(|side| self.rows(side, &locs[side]));
        let mut definedness = numbering::Classes::default();
        self.number(Side::Output, &mut outputs, &mut definedness);
        self.number(Side::Input, &mut inputs, &mut definedness);
        self.bound_masks(&mut inputs, &mut outputs);
        let has_bits = inputs
            .iter()
            .any(|row| self.setting.pair.input.locations.is_bit(row.site.loc));
        if has_bits {
            self.split_masks(&mut outputs);
        }
        self.bound_scc(&mut outputs);
        self.keep_outside_lanes(Side::Input, &mut inputs);
        self.keep_outside_lanes(Side::Output, &mut outputs);
        let active = self.joined_active(&outputs);
        active
            .into_iter()
            .for_each(|active| self.bound_from_below(&mut outputs, active));
        let mut candidates = self.with_other_splits(&inputs, &outputs);
        if has_bits {
            candidates.extend(self.lane_bits(&outputs));
            candidates.sort_by_key(|row| row.site);
        }
        self.link(&mut inputs, &mut candidates, active);
        for row in &mut outputs {
            let position = candidates.binary_search_by_key(&row.site, |other| other.site);
            row.joined = candidates[position.expect("each row is a candidate")].joined;
        }

        for (side, rows) in [(Side::Input, &inputs), (Side::Output, &outputs)] {
            for rows in rows.chunk_by(|a, b| a.site.loc == b.site.loc) {
                let (loc, first) = (rows[0].site.loc, &self.arrivals[0].run.ends()[side]);
                // An edge on which the row has no lanes has the values of another.
                let is_same =
                    |edge: &Arrival| edge.run.ends()[side].written(loc) == first.written(loc);
                if rows.iter().all(Row::is_untouched) && self.arrivals.iter().all(is_same) {
                    continue;
                }
                states[side].set(loc, self.assemble(rows));
                self.memo.numbered[side].extend(rows.iter().map(|row| (row.site, row.own)));
            }
        }
        states
    }

    fn terms(&mut self) -> &mut Terms {
        &mut self.goals.terms
    }

    fn lanes_of(&mut self, mask: Term) -> Term {
        let bit = self.terms().lane_bit(mask, Half::Both);
        self.terms().canonical(bit)
    }

    /// The locations to join: those that may be read, and on which the edges may differ. Those that will not be read
    /// are omitted. A physical vector, or EXEC, counts on both sides, since the output may use lanes that the input leaves
    /// alone but does not need.
    fn locations(&mut self, states: &mut [State; 2]) -> [Vec<Loc>; 2] {
        let mut locs = Side::BOTH.map(|side| {
            let mut locs: Vec<Loc> = self.memo.numbered[side]
                .keys()
                .map(|site| site.loc)
                .collect();
            locs.extend(&self.memo.omitted[side]);
            for arrival in &self.arrivals[1..] {
                states[side].differences(&arrival.run.ends()[side], |loc| locs.push(loc));
            }
            let (program, lifetimes) = (
                self.setting.pair.program(side),
                &self.setting.lifetimes[side],
            );
            for loc in locs.extract_if(.., |loc| !lifetimes.may_be_read(program, *loc, self.cut)) {
                states[side].omit(loc);
                self.memo.omitted[side].insert(loc);
            }
            locs
        });
        // The output may hold different things in the lanes where such a value is undefined.
        if self.setting.effort.follows_copies() {
            let inside = self.lanes_of(self.outer);
            for &loc in &self.setting.lifetimes[Side::Input].live_ins[self.cut.index()] {
                let defined = states[Side::Input]
                    .written(loc)
                    .map(|value| self.goals.terms.view_defined(inside, value.defined));
                locs[Side::Input].extend(
                    defined
                        .filter(|&defined| defined != Term::TRUE && defined != Term::FALSE)
                        .map(|_| loc),
                );
            }
        }
        let physical: Vec<Loc> = locs
            .iter()
            .flatten()
            .copied()
            .filter(|loc| {
                loc.physical().is_some_and(|reg| reg.is_vector())
                    || self
                        .setting
                        .pair
                        .input
                        .locations
                        .exec()
                        .overlaps((*loc).into())
            })
            .collect();
        for locs in &mut locs {
            locs.extend(&physical);
            locs.sort_unstable();
            locs.dedup();
        }
        locs
    }

    fn rows(&mut self, side: Side, locs: &[Loc]) -> Vec<Row> {
        let inside = self.lanes_of(self.outer);
        let terms = &mut self.goals.terms;
        let mut known_lanes = FxHashMap::<Loc, u64>::default();
        for site in self.memo.numbered[side].keys() {
            if let Part::Lane(lane) = site.part {
                *known_lanes.entry(site.loc).or_default() |= 1 << lane;
            }
        }
        let mut rows = Vec::with_capacity(2 * locs.len());
        for &loc in locs {
            let ends = || self.arrivals.iter().map(|arrival| arrival.run.ends());
            let dwords: SmallVec<[Value; 2]> = ends()
                .map(|ends| self.context.value(terms, &ends[side], loc))
                .collect();
            // Both sides split a physical register alike, so that it can be linked with itself.
            let sides = Side::BOTH
                .into_iter()
                .filter(|&other| other == side || loc.physical().is_some());
            let written =
                sides.flat_map(|side| ends().filter_map(move |ends| ends[side].written(loc)));
            let singles = written.flat_map(|dword| [dword.bits, dword.defined]).fold(
                known_lanes.get(&loc).copied().unwrap_or(0),
                |lanes, term| lanes | terms.written_lanes(term),
            );

            let mut parts = SmallVec::<[(Part, Term); 4]>::new();
            let (mut lanes, mut whole) = (Term::TRUE, &[Part::Inside][..]);
            if self.context.is_vector(side, loc) {
                let (others, outside) = (terms.in_lanes(!singles), terms.not(inside));
                parts.push((Part::Outside, terms.both(others, outside)));
                lanes = terms.both(others, inside);
                let has_halves = |&dword: &Value| {
                    let value = terms.view(lanes, dword);
                    match terms.node(value.bits) {
                        Node::Concat(_, low) => terms.width(low) == 16,
                        // A high half below a zero one.
                        Node::Binary(BinaryOp::LShr, _, by) => terms.as_const(by) == Some(16),
                        _ => false,
                    }
                };
                if self.memo.numbered[side].contains_key(&Site {
                    loc,
                    part: Part::Unit(0),
                }) || dwords.iter().any(has_halves)
                {
                    whole = &[Part::Unit(0), Part::Unit(16)];
                }
            }
            parts.extend(whole.iter().map(|&part| (part, lanes)));
            parts.extend(
                (0..64)
                    .filter(|lane| singles >> lane & 1 == 1)
                    .map(|lane| (Part::Lane(lane), Term::TRUE)),
            );
            for (part, lanes) in parts {
                let mut values: SmallVec<[Value; 2]> = dwords
                    .iter()
                    .map(|&dword| part_of(terms, dword, part, lanes))
                    .collect();
                // The edge that skips a region because none of its lanes is active says nothing about them.
                let is_empty = |edge: &Arrival| {
                    lanes != Term::TRUE && terms.decides(edge.given, lanes) == Some(false)
                };
                let empty: SmallVec<[bool; 2]> = self.arrivals.iter().map(is_empty).collect();
                if let Some(other) = empty
                    .iter()
                    .position(|is_empty| !is_empty)
                    .map(|edge| values[edge])
                {
                    values
                        .iter_mut()
                        .zip(empty)
                        .filter(|(_, is_empty)| *is_empty)
                        .for_each(|(value, _)| *value = other);
                }
                rows.push(Row {
                    site: Site { loc, part },
                    lanes,
                    own: values[0],
                    joined: values[0],
                    values,
                });
            }
        }
        rows
    }

    /// The output's rows, and if the input has units, its dwords in halves and its halves as dwords too.
    fn with_other_splits(&mut self, inputs: &[Row], outputs: &[Row]) -> Vec<Row> {
        let (terms, mut rows) = (&mut self.goals.terms, outputs.to_vec());
        let has_units = inputs
            .iter()
            .any(|row| matches!(row.site.part, Part::Unit(_)));
        for (position, row) in outputs.iter().enumerate() {
            let mut add = |part, other: &Row, new: &mut dyn FnMut(Value, Value) -> Value| {
                rows.push(Row {
                    site: Site { part, ..row.site },
                    lanes: row.lanes,
                    values: row
                        .values
                        .iter()
                        .zip(&other.values)
                        .map(|(&own, &other)| new(own, other))
                        .collect(),
                    own: new(row.own, other.own),
                    joined: new(row.joined, other.joined),
                })
            };
            match row.site.part {
                Part::Inside if has_units && !row.is_untouched() => {
                    [0, 16].into_iter().for_each(|low| {
                        add(Part::Unit(low), row, &mut |dword, _| {
                            terms.slice(dword, low, 16)
                        })
                    })
                }
                Part::Unit(0) => add(Part::Inside, &outputs[position + 1], &mut |low, high| {
                    terms.splice(high, low)
                }),
                _ => {}
            }
        }
        rows.sort_by_key(|row| row.site);
        rows
    }

    /// The output's lane masks, as vectors.
    fn lane_bits(&mut self, outputs: &[Row]) -> Vec<Row> {
        let (locations, inside) = (
            &self.setting.pair.output.locations,
            self.lanes_of(self.outer),
        );
        let count = locations.exec().locs().len() as u32;
        let scalars = outputs.iter().filter(|row| {
            row.site.loc.index() < locations.count() && !locations.is_vector(row.site.loc)
        });
        let mut masks: Vec<Place> = scalars
            .filter_map(|row| locations.whole(row.site.loc))
            .collect();
        masks.dedup();
        masks.retain(|mask| u32::from(mask.units()) == 2 * count);
        let row = |mask: Place| {
            let terms = &mut self.goals.terms;
            let mut bit = |edge: usize, of_row: Option<fn(&Row) -> Value>| {
                let dwords = mask.locs().map(|loc| {
                    let row = outputs.binary_search_by_key(
                        &Site {
                            loc,
                            part: Part::Inside,
                        },
                        |row| row.site,
                    );
                    match row.ok().zip(of_row) {
                        Some((at, of_row)) => of_row(&outputs[at]),
                        None => self.context.value(
                            terms,
                            &self.arrivals[edge].run.ends()[Side::Output],
                            loc,
                        ),
                    }
                });
                let dwords: SmallVec<[Value; 2]> = dwords.collect();
                let whole = dwords
                    .into_iter()
                    .reduce(|low, high| terms.splice(high, low));
                let bit = terms.own_bit(
                    whole.expect("a mask has a dword"),
                    if of_row.is_some() { Term::TRUE } else { inside },
                );
                let zeros = Value::defined(terms.constant(31, 0));
                terms.splice(zeros, bit)
            };
            Row {
                site: Site {
                    loc: mask.loc(),
                    part: Part::Bits,
                },
                lanes: inside,
                values: (0..self.arrivals.len())
                    .map(|edge| bit(edge, None))
                    .collect(),
                own: bit(0, Some(|row| row.own)),
                joined: bit(0, Some(|row| row.joined)),
            }
        };
        masks.into_iter().map(row).collect()
    }

    /// Puts the rows of one location together.
    fn assemble(&mut self, rows: &[Row]) -> Value {
        let inside = self.lanes_of(self.outer);
        let terms = self.terms();
        let (mut dword, mut low) = (Value::UNDEFINED, Value::UNDEFINED);
        for row in rows {
            let lanes = if row.lanes == Term::TRUE {
                Term::TRUE
            } else {
                inside
            };
            dword = match row.site.part {
                Part::Outside | Part::Bits => row.joined,
                Part::Inside => terms.write_lanes(lanes, row.joined, dword),
                Part::Unit(0) => {
                    low = row.joined;
                    continue;
                }
                Part::Unit(_) => {
                    let both = terms.splice(row.joined, low);
                    terms.write_lanes(lanes, both, dword)
                }
                Part::Lane(lane) => {
                    let lane = terms.constant(32, lane.into());
                    terms.write_lane(lane, row.joined, dword)
                }
            };
        }
        dword
    }
}
