//! How control and lanes flow through a function, as the folds and the coalescer need to know it.

mod cycles;
mod exec;

pub(crate) use cycles::Components;
pub(crate) use exec::{ExecWrite, is_lane_wise, writes};
