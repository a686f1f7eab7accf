//! Register limits and inline assembly, with which a few instructions bring about the spills of a large kernel.

use std::ops::Range;

use laneproof_mir::{Features, Generation};

use super::builder::{Builder, Program, Spread, Value, Want};
use super::calls::Role;
use super::mix::Statement;

/// The SGPRs at the top of a budget that the compiler may have reserved.
const RESERVED_SGPRS: u32 = 16;
/// The same for VGPRs.
const RESERVED_VGPRS: u32 = 4;

/// The registers that each function of a program may use.
#[derive(Clone, Copy, Default)]
pub(super) struct Limits {
    vgprs: Option<u32>,
    sgprs: Option<u32>,
}

impl Limits {
    /// The calling convention needs 32 VGPRs and 34 SGPRs, and a shader's arguments may need as many.
    pub(super) fn draw(program: &mut Program, has_convention: bool) -> Self {
        let percent = if program.mix.has(Statement::Clobber) {
            75
        } else {
            12
        };
        let [vgprs, sgprs]: [&[u32]; 2] = match has_convention {
            true => [&[40, 48, 64], &[56, 64, 80]],
            false => [&[16, 12, 24, 32], &[40, 32, 48, 64]],
        };
        let mut draw = |choices| {
            program
                .dice
                .chance(percent)
                .then(|| program.dice.pick(choices))
        };
        Self {
            vgprs: draw(vgprs),
            sgprs: draw(sgprs),
        }
    }

    pub(super) fn attributes(self) -> impl Iterator<Item = String> {
        let limits = [("vgpr", self.vgprs), ("sgpr", self.sgprs)].into_iter();
        limits.filter_map(|(bank, limit)| Some(format!("\"amdgpu-num-{bank}\"=\"{}\"", limit?)))
    }
}

/// The clobbers for a range that starts and ends at multiples of four.
fn clobbers(bank: char, range: Range<u32>) -> Vec<String> {
    let (mut list, mut first) = (Vec::new(), range.start);
    while first + 4 <= range.end {
        let len = [16, 8, 4]
            .into_iter()
            .find(|len| first + len <= range.end)
            .unwrap_or(4);
        list.push(format!("~{{{bank}[{first}:{}]}}", first + len - 1));
        first += len;
    }
    list
}

impl Builder<'_, '_, '_> {
    /// All of the range, or a part of it.
    fn part_of(&mut self, range: Range<u32>) -> Range<u32> {
        if self.chance(60) || range.is_empty() {
            return range;
        }
        let start = self.dice().between(range.start, range.end - 1) & !3;
        start..self.dice().between(start + 4, range.end)
    }

    /// Assembly that overwrites registers, so that the values in them must move or be spilled.
    pub(super) fn clobber(&mut self) {
        for _ in 0..self.dice().between(0, 3) {
            self.define_for_later();
        }
        let (Limits { vgprs, sgprs }, subtarget) = (self.program.limits, self.setup().subtarget);
        let vectors = 0..vgprs.unwrap_or(64) - RESERVED_VGPRS;
        let top = sgprs.unwrap_or(96) - RESERVED_SGPRS;
        let mut list = Vec::new();
        if self.chance(65) {
            // gfx908 sets a VGPR aside for copies between AGPRs.
            let is_split = subtarget.has_agprs() && !subtarget.has(Features::GFX90A_INSTS);
            list.extend(clobbers(
                'v',
                self.part_of(0..vectors.end.min(if is_split { 32 } else { 64 })),
            ));
        }
        if subtarget.has_agprs() && self.chance(30) {
            list.extend(clobbers('a', self.part_of(0..vectors.end.min(32))));
        }
        if list.is_empty() || self.chance(55) {
            // The stack's descriptor and pointers lie below and between.
            list.extend(clobbers('s', self.part_of(4..top.min(32))));
            list.extend(clobbers('s', self.part_of(36..top)));
        }
        list.extend(self.chance(25).then(|| "~{vcc}".to_owned()));
        self.emit(format!(
            "call void asm sideeffect \"\", \"{}\"()",
            list.join(",")
        ));
    }

    /// A copy that must be in a bank.
    pub(super) fn pin(&mut self, want: Want) -> Option<Value> {
        let ty = want.ty;
        if ty.width() < 32 {
            return None;
        }
        let is_scalar = want.spread < Spread::Divergent || self.chance(25);
        // llc computes even a uniform float in a VGPR, and then refuses to copy it.
        if is_scalar && ty.is_float() {
            return None;
        }
        let has_agprs = self.setup().subtarget.has_agprs();
        let (bank, spread) = match is_scalar {
            true => ('s', Spread::Uniform),
            false => (
                if has_agprs && self.chance(50) {
                    'a'
                } else {
                    'v'
                },
                Spread::Divergent,
            ),
        };
        let (value, effect) = (
            self.operand(Want { spread, ..want }, ty),
            self.pick(&["", "sideeffect "]),
        );
        Some(
            self.define(
                ty,
                &[],
                format!("call {ty} asm {effect}\"\", \"={bank},0\"({value})"),
            )
            .spread(spread),
        )
    }

    /// An instruction that only steers the compiler or the wave.
    pub(super) fn hint(&mut self) {
        let (amount, setup) = (Value::i32(self.dice().between(0, 3)), self.setup());
        match self.dice().between(0, 3) {
            0 => self.effect("amdgcn.sched.barrier", &[&Value::i32(0)]),
            1 => self.effect("amdgcn.s.sleep", &[&amount]),
            2 if !setup.is_portable
                && setup.release >= 19
                && setup.is_from(Generation::Gfx8)
                && self.role == Role::Kernel =>
            {
                self.effect(
                    "amdgcn.s.setprio",
                    &[&Value::constant(crate::ir::types::Type::int(16), 1)],
                );
            }
            _ => self.effect("amdgcn.wave.barrier", &[]),
        }
    }
}
