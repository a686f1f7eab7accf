//! Turns two functions into a [`Pair`] whose steps spell out what each means at its stage of the pipeline.
//!
//! A function means what it will once the work that is [`Pending`] at its stage is done: a register that awaits its
//! save counts as restored, and a frame index as an address. That meaning does not depend on which side of a pair the
//! function is, so verdicts compose. The decoder knows instructions; the frame, the calling convention and the flags
//! are added here as ordinary steps, so the interpreter and the kernel judge by one contract.
//!
//! What the output's header and register masks say is a claim. It is checked against the input ([`check_claims`]) or
//! against the code, or it adds to what is pending, and so binds the pass that does that work.

mod calls;
mod contract;
mod expand;
mod flags;
mod frame;
mod header;
mod local_block;
mod numbering;
mod objects;
mod restate;
mod returns;
mod setup;
pub(crate) mod shader;

use laneproof_mir::{FrameIndex, Function, Job, UnitSet};

pub use calls::Callees;
pub use contract::Contract;
pub(crate) use contract::{Pending, Transition};
use frame::Layout;
use local_block::LocalBlock;
pub(crate) use numbering::differ_only_in_numbering;

pub(crate) use objects::names_lost_object;
pub(crate) use restate::restate;

use crate::program::{Block, Event, Exit, Label, Origin, Pair, Program, Side, Source, Step};
use crate::semantics::{self, Reading, Selected, Unsupported};
use crate::{Doubt, Fault, Options, Refutation, Unknown, Verdict};

/// Why two functions make no pair.
#[derive(Debug)]
pub(crate) enum Obstacle {
    /// A claim of the output is false.
    Illegal(Fault),
    Unknown(Unknown),
}

impl Obstacle {
    pub(crate) fn unsupported(detail: impl Into<String>) -> Self {
        Self::Unknown(Unknown::new(Doubt::Unsupported, detail))
    }

    pub(crate) fn illegal(rule: &'static str, message: String) -> Self {
        Self::Illegal(Fault::new(rule, None, message))
    }
}

impl From<Obstacle> for Verdict {
    fn from(obstacle: Obstacle) -> Self {
        match obstacle {
            Obstacle::Illegal(fault) => Self::Refuted(Refutation::Illegal(fault)),
            Obstacle::Unknown(unknown) => Self::Unknown(unknown),
        }
    }
}

/// A function with its program.
struct Decoded<'a> {
    function: &'a Function,
    pending: Pending,
    program: Program,
}

impl<'a> Decoded<'a> {
    /// The program starts with an empty block, to which no edge leads.
    fn new(
        function: &'a Function,
        pending: Pending,
        address: &dyn Fn(FrameIndex) -> Source,
        reading: &Reading,
    ) -> Result<Self, Unsupported> {
        let mut program = semantics::decode(function, address, reading)?;
        for block in &mut program.blocks {
            block.exit.retarget(|label| Label(label.0 + 1));
        }
        program.blocks.insert(
            0,
            Block {
                steps: Vec::new(),
                exit: Exit::Jump(Label(1)),
            },
        );
        Ok(Self {
            function,
            pending,
            program,
        })
    }

    /// Adds steps to the block that runs once, before the function's first.
    fn on_entry(&mut self, steps: impl IntoIterator<Item = Step>) {
        let steps = steps.into_iter().map(|step| (Origin::None, step));
        self.program.blocks[Label::ENTRY.index()]
            .steps
            .extend(steps);
    }

    fn events(&mut self) -> impl Iterator<Item = &mut Event> {
        let steps = self
            .program
            .blocks
            .iter_mut()
            .flat_map(|block| &mut block.steps);
        steps.filter_map(|(_, step)| match step {
            Step::Event(event) => Some(&mut **event),
            _ => None,
        })
    }
}

/// Checks what the output says of itself against the input. That needs no proof.
pub(crate) fn check_claims(
    before: &Function,
    after: &Function,
    options: &Options,
) -> Result<(), Obstacle> {
    if before.subtarget != after.subtarget {
        let (ours, theirs) = (before.subtarget, after.subtarget);
        return Err(Obstacle::unsupported(format!(
            "the input is for {ours} and the output for {theirs}"
        )));
    }
    header::check(before, after, options.contract.transition(before))?;
    calls::check_masks(before, after, options)
}

pub(crate) fn build(
    before: &Function,
    after: &Function,
    options: &Options,
) -> Result<Pair, Obstacle> {
    check_claims(before, after, options)?;
    let transition = options.contract.transition(before);
    let layout = Layout::new(before, after, transition)?;
    let block = match options.contract.does(Job::LocalBlock) && !transition.does(Pending::FRAME) {
        true => LocalBlock::new(after)?,
        false => None,
    };
    let address = |index| {
        let in_block = block.as_ref().and_then(|block| block.address(index));
        in_block.unwrap_or_else(|| layout.address(index))
    };
    let lowers_marks = options.contract.does(Job::ExecModes);
    let input = Reading {
        selected: (options.contract.does(Job::ScalarCopies)).then(|| Selected::new(before, after)),
        expands_indices: options.contract.does(Job::Finalization),
        lowers_marks,
        awaits_whole_wave_list: transition.input.contains(Pending::WHOLE_WAVE_LIST),
        has_helper_lanes: lowers_marks && semantics::needs_helper_lanes(before),
        aliasing: options.aliasing.clone(),
    };
    let output = Reading {
        awaits_whole_wave_list: transition.output.contains(Pending::WHOLE_WAVE_LIST),
        aliasing: options.aliasing.clone(),
        ..Reading::default()
    };
    let readings = [input, output];
    let decode = |side: Side| {
        Decoded::new(
            [before, after][side],
            [transition.input, transition.output][side],
            &address,
            &readings[side],
        )
        .map_err(|unsupported| {
            let at = Some(unsupported.at).filter(|_| side == Side::Output);
            Obstacle::Unknown(Unknown {
                at,
                ..Unknown::new(Doubt::Unsupported, unsupported.to_string())
            })
        })
    };
    let mut sides = [decode(Side::Input)?, decode(Side::Output)?];
    let private = layout.private(&sides[Side::Input].program, &sides[Side::Output].program)?;

    let instrs = before.instrs().chain(after.instrs());
    let mentioned: UnitSet = instrs
        .flat_map(|(_, instr)| instr.regs())
        .filter_map(|operand| operand.reg.phys())
        .collect();
    let mut reserved = before.reserved();
    reserved.union_with(&after.reserved());
    let mut excused = None;
    for side in &mut sides {
        let false_kills = flags::apply(
            side,
            &mentioned,
            &reserved,
            options.release,
            excused.as_ref(),
        );
        // A marker can hide a false kill from the flag check, so the output's count unless it may have inherited them.
        // An allocator puts the undefined part of a tuple in any register, and only the values can tell that from a fault.
        excused = Some(if options.contract.allocates {
            UnitSet::new()
        } else {
            false_kills
        });
        calls::apply(side, &mentioned, options)?;
    }
    let descriptor = setup::bind(&mut sides, &layout);
    returns::apply(&mut sides, &layout, options);

    let [input, output] = sides.map(|side| side.program);
    Ok(Pair {
        input,
        output,
        private,
        stack_pointer: layout.stack_pointer(),
        descriptor,
        mode: semantics::mode_register(before),
    })
}
