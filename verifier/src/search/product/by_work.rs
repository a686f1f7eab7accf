//! Aligns two programs that do the same work along each path, in blocks that were copied, merged or made to fall through.
//!
//! Both run through their jumps, whoever else comes that way, and cut points lie only behind branches. A branch of the
//! input has no partner if the output, having done as much work, goes straight on. Both of its arms are then paired
//! with what the output does next.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Node, Nodes};
use crate::kernel::Path;
use crate::program::{Exit, Label, Pair, Program, Side, Source};

/// The blocks from `first` on, for as long as `next` gives a new one.
fn follow(program: &Program, first: Label, next: impl Fn(&Exit) -> Option<Label>) -> Path {
    let mut seen = FxHashSet::from_iter([first]);
    let next =
        |label: &Label| next(&program.blocks[label.index()].exit).filter(|&to| seen.insert(to));
    std::iter::successors(Some(first), next).collect()
}

fn chain(program: &Program, first: Label) -> Path {
    follow(program, first, |exit| match *exit {
        Exit::Jump(to) => Some(to),
        _ => None,
    })
}

fn work(program: &Program, blocks: &[Label]) -> i64 {
    let steps = blocks
        .iter()
        .flat_map(|label| &program.blocks[label.index()].steps);
    steps.filter(|(_, step)| !step.only_undefines()).count() as i64
}

/// The work that the arm at `zero` leaves out of the other's.
fn skipped(program: &Program, nonzero: Label, zero: Label) -> i64 {
    let (joined, other) = (
        chain(program, zero),
        follow(program, nonzero, |exit| exit.targets().first().copied()),
    );
    let end = other.iter().position(|label| joined.contains(label));
    let shared = end.and_then(|end| joined.iter().position(|&label| label == other[end]));
    end.zip(shared).map_or(0, |(end, shared)| {
        work(program, &other[..end]) - work(program, &joined[..shared])
    })
}

/// Whether two arms meet before either has done any work.
fn are_alike(program: &Program, a: Label, b: Label) -> bool {
    let first_work = |arm| {
        let blocks = chain(program, arm);
        let busy = blocks.iter().find(|&&label| work(program, &[label]) > 0);
        busy.or(blocks.last()).copied()
    };
    first_work(a) == first_work(b)
}

pub(super) fn align(pair: &Pair) -> Option<Vec<Node>> {
    let (input, output) = (&pair.input, &pair.output);
    // How much more work the output has to do from a cut point on.
    let mut leads = FxHashMap::<[Label; 2], i64>::default();
    let (mut nodes, mut skips) = (Nodes::new(pair), Vec::new());
    while let Some(at) = nodes.next() {
        let mut paths = Side::BOTH.map(|side| chain(pair.program(side), at[side]));
        let [ours, theirs] = Side::BOTH.map(|side| {
            &pair.program(side).blocks[paths[side][paths[side].len() - 1].index()].exit
        });
        let due = leads.get(&at).unwrap_or(&0) + work(input, &paths[Side::Input]);
        let distance = |length: usize| (work(output, &paths[Side::Output][..length]) - due).abs();
        let whole = paths[Side::Output].len();
        let is_like = ours.condition().is_some() && ours.condition() == theirs.condition();
        if let Exit::Branch { nonzero, zero, .. } = *ours
            && matches!(theirs, Exit::Branch { .. })
            && work(output, &paths[Side::Output][..1]) > due + 1
            && are_alike(input, nonzero, zero)
        {
            // The arms do nothing, and the output has merged the blocks around them.
            let next = [nonzero, zero].map(|arm| [arm, at[Side::Output]]);
            leads.extend(next.map(|at| (at, due)));
            paths[Side::Output].clear();
            nodes.add(paths, next.into_iter());
            continue;
        }
        let straight = (1..whole)
            .min_by_key(|&length| distance(length))
            .filter(|&length| {
                !matches!(theirs, Exit::Branch { .. })
                    || distance(length) < distance(whole) + i64::from(!is_like)
            });
        if let (
            &Exit::Branch {
                condition,
                nonzero,
                zero,
                ..
            },
            Some(length),
        ) = (ours, straight)
        {
            let next = paths[Side::Output][length];
            paths[Side::Output].truncate(length);
            let lead = due - work(output, &paths[Side::Output]);
            if lead < 0 || lead > 0 && are_alike(input, nonzero, zero) {
                // The output has merged the code on both sides of the branch into one block, and one side has to catch up.
                leads.extend([nonzero, zero].map(|arm| ([arm, next], lead)));
            } else if condition == Source::Reg(input.locations.exec()) && nonzero != zero {
                leads.insert([zero, next], skipped(input, nonzero, zero));
                skips.push([zero, next]);
            }
            nodes.add(paths, [[nonzero, next], [zero, next]].into_iter());
            continue;
        }
        // Where the exits differ, the kernel has to find that no run comes here.
        let [ours, theirs] = [ours.targets(), theirs.targets()];
        let count = if ours.len() == theirs.len() {
            ours.len()
        } else {
            0
        };
        nodes.add(
            paths,
            ours.into_iter()
                .zip(theirs)
                .take(count)
                .map(<[Label; 2]>::from),
        );
    }
    let mut nodes = nodes.finish()?;
    nodes
        .iter_mut()
        .for_each(|node| node.is_skipping = skips.contains(&node.at));
    Some(nodes)
}
