//! Sub-register rewrites.

crate::stats::paths! { SubregPath { } }

pub(crate) fn rewrite_partial_reg_uses(
    _: &mut laneproof_mir::Function,
    _: &mut crate::Stats,
) -> Result<(), crate::Error> {
    Err(crate::Error::Unsupported(
        "rewrite-partial-reg-uses".to_owned(),
    ))
}

pub(crate) fn coalesce(
    _: &mut laneproof_mir::Function,
    _: &mut crate::Stats,
) -> Result<(), crate::Error> {
    Err(crate::Error::Unsupported("register-coalescer".to_owned()))
}
