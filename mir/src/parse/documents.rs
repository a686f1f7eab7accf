//! Splits a file into its documents, and cuts the bulky parts out of each.

use super::{ParseError, Result};
use crate::{RegClass, VirtReg};

/// A piece of the file.
#[derive(Clone, Copy)]
pub(super) struct Excerpt<'a> {
    pub(super) text: &'a str,
    /// The line that it starts on.
    pub(super) line: u32,
    /// How many columns of indentation were removed from each line.
    pub(super) indent: u32,
}

/// The document of one function.
#[derive(Default)]
pub(super) struct Document<'a> {
    /// What is left for the YAML parser.
    pub(super) header: String,
    /// The file's line for each line of `header`.
    pub(super) lines: Vec<u32>,
    pub(super) registers: Vec<(VirtReg, RegClass)>,
    pub(super) body: Option<Excerpt<'a>>,
}

impl Document<'_> {
    pub(super) fn first_line(&self) -> u32 {
        self.lines.first().copied().unwrap_or(1)
    }
}

/// The text up to and including its first line break.
pub(crate) fn first_line(text: &str) -> Option<&str> {
    let end = memchr::memchr(b'\n', text.as_bytes()).map_or(text.len(), |end| end + 1);
    (end > 0).then(|| &text[..end])
}

struct Lines<'a> {
    rest: &'a str,
    /// The number of the line that was last taken.
    number: u32,
}

impl<'a> Lines<'a> {
    fn next(&mut self) -> Option<&'a str> {
        let line = first_line(self.rest)?;
        self.rest = &self.rest[line.len()..];
        self.number += 1;
        Some(line)
    }

    /// Takes the lines of the block scalar that `header` opens: those indented as far as that says, or as its first.
    fn block_scalar(&mut self, header: &str) -> Excerpt<'a> {
        let (start, line) = (self.rest, self.number + 1);
        let indicators = header.split('#').next().unwrap_or_default();
        let stated = indicators.chars().find_map(|c| c.to_digit(10));
        let mut needed = stated.map(|indent| indent as usize);
        loop {
            let indent = self.rest.bytes().take_while(|&byte| byte == b' ').count();
            match self.rest.as_bytes().get(indent) {
                None => break,
                Some(b'\n' | b'\r') => {}
                Some(_) if indent == 0 || indent < *needed.get_or_insert(indent) => break,
                Some(_) => {}
            }
            self.next();
        }
        Excerpt {
            text: &start[..start.len() - self.rest.len()],
            line,
            indent: 0,
        }
    }
}

fn is_blank(text: &str) -> bool {
    matches!(text.trim_start().bytes().next(), None | Some(b'#'))
}

fn opens_block_scalar(text: &str) -> bool {
    text.trim_start().strip_prefix('|').is_some_and(|rest| {
        is_blank(rest.trim_start_matches(|c| matches!(c, '-' | '+' | '1'..='9')))
    })
}

/// Reads an entry of `registers` that has only an id and a class, in llc's own spelling.
fn plain_register(line: &str) -> Option<(VirtReg, RegClass)> {
    let rest = line.strip_prefix("  - { id: ")?;
    let (id, rest) = rest.split_at(rest.bytes().position(|byte| byte == b',')?);
    let rest = rest.strip_prefix(", class: ")?;
    let (class, rest) = rest.split_at(rest.bytes().position(|byte| byte == b',' || byte == b' ')?);
    let endings = [
        ", preferred-register: '', flags: [  ] }",
        ", preferred-register: '' }",
        " }",
    ];
    endings.contains(&rest.trim_ascii_end()).then_some(())?;
    Some((
        super::operand::virtual_register(id)?,
        RegClass::from_name(class)?,
    ))
}

/// Returns the embedded IR and the functions' documents.
pub(super) fn split(text: &str) -> Result<(Option<Excerpt<'_>>, Vec<Document<'_>>)> {
    let mut lines = Lines {
        rest: text,
        number: 0,
    };
    let (mut ir, mut documents, mut document) = (None, Vec::new(), Document::default());
    let mut in_registers = false;
    while let Some(mut line) = lines.next() {
        let marker = line
            .strip_prefix("---")
            .or_else(|| line.strip_prefix("..."));
        if let Some(rest) =
            marker.filter(|rest| rest.chars().next().is_none_or(char::is_whitespace))
        {
            documents.push(std::mem::take(&mut document));
            if opens_block_scalar(rest) {
                if ir.is_some() || documents.iter().any(|document| !document.header.is_empty()) {
                    return Err(ParseError::new(
                        lines.number,
                        1,
                        "embedded IR must be the first document of a file",
                    ));
                }
                ir = Some(lines.block_scalar(rest));
                continue;
            }
            line = rest;
        }
        // A directive, such as `%YAML 1.2`, says nothing of MIR.
        if document.header.is_empty() && (is_blank(line) || line.starts_with('%')) {
            continue;
        }
        if !line.starts_with(' ') {
            in_registers = line.trim_end() == "registers:";
        }
        if let Some(register) = in_registers.then(|| plain_register(line)).flatten() {
            document.registers.push(register);
            continue;
        }
        document.lines.push(lines.number);
        if line.strip_prefix("body:").is_some_and(opens_block_scalar) {
            document.body = Some(lines.block_scalar(line));
            line = "body: ''\n";
        }
        document.header.push_str(line);
    }
    documents.push(document);
    documents.retain(|document| !document.header.is_empty());
    Ok((ir, documents))
}

/// Names the formats that are mistaken for MIR, judging by the first lines.
pub(super) fn reject_other_formats(text: &str) -> Result<()> {
    const DUMP: &str = "this is a -print-before or -print-after dump, which lacks the frame and the function's \
                        registers; write MIR with llc -stop-before=PASS or -stop-after=PASS";
    const IR: &str =
        "this is LLVM IR, not MIR; write MIR with llc -stop-before=PASS or -stop-after=PASS";
    const ASSEMBLY: &str =
        "this is assembly, not MIR; write MIR with llc -stop-before=PASS or -stop-after=PASS";
    for (line, number) in text.lines().zip(1..) {
        let starts = |prefixes: &[&str]| {
            prefixes
                .iter()
                .any(|prefix| line.trim_start().starts_with(prefix))
        };
        let message = match () {
            () if starts(&[
                "# *** IR Dump",
                "*** IR Dump",
                "; *** IR Dump",
                "# Machine code for function",
            ]) =>
            {
                DUMP
            }
            () if line.contains('\0') => {
                "this is binary data or UTF-16, not MIR; MIR is UTF-8 text"
            }
            () if starts(&[
                "; ModuleID",
                "source_filename",
                "target ",
                "define ",
                "declare ",
            ]) =>
            {
                IR
            }
            () if starts(&[
                ".text",
                ".amdgcn_target",
                ".section",
                ".globl",
                ".file",
                "s_",
                "v_",
            ]) =>
            {
                ASSEMBLY
            }
            () if starts(&["bb."]) => {
                "this is only a function's body; put 'name: f' and 'body: |' above it, and indent it"
            }
            () if is_blank(line) || starts(&[";"]) => continue,
            () => break,
        };
        return Err(ParseError::new(number, 1, message));
    }
    Ok(())
}
