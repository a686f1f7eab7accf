//! How control and lanes flow through a function.

mod cycles;
mod exec;

pub(crate) use cycles::Components;
pub(crate) use exec::{ExecWrite, is_lane_wise, writes};
