//! Turns a machine function into a [`Program`].
//!
//! Block `n` of the function is label `n`. A block that goes on after a conditional branch continues
//! under a later label. Markers and the `killed` and `dead` flags mean nothing here.

mod arithmetic;
mod claims;
mod control;
mod copies;
mod dpp;
mod events;
mod family;
mod index_mode;
mod indexing;
mod lane_bits;
mod memory;
mod operands;
mod packed;
#[cfg(test)]
mod pinned;
mod program_counter;
mod scratch;
pub(super) mod sdwa;
mod selected;
mod special;
mod transfer;
mod waterfall;
mod whole_quad;
mod whole_wave;

use laneproof_mir::{BlockId, FrameIndex, Function, Instr, InstrRef, Reg, Subtarget};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use self::control::Phis;
pub(crate) use self::events::end_of_function;
use self::family::Family;
#[cfg(test)]
pub(super) use self::family::modelled;
pub(crate) use self::index_mode::misindexed;
use self::memory::Slot;
pub(crate) use self::program_counter::is_long_branch;
pub(crate) use self::selected::Selected;
pub(crate) use self::whole_quad::{has_one_meaning, needs_helper_lanes, sets_first_exec};
use super::lane::LaneOp;
use crate::program::{
    Block, Compute, Dest, Exit, Label, Lanes, Locations, Meaning, Origin, Place, Program, Source,
    Step, Taint,
};

/// An instruction to which no meaning can be given.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{construct}")]
pub(crate) struct Unsupported {
    pub(crate) at: InstrRef,
    pub(crate) construct: String,
}

type Decoded<T = ()> = Result<T, Unsupported>;

/// How to read a function whose text does not say all that it means.
#[derive(Default)]
pub(crate) struct Reading {
    /// `si-fix-sgpr-copies` is about to run.
    pub(crate) selected: Option<Selected>,
    /// `finalize-isel` is about to run.
    pub(crate) expands_indices: bool,
    /// `si-wqm` is about to run, so the marks of its modes are copies.
    pub(crate) lowers_marks: bool,
    pub(crate) has_helper_lanes: bool,
    /// The header does not list the physical whole-wave registers yet.
    pub(crate) awaits_whole_wave_list: bool,
    pub(crate) aliasing: std::sync::Arc<laneproof_mir::Aliasing>,
}

/// `frame` gives the value of a frame index.
pub(crate) fn decode(
    function: &Function,
    frame: &dyn Fn(FrameIndex) -> Source,
    reading: &Reading,
) -> Decoded<Program> {
    let parts = |instr: &Instr| match instr.opcode.is_known() {
        true => special::conversion(instr).map(|conversion| vec![conversion]),
        false => instr.dual_halves().map(Vec::from),
    };
    let parts = (function.instrs())
        .filter_map(|(at, instr)| Some((at, parts(instr)?)))
        .collect();
    let is_per_lane =
        |reg| (reading.selected.as_ref()).is_some_and(|selected| selected.registers.contains(&reg));
    let empty = Block {
        steps: Vec::new(),
        exit: Exit::End,
    };
    let mut decoder = Decoder {
        function,
        subtarget: &function.subtarget,
        frame,
        reading,
        parts: &parts,
        part: None,
        replaced: Vec::new(),
        scc_mask: None,
        new_scc_mask: None,
        live_mask: None,
        repeating: None,
        ignores_zero_signs: function.attribute("no-signed-zeros-fp-math") == Some("true"),
        locations: Locations::new(function, is_per_lane),
        blocks: vec![empty; function.blocks.len().max(1)],
        label: None,
        at: InstrRef {
            block: BlockId::ENTRY,
            index: 0,
        },
        lanes: Lanes::Active,
        deferred: Vec::new(),
        slots: FxHashMap::default(),
        phis: Phis::default(),
        whole_wave: whole_wave::slice(function),
        lane_holders: whole_wave::lane_holders(function, reading.awaits_whole_wave_list),
    };
    if let Some(&(at, problem)) = misindexed(function).first() {
        let construct = format!("{}, which {problem}", function[at].opcode);
        return Err(Unsupported { at, construct });
    }
    decoder.allocate_slots()?;
    decoder.allocate_phis()?;
    for block in function.block_ids() {
        decoder.block(block)?;
    }
    Ok(Program {
        locations: decoder.locations,
        blocks: decoder.blocks,
    })
}

struct Decoder<'a> {
    function: &'a Function,
    subtarget: &'a Subtarget,
    frame: &'a dyn Fn(FrameIndex) -> Source,
    reading: &'a Reading,
    /// The operations of each VOPD instruction or rounding pseudo, and the one that is being decoded.
    parts: &'a FxHashMap<InstrRef, Vec<Instr>>,
    part: Option<&'a Instr>,
    /// What stands in for some operands of the current instruction, by their positions.
    replaced: Vec<(usize, Source)>,
    /// A lane mask that says the same as SCC, and whether it was computed lane by lane.
    scc_mask: Option<(Place, bool)>,
    /// The same, once the current instruction is done.
    new_scc_mask: Option<(Place, bool)>,
    live_mask: Option<Place>,
    repeating: Option<waterfall::Repeating>,
    /// The function's attribute says of every instruction what `nsz` says of one.
    ignores_zero_signs: bool,
    locations: Locations,
    blocks: Vec<Block>,
    /// The block being filled, until control has left it.
    label: Option<Label>,
    at: InstrRef,
    /// The lanes in which the current instruction runs.
    lanes: Lanes,
    /// Moves that finish the current instruction, once it has read all its sources.
    deferred: Vec<(Place, Source)>,
    /// By frame index, and by whether vector pseudos name it.
    slots: FxHashMap<(FrameIndex, bool), Slot>,
    phis: Phis,
    /// The instructions that will run in all lanes.
    whole_wave: FxHashSet<InstrRef>,
    lane_holders: FxHashSet<Reg>,
}

impl<'a> Decoder<'a> {
    fn instr(&self) -> &'a Instr {
        self.part.unwrap_or_else(|| &self.function[self.at])
    }

    /// The instructions of the block before this one.
    fn earlier(&self) -> &'a [Instr] {
        &self.function[self.at.block].instrs[..self.at.index]
    }

    fn origin(&self) -> Origin {
        (self.at.index < self.function[self.at.block].instrs.len()).then_some(self.at)
    }

    fn unsupported(&self, what: impl std::fmt::Display) -> Unsupported {
        Unsupported {
            at: self.at,
            construct: format!("{} with {what}", self.instr().opcode),
        }
    }

    fn instruction(&mut self) -> Decoded {
        self.enter_whole_quads();
        self.open_waterfall()?;
        let saved = self.leave_whole_quads();
        match self.parts.get(&self.at).map(Vec::as_slice) {
            Some([conversion]) => self.rounded(conversion)?,
            Some(halves) => self.dual(halves)?,
            None => self.operation_alone()?,
        }
        self.settle_scc();
        if let Some(saved) = saved {
            self.assign(self.locations.exec(), Source::Reg(saved));
        }
        self.close_waterfall();
        // The contract attaches what a flag says to the steps of its instruction, so there must be one.
        let last = self
            .label
            .and_then(|label| self.blocks[label.index()].steps.last());
        if last.is_none_or(|(origin, _)| *origin != self.origin())
            && self
                .instr()
                .regs()
                .any(|operand| operand.is_kill() || operand.is_def())
        {
            self.emit(Step::Forget(Vec::new(), Lanes::Active));
        }
        Ok(())
    }

    /// Both operations read before either writes.
    fn dual(&mut self, halves: &'a [Instr]) -> Decoded {
        let mut results = Vec::new();
        for half in halves {
            self.part = Some(half);
            let to = self.def(0)?;
            let new = Source::Reg(self.temporary(to.units(), true));
            self.replaced = vec![(0, new)];
            self.operation_alone()?;
            self.replaced.clear();
            results.push((to, new));
        }
        (self.part, self.deferred) = (None, results);
        self.flush();
        Ok(())
    }

    fn operation_alone(&mut self) -> Decoded {
        let is_whole_wave = !self.whole_wave.is_empty() && self.whole_wave.contains(&self.at);
        self.lanes = if is_whole_wave {
            Lanes::All
        } else {
            Lanes::Active
        };
        let plan = family::plan(self.instr().opcode, self.subtarget);
        if !matches!(plan.family, Family::Nothing | Family::Copy(_)) {
            self.clobber_early()?;
        }
        match &plan.family {
            Family::Nothing => return Ok(()),
            _ if self.copies_scc()? => {}
            Family::Dpp(row) => self.dpp(&plan, row)?,
            Family::Unmodelled => return Err(self.unsupported("an effect that has no model")),
            Family::Copy(kind) => self.copy(&plan, *kind)?,
            Family::Control(kind) => self.control(*kind)?,
            Family::Arithmetic(row) => self.arithmetic(&plan, row)?,
            Family::Packed(row, halves) => self.packed(&plan, row, *halves)?,
            Family::SaveExec { row, saves_old } => self.save_exec(row, *saves_old)?,
            Family::Memory(kind) => self.memory(&plan, *kind)?,
            Family::Indexed(kind) => self.indexed(*kind)?,
            Family::Special(kind) => self.special(*kind)?,
            Family::Event(kind) => self.event(&plan, *kind)?,
        }
        self.flush();
        self.discard_other_pieces();
        Ok(())
    }

    fn flush(&mut self) {
        for (to, from) in std::mem::take(&mut self.deferred) {
            self.assign(to, from);
        }
    }

    fn emit(&mut self, step: Step) {
        let origin = self.origin();
        if let Some(label) = self.label {
            self.blocks[label.index()].steps.push((origin, step));
        }
    }

    fn temporary(&mut self, units: u16, is_vector: bool) -> Place {
        self.locations.add(Meaning::Temporary, units, is_vector)
    }

    fn is_vector(&self, place: Place) -> bool {
        self.locations.is_vector(place.loc())
    }

    fn compute(&mut self, op: impl Into<LaneOp>, args: &[Source], results: &[Dest], taint: Taint) {
        let (args, results) = (SmallVec::from_slice(args), SmallVec::from_slice(results));
        self.emit(Step::Compute(Compute {
            op: op.into(),
            args,
            results,
            lanes: self.lanes,
            taint,
            free_zero: None,
        }));
    }

    /// Computes into a new temporary.
    fn computed(
        &mut self,
        op: impl Into<LaneOp>,
        args: &[Source],
        units: u16,
        taint: Taint,
    ) -> Place {
        let is_vector = args.iter().any(|&arg| !self.is_uniform(arg));
        let place = self.temporary(units, is_vector);
        self.compute(op, args, &[Dest::Reg(place)], taint);
        place
    }
}
