//! Global memory, LDS and the stack. A lane writes only its own part of each, and reads only what has been written.

use laneproof_mir::Features;

use super::builder::{Builder, Spread, Value, Want};
use super::calls::Role;
use crate::ir::safety::SLOT;
use crate::ir::types::Type;

const GLOBAL: &str = "ptr addrspace(1)";
const LDS: &str = "ptr addrspace(3)";
pub(super) const PRIVATE: &str = "ptr addrspace(5)";

/// The most work-items of a kernel's work-group.
pub(super) const WORK_ITEMS: u32 = 256;

/// Initialized bytes that are the lane's own.
#[derive(Clone)]
pub(super) struct Region {
    pub(super) pointer: String,
    pub(super) ty: &'static str,
    /// A power of two, and at least 16.
    pub(super) bytes: u32,
}

#[derive(Default)]
pub(super) struct Memory {
    /// The pointer parameters that the function has come to need, in the order of its header.
    pub(super) params: Vec<&'static str>,
    /// The names that the entry block defines.
    opened: Vec<&'static str>,
    /// Private arrays and LDS.
    pub(super) regions: Vec<Region>,
    /// The array in LDS, and the lane's part of it.
    lds: Option<(String, Region)>,
    /// Where the next result goes.
    cursor: u32,
}

impl Builder<'_, '_, '_> {
    fn open(&mut self, name: &'static str, text: impl FnOnce(&mut Self) -> String) -> String {
        if !self.memory.opened.contains(&name) {
            let text = text(self);
            self.memory.opened.push(name);
            self.opening.push(format!("{name} = {text}"));
        }
        name.to_owned()
    }

    fn work_item(&mut self) -> String {
        self.open("%id", |builder| {
            builder.call_on("i32", "amdgcn.workitem.id.x", &[])
        })
    }

    fn param(&mut self, name: &'static str) -> String {
        if !self.memory.params.contains(&name) {
            self.memory.params.push(name);
        }
        name.to_owned()
    }

    /// The lane's part of the memory behind `%out` or `%in`. Outside a kernel, the parameter points there.
    pub(super) fn own(&mut self, name: &'static str) -> Region {
        let mut pointer = self.param(name);
        if self.role == Role::Kernel {
            let id = self.work_item();
            let text = format!("getelementptr [{SLOT} x i8], {GLOBAL} {pointer}, i32 {id}");
            pointer = self.open(if name == "%out" { "%dst" } else { "%src" }, |_| text);
        }
        Region {
            pointer,
            ty: GLOBAL,
            bytes: SLOT as u32,
        }
    }

    /// What all lanes share: `%table`, which nothing writes, or `%sums`, which only atomics touch.
    fn shared(&mut self, name: &'static str) -> Region {
        Region {
            pointer: self.param(name),
            ty: GLOBAL,
            bytes: SLOT as u32,
        }
    }

    fn moved(&mut self, region: &Region, step: &str, index: &str) -> String {
        let flags = self.pick(&["", "inbounds "]);
        self.named(format!(
            "getelementptr {flags}{step}, {} {}, i32 {index}",
            region.ty, region.pointer
        ))
    }

    /// A typed pointer to a constant offset, and what an access there may say of its alignment.
    fn at(&mut self, region: &Region, offset: u32) -> (String, u32) {
        let pointer = if offset == 0 {
            region.pointer.clone()
        } else {
            self.moved(region, "i8", &offset.to_string())
        };
        let align = 1 << (offset | 16).trailing_zeros();
        if self.setup().subtarget.has(Features::FLAT_ADDRESS_SPACE)
            && !self.setup().is_graphics()
            && self.chance(self.program.mix.flat)
        {
            return (
                format!(
                    "ptr {}",
                    self.named(format!("addrspacecast {} {pointer} to ptr", region.ty))
                ),
                align,
            );
        }
        (format!("{} {pointer}", region.ty), align)
    }

    /// A place for the type in the region, by a constant or by a computed index.
    fn somewhere(&mut self, region: &Region, want: Want, percent_computed: u32) -> (String, u32) {
        let size = want.ty.bytes().next_power_of_two();
        let places = (region.bytes / size).clamp(1, 16);
        if want.depth == 0 || places == 1 || !self.chance(percent_computed) {
            let place = self.dice().index(places as usize) as u32;
            return self.at(region, size * place);
        }
        let has_offset = self.chance(40);
        let index = self.below(
            want,
            Type::I32,
            if has_offset { places / 2 } else { places },
        );
        let pointer = self.moved(region, &want.ty.to_string(), &index.text);
        let offset = if has_offset {
            size * self.dice().between(1, places / 2)
        } else {
            0
        };
        let (pointer, align) = self.at(
            &Region {
                pointer,
                ..region.clone()
            },
            offset,
        );
        (pointer, align.min(size))
    }

    fn volatility(&mut self) -> &'static str {
        if self.chance(self.program.mix.volatile) {
            "volatile "
        } else {
            ""
        }
    }

    fn scope_name(&mut self) -> &'static str {
        self.pick(&[
            "syncscope(\"workgroup\") ",
            "syncscope(\"agent\") ",
            "",
            "syncscope(\"wavefront\") ",
        ])
    }

    /// Now and then an access is atomic.
    fn manner(&mut self, ty: Type, pointer: &str, strong: &'static str) -> (&'static str, String) {
        let can_be_atomic = ty.len == 1
            && ty.width() >= 32
            && [GLOBAL, LDS].iter().any(|space| pointer.starts_with(space));
        if can_be_atomic
            && self.program.mix.has(super::mix::Statement::Synchronize)
            && self.chance(15)
        {
            return (
                "atomic ",
                format!(
                    " {}{}",
                    self.scope_name(),
                    self.pick(&["monotonic", strong, "seq_cst"])
                ),
            );
        }
        (self.volatility(), String::new())
    }

    fn load_from(&mut self, ty: Type, (pointer, align): (String, u32), spread: Spread) -> Value {
        let (word, ordering) = if spread == Spread::Divergent {
            self.manner(ty, &pointer, "acquire")
        } else {
            ("", String::new())
        };
        self.define(
            ty,
            &[],
            format!("load {word}{ty}, {pointer}{ordering}, align {align}"),
        )
        .spread(spread)
    }

    fn store_to(&mut self, value: &Value, (pointer, align): (String, u32)) {
        let (word, ordering) = self.manner(value.ty, &pointer, "release");
        self.emit(format!(
            "store {word}{value}, {pointer}{ordering}, align {align}"
        ));
    }

    /// A value from the memory that nothing writes.
    pub(super) fn load_input(&mut self, ty: Type, is_uniform: bool) -> Value {
        if is_uniform && matches!(self.role, Role::Function { is_called: true }) {
            return self.literal(ty);
        }
        let want = Want {
            ty,
            spread: if is_uniform {
                Spread::Uniform
            } else {
                Spread::Divergent
            },
            depth: 0,
        };
        let region = if is_uniform {
            self.shared("%table")
        } else {
            self.own("%in")
        };
        let (mut pointer, align) = self.somewhere(&region, want, 0);
        // A flat address may be private, so what is loaded from one counts as divergent.
        if is_uniform && !pointer.starts_with(GLOBAL) {
            self.lines.pop();
            pointer = format!("{GLOBAL} {}", region.pointer);
        }
        self.load_from(ty, (pointer, align), want.spread)
    }

    pub(super) fn load(&mut self, want: Want) -> Option<Value> {
        if want.ty.is_bool() {
            return None;
        }
        if want.spread < Spread::Divergent {
            return Some(self.load_input(want.ty, true));
        }
        let region = match self.dice().between(0, 5) {
            0 => self.own("%in"),
            1 => self.own("%out"),
            _ => self.region_for(want.ty).unwrap_or_else(|| self.own("%in")),
        };
        let place = self.somewhere(&region, want, 45);
        Some(self.load_from(want.ty, place, Spread::Divergent))
    }

    /// Stores a result, most often right after the one before.
    pub(super) fn output(&mut self, value: &Value) {
        if value.ty.is_bool() {
            let wide = self.resize(value, Type::I32.times(value.ty.len));
            return self.output(&wide);
        }
        let (region, size) = (self.own("%out"), value.ty.bytes().next_power_of_two());
        let offset = self.memory.cursor.next_multiple_of(size) % region.bytes;
        self.memory.cursor = offset + size * self.pick(&[1, 1, 1, 2]);
        let place = self.at(&region, offset);
        self.store_to(value, place);
    }

    fn region_for(&mut self, ty: Type) -> Option<Region> {
        let fitting: Vec<_> = self
            .memory
            .regions
            .iter()
            .filter(|region| region.bytes >= ty.bytes())
            .cloned()
            .collect();
        fitting.get(self.dice().index(fitting.len())).cloned()
    }

    /// Gives all of a region a value, by lines that go before the function's first statement or at this point.
    fn initialize(&mut self, region: &Region) -> String {
        let words = Type::I32.times(region.bytes / 4);
        let value = if self.chance(50) {
            "zeroinitializer".to_owned()
        } else {
            self.literal(words).text
        };
        format!(
            "store {}{words} {value}, {} {}, align 16",
            self.volatility(),
            region.ty,
            region.pointer
        )
    }

    /// A new array on the stack. It may lie beyond what an offset field can reach, or be over-aligned.
    pub(super) fn private_array(&mut self) -> Region {
        if self.chance(35) {
            let (name, bytes) = (self.name(), self.pick(&[4096, 2048, 64, 4080, 8192, 20000]));
            self.opening.push(format!(
                "{name} = alloca [{bytes} x i8], align 4, addrspace(5)"
            ));
            self.opening
                .push(format!("store volatile i32 0, {PRIVATE} {name}, align 4"));
        }
        let region = Region {
            pointer: self.name(),
            ty: PRIVATE,
            bytes: self.pick(&[16, 16, 32, 64]),
        };
        let align = self.pick(&[16, 16, 16, 32, 128]);
        self.opening.push(format!(
            "{} = alloca [{} x i32], align {align}, addrspace(5)",
            region.pointer,
            region.bytes / 4
        ));
        let line = self.initialize(&region);
        self.opening.push(line);
        self.memory.regions.insert(0, region.clone());
        region
    }

    fn lds(&mut self) -> (String, Region) {
        if self.memory.lds.is_none() {
            let (id, bytes) = (self.work_item(), self.pick(&[16, 32]));
            let (array, part) = (format!("@lds{bytes}"), format!("[{bytes} x i8]"));
            self.program.globals.insert(format!(
                "{array} = internal addrspace(3) global [{WORK_ITEMS} x {part}] undef, align 16"
            ));
            let region = Region {
                pointer: self.open("%lds", |_| {
                    format!("getelementptr {part}, {LDS} {array}, i32 {id}")
                }),
                ty: LDS,
                bytes,
            };
            let line = self.initialize(&region);
            self.opening.push(line);
            self.memory.regions.insert(0, region.clone());
            self.memory.lds = Some((array, region));
        }
        self.memory.lds.clone().expect("it has just been made")
    }

    /// Writes to the stack or to LDS, and later reads from there.
    pub(super) fn stash(&mut self) {
        let ty = self
            .type_where(|ty| !ty.is_bool() && ty.bytes() <= 16)
            .unwrap_or(Type::I32);
        let region = match self.region_for(ty) {
            Some(region) if self.chance(65) => region,
            _ if self.role == Role::Kernel && self.chance(35) => self.lds().1,
            _ => self.private_array(),
        };
        self.write_and_read(&region, ty);
    }

    fn write_and_read(&mut self, region: &Region, ty: Type) {
        let spread = self.any_spread();
        let (value, want) = (
            self.small(ty, Spread::Divergent),
            Want {
                ty,
                spread,
                depth: 1,
            },
        );
        let place = self.somewhere(region, want, 55);
        self.store_to(&value, place);
        if self.chance(60) {
            let place = self.somewhere(region, want, 55);
            let loaded = self.load_from(ty, place, Spread::Divergent);
            self.scope.push((loaded, false));
        }
    }

    /// A dynamic allocation, which is used at once.
    pub(super) fn allocate(&mut self) {
        if !matches!(self.role, Role::Kernel | Role::Function { .. })
            || self.setup().release < 20 && self.nesting > 0
        {
            return;
        }
        let spread = if self.setup().release >= 20 && self.chance(30) {
            Spread::Divergent
        } else {
            Spread::Uniform
        };
        let few = self.below(
            Want {
                ty: Type::I32,
                spread,
                depth: 1,
            },
            Type::I32,
            16,
        );
        let (count, align) = (self.with_constant("or", &few, 4), self.pick(&[16, 16, 64]));
        let region = Region {
            pointer: self.named(format!("alloca i32, {count}, align {align}, addrspace(5)")),
            ty: PRIVATE,
            bytes: 16,
        };
        let line = self.initialize(&region);
        self.emit(line);
        self.write_and_read(&region, Type::I32);
    }

    /// The number that a private address is.
    pub(super) fn address_bits(&mut self, want: Want) -> Option<Value> {
        if want.ty != Type::I32 {
            return None;
        }
        let earlier = self
            .memory
            .regions
            .iter()
            .find(|region| region.ty == PRIVATE)
            .cloned();
        let region = earlier
            .filter(|_| self.chance(70))
            .unwrap_or_else(|| self.private_array());
        Some(self.define(
            Type::I32,
            &[],
            format!("ptrtoint {PRIVATE} {} to i32", region.pointer),
        ))
    }

    fn update(&mut self, opcode: &str, (pointer, align): (String, u32), value: &Value) -> Value {
        let (scope, ordering) = (
            self.scope_name(),
            self.pick(&["monotonic", "seq_cst", "acquire", "release", "monotonic"]),
        );
        self.define(
            value.ty,
            &[],
            format!("atomicrmw {opcode} {pointer}, {value} {scope}{ordering}, align {align}"),
        )
        .spread(Spread::Divergent)
    }

    /// An atomic operation on memory that all lanes share. Each place has one operation, so the order does not matter.
    fn shared_update(&mut self, value: &Value) -> Value {
        const COMMUTATIVE: [&str; 7] = ["add", "sub", "or", "xor", "and", "umax", "min"];
        let (index, region) = (self.dice().index(COMMUTATIVE.len()), self.shared("%sums"));
        let place = self.at(&region, 16 * index as u32 + value.ty.bytes() % 8 * 2);
        self.update(COMMUTATIVE[index], place, value)
    }

    pub(super) fn atomic_statement(&mut self) {
        let (ty, spread) = (
            self.pick(&[Type::I32, Type::I32, Type::I64]),
            self.any_spread(),
        );
        if matches!(self.role, Role::Function { is_called: true }) || self.chance(30) {
            let old = self.atomic_value(Want {
                ty,
                spread: Spread::Divergent,
                depth: 1,
            });
            return self.scope.extend(old.map(|old| (old, true)));
        }
        let value = self.small(ty, spread);
        self.shared_update(&value);
    }

    /// What an atomic operation finds.
    pub(super) fn atomic_value(&mut self, want: Want) -> Option<Value> {
        let ty = want.ty;
        if want.spread < Spread::Divergent
            || ![Type::I32, Type::I64, Type::F32].contains(&ty)
            || ty.is_float() && self.setup().is_portable
        {
            return None;
        }
        let value = self.operand(want, ty);
        if !ty.is_float()
            && !self.setup().is_portable
            && self.role == Role::Kernel
            && self.chance(30)
        {
            return Some(self.shared_update(&value));
        }
        let region = if self.role == Role::Kernel && self.chance(40) {
            self.lds().1
        } else {
            self.own("%out")
        };
        let (pointer, align) = self.somewhere(&region, want, 20);
        let opcode = if ty.is_float() {
            "fadd"
        } else {
            self.pick(&["add", "xchg", "or", "umin", "max", "sub", "cmpxchg"])
        };
        if opcode != "cmpxchg" {
            return Some(self.update(opcode, (pointer, align), &value));
        }
        let (expected, scope) = (self.operand(want, ty), self.scope_name());
        let pair = self.named(format!(
            "cmpxchg {pointer}, {expected}, {value} {scope}acq_rel monotonic, align {align}"
        ));
        Some(
            self.define(ty, &[], format!("extractvalue {{{ty}, i1}} {pair}, 0"))
                .spread(Spread::Divergent),
        )
    }

    fn barrier(&mut self) {
        self.emit("fence syncscope(\"workgroup\") release".to_owned());
        self.effect("amdgcn.s.barrier", &[]);
        self.emit("fence syncscope(\"workgroup\") acquire".to_owned());
    }

    /// A fence, a barrier, or a read of another work-item's LDS between two barriers.
    pub(super) fn synchronize(&mut self) {
        if self.role != Role::Kernel || self.control == Spread::Divergent || self.chance(20) {
            let (scope, ordering) = (
                self.scope_name(),
                self.pick(&["release", "acquire", "acq_rel", "seq_cst"]),
            );
            return self.emit(format!("fence {scope}{ordering}"));
        }
        if self.setup().is_portable || self.chance(60) {
            if self.chance(50) {
                self.stash();
            }
            return self.barrier();
        }
        let (array, own) = self.lds();
        let value = self.small(Type::I32, Spread::Divergent);
        self.store_to(&value, (format!("{LDS} {}", own.pointer), 16));
        let other = self.below(
            Want {
                ty: Type::I32,
                spread: Spread::Divergent,
                depth: 1,
            },
            Type::I32,
            32,
        );
        let pointer = self.named(format!(
            "getelementptr [{} x i8], {LDS} {array}, {other}",
            own.bytes
        ));
        self.barrier();
        let loaded = self.load_from(
            Type::I32,
            (format!("{LDS} {pointer}"), 16),
            Spread::Divergent,
        );
        self.barrier();
        self.scope.push((loaded, false));
    }
}
