//! What MIR needs from its embedded IR: the triple, and each function's calling convention and attributes.
//!
//! Function bodies are skipped unread.

use std::borrow::Cow;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::documents::first_line;
use crate::CallingConv;

pub(crate) struct IrSummary<'a> {
    pub(super) triple: Option<&'a str>,
    /// For each function, the text before its name and the text after it.
    functions: FxHashMap<Cow<'a, str>, (&'a str, &'a str)>,
    /// The text of each attribute group, by its `#N`.
    groups: FxHashMap<&'a str, &'a str>,
}

/// Undoes the quotes and `\XX` escapes of an IR name or string.
pub(crate) fn unquote(text: &str) -> Cow<'_, str> {
    let text = text
        .strip_prefix('"')
        .map_or(text, |rest| rest.strip_suffix('"').unwrap_or(rest));
    if !text.contains('\\') {
        return text.into();
    }
    let (mut bytes, mut at) = (Vec::new(), 0);
    while let Some(&byte) = text.as_bytes().get(at) {
        let escaped = text
            .get(at + 1..at + 3)
            .and_then(|hex| u8::from_str_radix(hex, 16).ok());
        let (byte, length) = match escaped {
            Some(escaped) if byte == b'\\' => (escaped, 3),
            _ if text.as_bytes()[at..].starts_with(b"\\\\") => (byte, 2),
            _ => (byte, 1),
        };
        bytes.push(byte);
        at += length;
    }
    String::from_utf8_lossy(&bytes).into_owned().into()
}

/// Splits off a name, quoted or not.
pub(crate) fn split_name(text: &str) -> (&str, &str) {
    let is_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.$-".contains(byte);
    text.split_at(match text.strip_prefix('"') {
        Some(rest) => rest.find('"').map_or(text.len(), |end| end + 2),
        None => text.bytes().take_while(is_name).count(),
    })
}

/// The text from the next token on.
fn skip_space(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        let end = match text.as_bytes() {
            [b';', ..] => "\n",
            [b'/', b'*', ..] => "*/",
            _ => return text,
        };
        text = text.split_once(end).map_or("", |(_, rest)| rest);
    }
}

/// Splits off the next word, which may hold spaces inside quotes, and spaces and comments inside parentheses.
fn split_word(text: &str) -> (&str, &str) {
    let text = skip_space(text);
    let (mut depth, mut in_string, mut in_comment) = (0usize, false, false);
    let ends = |byte: u8| {
        in_comment = (in_comment || (byte == b';' && depth > 0 && !in_string)) && byte != b'\n';
        in_string ^= byte == b'"' && !in_comment;
        match byte {
            _ if in_string || in_comment => {}
            b'(' => depth += 1,
            b')' if depth == 1 => return true,
            b')' => depth = depth.saturating_sub(1),
            _ => return depth == 0 && (byte.is_ascii_whitespace() || b"{};".contains(&byte)),
        }
        false
    };
    let end = text.bytes().position(ends).unwrap_or(text.len());
    text.split_at(end + usize::from(text[end..].starts_with(')')))
}

/// What follows `keyword`, if the text starts with it.
fn after_keyword<'a>(text: &'a str, keyword: &str) -> Option<&'a str> {
    let rest = text.strip_prefix(keyword)?;
    rest.starts_with(char::is_whitespace)
        .then(|| rest.trim_start())
}

/// Splits at a character in the first two lines.
fn split_nearby(text: &str, at: char) -> Option<(&str, &str)> {
    let near: usize = text.split_inclusive('\n').take(2).map(str::len).sum();
    text[..near]
        .find(at)
        .map(|end| (&text[..end], &text[end + 1..]))
}

impl<'a> IrSummary<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        let mut summary = Self {
            triple: None,
            functions: FxHashMap::default(),
            groups: FxHashMap::default(),
        };
        let mut offset = 0;
        while let Some(line) = first_line(&text[offset..]) {
            let statement = line.trim_ascii_start();
            // A header may run over several lines, so each entry keeps the rest of the text.
            let onward = &text[offset + line.len() - statement.len()..];
            offset += line.len();
            let is_definition = after_keyword(statement, "define").is_some();
            if is_definition || after_keyword(statement, "declare").is_some() {
                if let Some((before, rest)) = split_nearby(onward, '@') {
                    let (name, after) = split_name(rest);
                    let after = if is_definition {
                        after
                    } else {
                        after.lines().next().unwrap_or("")
                    };
                    summary.functions.insert(unquote(name), (before, after));
                }
            } else if let Some(group) = after_keyword(onward, "attributes") {
                if let Some((before, after)) = split_nearby(group, '{') {
                    let number = before.trim_end_matches(|c: char| !c.is_ascii_digit());
                    summary.groups.insert(number, after);
                }
            } else if after_keyword(statement, "target")
                .is_some_and(|rest| rest.starts_with("triple"))
            {
                summary.triple = statement.split('"').nth(1);
            }
        }
        summary
    }

    pub(crate) fn has_function(&self, name: &str) -> bool {
        self.functions.contains_key(name)
    }

    pub(super) fn function(&self, name: &str) -> Option<(CallingConv, BTreeMap<String, String>)> {
        let &(before, after) = self.functions.get(name)?;
        let before = before.replace("cc ", "cc\0");
        let convention = before.split_whitespace().find_map(|word| {
            CallingConv::from_keyword(&word.replace('\0', ""))
                .or_else(|| CallingConv::from_keyword(word.split('\0').next()?))
        });
        let mut attributes = BTreeMap::new();
        let (_parameters, rest) = split_word(after);
        for word in words(rest) {
            match self.groups.get(word) {
                Some(group) => attributes.extend(words(group).filter_map(attribute)),
                None => attributes.extend(attribute(word)),
            }
        }
        Some((convention.unwrap_or(CallingConv::C), attributes))
    }
}

/// The words up to the next brace.
fn words(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let word;
        (word, text) = split_word(text);
        (!word.is_empty()).then_some(word)
    })
}

/// The attributes without quotes that affect frames and spills. The others are dropped.
pub(crate) const WORD_ATTRIBUTES: [&str; 8] = [
    "minsize",
    "naked",
    "norecurse",
    "noreturn",
    "nounwind",
    "optsize",
    "strictfp",
    "uwtable",
];

fn attribute(word: &str) -> Option<(String, String)> {
    if word.starts_with('"') {
        let (key, rest) = split_name(word);
        return Some((
            unquote(key).into_owned(),
            unquote(rest.trim_start_matches('=')).into_owned(),
        ));
    }
    if let Some(alignment) = word.strip_prefix("alignstack") {
        return Some((
            "alignstack".to_owned(),
            alignment.trim_matches(['=', '(', ')']).to_owned(),
        ));
    }
    WORD_ATTRIBUTES
        .contains(&word)
        .then(|| (word.to_owned(), String::new()))
}

/// The IR with every `target-cpu` replaced, so that llc compiles it for the processor that the model has.
pub(super) fn with_cpu(text: &str, cpu: &str) -> String {
    const KEY: &str = "\"target-cpu\"=\"";
    let mut pieces = text.split(KEY);
    let mut result = pieces.next().unwrap_or("").to_owned();
    for piece in pieces {
        result.extend([KEY, cpu, &piece[piece.find('"').unwrap_or(0)..]]);
    }
    result
}
