//! The names of the simplification rules.

macro_rules! rules {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(super) enum Rule {
            $($(#[$doc])* $name,)*
        }

        #[cfg(test)]
        impl Rule {
            pub(super) const ALL: &[Self] = &[$(Self::$name,)*];
        }
    };
}

rules! {
    DoubleNot,
    /// Constants go last, other commutative operands by age.
    OperandOrder,
    /// `x ^ x`, `x & x`, `x == x`.
    SameOperands,
    /// `x & !x`.
    Complements,
    /// `x + 0`, `x & -1`, `x << 0`.
    Identity,
    /// `x * 0`, `x | -1`, `x << 32`.
    Absorbing,
    XorWithOnes,
    SubtractConstant,
    /// Constants move out of sums and meet there, so an address is a base plus an offset.
    GatherOffset,
    MultiplyByPowerOfTwo,
    /// A mask names only bits that may be set.
    TrimMask,
    /// A mask of the low half is an extension of that half.
    MaskOfHalf,
    /// A mask, a shift or an extraction drops the pieces that it does not see.
    Demanded,
    /// An `|` of a constant into known zeros is an addition.
    OrIntoZeros,
    /// A shift moves inside a sum with a constant, or inside a mask.
    ShiftInward,
    /// A shift undoes the opposite one where only zeros were lost.
    ShiftBack,
    /// A left shift between two reversals is a right shift, and one that leaves SCC alone.
    ReversedShift,
    /// These two find SCC again after it was parked in bit 0 of an address.
    LowBitOfSum,
    ClearLowBitOfSum,
    /// A comparison that known zeros decide.
    CompareKnown,
    /// `x == 1` on one bit, also behind known zeros.
    CompareBit,
    /// A comparison of a select between constants, as when SCC is parked in an SGPR.
    CompareSelect,
    EntryExecNotZero,
    SelectKnown,
    SelectSame,
    SelectOnNot,
    /// A select between bits, one of them constant, is logic.
    SelectOfBits,
    ExtractKnownZeros,
    ExtractOfExtract,
    ExtractOfConcat,
    ExtractOfSignExtend,
    ExtractOfMerge,
    /// A dword of logic on 64 bits in each lane, which the vector unit does by halves.
    ExtractOfLogic,
    /// Bits of a right shift are other bits of what is shifted.
    ExtractOfShift,
    ExtendTopField,
    ConcatOfExtracts,
    ConcatOfSignExtends,
    ConcatOfMerges,
    ExtendTwice,
    MergeKnown,
    /// Merges inside a merge that its lanes decide.
    MergeNested,
    BallotUniform,
    BallotOfBit,
    ForAllUniform,
    ForAllOfAnd,
    AtUniform,
    AtOfLane,
    AtOfBit,
    AtFirstLane,
    /// A bit that a mask decides, in that mask's first lane.
    AtFirstLaneWithin,
    /// The lane moves inside merges, logic and concatenations.
    AtInward,
    /// The lane's bit of a mask, by the mask's structure.
    LaneBit,
    /// An older term with the same decision diagram.
    Canonical,
}
