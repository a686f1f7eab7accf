//! The state in which a wave starts, and all that the outside world later tells it.
//!
//! Every value is a keyed hash of the seed, so a state is small, costs nothing for what a run does
//! not read, and is the same for both functions. The hashes are shaped to meet edge cases.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::value::{Dword, Word};
use crate::program::{Anchor, Loc, Locations, STACK_ALIGN};
use crate::semantics::{Format, Symbol, Width, ones};

const FORMAT_VERSION: u32 = 1;

/// A wave's registers on entry, and the results of its loads and calls.
///
/// The seed gives every value that has not been set. A register is named as in MIR, one dword at a
/// time: `$sgpr4`, `$vgpr0`, `$vcc_lo`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WaveState {
    version: Version,
    seed: u64,
    /// Numbers that the seed draws often, usually those that the functions mention.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    constants: Vec<u32>,
    /// The same value in every lane.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    registers: BTreeMap<String, u32>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    lanes: BTreeMap<String, BTreeMap<u8, u32>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    stack: Option<u32>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    objects: BTreeMap<String, u32>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    symbols: BTreeMap<u64, u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "u32")]
struct Version(u32);

impl TryFrom<u32> for Version {
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        match version {
            FORMAT_VERSION => Ok(Self(version)),
            _ => Err(format!(
                "the state has format version {version}, and this laneproof reads {FORMAT_VERSION}"
            )),
        }
    }
}

/// What a seed's values are like.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Temper {
    /// All different, which shows a value that went astray.
    Wild,
    /// Sizes, indexes and work-item numbers, which lead a kernel past its guards and into its loops.
    Calm,
    Edgy,
    Mixed,
}

/// What asks for a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Entry,
    ScalarLoad,
    Other,
}

impl WaveState {
    /// The state that `seed` stands for.
    pub fn new(seed: u64) -> Self {
        Self {
            version: Version(FORMAT_VERSION),
            seed,
            constants: Vec::new(),
            registers: BTreeMap::new(),
            lanes: BTreeMap::new(),
            stack: None,
            objects: BTreeMap::new(),
            symbols: BTreeMap::new(),
        }
    }

    /// The seed that gives every value that has not been set.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// Sets EXEC on entry. A wave of 32 lanes takes the low half.
    pub fn set_exec(&mut self, exec: u64) {
        self.set_register("$exec_lo", exec as u32);
        self.set_register("$exec_hi", (exec >> 32) as u32);
    }

    /// Sets a register on entry, in all lanes.
    pub fn set_register(&mut self, name: &str, value: u32) {
        self.lanes.remove(name);
        self.registers.insert(name.to_owned(), value);
    }

    /// Sets one lane of a vector register on entry.
    pub fn set_register_lane(&mut self, name: &str, lane: u8, value: u32) {
        self.lanes
            .entry(name.to_owned())
            .or_default()
            .insert(lane, value);
    }

    pub(crate) fn set_scalar(&mut self, loc: Loc, value: u32) {
        self.set_register(&name(loc), value);
    }

    pub(crate) fn set_lane(&mut self, loc: Loc, lane: u8, value: u32) {
        self.set_register_lane(&name(loc), lane, value);
    }

    /// Sets an object's address, or the stack pointer before rounding, in bytes per lane.
    pub(crate) fn set_anchor(&mut self, anchor: Anchor, address: u32) {
        match anchor {
            Anchor::Zero => {}
            Anchor::Stack { .. } => self.stack = Some(address),
            Anchor::Object { index, .. } => drop(self.objects.insert(index.to_string(), address)),
        }
    }

    pub(crate) fn set_symbol(&mut self, symbol: Symbol, value: u64) {
        self.symbols.insert(symbol.0, value);
    }

    pub(super) fn with_constants(self, constants: &[u32]) -> Self {
        Self {
            constants: constants.to_vec(),
            ..self
        }
    }

    pub(super) fn key(&self, topic: &str) -> Symbol {
        Symbol::named(topic).with(self.seed)
    }

    fn temper(&self) -> Temper {
        [Temper::Wild, Temper::Calm, Temper::Edgy, Temper::Mixed][(self.seed % 4) as usize]
    }

    pub(super) fn exec(&self, wave_size: u32) -> u64 {
        let hash = self.key("exec").0;
        let (all, lane, noise) = (
            ones(wave_size as Width),
            (hash >> 8) % u64::from(wave_size),
            Symbol(hash).with(0).0,
        );
        let drawn = match hash % 12 {
            0..3 => all,
            3 => 1 << lane,
            4 => 1,
            5 => all & !1,
            6 => all >> (wave_size / 2),
            7 => all & all << (wave_size / 2),
            8 => all >> lane,
            9 => all & noise & !1,
            _ => all & noise,
        };
        let half = |name, drawn: u64| {
            self.registers
                .get(name)
                .map_or(drawn & ones(32), |&set| set.into())
        };
        match (half("$exec_lo", drawn) | half("$exec_hi", drawn >> 32) << 32) & all {
            0 => all,
            exec => exec,
        }
    }

    pub(super) fn anchor(&self, anchor: Anchor) -> u32 {
        match anchor {
            Anchor::Zero => 0,
            Anchor::Stack { align } => {
                let drawn = (self.key("stack").0 % 1024) as u32 * STACK_ALIGN;
                let base = self.stack.unwrap_or(drawn) / STACK_ALIGN * STACK_ALIGN;
                base.checked_next_multiple_of(align).unwrap_or(0)
            }
            Anchor::Object { index, align } => {
                let name = index.to_string();
                let drawn = (1 << 16) + (self.key(&name).0 % (1 << 16)) as u32;
                self.objects.get(&name).unwrap_or(&drawn) / align.max(1) * align.max(1)
            }
        }
    }

    pub(super) fn symbol(&self, symbol: Symbol) -> u64 {
        self.symbols
            .get(&symbol.0)
            .copied()
            .unwrap_or_else(|| symbol.with(self.seed).0)
    }

    /// A physical register's value on entry, unless the contract fixes it.
    pub(super) fn entry(&self, loc: Loc, locations: &Locations) -> Dword {
        let is_vector = locations.is_vector(loc);
        let all = if is_vector {
            ones(locations.wave_size() as Width)
        } else {
            0
        };
        let is_set = !self.registers.is_empty() || !self.lanes.is_empty();
        let name = if is_set { name(loc) } else { String::new() };
        let key = self.key("entry").with(loc.index() as u64);
        let mut value = match self.registers.get(&name) {
            Some(&value) => Dword::defined(value),
            None if !is_vector => Dword::defined(self.draw(Purpose::Entry, key, key.with(0))),
            None => self.draw_lanes(Purpose::Entry, key, all),
        };
        for (&lane, &set) in self
            .lanes
            .get(&name)
            .into_iter()
            .flatten()
            .filter(|(lane, _)| **lane < 64)
        {
            value.merge(&Dword::defined(set), u32::MAX, all & 1 << lane, all);
        }
        value
    }

    pub(super) fn draw_lanes(&self, purpose: Purpose, key: Symbol, lanes: u64) -> Dword {
        match (self.temper(), key.with(1).0 % 8) {
            (Temper::Calm, 0..6) | (Temper::Mixed, 0) if purpose == Purpose::Entry => {
                Dword::from_fn(lanes, |lane| Word::defined(lane as u32))
            }
            _ => Dword::from_fn(lanes, |lane| {
                Word::defined(self.draw(purpose, key, key.with(2 + lane as u64)))
            }),
        }
    }

    /// A value whose manner `family` picks, and which `hash` picks among those of that manner.
    pub(super) fn draw(&self, purpose: Purpose, family: Symbol, hash: Symbol) -> u32 {
        let (choice, noise) = (hash.0 >> 32, hash.0 as u32);
        let manner = match (self.temper(), purpose) {
            (Temper::Wild, _) => return noise,
            (Temper::Calm, Purpose::Entry) => [0, 0, 0, 0, 1, 1, 2, 7][(choice % 8) as usize],
            (Temper::Calm, Purpose::ScalarLoad) => [1, 2, 2, 2, 3, 3, 3, 0][(choice % 8) as usize],
            (Temper::Calm, Purpose::Other) => [1, 2, 6, 7][(choice % 4) as usize],
            (Temper::Edgy, _) => [1, 4, 4, 4, 5, 5, 6, 7][(choice % 8) as usize],
            (Temper::Mixed, _) if choice % 4 == 0 => choice >> 2 & 7,
            (Temper::Mixed, _) => family.0 % 8,
        };
        match manner {
            0 => 0,
            1 => noise % 4,
            2 => 1 + noise % 16,
            3 => 16 << (noise % 5),
            4 => edge(noise),
            5 if self.constants.is_empty() => edge(noise),
            5 => {
                let constant = self.constants[(noise >> 8) as usize % self.constants.len()];
                constant.wrapping_add([0, 0, 0, 0, 1, u32::MAX][noise as usize % 6])
            }
            6 => match noise % 4 {
                0 => {
                    (Format::F16.moderate(hash.with(0).0) << 16
                        | Format::F16.moderate(hash.with(1).0)) as u32
                }
                1 => (Format::F64.moderate(hash.with(0).0) >> 32) as u32,
                _ => Format::F32.moderate(hash.with(0).0) as u32,
            },
            _ => noise,
        }
    }
}

/// A boundary integer, or a zero, denormal, infinity or NaN of some format.
fn edge(noise: u32) -> u32 {
    const INTEGERS: [u32; 16] = [
        0,
        1,
        2,
        31,
        32,
        63,
        64,
        0xff,
        0xffff,
        0x1_0000,
        0xff_ffff,
        0x7fff_ffff,
        0x8000_0000,
        !1,
        !0,
        !0,
    ];
    let float = |format: Format, choice: u32| {
        let (one, infinity) = (format.power_of_two(0), format.infinity());
        let denormal = (format.nan() ^ infinity) | 1;
        let magnitudes = [
            0,
            1,
            denormal,
            one,
            infinity - 1,
            infinity,
            infinity | 1,
            format.nan(),
        ];
        magnitudes[(choice % 8) as usize]
            | if choice & 8 == 0 {
                0
            } else {
                format.sign_bit()
            }
    };
    match noise % 8 {
        0..4 => INTEGERS[(noise >> 8) as usize % INTEGERS.len()],
        4 | 5 => float(Format::F32, noise >> 8) as u32,
        6 => (float(Format::F16, noise >> 8) << 16 | float(Format::F16, noise >> 16)) as u32,
        _ => (float(Format::F64, noise >> 8) >> 32) as u32,
    }
}

/// Only physical registers have entry values.
fn name(loc: Loc) -> String {
    loc.physical()
        .map(|reg| reg.to_string())
        .unwrap_or_default()
}
