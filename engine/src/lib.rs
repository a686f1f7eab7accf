//! Spill lowering, operand folding and sub-register rewriting for AMDGPU machine IR.
//!
//! [`run`] applies one [`Pass`] to a function of [`laneproof_mir`]. `docs/engine.md` in the repository has an example.
//!
//! # The stable API
//!
//! It is [`run`] and the types of its signature: [`Pass`] with [`UnknownPass`], [`Options`], [`Stats`] with [`Path`],
//! and [`Error`] with [`Resource`].
//!
//! Items marked `#[doc(hidden)]` serve laneproof's other crates, and may change in any release. So may the instructions
//! that a pass chooses, the set of paths and the wording of messages.

mod branch;
mod emit;
mod error;
mod flow;
mod fold;
mod frame;
mod options;
mod pass;
mod registers;
mod spill;
mod stats;
mod subreg;

use laneproof_mir::Function;

pub use error::{Error, Resource};
#[doc(hidden)]
pub use options::BadFlag;
pub use options::Options;
pub use pass::{Pass, UnknownPass};
pub use stats::{Path, Stats};

/// Runs one pass on `function`, and counts in `stats` the paths that it takes.
///
/// After an error the function may be partly transformed, and is of no further use.
///
/// # Panics
/// It may if the function fails [`Function::check_shape`], which [`laneproof_mir::parse()`] does not call.
pub fn run(
    pass: Pass,
    function: &mut Function,
    options: &Options,
    stats: &mut Stats,
) -> Result<(), Error> {
    if function.blocks.is_empty() {
        return Ok(());
    }
    match pass {
        Pass::FoldOperands => fold::run(function, stats),
        Pass::RewritePartialRegUses => subreg::rewrite_partial_reg_uses(function, stats),
        Pass::RegisterCoalescer => subreg::coalesce(function, options, stats),
        Pass::LowerSgprSpills => spill::lower_sgpr_spills(function, options, stats)?,
        Pass::PrologEpilog => frame::run(function, options, stats)?,
        Pass::BranchRelaxation => branch::relax(function, options, stats)?,
    }
    Ok(())
}

#[cfg(doctest)]
#[doc = include_str!("../../docs/engine.md")]
struct Manual;
