//! Register classes seen through sub-register indices.

use laneproof_mir::{Bank, Function, Reg, RegClass, RegOperand, SubReg};

const BANKS: [Bank; 3] = [Bank::Sgpr, Bank::Vgpr, Bank::Agpr];

/// The alignment in units that a piece of `size` units needs in an SGPR tuple.
pub(super) fn scalar_alignment(size: u32) -> u32 {
    size.next_power_of_two().clamp(2, 8)
}

/// The allocatable classes in the banks of `like`: narrower ones first, and within one width larger ones first.
fn relatives(like: RegClass) -> impl Iterator<Item = RegClass> {
    let same_banks = move |class: RegClass| {
        BANKS
            .iter()
            .all(|&bank| class.has_bank(bank) == like.has_bank(bank))
    };
    RegClass::all().filter(move |&class| class.is_allocatable() && same_banks(class))
}

/// Whether a class keeps to the low registers, for the sake of one encoding or convention.
fn is_restricted(class: RegClass) -> bool {
    matches!(
        class,
        RegClass::VGPR_16_LO128
            | RegClass::VGPR_32_LO128
            | RegClass::CCR_SGPR_64
            | RegClass::GFX_CCR_SGPR_64
    )
}

/// The class of the piece `sub` of the members of `class`, or `None` if some have no such piece.
pub(crate) fn piece_class(class: RegClass, sub: Option<SubReg>) -> Option<RegClass> {
    let Some(sub) = sub else { return Some(class) };
    if !sub.exists() || sub.units().end > class.size() || sub.size() == class.size() {
        return None;
    }
    if !class.is_vector() {
        let aligned = sub.size() > 1 && sub.offset() % scalar_alignment(sub.size()) == 0;
        return aligned.then(|| match class {
            RegClass::SREG_64 => Some(RegClass::SREG_32_XM0),
            RegClass::SREG_64_XEXEC | RegClass::SREG_64_XEXEC_XNULL => {
                Some(RegClass::SREG_32_XM0_XEXEC)
            }
            _ => relatives(class)
                .find(|piece| piece.bits() == sub.bits() && !piece.has_bank(Bank::Special)),
        })?;
    }
    let even = sub.size() > 2 && class.alignment() == 2 && sub.offset() % 4 == 0;
    relatives(class).find(|piece| piece.bits() == sub.bits() && (piece.alignment() == 2) == even)
}

/// Whether what the operand names is certain to be in `class`.
pub(crate) fn is_in_class(function: &Function, operand: &RegOperand, class: RegClass) -> bool {
    match operand.reg {
        Reg::Phys(reg) => class.contains(reg),
        Reg::Virt(reg) => {
            let own = function
                .class(reg)
                .and_then(|own| piece_class(own, operand.sub));
            own.is_some_and(|own| own.is_subclass_of(class))
        }
    }
}

/// The largest subclass of `class` whose piece `sub` is in `wanted`.
pub(crate) fn constrain(
    class: RegClass,
    sub: Option<SubReg>,
    wanted: RegClass,
) -> Option<RegClass> {
    let fits = |class| piece_class(class, sub).is_some_and(|piece| piece.is_subclass_of(wanted));
    if fits(class) {
        return Some(class);
    }
    RegClass::all().find(|&other| {
        other.bits() == class.bits()
            && other.is_allocatable()
            && !is_restricted(other)
            && other.is_subclass_of(class)
            && fits(other)
    })
}

/// The index of `units` in a register of `class`, unless they are all of it.
pub(super) fn index_in(class: RegClass, units: SubReg) -> Option<SubReg> {
    (units != SubReg::new(0, class.size())).then_some(units)
}

/// The narrowest class, and of those the largest, that has at each run of units a piece of the class given for it.
/// `keep` may rule classes out.
pub(super) fn narrowest(
    pieces: &[(SubReg, RegClass)],
    keep: impl Fn(RegClass) -> bool,
) -> Option<RegClass> {
    let size = pieces.iter().map(|(units, _)| units.units().end).max()?;
    RegClass::all()
        .filter(|&class| class.size() >= size && class.is_allocatable() && keep(class))
        .find(|&class| {
            pieces.iter().all(|&(units, wanted)| {
                piece_class(class, index_in(class, units))
                    .is_some_and(|piece| piece.is_subclass_of(wanted))
            })
        })
}
