//! A position in a function's body, with the lexical rules of MIR.

use super::documents::Excerpt;
use super::{ParseError, Result, quoted};

const fn byte_set(extra: &[u8]) -> [bool; 256] {
    let (mut set, mut byte) = ([false; 256], 0);
    while byte < 128 {
        set[byte] = (byte as u8).is_ascii_alphanumeric();
        byte += 1;
    }
    byte = 0;
    while byte < extra.len() {
        set[extra[byte] as usize] = true;
        byte += 1;
    }
    set
}

/// The bytes of keywords, opcodes and names.
static WORD: [bool; 256] = byte_set(b"_-.$");
/// The bytes of a register's name, which a `.` ends.
static REGISTER: [bool; 256] = byte_set(b"_-$");

/// Bytes that never end or nest anything in [`Cursor::balanced`].
static PLAIN: [bool; 256] = byte_set(b" _-.$%!+");

pub(super) struct Cursor<'a> {
    source: Excerpt<'a>,
    pub(super) at: usize,
    pub(super) line: u32,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(source: Excerpt<'a>) -> Self {
        Self {
            source,
            at: 0,
            line: source.line,
        }
    }

    /// An error at an earlier position.
    pub(super) fn error_at(&self, at: usize, message: impl Into<String>) -> ParseError {
        let before = &self.source.text[..at];
        let column = before
            .rsplit('\n')
            .next()
            .map_or(0, |line| line.chars().count()) as u32;
        ParseError::new(
            self.source.line + before.matches('\n').count() as u32,
            self.source.indent + column + 1,
            message,
        )
    }

    pub(super) fn expected(&self, what: &str) -> ParseError {
        let found = match self
            .rest()
            .lines()
            .next()
            .and_then(|line| line.split_whitespace().next())
        {
            Some(word) => quoted(word),
            None => "the end of the line".to_owned(),
        };
        self.error_at(self.at, format!("expected {what}, found {found}"))
    }

    pub(super) fn rest(&self) -> &'a str {
        &self.source.text[self.at..]
    }

    pub(super) fn since(&self, start: usize) -> &'a str {
        &self.source.text[start..self.at]
    }

    pub(super) fn is_done(&self) -> bool {
        self.at == self.source.text.len()
    }

    /// The next byte; the end of the text reads as a line break.
    #[inline]
    pub(super) fn peek(&self) -> u8 {
        self.source
            .text
            .as_bytes()
            .get(self.at)
            .copied()
            .unwrap_or(b'\n')
    }

    #[inline]
    pub(super) fn looks_at(&self, text: &str) -> bool {
        // The first byte settles nearly every call.
        let bytes = &self.source.text.as_bytes()[self.at..];
        bytes.first() == text.as_bytes().first()
            && (text.len() == 1 || bytes.starts_with(text.as_bytes()))
    }

    /// Takes `text` if it is next.
    #[inline]
    pub(super) fn take(&mut self, text: &str) -> bool {
        let found = self.looks_at(text);
        self.at += if found { text.len() } else { 0 };
        found
    }

    /// Takes `text` if it is next, with the space before and after it.
    #[inline]
    pub(super) fn eat(&mut self, text: &str) -> bool {
        self.skip_space();
        let found = self.take(text);
        if found {
            self.skip_space();
        }
        found
    }

    pub(super) fn require(&mut self, text: &str) -> Result<()> {
        if self.eat(text) {
            Ok(())
        } else {
            Err(self.expected(&format!("'{text}'")))
        }
    }

    /// Skips spaces and comments within the line.
    #[inline]
    pub(super) fn skip_space(&mut self) {
        loop {
            match self.peek() {
                b' ' | b'\t' | b'\r' => self.at += 1,
                b';' | b'/' if self.skip_comment() => {}
                _ => return,
            }
        }
    }

    fn skip_comment(&mut self) -> bool {
        let rest = self.rest();
        let length = if rest.starts_with(';') {
            Some(rest.find('\n').unwrap_or(rest.len()))
        } else {
            rest.strip_prefix("/*")
                .and_then(|inside| inside.find("*/"))
                .map(|end| end + 4)
        };
        let Some(length) = length else { return false };
        self.line += rest[..length].matches('\n').count() as u32;
        self.at += length;
        true
    }

    /// Skips to the next token, on whichever line.
    pub(super) fn skip_lines(&mut self) {
        self.skip_space();
        while self.take("\n") {
            self.line += 1;
            self.skip_space();
        }
    }

    #[inline]
    fn skip(&mut self, set: &[bool; 256]) {
        self.at += self.source.text.as_bytes()[self.at..]
            .iter()
            .take_while(|&&byte| set[usize::from(byte)])
            .count();
    }

    #[inline]
    fn run(&mut self, set: &[bool; 256]) -> &'a str {
        let start = self.at;
        self.skip(set);
        self.since(start)
    }

    pub(super) fn word(&mut self) -> &'a str {
        self.run(&WORD)
    }

    pub(super) fn register_name(&mut self) -> &'a str {
        self.run(&REGISTER)
    }

    /// A word, or a string with its quotes.
    pub(super) fn name(&mut self) -> Result<&'a str> {
        let start = self.at;
        if !self.take("\"") {
            return Ok(self.word());
        }
        self.at += self.rest().find(['"', '\n']).unwrap_or(0);
        if self.take("\"") {
            Ok(self.since(start))
        } else {
            Err(self.error_at(start, "the string is not closed"))
        }
    }

    /// A decimal or `0x` integer that fits 64 bits, signed or not.
    pub(super) fn integer(&mut self) -> Result<i64> {
        let start = self.at;
        let negative = self.take("-");
        let radix = if self.take("0x") { 16 } else { 10 };
        let (first, mut value) = (self.at, Some(0u64));
        while let Some(digit) = char::from(self.peek()).to_digit(radix) {
            value =
                value.and_then(|value| value.checked_mul(radix.into())?.checked_add(digit.into()));
            self.at += 1;
        }
        match value.filter(|&value| !negative || value <= 1 << 63) {
            _ if self.at == first => Err(self.expected("a number")),
            None => Err(self.error_at(start, "the number does not fit 64 bits")),
            Some(value) => Ok(if negative {
                value.wrapping_neg()
            } else {
                value
            } as i64),
        }
    }

    /// Takes text up to the end of the instruction, a `::`, or one of `stops` outside brackets and quotes.
    pub(super) fn balanced(&mut self, stops: &[u8]) -> Result<&'a str> {
        let (start, mut depth, mut quote) = (self.at, 0usize, None);
        loop {
            self.skip(&PLAIN);
            match self.peek() {
                b'\n' if depth > 0 || quote.is_some() => {
                    return Err(self.error_at(start, "a bracket or quote is not closed"));
                }
                b'\n' => break,
                byte if quote.is_some() => quote = quote.filter(|&quote| quote != byte),
                byte @ (b'"' | b'`') => quote = Some(byte),
                b'(' | b'<' => depth += 1,
                b')' | b'>' if depth > 0 => depth -= 1,
                byte if depth == 0
                    && (stops.contains(&byte) || b";{}".contains(&byte) || self.looks_at("::")) =>
                {
                    break;
                }
                _ => {}
            }
            self.at += 1;
        }
        Ok(self.since(start).trim_end())
    }
}
