//! Spill lowering.

crate::stats::paths! { SpillPath { } }

pub(crate) fn lower_sgpr_spills(
    _: &mut laneproof_mir::Function,
    _: &crate::Options,
    _: &mut crate::Stats,
) -> Result<(), crate::Error> {
    Err(crate::Error::Unsupported("si-lower-sgpr-spills".to_owned()))
}
