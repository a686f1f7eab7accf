//! Operands.

use std::sync::Arc;

use super::body::BodyReader;
use super::{Result, header, quoted};
use crate::print::REG_FLAG_WORDS;
use crate::{
    BlockId, FrameIndex, Operand, PhysReg, Reg, RegFlags, RegMask, RegOperand, SubReg, Symbol,
    VirtReg, VirtRegInfo, dialect,
};

/// Numbers index a table, so they are bounded. Named registers are numbered from here until the body has been read.
pub(super) const FIRST_NAMED: u32 = 1 << 20;

pub(super) fn virtual_register(digits: &str) -> Option<VirtReg> {
    digits
        .parse()
        .ok()
        .filter(|number| *number < FIRST_NAMED)
        .map(VirtReg)
}

/// Reads `stack.N`, `stack.N.name` or `fixed-stack.N`.
pub(super) fn frame_index(text: &str) -> Option<FrameIndex> {
    let mut parts = text.split('.');
    match (parts.next()?, parts.next()?.parse().ok()?) {
        ("stack", id) => Some(FrameIndex::Stack(id)),
        ("fixed-stack", id) => Some(FrameIndex::Fixed(id)),
        _ => None,
    }
}

/// Whether this stands in place of a class for GlobalISel's registers.
pub(super) fn is_generic_bank(name: &str) -> bool {
    matches!(name, "_" | "sgpr" | "vgpr" | "agpr" | "vcc")
}

fn reg_flag(word: &str) -> Option<RegFlags> {
    match word {
        "implicit" => Some(RegFlags::IMPLICIT),
        "implicit-def" => Some(RegFlags::IMPLICIT | RegFlags::DEF),
        "def" => Some(RegFlags::DEF),
        "killed" => Some(RegFlags::KILL),
        "renamable" => Some(RegFlags::RENAMABLE),
        _ => REG_FLAG_WORDS
            .iter()
            .find(|(_, name)| *name == word)
            .map(|(flag, _)| *flag),
    }
}

/// The first words of operands that are kept as text.
const OTHER_WORDS: [&str; 14] = [
    "half",
    "bfloat",
    "float",
    "double",
    "blockaddress",
    "intrinsic",
    "target-index",
    "intpred",
    "floatpred",
    "shufflemask",
    "liveout",
    "dbg-instr-ref",
    "lanemask",
    "distinct",
];

impl BodyReader<'_, '_> {
    /// Takes the flags before a register.
    pub(super) fn reg_flags(&mut self) -> RegFlags {
        let mut flags = RegFlags::empty();
        while self.cursor.peek().is_ascii_lowercase() {
            let start = self.cursor.at;
            let Some(flag) = reg_flag(self.cursor.word()) else {
                self.cursor.at = start;
                break;
            };
            flags |= flag;
            self.cursor.skip_space();
        }
        flags
    }

    pub(super) fn phys_reg(&mut self) -> Result<PhysReg> {
        let start = self.cursor.at;
        if !self.cursor.take("$") {
            return Err(self.cursor.expected("a register"));
        }
        PhysReg::from_name(self.cursor.register_name()).ok_or_else(|| {
            self.cursor.error_at(
                start,
                format!("unknown register {}", quoted(self.cursor.since(start))),
            )
        })
    }

    fn virt_reg(&mut self) -> Result<VirtReg> {
        let (start, name) = (self.cursor.at - 1, self.cursor.register_name());
        let reg = match name.bytes().next() {
            None => return Err(self.cursor.expected("a register's number or name")),
            Some(b'0'..=b'9') => virtual_register(name).ok_or_else(|| {
                self.cursor
                    .error_at(
                        start,
                        "expected a virtual register with a number below 2^20",
                    )
                    .over_limit()
            })?,
            Some(_) => *self.named_numbers.entry(name).or_insert_with(|| {
                self.named.push(VirtRegInfo {
                    name: Some(name.into()),
                    ..VirtRegInfo::default()
                });
                VirtReg(FIRST_NAMED + self.named.len() as u32 - 1)
            }),
        };
        if self.vreg_info(reg).class.is_none() && self.cursor.peek() != b':' {
            self.classless.push((reg, start));
        }
        Ok(reg)
    }

    pub(super) fn vreg_info(&mut self, reg: VirtReg) -> &mut VirtRegInfo {
        match reg.0.checked_sub(FIRST_NAMED) {
            Some(index) => &mut self.named[index as usize],
            None => header::vreg_entry(self.function, reg),
        }
    }

    fn sub_reg(&mut self) -> Result<SubReg> {
        let start = self.cursor.at;
        let name = self.cursor.register_name();
        SubReg::from_name(name).ok_or_else(|| {
            self.cursor.error_at(
                start,
                format!("unknown sub-register index {}", quoted(name)),
            )
        })
    }

    fn class_annotation(&mut self, reg: VirtReg) -> Result<()> {
        let (start, name) = (self.cursor.at, self.cursor.register_name());
        let subtarget = self.function.subtarget;
        let info = self.vreg_info(reg);
        if info.class.is_some_and(|class| class.name() == name) {
            return Ok(());
        }
        if is_generic_bank(name) {
            info.generic.get_or_insert_with(|| name.into());
            return Ok(());
        }
        let message = match (dialect::class(name, &subtarget), info.class) {
            (None, _) => format!("unknown register class {}", quoted(name)),
            (Some(class), Some(earlier)) if class != earlier => {
                format!("this register already has the class {earlier}")
            }
            (class, _) => {
                info.class = class;
                return Ok(());
            }
        };
        Err(self.cursor.error_at(start, message))
    }

    /// Reads `(tied-def N)` or a type such as `(s32)`.
    fn tie_or_type(&mut self, operand: &mut RegOperand) -> Result<()> {
        if self.cursor.eat("tied-def") {
            let def = u8::try_from(self.cursor.integer()?);
            operand.tied_to = Some(def.map_err(|_| {
                self.cursor
                    .error_at(self.cursor.at, "the tied operand is out of range")
            })?);
        } else {
            let ty = self.cursor.balanced(b")")?;
            if let Some(info) = operand.reg.virt().map(|reg| self.vreg_info(reg)) {
                let bank = info
                    .generic
                    .as_deref()
                    .and_then(|generic| generic.split('(').next())
                    .unwrap_or(if info.class.is_some() { "" } else { "_" });
                info.generic = Some(format!("{bank}({ty})").into());
            }
        }
        self.cursor.require(")")
    }

    pub(super) fn register(&mut self, flags: RegFlags) -> Result<RegOperand> {
        let start = self.cursor.at;
        let reg = match () {
            () if self.cursor.take("%") => Reg::Virt(self.virt_reg()?),
            () if self.cursor.take("_") => Reg::Phys(PhysReg::NONE),
            () => Reg::Phys(self.phys_reg()?),
        };
        let mut operand = RegOperand::new(reg).with(flags);
        if let Reg::Virt(reg) = reg {
            if self.cursor.eat(".") {
                operand.sub = Some(self.sub_reg()?);
                self.cursor.skip_space();
            }
            if !self.cursor.looks_at("::") && self.cursor.take(":") {
                self.cursor.skip_space();
                self.class_annotation(reg)?;
            }
        }
        self.cursor.skip_space();
        while self.cursor.take("(") {
            self.tie_or_type(&mut operand)?;
        }
        match (operand.is_def(), operand.is_kill(), operand.is_dead()) {
            (true, true, _) => Err(self
                .cursor
                .error_at(start, "a def cannot be 'killed'; use 'dead'")),
            (false, _, true) => Err(self
                .cursor
                .error_at(start, "a use cannot be 'dead'; use 'killed'")),
            _ => Ok(operand),
        }
    }

    /// Reads `%bb.N` or `%bb.N.name`. The number stands in for the id until all blocks are known.
    pub(super) fn block_reference(&mut self) -> Result<BlockId> {
        let start = self.cursor.at;
        if !self.cursor.take("%bb.") {
            return Err(self.cursor.expected("a block such as %bb.1"));
        }
        let number = self.block_number()?;
        if self.cursor.take(".") {
            self.cursor.name()?;
        }
        self.block_references.push((number, start));
        Ok(BlockId(number))
    }

    fn symbol(&mut self, target_flags: &str) -> Result<Operand> {
        let external = self.cursor.peek() == b'&';
        self.cursor.at += 1;
        let name = self.cursor.name()?.to_owned();
        if name.is_empty() {
            return Err(self.cursor.expected("a symbol's name"));
        }
        let offset = match () {
            () if self.cursor.eat("+") => self.cursor.integer()?,
            () if self.cursor.eat("-") => self.cursor.integer()?.wrapping_neg(),
            () => 0,
        };
        Ok(Symbol {
            name,
            offset,
            target_flags: target_flags.to_owned(),
            external,
        }
        .into())
    }

    /// Keeps the operand that began at `start` as text.
    fn other(&mut self, start: usize) -> Result<Operand> {
        self.cursor.at = start;
        Ok(Operand::Other(Arc::new(
            self.cursor.balanced(b",")?.to_owned(),
        )))
    }

    fn metadata(&mut self) -> Result<Operand> {
        let node = &self.cursor.rest()[1..];
        if node.starts_with("DI")
            || node.starts_with(|c: char| c.is_ascii_digit() || "{\"".contains(c))
        {
            return self.other(self.cursor.at);
        }
        Err(self.cursor.expected("metadata such as '!0'"))
    }

    fn percent_operand(&mut self) -> Result<Operand> {
        let start = self.cursor.at;
        if self
            .cursor
            .rest()
            .as_bytes()
            .get(1)
            .is_some_and(u8::is_ascii_digit)
        {
            return self.register(RegFlags::empty()).map(Operand::Reg);
        }
        if self.cursor.looks_at("%bb.") {
            return Ok(self.block_reference()?.into());
        }
        if self.cursor.take("%subreg.") {
            return Ok(self.sub_reg()?.into());
        }
        if self.cursor.looks_at("%stack.") || self.cursor.looks_at("%fixed-stack.") {
            self.cursor.at += 1;
            let index = frame_index(self.cursor.word())
                .filter(|index| self.function.frame.object(*index).is_some());
            let missing = || {
                format!(
                    "the stack object {} is not defined",
                    quoted(self.cursor.since(start))
                )
            };
            return index
                .map(Operand::from)
                .ok_or_else(|| self.cursor.error_at(start, missing()));
        }
        if ["%const.", "%jump-table.", "%ir-block.", "%ir."]
            .iter()
            .any(|prefix| self.cursor.looks_at(prefix))
        {
            return self.other(start);
        }
        self.register(RegFlags::empty()).map(Operand::Reg)
    }

    fn word_operand(&mut self) -> Result<Operand> {
        let (start, word) = (self.cursor.at, self.cursor.word());
        let is_integer_type = word
            .strip_prefix(['i', 's', 'p'])
            .is_some_and(|bits| bits.parse::<u32>().is_ok());
        match word {
            "target-flags" => {
                self.cursor.require("(")?;
                let flags = self.cursor.balanced(b")")?;
                self.cursor.require(")")?;
                if matches!(self.cursor.peek(), b'@' | b'&') {
                    self.symbol(flags)
                } else {
                    self.other(start)
                }
            }
            "CustomRegMask" => {
                self.cursor.require("(")?;
                let mut regs = Vec::new();
                while !self.cursor.eat(")") {
                    // llc also lists each encoding's own name for a special register, such as `$m0_gfx11plus`.
                    self.cursor.require("$")?;
                    regs.extend(PhysReg::from_name(self.cursor.register_name()));
                    self.cursor.eat(",");
                }
                Ok(RegMask::Custom(regs).into())
            }
            _ if word.starts_with("csr_") || word.starts_with("amdgpu_all") => {
                Ok(RegMask::Named(word.to_owned()).into())
            }
            _ if is_integer_type || OTHER_WORDS.contains(&word) => self.other(start),
            _ => {
                self.cursor.at = start;
                Err(self.cursor.expected("an operand"))
            }
        }
    }

    pub(super) fn operand(&mut self) -> Result<Operand> {
        let flags = self.reg_flags();
        match self.cursor.peek() {
            byte if !flags.is_empty() || byte == b'$' || byte == b'_' => {
                self.register(flags).map(Operand::Reg)
            }
            b'-' | b'0'..=b'9' => self.cursor.integer().map(Operand::Imm),
            b'%' => self.percent_operand(),
            b'@' | b'&' => self.symbol(""),
            b'!' => self.metadata(),
            b'<' | b'.' => self.other(self.cursor.at),
            _ => self.word_operand(),
        }
    }
}
