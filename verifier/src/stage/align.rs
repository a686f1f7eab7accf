//! Gives two programs the same control flow, with labels in reverse post-order.
//!
//! Most passes keep every edge. Branch relaxation puts blocks on edges and splits others. To undo that,
//! both programs are brought to a form in which each edge of a branch has a block of its own and no
//! block merely continues another.

use crate::program::{Block, Exit, Label, Program};

/// Puts an empty block first, to which no edge leads.
pub(super) fn with_entry(mut program: Program) -> Program {
    program
        .blocks
        .iter_mut()
        .for_each(|block| block.exit.retarget(|label| Label(label.0 + 1)));
    let exit = if program.blocks.is_empty() {
        Exit::End
    } else {
        Exit::Jump(Label(1))
    };
    program.blocks.insert(
        0,
        Block {
            steps: Vec::new(),
            exit,
        },
    );
    program
}

/// Tells whether the edges could be made the same. Either way, both end up in reverse post-order.
pub(super) fn align(input: &mut Program, output: &mut Program) -> bool {
    // Going to the later block first leaves the blocks about as they were laid out, with loops in one piece.
    let by_label = |exit: &Exit| {
        let mut targets = exit.targets();
        targets.sort_unstable_by(|a, b| b.cmp(a));
        targets
    };
    if have_same_edges(input, output) {
        let order = reverse_post_order(input, by_label);
        for program in [input, output] {
            reorder(program, &order);
        }
        return true;
    }
    // A block that only jumps may have become a long branch, so skipping such blocks is the last resort.
    [false, true].into_iter().any(|skips| {
        for program in [&mut *input, &mut *output] {
            if skips {
                skip_empty_blocks(program);
            }
            split_edges(program);
            merge_chains(program);
            reorder(program, &reverse_post_order(program, Exit::targets));
        }
        have_same_edges(input, output)
    })
}

fn have_same_edges(a: &Program, b: &Program) -> bool {
    let targets = |block: &Block| {
        let mut targets = block.exit.targets();
        targets.sort_unstable();
        targets
    };
    a.blocks
        .iter()
        .map(targets)
        .eq(b.blocks.iter().map(targets))
}

fn reverse_post_order<T: IntoIterator<Item = Label>>(
    program: &Program,
    targets: impl Fn(&Exit) -> T,
) -> Vec<Label> {
    let (mut seen, mut order) = (vec![false; program.blocks.len()], Vec::new());
    let visit = |label: Label| {
        (
            label,
            targets(&program.blocks[label.index()].exit).into_iter(),
        )
    };
    let mut path = vec![visit(Label::ENTRY)];
    while let Some((label, rest)) = path.last_mut() {
        match rest.next() {
            Some(next) if !std::mem::replace(&mut seen[next.index()], true) => {
                path.push(visit(next))
            }
            Some(_) => {}
            None => {
                order.push(*label);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}

fn take(program: &mut Program, label: Label) -> Block {
    std::mem::replace(
        &mut program.blocks[label.index()],
        Block {
            steps: Vec::new(),
            exit: Exit::End,
        },
    )
}

/// Keeps the blocks in `order`, which holds all that can be reached.
fn reorder(program: &mut Program, order: &[Label]) {
    let mut renamed = vec![Label::ENTRY; program.blocks.len()];
    order
        .iter()
        .enumerate()
        .for_each(|(new, old)| renamed[old.index()] = Label(new as u32));
    program.blocks = order.iter().map(|&old| take(program, old)).collect();
    program
        .blocks
        .iter_mut()
        .for_each(|block| block.exit.retarget(|old| renamed[old.index()]));
}

fn skip_empty_blocks(program: &mut Program) {
    let forward = |block: &Block| match block.exit {
        Exit::Jump(next) if block.steps.is_empty() => Some(next),
        _ => None,
    };
    let mut leads_to: Vec<Option<Label>> = program.blocks.iter().map(forward).collect();
    let mut destination: Vec<Label> = program.labels().collect();
    for start in program.labels() {
        // Each link is followed once, which also ends a cycle of empty blocks.
        let (mut path, mut end) = (Vec::new(), start);
        while let Some(next) = leads_to[end.index()].take() {
            path.push(std::mem::replace(&mut end, next));
        }
        let end = destination[end.index()];
        path.into_iter()
            .for_each(|label| destination[label.index()] = end);
    }
    program
        .blocks
        .iter_mut()
        .for_each(|block| block.exit.retarget(|label| destination[label.index()]));
}

fn split_edges(program: &mut Program) {
    let (first_new, mut added) = (program.blocks.len(), Vec::new());
    for block in program
        .blocks
        .iter_mut()
        .filter(|block| matches!(block.exit, Exit::Branch { .. }))
    {
        block.exit.retarget(|target| {
            added.push(Block {
                steps: Vec::new(),
                exit: Exit::Jump(target),
            });
            Label((first_new + added.len() - 1) as u32)
        });
    }
    program.blocks.extend(added);
}

fn merge_chains(program: &mut Program) {
    reorder(program, &reverse_post_order(program, Exit::targets));
    let predecessors = program.predecessors();
    for label in program.labels().skip(1) {
        while let Exit::Jump(next) = program.blocks[label.index()].exit
            && next != label
            && predecessors[next.index()].len() == 1
        {
            let tail = take(program, next);
            let block = &mut program.blocks[label.index()];
            block.steps.extend(tail.steps);
            block.exit = tail.exit;
        }
    }
}
