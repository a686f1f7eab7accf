//! Why a pass gave up.

use std::fmt;

/// A function that a pass cannot transform correctly.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Every correct lowering that the engine knows needs more than the function leaves free.
    #[error("no {resource} left {purpose}, at {place}")]
    Exhausted {
        /// What ran out.
        resource: Resource,
        /// What it was needed for, such as "to hold a scratch address".
        purpose: &'static str,
        /// The block and instruction, or the part of the function.
        place: String,
    },
    /// The input breaks a rule of machine IR that the pass relies on.
    #[error("{reason}, at {place}")]
    Invalid {
        /// The rule that is broken.
        reason: String,
        /// The block and instruction, or the part of the function.
        place: String,
    },
    /// The input is well formed, but uses something that the engine does not implement.
    #[error("the engine does not support {0}")]
    Unsupported(String),
}

/// Something that a lowering can run out of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Resource {
    /// Scalar registers.
    Sgpr,
    /// Vector registers.
    Vgpr,
    /// Stack slots for borrowed registers.
    EmergencySlot,
    /// Addressable scratch memory.
    Scratch,
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Resource::Sgpr => "SGPR",
            Resource::Vgpr => "VGPR",
            Resource::EmergencySlot => "emergency slot",
            Resource::Scratch => "scratch memory",
        })
    }
}
