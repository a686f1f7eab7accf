//! `si-fold-operands`.

crate::stats::paths! { FoldPath { } }

pub(crate) fn run(
    _: &mut laneproof_mir::Function,
    _: &mut crate::Stats,
) -> Result<(), crate::Error> {
    Err(crate::Error::Unsupported("si-fold-operands".to_owned()))
}
