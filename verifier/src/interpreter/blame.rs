//! Reads the logs of two runs that differ: whether the difference can be trusted, and which
//! instruction of the output made it.
//!
//! A write of the output is *mirrored* if the input wrote the same value between the same two
//! observations, and to the same register if both name a physical one. The search starts at the
//! wrong value and follows unmirrored writes back. It ends at a computation whose arguments were all
//! mirrored, which has a wrong constant or operand, or at a copy of a sound value, which took it
//! from the wrong place.

use rustc_hash::{FxHashMap, FxHashSet};

use super::log::{Application, Cell, Log, Nature, Read, Record, Write};
use super::value::{Dword, Word, each_lane};
use crate::program::Origin;
use crate::semantics::{Format, Symbol};

/// Why a difference between these runs may come only from the values made up for opaque functions.
pub(super) fn doubt(input: &Log, output: &Log) -> Option<&'static str> {
    let applications = |log: &Log| -> Vec<Application> {
        log.records
            .iter()
            .filter_map(|record| record.application)
            .collect()
    };
    let (ours, theirs) = (applications(input), applications(output));
    let mut surplus = FxHashMap::<Symbol, i64>::default();
    for (side, sign) in [(&ours, -1), (&theirs, 1)] {
        side.iter()
            .for_each(|application| *surplus.entry(application.symbol).or_default() += sign);
    }
    let unmatched = |side: &[Application], other: &[Application]| -> Vec<Application> {
        let known: FxHashSet<u64> = other
            .iter()
            .map(|application| application.ordered)
            .collect();
        side.iter()
            .copied()
            .filter(|application| !known.contains(&application.ordered))
            .collect()
    };
    let (lost, new) = (unmatched(&ours, &theirs), unmatched(&theirs, &ours));
    if lost
        .iter()
        .any(|lost| surplus[&lost.symbol] < 0 && !lost.is_load)
        || new.iter().any(|new| surplus[&new.symbol] > 0)
    {
        return Some("the pass changed an opcode that has no model");
    }
    let shuffled: FxHashSet<u64> = lost.iter().map(|lost| lost.unordered).collect();
    let is_permuted = new
        .iter()
        .any(|new| !new.is_load && shuffled.contains(&new.unordered));
    is_permuted.then_some("the pass exchanged the operands of an opcode that has no model")
}

#[derive(Default)]
pub(super) struct Blame {
    pub(super) culprit: Origin,
    /// The instruction that last wrote the wrong value.
    pub(super) last_writer: Origin,
    pub(super) through_opaque: bool,
    pub(super) format: Option<Format>,
}

/// One lane of one write in the output's log.
#[derive(Clone, Copy)]
struct Site {
    record: usize,
    write: usize,
    lane: usize,
}

struct Logs<'a> {
    input: &'a Log,
    output: &'a Log,
}

/// `read` is the wrong value as the output's last step saw it in `lane`.
pub(super) fn blame(input: &Log, output: &Log, read: Read, lane: usize, expected: Word) -> Blame {
    let logs = Logs { input, output };
    let mut blame = Blame::default();
    let mut next = logs.source(read, lane, output.records.len().saturating_sub(1));
    blame.last_writer = next.and_then(|site| logs.record(site).origin);
    blame.culprit = blame.last_writer;
    let mut expected = Some(expected);
    while let Some(site) =
        next.filter(|&site| logs.record(site).nature == Nature::Stash || !logs.is_mirrored(site))
    {
        let (record, write) = (logs.record(site), logs.write(site));
        let old = write.old.lane(site.lane);
        let destroys = old.undefined != u32::MAX
            && expected.is_some_and(|expected| expected.missed_by(old) == 0);
        let mut sources = logs.sources(site);
        next = match record.nature {
            Nature::Stash if destroys || logs.buries(site) => {
                return Blame {
                    culprit: record.origin,
                    ..blame
                };
            }
            Nature::Stash => sources.next(),
            Nature::Copy => sources
                .next()
                .filter(|_| !destroys || logs.is_transfer(site)),
            Nature::Compute(format) => {
                blame.format = blame.format.or(format.filter(|_| expected.is_some()));
                blame.through_opaque |= record
                    .application
                    .is_some_and(|application| !application.is_load);
                expected = None;
                sources
                    .filter(|&source| !logs.is_mirrored(source))
                    .min_by_key(|source| source.record)
            }
            Nature::Fresh => None,
        };
        if record.nature != Nature::Stash && record.origin.is_some() {
            blame.culprit = record.origin;
        }
    }
    blame
}

/// The format of the last computation behind a value of the input.
pub(super) fn format(log: &Log, read: Read, lane: usize) -> Option<Format> {
    let logs = Logs {
        input: log,
        output: log,
    };
    let first = logs.source(read, lane, log.records.len().saturating_sub(1));
    std::iter::successors(first, |&site| logs.sources(site).next()).find_map(|site| {
        match logs.record(site).nature {
            Nature::Compute(format) => Some(format),
            _ => None,
        }
    })?
}

impl<'a> Logs<'a> {
    fn record(&self, site: Site) -> &'a Record {
        &self.output.records[site.record]
    }

    fn write(&self, site: Site) -> &'a Write {
        &self.record(site).writes[site.write]
    }

    fn source(&self, read: Read, lane: usize, before: usize) -> Option<Site> {
        let lane = read.lane.unwrap_or(lane);
        let (record, write) = self.output.writer(read.cell, read.bits, lane, before)?;
        Some(Site {
            record,
            write,
            lane,
        })
    }

    /// The writes that `site` took its value from.
    fn sources(&self, site: Site) -> impl Iterator<Item = Site> {
        let record = self.record(site);
        let reads = match record.nature {
            Nature::Copy | Nature::Stash => record
                .reads
                .get(site.write..=site.write)
                .unwrap_or(&record.reads),
            Nature::Compute(_) => &record.reads[..],
            Nature::Fresh => &[],
        };
        // A lane mask is computed from the active lanes of its arguments.
        let is_mask =
            matches!(record.nature, Nature::Compute(_)) && record.exec >> site.lane & 1 == 0;
        let lane = each_lane(record.exec)
            .next()
            .filter(|_| is_mask)
            .unwrap_or(site.lane);
        reads
            .iter()
            .filter_map(move |&read| self.source(read, lane, site.record))
    }

    /// Whether the input has a write to the same place and lane at this point, so that replacing
    /// the old value is no fault in itself.
    fn is_transfer(&self, site: Site) -> bool {
        let theirs = self.write(site);
        let mut writes = self
            .input
            .epoch(self.record(site).epoch)
            .iter()
            .flat_map(|record| &record.writes);
        writes.any(|ours| ours.cell == theirs.cell && ours.lanes >> site.lane & 1 == 1)
    }

    /// Whether `site` overwrites a stashed value that has not been read back.
    fn buries(&self, site: Site) -> bool {
        let write = self.write(site);
        let read = Read {
            cell: write.cell,
            bits: write.bits,
            lane: None,
        };
        let reads_back =
            |read: &Read| read.cell == write.cell && read.lane.is_none_or(|lane| lane == site.lane);
        self.source(read, site.lane, site.record)
            .is_some_and(|earlier| {
                self.record(earlier).nature == Nature::Stash
                    && self.record(earlier).origin != self.record(site).origin
                    && !self.output.records[earlier.record..site.record]
                        .iter()
                        .any(|between| between.reads.iter().any(reads_back))
            })
    }

    fn is_mirrored(&self, site: Site) -> bool {
        let (record, theirs) = (self.record(site), self.write(site));
        let is_physical = |cell| matches!(cell, Cell::Register(loc) if loc.physical().is_some());
        let agrees = |value: &Dword, lanes: u64| {
            lanes >> site.lane & 1 == 1
                && value.lane(site.lane).missed_by(theirs.new.lane(site.lane)) & theirs.bits == 0
                && value.lane(site.lane).undefined & theirs.bits != theirs.bits
                && each_lane(lanes & theirs.lanes).all(|lane| {
                    value.lane(lane).missed_by(theirs.new.lane(lane)) & theirs.bits == 0
                })
        };
        let is_comparable = |ours: &Write| match (is_physical(ours.cell), is_physical(theirs.cell))
        {
            (true, true) => ours.cell == theirs.cell,
            (ours, theirs) => ours == theirs,
        };
        self.input.epoch(record.epoch).iter().any(|ours| {
            ours.writes
                .iter()
                .any(|write| is_comparable(write) && agrees(&write.new, write.lanes))
                || ours
                    .addresses
                    .iter()
                    .any(|address| agrees(address, ours.exec))
        })
    }
}
