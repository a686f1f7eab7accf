//! The interpreter on its own, without the prover.

use laneproof_mir::Function;

use crate::compared::Compared;
use crate::interpreter::{self, Finding};
use crate::program::{Pair, Side};
use crate::search::Product;
use crate::stage::{self, Obstacle};
use crate::{Counterexample, Doubt, Options, Run, RunOptions, Unknown, WaveState};

fn pair(before: &Function, after: &Function, options: &Options) -> Result<Pair, Unknown> {
    match stage::build(before, after, options) {
        Ok(pair) => Ok(pair),
        Err(Obstacle::Unknown(unknown)) => Err(unknown),
        Err(Obstacle::Illegal(fault)) => Err(Unknown {
            at: fault.at,
            ..Unknown::new(Doubt::Unsupported, fault.message)
        }),
    }
}

/// Runs a function on one wave.
pub fn run(function: &Function, state: &WaveState, how: RunOptions) -> Result<Run, Unknown> {
    let pair = pair(function, function, &Options::default())?;
    Ok(interpreter::run(&pair, Side::Input, function, state, how))
}

/// Runs `before` and `after` from one state, under the contract that [`verify`](crate::verify) uses.
/// With a counterexample's state, this shows how the difference comes about.
pub fn run_both(
    before: &Function,
    after: &Function,
    options: &Options,
    state: &WaveState,
    how: RunOptions,
) -> Result<[Run; 2], Unknown> {
    let compared = Compared::new(before, after, &options.contract);
    let [before, after] = compared.functions();
    let pair = pair(before, after, options)?;
    let product = Product::of(&pair);
    let pair = interpreter::Search::new(&pair, product.as_ref(), [before, after], options)
        .as_on_hardware(state);
    Ok(
        [(Side::Input, before), (Side::Output, after)].map(|(side, function)| {
            let mut run = interpreter::run(&pair, side, function, state, how);
            run.relocate(|at| compared.origin(side, at));
            run
        }),
    )
}

/// Looks for a difference on the given states and on [`Options::states`] random ones.
/// It checks no flags, and finding none proves nothing.
pub fn find_difference(
    before: &Function,
    after: &Function,
    options: &Options,
    states: &[WaveState],
) -> Result<Option<Counterexample>, Unknown> {
    let compared = Compared::new(before, after, &options.contract);
    let [before, after] = compared.functions();
    let (pair, deadline) = (
        pair(before, after, options)?,
        std::time::Instant::now().checked_add(options.timeout),
    );
    let product = Product::of(&pair);
    let search = interpreter::Search::new(&pair, product.as_ref(), [before, after], options);
    match search.run(states, options.states, deadline) {
        Finding::Difference(mut found) => {
            compared.relocate(&mut found);
            Ok(Some(*found))
        }
        Finding::Inconclusive(_) | Finding::Nothing => Ok(None),
    }
}
