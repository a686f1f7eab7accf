//! Dominators and loops against their definitions, on random graphs.

use laneproof_mir::{BlockId, Cfg, Function};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{subtarget, tests};

tests! { dominators_and_loops_match_their_definitions }

/// Whether a path leads from one block to another without entering `barred`.
fn reaches(function: &Function, from: BlockId, to: BlockId, barred: Option<BlockId>) -> bool {
    let (mut seen, mut work) = (Vec::new(), vec![from]);
    while let Some(block) = work.pop() {
        if Some(block) != barred && !seen.contains(&block) {
            seen.push(block);
            work.extend(&function[block].successors);
        }
    }
    seen.contains(&to)
}

fn dominators_and_loops_match_their_definitions() {
    let (mut random, mut nested, mut irreducible) = (ChaCha8Rng::seed_from_u64(1), 0, 0);
    for _ in 0..1000 {
        let (mut function, count) = (
            Function::new("f", subtarget("gfx900")),
            random.random_range(1..9),
        );
        for _ in 0..count {
            let block = function.add_block();
            function[block].successors = (0..random.random_range(1..3))
                .map(|_| BlockId(random.random_range(0..count)))
                .collect();
        }
        let cfg = Cfg::new(&function);
        let reachable: Vec<_> = function
            .block_ids()
            .filter(|&block| reaches(&function, BlockId::ENTRY, block, None))
            .collect();
        assert_eq!(cfg.reverse_post_order().len(), reachable.len());
        let dominates = |a, b| !reaches(&function, BlockId::ENTRY, b, Some(a));
        for (&header, &block) in reachable
            .iter()
            .flat_map(|a| reachable.iter().map(move |b| (a, b)))
        {
            assert_eq!(
                cfg.dominates(header, block),
                dominates(header, block),
                "{function}"
            );
            let mut latches = reachable.iter().filter(|&&latch| {
                function[latch].successors.contains(&header) && dominates(header, latch)
            });
            let is_inside = latches
                .any(|&latch| block == header || reaches(&function, block, latch, Some(header)));
            assert_eq!(
                cfg.loops(block).any(|other| other == header),
                is_inside,
                "{function}"
            );
        }
        nested += usize::from(reachable.iter().any(|&block| cfg.loops(block).count() > 1));
        irreducible += usize::from(!cfg.is_reducible());
    }
    assert!(nested > 100 && irreducible > 10, "{nested} {irreducible}");
}
