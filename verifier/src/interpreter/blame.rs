//! Finds the instruction of the output that made a value wrong, from the logs of both runs.
//!
//! The walk goes back from the wrong value and from the input's right one together. At a computation it
//! follows the argument whose value the input's computation did not have; if there is none, the
//! computation has a wrong constant or opcode. Through copies it goes on until it meets a write that the
//! input *mirrors*, by writing the same value to the same register between the same two observations.
//! That value is sound, so the copy that fetched it took it from the wrong place.

use super::cause::Need;
use super::log::{Cell, Log, Nature, Read, Record, Write};
use super::value::{Dword, Word, each_lane};
use crate::program::Origin;
use crate::semantics::Format;

#[derive(Default)]
pub(super) struct Blame {
    pub(super) culprit: Origin,
    /// The instruction that last wrote the wrong value.
    pub(super) last_writer: Origin,
    /// The register whose value was given up or never set, if the walk ends at one.
    pub(super) lost: Option<Cell>,
    pub(super) through_opaque: bool,
    pub(super) format: Option<Format>,
    /// The reads that the walk passed.
    pub(super) needs: Vec<Need>,
}

/// One lane of one write in a log.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    log: &'a Log,
    record: usize,
    write: usize,
    lane: usize,
}

/// `right` and `wrong` are the writes of the value that differs, and `expected` the input's value.
pub(super) fn blame<'a>(
    input: &Log,
    mut right: Option<Site<'a>>,
    wrong: Site<'a>,
    expected: Word,
) -> Blame {
    let last_writer = wrong.record().origin;
    let format = right
        .and_then(Site::computation)
        .and_then(|site| match site.record().nature {
            Nature::Compute(format) => format,
            _ => None,
        });
    let mut blame = Blame {
        culprit: last_writer,
        last_writer,
        lost: None,
        through_opaque: false,
        format,
        needs: Vec::new(),
    };
    let (mut next, mut expected) = (Some(wrong), Some(expected));
    while let Some(site) = next {
        let record = site.record();
        blame.lost = site.is_undefined().then(|| site.cell());
        // Zeros are everywhere, so having overwritten one says nothing.
        let destroys = expected.is_some_and(|expected| {
            expected.bits != 0 && site.write().old.lane(site.lane) == expected
        });
        if record.nature != Nature::Stash || destroys || site.buried().is_some() {
            blame.culprit = record.origin.or(blame.culprit);
        }
        next = match record.nature {
            Nature::Stash if destroys || site.buried().is_some() => None,
            Nature::Copy if destroys && !site.has_counterpart(input) => None,
            Nature::Copy | Nature::Stash => {
                let source = site.copied();
                (blame.needs).extend(site.need(site.copied_read(), right, expected));
                if source.is_none_or(|source| source.record().nature == Nature::Fresh)
                    && site.fetches()
                {
                    blame.culprit = expected
                        .and_then(|expected| site.stray_stash(expected))
                        .or(blame.culprit);
                }
                source.filter(|source| {
                    source.record().nature == Nature::Stash || !source.is_mirrored(input)
                })
            }
            Nature::Compute(_) => {
                blame.through_opaque |= record
                    .application
                    .is_some_and(|application| !application.is_load);
                let counterpart = right.and_then(Site::computation);
                let (ours, theirs) = site.differing_arguments(counterpart, input);
                right = ours.and_then(|read| counterpart?.source(read));
                expected = ours
                    .zip(counterpart)
                    .map(|(read, site)| read.value.lane(site.argument_lane()));
                let reads = record.reads.iter();
                (blame.needs)
                    .extend(reads.filter_map(|read| site.need(Some(read), right, expected)));
                let mut sources = record.reads.iter().filter_map(|read| site.source(read));
                theirs
                    .or_else(|| sources.find(|source| site.is_undefined() && source.is_undefined()))
            }
            Nature::Fresh => None,
        };
    }
    blame
}

impl<'a> Site<'a> {
    /// The last write before record `before` to any of `bits` of `cell` in `lane`.
    pub(super) fn find(
        log: &'a Log,
        cell: Cell,
        bits: u32,
        lane: usize,
        before: usize,
    ) -> Option<Self> {
        log.writer(cell, bits, lane, before)
            .map(|(record, write)| Self {
                log,
                record,
                write,
                lane,
            })
    }

    fn record(self) -> &'a Record {
        &self.log.records[self.record]
    }

    fn write(self) -> &'a Write {
        &self.record().writes[self.write]
    }

    fn is_undefined(self) -> bool {
        self.write().new.lane(self.lane).undefined != 0
    }

    /// A scalar's lane may be any, but a lane mask is computed from active ones.
    fn argument_lane(self) -> usize {
        let record = self.record();
        let is_idle =
            matches!(record.nature, Nature::Compute(_)) && record.exec >> self.lane & 1 == 0;
        each_lane(record.exec)
            .next()
            .filter(|_| is_idle)
            .unwrap_or(self.lane)
    }

    fn source(self, read: &Read) -> Option<Self> {
        Self::find(
            self.log,
            read.cell,
            read.bits,
            read.lane.unwrap_or(self.argument_lane()),
            self.record,
        )
    }

    pub(super) fn cell(self) -> Cell {
        self.write().cell
    }

    /// The instruction whose result this write is, or is a plain copy of.
    pub(super) fn maker(self) -> Origin {
        let copies = |site: &Self| (site.record().nature == Nature::Copy).then(|| site.copied())?;
        std::iter::successors(Some(self), copies)
            .last()?
            .record()
            .origin
    }

    fn need(
        self,
        read: Option<&Read>,
        right: Option<Self>,
        expected: Option<Word>,
    ) -> Option<Need> {
        let read = read?;
        Some(Need {
            cell: read.cell,
            bits: read.bits,
            lane: read.lane.unwrap_or(self.argument_lane()),
            before: self.record,
            expected: expected?,
            original: right?.cell(),
            maker: right?.maker(),
        })
    }

    fn copied_read(self) -> Option<&'a Read> {
        let reads = &self.record().reads;
        reads.get(self.write).or(reads.first())
    }

    /// The write that this copy repeats.
    fn copied(self) -> Option<Self> {
        self.source(self.copied_read()?)
    }

    /// Whether this copy comes out of one lane or out of memory.
    fn fetches(self) -> bool {
        self.copied_read()
            .is_some_and(|read| read.lane.is_some() || matches!(read.cell, Cell::Memory(_)))
    }

    /// The computation that this write is, or is a copy of.
    fn computation(self) -> Option<Self> {
        let copies = |site: &Self| {
            matches!(site.record().nature, Nature::Copy | Nature::Stash).then(|| site.copied())?
        };
        std::iter::successors(Some(self), copies)
            .find(|site| matches!(site.record().nature, Nature::Compute(_)))
    }

    /// An argument of the input's computation that this one lacks, and the write of one that this has instead.
    fn differing_arguments(
        self,
        counterpart: Option<Self>,
        input: &Log,
    ) -> (Option<&'a Read>, Option<Self>) {
        let (theirs, lane) = (&self.record().reads, self.argument_lane());
        let Some(counterpart) =
            counterpart.filter(|site| site.record().epoch == self.record().epoch)
        else {
            let sources = theirs.iter().filter_map(|read| self.source(read));
            let suspects = sources.filter(|source| !source.is_mirrored(input));
            return (None, suspects.min_by_key(|source| source.record));
        };
        let (ours, our_lane) = (counterpart.record(), counterpart.argument_lane());
        let delivers = |a: &Read, b: &Read| {
            let aligned = |read: &Read, lane| {
                read.value
                    .lane(lane)
                    .map(|bits| (bits & read.bits) >> read.bits.trailing_zeros())
            };
            aligned(a, our_lane).missed_by(aligned(b, lane)) == 0
        };
        let mut lost: Vec<&Read> = ours.reads.iter().collect();
        let mut new = Vec::new();
        for read in theirs {
            match lost.iter().position(|ours| delivers(ours, read)) {
                Some(position) => drop(lost.remove(position)),
                None if ours
                    .addresses
                    .iter()
                    .any(|address| address.lane(0) == read.value.lane(lane)) => {}
                None => new.push(read),
            }
        }
        let wrong = new.first();
        let same_cell = lost.iter().find(|ours| {
            wrong.is_some_and(|wrong| ours.cell == wrong.cell && is_physical(ours.cell))
        });
        // A register of the input that is missing here may only have been a constant that was folded.
        let computed = || {
            lost.iter().find(|read| {
                counterpart
                    .source(read)
                    .and_then(Self::computation)
                    .is_some()
            })
        };
        let is_right_operand =
            same_cell.is_some() || !wrong.is_some_and(|wrong| is_physical(wrong.cell));
        let source = wrong.and_then(|read| self.source(read));
        let ours = same_cell.or_else(computed).or(lost.first()).copied();
        // Small values are often mirrored by chance, so like computations are followed regardless.
        let making = |site: Option<Self>| {
            site?
                .computation()
                .map(Self::record)
                .map(|record| (record.epoch, record.nature, record.reads.len()))
        };
        let is_alike = making(source).is_some()
            && making(source) == making(ours.and_then(|read| counterpart.source(read)));
        let follows = |source: &Self| {
            same_cell.is_some() || is_right_operand && (is_alike || !source.is_mirrored(input))
        };
        (ours, source.filter(follows))
    }

    /// Whether the input writes the same place and lane at this point, so that replacing the old
    /// value is no fault in itself.
    fn has_counterpart(self, input: &Log) -> bool {
        let mut writes = input
            .epoch(self.record().epoch)
            .iter()
            .flat_map(|record| &record.writes);
        writes.any(|ours| ours.cell == self.write().cell && ours.lanes >> self.lane & 1 == 1)
    }

    /// The other instruction's stash that this one overwrites before it has been read back.
    fn buried(self) -> Option<Self> {
        let write = self.write();
        let reads_back =
            |read: &Read| read.cell == write.cell && read.lane.is_none_or(|lane| lane == self.lane);
        Self::find(self.log, write.cell, write.bits, self.lane, self.record).filter(|earlier| {
            [self, *earlier]
                .iter()
                .all(|site| site.record().nature == Nature::Stash)
                && earlier.record().origin != self.record().origin
                && !self.log.records[earlier.record + 1..self.record]
                    .iter()
                    .any(|between| between.reads.iter().any(reads_back))
        })
    }

    /// This fetch found nothing stashed. The stash of `expected` is to blame if it collided with another.
    fn stray_stash(self, expected: Word) -> Origin {
        let stashes = self.log.records[..self.record]
            .iter()
            .enumerate()
            .rev()
            .filter(|(_, record)| record.nature == Nature::Stash);
        let sites = stashes.flat_map(|(record, stash)| {
            stash.writes.iter().enumerate().map(move |(index, write)| {
                let lane = if write.lanes >> self.lane & 1 == 1 {
                    self.lane
                } else {
                    write.lanes.trailing_zeros() as usize % 64
                };
                Self {
                    log: self.log,
                    record,
                    write: index,
                    lane,
                }
            })
        });
        let collisions = sites.filter_map(|site| Some([site, site.buried()?]));
        collisions
            .flatten()
            .find(|site| site.write().new.lane(site.lane) == expected)?
            .record()
            .origin
    }

    fn is_mirrored(self, input: &Log) -> bool {
        let theirs = self.write();
        let agrees = |value: &Dword, lanes: u64| {
            lanes >> self.lane & 1 == 1
                && value.lane(self.lane).undefined & theirs.bits != theirs.bits
                && each_lane(lanes & theirs.lanes).all(|lane| {
                    value.lane(lane).missed_by(theirs.new.lane(lane)) & theirs.bits == 0
                })
        };
        let is_comparable = |ours: &Write| {
            ours.cell == theirs.cell || !is_physical(ours.cell) && !is_physical(theirs.cell)
        };
        input.epoch(self.record().epoch).iter().any(|ours| {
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

fn is_physical(cell: Cell) -> bool {
    matches!(cell, Cell::Register(loc) if loc.physical().is_some())
}
