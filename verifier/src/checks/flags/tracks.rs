//! Backward liveness, one track at a time, and the claims that it contradicts.
//!
//! Liveness spreads only through the blocks where a track is live, so the cost is the total size of the live ranges.

use std::collections::VecDeque;
use std::ops::Range;

use laneproof_mir::{BlockId, PhysReg, Reg};
use rustc_hash::FxHashMap;

use super::Subject;
use super::events::{Action, Event, Events};
use super::finding::{Finding, Rule};

/// What one track does in one block.
#[derive(Clone, Default)]
struct Summary {
    /// Its events there.
    events: Range<usize>,
    written: u64,
    live_in: u64,
    live_out: u64,
}

struct Track<'a> {
    subject: &'a Subject<'a>,
    events: &'a [Event],
    /// The physical registers, if only a block's listed live-ins can be live into it.
    listed: Option<PhysReg>,
    blocks: Vec<Summary>,
    /// The blocks whose summaries are not blank.
    touched: Vec<BlockId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Seek {
    NextRead,
    EarlierValue,
}

pub(super) fn check(subject: &Subject<'_>, all: &Events, findings: &mut Vec<Finding>) {
    let blocks = vec![Summary::default(); subject.function.blocks.len()];
    let mut track = Track {
        subject,
        events: &[],
        listed: None,
        blocks,
        touched: Vec::new(),
    };
    for events in all.events.chunk_by(|a, b| a.track == b.track) {
        let index = events[0].track as usize;
        let reg = all.regs[index];
        track.events = events;
        track.listed = reg
            .phys()
            .filter(|_| index < all.first_lane_track && subject.function.tracks_reg_liveness);
        track.solve();
        track.judge(reg, findings);
        for block in track.touched.drain(..) {
            track.blocks[block.index()] = Summary::default();
        }
    }
}

impl Track<'_> {
    /// The cells that may be live into a block.
    fn admitted(&self, block: BlockId) -> u64 {
        self.listed.map_or(u64::MAX, |regs| {
            self.subject.liveins[block.index()].mask_of(regs)
        })
    }

    fn solve(&mut self) {
        let mut start = 0;
        for events in self.events.chunk_by(|a, b| a.block == b.block) {
            let mut summary = Summary {
                events: start..start + events.len(),
                ..Summary::default()
            };
            for event in events {
                match event.action {
                    Action::Read => summary.live_in |= event.cells & !summary.written,
                    Action::Write | Action::Erase => summary.written |= event.cells,
                    Action::Claim(_) => {}
                }
            }
            start = summary.events.end;
            self.blocks[events[0].block.index()] = summary;
            self.touched.push(events[0].block);
        }
        let mut work = self.touched.clone();
        while let Some(block) = work.pop() {
            let live = self.blocks[block.index()].live_in & self.admitted(block);
            for &from in self.subject.cfg.predecessors(block) {
                let summary = &mut self.blocks[from.index()];
                if live & !summary.live_out == 0 {
                    continue;
                }
                summary.live_out |= live;
                self.touched.push(from);
                if live & !summary.written & !summary.live_in != 0 {
                    summary.live_in |= live & !summary.written;
                    work.push(from);
                }
            }
        }
    }

    fn judge(&self, reg: Reg, findings: &mut Vec<Finding>) {
        let has_values = self
            .events
            .iter()
            .any(|event| event.action == Action::Write);
        let (mut block, mut live) = (None, 0);
        for (position, event) in self.events.iter().enumerate().rev() {
            if block.replace(event.block) != Some(event.block) {
                live = self.blocks[event.block.index()].live_out;
            }
            let (rule, mut cells) = match event.action {
                Action::Read => {
                    live |= event.cells;
                    continue;
                }
                Action::Claim(rule) => (rule, live & event.cells),
                Action::Write | Action::Erase => {
                    live &= !event.cells;
                    continue;
                }
            };
            // One read blames only the nearest false claim.
            live &= !cells;
            let needs_value = rule == Rule::ImplicitDefHidesLane
                || (rule == Rule::ImplicitDefHidesValue && reg.virt().is_some());
            if needs_value && cells != 0 {
                cells = has_values
                    .then(|| self.seek(Seek::EarlierValue, position, cells))
                    .flatten()
                    .map_or(0, |write| write.cells & cells);
            }
            if cells != 0 {
                let reader = self
                    .seek(Seek::NextRead, position, cells)
                    .map(|read| read.at);
                findings.push(Finding {
                    rule,
                    at: event.at,
                    operand: event.operand as usize,
                    reg,
                    cells,
                    reader,
                });
            }
        }
    }

    /// Follows the cells from the claim at `position` to the nearest event of the kind sought.
    fn seek(&self, seek: Seek, position: usize, cells: u64) -> Option<Event> {
        let (claim, forward) = (self.events[position], seek == Seek::NextRead);
        let all = self.blocks[claim.block.index()].events.clone();
        let own = self.events[all.start..position]
            .iter()
            .rev()
            .take_while(|event| event.at == claim.at)
            .count();
        let mut queue = VecDeque::from([(
            claim.block,
            if forward {
                position..all.end
            } else {
                all.start..position - own
            },
            cells,
        )]);
        let mut seen: FxHashMap<BlockId, u64> = FxHashMap::default();
        while let Some((block, range, mut cells)) = queue.pop_front() {
            let mut events = self.events[range].iter();
            while let Some(event) = if forward {
                events.next()
            } else {
                events.next_back()
            }
            .filter(|_| cells != 0)
            {
                match (event.action, seek) {
                    _ if event.cells & cells == 0 => {}
                    (Action::Read, Seek::NextRead) | (Action::Write, Seek::EarlierValue) => {
                        return Some(Event {
                            cells: event.cells & cells,
                            ..*event
                        });
                    }
                    (Action::Write | Action::Erase, _) => cells &= !event.cells,
                    _ => {}
                }
            }
            for &next in if forward {
                &self.subject.function[block].successors
            } else {
                self.subject.cfg.predecessors(block)
            } {
                let (summary, seen) = (&self.blocks[next.index()], seen.entry(next).or_default());
                let fresh = cells
                    & !*seen
                    & if forward {
                        summary.live_in & self.admitted(next)
                    } else {
                        u64::MAX
                    };
                if fresh != 0 {
                    *seen |= fresh;
                    queue.push_back((next, summary.events.clone(), fresh));
                }
            }
        }
        None
    }
}
