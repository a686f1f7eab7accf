//! What a campaign has seen.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use laneproof_engine::Path;

use super::{Blame, Finding};

/// Every verdict's word, in the order of reports.
pub const VERDICTS: [&str; 7] = [
    "proved",
    "unchanged",
    "vacuous",
    "refuted",
    "unknown",
    "invalid",
    "crashed",
];

/// A distinct failure.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Discovery {
    /// Its first occurrence.
    pub finding: Finding,
    /// Where it was written, or `None` if it was known already.
    pub file: Option<PathBuf>,
    /// The name of the known bug that it matches.
    pub known: Option<String>,
    /// The time from the start of the campaign until it was reduced.
    pub after: Duration,
    /// How many of the reduced failures had this cause.
    pub count: u64,
}

/// The kernels that were given to the bare machine.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Launches {
    /// Those whose stores are `lli`'s.
    pub agreed: u64,
    /// The others that have run, by who is to blame.
    pub differed: BTreeMap<Blame, u64>,
    /// The functions in both.
    pub functions: u64,
    /// The rest, by reason.
    pub not_run: BTreeMap<String, u64>,
    /// By cause, the differences that no refutation explains: the file, or else the name of the known bug.
    pub causes: BTreeMap<String, Result<PathBuf, String>>,
}

impl Launches {
    /// The number of kernels that have run on both sides.
    pub fn compared(&self) -> u64 {
        self.agreed + self.differed.values().sum::<u64>()
    }

    pub(super) fn add(&mut self, more: Self) {
        self.agreed += more.agreed;
        self.functions += more.functions;
        more.differed
            .into_iter()
            .for_each(|(blame, count)| *self.differed.entry(blame).or_default() += count);
        more.not_run
            .into_iter()
            .for_each(|(why, count)| *self.not_run.entry(why).or_default() += count);
    }
}

/// The counts of a campaign. A case counts once for each compiler.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Summary {
    /// The cases for each of [`VERDICTS`].
    pub verdicts: [u64; 7],
    /// The instructions in all cases.
    pub instructions: u64,
    /// For each path of the engine that fired, the cases in which it did.
    pub paths: BTreeMap<Path, u64>,
    /// For each path in the order of discovery, the number of cases until it first fired.
    pub first_reached: Vec<(Path, u64)>,
    /// For the `unknown` and `invalid` cases, how many had each kind of reason.
    pub undecided: BTreeMap<String, u64>,
    /// For LLVM IR, how many distinct things the snapshots have shown a pass to do.
    pub features: usize,
    /// The failures in LLVM IR that are too long for a finding, or have had no turn to be reduced, with their causes.
    pub unreduced: BTreeMap<String, PathBuf>,
    /// What the bare machine has done. Of its kernels, only those with a refuted pass are among the cases.
    pub launches: Launches,
    /// The distinct failures, in the order of discovery.
    pub findings: Vec<Discovery>,
}

impl Summary {
    /// The number of cases.
    pub fn cases(&self) -> u64 {
        self.verdicts.iter().sum()
    }

    /// The number of cases that were refuted or crashed.
    pub fn failures(&self) -> u64 {
        self.count(&["refuted", "crashed"])
    }

    /// The number of cases in which an output was compared with its input.
    pub fn decided(&self) -> u64 {
        self.count(&["proved", "unchanged", "refuted"])
    }

    fn count(&self, wanted: &[&str]) -> u64 {
        let counts = VERDICTS.iter().zip(self.verdicts);
        let counts = counts.filter(|(verdict, _)| wanted.contains(verdict));
        counts.map(|(_, count)| count).sum()
    }

    /// The findings that were not known before.
    pub fn new_findings(&self) -> impl Iterator<Item = &Discovery> {
        self.findings
            .iter()
            .filter(|discovery| discovery.file.is_some())
    }

    /// The engine's paths that no case reached.
    pub fn unreached(&self) -> impl Iterator<Item = Path> {
        Path::ALL
            .iter()
            .copied()
            .filter(|path| !self.paths.contains_key(path))
    }
}
