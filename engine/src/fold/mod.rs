//! `si-fold-operands`.
//!
//! The pass visits each reader once, definitions first, and pulls into it what its operands hold: a constant, a
//! stack address, or an earlier register. Moves that lose their last reader are erased. Three conditions, each
//! checked in one place, make that sound:
//!
//! - Only a register with one definition, which dominates its readers, is looked through ([`body`]). So input that
//!   is not in SSA form is folded where it is, and left alone elsewhere.
//! - A vector move writes only its active lanes. In a loop the others keep what an earlier iteration wrote, so its
//!   source stands in for it only where the reader cannot see those lanes ([`trace`], [`lanes`]).
//! - The instruction must stay encodable ([`legality`]), and an immediate must deliver the very bits that the
//!   register held ([`immediate`]).

mod agpr;
mod body;
mod copies;
mod evaluate;
mod frame_index;
mod immediate;
mod lanes;
mod legality;
mod modifiers;
mod operands;
mod special;
mod trace;

use laneproof_mir::Function;

use crate::Stats;
use body::Body;

crate::stats::paths! {
    /// The folds.
    FoldPath {
        InlineConstant = "fold-inline-constant",
        Literal = "fold-literal",
        Symbol = "fold-symbol",
        Aperture = "fold-aperture",
Register = "fold-register",
        /// An SGPR took the place of its copy in a VGPR.
        ScalarRegister = "fold-scalar-register",
        NarrowClass = "fold-narrow-class",
        /// A source was not forwarded, because lanes of its copy may date from an earlier iteration.
        KeepStaleLanes = "fold-keep-stale-lanes",
        Commute = "fold-commute",
        ShrinkCarry = "fold-shrink-carry",
        CopyToMove = "fold-copy-to-move",
        UntieAddend = "fold-untie-addend",
        PackedSelect = "fold-packed-select",
        PackedNegate = "fold-packed-negate",
        Evaluate = "fold-evaluate",
        Identity = "fold-identity",
        EqualArms = "fold-equal-arms",
        ZeroHighHalf = "fold-zero-high-half",
        UniformLaneRead = "fold-uniform-lane-read",
        SequenceElement = "fold-sequence-element",
        Splat = "fold-splat",
        AgprSequence = "fold-agpr-sequence",
        AgprOperand = "fold-agpr-operand",
        AgprLoad = "fold-agpr-load",
        AgprPhi = "fold-agpr-phi",
        SharedPhiInput = "fold-shared-phi-input",
        FrameIndex = "fold-frame-index",
        FrameIndexMubuf = "fold-frame-index-mubuf",
        FrameIndexScratch = "fold-frame-index-scratch",
        FrameArithmetic = "fold-frame-arithmetic",
        RepeatedM0 = "fold-repeated-m0",
        SetregImmediate = "fold-setreg-immediate",
        Clamp = "fold-clamp",
        OutputModifier = "fold-omod",
        DeadMove = "fold-dead-move",
    }
}

pub(crate) fn run(function: &mut Function, stats: &mut Stats) {
    let mut body = Body::new(function, stats);
    let agprs = body.uses_agprs();
    if agprs {
        body.sweep(Body::move_phi_to_agprs);
    }
    body.sweep(Body::fold_into);
    body.sweep(Body::fold_output_modifier);
    if agprs {
        body.sweep(Body::change_bank);
        body.load_into_agprs();
        body.sweep(Body::fold_into);
        body.share_phi_inputs();
    }
    body.erase_repeated_m0_writes();
    body.finish();
}
