//! Ends the life of a loop's own virtual registers at its header.

use super::liveness::Liveness;
use crate::program::{Label, Lanes, Loc, Meaning, Place, Program, Source, Step};

/// The natural loops, each named by its header.
struct Loops {
    /// For each block.
    innermost: Vec<Option<Label>>,
    /// For each header.
    parent: Vec<Option<Label>>,
}

impl Loops {
    fn new(predecessors: &[Vec<Label>]) -> Self {
        let mut loops = Self {
            innermost: vec![None; predecessors.len()],
            parent: vec![None; predecessors.len()],
        };
        let mut seen = vec![None; predecessors.len()];
        for header in (0..predecessors.len() as u32).map(Label) {
            let mut pending: Vec<Label> = predecessors[header.index()]
                .iter()
                .copied()
                .filter(|&from| from >= header)
                .collect();
            let (mut body, mut is_natural) = (vec![header], !pending.is_empty());
            seen[header.index()] = Some(header);
            while let Some(label) = pending.pop().filter(|_| is_natural) {
                is_natural = label >= header;
                if seen[label.index()].replace(header) != Some(header) {
                    body.push(label);
                    pending.extend(&predecessors[label.index()]);
                }
            }
            if is_natural {
                loops.parent[header.index()] = loops.innermost[header.index()];
                body.into_iter()
                    .for_each(|label| loops.innermost[label.index()] = Some(header));
            }
        }
        loops
    }

    /// The innermost loop around both. An inner header comes after an outer one.
    fn around(&self, mut a: Option<Label>, mut b: Option<Label>) -> Option<Label> {
        while a != b {
            let inner = if a > b { &mut a } else { &mut b };
            *inner = self.parent[(*inner)?.index()];
        }
        a
    }
}

/// A virtual register that only a loop mentions, and that is dead at its header, carries nothing
/// from one iteration to the next: the lanes that go on are free, and those that have left never read it.
///
/// A read across lanes does see the lanes that have left. With `spares_cross_lane`, its sources keep them,
/// as an output's must where the input has copied them out of the loop.
pub(super) fn reset_in_loops(program: &mut Program, spares_cross_lane: bool) {
    if program.labels().all(|label| {
        program.blocks[label.index()]
            .exit
            .targets()
            .iter()
            .all(|&target| target > label)
    }) {
        return;
    }
    let predecessors = program.predecessors();
    let loops = Loops::new(&predecessors);
    let mut homes = vec![None::<Option<Label>>; program.locations.count()];
    for label in program.labels() {
        let here = loops.innermost[label.index()];
        for (_, step) in program.blocks[label.index()]
            .steps
            .iter()
            .filter(|(_, step)| !only_undefines(step))
        {
            step.touches(|_, place| {
                place
                    .locs()
                    .for_each(|loc| move_home(&mut homes[loc.index()], here, &loops))
            });
        }
        let condition = program.blocks[label.index()].exit.condition();
        condition
            .into_iter()
            .flat_map(Place::locs)
            .for_each(|loc| move_home(&mut homes[loc.index()], here, &loops));
    }
    for (_, step) in program
        .blocks
        .iter()
        .flat_map(|block| &block.steps)
        .filter(|_| spares_cross_lane)
    {
        let mut spare = |source: Source| {
            source
                .place()
                .into_iter()
                .flat_map(Place::locs)
                .for_each(|loc| homes[loc.index()] = None)
        };
        match step {
            Step::ReadLane { from, .. }
            | Step::Move {
                from,
                lanes: Lanes::All,
                ..
            } => spare(*from),
            Step::Event(event) => event
                .reads
                .iter()
                .filter(|read| read.lanes == Lanes::All)
                .for_each(|read| spare(read.source)),
            _ => {}
        }
    }
    let is_virtual = |index: usize| {
        matches!(
            program.locations.meaning(Loc(index as u32)),
            Meaning::Virtual(_) | Meaning::Phi(_)
        )
    };
    let wanted: Vec<bool> = homes
        .iter()
        .enumerate()
        .map(|(index, home)| home.flatten().is_some() && is_virtual(index))
        .collect();
    let liveness = Liveness::new(program, &predecessors, &wanted);
    let mut resets = vec![Vec::new(); program.blocks.len()];
    for loc in (0..wanted.len() as u32)
        .map(Loc)
        .filter(|loc| wanted[loc.index()])
    {
        let mut headers = std::iter::successors(homes[loc.index()].flatten(), |header| {
            loops.parent[header.index()]
        });
        if let Some(header) = headers.find(|&header| !liveness.is_live_into(header, loc)) {
            resets[header.index()].push(loc);
        }
    }
    for (block, locs) in program
        .blocks
        .iter_mut()
        .zip(resets)
        .filter(|(_, locs)| !locs.is_empty())
    {
        block.steps.insert(0, (None, Step::Reset(locs)));
    }
}

/// Such a step is no mention of a register: an `undef` def of one piece before a loop puts nothing in the others.
fn only_undefines(step: &Step) -> bool {
    matches!(
        step,
        Step::Forget(_)
            | Step::Move {
                from: Source::Undef { .. },
                ..
            }
    )
}

/// Widens the loop that holds every mention of a location so far.
fn move_home(home: &mut Option<Option<Label>>, mention: Option<Label>, loops: &Loops) {
    *home = Some(home.map_or(mention, |home| loops.around(home, mention)));
}
