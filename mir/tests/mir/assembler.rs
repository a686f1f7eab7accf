//! Comparisons with LLVM's assembler: constants, offsets, the constant bus and which opcodes exist.

use std::collections::HashSet;

use laneproof_mir::{Encoding, Generation, ParseOptions, Subtarget, ValueType, op, parse};

use crate::{llvm, subtarget, tests};

tests! { constants_are_encoded_alike, offset_ranges_end_alike, the_same_instructions_are_legal }

const PROCESSORS: [&str; 13] = [
    "gfx600", "gfx700", "gfx803", "gfx900", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1010",
    "gfx1030", "gfx1100", "gfx1200", "gfx1250",
];

/// The bytes of each line, or `None` where the assembler refuses it.
fn assemble(target: &Subtarget, lines: &[String]) -> Vec<Option<Vec<u8>>> {
    let arguments = [
        "-triple=amdgcn",
        "-show-encoding",
        "-mattr=-real-true16",
        "-mcpu",
        target.cpu(),
    ];
    let output = llvm("LLVM_MC", "llvm-mc", &arguments, &lines.join("\n"));
    let (listing, errors) = (
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    );
    let refused = errors
        .lines()
        .filter(|line| line.contains(": error:"))
        .map(|line| line.split(':').nth(1).unwrap().parse().unwrap());
    let refused: HashSet<usize> = refused.collect();
    let mut encodings = listing
        .lines()
        .filter_map(|line| line.split("encoding: [").nth(1))
        .map(|bytes| {
            bytes
                .trim_end_matches(']')
                .split(',')
                .map(|byte| u8::from_str_radix(&byte[2..], 16).unwrap())
                .collect()
        });
    (1..=lines.len())
        .map(|line| (!refused.contains(&line)).then(|| encodings.next().unwrap()))
        .collect()
}

fn constants_are_encoded_alike() {
    let forms = [
        (op::V_MOV_B32_e32, ValueType::F32, "v_mov_b32_e32 v0, #", 4),
        (op::S_MOV_B32, ValueType::I32, "s_mov_b32 s0, #", 4),
        (op::S_MOV_B64, ValueType::I64, "s_mov_b64 s[0:1], #", 4),
        (
            op::V_SQRT_F64_e32,
            ValueType::F64,
            "v_sqrt_f64_e32 v[0:1], #",
            4,
        ),
        (
            op::V_SQRT_F16_e32,
            ValueType::F16,
            "v_sqrt_f16_e32 v0, #",
            4,
        ),
        (
            op::V_CVT_F16_U16_e32,
            ValueType::I16,
            "v_cvt_f16_u16_e32 v0, #",
            4,
        ),
        (
            op::V_PK_ADD_F16,
            ValueType::V2F16,
            "v_pk_add_f16 v0, #, v1",
            8,
        ),
        (
            op::V_PK_ADD_U16,
            ValueType::V2I16,
            "v_pk_add_u16 v0, #, v1",
            8,
        ),
        (
            op::V_PK_ADD_BF16,
            ValueType::V2Bf16,
            "v_pk_add_bf16 v0, #, v1",
            8,
        ),
        (
            op::V_PK_ADD_F32,
            ValueType::V2F32,
            "v_pk_add_f32 v[0:1], #, v[2:3]",
            8,
        ),
    ];
    // Written out here, so that the lists under test are not their own witness.
    let floats = [
        0.5f64, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, 8.0, -0.0, 0.25,
    ];
    let singles = floats.map(|float| i64::from((float as f32).to_bits()));
    let mut values = vec![
        -17,
        -16,
        -1,
        0,
        1,
        64,
        65,
        0xfff0,
        0xffff,
        0x1_0001,
        0x3c00_3c00,
        0x7fff_ffff,
        0xffff_fff0,
        -100_000,
    ];
    values.extend([
        0x3118,
        0x3e22,
        0x3e22_f983,
        0x3fc4_5f30_6dc9_c882,
        0x1_0000_0001,
    ]);
    values.extend(
        (0x3400..=0x4800)
            .step_by(0x400)
            .flat_map(|half| [half, half | 0x8000]),
    );
    values.extend(
        singles
            .iter()
            .flat_map(|&single| [single, single >> 16])
            .chain(floats.map(|float| float.to_bits() as i64)),
    );
    let mut compared = 0;
    for target in PROCESSORS.map(subtarget) {
        let (mut lines, mut cases) = (Vec::new(), Vec::new());
        for &(_, ty, form, size) in forms.iter().filter(|form| form.0.exists_on(&target)) {
            let bits = if ty == ValueType::V2F32 {
                32
            } else {
                ty.bits()
            };
            for &value in values
                .iter()
                .filter(|&&value| bits == 64 || (-(1 << (bits - 1))..1 << bits).contains(&value))
            {
                let ours = ty.encode(value, &target);
                // To the assembler, an integer in an f64 operand is the literal itself: the high dword.
                let written = match ours {
                    Some(Encoding::Literal(high)) if ty == ValueType::F64 => high.into(),
                    _ if ty == ValueType::F64
                        && ours != Some(Encoding::Inline)
                        && matches!(value >> 32, 0 | -1) =>
                    {
                        continue;
                    }
                    _ => value,
                };
                lines.push(form.replace('#', &written.to_string()));
                cases.push((
                    ours.filter(|ours| {
                        size == 4
                            || *ours == Encoding::Inline
                            || target.generation() >= Generation::Gfx10
                    }),
                    ty,
                    size,
                ));
            }
        }
        for ((line, (ours, ty, size)), bytes) in
            lines.iter().zip(cases).zip(assemble(&target, &lines))
        {
            let theirs = bytes.map(|bytes| match &bytes[size..] {
                [] => Encoding::Inline,
                &[low, high, _, _] if ty.bits() == 16 => {
                    Encoding::Literal(u16::from_le_bytes([low, high]).into())
                }
                &[a, b, c, d] => Encoding::Literal(u32::from_le_bytes([a, b, c, d])),
                wide => Encoding::Literal64(u64::from_le_bytes(wide.try_into().unwrap())),
            });
            assert_eq!(ours, theirs, "{line} on {target}");
            compared += 1;
        }
    }
    assert!(compared > 4000, "{compared}");
}

fn offset_ranges_end_alike() {
    let forms = [
        (
            op::BUFFER_LOAD_DWORD_OFFSET,
            "buffer_load_dword v0, off, s[0:3], s4 offset:#",
        ),
        (op::FLAT_LOAD_DWORD, "flat_load_dword v0, v[0:1] offset:#"),
        (
            op::GLOBAL_LOAD_DWORD,
            "global_load_dword v0, v[0:1], off offset:#",
        ),
        (
            op::SCRATCH_LOAD_DWORD_SADDR,
            "scratch_load_dword v0, off, s0 offset:#",
        ),
        (op::DS_READ_B32, "ds_read_b32 v0, v1 offset:#"),
        (op::DS_READ2_B32, "ds_read2_b32 v[0:1], v2 offset1:#"),
        (op::S_LOAD_DWORD_IMM, "s_load_dword s0, s[0:1], #"),
        (
            op::S_BUFFER_LOAD_DWORD_IMM,
            "s_buffer_load_dword s0, s[0:3], #",
        ),
    ];
    let mut compared = 0;
    for target in PROCESSORS.map(subtarget) {
        let (mut lines, mut legal) = (Vec::new(), Vec::new());
        for (opcode, form) in forms.iter().filter(|form| form.0.exists_on(&target)) {
            let range = opcode.offset_range(&target).unwrap();
            for offset in [
                range.start() - 1,
                *range.start(),
                *range.end(),
                range.end() + 1,
            ] {
                // gfx9 encodes a negative scratch offset but faults on it. Before gfx12 the assembler cuts a buffer
                // offset short in silence. On gfx7 it switches to the opcode with a 32-bit offset.
                let is_lax = match *opcode {
                    op::SCRATCH_LOAD_DWORD_SADDR => {
                        target.generation() == Generation::Gfx9 && offset < 0
                    }
                    op::S_LOAD_DWORD_IMM | op::S_BUFFER_LOAD_DWORD_IMM => {
                        target.generation() == Generation::Gfx7 && offset > 255
                    }
                    _ => false,
                };
                if !is_lax {
                    lines.push(form.replace('#', &offset.to_string()));
                    legal.push((range.contains(&offset), *opcode, offset));
                }
            }
        }
        for ((line, (is_legal, opcode, offset)), bytes) in
            lines.iter().zip(legal).zip(assemble(&target, &lines))
        {
            let is_buffer =
                opcode == op::BUFFER_LOAD_DWORD_OFFSET && target.generation() < Generation::Gfx12;
            let kept = bytes.filter(|bytes| {
                !is_buffer || i64::from(u16::from_le_bytes([bytes[0], bytes[1]]) & 0xfff) == offset
            });
            assert_eq!(is_legal, kept.is_some(), "{line} on {target}");
            compared += 1;
        }
    }
    assert!(compared > 300, "{compared}");
}

/// Every mix of sources in a few instructions, as MIR and as assembly.
fn the_same_instructions_are_legal() {
    let sources = [
        ("$vgpr1", "v1"),
        ("$sgpr0", "s0"),
        ("$sgpr1", "s1"),
        ("7", "7"),
        ("1000", "1000"),
        ("2000", "2000"),
    ];
    let forms = [
        (
            "$vgpr0 = V_FMA_F32_e64 0, #0, 0, #1, 0, #2, 0, 0, implicit $mode, implicit $exec",
            "v_fma_f32 v0, #0, #1, #2",
        ),
        (
            "$vgpr0 = V_MAD_F32_e64 0, #0, 0, #1, 0, $vgpr2, 0, 0, implicit $mode, implicit $exec",
            "v_mad_f32 v0, #0, #1, v2",
        ),
        (
            "$vgpr0 = V_FMAC_F32_e32 #0, #1, $vgpr0, implicit $mode, implicit $exec",
            "v_fmac_f32_e32 v0, #0, #1",
        ),
        (
            "$vgpr0 = V_XOR_B32_e32 #0, #1, implicit $exec",
            "v_xor_b32_e32 v0, #0, #1",
        ),
        (
            "$vgpr0 = V_CNDMASK_B32_e32 #0, #1, implicit $vcc, implicit $exec",
            "v_cndmask_b32_e32 v0, #0, #1, VCC",
        ),
        (
            "$vgpr0 = V_MADAK_F32 #0, #1, 1000, implicit $mode, implicit $exec",
            "v_madak_f32 v0, #0, #1, 1000",
        ),
        (
            "$vgpr0_vgpr1 = V_LSHRREV_B64_e64 #0, $sgpr2_sgpr3, implicit $exec",
            "v_lshrrev_b64 v[0:1], #0, s[2:3]",
        ),
        (
            "$vgpr1_vgpr2 = V_LSHRREV_B64_e64 #0, $vgpr2_vgpr3, implicit $exec",
            "v_lshrrev_b64 v[1:2], #0, v[2:3]",
        ),
        (
            "$agpr0 = V_ACCVGPR_WRITE_B32_e64 #0, implicit $exec",
            "v_accvgpr_write_b32 a0, #0",
        ),
        ("$sgpr0 = S_MUL_I32 #0, #1", "s_mul_i32 s0, #0, #1"),
    ];
    let mut pairs: Vec<_> = forms
        .iter()
        .map(|(mir, assembly)| (mir.to_string(), assembly.to_string()))
        .collect();
    for slot in ["#0", "#1", "#2"] {
        let fill = |(mir, assembly): (String, String)| {
            sources.map(|source| {
                (
                    mir.replace(slot, source.0),
                    assembly.replace(slot, source.1),
                )
            })
        };
        pairs = pairs.into_iter().flat_map(fill).collect();
        pairs.dedup();
    }
    let body: String = pairs
        .iter()
        .map(|(mir, _)| format!("    {mir}\n"))
        .collect();
    let mut verdicts = [0, 0];
    for target in PROCESSORS.map(subtarget) {
        let mut options = ParseOptions::default();
        options.cpu = Some(target.cpu().to_owned());
        let function = parse(&format!("name: f\nbody: |\n  bb.0:\n{body}"), &options)
            .unwrap()
            .functions
            .remove(0);
        let lines: Vec<_> = pairs
            .iter()
            .map(|(_, assembly)| assembly.replace("VCC", &target.vcc().to_string()[1..]))
            .collect();
        for (instr, bytes) in function.blocks[0]
            .instrs
            .iter()
            .zip(assemble(&target, &lines))
        {
            assert_eq!(
                instr.check_operands(&function).is_ok(),
                bytes.is_some(),
                "{instr} on {target}: {:?}",
                instr.check_operands(&function)
            );
            verdicts[usize::from(bytes.is_some())] += 1;
        }
    }
    assert!(verdicts.iter().all(|&count| count > 1000), "{verdicts:?}");
}
