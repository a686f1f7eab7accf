//! A small YAML tree with positions, built from saphyr's events.

use std::borrow::Cow;
use std::fmt;

use saphyr_parser::{Event, Marker, Parser, ScalarStyle, Span, StrInput};

use super::{ParseError, Result, quoted};
use crate::print::YamlText;

/// MIR nests five deep at most; the limit keeps recursion bounded.
const MAX_DEPTH: usize = 32;

enum Value<'a> {
    Scalar(Cow<'a, str>, ScalarStyle),
    List(Vec<Node<'a>>),
    Map(Vec<(Cow<'a, str>, Node<'a>)>),
}

pub(super) struct Node<'a> {
    value: Value<'a>,
    pub(super) line: u32,
    pub(super) column: u32,
}

impl<'a> Node<'a> {
    pub(super) fn error(&self, message: impl Into<String>) -> ParseError {
        ParseError::new(self.line, self.column, message)
    }

    pub(super) fn expected(&self, what: &str) -> ParseError {
        self.error(format!(
            "expected {what}, found {}",
            quoted(&self.to_string())
        ))
    }

    fn is_null(&self) -> bool {
        matches!(&self.value, Value::Scalar(text, ScalarStyle::Plain) if ["", "~", "null"].contains(&&**text))
    }

    pub(super) fn text(&self) -> Result<&str> {
        match &self.value {
            Value::Scalar(text, _) => Ok(if text == "~" { "" } else { text }),
            _ => Err(self.expected("a single value")),
        }
    }

    /// As in LLVM, a prefix gives the radix, and a leading zero makes a number octal.
    pub(super) fn number<T: TryFrom<i128>>(&self) -> Result<T> {
        const RADIXES: [(&str, u32); 6] = [
            ("0x", 16),
            ("0X", 16),
            ("0b", 2),
            ("0B", 2),
            ("0o", 8),
            ("0", 8),
        ];
        let text = self.text()?;
        let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
        let prefixed = RADIXES.into_iter().find_map(|(prefix, radix)| {
            Some((
                text.strip_prefix(prefix).filter(|rest| !rest.is_empty())?,
                radix,
            ))
        });
        let (digits, radix) = prefixed.unwrap_or((text, 10));
        let magnitude = u64::from_str_radix(digits, radix).ok();
        let value = magnitude.and_then(|value| T::try_from(sign * i128::from(value)).ok());
        value.ok_or_else(|| self.expected("a number in range"))
    }

    pub(super) fn flag(&self) -> Result<bool> {
        match self.text()? {
            "true" | "True" | "TRUE" | "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => {
                Ok(true)
            }
            "false" | "False" | "FALSE" | "n" | "N" | "no" | "No" | "NO" | "off" | "Off"
            | "OFF" => Ok(false),
            _ => Err(self.expected("true or false")),
        }
    }

    pub(super) fn items(&self) -> Result<&[Node<'a>]> {
        match &self.value {
            Value::List(items) => Ok(items),
            _ if self.is_null() => Ok(&[]),
            _ => Err(self.expected("a list")),
        }
    }

    pub(super) fn entries(&self) -> Result<&[(Cow<'a, str>, Node<'a>)]> {
        match &self.value {
            Value::Map(entries) => Ok(entries),
            _ if self.is_null() => Ok(&[]),
            _ => Err(self.expected("'key: value' pairs")),
        }
    }

    pub(super) fn get(&self, key: &str) -> Result<Option<&Node<'a>>> {
        Ok(self
            .entries()?
            .iter()
            .find(|(other, _)| other == key)
            .map(|(_, node)| node))
    }

    pub(super) fn require(&self, key: &str) -> Result<&Node<'a>> {
        self.get(key)?
            .ok_or_else(|| self.error(format!("this entry needs the key '{key}'")))
    }

    /// Whether the node is `''`, `[]`, `{}` or absent.
    pub(super) fn is_empty(&self) -> bool {
        match &self.value {
            Value::Scalar(text, _) => text.is_empty() || self.is_null(),
            Value::List(items) => items.is_empty(),
            Value::Map(entries) => entries.is_empty(),
        }
    }
}

/// Flow syntax.
impl fmt::Display for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.value {
            Value::Scalar(text, _) => YamlText(text).fmt(f),
            Value::List(items) => {
                write!(
                    f,
                    "[ {} ]",
                    items
                        .iter()
                        .map(ToString::to_string)
                        .collect::<Vec<_>>()
                        .join(", ")
                )
            }
            Value::Map(entries) => {
                let entries = entries
                    .iter()
                    .map(|(key, value)| format!("{}: {value}", YamlText(key)));
                write!(f, "{{ {} }}", entries.collect::<Vec<_>>().join(", "))
            }
        }
    }
}

struct Loader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    lines: &'a [u32],
}

impl<'a> Loader<'a> {
    fn place(&self, marker: &Marker) -> (u32, u32) {
        let line = self
            .lines
            .get(marker.line().saturating_sub(1))
            .or(self.lines.last());
        (line.copied().unwrap_or(1), marker.col() as u32 + 1)
    }

    fn next(&mut self) -> Result<(Event<'a>, Span)> {
        let event = self
            .parser
            .next_event()
            .unwrap_or(Ok((Event::StreamEnd, Span::default())));
        event.map_err(|error| {
            let (line, column) = self.place(error.marker());
            ParseError::new(line, column, format!("malformed YAML: {}", error.info()))
        })
    }

    /// The next node, or `None` at the end of the enclosing collection.
    fn node(&mut self, depth: usize) -> Result<Option<Node<'a>>> {
        let (mut event, mut span) = self.next()?;
        while matches!(event, Event::StreamStart | Event::DocumentStart(_)) {
            (event, span) = self.next()?;
        }
        let (line, column) = self.place(&span.start);
        let value = match event {
            _ if depth > MAX_DEPTH => {
                return Err(
                    ParseError::new(line, column, "the YAML is nested too deeply").over_limit(),
                );
            }
            Event::Alias(_) => {
                return Err(ParseError::new(line, column, "MIR has no YAML aliases"));
            }
            Event::Scalar(text, style, ..) => Value::Scalar(text, style),
            Event::SequenceStart(..) => Value::List(
                std::iter::from_fn(|| self.node(depth + 1).transpose()).collect::<Result<_>>()?,
            ),
            Event::MappingStart(..) => Value::Map(self.entries(depth + 1)?),
            _ => return Ok(None),
        };
        Ok(Some(Node {
            value,
            line,
            column,
        }))
    }

    fn entries(&mut self, depth: usize) -> Result<Vec<(Cow<'a, str>, Node<'a>)>> {
        // No map of MIR comes near this, and it keeps the search for repeated keys cheap.
        const MAX_KEYS: usize = 1000;
        let mut entries: Vec<(Cow<'a, str>, Node<'a>)> = Vec::new();
        while let Some(key) = self.node(depth)? {
            let value = self
                .node(depth)?
                .ok_or_else(|| key.error("this key has no value"))?;
            let name = key.text()?;
            if entries.iter().any(|(other, _)| other == name) {
                return Err(key.error(format!(
                    "the key {} is repeated; is a '---' missing?",
                    quoted(name)
                )));
            }
            if entries.len() == MAX_KEYS {
                return Err(key.error("this map has too many keys"));
            }
            // LLVM reads this as if an optional key were left out.
            let is_absent = name != "name"
                && matches!(&value.value, Value::Scalar(text, ScalarStyle::Plain) if text == "<none>");
            if let (Value::Scalar(name, _), false) = (key.value, is_absent) {
                entries.push((name, value));
            }
        }
        Ok(entries)
    }
}

/// Reads one document, whose lines stand at `lines` in the file. An empty one gives `None`.
pub(super) fn load<'a>(text: &'a str, lines: &'a [u32]) -> Result<Option<Node<'a>>> {
    let mut loader = Loader {
        parser: Parser::new_from_str(text),
        lines,
    };
    let root = loader.node(0)?;
    // Anything after the root shows up as an error or as a second document.
    loader.next()?;
    if let Some(extra) = loader.node(0)? {
        return Err(extra.error("unexpected text after the function's last key"));
    }
    Ok(root.filter(|root| !root.is_null()))
}
