//! The lines of the program's source that instructions come from, where there is debug information.

use std::collections::HashMap;

use laneproof_mir::{Function, Instr};

const KEY: &str = "debug-location ";

/// A chain of inlined calls is followed this far.
const DEEPEST: usize = 4;

/// Places such as `sat.cl:4:10`, by the metadata that an instruction names.
#[derive(Debug, Default)]
pub struct Sources(HashMap<String, String>);

impl Sources {
    /// The place that an instruction comes from.
    pub fn of(&self, instr: &Instr) -> Option<&str> {
        self.0
            .get(location(instr.trailer.as_deref()?)?)
            .map(String::as_str)
    }

    /// A listing has each place in a comment: `debug-location !41; a.h:4:10 @[ k.cl:9:3 ]`.
    pub(super) fn of_listings(texts: impl Iterator<Item = String>) -> Self {
        let mut places = HashMap::new();
        for text in texts {
            let found = text.lines().filter_map(|line| {
                let (_, comment) = line.split_once(KEY)?.1.split_once("; ")?;
                let chain = comment.trim_end_matches([' ', ']', '{']).split(" @[ ");
                let chain: Vec<_> = chain.take(DEEPEST).map(str::to_owned).collect();
                Some((location(line)?.to_owned(), describe(&chain)?))
            });
            places.extend(found);
        }
        Self(places)
    }
}

/// The metadata of a MIR file.
pub(super) struct DebugInfo<'a> {
    lines: Vec<&'a str>,
    /// The text of each node, by its `!N`.
    nodes: HashMap<&'a str, &'a str>,
}

impl<'a> DebugInfo<'a> {
    pub(super) fn read(mir: &'a str) -> Option<Self> {
        let nodes = mir
            .lines()
            .map(str::trim_start)
            .filter(|line| line.starts_with('!'));
        mir.contains(KEY).then(|| Self {
            lines: mir.lines().collect(),
            nodes: nodes.filter_map(|line| line.split_once(" = ")).collect(),
        })
    }

    /// llc renumbers metadata, so each instruction of `function` is found by its line in the file.
    pub(super) fn sources(&self, function: &Function) -> Sources {
        let found = function.instrs().filter_map(|(_, instr)| {
            let written = location(self.lines.get((instr.line as usize).checked_sub(1)?)?)?;
            let node = |name| self.nodes.get(name).copied();
            let first = node(written).unwrap_or(written);
            let chain =
                std::iter::successors(Some(first), |inner| node(field(inner, "inlinedAt")?));
            let chain: Option<Vec<_>> = chain.take(DEEPEST).map(|node| self.place(node)).collect();
            Some((
                location(instr.trailer.as_deref()?)?.to_owned(),
                describe(&chain?)?,
            ))
        });
        Sources(found.collect())
    }

    fn place(&self, location: &str) -> Option<String> {
        let scope = self.nodes.get(field(location, "scope")?)?;
        let file = self.nodes.get(field(scope, "file")?)?;
        let (name, _) = file.split_once("filename: \"")?.1.split_once('"')?;
        let column = field(location, "column").map(|column| format!(":{column}"));
        Some(format!(
            "{name}:{}{}",
            field(location, "line")?,
            column.unwrap_or_default()
        ))
    }
}

/// The `!41` or `!DILocation(...)` after `debug-location`.
fn location(text: &str) -> Option<&str> {
    let (_, rest) = text.split_once(KEY)?;
    let end = match rest.starts_with("!DI") {
        true => rest.find(')')? + 1,
        false => rest.find([',', ';', ' ']).unwrap_or(rest.len()),
    };
    Some(&rest[..end])
}

fn field<'a>(node: &'a str, name: &str) -> Option<&'a str> {
    let mut fields = node.split(['(', ',', ')']);
    fields.find_map(|field| field.trim().strip_prefix(name)?.strip_prefix(": "))
}

/// Line 0 is the mark of code that comes from no one line.
fn describe(chain: &[String]) -> Option<String> {
    let innermost = chain.first()?;
    (!innermost.ends_with(":0") && !innermost.contains(":0 ")).then(|| chain.join(", inlined at "))
}
