//! Registers, classes and the opcode table.

use laneproof_mir::{
    Bank, OpFlags, OpName, Opcode, PhysReg, RegClass, SubReg, Subtarget, UnitSet, ValueType, op,
};

use crate::{subtarget, tests};

tests! { names_read_back, classes_agree_with_their_members, the_table_describes_opcodes, wide_literals_depend_on_the_opcode, unit_sets_span_words }

fn names_read_back() {
    assert!(Opcode::count() > 20_000);
    for opcode in Opcode::all() {
        assert_eq!(Opcode::from_name(opcode.name()), Some(opcode));
    }
    for class in RegClass::all() {
        assert_eq!(RegClass::from_name(class.name()), Some(class));
        for reg in class.members().step_by(7) {
            assert_eq!(PhysReg::from_name(&reg.to_string()[1..]), Some(reg));
        }
    }
    for index in
        (0..64).flat_map(|offset| (1..=64 - offset).map(move |size| SubReg::new(offset, size)))
    {
        assert_eq!(SubReg::from_name(&index.to_string()), Some(index));
    }
    for name in [
        "vgpr0_vgpr2",
        "sgpr106",
        "vgpr0_sgpr1",
        "vgpr0_vgpr1_lo16",
        "vgpr",
        "vgpr00000",
    ] {
        assert_eq!(PhysReg::from_name(name), None, "{name}");
    }
    assert!(Subtarget::processors().all(|cpu| subtarget(cpu).cpu() == cpu));
    assert!(
        Subtarget::new("x86_64", "", "").is_err() && Subtarget::new("", "gfx9000", "").is_err()
    );
}

fn classes_agree_with_their_members() {
    let narrow = RegClass::all().filter(|class| (32..=128).contains(&class.bits()));
    for class in narrow.clone() {
        for other in narrow.clone().filter(|other| other.bits() == class.bits()) {
            assert_eq!(
                class.is_subclass_of(other),
                class.members().all(|reg| other.contains(reg)),
                "{class} in {other}"
            );
        }
    }
    assert!(!RegClass::VREG_64_ALIGN2.contains(PhysReg::tuple(Bank::Vgpr, 1, 2)));
    assert_eq!(
        RegClass::AV_64_ALIGN2.common_subclass(RegClass::VREG_64),
        Some(RegClass::VREG_64_ALIGN2)
    );
    assert_eq!(
        RegClass::for_bank(Bank::Agpr, 128, &subtarget("gfx90a")),
        Some(RegClass::AREG_128_ALIGN2)
    );
    assert_eq!(
        RegClass::for_bank(Bank::Vgpr, 96, &subtarget("gfx900")),
        Some(RegClass::VREG_96)
    );
}

fn the_table_describes_opcodes() {
    let carry = op::V_ADD_CO_U32_e64
        .operand(op::V_ADD_CO_U32_e64.operand_index(OpName::Sdst).unwrap())
        .unwrap();
    assert_eq!(
        ["gfx900", "gfx1100"].map(|cpu| carry.class(&subtarget(cpu)).unwrap().bits()),
        [64, 32]
    );
    assert_eq!(op::V_SUB_F32_e64.commuted(), Some(op::V_SUBREV_F32_e64));
    assert_eq!(
        op::V_SUB_F32_e64.e32().and_then(Opcode::e64),
        Some(op::V_SUB_F32_e64)
    );
    assert_eq!(op::V_MAC_F32_e32.operand(3).unwrap().tied_to, Some(0));
    assert!(
        op::SCRATCH_STORE_DWORD_ST
            .flags()
            .contains(OpFlags::FLAT_SCRATCH | OpFlags::MAY_STORE)
    );
    assert_eq!(
        ["gfx900", "gfx1010", "gfx1030"]
            .map(|cpu| op::SCRATCH_STORE_DWORD_ST.exists_on(&subtarget(cpu))),
        [false, false, true]
    );
}

fn wide_literals_depend_on_the_opcode() {
    let (gfx900, gfx1250) = (subtarget("gfx900"), subtarget("gfx1250"));
    assert_eq!(
        [false, true].map(|signed| ValueType::I64.delivered(-100_000, signed, &gfx900) as i64),
        [4_294_867_296, -100_000]
    );
    assert_eq!(
        [gfx900, gfx1250].map(|target| ValueType::I64.is_exact(-100_000, &target)),
        [false, true]
    );
    assert_eq!(ValueType::I32.delivered(-3, false, &gfx900), 4_294_967_293);
}

fn unit_sets_span_words() {
    let tuple = PhysReg::tuple(Bank::Vgpr, 20, 32);
    let mut set: UnitSet = [tuple].into_iter().collect();
    assert!(set.iter().eq(tuple.units()) && set.covers(tuple));
    set.remove(PhysReg::vgpr(51).hi16());
    assert_eq!(set.mask_of(tuple), u64::MAX >> 1);
}
