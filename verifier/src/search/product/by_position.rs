//! Aligns two programs with the same blocks, of which the output has lost some branches.
//!
//! A branch that has become a jump was either decided, and no run takes its other arm, or it skipped code when EXEC is
//! zero. In that case the input waits at the end of the skip while the output runs what was skipped.

use rustc_hash::FxHashSet;

use super::{Node, Nodes};
use crate::kernel::Path;
use crate::program::{Exit, Pair, Side, Source};

pub(super) fn align(pair: &Pair) -> Option<Vec<Node>> {
    (pair.input.blocks.len() == pair.output.blocks.len()).then_some(())?;
    let exec = Source::Reg(pair.input.locations.exec());
    let (mut nodes, mut skips) = (Nodes::new(pair), FxHashSet::default());
    while let Some(at) = nodes.next() {
        let [ours, theirs] =
            Side::BOTH.map(|side| &pair.program(side).blocks[at[side].index()].exit);
        let mut paths = at.map(|label| Path::from_iter([label]));
        let targets = match (ours, theirs) {
            (_, &Exit::Jump(next)) if skips.contains(&at) => {
                paths[Side::Input].clear();
                skips.extend((next != at[Side::Input]).then_some([at[Side::Input], next]));
                vec![[at[Side::Input], next]]
            }
            _ if skips.contains(&at) => return None,
            _ if at[Side::Input] != at[Side::Output] => Vec::new(),
            (
                &Exit::Branch {
                    condition,
                    nonzero,
                    zero,
                    ..
                },
                &Exit::Jump(next),
            ) => {
                skips.extend((condition == exec && zero != next).then_some([zero, next]));
                vec![[nonzero, next], [zero, next]]
            }
            _ => {
                let targets = Vec::from_iter(
                    ours.targets()
                        .into_iter()
                        .zip(theirs.targets())
                        .map(<[_; 2]>::from),
                );
                targets
                    .iter()
                    .all(|[ours, theirs]| ours == theirs)
                    .then_some(targets)?
            }
        };
        nodes.add(paths, targets.into_iter());
    }
    let mut nodes = nodes.finish()?;
    for node in &mut nodes {
        node.is_skipping = skips.contains(&node.at);
    }
    Some(nodes)
}
