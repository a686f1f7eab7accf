//! What the two runs of a counterexample did on their way to the difference.

use std::collections::BTreeMap;

use laneproof_driver::check::Outcome;
use laneproof_mir::{Function, Instr, InstrRef, OpFlags, Reg};
use laneproof_verifier::{Counterexample, Run, RunOptions, TraceStep, Word, run_both};

/// The most branches that join an excerpt. They are the last ones before the difference.
const MOST_BRANCHES: usize = 6;

/// The input's run and the output's, each cut off after the steps that lead up to the difference.
pub(super) fn runs(outcome: &Outcome, counterexample: &Counterexample) -> Option<[Run; 2]> {
    let pair = outcome.pair.as_ref()?;
    let mut how = RunOptions::default();
    (how.trace, how.max_steps) = (true, 100_000);
    let runs = run_both(
        &pair.before,
        &pair.after,
        &pair.options,
        &counterexample.state,
        how,
    );
    Some(runs.ok()?.map(|mut run| {
        let end = run
            .trace
            .partition_point(|step| step.epoch <= counterexample.epoch);
        run.trace.truncate(end);
        run
    }))
}

/// The branches that the run takes after it first reaches `start`, and its conditional ones, each with what it did.
pub(super) fn branches(
    function: &Function,
    trace: &[TraceStep],
    start: InstrRef,
    end: Option<InstrRef>,
) -> BTreeMap<InstrRef, String> {
    let places = trace.iter().map(|step| step.at).chain(end);
    let places: Vec<_> = places.skip_while(|&at| at != start).collect();
    // For each branch, the position of its last run, and the block that it went to with how often it did.
    let mut seen = BTreeMap::<_, (usize, BTreeMap<_, usize>)>::new();
    for (position, pair) in places.windows(2).enumerate() {
        let (at, next) = (pair[0], pair[1]);
        if function[at].is(OpFlags::BRANCH) && at != next {
            let (last, targets) = seen.entry(at).or_default();
            *last = position;
            let mut named = function[at]
                .operands
                .iter()
                .filter_map(|operand| operand.as_block());
            let is_fall_through = next > at && next.block.index() <= at.block.index() + 1;
            if let Some(target) = named
                .next()
                .filter(|&target| target == next.block || !is_fall_through)
            {
                *targets.entry(target).or_default() += 1;
            }
        }
    }
    let mut seen: Vec<_> = seen.into_iter().collect();
    seen.sort_by_key(|(_, (last, _))| std::cmp::Reverse(*last));
    let describe = |(at, (_, targets)): (InstrRef, (usize, BTreeMap<_, usize>))| {
        let text = match targets.into_iter().next() {
            None => "not taken".to_owned(),
            Some((target, count)) => {
                let edge = if target <= at.block {
                    "back edge, "
                } else {
                    ""
                };
                let times = if count > 1 {
                    format!(" {count} times")
                } else {
                    String::new()
                };
                format!("{edge}taken{times}")
            }
        };
        (at, text)
    };
    seen.into_iter().take(MOST_BRANCHES).map(describe).collect()
}

/// What an instruction's result was computed from, by way of registers.
#[derive(Default)]
pub(super) struct Inputs {
    /// The results of loads, the latest first: the register, its value and the load. Their addresses are not followed.
    pub(super) loaded: Vec<(String, Word, InstrRef)>,
    /// The registers whose entry values count.
    pub(super) entry: Vec<String>,
}

/// The inputs of the last run of `root`, in one lane.
pub(super) fn inputs(
    function: &Function,
    trace: &[TraceStep],
    root: InstrRef,
    lane: usize,
) -> Inputs {
    let end = trace
        .iter()
        .rposition(|step| step.at == root)
        .unwrap_or(trace.len());
    let mut found = Inputs {
        loaded: Vec::new(),
        entry: reads(function, &function[root]),
    };
    for step in trace[..end].iter().rev() {
        let instr = &function[step.at];
        let is_load = instr.is(OpFlags::MAY_LOAD) && !instr.is(OpFlags::SPILL);
        let mut is_wanted = false;
        for value in step
            .writes
            .iter()
            .filter(|value| value.lanes >> lane & 1 == 1)
        {
            let Some(position) = found.entry.iter().position(|name| *name == value.name) else {
                continue;
            };
            is_wanted = true;
            found.entry.swap_remove(position);
            let word = value.words.get(lane).or(value.words.first());
            found.loaded.extend(
                word.filter(|_| is_load)
                    .map(|&word| (value.name.clone(), word, step.at)),
            );
        }
        for name in reads(function, instr)
            .into_iter()
            .filter(|_| is_wanted && !is_load)
        {
            if !found.entry.contains(&name) {
                found.entry.push(name);
            }
        }
    }
    found
}

/// The dwords that an instruction reads, as a trace names them. EXEC is left out.
fn reads(function: &Function, instr: &Instr) -> Vec<String> {
    let mut names = Vec::new();
    for operand in instr.uses() {
        match operand.reg {
            Reg::Phys(reg) if reg.overlaps(function.subtarget.exec()) => {}
            Reg::Phys(reg) => names.extend(reg.dwords().map(|dword| dword.to_string())),
            reg if function.reg_size(reg) <= 2 => names.push(reg.display(function).to_string()),
            reg => {
                let first = operand.sub.map_or(0, |sub| sub.offset()) / 2;
                let dwords = first..first + function.operand_size(operand).div_ceil(2);
                names.extend(dwords.map(|dword| format!("{}.sub{dword}", reg.display(function))));
            }
        }
    }
    names
}
