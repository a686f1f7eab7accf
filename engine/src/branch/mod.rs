//! `branch-relaxation`.

pub(crate) fn relax(
    _: &mut laneproof_mir::Function,
    _: &crate::Options,
    _: &mut crate::Stats,
) -> Result<(), crate::Error> {
    Err(crate::Error::Unsupported("branch-relaxation".to_owned()))
}
