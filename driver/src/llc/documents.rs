//! A MIR file as YAML documents, found by their markers alone.
//!
//! The driver must handle text that our parser rejects, and must hand llc the user's own text.

use std::ops::Range;

/// The document of one machine function.
#[derive(Clone, Debug)]
pub(crate) struct Document {
    pub(crate) name: String,
    /// Line numbers, from 1.
    pub(crate) lines: Range<usize>,
    bytes: Range<usize>,
}

#[derive(Debug)]
pub(crate) struct Documents<'a> {
    text: &'a str,
    pub(crate) functions: Vec<Document>,
}

impl<'a> Documents<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        let mut functions: Vec<Document> = Vec::new();
        let (mut start, mut offset, mut open, mut in_ir) = ((0, 1), 0, false, false);
        let mut indent = None;
        for (line, number) in text.split_inclusive('\n').zip(1..) {
            let end = offset + line.len();
            let content = line.trim_start_matches(' ');
            if line.starts_with("---") {
                (start, open, indent) = ((offset, number), false, None);
                in_ir = line.chars().take_while(|&c| c != '#').any(|c| c == '|');
            } else if !open && !in_ir && !content.trim().is_empty() && !content.starts_with('#') {
                let depth = line.len() - content.len();
                if *indent.get_or_insert(depth) == depth
                    && let Some(name) = name_at(&text[offset..])
                {
                    open = true;
                    functions.push(Document {
                        name,
                        lines: start.1..number,
                        bytes: start.0..end,
                    });
                }
            }
            if let Some(document) = functions.last_mut().filter(|_| open) {
                (document.lines.end, document.bytes.end) = (number + 1, end);
            }
            // After an end marker, the next document needs no start marker.
            if line.starts_with("...") {
                (start, open, in_ir, indent) = ((end, number + 1), false, false, None);
            }
            offset = end;
        }
        Self { text, functions }
    }

    /// The index of the function whose document holds a line.
    pub(crate) fn at_line(&self, line: usize) -> Option<usize> {
        self.functions
            .iter()
            .position(|document| document.lines.contains(&line))
    }

    /// Whether there is IR that defines functions, or one function may name another.
    pub(crate) fn has_globals(&self) -> bool {
        self.text.contains('@')
    }

    /// The text without the functions that are not in `kept`, which must be sorted.
    ///
    /// Among globals each leaves a stub, because llc would run the pass on an empty function for an IR
    /// definition without a document. Lines keep their numbers unless a document has under three.
    pub(crate) fn keeping(&self, kept: &[usize]) -> String {
        let (mut text, mut copied) = (String::with_capacity(self.text.len()), 0);
        let needs_stubs = self.has_globals();
        for (index, document) in self.functions.iter().enumerate() {
            if kept.binary_search(&index).is_err() {
                text += &self.text[copied..document.bytes.start];
                copied = document.bytes.end;
                if !needs_stubs {
                    text += &"\n".repeat(document.lines.len());
                    continue;
                }
                // A string of JSON is one of YAML too.
                text += &format!("---\nname: {}", serde_json::Value::from(&*document.name));
                text += "\ntracksRegLiveness: true\nbody: \"bb.0:\\n  S_ENDPGM 0\"\n";
                text += &"\n".repeat(document.lines.len().saturating_sub(4));
            }
        }
        text + &self.text[copied..]
    }

    /// The text of one function after what precedes all functions, with every line at its number.
    pub(crate) fn alone(&self, index: usize) -> String {
        let (first, document) = (&self.functions[0], &self.functions[index]);
        let gap = "\n".repeat(document.lines.start - first.lines.start);
        [
            &self.text[..first.bytes.start],
            &gap,
            &self.text[document.bytes.clone()],
        ]
        .concat()
    }
}

/// The value of `name`, if `text` starts with that key.
fn name_at(text: &str) -> Option<String> {
    let mut lines = text.lines();
    let (key, value) = lines.next()?.split_once(':')?;
    if key.trim().trim_matches(['\'', '"']) != "name" {
        return None;
    }
    // The value may stand on a later line.
    let mut values = [value].into_iter().chain(lines).map(str::trim);
    let value = values.find(|value| !value.is_empty() && !value.starts_with('#'));
    Some(scalar(value.unwrap_or_default()))
}

/// The value of a one-line YAML scalar.
fn scalar(text: &str) -> String {
    use saphyr::{LoadableYamlNode, Yaml};
    if !text.starts_with(['\'', '"']) {
        let before_comment = text.split(" #").flat_map(|text| text.split("\t#")).next();
        return before_comment.unwrap_or(text).trim_end().to_owned();
    }
    let documents = Yaml::load_from_str(text).unwrap_or_default();
    documents
        .first()
        .and_then(Yaml::as_str)
        .unwrap_or(text)
        .to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "--- |\n  name: no\n...\n---\nname: f # one\nstack:\n  - name: x\nbody: |\n  bb.0:\n...\n\
                        ---\nalignment: 1\nname: 'g''s'\nbody: |\n  bb.0:";

    #[test]
    fn finds_functions_and_their_lines() {
        let documents = Documents::new(TEXT);
        let found: Vec<_> = documents
            .functions
            .iter()
            .map(|d| (&*d.name, d.lines.clone()))
            .collect();
        assert_eq!(found, [("f", 4..11), ("g's", 11..16)]);
        assert_eq!(
            (documents.at_line(2), documents.at_line(11)),
            (None, Some(1))
        );
    }

    #[test]
    fn a_document_may_lack_its_start_marker() {
        let documents = Documents::new("--- |\n  ir\n...\nname: f\n...\nname: g\n");
        let lines: Vec<_> = documents
            .functions
            .iter()
            .map(|d| d.lines.clone())
            .collect();
        assert_eq!(lines, [4..6, 6..7]);
    }

    #[test]
    fn a_name_may_be_written_in_any_of_yamls_common_ways() {
        for entry in [
            "name : f",
            "\"name\": \"\\x66\"",
            "name:\tf\t# g",
            "name: # g\n\n  f",
        ] {
            let text = format!("--- # a | b\n{entry}\nalignment: 1\n");
            let names: Vec<_> = Documents::new(&text)
                .functions
                .into_iter()
                .map(|d| d.name)
                .collect();
            assert_eq!(names, ["f"], "{entry}");
        }
    }

    #[test]
    fn leaving_a_function_out_moves_no_line() {
        let documents = Documents::new(TEXT);
        for text in [documents.keeping(&[1]), documents.alone(1)] {
            assert!(!text.contains("stack:"));
            assert_eq!(text.lines().nth(12), Some("name: 'g''s'"));
        }
    }
}
