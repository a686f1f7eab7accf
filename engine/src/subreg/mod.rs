//! Sub-register rewrites: `rewrite-partial-reg-uses` and `register-coalescer`.

pub(crate) mod classes;
mod coalesce;
mod flags;
mod interference;
mod liveness;
mod partial;
mod reaching;

pub(crate) use coalesce::coalesce;
pub(crate) use partial::rewrite_partial_reg_uses;

crate::stats::paths! {
    /// The sub-register rewrites.
    SubregPath {
        /// One index spans all that are used, and becomes the whole register.
        PartialCovering = "partial-covering",
        PartialShifted = "partial-shifted",
        /// The pieces moved down by less than the lowest offset, to keep one of them aligned.
        PartialAligned = "partial-aligned",
        /// No narrower class has the pieces.
        PartialKept = "partial-kept",
        CoalesceWhole = "coalesce-whole",
        CoalescePiece = "coalesce-piece",
        /// The merged register is wider than both of its parts.
        CoalesceWider = "coalesce-wider",
        /// It would be, and no class has that shape or the release does not widen.
        CoalesceTooWide = "coalesce-too-wide",
        CoalesceInterferes = "coalesce-interferes",
        /// A copy that stays became the move that reaches it.
        Rematerialize = "coalesce-rematerialize",
    }
}
