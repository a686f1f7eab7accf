//! Writing MIR.

mod header;
mod instr;
mod stubs;

use std::fmt::{self, Display, Write};

use crate::parse::ir::IrSummary;
use crate::{Block, BlockId, Function, Module, Operand, Release, dialect};
pub(crate) use header::YamlText;
pub(crate) use instr::REG_FLAG_WORDS;

/// Why a release's llc could not read a function.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("LLVM {release} cannot read {what}")]
#[non_exhaustive]
pub struct Unwritable {
    /// The release.
    pub release: Release,
    /// What it lacks.
    pub what: String,
}

impl Module {
    /// The module as a release's llc reads it.
    ///
    /// The embedded IR is kept if it has every function. Otherwise stubs carry the calling conventions, attributes
    /// and subtargets, and references into the old IR are left out.
    pub fn print(&self, release: Release) -> String {
        let has_all = |ir: &&str| {
            let summary = IrSummary::new(ir);
            self.functions
                .iter()
                .all(|function| summary.has_function(&function.name))
        };
        print(self.ir.as_deref().filter(has_all), &self.functions, release)
    }
}

impl Function {
    /// A file with this function alone, as a release's llc reads it.
    pub fn print(&self, release: Release) -> String {
        print(None, std::slice::from_ref(self), release)
    }

    /// Checks that the release has the function's processor, opcodes, classes and keys.
    pub fn check_writable(&self, release: Release) -> Result<(), Unwritable> {
        dialect::lacking(self, release).map_or(Ok(()), |what| Err(Unwritable { release, what }))
    }
}

impl Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.print(Release::LATEST))
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.print(Release::LATEST))
    }
}

fn print(ir: Option<&str>, functions: &[Function], release: Release) -> String {
    let mut out = String::new();
    write_file(&mut out, ir, functions, release).expect("writing to a string cannot fail");
    out
}

fn write_file(
    out: &mut String,
    ir: Option<&str>,
    functions: &[Function],
    release: Release,
) -> fmt::Result {
    out.push_str("--- |\n");
    match ir {
        Some(ir) => {
            let indent = if ir.trim_start_matches(['\r', '\n']).starts_with(' ') {
                ""
            } else {
                "  "
            };
            ir.lines().for_each(|line| out.extend([indent, line, "\n"]));
        }
        None => stubs::write(out, functions)?,
    }
    out.push_str("...\n");
    for function in functions {
        let function = if ir.is_some() {
            std::borrow::Cow::Borrowed(function)
        } else {
            stubs::detach(function, release)
        };
        out.push_str("---\n");
        header::write(out, &function, release)?;
        out.push_str("body: |\n");
        function
            .block_ids()
            .try_for_each(|id| write_block(out, &function, id, release))?;
        out.push_str("...\n");
    }
    Ok(())
}

fn write_label(out: &mut String, block: &Block) -> fmt::Result {
    write!(out, "  bb.{}", block.number)?;
    if !block.name.is_empty() {
        write!(out, ".{}", block.name)?;
    }
    if !block.attributes.is_empty() {
        write!(out, " ({})", block.attributes.join(", "))?;
    }
    out.write_str(":\n")
}

fn write_block(
    out: &mut String,
    function: &Function,
    id: BlockId,
    release: Release,
) -> fmt::Result {
    let block = &function[id];
    if id != BlockId::ENTRY {
        out.push('\n');
    }
    write_label(out, block)?;
    if !block.successors.is_empty() || !function.implied_successors(id).is_empty() {
        out.push_str("    successors:");
        for (index, &successor) in block.successors.iter().enumerate() {
            write!(
                out,
                "{}{}",
                if index == 0 { " " } else { ", " },
                Operand::Block(successor).display(function)
            )?;
            if block.probabilities.len() == block.successors.len() {
                write!(out, "({:#010x})", block.probabilities[index])?;
            }
        }
        out.push('\n');
    }
    for (index, livein) in block.liveins.iter().enumerate() {
        write!(
            out,
            "{}{}",
            if index == 0 { "    liveins: " } else { ", " },
            livein.reg
        )?;
        if let Some(mask) = livein.mask {
            write!(out, ":0x{mask:016X}")?;
        }
    }
    if !block.liveins.is_empty() {
        out.push('\n');
    }
    for (index, instr) in block.instrs.iter().enumerate() {
        let inside = instr.bundled && index > 0;
        out.push_str(if inside { "      " } else { "    " });
        write!(
            out,
            "{}",
            dialect::downgrade(instr, &function.subtarget, release).display(function)
        )?;
        out.push_str(
            match (
                inside,
                block.instrs.get(index + 1).is_some_and(|next| next.bundled),
            ) {
                (false, true) => " {\n",
                (true, false) => "\n    }\n",
                _ => "\n",
            },
        );
    }
    Ok(())
}
