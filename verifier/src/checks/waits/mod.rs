//! Wait counts: the rules of kind `wait`.
//!
//! The value proof lets each memory operation finish at once. The hardware only raises a counter, and lowers it when
//! the operation is done. These rules make sure that no run can tell the difference.

mod counters;
mod legalized;
mod memory_model;
mod outstanding;
mod registers;
mod translation;

use laneproof_mir::{Counters, Features};

use super::executed::{Code, Executed, Found};
pub(super) use counters::{Counter, Wait};
pub(super) use legalized::{check as check_legalized, without_additions};
use outstanding::Bounds;

/// The faults that show in one function.
pub(super) fn check(code: &Code) -> Found {
    check_with(code, &Bounds::of(code, false))
}

fn check_with(code: &Code, bounds: &Bounds) -> Found {
    let mut found = Found::default();
    registers::check(code, &mut found);
    outstanding::check(code, bounds, &mut found);
    if code.function.subtarget.has(Features::GFX1250_INSTS) {
        translation::check(code, &mut found);
    }
    let is_asynchronous = |executed: &Executed| {
        (executed.opcode.facts().counters).intersects(Counters::ASYNC | Counters::TENSOR)
    };
    if let Some((at, executed)) = code.instrs().find(|(_, each)| is_asynchronous(each)) {
        found.doubt(Some(at), || {
            format!("there is no model of the counter of {}", executed.opcode)
        });
    }
    if code.function.subtarget.has(Features::PRECISE_MEMORY) {
        found.doubt(None, || "there is no model of precise memory mode".into());
    }
    if code.function.attribute("amdgpu-expert-scheduling-mode") == Some("true") {
        found.doubt(None, || {
            "there is no model of expert scheduling mode".into()
        });
    }
    found
}

/// The output's own faults, and the waits of the input that it has lost.
pub(super) fn check_pair(input: &Code, output: &Code, inserts_waits: bool) -> Found {
    let bounds = Bounds::of(output, false);
    let mut found = check_with(output, &bounds);
    if has_waits(input) {
        let sides = [(input, &Bounds::of(input, true)), (output, &bounds)];
        outstanding::check_kept(sides, inserts_waits, &mut found);
    }
    found
}

fn has_waits(code: &Code) -> bool {
    (code.instrs()).any(|(_, executed)| executed.opcode.has(laneproof_mir::Traits::WAIT))
}
