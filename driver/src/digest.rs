//! Digests of what a verdict depends on. Two pairs with one digest share their verdict, so the hash is cryptographic.

use std::fmt::{Debug, Write};
use std::hash::{Hash, Hasher};

use laneproof_mir::Function;

pub(crate) type Digest = blake3::Hash;

/// A digest in the making.
#[derive(Clone, Default)]
pub(crate) struct Digester(blake3::Hasher);

impl Digester {
    /// Adds a value whose `Debug` text says all of it.
    #[must_use]
    pub(crate) fn with(mut self, value: &impl Debug) -> Self {
        let mut text = String::new();
        _ = write!(text, "{value:?}");
        text.hash(&mut self);
        self
    }

    #[must_use]
    pub(crate) fn with_function(mut self, function: &Function) -> Self {
        // These three are not in the `Debug` text.
        function.subtarget.hash(&mut self);
        let instrs = function.instrs();
        let places: Vec<_> = instrs
            .map(|(_, instr)| (instr.bundled, instr.line))
            .collect();
        self.with(&(function, places))
    }

    pub(crate) fn digest(&self) -> Digest {
        self.0.finalize()
    }
}

impl Hasher for Digester {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        let first = self.digest().as_bytes().first_chunk().copied();
        first.map_or(0, u64::from_le_bytes)
    }
}
