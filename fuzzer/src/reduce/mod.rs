//! Shrinks a function while a predicate holds.
//!
//! Starting llc costs as much as compiling a hundred small functions, so the reducer asks few
//! questions with many candidates each. One round tries every edit alone. The next tries the edits
//! that worked together, in growing prefixes, and keeps the smallest candidate that still fails.
//! Several reductions run in step and share their rounds.

mod edit;
mod masks;
mod tidy;

use laneproof_mir::{Function, UnitSet};

use edit::{Edit, Size};
pub(crate) use masks::fixed_instrs;
pub(crate) use tidy::tidy;

use crate::generate::holes;

/// A function of up to this many instructions is offered every edit at once.
const SMALL: usize = 14;
/// How many stretches a larger function is first cut into.
const STRETCHES: usize = 12;

enum Phase {
    /// Each edit is on trial alone. `span` is how many instructions one edit drops.
    Singles {
        span: usize,
        edits: Vec<Edit>,
    },
    /// Prefixes of the edits that worked are on trial. `fallback` is the best of them alone.
    Together {
        fallback: Box<Function>,
    },
    Done,
}

struct Reduction {
    best: Function,
    holes: UnitSet,
    phase: Phase,
    candidates: Vec<Function>,
}

impl Reduction {
    fn new(best: Function) -> Self {
        let mut reduction = Self {
            holes: holes(&best),
            best,
            phase: Phase::Done,
            candidates: Vec::new(),
        };
        reduction.restart();
        reduction
    }

    fn restart(&mut self) {
        let count = self.best.instrs().count();
        self.offer(if count <= SMALL {
            0
        } else {
            count.div_ceil(STRETCHES)
        });
    }

    fn edited(&self, edits: &[Edit]) -> Option<Function> {
        let mut function = edit::apply(&self.best, edits);
        tidy(&mut function, &self.holes);
        let ends = |function: &Function| {
            function
                .blocks
                .iter()
                .any(|block| block.successors.is_empty())
        };
        let is_sound = function.check_shape().is_ok()
            && ends(&function) >= ends(&self.best)
            && reads_scratch_arguments(&function) <= reads_scratch_arguments(&self.best);
        (is_sound && Size::of(&function) < Size::of(&self.best)).then_some(function)
    }

    /// Offers drops of `span` instructions at a time, or every edit if `span` is 0.
    fn offer(&mut self, span: usize) {
        let edits = if span == 0 {
            edit::fine(&self.best)
        } else {
            edit::coarse(&self.best, span)
        };
        let tried = edits
            .into_iter()
            .filter_map(|edit| Some((self.edited(std::slice::from_ref(&edit))?, edit)));
        let (candidates, edits) = tried.unzip();
        self.candidates = candidates;
        self.phase = Phase::Singles { span, edits };
        if self.candidates.is_empty() {
            self.advance(&[]);
        }
    }

    /// Takes the answer for each candidate, and prepares the next round.
    fn advance(&mut self, fails: &[bool]) {
        let failing = std::mem::take(&mut self.candidates).into_iter().zip(fails);
        let smallest = failing
            .filter(|(_, fails)| **fails)
            .map(|(function, _)| function)
            .min_by_key(Size::of);
        match (std::mem::replace(&mut self.phase, Phase::Done), smallest) {
            (Phase::Done | Phase::Singles { span: 0, .. }, None) | (Phase::Done, _) => {}
            (Phase::Singles { span, .. }, None) => self.offer(span / 3),
            (Phase::Singles { edits, .. }, Some(fallback)) => {
                let good: Vec<_> = edits
                    .into_iter()
                    .zip(fails)
                    .filter(|(_, fails)| **fails)
                    .map(|(edit, _)| edit)
                    .collect();
                self.candidates = combinations(&good)
                    .filter_map(|edits| self.edited(&edits))
                    .collect();
                self.phase = Phase::Together {
                    fallback: Box::new(fallback),
                };
                if self.candidates.is_empty() {
                    self.advance(&[]);
                }
            }
            (Phase::Together { fallback }, together) => {
                self.best = together
                    .filter(|both| Size::of(both) < Size::of(&fallback))
                    .unwrap_or(*fallback);
                self.restart();
            }
        }
    }
}

/// Whether a kernel's body takes the registers that its prologue uses up to locate scratch memory.
fn reads_scratch_arguments(function: &Function) -> bool {
    let keys = [
        "privateSegmentBuffer",
        "flatScratchInit",
        "privateSegmentWaveByteOffset",
    ];
    let mut received = function
        .blocks
        .iter()
        .take(1)
        .flat_map(|entry| &entry.liveins);
    received.any(|live| {
        let mut arguments = keys
            .iter()
            .filter_map(|key| function.info.argument_reg(key));
        function.info.is_entry_function && arguments.any(|reg| reg.overlaps(live.reg))
    })
}

/// All the edits, and runs from either end. Two edits that work alone may each remove one of two
/// ways to fail, and a run has a chance to hold only one of them.
fn combinations(edits: &[Edit]) -> impl Iterator<Item = Vec<Edit>> {
    let count = edits.len();
    let mut lengths: Vec<_> = [2, 4, 6, 7].map(|eighths| count * eighths / 8).into();
    lengths.retain(|&length| length > 1);
    lengths.dedup();
    let ends = lengths
        .into_iter()
        .flat_map(move |length| [0..length, count - length..count]);
    ends.chain((count > 1).then_some(0..count))
        .map(|range| edits[range].to_vec())
}

/// Shrinks each function, and gives the results in order.
///
/// `still_fail` gets one round's candidates, each with the position of the function that it came
/// from, and says for each whether it fails as that function does.
pub fn reduce<E>(
    functions: Vec<Function>,
    mut still_fail: impl FnMut(&[(usize, &Function)]) -> Result<Vec<bool>, E>,
) -> Result<Vec<Function>, E> {
    let mut reductions: Vec<_> = functions.into_iter().map(Reduction::new).collect();
    loop {
        let round = reductions.iter().enumerate();
        let round = round.flat_map(|(index, reduction)| {
            reduction
                .candidates
                .iter()
                .map(move |function| (index, function))
        });
        let round: Vec<_> = round.collect();
        if round.is_empty() {
            return Ok(reductions
                .into_iter()
                .map(|reduction| reduction.best)
                .collect());
        }
        let mut answers = still_fail(&round)?.into_iter();
        for reduction in &mut reductions {
            let fails: Vec<_> = answers.by_ref().take(reduction.candidates.len()).collect();
            reduction.advance(&fails);
        }
    }
}
