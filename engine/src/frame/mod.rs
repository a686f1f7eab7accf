//! `prologepilog`.

pub(crate) fn run(
    _: &mut laneproof_mir::Function,
    _: &crate::Options,
    _: &mut crate::Stats,
) -> Result<(), crate::Error> {
    Err(crate::Error::Unsupported("prologepilog".to_owned()))
}
