//! The habits of one case. Each case draws its own, because a bug often needs one feature to be
//! frequent and another to be absent. Every bound on what is generated stands here.

use laneproof_mir::Bank;

use super::dice::Dice;
use super::setup::{Form, Setup};
use super::vocabulary::Group;

/// What to add to a function next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// An instruction from the table.
    Compute,
    /// A copy, a constant or a tuple.
    Move,
    /// A branch, a loop or a change of EXEC.
    Control,
    /// A write of M0 or MODE.
    Special,
    Save,
    Restore,
    /// An instruction with a frame index for a source.
    Address,
    /// A load or a store in a stack object.
    Access,
    /// A use of a whole-wave register.
    WholeWave,
    Call,
    /// A dynamic allocation.
    Alloca,
}

/// How to make a value that a source needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    /// An argument, or any register that has a value.
    Plain,
    /// A value that was made earlier.
    Reused,
    Constant,
    Copy,
    /// A tuple put together from pieces.
    Sequence,
    /// A piece of a wider value.
    Piece,
    Computed,
    /// A frame index or a symbol.
    Address,
    /// A 16-bit result with its high half cleared.
    Extended,
}

const GROUPS: [(u32, Group); 16] = [
    (10, Group::Bitwise),
    (4, Group::Shift),
    (8, Group::Integer),
    (7, Group::Carry),
    (6, Group::Select),
    (4, Group::Compare),
    (16, Group::Float),
    (7, Group::MultiplyAdd),
    (3, Group::Convert),
    (5, Group::Lane),
    (6, Group::Packed),
    (4, Group::Matrix),
    (3, Group::Move),
    (2, Group::Swizzle),
    (4, Group::Memory),
    (7, Group::Other),
];

/// How many producers may stand between a source and a plain value.
pub(super) const MAX_DEPTH: u32 = 4;

/// The widths of tuples in dwords, with their weights.
pub(super) const WIDTHS: [(u32, u32); 14] = [
    (36, 1),
    (24, 2),
    (7, 3),
    (12, 4),
    (5, 5),
    (3, 6),
    (3, 7),
    (4, 8),
    (1, 9),
    (1, 10),
    (1, 11),
    (1, 12),
    (2, 16),
    (1, 32),
];

/// The numbers below 100 are percentages.
pub(super) struct Mix {
    /// The number of steps outside all branches and loops.
    pub(super) length: u32,
    pub(super) steps: [(u32, Step); 11],
    pub(super) groups: [(u32, Group); 16],
    pub(super) origins: [(u32, Origin); 8],
    /// Whether last uses are marked `killed`.
    pub(super) kills: bool,
    /// Whether unread implicit defs are marked `dead`.
    pub(super) deads: bool,
    /// SCC, or VCC, is live across a step.
    pub(super) live_scc: u32,
    pub(super) live_vcc: u32,
    /// A value comes from where such values usually do, whatever `origins` says.
    pub(super) idioms: u32,
    /// A source is an immediate.
    pub(super) immediates: u32,
    /// A source repeats the one before it.
    pub(super) repeats: u32,
    /// A source has a modifier.
    pub(super) modifiers: u32,
    /// A result is clamped.
    pub(super) clamps: u32,
    /// A value that may be in any bank is in SGPRs, or in AGPRs.
    pub(super) scalars: u32,
    pub(super) accumulators: u32,
}

/// Leaves out some of the choices after the first, and favours others.
fn vary<T, const N: usize>(dice: &mut Dice, mut choices: [(u32, T); N]) -> [(u32, T); N] {
    for (weight, _) in &mut choices[1..] {
        *weight *= dice.pick(&[1, 1, 1, 1, 0, 0, 0, 4]);
    }
    choices
}

impl Mix {
    pub(super) fn draw(dice: &mut Dice, setup: &Setup) -> Self {
        let lowers_frame = u32::from(setup.runs("prologepilog"));
        let addresses = dice.pick(&[0, 0, 2, 10]);
        let far = 8 * u32::from(setup.runs("branch-relaxation"));
        let [
            compute,
            moves,
            control,
            special,
            spill,
            address,
            access,
            frame,
        ] = match setup.form {
            Form::Ssa => [40, 9, 6, 1, 0, 1, 1, 0],
            Form::Tuples | Form::Unallocated => [20, 24, 5, 0, 0, 0, 0, 0],
            Form::Frame => [
                5,
                1,
                3 + 4 * far,
                0,
                14,
                addresses * lowers_frame,
                3 * lowers_frame,
                1,
            ],
            Form::Final if setup.runs("postrapseudos") => [4, 30, 3, 0, 0, 0, 0, 0],
            Form::Final => [40, 4, 2, 0, 0, 0, 0, 0],
        };
        let mut steps = vary(
            dice,
            [
                (compute, Step::Compute),
                (moves, Step::Move),
                (control, Step::Control),
                (special, Step::Special),
                (spill, Step::Save),
                (spill, Step::Restore),
                (address, Step::Address),
                (access, Step::Access),
                (2 * frame * lowers_frame, Step::WholeWave),
                (frame, Step::Call),
                (frame * lowers_frame, Step::Alloca),
            ],
        );
        // Without these the pass would have nothing to do.
        for (weight, step) in &mut steps {
            match step {
                Step::Save => *weight = (*weight).max(spill / (1 + 3 * lowers_frame)),
                Step::Move => *weight = (*weight).max(moves / 2),
                Step::Control => *weight = (*weight).max(far),
                _ => {}
            }
        }
        let [
            plain,
            reused,
            constant,
            copy,
            sequence,
            piece,
            computed,
            address,
        ] = match setup.form {
            Form::Ssa => [8, 22, 20, 12, 12, 7, 12, 2],
            Form::Tuples | Form::Unallocated => [8, 40, 5, 12, 6, 0, 5, 0],
            Form::Frame | Form::Final => [20, 20, 1, 1, 0, 0, 0, 0],
        };
        let origins = vary(
            dice,
            [
                (plain, Origin::Plain),
                (reused, Origin::Reused),
                (constant, Origin::Constant),
                (copy, Origin::Copy),
                (sequence, Origin::Sequence),
                (piece, Origin::Piece),
                (computed, Origin::Computed),
                (address, Origin::Address),
            ],
        );
        let physical = matches!(setup.form, Form::Frame | Form::Final);
        Self {
            length: match far {
                // Most steps are then branches or loops, with steps of their own.
                1.. => dice.between(1, 4),
                0 if physical => dice.between(5, 14),
                0 => dice.between(2, 7),
            },
            steps,
            groups: vary(dice, GROUPS),
            origins,
            kills: dice.chance(70),
            deads: !dice.chance(10),
            live_scc: dice.pick(if physical {
                &[0, 0, 20, 70]
            } else {
                &[0, 0, 0, 30]
            }),
            live_vcc: dice.pick(&[0, 0, 0, 25]),
            idioms: if setup.form == Form::Ssa {
                dice.pick(&[0, 30, 60])
            } else {
                0
            },
            immediates: dice.pick(&[10, 20, 40]),
            repeats: dice.pick(&[5, 15, 50]),
            modifiers: dice.pick(&[0, 15, 35]),
            clamps: dice.pick(&[0, 10, 50]),
            scalars: dice.pick(&[15, 35, 60]),
            accumulators: if setup.subtarget.has_agprs() {
                dice.pick(&[5, 30, 60])
            } else {
                0
            },
        }
    }
}

/// A piece of straight-line code in an allocator's input.
#[derive(Clone, Copy)]
pub(super) enum Statement {
    /// A new variable.
    Declare,
    /// A new value in one dword of an old one.
    Assign,
    Copy,
    /// An instruction whose result is tied to a source.
    Accumulate,
    Load,
    Store,
    Call,
}

/// A branch or a loop in an allocator's input. The first three are divergent.
#[derive(Clone, Copy)]
pub(super) enum Region {
    If,
    IfElse,
    Loop,
    UniformIf,
    UniformLoop,
}

/// The habits of one input for the allocator.
pub(super) struct Pressure {
    /// `amdgpu-num-vgpr` and `amdgpu-num-sgpr`.
    pub(super) vgprs: Option<u32>,
    pub(super) sgprs: Option<u32>,
    /// The most dwords in a variable.
    pub(super) widest: u32,
    /// The number of variables that are live throughout.
    pub(super) variables: u32,
    /// The number of branches and loops outside all others, and how deep they nest.
    pub(super) regions: u32,
    pub(super) depth: u32,
    /// The most statements in a row.
    pub(super) statements: u32,
    pub(super) banks: [(u32, Bank); 3],
    pub(super) kinds: [(u32, Statement); 7],
    pub(super) control: [(u32, Region); 5],
}

impl Pressure {
    pub(super) fn draw(dice: &mut Dice, setup: &Setup) -> Self {
        let vgprs = dice.pick(&[6, 6, 8, 8, 10, 12]);
        let is_limited = !setup.is_stressed();
        let accumulators = 2 * u32::from(setup.subtarget.has_agprs());
        let calls = dice.pick(&[0, 0, 0, 2]);
        Self {
            vgprs: is_limited.then_some(vgprs),
            sgprs: Some(dice.pick(&[20, 22, 24, 32])).filter(|_| is_limited),
            widest: if vgprs < 10 || !is_limited { 2 } else { 4 },
            variables: dice.between(vgprs / 2, vgprs - 1),
            regions: dice.pick(&[1, 1, 2]),
            depth: dice.pick(&[1, 2, 2, 3]),
            statements: dice.between(2, 3),
            banks: vary(
                dice,
                [(7, Bank::Vgpr), (3, Bank::Sgpr), (accumulators, Bank::Agpr)],
            ),
            kinds: vary(
                dice,
                [
                    (8, Statement::Assign),
                    (4, Statement::Declare),
                    (2, Statement::Copy),
                    (1, Statement::Accumulate),
                    (2, Statement::Load),
                    (2, Statement::Store),
                    (calls, Statement::Call),
                ],
            ),
            control: vary(
                dice,
                [
                    (4, Region::If),
                    (4, Region::IfElse),
                    (4, Region::Loop),
                    (1, Region::UniformIf),
                    (1, Region::UniformLoop),
                ],
            ),
        }
    }
}
