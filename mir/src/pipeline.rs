//! LLVM's machine passes, and the stages of a compilation that they lead through.

use std::fmt;
use std::str::FromStr;

use Stage::{
    Final, FrameBuilt, HazardsResolved, MemoryLegalized, OutOfSsa, PseudosExpanded,
    SgprHazardsResolved, SgprSpillsLowered, SgprsAllocated, Ssa, VgprsAllocated, WaitsInserted,
    WholeWaveAllocated, WholeWaveReserved,
};

/// How far a function has come on its way from instruction selection to the assembler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Stage {
    /// Tied operands may still be different registers.
    Ssa,
    /// After `twoaddressinstruction`.
    OutOfSsa,
    /// After the first round of allocation.
    SgprsAllocated,
    /// After `si-lower-sgpr-spills`, which saves the callee-saved SGPRs.
    SgprSpillsLowered,
    /// After the second round of allocation, whose registers the header does not list yet.
    WholeWaveAllocated,
    /// After `amdgpu-reserve-wwm-regs`.
    WholeWaveReserved,
    /// After the last round of allocation.
    VgprsAllocated,
    /// After `prologepilog`.
    FrameBuilt,
    /// After `postrapseudos`, the last pass that takes a free vector register for itself.
    PseudosExpanded,
    /// After `si-memory-legalizer`.
    MemoryLegalized,
    /// After `si-insert-waitcnts`.
    WaitsInserted,
    /// After `post-RA-hazard-rec`.
    HazardsResolved,
    /// After `amdgpu-wait-sgpr-hazards`.
    SgprHazardsResolved,
    /// After `branch-relaxation`.
    Final,
}

/// A pass's part in the span of passes that is judged as one pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Span {
    /// It is judged alone.
    Alone,
    /// It assigns registers in a side table, so its output means nothing until the rewriter has run.
    Opens,
    /// It runs between an allocator and its rewriter.
    Inside,
    /// It is the rewriter.
    Closes,
}

/// Work of a pass that changes how its input or its output has to be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Job {
    /// It moves the values that differ between lanes out of scalar registers.
    ScalarCopies,
    /// It chooses the registers that locate the frame, and expands the pseudos that need blocks of their own.
    Finalization,
    /// It gives stack objects with disjoint lifetimes one place.
    SharedObjects,
    /// It lays the stack objects out in one block, so that one register can be the base of several.
    LocalBlock,
    /// It gives each piece of a register one of its own, with an `IMPLICIT_DEF` where LLVM knows that a path has no value.
    SeparatePieces,
    /// It replaces a call's register mask by its callee's own.
    CallMasks,
    /// It may move, merge or remove accesses where their addresses or memory operands allow.
    Reordering,
    /// It turns the marks of whole-quad and whole-wave mode into writes of EXEC.
    ExecModes,
    /// It turns the early ends of a shader, and its returns to an epilog, into branches.
    LateBranches,
    /// It sets the rounding mode that each instruction needs.
    Rounding,
    /// It sets the bits of gfx1250's register numbers that no encoding has room for.
    HighBits,
    /// It puts code before a kernel that loads the arguments which newer firmware preloads.
    SecondEntry,
}

#[derive(Debug)]
struct Row {
    /// As `-run-pass` of llc 22 spells it.
    name: &'static str,
    /// The new pass manager's name, and those of other releases.
    aliases: &'static [&'static str],
    /// The stages before and after each of its runs, in pipeline order.
    runs: &'static [(Stage, Stage)],
    span: Span,
    job: Option<Job>,
}

const fn pass(name: &'static str, runs: &'static [(Stage, Stage)]) -> Row {
    Row {
        name,
        aliases: &[],
        runs,
        span: Span::Alone,
        job: None,
    }
}

impl Row {
    const fn or(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    const fn span(self, span: Span) -> Self {
        Self { span, ..self }
    }

    const fn does(self, job: Job) -> Self {
        Self {
            job: Some(job),
            ..self
        }
    }
}

/// Runs that leave the stage as it is.
macro_rules! within {
    ($($stage:ident),*) => { &[$(($stage, $stage)),*] };
}

const ALLOCATIONS: &[(Stage, Stage)] = &[
    (OutOfSsa, SgprsAllocated),
    (SgprSpillsLowered, WholeWaveAllocated),
    (WholeWaveReserved, VgprsAllocated),
];

/// In the order of their first runs.
#[rustfmt::skip]
static ROWS: &[Row] = &[
    pass("si-fix-sgpr-copies", within![Ssa]).does(Job::ScalarCopies),
    pass("si-i1-copies", within![Ssa]),
    pass("finalize-isel", within![Ssa]).does(Job::Finalization),
    pass("early-tailduplication", within![Ssa]),
    pass("opt-phis", within![Ssa]),
    pass("stack-coloring", within![Ssa]).does(Job::SharedObjects),
    pass("localstackalloc", within![Ssa]).does(Job::LocalBlock),
    pass("dead-mi-elimination", within![Ssa]),
    pass("early-ifcvt", within![Ssa]),
    pass("early-machinelicm", within![Ssa]).does(Job::Reordering),
    pass("machine-cse", within![Ssa]).does(Job::Reordering),
    pass("machine-sink", within![Ssa]).does(Job::Reordering),
    pass("peephole-opt", within![Ssa]),
    pass("si-fold-operands", within![Ssa]),
    pass("gcn-dpp-combine", within![Ssa]),
    pass("si-load-store-opt", within![Ssa]).does(Job::Reordering),
    pass("si-peephole-sdwa", within![Ssa]),
    pass("si-shrink-instructions", within![Ssa, PseudosExpanded]),
    pass("reg-usage-propagation", within![Ssa]).does(Job::CallMasks),
    pass("amdgpu-prepare-agpr-alloc", within![Ssa]),
    pass("detect-dead-lanes", within![Ssa]),
    pass("init-undef", within![Ssa]),
    pass("processimpdefs", within![Ssa]).or(&["process-imp-defs"]),
    pass("unreachable-mbb-elimination", within![Ssa]),
    pass("livevars", within![Ssa]).or(&["live-vars"]),
    pass("si-opt-vgpr-liverange", within![Ssa]),
    pass("phi-node-elimination", within![Ssa]),
    pass("si-lower-control-flow", within![Ssa]),
    pass("twoaddressinstruction", &[(Ssa, OutOfSsa)]).or(&["two-address-instruction"]),
    pass("liveintervals", within![OutOfSsa]).or(&["live-intervals"]),
    pass("register-coalescer", within![OutOfSsa]).or(&["simple-register-coalescing"]),
    pass("rename-independent-subregs", within![OutOfSsa]).does(Job::SeparatePieces),
    pass("rewrite-partial-reg-uses", within![OutOfSsa]).or(&["amdgpu-rewrite-partial-reg-uses"]),
    pass("machine-scheduler", within![OutOfSsa]).does(Job::Reordering),
    pass("amdgpu-pre-ra-optimizations", within![OutOfSsa]),
    pass("si-wqm", within![OutOfSsa]).does(Job::ExecModes),
    pass("si-optimize-exec-masking-pre-ra", within![OutOfSsa]),
    pass("si-form-memory-clauses", within![OutOfSsa]).does(Job::Reordering),
    pass("amdgpu-pre-ra-long-branch-reg", within![OutOfSsa]),
    pass("livedebugvars", within![OutOfSsa]),
    pass("greedy", within![OutOfSsa, SgprSpillsLowered, WholeWaveReserved]).span(Span::Opens),
    pass("regallocbasic", within![OutOfSsa, SgprSpillsLowered, WholeWaveReserved]).span(Span::Opens),
    pass("virtregrewriter", ALLOCATIONS).or(&["virt-reg-rewriter"]).span(Span::Closes),
    pass("regallocfast", ALLOCATIONS),
    pass("stack-slot-coloring", within![SgprsAllocated, VgprsAllocated]),
    pass("si-lower-sgpr-spills", &[(SgprsAllocated, SgprSpillsLowered)]),
    pass("si-pre-allocate-wwm-regs", within![SgprSpillsLowered]),
    pass("si-lower-wwm-copies", within![SgprSpillsLowered]).span(Span::Inside),
    pass("amdgpu-reserve-wwm-regs", &[(WholeWaveAllocated, WholeWaveReserved)]),
    pass("amdgpu-nsa-reassign", within![WholeWaveReserved]).span(Span::Inside),
    pass("amdgpu-rewrite-agpr-copy-mfma", within![WholeWaveReserved]).span(Span::Inside),
    pass("amdgpu-mark-last-scratch-load", within![VgprsAllocated]),
    pass("machine-cp", within![VgprsAllocated, FrameBuilt]),
    pass("machinelicm", within![VgprsAllocated]).does(Job::Reordering),
    pass("si-fix-vgpr-copies", within![VgprsAllocated]),
    pass("si-optimize-exec-masking", within![VgprsAllocated]),
    pass("removeredundantdebugvalues", within![VgprsAllocated]).or(&["remove-redundant-debug-values"]),
    pass("fixup-statepoint-caller-saved", within![VgprsAllocated]),
    pass("postra-machine-sink", within![VgprsAllocated]),
    pass("shrink-wrap", within![VgprsAllocated]),
    pass("prologepilog", &[(VgprsAllocated, FrameBuilt)]).or(&["prolog-epilog"]),
    pass("machine-latecleanup", within![FrameBuilt]),
    pass("branch-folder", within![FrameBuilt]),
    pass("tailduplication", within![FrameBuilt]),
    pass("postrapseudos", &[(FrameBuilt, PseudosExpanded)]).or(&["post-ra-pseudos"]),
    pass("si-post-ra-bundler", within![PseudosExpanded]),
    pass("postmisched", within![PseudosExpanded]).does(Job::Reordering),
    pass("post-RA-sched", within![PseudosExpanded]).does(Job::Reordering),
    pass("block-placement", within![PseudosExpanded]),
    pass("fentry-insert", within![PseudosExpanded]),
    pass("xray-instrumentation", within![PseudosExpanded]),
    pass("gcn-create-vopd", within![PseudosExpanded]).does(Job::Reordering),
    pass("si-memory-legalizer", &[(PseudosExpanded, MemoryLegalized)]),
    pass("si-insert-waitcnts", &[(MemoryLegalized, WaitsInserted)]),
    pass("si-mode-register", within![WaitsInserted]).does(Job::Rounding),
    pass("si-insert-hard-clauses", within![WaitsInserted]),
    pass("si-late-branch-lowering", within![WaitsInserted]).does(Job::LateBranches),
    pass("si-pre-emit-peephole", within![WaitsInserted]),
    pass("post-RA-hazard-rec", &[(WaitsInserted, HazardsResolved)]),
    pass("amdgpu-wait-sgpr-hazards", &[(HazardsResolved, SgprHazardsResolved)]),
    pass("amdgpu-lower-vgpr-encoding", within![SgprHazardsResolved]).does(Job::HighBits),
    pass("release-vgprs", within![SgprHazardsResolved]),
    pass("amdgpu-insert-delay-alu", within![SgprHazardsResolved]),
    pass("amdgpu-set-wave-priority", within![WaitsInserted]),
    pass("branch-relaxation", &[(SgprHazardsResolved, Final)]),
    pass("RegUsageInfoCollector", within![Final]).or(&["reg-usage-collector"]),
    pass("remove-loads-into-fake-uses", within![Final]),
    pass("livedebugvalues", within![Final]).or(&["live-debug-values"]),
    pass("machine-sanmd", within![Final]),
    pass("amdgpu-preload-kern-arg-prolog", within![Final]).does(Job::SecondEntry),
    pass("stack-frame-layout", within![Final]),
];

/// A machine pass of LLVM's AMDGPU back end. It parses from any of its names.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MachinePass(u8);

impl MachinePass {
    fn row(self) -> &'static Row {
        &ROWS[usize::from(self.0)]
    }

    /// Every pass, in the order of their first runs.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..ROWS.len() as u8).map(Self)
    }

    /// The name by which `-run-pass` of llc 22 knows it.
    pub fn name(self) -> &'static str {
        self.row().name
    }

    /// The name that `-run-pass` and `-stop-after` of this release want.
    pub fn name_in(self, major: u32) -> &'static str {
        match self.name() {
            "register-coalescer" if major < 17 => self.row().aliases[0],
            name => name,
        }
    }

    /// The stages before and after each run. A pass that runs twice within one stage has one entry for both.
    pub fn runs(self) -> &'static [(Stage, Stage)] {
        self.row().runs
    }

    /// Whether it is judged alone.
    pub fn span(self) -> Span {
        self.row().span
    }

    /// Its work, where that bears on how a pair is read.
    pub fn job(self) -> Option<Job> {
        self.row().job
    }
}

impl fmt::Display for MachinePass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

debug_as_display!(MachinePass);

impl FromStr for MachinePass {
    type Err = UnknownPass;

    fn from_str(name: &str) -> Result<Self, UnknownPass> {
        Self::all()
            .find(|pass| pass.name() == name || pass.row().aliases.contains(&name))
            .ok_or_else(|| UnknownPass(name.to_owned()))
    }
}

/// A name that is no [`MachinePass`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no machine pass named '{0}'")]
pub struct UnknownPass(String);
