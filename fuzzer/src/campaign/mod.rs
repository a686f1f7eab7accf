//! Campaigns: many cases on one or more compilers, with one reduced finding for each cause.

mod cause;
mod finding;
mod ledger;
mod oracle;
mod shrink;
mod source;
mod summary;
mod symptom;
pub mod targets;

use std::num::NonZeroU64;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use laneproof_engine::{Pass, Stats};

pub use finding::Finding;
use ledger::{Errand, Harvest, Ledger};
pub use oracle::{Oracle, Trial};
pub use source::{Batch, Source};
pub use summary::{Discovery, Summary, VERDICTS};

use crate::corpus::{self, Folder, Known};
use crate::generate::ScopeError;
use laneproof_driver::check::{self, Compiler, Config};

/// The cases in a batch for the engine alone, and in one that pays for an llc process.
const BATCH_SIZES: [u64; 2] = [40, 250];

/// A generated case that takes longer than this is better counted as `unknown` than waited for.
pub const PROOF_TIME: Duration = Duration::from_secs(2);

/// Why a campaign stopped early.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No case fits the options.
    #[error(transparent)]
    Scope(#[from] ScopeError),
    /// A compiler cannot be run.
    #[error(transparent)]
    Compiler(#[from] check::Error),
    /// A result cannot be written.
    #[error(transparent)]
    Corpus(#[from] corpus::Error),
}

/// Whether a compiler has every pass of a configuration.
pub(crate) fn has_passes(compiler: &Compiler, config: &Config) -> bool {
    config.passes.iter().all(|pass| match compiler {
        Compiler::Engine => pass.name().parse::<Pass>().is_ok(),
        Compiler::Llc(llc) => crate::generate::llc_has_pass(llc.release(), pass.name()),
    })
}

/// One of several equal shares of a campaign's batches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: u64,
    count: NonZeroU64,
}

impl Shard {
    /// The whole campaign.
    pub const WHOLE: Self = Self {
        index: 0,
        count: NonZeroU64::MIN,
    };
}

impl std::str::FromStr for Shard {
    type Err = &'static str;

    /// Reads `I/N`, where shard `N/N` is also called `0/N`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.split_once('/').and_then(|(index, count)| {
            Some((index.parse::<u32>().ok()?, count.parse::<u32>().ok()?))
        });
        let shard = parts
            .filter(|(index, count)| index <= count)
            .and_then(|(index, count)| {
                let count = NonZeroU64::new(count.into())?;
                Some(Self {
                    index: (u64::from(index) + count.get() - 1) % count,
                    count,
                })
            });
        shard.ok_or("expected I/N, from 1/N to N/N")
    }
}

/// A campaign's settings.
#[derive(Debug)]
#[non_exhaustive]
pub struct Campaign {
    /// The compilers. Each gets every case whose passes it has.
    pub oracles: Vec<Oracle>,
    /// Where the cases come from.
    pub source: Source,
    /// Where findings and the cases that reached new paths go.
    pub out: Folder,
    /// Selects the cases.
    pub seed: u64,
    /// This campaign's share of them.
    pub shard: Shard,
    /// The number of cases in all shards together.
    pub cases: Option<u64>,
    /// The time after which no batch is begun. Reductions that are due still finish.
    pub time: Option<Duration>,
    /// The causes to count without reporting them.
    pub known: Known,
    /// Whether to reduce and keep `unknown` and `invalid` cases too.
    pub keep_undecided: bool,
    /// Whether to reduce at all. If not, the failures that were due stay among the drafts.
    pub reduces: bool,
}

enum Work {
    Batch(u64),
    Reduce(Box<Errand>),
}

impl Campaign {
    /// A campaign with seed 0, no limit and no known findings.
    pub fn new(oracles: Vec<Oracle>, source: Source, out: Folder) -> Self {
        let (shard, known) = (Shard::WHOLE, Known::default());
        Self {
            oracles,
            source,
            out,
            seed: 0,
            shard,
            cases: None,
            time: None,
            known,
            keep_undecided: false,
            reduces: true,
        }
    }

    /// Runs on every thread of rayon's current pool, until a limit is reached or `stop` is set.
    /// `progress` is called whenever the summary may have changed.
    pub fn run(
        &self,
        stop: &AtomicBool,
        progress: impl FnMut(&Summary) + Send,
    ) -> Result<Summary, Error> {
        let shared = Mutex::new((Ledger::new(self), progress));
        let results = rayon::broadcast(|_| {
            self.work(&shared, stop)
                .inspect_err(|_| stop.store(true, Ordering::Relaxed))
        });
        results.into_iter().collect::<Result<(), _>>()?;
        Ok(shared
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner)
            .0
            .summary)
    }

    fn work<P: FnMut(&Summary)>(
        &self,
        shared: &Mutex<(Ledger, P)>,
        stop: &AtomicBool,
    ) -> Result<(), Error> {
        let lock = || -> MutexGuard<_> { shared.lock().unwrap_or_else(PoisonError::into_inner) };
        let mut exhausted = false;
        loop {
            let next = Self::next(&mut lock().0, |ledger| {
                exhausted
                    || stop.load(Ordering::Relaxed)
                    || self
                        .time
                        .is_some_and(|time| ledger.started.elapsed() >= time)
            });
            let mut guard;
            match next {
                None => return Ok(()),
                Some(Work::Batch(number)) => {
                    let harvest = self.try_batch(number)?;
                    exhausted = harvest.is_none();
                    guard = lock();
                    guard.0.enter_harvest(number, harvest.unwrap_or_default())?;
                }
                Some(Work::Reduce(errand)) => {
                    let errand = *errand;
                    let oracle = &self.oracles[errand.oracle];
                    let reduced = oracle.reduce(&errand.trials, &errand.config)?;
                    let findings = reduced
                        .into_iter()
                        .map(|trial| oracle.trim(trial, &errand.config))
                        .collect();
                    guard = lock();
                    guard.0.enter_findings(errand, findings)?;
                }
            }
            let (ledger, progress) = &mut *guard;
            progress(&ledger.summary);
        }
    }

    fn next(ledger: &mut Ledger, is_over: impl Fn(&Ledger) -> bool) -> Option<Work> {
        if let Some(errand) = ledger.errands.pop_front() {
            return Some(Work::Reduce(Box::new(errand)));
        }
        (!is_over(ledger)).then(|| {
            ledger.batches_begun += 1;
            Work::Batch(ledger.batches_begun - 1)
        })
    }

    /// Tries this shard's batch of that number, or gives `None` if there are no more cases.
    fn try_batch(&self, number: u64) -> Result<Option<Harvest>, Error> {
        let with_llc = self
            .oracles
            .iter()
            .any(|oracle| matches!(oracle.compiler, Compiler::Llc(_)));
        let full = BATCH_SIZES[usize::from(with_llc)];
        let number = number * self.shard.count.get() + self.shard.index;
        let size = self
            .cases
            .map_or(full, |cases| cases.saturating_sub(number * full).min(full));
        let batch = if size == 0 {
            None
        } else {
            self.source.batch(self.seed, number, size as usize)?
        };
        let Some((config, functions)) = batch else {
            return Ok(None);
        };

        let mut harvest = Harvest::new(config.clone());
        for (index, oracle) in self
            .oracles
            .iter()
            .enumerate()
            .filter(|(_, oracle)| has_passes(&oracle.compiler, &config))
        {
            let mut oracle = oracle.clone();
            oracle.options.seed = self.seed ^ number;
            oracle.options.shrink = false;
            // The engine takes one case at a time, so that paths are counted by case.
            let together = if matches!(oracle.compiler, Compiler::Engine) {
                1
            } else {
                functions.len().max(1)
            };
            for functions in functions.chunks(together) {
                let mut stats = Stats::default();
                for trial in oracle.try_all(functions.to_vec(), &config, &mut stats)? {
                    harvest.add(
                        index,
                        trial,
                        stats.fired().map(|(path, _)| path),
                        self.keep_undecided,
                    );
                }
            }
        }
        Ok(Some(harvest))
    }
}
