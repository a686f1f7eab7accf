//! What a compiler is tried on.

use std::fmt;

use laneproof_mir::{Function, Release};

use crate::ir::Module;

/// One input of a compiler.
#[derive(Clone, Debug, PartialEq)]
pub enum Case {
    /// A machine function, on which some passes are run alone.
    Mir(Box<Function>),
    /// A module of LLVM IR, which goes through llc's whole pipeline.
    Ir(Module),
}

impl Case {
    /// The function, if this is MIR.
    pub fn function(&self) -> Option<&Function> {
        match self {
            Self::Mir(function) => Some(function),
            Self::Ir(_) => None,
        }
    }

    /// The module, if this is LLVM IR.
    pub fn module(&self) -> Option<&Module> {
        match self {
            Self::Mir(_) => None,
            Self::Ir(module) => Some(module),
        }
    }

    /// The number of its instructions.
    pub fn instruction_count(&self) -> usize {
        match self {
            Self::Mir(function) => function.instrs().count(),
            Self::Ir(module) => module.instruction_count(),
        }
    }

    /// Its text, for this release.
    pub fn print(&self, release: Release) -> String {
        match self {
            Self::Mir(function) => function.print(release),
            Self::Ir(module) => module.to_string(),
        }
    }
}

impl From<Function> for Case {
    fn from(function: Function) -> Self {
        Self::Mir(Box::new(function))
    }
}

impl From<Module> for Case {
    fn from(module: Module) -> Self {
        Self::Ir(module)
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.print(Release::LATEST))
    }
}
