//! Shrinks a module of LLVM IR while a predicate holds of it, and adds no [doubt](super::doubts) about its behaviour.
//!
//! One run of llc compiles many candidates for little more than it takes to start. So each round tries a batch of single
//! edits, and then those that have worked, together. An edit that has failed is not tried again until nothing else is left.

mod edit;
mod tidy;

use std::collections::HashSet;

use super::Module;
use super::safety::{Doubt, doubts, is_as_safe};
use edit::Edit;

/// The instructions in the candidates of one round, and the fewest candidates that it has all the same.
const ROUND: [usize; 2] = [300, 4];
/// How often the edits that have failed get another chance.
const SWEEPS: usize = 2;

/// Fewer instructions are better, then fewer uses of results, then a shorter text.
fn size(module: &Module) -> (usize, usize) {
    let operands = module
        .functions
        .iter()
        .flat_map(super::Function::instrs)
        .flat_map(super::Instr::operands);
    let variables = operands
        .filter(|operand| operand.value.starts_with('%'))
        .count();
    (
        module.instruction_count(),
        32 * variables + module.to_string().len(),
    )
}

fn edited(module: &Module, edit: &Edit, allowed: &[Doubt]) -> Option<Module> {
    let mut candidate = module.clone();
    edit.apply(&mut candidate)?;
    tidy::tidy_globals(&mut candidate);
    (size(&candidate) < size(module) && is_as_safe(&candidate, allowed)).then_some(candidate)
}

/// The function of this name with what it needs, and without metadata.
pub(super) fn extract(module: &Module, name: &str) -> Module {
    let mut module = module.clone();
    edit::isolate(&mut module, name);
    edit::strip_metadata(&mut module);
    tidy::tidy_globals(&mut module);
    module
}

/// The smallest module found of which `holds` is true, as it must be of the first. `holds` is asked about several at once.
pub fn reduce<E>(
    mut best: Module,
    mut holds: impl FnMut(&[Module]) -> Result<Vec<bool>, E>,
) -> Result<Module, E> {
    // Candidates that share debug information cannot be linked, so that goes first.
    let mut bare = best.clone();
    edit::strip_metadata(&mut bare);
    if bare != best && holds(std::slice::from_ref(&bare))? == [true] {
        best = bare;
    }
    for _ in 0..SWEEPS {
        let (mut tried, before) = (HashSet::new(), size(&best));
        loop {
            let (allowed, most) = (
                doubts(&best),
                (ROUND[0] / best.instruction_count().max(15)).max(ROUND[1]),
            );
            let (mut edits, mut candidates) = (Vec::new(), Vec::new());
            for edit in edit::edits(&best) {
                if candidates.len() < most
                    && tried.insert(edit.clone())
                    && let Some(candidate) =
                        edited(&best, &edit, &allowed).filter(|new| !candidates.contains(new))
                {
                    edits.push(edit);
                    candidates.push(candidate);
                }
            }
            if candidates.is_empty() {
                break;
            }
            let answers = holds(&candidates)?;
            let mut good: Vec<_> = edits
                .into_iter()
                .zip(candidates)
                .zip(answers)
                .filter_map(|(both, holds)| holds.then_some(both))
                .collect();
            good.sort_by_cached_key(|(_, candidate)| size(candidate));
            let mut together = Vec::<Module>::new();
            for (edit, candidate) in good {
                tried.remove(&edit);
                let next = together
                    .last()
                    .map_or(Some(candidate), |last| edited(last, &edit, &allowed));
                together.extend(next);
            }
            // All of them, or else the first half or quarter.
            let lengths = std::iter::successors(Some(together.len()), |len| Some(len / 2))
                .take_while(|&len| len > 1);
            let combined: Vec<_> = lengths.map(|len| together[len - 1].clone()).collect();
            let answers = if combined.is_empty() {
                Vec::new()
            } else {
                holds(&combined)?
            };
            let working = combined
                .into_iter()
                .zip(answers)
                .find_map(|(module, holds)| holds.then_some(module));
            best = working.or(together.into_iter().next()).unwrap_or(best);
        }
        if size(&best).0 == before.0 {
            break;
        }
    }
    let mut renamed = best.clone();
    renamed.functions.iter_mut().for_each(tidy::renumber);
    Ok(if holds(std::slice::from_ref(&renamed))? == [true] {
        renamed
    } else {
        best
    })
}
