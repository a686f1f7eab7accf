//! Why a pass gave up.

use std::fmt;

use laneproof_mir::{Block, BlockId, Function, Instr, Opcode};

/// A function that a pass cannot transform correctly.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Every correct lowering that the engine knows needs more than the function leaves free.
    #[error("no {resource} left {purpose}, at {place}")]
    #[non_exhaustive]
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
    #[non_exhaustive]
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

/// Where in a function an error arose.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    Instr {
        block: u32,
        opcode: Opcode,
        line: u32,
    },
    Part(&'static str),
}

impl Place {
    pub(crate) fn of(block: &Block, instr: &Instr) -> Place {
        Place::Instr {
            block: block.number,
            opcode: instr.opcode,
            line: instr.line,
        }
    }

    pub(crate) fn exhausted(self, resource: Resource, purpose: &'static str) -> Error {
        Error::Exhausted {
            resource,
            purpose,
            place: self.to_string(),
        }
    }

    pub(crate) fn invalid(self, reason: impl Into<String>) -> Error {
        Error::Invalid {
            reason: reason.into(),
            place: self.to_string(),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Place::Instr {
                block,
                opcode,
                line: 0,
            } => write!(f, "{opcode} in bb.{block}"),
            Place::Instr {
                block,
                opcode,
                line,
            } => write!(f, "{opcode} in bb.{block} (line {line})"),
            Place::Part(part) => f.write_str(part),
        }
    }
}

/// Code that is put at the top of the entry block must run only once.
pub(crate) fn require_single_entry(function: &Function) -> Result<(), Error> {
    match function
        .blocks
        .iter()
        .any(|block| block.successors.contains(&BlockId::ENTRY))
    {
        true => Err(Error::Unsupported(
            "a branch to the entry block of a function that needs a prologue".to_owned(),
        )),
        false => Ok(()),
    }
}
