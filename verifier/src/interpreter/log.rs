//! What each step of a run read and wrote. Only a replay keeps one.

use rustc_hash::FxHashMap;

use super::shared::Byte;
use super::value::Dword;
use crate::program::{Claims, Loc, Origin};
use crate::semantics::{Format, Symbol};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Cell {
    Register(Loc),
    /// The dword at this address of each lane's scratch memory.
    Memory(u32),
}

#[derive(Clone, Debug)]
pub(super) struct Read {
    pub(super) value: Dword,
    pub(super) cell: Cell,
    pub(super) bits: u32,
    /// The one lane that all lanes of the result read. Otherwise each reads its own.
    pub(super) lane: Option<usize>,
}

#[derive(Clone, Debug)]
pub(super) struct Write {
    pub(super) cell: Cell,
    pub(super) bits: u32,
    pub(super) lanes: u64,
    pub(super) old: Dword,
    pub(super) new: Dword,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Nature {
    /// Its nth write is a copy of its nth read.
    Copy,
    /// A copy into one lane or into memory, where the other function need not have the value.
    Stash,
    Compute(Option<Format>),
    /// A value from outside, or none.
    Fresh,
}

/// One use of a function whose values the interpreter makes up.
#[derive(Clone, Copy, Debug)]
pub(super) struct Application {
    pub(super) symbol: Symbol,
    pub(super) is_load: bool,
    /// A hash of the arguments.
    pub(super) ordered: u64,
    /// A hash of the arguments that is blind to their order.
    pub(super) unordered: u64,
}

#[derive(Clone, Debug)]
pub(super) struct Record {
    pub(super) origin: Origin,
    /// The number of branches and events before this step.
    pub(super) epoch: u32,
    pub(super) exec: u64,
    pub(super) nature: Nature,
    pub(super) reads: Vec<Read>,
    /// The frame addresses that it read, which the other function may have to compute.
    pub(super) addresses: Vec<Dword>,
    pub(super) writes: Vec<Write>,
    pub(super) application: Option<Application>,
}

/// The bytes of memory that one access reached.
#[derive(Clone, Debug)]
pub(super) struct Touched {
    /// For each lane that took part, its first byte.
    pub(super) starts: Vec<(usize, Byte)>,
    pub(super) bytes: u16,
    pub(super) claims: Claims,
    pub(super) is_store: bool,
}

impl Touched {
    pub(super) fn new(starts: &[Option<Byte>], bytes: u16, claims: Claims, is_store: bool) -> Self {
        let starts = starts
            .iter()
            .enumerate()
            .filter_map(|(lane, &start)| Some((lane, start?)));
        Self {
            starts: starts.collect(),
            bytes,
            claims,
            is_store,
        }
    }

    /// Each byte with its lane.
    pub(super) fn bytes(&self) -> impl Iterator<Item = (usize, Byte)> {
        self.starts.iter().flat_map(|&(lane, (memory, first))| {
            (0..self.bytes).map(move |byte| (lane, (memory, first.wrapping_add(byte.into()))))
        })
    }
}

#[derive(Default)]
pub(super) struct Log {
    pub(super) touched: Vec<Touched>,
    pub(super) records: Vec<Record>,
    /// For each cell, the record and the position of every write to it.
    history: FxHashMap<Cell, Vec<(usize, usize)>>,
}

impl Log {
    pub(super) fn begin(&mut self, origin: Origin, epoch: u32, exec: u64) {
        let (reads, addresses, writes) = Default::default();
        let nature = Nature::Fresh;
        self.records.push(Record {
            origin,
            epoch,
            exec,
            nature,
            reads,
            addresses,
            writes,
            application: None,
        });
    }

    pub(super) fn current(&mut self) -> &mut Record {
        self.records.last_mut().expect("a step has begun")
    }

    pub(super) fn write(&mut self, write: Write) {
        let position = (self.records.len() - 1, self.current().writes.len());
        self.history.entry(write.cell).or_default().push(position);
        self.current().writes.push(write);
    }

    /// The record and the position of each write to any of `bits` before record `before`, latest first.
    pub(super) fn writes(
        &self,
        cell: Cell,
        bits: u32,
        before: usize,
    ) -> impl Iterator<Item = (usize, usize)> {
        let history = self.history.get(&cell).map_or(&[][..], Vec::as_slice);
        let earlier = &history[..history.partition_point(|&(record, _)| record < before)];
        (earlier.iter().rev().copied())
            .filter(move |&(record, write)| self.records[record].writes[write].bits & bits != 0)
    }

    /// The last of them in `lane`.
    pub(super) fn writer(
        &self,
        cell: Cell,
        bits: u32,
        lane: usize,
        before: usize,
    ) -> Option<(usize, usize)> {
        self.writes(cell, bits, before)
            .find(|&(record, write)| self.records[record].writes[write].lanes >> lane & 1 == 1)
    }

    pub(super) fn epoch(&self, epoch: u32) -> &[Record] {
        let start = self.records.partition_point(|record| record.epoch < epoch);
        &self.records[start..self.records.partition_point(|record| record.epoch <= epoch)]
    }
}
