//! Turns two functions into a [`Pair`] whose steps spell out what the output owes.
//!
//! The decoder knows instructions. Everything that depends on the pair, the frame or the calling
//! convention is added here as ordinary steps, so the interpreter and the prover judge by one contract.

mod align;
mod contract;
mod convention;
mod dead;
mod frame;
mod liveness;
mod loops;
mod numbering;
mod setup;

use laneproof_mir::Function;

pub use contract::Contract;
pub(crate) use contract::{Pending, Transition};
use frame::Layout;
pub(crate) use numbering::differ_only_in_numbering;

use crate::program::{Label, Origin, Pair, Program, Step};
use crate::semantics::{self, Unsupported};
use crate::{Doubt, Fault, Options, Unknown};

/// How closely the input's undefined values are followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Precision {
    /// Most dead registers keep their values. That is cheaper and asks more of the output, so a
    /// proof stands but a difference means nothing.
    Quick,
    Exact,
}

pub(crate) struct Built {
    pub(crate) pair: Pair,
    /// Both programs have the same edges, with labels in reverse post-order.
    pub(crate) is_aligned: bool,
}

/// Why two functions make no pair.
#[derive(Debug)]
pub(crate) enum Obstacle {
    /// The output's frame breaks the contract.
    Illegal(Fault),
    Unknown(Unknown),
}

impl Obstacle {
    fn unsupported(detail: impl Into<String>) -> Self {
        Self::Unknown(Unknown::new(Doubt::Unsupported, detail))
    }
}

/// A function with its program.
struct Decoded<'a> {
    function: &'a Function,
    program: Program,
}

impl Decoded<'_> {
    /// Adds steps to the block that runs once, before the function's first.
    fn on_entry(&mut self, steps: impl IntoIterator<Item = Step>) {
        self.program.blocks[Label::ENTRY.index()]
            .steps
            .extend(steps.into_iter().map(|step| (Origin::None, step)));
    }
}

pub(crate) fn build(
    before: &Function,
    after: &Function,
    options: &Options,
    precision: Precision,
) -> Result<Built, Obstacle> {
    if before.subtarget != after.subtarget {
        return Err(Obstacle::unsupported(format!(
            "the input is for {} and the output for {}",
            before.subtarget, after.subtarget
        )));
    }
    let mode = semantics::mode_register(before);
    if mode != semantics::mode_register(after) {
        return Err(Obstacle::unsupported(
            "the two functions start in different floating-point modes",
        ));
    }
    let layout = Layout::new(before, after, options.contract.transition(before))?;
    let decode = |function, is_output: bool| match semantics::decode(function, &|index| {
        layout.address(index)
    }) {
        Ok(program) => Ok(Decoded {
            function,
            program: align::with_entry(program),
        }),
        Err(unsupported @ Unsupported { at, .. }) => {
            let at = Some(at).filter(|_| is_output);
            Err(Obstacle::Unknown(Unknown {
                at,
                ..Unknown::new(Doubt::Unsupported, unsupported.to_string())
            }))
        }
    };
    let (mut input, mut output) = (decode(before, false)?, decode(after, true)?);
    let is_aligned = align::align(&mut input.program, &mut output.program);
    if precision == Precision::Exact {
        dead::trust_flags(&mut input, options.release);
    }
    dead::trust_dead_vectors(&input, &mut output, options.release);
    let descriptor = setup::bind(&mut input, &mut output, &layout)?;
    convention::apply(&mut input, &mut output, &layout, options)?;
    dead::forget(&mut input, &output, precision, options.release);
    loops::reset_in_loops(&mut input.program, false);
    loops::reset_in_loops(&mut output.program, precision == Precision::Exact);
    let private = layout.private(&input.program, &output.program);
    let pair = Pair {
        input: input.program,
        output: output.program,
        private,
        stack_pointer: layout.stack_pointer(),
        descriptor,
        mode,
    };
    Ok(Built { pair, is_aligned })
}
