//! Where a campaign's cases come from. Batch number `n` is a pure function of the seed, of `n`, and for LLVM IR of the
//! programs that steering has kept.

use laneproof_mir::Release;
use rand::{Rng, RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::Case;
use super::steering::Seed;
use crate::generate::{CASE_BYTES, SETUP_BYTES, Scope, ScopeError, mutate};
use crate::ir::{self, generate::PROGRAM_BYTES};
use laneproof_driver::check::Config;

/// Cases of one language that are compiled alike.
pub type Batch = (Config, Vec<Case>);

/// Of a batch of programs, one in this many is a mutant of an earlier one.
const MUTANT_SHARE: usize = 3;

/// The origin of a campaign's cases.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Source {
    /// The generators.
    Generated(Scope),
    /// The generator of LLVM IR, and mutations of those of its programs that have shown something new.
    Programs(ir::generate::Scope),
    /// Mutations and splices of these cases, written for this release.
    Mutated(Vec<Batch>, Release),
    /// Exactly these cases.
    Listed(Vec<Batch>),
}

impl Source {
    /// The cases that these inputs of a fuzz target stand for, in place of those that this source would generate.
    pub fn of_inputs(&self, inputs: &[Vec<u8>]) -> Result<Self, ScopeError> {
        let mut batches: Vec<Batch> = Vec::new();
        for bytes in inputs {
            let (config, case) = match self {
                Self::Generated(scope) => scope
                    .case(bytes)
                    .map(|(setup, function)| (setup.config().clone(), function.into()))?,
                Self::Programs(scope) => scope
                    .case(bytes)
                    .map(|(setup, module)| (setup.config().clone(), module.into()))?,
                Self::Mutated(..) | Self::Listed(_) => return Ok(self.clone()),
            };
            match batches.iter_mut().find(|(own, _)| *own == config) {
                Some((_, cases)) => cases.push(case),
                None => batches.push((config, vec![case])),
            }
        }
        Ok(Self::Listed(batches))
    }

    /// Whether its cases are LLVM IR.
    pub fn is_ir(&self) -> bool {
        match self {
            Self::Generated(_) => false,
            Self::Programs(_) => true,
            Self::Mutated(batches, _) | Self::Listed(batches) => batches
                .iter()
                .flat_map(|(_, cases)| cases)
                .any(|case| case.module().is_some()),
        }
    }

    /// A batch of at most `size` cases, or `None` if the source has no more.
    pub(super) fn batch(
        &self,
        seed: u64,
        number: u64,
        size: usize,
        kept: &[Seed],
    ) -> Result<Option<Batch>, ScopeError> {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        random.set_stream(number);
        let mut bytes = [0; CASE_BYTES];
        Ok(match self {
            Self::Generated(scope) => {
                random.fill_bytes(&mut bytes[..SETUP_BYTES]);
                let setup = scope.setup(&bytes[..SETUP_BYTES])?;
                let functions = (0..size).map(|_| {
                    random.fill_bytes(&mut bytes);
                    setup.function(&bytes).into()
                });
                Some((setup.config().clone(), functions.collect()))
            }
            Self::Programs(scope) => Some(programs(scope, &mut random, size, kept)?),
            Self::Mutated(seeds, _)
                if seeds.is_empty() || seeds.iter().any(|(_, cases)| cases.is_empty()) =>
            {
                None
            }
            Self::Mutated(seeds, release) => {
                let (config, cases) = &seeds[number as usize % seeds.len()];
                let scope = ir::generate::Scope {
                    release: *release,
                    ..Default::default()
                };
                let setup = self
                    .is_ir()
                    .then(|| scope.setup_for(config.clone()))
                    .transpose()?;
                let mutants = (0..4 * size).filter_map(|_| {
                    let donors = &seeds[random.random_range(0..seeds.len())].1;
                    let [seed, donor] =
                        [cases, donors].map(|from| &from[random.random_range(0..from.len())]);
                    random.fill_bytes(&mut bytes[..if setup.is_some() { CASE_BYTES } else { 64 }]);
                    Some(match seed {
                        Case::Mir(seed) => {
                            mutate(seed, donor.function()?, *release, &bytes[..64])?.into()
                        }
                        Case::Ir(seed) => ir::mutate(seed, setup.as_ref()?, &bytes)?.into(),
                    })
                });
                Some((config.clone(), mutants.take(size).collect()))
            }
            Self::Listed(batches) => batches.get(number as usize).cloned(),
        })
    }
}

fn programs(
    scope: &ir::generate::Scope,
    random: &mut ChaCha8Rng,
    size: usize,
    kept: &[Seed],
) -> Result<Batch, ScopeError> {
    let mut bytes = [0; PROGRAM_BYTES];
    random.fill_bytes(&mut bytes[..ir::generate::SETUP_BYTES]);
    let setup = scope.setup(&bytes)?;
    let fits = |seed: &&Seed| {
        scope
            .setup_for(seed.0.clone())
            .is_ok_and(|own| setup.accepts_programs_of(&own))
    };
    let parents: Vec<_> = kept.iter().rev().filter(fits).take(size).collect();
    let cases = (1..=size).map(|position| {
        random.fill_bytes(&mut bytes);
        let parent = parents
            .get(usize::from(bytes[PROGRAM_BYTES - 1]) % size)
            .filter(|_| position % MUTANT_SHARE == 0);
        let mutant = parent.and_then(|parent| ir::mutate(&parent.1, &setup, &bytes));
        mutant.unwrap_or_else(|| setup.program(&bytes)).into()
    });
    Ok((setup.config().clone(), cases.collect()))
}
