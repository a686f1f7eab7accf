//! Reading MIR.
//!
//! Nearly all of a MIR file is three things: the IR, each function's `body` and its `registers` list. They are cut
//! out by line and read directly, and only the rest goes through the YAML parser.

mod body;
mod cursor;
mod documents;
mod header;
pub(crate) mod ir;
pub(crate) mod listing;
mod operand;
mod yaml;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{CallingConv, Function, Module, Release, Subtarget, dialect};
use cursor::Cursor;
pub(crate) use documents::first_line;
use documents::{Document, Excerpt};
use ir::IrSummary;

/// The longest text that is read, in bytes. It keeps positions within 32 bits and memory within reason.
const MAX_TEXT: usize = 1 << 30;

/// Whether the text would be read, whole, as an instruction's memory operands.
pub(crate) fn is_memory_operands(text: &str) -> bool {
    let source = Excerpt {
        text,
        line: 1,
        indent: 0,
    };
    text.starts_with('(')
        && Cursor::new(source)
            .balanced(b"")
            .is_ok_and(|read| read == text)
}

/// What the text does not say, or what overrides it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ParseOptions {
    /// The triple; it overrides the IR's.
    pub triple: Option<String>,
    /// The processor; it overrides each function's `target-cpu`.
    pub cpu: Option<String>,
    /// The processor of functions without a `target-cpu`, which is what llc's `-mcpu` means.
    pub default_cpu: Option<String>,
    /// Features, applied after each function's `target-features`.
    pub attrs: Option<String>,
    /// The release that wrote the text. Without it, older syntax is recognized by its shape.
    pub release: Option<Release>,
}

/// Why a text is not MIR, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {message}")]
#[non_exhaustive]
pub struct ParseError {
    /// The line, from 1.
    pub line: u32,
    /// The column, from 1.
    pub column: u32,
    /// What is wrong.
    pub message: String,
    /// Whether the text may well be MIR, but is beyond one of the reader's limits on size.
    pub is_over_limit: bool,
}

impl ParseError {
    fn new(line: u32, column: u32, message: impl Into<String>) -> Self {
        Self {
            line,
            column,
            message: message.into(),
            is_over_limit: false,
        }
    }

    fn over_limit(self) -> Self {
        Self {
            is_over_limit: true,
            ..self
        }
    }
}

type Result<T> = std::result::Result<T, ParseError>;

/// Quotes a piece of the input for a message, cut short and with control characters escaped.
fn quoted(text: &str) -> String {
    let short: String = text.chars().take(60).collect();
    format!(
        "'{}{}'",
        short.escape_debug(),
        if short.len() < text.len() { "..." } else { "" }
    )
}

/// Reads a MIR file as LLVM 13 to 22 write it.
///
/// ```
/// use laneproof_mir::{ParseOptions, op, parse};
///
/// let module = parse("name: f\nbody: |\n  bb.0:\n    S_ENDPGM 0\n", &ParseOptions::default()).unwrap();
/// assert_eq!(module.functions[0].blocks[0].instrs[0].opcode, op::S_ENDPGM);
/// ```
pub fn parse(text: &str, options: &ParseOptions) -> Result<Module> {
    let (ir, functions) = parse_parts(text, options)?;
    let ir = ir.map(|ir| match &options.cpu {
        Some(cpu) => ir::with_cpu(ir, cpu).into(),
        None => ir.into(),
    });
    Ok(Module { ir, functions })
}

/// As [`parse`], without a copy of the embedded IR, which is most of many files.
pub fn parse_parts<'a>(
    text: &'a str,
    options: &ParseOptions,
) -> Result<(Option<&'a str>, Vec<Function>)> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    if text.len() > MAX_TEXT {
        return Err(
            ParseError::new(1, 1, "the file is larger than 1 GiB; split it by function")
                .over_limit(),
        );
    }
    documents::reject_other_formats(text)?;
    let (ir, documents) = documents::split(text)?;
    let summary = ir.map(|ir| IrSummary::new(ir.text));
    let mut reader = Reader {
        options,
        ir: summary.as_ref(),
        subtargets: FxHashMap::default(),
    };
    let (mut functions, mut names) = (Vec::new(), FxHashSet::default());
    let mut registers = 0;
    for document in &documents {
        let Some(function) = reader.function(document)? else {
            continue;
        };
        // A short text can name a register with a high number, which costs memory for all below it.
        registers += function.vregs.len();
        if registers > text.len() + operand::FIRST_NAMED as usize {
            let message = "the virtual registers of this file have far higher numbers than it needs; renumber them from 0";
            return Err(ParseError::new(document.first_line(), 1, message).over_limit());
        }
        if !names.insert(function.name.clone()) {
            let message = format!("the function {} is defined twice", quoted(&function.name));
            return Err(ParseError::new(document.first_line(), 1, message));
        }
        functions.push(function);
    }
    Ok((ir.map(|ir| ir.text), functions))
}

struct Reader<'a> {
    options: &'a ParseOptions,
    ir: Option<&'a IrSummary<'a>>,
    /// By `target-cpu` and `target-features`.
    subtargets: FxHashMap<(Option<String>, Option<String>), Subtarget>,
}

impl Reader<'_> {
    fn subtarget(&mut self, key: (Option<String>, Option<String>), line: u32) -> Result<Subtarget> {
        if let Some(subtarget) = self.subtargets.get(&key) {
            return Ok(*subtarget);
        }
        let options = self.options;
        let triple = options
            .triple
            .as_deref()
            .or(self.ir.and_then(|ir| ir.triple));
        let cpu = options
            .cpu
            .as_deref()
            .or(key.0.as_deref())
            .or(options.default_cpu.as_deref());
        let subtarget = Subtarget::new(
            triple.unwrap_or(""),
            cpu.unwrap_or(""),
            key.1.as_deref().unwrap_or(""),
        )
        .map_err(|error| ParseError::new(line, 1, error.to_string()))?
        .with_attrs(options.attrs.as_deref().unwrap_or(""));
        self.subtargets.insert(key, subtarget);
        Ok(subtarget)
    }

    fn function(&mut self, document: &Document<'_>) -> Result<Option<Function>> {
        let Some(root) = yaml::load(&document.header, &document.lines)? else {
            return Ok(None);
        };
        let name = root.entries()?.iter().find(|(key, _)| key == "name");
        let name = &name
            .ok_or_else(|| root.error("the function has no 'name'"))?
            .1;
        let (calling_conv, mut attributes) = match self.ir {
            None => (CallingConv::C, Default::default()),
            Some(ir) => ir
                .function(name.text()?)
                .ok_or_else(|| name.error("the embedded IR has no function of this name"))?,
        };
        let key = (
            attributes.remove("target-cpu"),
            attributes.remove("target-features"),
        );
        let mut function = Function::new(name.text()?, self.subtarget(key, name.line)?);
        function.calling_conv = calling_conv;
        function.attributes = attributes;
        function.tracks_reg_liveness = false;
        for &(reg, class) in &document.registers {
            header::vreg_entry(&mut function, reg).class = Some(class);
        }
        let inline_body = header::read(&root, &mut function)?;
        if let Some(text) = document.body.or(inline_body) {
            body::read(text, &mut function)?;
        }
        dialect::upgrade(&mut function, self.options.release);
        Ok(Some(function))
    }
}
