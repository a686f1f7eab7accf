//! Says how a value was lost, where it is one of the two ways in which allocation loses lanes.
//!
//! Either a spill, reload or copy would have delivered the value, but ran with the lane off. Or the value was in
//! its place, and another one was written over it. Both are read off the logs of a run, so the statement is true of
//! that run. Which read is the one that matters comes from [`super::blame`], which is a heuristic.

use laneproof_mir::{Function, InstrRef, op};

use super::log::{Cell, Log, Nature, Record, Write};
use super::value::{Word, each_lane};
use crate::program::{Locations, Meaning, Origin};

/// A read of the output that should have given `expected`.
#[derive(Clone, Copy)]
pub(super) struct Need {
    pub(super) cell: Cell,
    pub(super) bits: u32,
    pub(super) lane: usize,
    /// The position of the reader's record.
    pub(super) before: usize,
    pub(super) expected: Word,
    /// Where the input has the value.
    pub(super) original: Cell,
    /// The input's instruction that made it.
    pub(super) maker: Origin,
}

pub(super) struct Runs<'a> {
    pub(super) logs: [&'a Log; 2],
    pub(super) locations: [&'a Locations; 2],
    pub(super) output: &'a Function,
}

impl Runs<'_> {
    /// `needs` lead back from the observation, so the last is nearest to the fault. Gives the instruction at fault, what it
    /// does, and the maker of the lost value.
    pub(super) fn cause(
        &self,
        needs: &[Need],
        is_undefined: bool,
    ) -> Option<((InstrRef, String), Origin)> {
        // Where the output has no value at all, even a zero that it could have had says something.
        let needs = || {
            needs
                .iter()
                .rev()
                .filter(|need| is_undefined || is_telling(need.expected))
        };
        (needs().find_map(|need| Some((self.skipped(need, is_undefined)?, need.maker))))
            .or_else(|| needs().find_map(|need| Some((self.overwritten(need)?, need.maker))))
    }

    fn skipped(&self, need: &Need, is_undefined: bool) -> Option<(InstrRef, String)> {
        let log = self.logs[1];
        let has_lane = |lanes: u64| lanes >> need.lane & 1 == 1;
        let (position, _) = log
            .writes(need.cell, need.bits, need.before)
            .take_while(|&(record, write)| !has_lane(log.records[record].writes[write].lanes))
            .find(|&(record, write)| {
                let record = &log.records[record];
                matches!(record.nature, Nature::Copy | Nature::Stash)
                    && !has_lane(record.exec)
                    && (record.exec == 0 && is_undefined
                        || (record.reads.get(write))
                            .is_some_and(|read| read.value.lane(need.lane) == need.expected))
            })?;
        let at = log.records[position].origin?;
        let in_block = |record: &&Record| record.origin.is_none_or(|other| other.block == at.block);
        let (earlier, later) = log.records.split_at(position);
        let is_on = |record: &Record| has_lane(record.exec);
        let when = if later.iter().take_while(in_block).any(is_on) {
            "before EXEC is restored"
        } else if earlier.iter().rev().take_while(in_block).any(is_on) {
            "after EXEC is narrowed"
        } else if log.records[position].exec == 0 {
            "with no lane active"
        } else {
            "under a narrower EXEC"
        };
        let (kind, value) = (self.kind(at), self.name(0, need.original)?);
        let block = self.output.blocks[at.block.index()].number;
        let cause = format!("the {kind} of {value} runs {when} in bb.{block}");
        Some((at, cause))
    }

    fn overwritten(&self, need: &Need) -> Option<(InstrRef, String)> {
        let [input, log] = self.logs;
        let (record, write) = log.writer(need.cell, need.bits, need.lane, need.before)?;
        let (record, write) = (&log.records[record], &log.records[record].writes[write]);
        let new = write.new.lane(need.lane);
        if write.old.lane(need.lane) != need.expected || new == need.expected || !is_telling(new) {
            return None;
        }
        let writes_it = |ours: &&Write| {
            self.is_virtual(ours.cell)
                && ours.cell != need.original
                && each_lane(ours.lanes).any(|lane| ours.new.lane(lane) == new)
        };
        let so_far = input.records.iter().rev();
        let so_far = so_far.skip_while(|ours| ours.epoch > record.epoch);
        let other = so_far.flat_map(|ours| &ours.writes).find(writes_it)?;
        let at = record.origin.filter(|_| self.is_virtual(need.original))?;
        let cause = format!(
            "the {} of {} in bb.{} overwrites {} in {}",
            self.kind(at),
            self.name(0, other.cell)?,
            self.output.blocks[at.block.index()].number,
            self.name(0, need.original)?,
            self.name(1, need.cell)?
        );
        Some((at, cause))
    }

    fn kind(&self, at: InstrRef) -> &'static str {
        let opcode = self.output[at].opcode;
        match opcode.spill() {
            Some(spill) if spill.is_save => "spill",
            Some(_) => "reload",
            None if opcode == op::COPY => "copy",
            None => "def",
        }
    }

    fn is_virtual(&self, cell: Cell) -> bool {
        matches!(cell, Cell::Register(loc) if matches!(self.locations[0].meaning(loc), Meaning::Virtual(_)))
    }

    fn name(&self, side: usize, cell: Cell) -> Option<String> {
        match cell {
            Cell::Register(loc) => Some(self.locations[side].name(loc.into())),
            Cell::Memory(_) => None,
        }
    }
}

/// Zeros are everywhere, so finding one says nothing.
fn is_telling(word: Word) -> bool {
    word.value().is_some_and(|bits| bits != 0)
}

/// "lane 3 is lost", or "lanes 0, 2 and 32 to 63 are lost".
pub(super) fn lost(lanes: u64) -> String {
    const MOST_RANGES: usize = 4;
    let firsts = each_lane(lanes & !(lanes << 1));
    let ranges = firsts.zip(each_lane(lanes & !(lanes >> 1)));
    let ranges: Vec<String> = ranges
        .map(|(first, last)| match first == last {
            true => first.to_string(),
            false => format!("{first} to {last}"),
        })
        .collect();
    match &ranges[..] {
        [lane] if lanes.is_power_of_two() => format!("lane {lane} is lost"),
        [range] => format!("lanes {range} are lost"),
        [most @ .., last] if ranges.len() <= MOST_RANGES => {
            format!("lanes {} and {last} are lost", most.join(", "))
        }
        _ => format!("the lanes {lanes:#x} are lost"),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn lanes_read_as_ranges() {
        for (lanes, text) in [
            (1 << 63, "lane 63 is lost"),
            (!0 << 32, "lanes 32 to 63 are lost"),
            (0b111_0101, "lanes 0, 2 and 4 to 6 are lost"),
            (0x5555, "the lanes 0x5555 are lost"),
        ] {
            assert_eq!(super::lost(lanes), text);
        }
    }
}
