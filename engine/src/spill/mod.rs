//! The spill pseudo instructions, and the places that their slots can end up in.

mod lanes;
mod memory;
mod other_bank;
mod paths;
mod pseudo;

pub(crate) use lanes::{lanes_to_slots, run as lower_sgpr_spills};
pub(crate) use memory::lower;
pub(crate) use other_bank::OtherBank;
pub(crate) use paths::SpillPath;
pub(crate) use pseudo::{
    Kind, Spill, inherit_location, insert_callee_saves, read_lane, returned_by, write_lane,
};
