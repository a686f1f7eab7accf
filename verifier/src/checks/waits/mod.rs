//! Wait counts: the rules of kind `wait`.
//!
//! The value proof lets each memory operation finish at once. The hardware only raises a counter, and lowers it when
//! the operation is done. These rules make sure that no run can tell the difference.

mod counters;
mod legalized;
mod memory_model;
mod outstanding;
mod registers;

use laneproof_mir::{Features, Subtarget};

use super::executed::{Code, Found};
pub(super) use counters::{Counter, Wait};
pub(super) use legalized::{check as check_legalized, without_additions};
use outstanding::Bounds;

/// gfx1250 has three more counters, and other rules for its caches.
pub(super) fn covers(subtarget: &Subtarget) -> bool {
    !subtarget.has(Features::GFX1250_INSTS)
}

/// The faults that show in one function.
pub(super) fn check(code: &Code) -> Found {
    check_with(code, &Bounds::of(code, false))
}

fn check_with(code: &Code, bounds: &Bounds) -> Found {
    let mut found = Found::default();
    registers::check(code, &mut found);
    outstanding::check(code, bounds, &mut found);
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
