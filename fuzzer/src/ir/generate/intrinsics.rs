//! AMDGPU's own arithmetic, from a table.

use laneproof_mir::Features;

use super::builder::{Builder, Spread, Value, Want};
use crate::ir::types::Type;

/// A line has the instruction that the subtarget needs, the first release with this spelling, the result, the name after
/// `llvm.amdgcn.`, and the arguments. Of these, `flag` is a constant truth value and `zero` the `i32` 0.
const TABLE: &str = "\
V_BFE_U32_e64 13 i32 ubfe.i32 i32 i32 i32
V_BFE_I32_e64 13 i32 sbfe.i32 i32 i32 i32
V_PERM_B32_e64 13 i32 perm i32 i32 i32
V_ALIGNBYTE_B32_e64 13 i32 alignbyte i32 i32 i32
V_MUL_U32_U24_e32 13 i32 mul.u24 i32 i32
V_MUL_I32_I24_e32 13 i32 mul.i24 i32 i32
V_MUL_HI_U32_U24_e32 14 i32 mulhi.u24 i32 i32
V_FFBH_I32_e32 13 i32 sffbh.i32 i32
V_SAD_U8_e64 13 i32 sad.u8 i32 i32 i32
V_LERP_U8_e64 13 i32 lerp i32 i32 i32
V_QSAD_PK_U16_U8_e64 13 i64 qsad.pk.u16.u8 i64 i32 i64
V_CVT_PK_U8_F32_e64 13 i32 cvt.pk.u8.f32 float i32 i32
V_FREXP_EXP_I32_F32_e32 13 i32 frexp.exp.i32.f32 float
V_CVT_PK_U16_U32_e64 13 2xi16 cvt.pk.u16 i32 i32
V_CVT_PKNORM_I16_F32_e64 13 2xi16 cvt.pknorm.i16 float float
V_CVT_PKRTZ_F16_F32_e64 13 2xhalf cvt.pkrtz float float
V_MED3_F32_e64 13 float fmed3.f32 float float float
V_MED3_F16_e64 13 half fmed3.f16 half half half
V_FRACT_F32_e32 13 float fract.f32 float
V_FRACT_F16_e32 13 half fract.f16 half
V_RCP_F32_e32 13 float rcp.f32 float
V_RCP_F16_e32 13 half rcp.f16 half
V_RCP_F64_e32 13 double rcp.f64 double
V_RSQ_F32_e32 13 float rsq.f32 float
V_SIN_F32_e32 13 float sin.f32 float
V_EXP_F32_e32 17 float exp2.f32 float
V_FREXP_MANT_F32_e32 13 float frexp.mant.f32 float
V_MUL_LEGACY_F32_e32 13 float fmul.legacy float float
V_DIV_FMAS_F32_e64 13 float div.fmas.f32 float float float i1
V_DIV_FIXUP_F32_e64 13 float div.fixup.f32 float float float
V_CMP_CLASS_F32_e32 13 i1 class.f32 float i32
V_DOT2_F32_F16 13 float fdot2 2xhalf 2xhalf float flag
V_DOT2_U32_U16 13 i32 udot2 2xi16 2xi16 i32 flag
V_DOT4_U32_U8 13 i32 udot4 i32 i32 i32 flag
V_DOT2_F16_F16_e64 15 half fdot2.f16.f16 2xhalf 2xhalf half
V_BITOP3_B32_e64 20 i32 bitop3.i32 i32 i32 i32 byte
V_CVT_PK_FP8_F32_e64 17 i32 cvt.pk.fp8.f32 float float i32 flag
V_MFMA_F32_4X4X1F32_e64 13 4xfloat mfma.f32.4x4x1f32 float float 4xfloat zero zero zero
V_MFMA_F32_16X16X4F32_e64 13 4xfloat mfma.f32.16x16x4f32 float float 4xfloat zero zero zero
V_MFMA_F32_16X16X1F32_e64 13 16xfloat mfma.f32.16x16x1f32 float float 16xfloat zero zero zero
V_MFMA_F32_4X4X4F16_e64 13 4xfloat mfma.f32.4x4x4f16 4xhalf 4xhalf 4xfloat zero zero zero
V_MFMA_I32_4X4X4I8_e64 13 4xi32 mfma.i32.4x4x4i8 i32 i32 4xi32 zero zero zero
V_MFMA_F64_4X4X4F64_e64 13 double mfma.f64.4x4x4f64 double double double zero zero zero
V_WMMA_F32_16X16X16_F16_twoaddr_w32 18 8xfloat wmma.f32.16x16x16.f16.v8f32.v16f16 16xhalf 16xhalf 8xfloat
V_WMMA_F32_16X16X16_F16_w32_twoaddr 18 8xfloat wmma.f32.16x16x16.f16.v8f32.v8f16 8xhalf 8xhalf 8xfloat";

fn short_type(word: &str) -> Option<Type> {
    match word.split_once('x') {
        Some((len, element)) => Some(Type::parse(element)?.times(len.parse().ok()?)),
        None => Type::parse(word),
    }
}

impl Builder<'_, '_, '_> {
    /// An intrinsic that gives the type. The result of a matrix operation may also be a vector of that.
    pub(super) fn target_intrinsic(&mut self, want: Want, is_matrix: bool) -> Option<Value> {
        let setup = self.setup();
        // A matrix operation needs every lane.
        let is_whole = want.spread == Spread::Divergent && self.control != Spread::Divergent;
        if setup.is_portable || is_matrix && !is_whole {
            return None;
        }
        let rows = TABLE
            .lines()
            .map(|line| line.split(' ').collect::<Vec<_>>());
        let rows = rows.filter(|row| {
            let fits = |ty: Type| ty == want.ty || is_matrix && ty.times(1) == want.ty;
            row[3].contains("ma.") == is_matrix
                && short_type(row[2]).is_some_and(fits)
                && row[1]
                    .parse()
                    .is_ok_and(|since: u32| since <= setup.release)
                && setup.has(row[0])
                // gfx1250 has matrix operations of other shapes.
                && !(is_matrix && setup.subtarget.has(Features::GFX1250_INSTS))
        });
        let rows: Vec<_> = rows.collect();
        let row = rows.get(self.dice().index(rows.len()))?;
        let arguments = row[4..].iter().map(|&word| match short_type(word) {
            // Arithmetic on a large vector would take most of the program.
            Some(ty) if ty.len > 4 => self.operand(Want { depth: 0, ..want }, ty),
            Some(ty) => self.operand(want, ty),
            None if word == "flag" => Value::bool(self.chance(30)),
            None => Value::i32(if word == "byte" {
                self.dice().between(0, 255)
            } else {
                0
            }),
        });
        let arguments: Vec<_> = arguments.collect();
        let name = format!("amdgcn.{}", row[3]);
        let result = self.intrinsic(
            short_type(row[2])?,
            &name,
            &arguments.iter().collect::<Vec<_>>(),
        );
        if !is_matrix {
            return Some(result);
        }
        let result = result.spread(Spread::Divergent);
        self.scope.push((result.clone(), true));
        if result.ty == want.ty {
            return Some(result);
        }
        let index = Value::i32(self.dice().between(0, result.ty.len - 1));
        Some(self.define(
            want.ty,
            &[&result],
            format!("extractelement {result}, {index}"),
        ))
    }
}
