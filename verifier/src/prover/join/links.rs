//! Finds, for each site of the input, the sites of the output that hold its value.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{Join, Row, Signature};
use crate::program::Meaning;
use crate::prover::Side;
use crate::prover::state::Part;
use crate::prover::term::Term;
use crate::prover::value::Value;
use crate::semantics::Domain;

/// The most candidates of one kind that are tried for a site.
const CANDIDATES: usize = 8;

/// Positions among the output's rows.
type Found = SmallVec<[usize; 2]>;

/// A further row of the output that refines a row of the input, by their positions.
pub(super) struct Rival {
    input: usize,
    output: usize,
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
            if found.iter().all(|&other| rows[other].joined != row.joined) {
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
    /// Gives each input row the bits of its first link. Returns the links that have other bits.
    pub(super) fn link(&mut self, inputs: &mut [Row], outputs: &[Row]) -> Vec<Rival> {
        let mut rivals = Vec::new();
        let mut index = Index::new(outputs, inputs);
        let position = |site| outputs.binary_search_by_key(&site, |row| row.site).ok();
        for (input, row) in inputs.iter_mut().enumerate() {
            let namesake = position(row.site).filter(|_| row.site.loc.physical().is_some());
            let is_settled = row.is_untouched()
                && namesake.is_none_or(|namesake| outputs[namesake].is_untouched());
            if is_settled || row.joined.is_undefined() {
                continue;
            }
            let remembered = self.lessons.links.remove(&row.site).unwrap_or_default();
            let remembered: Found = remembered.into_iter().filter_map(position).collect();
            // Without the back edges, a search would take chance agreement for a link.
            let mut found = if self.is_complete
                || !self.lessons.numbered[Side::Input].contains_key(&row.site)
            {
                self.search(row, namesake, &remembered, &mut index)
            } else {
                remembered
                    .into_iter()
                    .filter(|&at| self.holds(row, &outputs[at]))
                    .collect()
            };
            self.bound_definedness(row);
            let Some(&first) = found.first() else {
                continue;
            };
            if !self.keeps_own_bits(row, &outputs[first]) {
                row.joined.bits = outputs[first].joined.bits;
            }
            let is_rival = |at: usize| outputs[at].joined.bits != row.joined.bits;
            found.retain(|at| self.setting.follows_copies || !is_rival(*at));
            let others = found.iter().copied().filter(|&at| is_rival(at));
            rivals.extend(others.map(|output| Rival { input, output }));
            let width = self.goals.terms.width(row.joined.bits);
            for &at in &found {
                row.joined.defined =
                    self.terms()
                        .meet(row.joined.defined, outputs[at].joined.defined, width);
            }
            self.lessons
                .links
                .insert(row.site, found.iter().map(|&at| outputs[at].site).collect());
        }
        rivals
    }

    /// A copy of an older value keeps that value's term, since the output may read the older value instead.
    fn keeps_own_bits(&self, row: &Row, link: &Row) -> bool {
        let terms = &self.goals.terms;
        self.setting.follows_copies
            && self.produced.contains_key(&row.joined.bits)
            && terms.predates(row.joined.bits, self.block)
            && terms.width(row.joined.defined) == 1
            && terms.width(link.joined.defined) == 1
            && terms.is_varying(link.joined.bits)
            && !terms.predates(link.joined.bits, self.block)
    }

    /// Either of two sites that refine one of the input may be the one that is read. Where the input's
    /// is defined all three are equal, so there the rival takes its bits.
    pub(super) fn reconcile(&mut self, rivals: &[Rival], inputs: &mut [Row], outputs: &mut [Row]) {
        let terms = &mut self.goals.terms;
        for rival in rivals {
            let (input, old) = (&inputs[rival.input], outputs[rival.output].joined.bits);
            if terms.width(input.joined.defined) != 1 || terms.predates(old, self.block) {
                continue;
            }
            let lanes = terms.both(input.joined.defined, input.lanes);
            let new = terms.merge(lanes, input.joined.bits, old);
            if terms.is_varying(new) != terms.is_varying(old) {
                continue;
            }
            for row in inputs.iter_mut().chain(&mut *outputs) {
                if row.joined.bits == old {
                    row.joined.bits = new;
                }
            }
        }
    }

    /// Whether `output` refines `input` on every edge.
    fn holds(&mut self, input: &Row, output: &Row) -> bool {
        let (terms, link) = (&self.goals.terms, (input.site, output.site));
        // A scalar, or one lane, cannot take on a value that differs between lanes.
        let fits = terms.width(input.own.bits) == terms.width(output.own.bits)
            && (self.is_per_lane(input)
                || !(terms.is_varying(output.joined.bits)
                    || terms.is_varying(output.joined.defined)));
        if !fits || self.lessons.broken_links.contains(&link) {
            return false;
        }
        let holds = input
            .values
            .iter()
            .zip(&output.values)
            .all(|(&ours, &theirs)| {
                self.goals
                    .refines(input.lanes, ours, theirs, self.setting.thorough)
            });
        if !holds {
            self.lessons.broken_links.insert(link);
        }
        holds
    }

    fn is_per_lane(&self, input: &Row) -> bool {
        self.setting.is_vector(Side::Input, input.site.loc)
            && !matches!(input.site.part, Part::Lane(_))
    }

    fn search(
        &mut self,
        row: &Row,
        namesake: Option<usize>,
        remembered: &[usize],
        index: &mut Index,
    ) -> Found {
        let outputs = index.rows;
        let same_bits = index
            .by_bits
            .get(&row.bits())
            .map_or(&[][..], |found| found);
        // A copy of a virtual register may be read in its stead, so that one needs all its links. Any other site
        // does best with its twin alone: its terms then stay the output's.
        let is_twin = |&at: &usize| outputs[at].values == row.values;
        let twin = namesake.filter(is_twin).or_else(|| {
            same_bits
                .iter()
                .copied()
                .find(|&at| outputs[at].own.defined == row.own.defined)
        });
        let meaning = self.setting.pair.input.locations.meaning(row.site.loc);
        let most = if twin.is_none() || matches!(meaning, Meaning::Virtual(_)) {
            CANDIDATES
        } else {
            1
        };
        let mut found = Found::new();
        for at in twin
            .into_iter()
            .chain(namesake)
            .chain(same_bits.iter().copied())
            .take(most)
        {
            let adds_something = found
                .iter()
                .all(|&known| outputs[known].joined != outputs[at].joined);
            if adds_something && self.holds(row, &outputs[at]) {
                found.push(at);
            }
        }
        if found.is_empty() {
            found.extend(
                remembered
                    .iter()
                    .copied()
                    .filter(|&at| self.holds(row, &outputs[at])),
            );
        }
        if found.is_empty() {
            let mut candidates = self.with_same_newest(row, index);
            if self.setting.thorough {
                let alike = (0..outputs.len())
                    .filter(|&at| self.samples_agree(row, &outputs[at]))
                    .take(CANDIDATES);
                candidates.extend(alike.collect::<Found>());
            }
            // A slot that starts undefined is refined by the register that is saved in it, too.
            candidates.sort_by_key(|&at| index.claimed.contains(&outputs[at].bits()));
            for at in candidates {
                let is_wanted = found.is_empty() || self.setting.follows_copies;
                if is_wanted && !found.contains(&at) && self.holds(row, &outputs[at]) {
                    found.push(at);
                }
            }
        }
        found
    }

    /// The rows on which the same value was written last on some edge, the rarest values first.
    fn with_same_newest(&mut self, row: &Row, index: &mut Index) -> Found {
        let terms = &self.goals.terms;
        let newest = |row: &Row| -> Signature {
            row.bits()
                .iter()
                .map(|&bits| {
                    if bits == Term::NONE {
                        bits
                    } else {
                        terms.newest(bits)
                    }
                })
                .collect()
        };
        let by_newest = index.by_newest.get_or_insert_with(|| {
            let mut by_newest = FxHashMap::<_, Found>::default();
            for (position, row) in index.rows.iter().enumerate() {
                newest(row)
                    .into_iter()
                    .enumerate()
                    .for_each(|key| by_newest.entry(key).or_default().push(position));
            }
            by_newest
        });
        let keys = newest(row)
            .into_iter()
            .enumerate()
            .filter(|&(_, term)| term != Term::NONE);
        let mut lists: SmallVec<[&Found; 4]> = keys.filter_map(|key| by_newest.get(&key)).collect();
        lists.sort_by_key(|found| found.len());
        lists
            .into_iter()
            .flatten()
            .copied()
            .take(CANDIDATES)
            .collect()
    }

    fn samples_agree(&mut self, input: &Row, output: &Row) -> bool {
        let (terms, samples) = (&self.goals.terms, &mut self.goals.samples);
        terms.width(input.own.bits) == terms.width(output.own.bits)
            && input
                .values
                .iter()
                .zip(&output.values)
                .all(|(&ours, &theirs)| samples.agree(terms, ours, theirs))
    }

    /// A copy of an older value has no partner in an output that reads the older value instead. It is
    /// defined only where that one is.
    fn bound_definedness(&mut self, row: &mut Row) {
        let Some(&bound) = self.produced.get(&row.joined.bits) else {
            return;
        };
        let (terms, key) = (&self.goals.terms, (Side::Input, row.site));
        let fits = terms.predates(bound, self.block)
            && terms.width(row.joined.bits) == 32
            && self.is_per_lane(row);
        if !fits || self.lessons.unbounded.contains(&key) {
            return;
        }
        if row.values.iter().all(|&value| {
            self.goals.refines(
                Term::TRUE,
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
            self.lessons.unbounded.insert(key);
        }
    }
}
