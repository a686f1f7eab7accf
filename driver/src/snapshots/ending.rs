//! The MIR that a compilation ends with.

use std::collections::HashMap;
use std::io;
use std::ops::Range;

use laneproof_mir::{Function, Release};

use super::Spool;
use crate::check::{Config, Failure, Printed};
use crate::llc::Documents;

/// The header of each function. The bodies stay in the file.
#[derive(Debug)]
pub(crate) struct Ending {
    headers: Printed,
    /// The bytes of each document that has its end marker.
    documents: HashMap<String, Range<u64>>,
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
    pub(crate) fn read(spool: &Spool, config: &Config, release: Release) -> io::Result<Self> {
        // The module without the bodies of its IR and of its machine functions.
        let mut outline = String::new();
        let mut documents = HashMap::new();
        let (mut part, mut start) = (Part::Outside, (0, 0));
        spool.scan(|line, bytes| {
            let next = match (part, line) {
                (Part::Outside, "--- |") => Part::Ir,
                // Assembly has a YAML document too, but no module before it.
                (Part::Outside, "---") if !outline.is_empty() => {
                    start = (outline.len(), bytes.start);
                    Part::Header
                }
                (Part::Outside, _) => return,
                (Part::Ir, _) if line.starts_with("  define ") && line.ends_with('{') => {
                    Part::IrBody
                }
                (Part::IrBody, "  }") => Part::Ir,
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
            documents,
        })
    }

    /// In the order of the MIR.
    pub(crate) fn names(&self) -> &[String] {
        &self.headers.names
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
