//! Stand-ins for the IR of functions that have none, or that have left their module.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::{self, Display, Write};

use crate::parse::ir::{WORD_ATTRIBUTES, split_name, unquote};
use crate::parse::is_memory_operands;
use crate::{CallingConv, Function, Instr, Operand, Release};

/// A string with IR's quotes and escapes.
struct IrString<'a>(&'a str);

impl Display for IrString<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        for byte in self.0.bytes() {
            match byte {
                b' '..=b'~' if byte != b'"' && byte != b'\\' => f.write_char(byte.into())?,
                _ => write!(f, "\\{byte:02X}")?,
            }
        }
        f.write_char('"')
    }
}

fn attribute_group(function: &Function) -> Result<String, fmt::Error> {
    let mut group = String::new();
    for (key, value) in &function.attributes {
        match key.as_str() {
            "alignstack" if value.parse::<u32>().is_ok() => write!(group, "{key}={value} ")?,
            word if WORD_ATTRIBUTES.contains(&word) => write!(group, "{word} ")?,
            _ if value.is_empty() => write!(group, "{} ", IrString(key))?,
            _ => write!(group, "{}={} ", IrString(key), IrString(value))?,
        }
    }
    // A function that was read without a processor stays open to llc's -mcpu.
    if !function.subtarget.cpu().starts_with("generic") {
        write!(group, "\"target-cpu\"=\"{}\" ", function.subtarget.cpu())?;
    }
    match function.subtarget.attrs().as_str() {
        "" => {}
        attrs => write!(group, "\"target-features\"=\"{attrs}\" ")?,
    }
    Ok(group)
}

/// Writes an IR module that defines the functions and declares the globals that they name.
pub(super) fn write(out: &mut String, functions: &[Function]) -> fmt::Result {
    if let Some(first) = functions.first() {
        writeln!(out, "  target triple = \"{}\"", first.subtarget.triple())?;
    }
    let (mut groups, mut globals) = (BTreeMap::new(), BTreeMap::new());
    for function in functions {
        let next = groups.len();
        let group = match attribute_group(function)? {
            attributes if attributes.is_empty() => String::new(),
            attributes => format!(" #{}", groups.entry(attributes).or_insert(next)),
        };
        out.push_str("  define ");
        if function.calling_conv != CallingConv::C {
            write!(out, "{} ", function.calling_conv.keyword())?;
        }
        let is_plain = split_name(&function.name).1.is_empty()
            && function
                .name
                .starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
        let name = if is_plain {
            function.name.clone()
        } else {
            IrString(&function.name).to_string()
        };
        let parameters = if function.calling_conv == CallingConv::GfxWholeWave {
            "i1 %active"
        } else {
            ""
        };
        writeln!(
            out,
            "void @{name}({parameters}){group} {{ entry: unreachable }}"
        )?;
        for operand in function.instrs().flat_map(|(_, instr)| &instr.operands) {
            if let Operand::Symbol(symbol) = operand
                && !symbol.external
            {
                globals.insert(unquote(&symbol.name), &symbol.name);
            }
        }
    }
    for function in functions {
        globals.remove(function.name.as_str());
    }
    for name in globals.values() {
        writeln!(out, "  declare void @{name}()")?;
    }
    groups
        .iter()
        .try_for_each(|(group, number)| writeln!(out, "  attributes #{number} = {{ {group}}}"))
}

/// The keys whose values are metadata or name IR values.
const IR_KEYS: [&str; 8] = [
    "machineMetadataNodes",
    "entry_values",
    "callSites",
    "calledGlobals",
    "debugValueSubstitutions",
    "debug-info-variable",
    "debug-info-expression",
    "debug-info-location",
];

fn is_metadata(operand: &Operand) -> bool {
    matches!(operand, Operand::Other(text) if text.starts_with('!'))
}

fn memory_refers_to_ir(text: &str) -> bool {
    text.contains(['!', '@', '`']) || text.contains("%ir")
}

fn refers_to_ir(instr: &Instr) -> bool {
    instr.memory.as_deref().is_some_and(memory_refers_to_ir)
        || instr
            .trailer
            .as_deref()
            .is_some_and(|text| text.contains('!'))
        || instr.operands.iter().any(is_metadata)
}

/// Whether the IR constant up to the next backquote needs nothing from a module. Older releases spell pointers otherwise.
fn stands_alone(text: &str, release: Release) -> bool {
    text.split('`')
        .next()
        .is_some_and(|constant| !constant.contains(['@', '%', '*']))
        && release.major() >= 17
}

/// The parser takes any text in balanced brackets for memory operands. What cannot be detached cleanly is left out.
fn detach_memory(text: &str, release: Release) -> Option<String> {
    Some(without_ir(text, release)).filter(|detached| {
        is_memory_operands(detached) && without_ir(detached, release) == *detached
    })
}

/// Memory operands without their IR values, metadata and object names.
fn without_ir(mut text: &str, release: Release) -> String {
    let mut result = String::new();
    while let Some(next) = text.chars().next() {
        let value = [" from ", " into ", " on "]
            .iter()
            .find_map(|word| text.strip_prefix(word));
        let value = value.filter(|value| {
            value.starts_with("%ir.")
                || value.starts_with('@')
                || value
                    .strip_prefix('`')
                    .is_some_and(|rest| !stands_alone(rest, release))
                || value.starts_with("call-entry")
        });
        if let Some(dropped) = value.or_else(|| text.strip_prefix(", !")) {
            let (mut quote, mut depth) = (None, 0usize);
            let end = dropped.find(|c| {
                match c {
                    _ if quote.is_some() => quote = quote.filter(|quote| *quote != c),
                    '"' | '`' => quote = Some(c),
                    '(' => depth += 1,
                    ')' if depth > 0 => depth -= 1,
                    _ => return depth == 0 && (c == ',' || c == ')'),
                }
                false
            });
            text = &dropped[end.unwrap_or(dropped.len())..];
        } else if let Some(rest) = text.strip_prefix("%stack.") {
            let (id, rest) = split_name(rest);
            result.extend(["%stack.", id.split('.').next().unwrap_or(id)]);
            text = rest;
        } else {
            result.push(next);
            text = &text[next.len_utf8()..];
        }
    }
    result
}

/// The function without anything that names a part of its IR.
pub(super) fn detach(function: &Function, release: Release) -> Cow<'_, Function> {
    let is_ir_key = |(key, _): &(String, String)| IR_KEYS.contains(&key.as_str());
    let is_attached = function.extra.iter().any(is_ir_key)
        || function
            .frame
            .objects
            .values()
            .any(|object| !object.name.is_empty() || object.extra.iter().any(is_ir_key))
        || function.blocks.iter().any(|block| {
            !["", "entry"].contains(&block.name.as_str())
                || !block.attributes.is_empty()
                || block.instrs.iter().any(refers_to_ir)
        });
    if !is_attached {
        return Cow::Borrowed(function);
    }
    let mut function = function.clone();
    function.extra.retain(|entry| !is_ir_key(entry));
    for object in function.frame.objects.values_mut() {
        object.name.clear();
        object.extra.retain(|entry| !is_ir_key(entry));
    }
    for block in &mut function.blocks {
        if block.name != "entry" {
            block.name.clear();
        }
        block
            .attributes
            .retain(|attribute| !attribute.contains("ir-block"));
        block
            .instrs
            .retain(|instr| !(instr.opcode.is_debug() && refers_to_ir(instr)));
        for instr in &mut block.instrs {
            instr.operands.retain(|operand| !is_metadata(operand));
            instr.trailer.take_if(|text| text.contains('!'));
            instr.memory = instr
                .memory
                .as_deref()
                .and_then(|text| detach_memory(text, release))
                .map(Into::into);
        }
    }
    Cow::Owned(function)
}
