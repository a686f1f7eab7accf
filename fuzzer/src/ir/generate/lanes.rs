//! Operations that look at other lanes, whole-wave mode, and what only pixel shaders do.

use laneproof_mir::{Features, Generation};

use super::builder::{Builder, Spread, Value, Want};
use super::calls::Role;
use crate::ir::types::Type;

impl Builder<'_, '_, '_> {
    fn mask_type(&self) -> Type {
        Type::int(self.setup().subtarget.wave_size())
    }

    /// What LLVM has had for any type since release 19, and for `i32` before.
    fn lane_intrinsic(&mut self, name: &str, arguments: &[&Value]) -> Value {
        match self.setup().release >= 19 {
            true => self.overloaded(name, arguments),
            false => self.intrinsic(Type::I32, name, arguments),
        }
    }

    fn moves_between_lanes(&self, ty: Type) -> bool {
        ty == Type::I32 || self.setup().release >= 19 && ty.len == 1 && ty.width() >= 32
    }

    /// A ballot, or something that is read from a mask.
    pub(super) fn lane_mask(&mut self, want: Want) -> Option<Value> {
        let (mask, any) = (
            self.mask_type(),
            Want {
                spread: Spread::Divergent,
                ..want
            },
        );
        let is_divergent = want.spread == Spread::Divergent;
        if want.ty.len > 1 || want.ty.is_float() {
            return None;
        }
        if want.ty.is_bool() && is_divergent && self.setup().release >= 17 && self.chance(35) {
            let bits = self.operand(
                Want {
                    spread: Spread::Uniform,
                    ..want
                },
                mask,
            );
            let bit = self.intrinsic(Type::I1, &format!("amdgcn.inverse.ballot.{mask}"), &[&bits]);
            return Some(bit.spread(Spread::Divergent));
        }
        if want.ty == Type::I32 && is_divergent && self.chance(25) {
            let (bits, base, name) = (
                self.operand(want, Type::I32),
                self.operand(want, Type::I32),
                self.pick(&["lo", "hi"]),
            );
            return Some(
                self.intrinsic(Type::I32, &format!("amdgcn.mbcnt.{name}"), &[&bits, &base])
                    .spread(Spread::Divergent),
            );
        }
        let condition = if self.chance(15) {
            Value::bool(true)
        } else {
            self.variable(any, Type::I1)
        };
        let ballot = self
            .intrinsic(mask, &format!("amdgcn.ballot.{mask}"), &[&condition])
            .spread(Spread::Uniform);
        if !want.ty.is_bool() {
            return Some(self.resize(&ballot, want.ty));
        }
        let (test, other) = (self.pick(&["ne", "eq"]), self.pick(&[0, 0, 0, -1]));
        Some(self.define(
            Type::I1,
            &[&ballot],
            format!("icmp {test} {ballot}, {other}"),
        ))
    }

    pub(super) fn read_lane(&mut self, want: Want) -> Option<Value> {
        let (ty, is_portable) = (want.ty, self.setup().is_portable);
        if !self.moves_between_lanes(ty) {
            return None;
        }
        let uniform = Want {
            spread: Spread::Uniform,
            ..want
        };
        let value = self.variable(
            if is_portable {
                uniform
            } else {
                Want {
                    spread: Spread::Divergent,
                    ..want
                }
            },
            ty,
        );
        let choice = if is_portable {
            0
        } else {
            self.dice().between(0, 5)
        };
        if choice < 3 {
            return Some(
                self.lane_intrinsic("amdgcn.readfirstlane", &[&value])
                    .spread(Spread::Uniform),
            );
        }
        if choice == 3 && ty == Type::I32 && self.setup().release >= 17 {
            let name = self.pick(&["amdgcn.wave.reduce.umin", "amdgcn.wave.reduce.umax"]);
            return Some(
                self.overloaded(name, &[&value, &Value::i32(1)])
                    .spread(Spread::Uniform),
            );
        }
        let lane = if self.chance(50) {
            self.below(uniform, Type::I32, 32)
        } else {
            Value::i32(self.dice().between(0, 31))
        };
        if choice == 4 && want.spread == Spread::Divergent {
            let written = self.operand(uniform, ty);
            return Some(
                self.lane_intrinsic("amdgcn.writelane", &[&written, &lane, &value])
                    .spread(Spread::Divergent),
            );
        }
        // A lane that is not active holds anything.
        let read = self
            .lane_intrinsic("amdgcn.readlane", &[&value, &lane])
            .spread(Spread::Uniform);
        Some(self.define(ty, &[&read], format!("freeze {read}")))
    }

    fn dpp(&mut self, old: &Value, source: &Value) -> Value {
        let (quads, rows) = (self.dice().between(0, 0xff), self.dice().between(1, 15));
        let wider = match self.setup().is_from(Generation::Gfx10) {
            true => self.pick(&[0x150, 0x160]) + rows,
            false => self.pick(&[0x130, 0x138, 0x13c, 0x142, 0x143]),
        };
        let control = self.pick(&[
            quads,
            0x100 + rows,
            0x110 + rows,
            0x120 + rows,
            0x140,
            0x141,
            wider,
            0xb1,
        ]);
        let masks = if self.chance(30) {
            [self.dice().between(0, 15), self.dice().between(0, 15)]
        } else {
            [15, 15]
        };
        let [control, row, bank] = [control, masks[0], masks[1]].map(Value::i32);
        let zeroes = Value::bool(self.chance(60));
        self.overloaded(
            "amdgcn.update.dpp",
            &[old, source, &control, &row, &bank, &zeroes],
        )
    }

    /// Another lane's value.
    pub(super) fn permute(&mut self, want: Want) -> Option<Value> {
        let (ty, setup) = (want.ty, self.setup());
        if want.spread < Spread::Divergent
            || !self.moves_between_lanes(ty)
            || !setup.subtarget.has(Features::DPP)
        {
            return None;
        }
        let (value, uniform) = (
            self.variable(want, ty),
            Want {
                spread: Spread::Uniform,
                depth: 1,
                ..want
            },
        );
        let moved = match self.dice().between(0, 11) {
            8 if ty == Type::I32 => {
                let pattern = Value::i32(self.dice().between(0, 0x80ff));
                self.intrinsic(ty, "amdgcn.ds.swizzle", &[&value, &pattern])
            }
            9 if ty == Type::I32 => {
                let (address, name) = (
                    self.operand(want, ty),
                    self.pick(&["amdgcn.ds.bpermute", "amdgcn.ds.permute"]),
                );
                self.intrinsic(ty, name, &[&address, &value])
            }
            10 if setup.is_from(Generation::Gfx10) => {
                let (old, low, high) = (
                    self.operand(want, ty),
                    self.operand(uniform, Type::I32),
                    self.operand(uniform, Type::I32),
                );
                let (name, flags) = (
                    self.pick(&["amdgcn.permlane16", "amdgcn.permlanex16"]),
                    [false, self.chance(50)].map(Value::bool),
                );
                self.lane_intrinsic(name, &[&old, &value, &low, &high, &flags[0], &flags[1]])
            }
            11 if setup.is_from(Generation::Gfx10) && ty == Type::I32 => {
                let pattern = Value::i32(self.dice().between(0, 0xff_ffff));
                self.overloaded("amdgcn.mov.dpp8", &[&value, &pattern])
            }
            choice => {
                let old = match choice {
                    0..=2 => Value::constant(ty, 0),
                    3 => self.literal(ty),
                    4 => value.clone(),
                    _ => self.operand(want, ty),
                };
                self.dpp(&old, &value)
            }
        };
        Some(moved.spread(Spread::Divergent))
    }

    /// Arithmetic in all lanes, of which the inactive ones start from a constant.
    pub(super) fn whole_wave(&mut self, want: Want) -> Option<Value> {
        let ty = want.ty;
        if want.spread < Spread::Divergent || ![Type::I32, Type::I64].contains(&ty) {
            return None;
        }
        let (active, inactive) = (self.variable(want, ty), self.literal(ty));
        let mut value = self.overloaded("amdgcn.set.inactive", &[&active, &inactive]);
        for _ in 0..self.dice().between(1, 2) {
            let has_dpp = !self.setup().is_portable && self.setup().subtarget.has(Features::DPP);
            let other = if has_dpp && ty == Type::I32 && self.chance(70) {
                self.dpp(&inactive, &value)
            } else {
                self.literal(ty)
            };
            let opcode = self.pick(&["add", "xor", "or", "mul"]);
            value = self.binary(opcode, &value, &other);
        }
        Some(
            self.overloaded("amdgcn.strict.wwm", &[&value])
                .spread(Spread::Divergent),
        )
    }

    /// A descriptor of this many dwords. One that is divergent takes a loop over its values.
    fn descriptor(&mut self, dwords: u32) -> Value {
        let spread = if self.chance(15) {
            Spread::Divergent
        } else {
            Spread::Uniform
        };
        let ty = Type::I32.times(dwords);
        self.variable(
            Want {
                ty,
                spread,
                depth: 0,
            },
            ty,
        )
    }

    /// The offset of a buffer access. The descriptor bounds it.
    fn buffer_offsets(&mut self, want: Want) -> [Value; 3] {
        let (base, step) = (
            self.variable(Want { depth: 0, ..want }, Type::I32),
            4 * self.pick(&[0, 1, 2, 3, 4, 1023, 1024]),
        );
        let offset = if step == 0 {
            base
        } else {
            self.with_constant("add", &base, step)
        };
        [
            offset,
            Value::i32(self.pick(&[0, 0, 16, 4096])),
            Value::i32(0),
        ]
    }

    /// What buffers, images and helper lanes give.
    pub(super) fn graphics_value(&mut self, want: Want) -> Option<Value> {
        let (ty, is_pixel) = (want.ty, self.role == Role::Shader("ps"));
        let is_dwords = ty.width() == 32 && ty.len <= 4;
        if want.spread < Spread::Divergent || !self.setup().is_graphics() {
            return None;
        }
        let has_images = !self.setup().subtarget.has(Features::GFX1250_INSTS);
        let value = match self.dice().between(0, 6) {
            0 | 1 if is_dwords => {
                let (resource, [a, b, c]) = (self.descriptor(4), self.buffer_offsets(want));
                self.intrinsic(
                    ty,
                    &format!("amdgcn.raw.buffer.load.{}", ty.suffix()),
                    &[&resource, &a, &b, &c],
                )
            }
            2 | 3 if is_dwords && ty.is_float() && has_images => {
                let (resource, zero) = (self.descriptor(8), Value::i32(0));
                let channels =
                    Value::i32(((1 << ty.len) - 1) << self.dice().between(0, 4 - ty.len));
                if is_pixel && self.chance(70) {
                    let (sampler, s, t) = (
                        self.descriptor(4),
                        self.variable(want, Type::F32),
                        self.operand(want, Type::F32),
                    );
                    let name = format!("amdgcn.image.sample.2d.{}.f32", ty.suffix());
                    self.intrinsic(
                        ty,
                        &name,
                        &[
                            &channels,
                            &s,
                            &t,
                            &resource,
                            &sampler,
                            &Value::bool(false),
                            &zero,
                            &zero,
                        ],
                    )
                } else {
                    let (s, name) = (
                        self.variable(want, Type::I32),
                        format!("amdgcn.image.load.1d.{}.i32", ty.suffix()),
                    );
                    self.intrinsic(ty, &name, &[&channels, &s, &resource, &zero, &zero])
                }
            }
            4 | 5 if is_pixel && is_dwords && ty.len == 1 => {
                let (value, name) = (
                    self.variable(want, ty),
                    self.pick(&[
                        "amdgcn.wqm",
                        "amdgcn.softwqm",
                        "amdgcn.strict.wqm",
                        "amdgcn.wqm",
                    ]),
                );
                self.overloaded(name, &[&value])
            }
            _ if is_pixel && ty == Type::I1 => {
                let name = self.pick(&["amdgcn.live.mask", "amdgcn.ps.live"]);
                self.intrinsic(ty, name, &[])
            }
            _ => return None,
        };
        Some(value.spread(Spread::Divergent))
    }

    /// A kill, a demotion to helper lane, or an export.
    pub(super) fn graphics_statement(&mut self) {
        // A kill ends in an export.
        if self.role != Role::Shader("ps") || !self.setup().has("EXP") {
            return;
        }
        if self.chance(70) {
            let (spread, name) = (
                self.any_spread(),
                self.pick(&["amdgcn.kill", "amdgcn.wqm.demote"]),
            );
            let survives = if self.nesting > 0 && self.chance(30) {
                Value::bool(false)
            } else {
                self.small(Type::I1, spread)
            };
            return self.effect(name, &[&survives]);
        }
        let [a, b] = [(); 2].map(|()| self.small(Type::F32, Spread::Divergent));
        let (target, all, no) = (
            Value::i32(self.dice().between(0, 3)),
            Value::i32(15),
            Value::bool(false),
        );
        self.effect("amdgcn.exp.f32", &[&target, &all, &a, &b, &a, &b, &no, &no]);
    }
}
