//! Which stage each function of a pair is at.

use laneproof_mir::{Function, Job, MachinePass, Operand, Stage, UnknownPass};

bitflags::bitflags! {
    /// The work that a later pass still has to do. A function means what it will once that is done.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct Pending: u16 {
        /// Giving each tied pair of operands one register.
        const TIES = 1;
        /// Saving the callee-saved SGPRs.
        const SGPR_SAVES = 1 << 1;
        /// Listing in the header the VGPRs that whole-wave registers were given.
        const WHOLE_WAVE_LIST = 1 << 2;
        /// Placing the stack objects, setting up SP, FP and scratch, and saving all other registers.
        const FRAME = 1 << 3;
        /// Bringing every branch within range of its target.
        const BRANCH_RANGE = 1 << 4;
        /// Expanding copies, which may take any vector register that a kill has freed.
        const COPIES = 1 << 5;
        /// Giving fences and atomic accesses their waits, cache operations and cache policies.
        const MEMORY_MODEL = 1 << 8;
        /// Waiting for each operation before its registers are touched.
        const WAITS = 1 << 9;
        /// Separating the instructions whose dependencies the hardware does not check.
        const HAZARDS = 1 << 10;
        /// Waiting for the SGPR writes that gfx12 does not track.
        const SGPR_HAZARDS = 1 << 11;
    }
}

impl Pending {
    fn at(stage: Stage) -> Self {
        let mut pending = Self::empty();
        pending.set(Self::TIES, stage < Stage::OutOfSsa);
        pending.set(Self::SGPR_SAVES, stage < Stage::SgprSpillsLowered);
        pending.set(Self::WHOLE_WAVE_LIST, stage == Stage::WholeWaveAllocated);
        pending.set(Self::FRAME, stage < Stage::FrameBuilt);
        pending.set(Self::COPIES, stage < Stage::PseudosExpanded);
        pending.set(Self::MEMORY_MODEL, stage < Stage::MemoryLegalized);
        pending.set(Self::WAITS, stage < Stage::WaitsInserted);
        pending.set(Self::HAZARDS, stage < Stage::HazardsResolved);
        pending.set(Self::SGPR_HAZARDS, stage < Stage::SgprHazardsResolved);
        pending.set(Self::BRANCH_RANGE, stage < Stage::Final);
        pending
    }
}

/// What is pending before the passes of a pair, and after them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Transition {
    pub(crate) input: Pending,
    pub(crate) output: Pending,
}

impl Transition {
    /// Whether the passes have to do this work.
    pub(crate) fn does(self, work: Pending) -> bool {
        (self.input - self.output).intersects(work)
    }

    /// Whether a function can fail the proof against itself.
    pub(crate) fn does_any(self) -> bool {
        self.does(Pending::SGPR_SAVES | Pending::WHOLE_WAVE_LIST | Pending::FRAME)
    }

    /// Work stays pending unless one of `passes` does it, since a list of passes may skip stages.
    fn through(from: Stage, passes: &[MachinePass]) -> Self {
        let (mut stage, mut output) = (from, Pending::at(from));
        let mut input = output;
        for pass in passes {
            let runs = pass.runs();
            let next = runs.iter().find(|run| run.0 >= stage);
            let &(before, after) = next.unwrap_or(&runs[runs.len() - 1]);
            stage = after;
            let (before, after) = (Pending::at(before), Pending::at(after));
            // A pass that is listed out of order still finds its own work undone.
            input |= before - after - Pending::WHOLE_WAVE_LIST;
            output = (output - (before - after)) | (after - before);
            if !output.contains(Pending::FRAME) {
                output -= Pending::WHOLE_WAVE_LIST;
            }
        }
        Self { input, output }
    }
}

/// The most stages at which one pass runs.
const MAX_RUNS: usize = 3;

/// The stages that a pair of functions is at. By default both are final.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Contract {
    /// One for each stage at which the first pass runs, in pipeline order.
    starts: [Option<(Stage, Transition)>; MAX_RUNS],
    /// A bit for the [`Job`] of each pass.
    jobs: u16,
    /// One of the passes gives virtual registers physical ones.
    pub(crate) allocates: bool,
}

impl Contract {
    /// The contract of a pair that spans these passes, by LLVM's names.
    pub fn of_passes<S: AsRef<str>>(
        passes: impl IntoIterator<Item = S>,
    ) -> Result<Self, UnknownPass> {
        let passes = passes.into_iter().map(|name| name.as_ref().parse());
        Ok(Self::of(&passes.collect::<Result<Vec<_>, _>>()?))
    }

    /// The contract of a pair that spans these passes.
    pub fn of(passes: &[MachinePass]) -> Self {
        let runs = passes.first().map_or(&[][..], |first| first.runs());
        Self {
            starts: std::array::from_fn(|index| {
                let &(from, _) = runs.get(index)?;
                Some((from, Transition::through(from, passes)))
            }),
            allocates: passes.iter().any(|pass| {
                pass.runs()
                    .contains(&(Stage::OutOfSsa, Stage::SgprsAllocated))
            }),
            jobs: (passes.iter().filter_map(|pass| pass.job()))
                .fold(0, |jobs, job| jobs | 1 << job as u8),
        }
    }

    /// The contract of these passes on a function that is known to be at `stage`. With no pass, it is that of
    /// a pass which the table lacks, and which must leave the function at its stage.
    pub fn at_stage(stage: Stage, passes: &[MachinePass]) -> Self {
        Self {
            starts: [
                Some((stage, Transition::through(stage, passes))),
                None,
                None,
            ],
            ..Self::of(passes)
        }
    }

    /// Whether one of the passes has this job.
    pub(crate) fn does(&self, job: Job) -> bool {
        self.jobs >> job as u8 & 1 == 1
    }

    /// Whether the stages are stated, and not just the default.
    pub(crate) fn names_passes(&self) -> bool {
        self.starts[0].is_some()
    }

    /// Of the stages at which the first pass runs, the input is taken to be at the last that its text allows.
    pub(crate) fn transition(&self, input: &Function) -> Transition {
        let mut starts = self.starts.iter().flatten();
        let Some(&(_, first)) = starts.next() else {
            return Transition::default();
        };
        let latest = std::cell::LazyCell::new(|| latest_stage(input));
        starts
            .rfind(|(stage, _)| *stage <= *latest)
            .map_or(first, |&(_, transition)| transition)
    }
}

fn latest_stage(function: &Function) -> Stage {
    let stage_of = |operand: &Operand| match operand.as_virt() {
        Some(reg) if !function.is_vector(reg.into()) => Stage::OutOfSsa,
        Some(reg) if function[reg].wwm => Stage::SgprSpillsLowered,
        Some(_) => Stage::WholeWaveReserved,
        None if operand.as_frame_index().is_some() => Stage::VgprsAllocated,
        None => Stage::Final,
    };
    let instrs = function
        .instrs()
        .filter(|(_, instr)| !instr.opcode.is_debug());
    let operands = instrs.flat_map(|(_, instr)| &instr.operands);
    operands.map(stage_of).min().unwrap_or(Stage::Final)
}
