//! The MIR that a compilation ends with.

use std::collections::HashMap;
use std::io;
use std::ops::Range;

use laneproof_mir::{Aliasing, Function, ModuleFacts, ParseOptions, PhysReg, Release, parse};

use super::Spool;
use super::calls::{Calls, globals};
use super::log::Listing;
use super::scopes::Fences;
use crate::llc::{Config, Documents, Failure};
use crate::reading::{Printed, parse_options};

/// The header of each function. The bodies stay in the file.
#[derive(Debug)]
pub(crate) struct Ending {
    headers: Printed,
    /// The bytes of each document that has its end marker.
    documents: HashMap<String, Range<u64>>,
    file: Spool,
    /// The first document, without the bodies of its functions.
    ir: String,
    options: ParseOptions,
    pub(super) calls: Calls,
    pub(super) fences: Fences,
    facts: ModuleFacts,
    /// The bytes of each function's IR.
    definitions: HashMap<String, Range<u64>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Outside,
    Ir,
    IrBody,
    Header,
    Body,
}

impl Ending {
    pub(crate) fn read(file: Spool, config: &Config, release: Release) -> io::Result<Self> {
        // The module without the bodies of its IR and of its machine functions.
        let mut outline = String::new();
        let mut documents = HashMap::new();
        let (mut part, mut start) = (Part::Outside, (0, 0));
        let (mut calls, mut fences) = (Calls::default(), Fences::default());
        let (mut facts, mut definitions) = (ModuleFacts::default(), HashMap::new());
        let mut defining = (String::new(), 0);
        file.scan(|line, bytes| {
            if part == Part::Ir {
                facts.read(line);
            }
            match part {
                Part::Ir | Part::IrBody => {
                    calls.read_ir(line);
                    fences.read_ir(line);
                }
                Part::Body => calls.read_body(line),
                Part::Outside | Part::Header => {}
            }
            let next = match (part, line) {
                (Part::Outside, "--- |") => Part::Ir,
                // Assembly has a YAML document too, but no module before it.
                (Part::Outside, "---") if !outline.is_empty() => {
                    start = (outline.len(), bytes.start);
                    Part::Header
                }
                (Part::Outside, _) => return,
                (Part::Ir, _) if line.starts_with("  define ") && line.ends_with('{') => {
                    let name = globals(line).next().map_or("", |(_, name, _)| name);
                    defining = (name.to_owned(), bytes.start);
                    Part::IrBody
                }
                (Part::IrBody, "  }") => {
                    definitions.insert(std::mem::take(&mut defining.0), defining.1..bytes.start);
                    Part::Ir
                }
                (Part::Header | Part::Body, "...") => {
                    let found = Documents::new(&outline[start.0..]).functions;
                    documents.extend(
                        found
                            .into_iter()
                            .map(|found| (found.name, start.1..bytes.end)),
                    );
                    Part::Outside
                }
                (_, "...") => Part::Outside,
                (Part::Header, _) if line.starts_with("body:") => {
                    part = Part::Body;
                    return;
                }
                (Part::IrBody | Part::Body, _) => return,
                (Part::Ir, _) if line.starts_with("  !") || line.starts_with("  @") => return,
                (same, _) => same,
            };
            part = next;
            outline.extend([line, "\n"]);
        })?;
        Ok(Self {
            headers: Printed::read(&outline, config, release),
            ir: outline[..outline.find("\n---\n").map_or(0, |end| end + 1)].to_owned(),
            options: parse_options(config, Some(release)),
            documents,
            file,
            calls,
            fences,
            facts,
            definitions,
        })
    }

    pub(crate) fn aliasing(&self, name: &str) -> Aliasing {
        let definition =
            (self.definitions.get(name)).and_then(|bytes| self.file.read(bytes.clone()).ok());
        self.facts.of(&definition.unwrap_or_default())
    }

    /// In the order of the MIR.
    pub(crate) fn names(&self) -> &[String] {
        &self.headers.names
    }

    /// Where the function's document is.
    pub(super) fn listing(&self, name: &str) -> Option<Listing> {
        let bytes = self.documents.get(name)?;
        Some(Listing {
            start: bytes.start,
            end: bytes.end,
            digest: blake3::hash(self.file.read(bytes.clone()).ok()?.as_bytes()),
            is_allocated: true,
            is_final_mir: true,
        })
    }

    /// The whole function, if it can be read.
    pub(super) fn function(&self, name: &str) -> Option<Function> {
        let document = self.file.read(self.documents.get(name)?.clone()).ok()?;
        parse(
            &(self.ir.clone() + &with_short_masks(&document)),
            &self.options,
        )
        .ok()?
        .functions
        .pop()
    }

    /// The function without its blocks.
    pub(crate) fn header(&self, name: &str) -> Result<&Function, Failure> {
        let header = self.headers.get(name)?;
        if !self.documents.contains_key(name) {
            return Err(Failure::cut_off());
        }
        Ok(header)
    }
}

/// The text with only single registers in each mask. LLVM lists every tuple too, and names that only its assembler has.
fn with_short_masks(text: &str) -> String {
    const START: &str = "CustomRegMask(";
    let is_kept = |name: &&str| {
        name.strip_prefix('$')
            .and_then(PhysReg::from_name)
            .is_some_and(|reg| reg.size() <= 2)
    };
    let mut pieces = text.split(START);
    let mut short = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (list, rest) = piece.split_at(piece.find(')').unwrap_or_default());
        let kept: Vec<_> = list.split(',').filter(is_kept).collect();
        short.extend([START, &kept.join(","), rest]);
    }
    short
}
