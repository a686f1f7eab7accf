//! The `laneproof` command.

fn main() {}
