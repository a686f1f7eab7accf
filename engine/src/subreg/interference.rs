//! Where one 16-bit unit is live and written, and whether two such units can be one.

use std::collections::BTreeMap;
use std::ops::Range;

use laneproof_mir::VirtReg;

use super::liveness::Point;

/// Disjoint ranges of points, by their starts.
#[derive(Default)]
pub(super) struct Intervals(BTreeMap<Point, Point>);

impl Intervals {
    pub(super) fn insert(&mut self, mut new: Range<Point>) {
        while let Some((&start, &end)) = self
            .0
            .range(..=new.end)
            .next_back()
            .filter(|(_, end)| **end >= new.start)
        {
            self.0.remove(&start);
            new = new.start.min(start)..new.end.max(end);
        }
        self.0.insert(new.start, new.end);
    }

    pub(super) fn contains(&self, point: Point) -> bool {
        self.0
            .range(..=point)
            .next_back()
            .is_some_and(|(_, &end)| point < end)
    }

    fn iter(&self) -> impl Iterator<Item = Range<Point>> {
        self.0.iter().map(|(&start, &end)| start..end)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Write {
    pub(super) all_lanes: bool,
    /// For a copy, the unit that it reads.
    pub(super) source: Option<(VirtReg, u32)>,
}

/// The life of one unit of a group.
#[derive(Default)]
pub(super) struct Life {
    pub(super) active: Intervals,
    pub(super) inactive: Intervals,
    pub(super) writes: BTreeMap<Point, Write>,
}

impl Life {
    /// Whether a write of either destroys what the other needs. The cost follows the size of `self`.
    pub(super) fn conflicts(&self, other: &Self, moves_data: impl Fn(&Write) -> bool) -> bool {
        let mut own = self.writes.iter().filter(|(_, write)| moves_data(write));
        let theirs = |points| other.writes.range(points).map(|(_, write)| write);
        own.any(|(&point, write)| {
            other.active.contains(point) || (write.all_lanes && other.inactive.contains(point))
        }) || self.active.iter().flat_map(theirs).any(&moves_data)
            || self
                .inactive
                .iter()
                .flat_map(theirs)
                .any(|write| write.all_lanes)
    }

    pub(super) fn absorb(&mut self, other: Self) {
        other
            .active
            .iter()
            .for_each(|points| self.active.insert(points));
        other
            .inactive
            .iter()
            .for_each(|points| self.inactive.insert(points));
        self.writes.extend(other.writes);
    }
}
