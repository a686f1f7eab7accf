//! The claims that backward liveness contradicts, one track at a time.

use std::collections::VecDeque;
use std::ops::Range;

use laneproof_mir::{BlockId, PhysReg, Reg};
use rustc_hash::FxHashMap;

use super::Subject;
use super::events::{Action, Event, Events};
use super::finding::{Finding, Rule};
use crate::flow::Liveness;

struct Track<'a> {
    subject: &'a Subject<'a>,
    events: &'a [Event],
    /// The physical registers, if only a block's listed live-ins can be live into it.
    listed: Option<PhysReg>,
    liveness: Liveness<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Seek {
    NextRead,
    EarlierValue,
}

pub(super) fn check(subject: &Subject<'_>, all: &Events, findings: &mut Vec<Finding>) {
    let mut track = Track {
        subject,
        events: &[],
        listed: None,
        liveness: Liveness::new(&subject.cfg, subject.function.blocks.len()),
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
    }
}

/// The cells that may be live into a block.
fn admitted(subject: &Subject<'_>, listed: Option<PhysReg>, block: BlockId) -> u64 {
    listed.map_or(u64::MAX, |regs| {
        subject.liveins[block.index()].mask_of(regs)
    })
}

impl Track<'_> {
    fn solve(&mut self) {
        self.liveness.clear();
        for event in self.events {
            match event.action {
                Action::Read => self.liveness.note(event.block, event.cells, 0),
                Action::Write | Action::Erase => self.liveness.note(event.block, 0, event.cells),
                Action::Claim(_) => {}
            }
        }
        let (subject, listed) = (self.subject, self.listed);
        self.liveness
            .solve(|block| admitted(subject, listed, block));
    }

    /// The positions of a block's events.
    fn events_in(&self, block: BlockId) -> Range<usize> {
        self.events.partition_point(|event| event.block < block)
            ..self.events.partition_point(|event| event.block <= block)
    }

    fn judge(&self, reg: Reg, findings: &mut Vec<Finding>) {
        let has_values = self
            .events
            .iter()
            .any(|event| event.action == Action::Write);
        let (mut block, mut live) = (None, 0);
        for (position, event) in self.events.iter().enumerate().rev() {
            if block.replace(event.block) != Some(event.block) {
                live = self.liveness.live_out(event.block);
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
        let all = self.events_in(claim.block);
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
                let seen = seen.entry(next).or_default();
                let fresh = cells
                    & !*seen
                    & if forward {
                        self.liveness.live_in(next) & admitted(self.subject, self.listed, next)
                    } else {
                        u64::MAX
                    };
                if fresh != 0 {
                    *seen |= fresh;
                    queue.push_back((next, self.events_in(next), fresh));
                }
            }
        }
        None
    }
}
