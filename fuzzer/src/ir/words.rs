//! Splits a line of LLVM IR into words, and finds the names in it.

use std::ops::Range;

/// The words of `text`. Whatever stands in brackets or quotes belongs to one word, and a comma is a word by itself.
pub(super) fn words(text: &str) -> Vec<Range<usize>> {
    let (mut words, mut start) = (Vec::new(), None);
    let (mut depth, mut is_quoted) = (0usize, false);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            b'(' | b'[' | b'{' | b'<' => depth += 1,
            b')' | b']' | b'}' | b'>' => depth = depth.saturating_sub(1),
            b' ' | b'\t' | b'\n' | b',' if depth == 0 => {
                words.extend(start.take().map(|start| start..at));
                words.extend((byte == b',').then_some(at..at + 1));
                continue;
            }
            _ => {}
        }
        start.get_or_insert(at);
    }
    words.extend(start.map(|start| start..text.len()));
    words
}

/// The parts of `text` between its outermost commas.
pub(super) fn pieces(text: &str) -> Vec<&str> {
    let words = words(text);
    let pieces = words.split(|word| &text[word.clone()] == ",");
    pieces
        .filter_map(|piece| Some(&text[piece.first()?.start..piece.last()?.end]))
        .collect()
}

/// What stands between the first parenthesis outside quotes and the last one, in a word that ends with that.
pub(super) fn parenthesized(text: &str, word: Range<usize>) -> Option<Range<usize>> {
    let mut is_quoted = false;
    let open = text[word.clone()].bytes().position(|byte| {
        is_quoted ^= byte == b'"';
        byte == b'(' && !is_quoted
    })?;
    text[word.clone()]
        .ends_with(')')
        .then(|| word.start + open + 1..word.end - 1)
}

/// The line up to its comment.
pub(super) fn without_comment(line: &str) -> &str {
    let mut is_quoted = false;
    let end = line.bytes().position(|byte| {
        is_quoted ^= byte == b'"';
        byte == b';' && !is_quoted
    });
    line[..end.unwrap_or(line.len())].trim()
}

/// Every name that starts with `%`, `@`, `#` or `!`, with that sign.
pub(super) fn names(text: &str) -> impl Iterator<Item = Range<usize>> {
    let (bytes, mut at) = (text.as_bytes(), 0);
    let run = move |from: usize, goes_on: fn(&u8) -> bool| {
        from + bytes[from..]
            .iter()
            .take_while(|byte| goes_on(byte))
            .count()
    };
    let after_quote = move |open: usize| (run(open + 1, |&byte| byte != b'"') + 1).min(bytes.len());
    std::iter::from_fn(move || {
        loop {
            let start = at;
            at = match bytes.get(at)? {
                b'"' => after_quote(at),
                b'%' | b'@' if bytes.get(at + 1) == Some(&b'"') => after_quote(at + 1),
                b'%' | b'@' | b'#' | b'!' => run(at + 1, |byte| {
                    byte.is_ascii_alphanumeric() || b"-$._".contains(byte)
                }),
                _ => at + 1,
            };
            if bytes[start] != b'"' && at > start + 1 {
                return Some(start..at);
            }
        }
    })
}

/// `text` with each name replaced that `rename` has another text for, or `None` if there is none.
pub(super) fn renamed(text: &str, rename: &dyn Fn(&str) -> Option<String>) -> Option<String> {
    let (mut result, mut done) = (String::new(), 0);
    for name in names(text) {
        if let Some(other) = rename(&text[name.clone()]) {
            result.extend([&text[done..name.start], &other]);
            done = name.end;
        }
    }
    (done > 0).then(|| result + &text[done..])
}

/// The number in `key(N)`, if `text` has that.
pub(super) fn argument_of(text: &str, key: &str) -> Option<u64> {
    let (_, rest) = text.split_once(&format!("{key}("))?;
    rest.split_once(')')?.0.parse().ok()
}
