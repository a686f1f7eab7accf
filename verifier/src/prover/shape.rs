//! What joins need to know about a program beforehand.

use rustc_hash::FxHashMap;

use super::term::Half;
use crate::program::{Dest, Label, Loc, Meaning, Place, Program, Role, Source, Step, Taint, Touch};

/// The edges of the control flow that both programs share. Labels are in reverse post-order.
pub(super) struct Flow {
    /// In order, so forward edges come first.
    pub(super) predecessors: Vec<Vec<Label>>,
    /// For each block, the loop headers whose last back edge leaves it, innermost first.
    pub(super) closes: Vec<Vec<Label>>,
}

impl Flow {
    pub(super) fn new(program: &Program) -> Self {
        let predecessors = program.predecessors();
        let mut closes = vec![Vec::new(); predecessors.len()];
        for header in program.labels().rev() {
            if let Some(last) = predecessors[header.index()]
                .last()
                .filter(|&&last| last >= header)
            {
                closes[last.index()].push(header);
            }
        }
        Self {
            predecessors,
            closes,
        }
    }

    pub(super) fn has_joins(&self) -> bool {
        self.predecessors.iter().any(|edges| edges.len() > 1)
    }

    /// For each block, the loops whose span of labels it lies in: the header and the last latch.
    fn spans(&self) -> Vec<Vec<(Label, Label)>> {
        let mut spans = vec![Vec::new(); self.closes.len()];
        for (latch, headers) in self.closes.iter().enumerate() {
            for &header in headers {
                spans[header.index()..=latch]
                    .iter_mut()
                    .for_each(|list| list.push((header, Label(latch as u32))));
            }
        }
        spans
    }
}

/// For each location, the blocks on entering which it may still be read.
///
/// A masked write does not end the life of a vector, so this is coarser than a compiler's liveness:
/// a location lives until its last read in the order of labels, and through any loop around that
/// read, except the loops that reset it.
#[derive(Default)]
pub(super) struct Lifetimes {
    /// The first block and the one after the last.
    spans: Vec<(u32, u32)>,
}

impl Lifetimes {
    pub(super) fn new(program: &Program, flow: &Flow) -> Self {
        let mut spans = vec![(0, 0); program.locations.count()];
        for label in program.labels() {
            let block = &program.blocks[label.index()];
            block.touches(|touch, place| {
                if touch == Touch::Read {
                    place
                        .locs()
                        .for_each(|loc| spans[loc.index()].1 = label.0 + 1);
                }
            });
            for (_, step) in &block.steps {
                if let Step::Reset(locs) = step {
                    locs.iter()
                        .for_each(|loc| spans[loc.index()].0 = label.0 + 1);
                }
            }
        }
        let loops = flow.spans();
        for (index, (first, end)) in spans.iter_mut().enumerate() {
            if program.locations.meaning(Loc(index as u32)) == Meaning::Temporary {
                *end = 0;
            }
            while let Some(last) = end.checked_sub(1)
                && let Some(latch) = loops[last as usize]
                    .iter()
                    .filter(|(header, _)| header.0 >= *first)
                    .map(|span| span.1.0)
                    .max()
                && latch > last
            {
                *end = latch + 1;
            }
        }
        Self { spans }
    }

    /// Physical registers and private cells always are.
    pub(super) fn is_live(&self, loc: Loc, block: Label) -> bool {
        loc.physical().is_some()
            || self
                .spans
                .get(loc.index())
                .is_none_or(|&(first, end)| (first..end).contains(&block.0))
    }
}

/// The scalar dwords whose bits can reach EXEC, each with the lanes that it would serve there.
pub(super) fn lane_masks(program: &Program) -> FxHashMap<Loc, Half> {
    let locations = &program.locations;
    let mut feeds = FxHashMap::<Loc, Vec<Loc>>::default();
    let mut note = |to: Place, from: Source| {
        if let Source::Reg(from) = from
            && from.units() == to.units()
            && !locations.is_vector(to.loc())
        {
            to.locs()
                .zip(from.locs())
                .for_each(|(to, from)| feeds.entry(to).or_default().push(from));
        }
    };
    for (_, step) in program.blocks.iter().flat_map(|block| &block.steps) {
        match step {
            &Step::Move { to, from, .. } => note(to, from),
            Step::Compute(compute) if compute.taint == Taint::Bitwise => {
                if let Dest::Reg(to) = compute.results[0] {
                    compute.args.iter().for_each(|&from| note(to, from));
                }
            }
            _ => {}
        }
    }
    let halves: &[Half] = if locations.wave_size() == 64 {
        &[Half::Low, Half::High]
    } else {
        &[Half::Both]
    };
    let mut pending: Vec<(Loc, Half)> = locations
        .exec()
        .locs()
        .zip(halves.iter().copied())
        .collect();
    let mut masks = FxHashMap::default();
    while let Some((loc, half)) = pending.pop() {
        masks.entry(loc).or_insert(half);
        pending.extend(
            feeds
                .remove(&loc)
                .into_iter()
                .flatten()
                .map(|from| (from, half)),
        );
    }
    masks
}

/// The registers whose inactive lanes a return compares with their entry values.
pub(super) fn restored_vectors(input: &Program) -> Vec<Loc> {
    let last_steps = input.blocks.iter().filter_map(|block| block.steps.last());
    let reads = last_steps.flat_map(|(_, step)| match step {
        Step::Event(event) => &event.reads[..],
        _ => &[],
    });
    let restored = reads.filter_map(|read| match (read.role, read.source) {
        (Role::Inactive(loc), Source::Entry(_)) => Some(loc),
        _ => None,
    });
    restored.collect()
}
