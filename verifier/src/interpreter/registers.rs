//! A wave's locations: reading a source, and writing a place under a lane mask.

use std::array;

use smallvec::SmallVec;

use super::arithmetic::Bits;
use super::columns::{Columns, Value};
use super::log::{Cell, Log, Read, Record, Write};
use super::state::WaveState;
use super::value::{Dword, MAX_LANES, Word};
use crate::program::{Anchor, Lanes, Loc, Locations, Pair, Place, Source};
use crate::semantics::{Width, ones};

const LOW_HALF: u32 = 0xffff;

pub(super) type Dwords = SmallVec<[Dword; 2]>;

/// A source of at most 64 bits, in every lane.
pub(super) struct Argument {
    width: Width,
    low: Dword,
    high: Dword,
}

impl Argument {
    #[inline]
    pub(super) fn lane(&self, lane: usize) -> Bits {
        let (low, high) = (self.low.lane(lane), self.high.lane(lane));
        let join = |low: u32, high: u32| u64::from(high) << 32 | u64::from(low);
        Bits {
            width: self.width,
            bits: join(low.bits, high.bits),
            undefined: join(low.undefined, high.undefined),
        }
    }

    /// Its values as a column, unless some bit of `lanes` is undefined.
    pub(super) fn column(&self, lanes: u64, columns: &mut Columns) -> Option<Value> {
        if !self.low.is_defined(lanes) || !self.high.is_defined(lanes) {
            return None;
        }
        let join = |low: Word, high: Word| u64::from(high.bits) << 32 | u64::from(low.bits);
        let column = match (&self.low, &self.high) {
            (&Dword::Uniform(low), &Dword::Uniform(high)) => [join(low, high); MAX_LANES],
            (Dword::Lanes(low), &Dword::Uniform(high)) => {
                array::from_fn(|lane| join(low[lane], high))
            }
            (low, high) => array::from_fn(|lane| join(low.lane(lane), high.lane(lane))),
        };
        Some(columns.add(self.width, column))
    }

    pub(super) fn is_uniform(&self) -> bool {
        self.low.is_uniform() && self.high.is_uniform()
    }
}

pub(super) struct Registers<'a> {
    pair: &'a Pair,
    state: &'a WaveState,
    pub(super) locations: &'a Locations,
    /// `None` until a location is first touched.
    cells: Vec<Option<Dword>>,
    /// The mask of the whole wave.
    pub(super) all: u64,
    pub(super) log: Option<Log>,
    /// The physical registers whose entry values were read.
    pub(super) entries_read: Vec<Loc>,
}

impl<'a> Registers<'a> {
    pub(super) fn new(
        pair: &'a Pair,
        locations: &'a Locations,
        state: &'a WaveState,
        log: Option<Log>,
    ) -> Self {
        let (cells, all) = (
            vec![None; locations.count()],
            ones(locations.wave_size() as Width),
        );
        Self {
            pair,
            state,
            locations,
            cells,
            all,
            log,
            entries_read: Vec::new(),
        }
    }

    /// Changes the record of the current step, if there is a log.
    pub(super) fn note(&mut self, change: impl FnOnce(&mut Record)) {
        if let Some(log) = &mut self.log {
            change(log.current());
        }
    }

    pub(super) fn entry(&self, loc: Loc) -> Dword {
        let locations = self.locations;
        if !locations.is_physical(loc) {
            return Dword::UNDEFINED;
        }
        if let Some(half) = locations.exec().locs().position(|exec| exec == loc) {
            return Dword::defined((self.state.exec(locations.wave_size()) >> (32 * half)) as u32);
        }
        match self.pair.stack_pointer {
            _ if loc == locations.mode().loc() => Dword::defined(self.pair.mode),
            _ if loc == locations.scc().loc() => {
                let drawn = self.state.entry(loc, locations).lane(0).bits;
                Dword::defined(drawn.count_ones() & 1)
            }
            Some((pointer, scale)) if pointer == loc => Dword::defined(
                self.state
                    .anchor(Anchor::Stack { align: 1 })
                    .wrapping_mul(scale),
            ),
            _ => self.state.entry(loc, locations),
        }
    }

    fn cell(&mut self, loc: Loc) -> &mut Dword {
        if self.cells[loc.index()].is_none() {
            self.cells[loc.index()] = Some(self.entry(loc));
            if self.locations.is_physical(loc) {
                self.entries_read.push(loc);
            }
        }
        self.cells[loc.index()].get_or_insert(Dword::UNDEFINED)
    }

    /// Whether `loc` has been neither read nor written.
    pub(super) fn is_untouched(&self, loc: Loc) -> bool {
        self.cells[loc.index()].is_none()
    }

    /// EXEC, unless some of it is undefined.
    pub(super) fn exec(&mut self) -> Option<u64> {
        let halves = self
            .locations
            .exec()
            .locs()
            .map(|loc| self.cell(loc).lane(0).value());
        halves.zip([0, 32]).try_fold(0, |exec, (half, shift)| {
            Some(exec | u64::from(half?) << shift)
        })
    }

    pub(super) fn mask(&self, lanes: Lanes, exec: u64) -> u64 {
        match lanes {
            Lanes::Active => exec,
            Lanes::Inactive => self.all & !exec,
            Lanes::All => self.all,
        }
    }

    /// Whether `source` is the same in all lanes whatever the state.
    pub(super) fn is_scalar(&self, source: Source) -> bool {
        source.is_uniform(|loc| self.locations.is_vector(loc))
    }

    fn read_cell(&mut self, loc: Loc, bits: u32, on_entry: bool) -> Dword {
        if on_entry {
            return self.entry(loc);
        }
        let value = self.cell(loc).clone();
        self.note(|record| {
            record.reads.push(Read {
                value: value.clone(),
                cell: Cell::Register(loc),
                bits,
                lane: None,
            })
        });
        value
    }

    /// A place of one unit, or an aligned dword.
    fn read_piece(&mut self, piece: Place, on_entry: bool) -> Dword {
        match (piece.units(), piece.is_high_half()) {
            (1, false) => self
                .read_cell(piece.loc(), LOW_HALF, on_entry)
                .map(|bits| bits & LOW_HALF),
            (1, true) => self
                .read_cell(piece.loc(), !LOW_HALF, on_entry)
                .map(|bits| bits >> 16),
            (_, false) => self.read_cell(piece.loc(), u32::MAX, on_entry),
            (_, true) => {
                let mut low = self.read_piece(piece.slice(0, 1), on_entry);
                let high = self
                    .read_piece(piece.slice(1, 1), on_entry)
                    .map(|bits| bits << 16);
                low.merge(&high, !LOW_HALF, self.all, self.all);
                low
            }
        }
    }

    /// The source's dwords, the last one filled up with zeros.
    pub(super) fn read(&mut self, source: Source) -> Dwords {
        let number = |bits: u64, width: Width| {
            [bits as u32, (bits >> 32) as u32]
                .into_iter()
                .take(width.div_ceil(32).into())
                .map(Dword::defined)
                .collect()
        };
        let constant: Dwords = match source {
            Source::Reg(place) => {
                return place
                    .dwords()
                    .map(|piece| self.read_piece(piece, false))
                    .collect();
            }
            Source::Entry(place) => {
                return place
                    .dwords()
                    .map(|piece| self.read_piece(piece, true))
                    .collect();
            }
            Source::Bit(place) => {
                return [self
                    .read_piece(place.slice(0, 1), false)
                    .map(|bits| bits & 1)]
                .into_iter()
                .collect();
            }
            Source::LaneBit(place) => {
                let mask = self.argument(Source::Reg(place)).lane(0);
                let bit = |lane| {
                    Word::new(
                        (mask.bits >> lane) as u32 & 1,
                        (mask.undefined >> lane) as u32 & 1,
                    )
                };
                return [Dword::from_fn(self.all, bit)].into_iter().collect();
            }
            Source::Undef { units } => {
                let piece = |at| {
                    Dword::Uniform(Word::new(
                        0,
                        if at + 1 == units { LOW_HALF } else { u32::MAX },
                    ))
                };
                return (0..units).step_by(2).map(piece).collect();
            }
            Source::LaneId => [Dword::from_fn(self.all, |lane| Word::defined(lane as u32))]
                .into_iter()
                .collect(),
            Source::Const { width, bits } => number(bits & ones(width), width),
            Source::Frame { anchor, offset } => number(
                self.state.anchor(anchor).wrapping_add_signed(offset).into(),
                32,
            ),
            Source::Symbol { symbol, width } => {
                number(self.state.symbol(symbol) & ones(width), width)
            }
        };
        if matches!(source, Source::Frame { .. }) {
            self.note(|record| record.addresses.push(constant[0].clone()));
        }
        constant
    }

    pub(super) fn argument(&mut self, source: Source) -> Argument {
        let mut dwords = self.read(source).into_iter();
        let mut next = || dwords.next().unwrap_or(Dword::defined(0));
        Argument {
            width: source.width().min(64) as Width,
            low: next(),
            high: next(),
        }
    }

    pub(super) fn write_cell(&mut self, loc: Loc, value: &Dword, bits: u32, lanes: u64) {
        let all = self.all;
        let (value, lanes) = match self.locations.is_vector(loc) {
            true => (value, lanes),
            false => (&Dword::Uniform(value.lane(0)), all),
        };
        if self.log.is_none() && bits == u32::MAX && lanes == all {
            self.cells[loc.index()] = Some(value.clone());
            return;
        }
        let old = self.log.is_some().then(|| {
            self.cells[loc.index()]
                .clone()
                .unwrap_or_else(|| self.entry(loc))
        });
        if bits == u32::MAX && lanes == all {
            self.cells[loc.index()] = Some(value.clone());
        }
        let cell = self.cell(loc);
        cell.merge(value, bits, lanes, all);
        if let Some(old) = old {
            let write = Write {
                cell: Cell::Register(loc),
                bits,
                lanes,
                old,
                new: cell.clone(),
            };
            self.log.get_or_insert_default().write(write);
        }
    }

    /// Writes `values` to the dwords of `place`, and zeros to the dwords beyond them.
    pub(super) fn write(&mut self, place: Place, values: &[Dword], lanes: u64) {
        let zero = Dword::defined(0);
        for (index, piece) in place.dwords().enumerate() {
            let value = values.get(index).unwrap_or(&zero);
            match (piece.units(), piece.is_high_half()) {
                (1, false) => self.write_cell(piece.loc(), value, LOW_HALF, lanes),
                (_, false) => self.write_cell(piece.loc(), value, u32::MAX, lanes),
                (units, true) => {
                    self.write_cell(piece.loc(), &value.map(|bits| bits << 16), !LOW_HALF, lanes);
                    if units == 2 {
                        self.write_cell(
                            piece.slice(1, 1).loc(),
                            &value.map(|bits| bits >> 16),
                            LOW_HALF,
                            lanes,
                        );
                    }
                }
            }
        }
    }
}
