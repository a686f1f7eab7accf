//! A function's body: blocks and instructions.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::cursor::Cursor;
use super::documents::Excerpt;
use super::operand::FIRST_NAMED;
use super::{Result, quoted};
use crate::{
    Block, BlockId, Function, Instr, InstrFlags, LiveIn, OpFlags, OpName, Opcode, Operand, Reg,
    RegFlags, VirtReg, VirtRegInfo, op,
};

/// The limits of one instruction and of one function. Some checks take time quadratic in the first.
const MAX_OPERANDS: usize = 10_000;
const MAX_INSTRS: usize = 2_000_000;

/// The words that begin what may follow the operands.
const TRAILERS: [&str; 9] = [
    "debug-location",
    "debug-instr-number",
    "pre-instr-symbol",
    "post-instr-symbol",
    "heap-alloc-marker",
    "pcsections",
    "mmra",
    "cfi-type",
    "deactivation-symbol",
];

pub(super) struct BodyReader<'a, 'f> {
    pub(super) cursor: Cursor<'a>,
    pub(super) function: &'f mut Function,
    pub(super) named: Vec<VirtRegInfo>,
    pub(super) named_numbers: FxHashMap<&'a str, VirtReg>,
    /// Mentions of registers that had no class yet, with their positions.
    pub(super) classless: Vec<(VirtReg, usize)>,
    /// Mentions of block numbers, with their positions.
    pub(super) block_references: Vec<(u32, usize)>,
    block_ids: FxHashMap<u32, BlockId>,
    /// The blocks that have no `successors:` line.
    implied: Vec<BlockId>,
    instr_count: usize,
    /// The operands of the current instruction, so that each instruction allocates once.
    operands: Vec<Operand>,
}

pub(super) fn read(text: Excerpt<'_>, function: &mut Function) -> Result<()> {
    let mut reader = BodyReader {
        cursor: Cursor::new(text),
        function,
        named: Vec::new(),
        named_numbers: FxHashMap::default(),
        classless: Vec::new(),
        block_references: Vec::new(),
        block_ids: FxHashMap::default(),
        implied: Vec::new(),
        instr_count: 0,
        operands: Vec::new(),
    };
    reader.cursor.skip_lines();
    while !reader.cursor.is_done() {
        reader.block()?;
    }
    reader.resolve_registers()?;
    reader.resolve_blocks()
}

impl BodyReader<'_, '_> {
    pub(super) fn block_number(&mut self) -> Result<u32> {
        let start = self.cursor.at;
        let number = u32::try_from(self.cursor.integer()?)
            .ok()
            .filter(|number| *number < 1 << 30);
        number.ok_or_else(|| {
            self.cursor
                .error_at(start, "the block number is out of range")
        })
    }

    fn label(&mut self, id: BlockId) -> Result<Block> {
        let start = self.cursor.at;
        if !self.cursor.take("bb.") {
            return Err(self.cursor.expected("a block label such as 'bb.0:'"));
        }
        let mut block = Block {
            number: self.block_number()?,
            ..Block::default()
        };
        if self.block_ids.insert(block.number, id).is_some() {
            return Err(self
                .cursor
                .error_at(start, format!("bb.{} is defined twice", block.number)));
        }
        if self.cursor.take(".") {
            block.name = self.cursor.name()?.to_owned();
            // llc prints the name of an IR block without the quotes that it needs. Such a name is left out.
            let line = self
                .cursor
                .rest()
                .lines()
                .next()
                .unwrap_or_default()
                .trim_end();
            if line.ends_with(':') && !line.trim_start().starts_with(['(', ':']) {
                self.cursor.at += line.rfind(" (").unwrap_or(line.len() - 1);
                block.name.clear();
            }
        }
        if self.cursor.eat("(") {
            while block.attributes.is_empty() || self.cursor.eat(",") {
                block
                    .attributes
                    .push(self.cursor.balanced(b",)")?.to_owned());
            }
            self.cursor.require(")")?;
        }
        self.cursor.require(":")?;
        Ok(block)
    }

    /// Reads a list with commas up to the end of the line.
    fn list(&mut self, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.cursor.require(":")?;
        while self.cursor.peek() != b'\n' {
            item(self)?;
            if !self.cursor.eat(",") && self.cursor.peek() != b'\n' {
                return Err(self.cursor.expected("',' or the end of the line"));
            }
        }
        Ok(())
    }

    fn successor(&mut self, block: &mut Block) -> Result<()> {
        block.successors.push(self.block_reference()?);
        if self.cursor.eat("(") {
            block.probabilities.push(self.cursor.integer()? as u32);
            self.cursor.require(")")?;
        }
        Ok(())
    }

    fn live_in(&mut self, block: &mut Block) -> Result<()> {
        let reg = self.phys_reg()?;
        let mask = if self.cursor.eat(":") {
            Some(self.cursor.integer()? as u64)
        } else {
            None
        };
        block.liveins.push(LiveIn { reg, mask });
        Ok(())
    }

    fn block(&mut self) -> Result<()> {
        let id = BlockId(self.function.blocks.len() as u32);
        let mut block = self.label(id)?;
        let (mut has_successors, mut open_bundle) = (false, None);
        loop {
            self.cursor.skip_lines();
            if self.cursor.is_done() || self.cursor.looks_at("bb.") {
                break;
            } else if self.cursor.take("successors") {
                has_successors = true;
                self.list(|reader| reader.successor(&mut block))?;
            } else if self.cursor.take("liveins") {
                self.list(|reader| reader.live_in(&mut block))?;
            } else if open_bundle.is_some() && self.cursor.take("}") {
                open_bundle = None;
            } else {
                block.instrs.push(self.instr(open_bundle.is_some())?);
                if open_bundle.is_none() && self.cursor.eat("{") {
                    open_bundle = Some(self.cursor.at);
                } else if !matches!(self.cursor.peek(), b'\n' | b'}') {
                    return Err(self.cursor.expected("',' or the end of the line"));
                }
            }
        }
        if let Some(at) = open_bundle {
            return Err(self.cursor.error_at(at, "the bundle is not closed"));
        }
        if !has_successors {
            self.implied.push(id);
        }
        self.function.blocks.push(block);
        Ok(())
    }

    fn push_operand(&mut self, operand: Operand) -> Result<()> {
        if self.operands.len() == MAX_OPERANDS {
            return Err(self
                .cursor
                .error_at(
                    self.cursor.at,
                    format!("an instruction may have {MAX_OPERANDS} operands at most"),
                )
                .over_limit());
        }
        self.operands.push(operand);
        Ok(())
    }

    fn leading_defs(&mut self) -> Result<()> {
        loop {
            let flags = self.reg_flags();
            if self.operands.is_empty()
                && flags.is_empty()
                && !matches!(self.cursor.peek(), b'$' | b'%')
            {
                return Ok(());
            }
            let def = self.register(flags | RegFlags::DEF)?;
            self.push_operand(def.into())?;
            if !self.cursor.eat(",") {
                return self.cursor.require("=");
            }
        }
    }

    fn flags_and_opcode(&mut self) -> Result<(InstrFlags, Opcode)> {
        let mut flags = InstrFlags::empty();
        loop {
            let (start, word) = (self.cursor.at, self.cursor.word());
            if word.starts_with(|first: char| first.is_ascii_uppercase()) {
                self.cursor.skip_space();
                return Ok((flags, Opcode::intern(word)));
            }
            let Some((flag, _)) = InstrFlags::WORDS.iter().find(|(_, name)| *name == word) else {
                self.cursor.at = start;
                return Err(self.cursor.expected("an opcode such as V_MOV_B32_e32"));
            };
            flags |= *flag;
            self.cursor.skip_space();
        }
    }

    fn instr(&mut self, bundled: bool) -> Result<Instr> {
        let line = self.cursor.line;
        self.instr_count += 1;
        if self.instr_count > MAX_INSTRS {
            return Err(self
                .cursor
                .error_at(
                    self.cursor.at,
                    format!("a function may have {MAX_INSTRS} instructions at most"),
                )
                .over_limit());
        }
        self.leading_defs()?;
        let (flags, opcode) = self.flags_and_opcode()?;
        let mut trailer = None;
        while !matches!(self.cursor.peek(), b'\n' | b'{' | b'}' | b':') {
            let may_be_trailer = matches!(self.cursor.peek(), b'c' | b'd' | b'h' | b'm' | b'p');
            if may_be_trailer && TRAILERS.iter().any(|word| self.cursor.looks_at(word)) {
                trailer = Some(self.cursor.balanced(b"")?.into());
                break;
            }
            let operand = match opcode {
                op::CFI_INSTRUCTION => {
                    Operand::Other(Arc::new(self.cursor.balanced(b"")?.to_owned()))
                }
                _ => self.operand()?,
            };
            self.push_operand(operand)?;
            if !self.cursor.eat(",") {
                break;
            }
        }
        let mut memory = None;
        if self.cursor.eat("::") {
            if self.cursor.peek() != b'(' {
                return Err(self.cursor.expected("a memory operand in parentheses"));
            }
            memory = Some(self.cursor.balanced(b"")?.into());
        }
        self.cursor.skip_space();
        let mut operands = Vec::with_capacity(self.operands.len());
        operands.append(&mut self.operands);
        // LLVM puts each explicit operand before the implicit ones, wherever it is written.
        if !operands.is_sorted_by_key(Operand::is_implicit)
            && !opcode.name().starts_with("INLINEASM")
        {
            operands.sort_by_key(Operand::is_implicit);
        }
        // It may keep a negative FLAT offset as an unsigned number of 32 bits, and encodes the low bits of that.
        if opcode.is(OpFlags::FLAT)
            && let Some(index) = opcode.operand_index(OpName::Offset)
            && let Some(Operand::Imm(offset @ 0x8000_0000..=0xffff_ffff)) = operands.get_mut(index)
        {
            *offset -= 1 << 32;
        }
        // LLVM keeps an LDS offset of 32768 or more as a negative number of 16 bits.
        if opcode.is(OpFlags::DS)
            && opcode != op::DS_SWIZZLE_B32
            && let Some(index) = opcode.operand_index(OpName::Offset)
            && let Some(Operand::Imm(offset @ -0x8000..0)) = operands.get_mut(index)
        {
            *offset += 0x1_0000;
        }
        Ok(Instr {
            opcode,
            flags,
            operands,
            memory,
            trailer,
            bundled,
            line,
        })
    }

    /// Checks that every register has a class, and numbers the named ones after the others.
    fn resolve_registers(&mut self) -> Result<()> {
        for (reg, at) in std::mem::take(&mut self.classless) {
            let info = self.vreg_info(reg);
            if info.class.is_none() && info.generic.is_none() {
                let name = info
                    .name
                    .as_deref()
                    .map_or_else(|| reg.to_string(), |name| format!("%{name}"));
                return Err(self
                    .cursor
                    .error_at(at, format!("the register {} has no class", quoted(&name))));
            }
        }
        if self.named.is_empty() {
            return Ok(());
        }
        let first = self.function.vregs.len() as u32;
        self.function.vregs.append(&mut self.named);
        for operand in self.function.instrs_mut().flat_map(Instr::regs_mut) {
            if let Reg::Virt(VirtReg(number @ FIRST_NAMED..)) = &mut operand.reg {
                *number = *number - FIRST_NAMED + first;
            }
        }
        Ok(())
    }

    fn resolve_blocks(self) -> Result<()> {
        if let Some((number, at)) = self
            .block_references
            .iter()
            .find(|(number, _)| !self.block_ids.contains_key(number))
        {
            return Err(self
                .cursor
                .error_at(*at, format!("the block %bb.{number} is not defined")));
        }
        if self.block_ids.iter().any(|(number, id)| *number != id.0) {
            self.function
                .rename_blocks(|number| self.block_ids[&number.0]);
        }
        for block in self.implied {
            self.function[block].successors = self.function.implied_successors(block);
        }
        Ok(())
    }
}
