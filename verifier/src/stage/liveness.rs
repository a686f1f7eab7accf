//! Liveness as a compiler sees it, where a write under EXEC ends a value's life.

use crate::program::{Label, Loc, Place, Program, Touch};

/// For each block, the units that are live on entering it, in order.
pub(super) struct Liveness {
    live_in: Vec<Vec<u32>>,
}

pub(super) fn units(place: Place) -> std::ops::Range<u32> {
    place.first_unit()..place.first_unit() + u32::from(place.units())
}

impl Liveness {
    /// Follows only the locations that are `wanted`, so the cost is the size of their live ranges.
    pub(super) fn new(program: &Program, predecessors: &[Vec<Label>], wanted: &[bool]) -> Self {
        // The first touch of each unit in each block, other than an update.
        let mut firsts = Vec::<(u32, Label, bool)>::new();
        let mut touched_in = vec![u32::MAX; 2 * wanted.len()];
        let mut is_exposed = vec![false; 2 * wanted.len()];
        for label in program.labels() {
            program.blocks[label.index()].touches(|touch, place| {
                for unit in
                    units(place).filter(|&unit| touch != Touch::Update && wanted[unit as usize / 2])
                {
                    if std::mem::replace(&mut touched_in[unit as usize], label.0) != label.0 {
                        firsts.push((unit, label, touch == Touch::Read));
                        is_exposed[unit as usize] |= touch == Touch::Read;
                    }
                }
            });
        }
        firsts.retain(|&(unit, ..)| is_exposed[unit as usize]);
        firsts.sort_unstable();
        let mut live_in = vec![Vec::new(); program.blocks.len()];
        let (mut settled, mut pending) = (vec![u32::MAX; program.blocks.len()], Vec::new());
        for touches in firsts.chunk_by(|a, b| a.0 == b.0) {
            let unit = touches[0].0;
            for &(_, label, is_read) in touches {
                settled[label.index()] = unit;
                pending.extend(is_read.then_some(label));
            }
            while let Some(label) = pending.pop() {
                live_in[label.index()].push(unit);
                let earlier = predecessors[label.index()].iter();
                pending
                    .extend(earlier.filter(|from| {
                        std::mem::replace(&mut settled[from.index()], unit) != unit
                    }));
            }
        }
        Self { live_in }
    }

    pub(super) fn units_into(&self, block: Label) -> &[u32] {
        &self.live_in[block.index()]
    }

    pub(super) fn is_live_into(&self, block: Label, loc: Loc) -> bool {
        let live = self.units_into(block);
        live.get(live.partition_point(|&unit| unit < 2 * loc.0))
            .is_some_and(|unit| unit / 2 == loc.0)
    }
}
