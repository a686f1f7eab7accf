//! The passes, under LLVM's names.

use std::fmt;
use std::str::FromStr;

/// A transformation that the engine implements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Pass {
    /// `si-fold-operands`
    FoldOperands,
    /// `rewrite-partial-reg-uses`
    RewritePartialRegUses,
    /// `register-coalescer`
    RegisterCoalescer,
    /// `si-lower-sgpr-spills`
    LowerSgprSpills,
    /// `prologepilog`
    PrologEpilog,
    /// `branch-relaxation`
    BranchRelaxation,
}

impl Pass {
    /// Every pass.
    const ALL: &'static [Pass] = &[
        Pass::FoldOperands,
        Pass::RewritePartialRegUses,
        Pass::RegisterCoalescer,
        Pass::LowerSgprSpills,
        Pass::PrologEpilog,
        Pass::BranchRelaxation,
    ];

    /// The name that `llc -run-pass` takes.
    pub fn name(self) -> &'static str {
        match self {
            Pass::FoldOperands => "si-fold-operands",
            Pass::RewritePartialRegUses => "rewrite-partial-reg-uses",
            Pass::RegisterCoalescer => "register-coalescer",
            Pass::LowerSgprSpills => "si-lower-sgpr-spills",
            Pass::PrologEpilog => "prologepilog",
            Pass::BranchRelaxation => "branch-relaxation",
        }
    }
}

impl fmt::Display for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Pass {
    type Err = UnknownPass;

    fn from_str(name: &str) -> Result<Pass, UnknownPass> {
        let current = match name {
            "amdgpu-rewrite-partial-reg-uses" => Pass::RewritePartialRegUses.name(),
            "simple-register-coalescing" => Pass::RegisterCoalescer.name(),
            "prolog-epilog" => Pass::PrologEpilog.name(),
            name => name,
        };
        let known = Pass::ALL
            .iter()
            .copied()
            .find(|pass| pass.name() == current);
        known.ok_or_else(|| UnknownPass(name.to_owned()))
    }
}

/// A name that is no [`Pass`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the engine has no pass `{0}`; it has {known}", known = known_passes())]
pub struct UnknownPass(String);

fn known_passes() -> String {
    let names: Vec<_> = Pass::ALL.iter().map(|pass| pass.name()).collect();
    names.join(", ")
}
