//! What a pass did to a function, as text.

use std::fmt::Write;
use std::time::{Duration, Instant};

use laneproof_mir::{Function, Instr};
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline, group_diff_ops};

/// A longer diff is cut here. An allocator changes every line.
const MOST_LINES: usize = 400;

/// The lines shown around a change.
const CONTEXT: usize = 2;

/// Each line starts with `-`, `+`, a blank, or `@` where lines are left out.
pub fn unified(before: &Function, after: &Function) -> String {
    let (old, new) = (lines(before), lines(after));
    let deadline = Instant::now() + Duration::from_millis(200);
    let changes = capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(deadline));
    let mut shown = Vec::new();
    for hunk in group_diff_ops(changes, CONTEXT) {
        shown.push(('@', "@"));
        for (tag, removed, added) in hunk.iter().map(|change| change.as_tag_tuple()) {
            let (removed, added) = (old[removed].iter(), new[added].iter());
            if tag == DiffTag::Equal {
                shown.extend(added.map(|line| (' ', line.as_str())));
                continue;
            }
            // Both sides of a long replacement must show before the cut.
            for (sign, mut lines) in [('-', removed), ('+', added)] {
                let first = lines.by_ref().take(MOST_LINES / 3);
                shown.extend(first.map(|line| (sign, line.as_str())));
                shown.extend(lines.next().map(|_| ('@', "@")));
            }
        }
    }
    let mut text = String::new();
    for (sign, line) in shown.iter().take(MOST_LINES) {
        _ = writeln!(text, "{sign}{line:.300}");
    }
    if shown.len() > MOST_LINES {
        text += "@@ the rest is left out; --save-pairs with --save-proved keeps both sides\n";
    }
    text
}

fn lines(function: &Function) -> Vec<String> {
    let mut lines = Vec::new();
    for block in &function.blocks {
        lines.push(format!("bb.{}:", block.number));
        let instrs = block.instrs.iter().filter(|instr| !instr.opcode.is_debug());
        lines.extend(instrs.map(|instr| format!("  {}", brief(instr, function))));
    }
    lines
}

/// An instruction without its debug location and its memory operands, which take room and decide little.
pub fn brief(instr: &Instr, function: &Function) -> String {
    let mut instr = instr.clone();
    (instr.memory, instr.trailer) = (None, None);
    instr.display(function).to_string()
}
