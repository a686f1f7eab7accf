//! Steers a campaign on LLVM IR. llc gives no coverage, but its snapshots show what each pass has done.
//!
//! A *feature* is a pass, or a span of passes, with an opcode that it has added or removed. A program that shows a new one is kept, and later
//! batches for its subtarget have mutants of it. The latest to be kept have the rarest features, and are used first.

use std::collections::{BTreeSet, HashSet};
use std::hash::BuildHasher;
use std::sync::{Arc, Mutex, PoisonError};

use laneproof_driver::check::{Config, Pass, Watcher};
use laneproof_mir::Function;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::ir::Module;

/// How many of the programs that were kept last may have mutants.
const RECENT: usize = 400;

/// A program that has shown a new feature, with how it was compiled.
pub(super) type Seed = Arc<(Config, Module)>;

/// Collects features, as hashes, by the name of the function.
#[derive(Debug, Default)]
pub(super) struct Features(Mutex<Vec<(String, Vec<u64>)>>);

impl Watcher for Features {
    fn begin(&self, _: &str, _: &str) {}

    fn sees(&self, passes: &[Pass], sides: [&Function; 2]) {
        let mut growth = FxHashMap::<_, i32>::default();
        for (function, step) in sides.into_iter().zip([-1, 1]) {
            function
                .instrs()
                .for_each(|(_, instr)| *growth.entry(instr.opcode).or_default() += step);
        }
        let (changed, pass) = (
            growth.into_iter().filter(|&(_, growth)| growth != 0),
            passes.last().map(Pass::name),
        );
        let features = changed
            .map(|(opcode, growth)| FxBuildHasher.hash_one((pass, opcode.name(), growth > 0)));
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push((sides[0].name.clone(), features.collect()));
    }
}

impl Features {
    pub(super) fn take(&self) -> Vec<(String, Vec<u64>)> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

#[derive(Default)]
pub(super) struct Steering {
    seen: HashSet<u64>,
    seeds: Vec<Seed>,
}

impl Steering {
    /// `seed` is `None` for a program that has failed, whose mutants would only fail again.
    pub(super) fn enter(&mut self, features: BTreeSet<u64>, seed: Option<Seed>) {
        let known = self.seen.len();
        self.seen.extend(features);
        self.seeds.extend(seed.filter(|_| self.seen.len() > known));
        self.seeds.drain(..self.seeds.len().saturating_sub(RECENT));
    }

    pub(super) fn feature_count(&self) -> usize {
        self.seen.len()
    }

    /// The oldest first.
    pub(super) fn seeds(&self) -> &[Seed] {
        &self.seeds
    }
}
