//! The interpreter on its own, without the prover.

use laneproof_mir::Function;

use crate::interpreter::{self, Finding};
use crate::program::{Pair, Side};
use crate::search::Product;
use crate::stage::{self, Obstacle};
use crate::{Counterexample, Doubt, Options, Run, RunOptions, Unknown, WaveState};

fn pair(before: &Function, after: &Function, options: &Options) -> Result<Pair, Unknown> {
    let restated = stage::restate(before, after, &options.contract);
    match stage::build(restated.as_ref().unwrap_or(before), after, options) {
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
    let pair = pair(before, after, options)?;
    let product = Product::of(&pair);
    let pair = interpreter::Search::new(&pair, product.as_ref(), [before, after], options)
        .as_on_hardware(state);
    Ok([(Side::Input, before), (Side::Output, after)]
        .map(|(side, function)| interpreter::run(&pair, side, function, state, how)))
}

/// Looks for a difference on the given states and on [`Options::states`] random ones.
/// It checks no flags, and finding none proves nothing.
pub fn find_difference(
    before: &Function,
    after: &Function,
    options: &Options,
    states: &[WaveState],
) -> Result<Option<Counterexample>, Unknown> {
    let transition = options.contract.transition(before);
    let plain = crate::checks::timing::for_values(before, after, transition);
    let [before, after] = plain
        .as_ref()
        .map_or([before, after], |plain| plain.each_ref());
    let (pair, deadline) = (
        pair(before, after, options)?,
        std::time::Instant::now().checked_add(options.timeout),
    );
    let product = Product::of(&pair);
    let search = interpreter::Search::new(&pair, product.as_ref(), [before, after], options);
    match search.run(states, options.states, deadline) {
        Finding::Difference(found) => Ok(Some(*found)),
        Finding::Inconclusive(_) | Finding::Nothing => Ok(None),
    }
}
