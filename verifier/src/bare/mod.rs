//! The bare machine: one wave that runs a module's code from a kernel launch.
//!
//! The prover and the interpreter share a contract, so neither can find a hole in it. This machine has none. It knows no
//! undefined value, no spill slot, no calling convention and no flag. Every register, lane and byte holds junk unless the
//! launch sets it, memory is bytes at addresses, and a call jumps. Of the rest of the verifier it uses only what
//! arithmetic, moves and branches mean. It does not model time, so it misses a missing wait.
//!
//! It also runs code that has just been selected, with virtual registers and no frames. Where that and the final code
//! give different results, a machine pass is to blame.

mod access;
mod arithmetic;
mod memory;
mod registers;
mod setup;
mod wave;

use laneproof_mir::Function;

pub use memory::buffer_address;

/// A kernel's launch, as one work-group of one wave.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Launch {
    /// The kernel's name.
    pub kernel: String,
    /// Its explicit arguments.
    pub arguments: Vec<u8>,
    /// What global memory holds at each [`buffer_address`].
    pub buffers: Vec<Vec<u8>>,
    /// At most the size of a wave.
    pub work_items: u32,
    /// Selects the junk.
    pub seed: u64,
}

/// What a kernel has done to the buffers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finished {
    /// What they hold.
    pub buffers: Vec<Vec<u8>>,
    /// The bytes that it has read, each as its buffer and its offset.
    pub reads: Vec<(usize, usize)>,
}

/// Why a kernel did not reach its end.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Halt {
    /// The machine lacks an instruction.
    #[error("the bare machine has no {0}")]
    Unsupported(String),
    /// The code has done what no correct program does.
    #[error("{0}")]
    Fault(String),
}

type Done<T = ()> = Result<T, Halt>;

/// A module's functions, ready to run.
pub struct Code(Vec<setup::Routine>);

impl Code {
    /// Loads functions that are either all final, or all as instruction selection has left them.
    pub fn load(functions: Vec<Function>) -> Result<Self, Halt> {
        setup::load(functions).map(Self)
    }

    /// Runs a kernel.
    pub fn launch(&self, launch: &Launch) -> Result<Finished, Halt> {
        let mut wave = setup::launch(&self.0, launch)?;
        wave.run()?;
        Ok(wave.memory.finish())
    }
}
