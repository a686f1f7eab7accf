//! Finds, for each site of the input, the sites of the output that hold its value.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{Join, Part, Row, Signature};
use crate::kernel::{Node, Term, Value};
use crate::program::{Meaning, Side};
use crate::semantics::Domain;

/// The most candidates of one kind that are tried for a site.
const CANDIDATES: usize = 8;

/// Positions among the output's rows.
type Found = SmallVec<[usize; 2]>;

/// The lanes of a row in which a link holds. In the others the input keeps a value that nothing reads any more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Extent {
    All,
    Inactive,
    Active,
}

struct Index<'a> {
    rows: &'a [Row],
    /// By the bits on every edge, one row for each definedness.
    by_bits: FxHashMap<Signature, Found>,
    /// The bits of the input's rows. A row of the output that has the same is spoken for.
    claimed: FxHashSet<Signature>,
    /// By an edge and what was written last on it. Few joins need this.
    by_newest: Option<FxHashMap<(usize, Term), Found>>,
}

impl<'a> Index<'a> {
    fn new(rows: &'a [Row], inputs: &[Row]) -> Self {
        let mut by_bits = FxHashMap::<Signature, Found>::default();
        for (position, row) in rows.iter().enumerate() {
            let found = by_bits.entry(row.bits()).or_default();
            if found
                .iter()
                .all(|&other| (rows[other].joined, rows[other].lanes) != (row.joined, row.lanes))
            {
                found.push(position);
            }
        }
        Self {
            rows,
            by_bits,
            claimed: inputs.iter().map(Row::bits).collect(),
            by_newest: None,
        }
    }
}

impl Join<'_, '_> {
    /// Gives each row of the input the bits of its first link.
    pub(super) fn link(&mut self, inputs: &mut [Row], outputs: &mut [Row], active: Option<Term>) {
        // Further rows of the output that refine a row of the input, and have other bits.
        let mut alternatives = Vec::new();
        let mut index = Index::new(outputs, inputs);
        let position = |site| outputs.binary_search_by_key(&site, |row| row.site).ok();
        for (input, row) in inputs.iter_mut().enumerate() {
            let same_register = position(row.site).filter(|_| row.site.loc.physical().is_some());
            let is_settled = row.is_untouched()
                && match same_register {
                    Some(at) => outputs[at].is_untouched(),
                    // A view looks through few merges, so a long chain of them has to become the output's term.
                    None if row.site.part == Part::Outside => {
                        !self.is_nested_merge(row.joined.bits)
                    }
                    None => row.joined.defined == Term::TRUE && self.is_on_all_edges(row),
                };
            if is_settled || row.joined.is_undefined() {
                continue;
            }
            let remembered = self.memo.links.remove(&row.site).unwrap_or_default();
            let remembered: Found = remembered.into_iter().filter_map(position).collect();
            // Without the back edges, a search would take chance agreement for a link.
            let searches =
                self.is_complete || !self.memo.numbered[Side::Input].contains_key(&row.site);
            let extents: &[Extent] = match row.site.part {
                Part::Inside | Part::Unit(_) if self.is_per_lane(row) && active.is_some() => {
                    &[Extent::All, Extent::Inactive, Extent::Active]
                }
                _ => &[Extent::All],
            };
            let linked = extents.iter().find_map(|&extent| {
                let found: Found = match searches {
                    true => self.search(row, extent, same_register, &remembered, &mut index),
                    false => remembered
                        .iter()
                        .copied()
                        .filter(|&at| self.holds(row, &outputs[at], extent))
                        .collect(),
                };
                (!found.is_empty()).then_some((extent, found))
            });
            self.bound_definedness(row);
            let Some((extent, mut found)) = linked else {
                continue;
            };
            self.memo
                .links
                .insert(row.site, found.iter().map(|&at| outputs[at].site).collect());
            let first = &outputs[found[0]];
            if let Some(active) = active.filter(|_| extent != Extent::All) {
                let lanes = if extent == Extent::Active {
                    active
                } else {
                    self.terms().not(active)
                };
                row.joined = self.terms().write_lanes(lanes, first.joined, row.joined);
                continue;
            }
            if !self.setting.effort.follows_copies() {
                row.joined = first.joined;
                continue;
            }
            if !self.keeps_own_bits(row, first) {
                row.joined.bits = first.joined.bits;
            }
            let width = self.goals.terms.width(row.joined.bits);
            for &at in &found {
                row.joined.defined =
                    self.terms()
                        .meet(row.joined.defined, outputs[at].joined.defined, width);
            }
            found.retain(|at| outputs[*at].joined.bits != row.joined.bits);
            alternatives.extend(found.into_iter().map(|output| (input, output)));
        }
        self.reconcile(&alternatives, inputs, outputs);
    }

    /// Of a vector that is defined in all the lanes that are still active, or in all that have left, that is written down.
    pub(super) fn bound_from_below(&mut self, rows: &mut [Row], active: Term) {
        for row in rows
            .iter_mut()
            .filter(|row| matches!(row.site.part, Part::Inside | Part::Unit(_)))
        {
            let (terms, defined) = (&self.goals.terms, row.own.defined);
            if terms.predates(defined, self.cut)
                || terms.width(defined) != 1
                || row.lanes == Term::TRUE
            {
                continue;
            }
            for (extent, lanes) in [
                (Extent::Active, active),
                (Extent::Inactive, self.terms().not(active)),
            ] {
                let is_defined = !self.memo.partly_defined.contains(&(row.site, extent))
                    && (0..row.values.len()).all(|edge| {
                        let given = self.premise(row, edge, extent);
                        self.terms().implies(given, row.values[edge].defined)
                    });
                if is_defined {
                    row.joined.defined =
                        self.terms()
                            .choose_defined(lanes, Term::TRUE, row.joined.defined, 1);
                } else {
                    self.memo.partly_defined.insert((row.site, extent));
                }
            }
        }
    }

    fn is_nested_merge(&self, bits: Term) -> bool {
        let terms = &self.goals.terms;
        matches!(terms.node(bits), Node::Merge(_, _, old) if matches!(terms.node(old), Node::Merge(..)))
    }

    /// Whether the row's location is the same on all edges, and not just in the lanes that count on them.
    fn is_on_all_edges(&self, row: &Row) -> bool {
        let mut dwords = self
            .arrivals
            .iter()
            .map(|edge| edge.run.ends()[Side::Input].written(row.site.loc));
        let first = dwords.next();
        dwords.all(|dword| Some(dword) == first)
    }

    /// The lanes that are active after the join, if those are not all that were on leaving the dominator.
    pub(super) fn joined_active(&mut self, outputs: &[Row]) -> Option<Term> {
        let mut state = self.arrivals[0].run.ends()[Side::Output].clone();
        let exec = self.setting.pair.output.locations.exec();
        for rows in outputs
            .chunk_by(|a, b| a.site.loc == b.site.loc)
            .filter(|rows| exec.overlaps(rows[0].site.loc.into()))
        {
            state.set(rows[0].site.loc, self.assemble(rows));
        }
        let mask = self.context.exec(&mut self.goals.terms, &state).bits;
        Some(self.lanes_of(mask)).filter(|&active| active != self.lanes_of(self.outer))
    }

    /// A copy of an older value keeps that value's term, since the output may read the older value instead.
    fn keeps_own_bits(&self, row: &Row, link: &Row) -> bool {
        let terms = &self.goals.terms;
        self.produced.contains_key(&row.joined.bits)
            && terms.predates(row.joined.bits, self.cut)
            && terms.width(row.joined.defined) == 1
            && terms.width(link.joined.defined) == 1
            && terms.is_varying(link.joined.bits)
            && !terms.predates(link.joined.bits, self.cut)
    }

    /// Either of two sites that refine one of the input may be the one that is read. Where the input's
    /// is defined all three are equal, so there the alternative takes its bits.
    fn reconcile(
        &mut self,
        alternatives: &[(usize, usize)],
        inputs: &mut [Row],
        outputs: &mut [Row],
    ) {
        let terms = &mut self.goals.terms;
        for &(input, output) in alternatives {
            let (input, old) = (&inputs[input], outputs[output].joined.bits);
            if terms.width(input.joined.defined) != 1 || terms.predates(old, self.cut) {
                continue;
            }
            let lanes = terms.both(input.joined.defined, input.lanes);
            let new = terms.merge(lanes, input.joined.bits, old);
            if terms.is_varying(new) != terms.is_varying(old) {
                continue;
            }
            for row in inputs
                .iter_mut()
                .chain(&mut *outputs)
                .filter(|row| row.joined.bits == old)
            {
                row.joined.bits = new;
            }
        }
    }

    /// The lanes of the row that a link has to cover on an edge.
    fn premise(&mut self, row: &Row, edge: usize, extent: Extent) -> Term {
        let arrival = &self.arrivals[edge];
        let mut lanes = row.lanes;
        if extent != Extent::All {
            let exec = self
                .context
                .exec(&mut self.goals.terms, &arrival.run.ends()[Side::Output])
                .bits;
            let active = self.lanes_of(exec);
            let part = if extent == Extent::Active {
                active
            } else {
                self.terms().not(active)
            };
            lanes = self.terms().both(lanes, part);
        }
        match self.goals.terms.decides(self.arrivals[edge].given, lanes) {
            Some(false) => Term::FALSE,
            _ => lanes,
        }
    }

    /// Whether `output` refines `input` on every edge.
    fn holds(&mut self, input: &Row, output: &Row, extent: Extent) -> bool {
        let (terms, link) = (&mut self.goals.terms, (input.site, output.site, extent));
        let covers = terms.width(input.own.bits) == terms.width(output.own.bits)
            && terms.implies(input.lanes, output.lanes);
        // A scalar, or one lane, cannot take on a value that differs between lanes.
        let fits = covers && (terms.is_uniform(output.joined) || self.is_per_lane(input));
        if !fits || self.memo.broken_links.contains(&link) {
            return false;
        }
        let holds = (0..input.values.len()).all(|edge| {
            input.values[edge] == output.values[edge] || {
                let given = self.premise(input, edge, extent);
                self.goals.refines(
                    given,
                    input.values[edge],
                    output.values[edge],
                    self.setting.effort.is_thorough(),
                )
            }
        });
        if !holds {
            self.memo.broken_links.insert(link);
        }
        holds
    }

    fn is_per_lane(&self, input: &Row) -> bool {
        self.context.is_vector(Side::Input, input.site.loc)
            && !matches!(input.site.part, Part::Lane(_))
    }

    fn search(
        &mut self,
        row: &Row,
        extent: Extent,
        same_register: Option<usize>,
        remembered: &[usize],
        index: &mut Index,
    ) -> Found {
        let outputs = index.rows;
        let same_bits = index
            .by_bits
            .get(&row.bits())
            .map_or(&[][..], |found| found);
        // A copy of a virtual register may be read in its stead, so that one needs all its links. Any other site
        // does best with an identical one alone: its terms then stay the output's.
        let identical = same_register
            .filter(|&at| outputs[at].values == row.values)
            .or_else(|| {
                let is_alike = |&at: &usize| {
                    (outputs[at].own.defined, outputs[at].lanes) == (row.own.defined, row.lanes)
                };
                same_bits.iter().copied().find(is_alike)
            });
        let is_virtual = matches!(
            self.setting.pair.input.locations.meaning(row.site.loc),
            Meaning::Virtual(_)
        );
        let most = if identical.is_none() || is_virtual {
            CANDIDATES
        } else {
            1
        };
        let wants_all = self.setting.effort.follows_copies();
        let mut found = Found::new();
        let consider = |join: &mut Self, found: &mut Found, at: usize| {
            let adds_something = found
                .iter()
                .all(|&known| wants_all && outputs[known].joined != outputs[at].joined);
            if adds_something && join.holds(row, &outputs[at], extent) {
                found.push(at);
            }
        };
        for at in identical
            .into_iter()
            .chain(same_register)
            .chain(same_bits.iter().copied())
            .take(most)
        {
            consider(self, &mut found, at);
        }
        if found.is_empty() {
            remembered
                .iter()
                .for_each(|&at| consider(self, &mut found, at));
        }
        if found.is_empty() {
            let mut candidates = self.with_same_newest(row, index);
            candidates.extend(outputs.binary_search_by_key(&row.site, |row| row.site));
            // Spills keep their lanes, whichever register or slot holds them.
            let same_lane = (0..outputs.len()).filter(|&at| {
                matches!(row.site.part, Part::Lane(_)) && outputs[at].site.part == row.site.part
            });
            candidates.extend(same_lane.take(CANDIDATES));
            if self.setting.pair.input.locations.is_bit(row.site.loc) {
                candidates
                    .extend((0..outputs.len()).filter(|&at| outputs[at].site.part == Part::Bits));
            }
            if wants_all {
                let alike =
                    (0..outputs.len()).filter(|&at| self.samples_agree(row, &outputs[at], extent));
                candidates.extend(alike.take(CANDIDATES).collect::<Found>());
            }
            // A slot that starts undefined is refined by the register that is saved in it, too.
            candidates.sort_by_key(|&at| index.claimed.contains(&outputs[at].bits()));
            candidates
                .into_iter()
                .for_each(|at| consider(self, &mut found, at));
        }
        found
    }

    /// The rows on which the same value was written last on some edge, the rarest values first.
    fn with_same_newest(&mut self, row: &Row, index: &mut Index) -> Found {
        let terms = &self.goals.terms;
        let newest = |row: &Row| {
            let written = row
                .bits()
                .into_iter()
                .enumerate()
                .filter(|&(_, bits)| bits != Term::NONE);
            written.map(|(edge, bits)| (edge, terms.newest(bits)))
        };
        let by_newest = index.by_newest.get_or_insert_with(|| {
            let mut by_newest = FxHashMap::<_, Found>::default();
            for (position, row) in index.rows.iter().enumerate() {
                newest(row).for_each(|key| by_newest.entry(key).or_default().push(position));
            }
            by_newest
        });
        let mut lists: SmallVec<[&Found; 4]> =
            newest(row).filter_map(|key| by_newest.get(&key)).collect();
        lists.sort_by_key(|found| found.len());
        let is_outside = |row: &Row| row.site.part == Part::Outside;
        let found = lists.into_iter().flatten().copied();
        found
            .filter(|&at| is_outside(row) || !is_outside(&index.rows[at]))
            .take(CANDIDATES)
            .collect()
    }

    fn samples_agree(&mut self, input: &Row, output: &Row, extent: Extent) -> bool {
        self.goals.terms.width(input.own.bits) == self.goals.terms.width(output.own.bits)
            && self.setting.effort.is_thorough()
            && self.goals.terms.implies(input.lanes, output.lanes)
            && (0..input.values.len()).all(|edge| {
                let given = self.premise(input, edge, extent);
                self.goals.samples.agree(
                    &self.goals.terms,
                    given,
                    input.values[edge],
                    output.values[edge],
                )
            })
    }

    /// A copy of an older value has no partner in an output that reads the older value instead. It is
    /// defined only where that one is.
    fn bound_definedness(&mut self, row: &mut Row) {
        let Some(&bound) = self.produced.get(&row.joined.bits) else {
            return;
        };
        let (terms, key) = (&self.goals.terms, (Side::Input, row.site));
        let fits = terms.predates(bound, self.cut)
            && terms.width(row.joined.bits) == 32
            && self.is_per_lane(row);
        if !fits || self.memo.unbounded.contains(&key) {
            return;
        }
        if row.values.iter().all(|&value| {
            self.goals.refines(
                row.lanes,
                value,
                Value {
                    defined: bound,
                    ..value
                },
                false,
            )
        }) {
            row.joined.defined = self.terms().meet(row.joined.defined, bound, 32);
        } else {
            self.memo.unbounded.insert(key);
        }
    }
}
