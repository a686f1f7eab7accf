//! Where a campaign's cases come from. Batch number `n` is a pure function of the seed and `n`.

use laneproof_mir::{Function, Release};
use rand::{Rng, RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::generate::{CASE_BYTES, SETUP_BYTES, Scope, ScopeError, mutate};
use laneproof_driver::check::Config;

/// Functions that are compiled alike.
pub type Batch = (Config, Vec<Function>);

/// The origin of a campaign's cases.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Source {
    /// The generators.
    Generated(Scope),
    /// Mutations and splices of these functions, written for this release.
    Mutated(Vec<Batch>, Release),
    /// Exactly these functions.
    Listed(Vec<Batch>),
}

impl Source {
    /// The cases that these inputs of a fuzz target stand for.
    pub fn of_inputs(scope: &Scope, inputs: &[Vec<u8>]) -> Result<Self, ScopeError> {
        let mut batches: Vec<Batch> = Vec::new();
        for bytes in inputs {
            let (setup, function) = scope.case(bytes)?;
            match batches
                .iter_mut()
                .find(|(config, _)| config == setup.config())
            {
                Some((_, functions)) => functions.push(function),
                None => batches.push((setup.config().clone(), vec![function])),
            }
        }
        Ok(Self::Listed(batches))
    }

    /// A batch of at most `size` cases, or `None` if the source has no more.
    pub(super) fn batch(
        &self,
        seed: u64,
        number: u64,
        size: usize,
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
                    setup.function(&bytes)
                });
                Some((setup.config().clone(), functions.collect()))
            }
            Self::Mutated(seeds, _) if seeds.iter().any(|(_, functions)| functions.is_empty()) => {
                None
            }
            Self::Mutated(seeds, release) => {
                seeds
                    .get(number as usize % seeds.len().max(1))
                    .map(|(config, functions)| {
                        let mutants = (0..4 * size).filter_map(|_| {
                            let donors = &seeds[random.random_range(0..seeds.len())].1;
                            let [seed, donor] = [functions, donors]
                                .map(|from| &from[random.random_range(0..from.len())]);
                            random.fill_bytes(&mut bytes[..64]);
                            mutate(seed, donor, *release, &bytes[..64])
                        });
                        (config.clone(), mutants.take(size).collect())
                    })
            }
            Self::Listed(batches) => batches.get(number as usize).cloned(),
        })
    }
}
