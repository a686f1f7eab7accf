//! Passes as the user and the compiler name them.

use std::fmt;

use laneproof_mir::MachinePass;

/// The passes that have a verdict in a whole pipeline even where they change nothing.
const ALWAYS_REPORTED: [&str; 4] = [
    "si-fold-operands",
    "rewrite-partial-reg-uses",
    "si-lower-sgpr-spills",
    "prologepilog",
];

/// The passes whose outputs are listed where spans are proved. Each is an instruction selector, has flags that are
/// checked on its own output, tells how to read later listings, or ends a stretch that search can cross at once.
const SPAN_ENDS: [&str; 20] = [
    "amdgpu-isel",
    "instruction-select",
    "finalize-isel",
    "stack-coloring",
    "localstackalloc",
    "si-fold-operands",
    "register-coalescer",
    "rewrite-partial-reg-uses",
    "virtregrewriter",
    "regallocfast",
    "si-lower-sgpr-spills",
    "si-pre-allocate-wwm-regs",
    "si-lower-wwm-copies",
    "amdgpu-reserve-wwm-regs",
    "prologepilog",
    "postmisched",
    "block-placement",
    "gcn-create-vopd",
    "si-memory-legalizer",
    "amdgpu-preload-kern-arg-prolog",
];

/// The machine analyses, which print as they found the function. Leaving one out of this list only costs time.
const ANALYSES: [&str; 23] = [
    "amdgpu-resource-usage",
    "cseinfo",
    "edge-bundles",
    "gisel-known-bits",
    "lazy-machine-block-freq",
    "liveregmatrix",
    "livestacks",
    "machine-block-freq",
    "machine-cycles",
    "machine-domfrontier",
    "machine-loops",
    "machine-opt-remark-emitter",
    "machine-trace-metrics",
    "machine-uniformity",
    "machinedomtree",
    "machineinstr-printer",
    "machinepostdomtree",
    "machineverifier",
    "mir-printer",
    "reaching-defs-analysis",
    "slotindexes",
    "spill-code-placement",
    "virtregmap",
];

/// A pass of some build of LLVM.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Pass {
    /// One that the pass table describes.
    Known(MachinePass),
    /// An analysis, a pass of a fork, or a misspelling. Only the compiler can tell which.
    Other(String),
}

impl Pass {
    /// The pass that any release or pass manager calls `name`.
    pub fn named(name: &str) -> Self {
        name.parse()
            .map_or_else(|_| Self::Other(name.to_owned()), Self::Known)
    }

    /// The passes in the value of `-run-pass` or `-passes`, without the adaptors, analyses and printers of the latter.
    pub fn list(list: &str) -> Vec<Self> {
        const PLUMBING: [&str; 9] = [
            "",
            "module",
            "cgscc",
            "function",
            "machine-function",
            "verify",
            "print",
            "require",
            "invalidate",
        ];
        list.split([',', '(', ')'])
            .map(str::trim)
            .filter(|name| !PLUMBING.contains(&name.split('<').next().unwrap_or(name)))
            .map(Self::named)
            .collect()
    }

    /// The passes to list where spans are proved.
    pub(crate) fn span_ends() -> Vec<Self> {
        SPAN_ENDS.map(Self::named).into()
    }

    /// The name by which `-run-pass` of llc 22 knows it.
    pub fn name(&self) -> &str {
        match self {
            Self::Known(pass) => pass.name(),
            Self::Other(name) => name,
        }
    }

    /// The name that a release's `-run-pass` and `-stop-after` want.
    pub(crate) fn name_in(&self, major: u32) -> &str {
        match self {
            Self::Known(pass) => pass.name_in(major),
            Self::Other(name) => name,
        }
    }

    /// Its row of the pass table.
    pub fn known(&self) -> Option<MachinePass> {
        match self {
            Self::Known(pass) => Some(*pass),
            Self::Other(_) => None,
        }
    }

    pub(crate) fn is_always_reported(&self) -> bool {
        ALWAYS_REPORTED.contains(&self.name())
    }

    pub(crate) fn is_analysis(&self) -> bool {
        ANALYSES.contains(&self.name()) || self.name() == "MIR Printing Pass"
    }

    /// Whether it is the last pass of an instruction selector. What comes before it is not checked.
    pub(crate) fn is_selector(&self) -> bool {
        matches!(self.name(), "amdgpu-isel" | "instruction-select")
    }

    /// Whether it gives each call the mask of what its callee really keeps.
    pub(crate) fn narrows_masks(&self) -> bool {
        self.name() == "reg-usage-propagation"
    }

    /// Whether it runs because another pass requires it, so that `-stop-after` may not count it.
    pub(crate) fn is_scheduled_on_demand(&self) -> bool {
        let names = [
            "livevars",
            "liveintervals",
            "livedebugvars",
            "unreachable-mbb-elimination",
        ];
        names.contains(&self.name())
    }
}

impl fmt::Display for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
