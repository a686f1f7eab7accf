//! Campaigns: many cases on one or more compilers, with one reduced finding for each cause.

mod bare;
mod case;
mod evidence;
mod finding;
mod ledger;
mod oracle;
mod pipeline;
mod shrink;
mod source;
mod steering;
mod summary;
mod symptom;
pub mod targets;

use std::num::NonZeroU64;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use laneproof_engine::{Pass, Stats};

pub use bare::Blame;
pub(crate) use bare::is_within;
use bare::{Ending, Unexplained};
pub use case::Case;
pub use evidence::{cause, changed_at, is_vague, what_changed};
pub use finding::Finding;
use ledger::{Errand, Harvest, Ledger};
pub use oracle::{Oracle, Trial};
pub use pipeline::is_wrong_code;
pub(crate) use pipeline::worst;
use pipeline::{Compiled, Scrutiny};
pub use source::{Batch, Source};
use steering::Seed;
pub use summary::{Discovery, Launches, Summary, VERDICTS};
pub use symptom::pass_at_fault;

use crate::corpus::{self, Entry, Folder, Known};
use crate::generate::ScopeError;
use crate::ir::Module;
use laneproof_driver::check::{self, Compiler, Config};

/// The cases in a batch for the engine alone, in one that pays for an llc process, in one of LLVM IR, and in one for the bare machine.
const BATCH_SIZES: [u64; 4] = [40, 250, 12, 40];

/// The most instructions of a finding in LLVM IR. A failure that keeps more stays among the drafts.
const MOST_INSTRUCTIONS: usize = 40;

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

/// Whether a compiler can be tried on a case. Only llc compiles LLVM IR.
pub(crate) fn can_try(compiler: &Compiler, case: &Case, config: &Config) -> bool {
    match case {
        Case::Mir(_) => has_passes(compiler, config),
        Case::Ir(_) => matches!(compiler, Compiler::Llc(_)),
    }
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
    Batch(u64, Vec<Seed>),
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
                Some(Work::Batch(number, kept)) => {
                    let harvest = self.try_batch(number, &kept)?;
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
            Work::Batch(ledger.batches_begun - 1, ledger.steering.seeds().to_vec())
        })
    }

    /// A difference that no refutation explains has no cause until it is reduced, so that happens at once.
    fn enter_launch(
        &self,
        harvest: &mut Harvest,
        index: usize,
        module: &Module,
        ending: Ending,
    ) -> Result<(), Error> {
        let launches = &mut harvest.counts.launches;
        launches.functions += module.functions.len() as u64;
        let (blame, outcomes) = match ending {
            Ending::Differs(blame, outcomes) => (blame, outcomes),
            Ending::Agrees => {
                launches.agreed += 1;
                return Ok(());
            }
            Ending::NotRun(why) => {
                launches.functions -= module.functions.len() as u64;
                *launches.not_run.entry(why).or_default() += 1;
                return Ok(());
            }
        };
        let (oracle, config) = (&self.oracles[index], harvest.config.clone());
        let reduced = match blame {
            Blame::Refuted => None,
            _ if self.reduces => oracle.reduce_difference(module, &config, blame)?,
            _ => None,
        };
        let blame = reduced.as_ref().map_or(blame, |(blame, _)| *blame);
        *launches.differed.entry(blame).or_default() += 1;
        match reduced {
            Some((_, entry)) => {
                let cause = entry.causes.first().cloned().unwrap_or_default();
                harvest.unexplained.push(Unexplained {
                    blame,
                    cause,
                    label: oracle.label(),
                    entry,
                });
            }
            None if blame == Blame::Refuted => harvest.add_program(
                index,
                module,
                Compiled {
                    outcomes,
                    ..Default::default()
                },
                false,
            ),
            None => {
                _ = self.out.add_draft(&Entry::new(
                    &config,
                    blame.name(),
                    &module.clone().into(),
                    oracle.compiler.release(),
                ))?
            }
        }
        Ok(())
    }

    /// Tries this shard's batch of that number, or gives `None` if there are no more cases.
    fn try_batch(&self, number: u64, kept: &[Seed]) -> Result<Option<Harvest>, Error> {
        let with_llc = self
            .oracles
            .iter()
            .any(|oracle| matches!(oracle.compiler, Compiler::Llc(_)));
        let with_lli = self.oracles.iter().any(|oracle| oracle.lli.is_some());
        let full = BATCH_SIZES
            [usize::from(with_llc) + usize::from(self.source.is_ir()) + usize::from(with_lli)];
        let number = number * self.shard.count.get() + self.shard.index;
        let size = self
            .cases
            .map_or(full, |cases| cases.saturating_sub(number * full).min(full));
        let batch = if size == 0 {
            None
        } else {
            self.source.batch(self.seed, number, size as usize, kept)?
        };
        let Some((config, cases)) = batch else {
            return Ok(None);
        };

        let functions: Vec<_> = cases.iter().filter_map(Case::function).cloned().collect();
        let modules: Vec<_> = cases.iter().filter_map(Case::module).cloned().collect();

        let mut harvest = Harvest::new(config.clone());
        for (index, oracle) in self.oracles.iter().enumerate().filter(|(_, oracle)| {
            cases
                .iter()
                .all(|case| can_try(&oracle.compiler, case, &config))
        }) {
            let mut oracle = oracle.clone();
            // A finding in LLVM IR must fail under `check`, whose search for a counterexample has this seed.
            oracle.options.seed = if modules.is_empty() {
                self.seed ^ number
            } else {
                0
            };
            oracle.options.shrink = false;
            if let Some(bench) = oracle.bench() {
                for (module, ending) in modules
                    .iter()
                    .zip(oracle.launch_all(bench, &modules, &config, true)?)
                {
                    self.enter_launch(&mut harvest, index, module, ending)?;
                }
                continue;
            }
            let results = oracle.check_modules(&modules, &config, Scrutiny::Everything)?;
            for (module, compiled) in modules.iter().zip(results) {
                harvest.add_program(index, module, compiled, self.keep_undecided);
            }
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
