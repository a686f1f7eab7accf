//! Finds and reads input files.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use memchr::{memchr_iter, memmem};

use super::{Error, bitcode, text};
use crate::llc::Documents;

/// The largest input, in bytes. The MIR of a 20,000-instruction function takes about 3 MB.
const MAX_INPUT_BYTES: u64 = 256 << 20;

/// The most lines in one function's document, which bounds its instructions, blocks and registers.
const MAX_FUNCTION_LINES: usize = 500_000;

/// The name under which standard input is reported.
const STDIN: &str = "<stdin>";

const EXTENSIONS: [&str; 3] = ["mir", "ll", "bc"];

const SOURCE_EXTENSIONS: [&str; 6] = ["hip", "cl", "cu", "c", "cpp", "py"];

#[derive(Clone, Debug)]
pub(super) enum Content {
    Mir(String),
    Ir(String),
    Bitcode(Vec<u8>),
}

/// The contents of one file.
#[derive(Clone, Debug)]
pub struct Input {
    name: String,
    pub(super) content: Content,
}

impl Input {
    /// Reads a file, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let is_stdin = path == Path::new("-");
        let name = display_name(path);
        let bytes = if is_stdin {
            read_limited(io::stdin(), 0)
        } else {
            read_file(path)
        };
        match bytes {
            Ok(bytes) => Self::new(name, bytes),
            Err(source) => Err(Error::Read { file: name, source }),
        }
    }

    /// An input from memory. The extension of `name` gives its language, or else the bytes do.
    pub fn new(name: String, bytes: Vec<u8>) -> Result<Self, Error> {
        if bitcode::is_bitcode(&bytes) {
            return Ok(Self {
                name,
                content: Content::Bitcode(bytes),
            });
        }
        let text = text::decode(bytes);
        if memchr_iter(b'\n', text.as_bytes()).count() >= MAX_FUNCTION_LINES
            && let Some(long) = Documents::new(&text)
                .functions
                .iter()
                .find(|f| f.lines.len() > MAX_FUNCTION_LINES)
        {
            let why = format!(
                "the function at line {} is over the limit of {MAX_FUNCTION_LINES} lines",
                long.lines.start
            );
            return Err(Error::Read {
                file: name,
                source: io::Error::other(why),
            });
        }
        let extension = extension(Path::new(&name));
        let extension = extension.as_deref();
        if extension.is_some_and(|extension| SOURCE_EXTENSIONS.contains(&extension)) {
            return Err(Error::NotMir(format!(
                "{name} is source code; give its LLVM IR, as from `clang -S -emit-llvm`"
            )));
        }
        let has_line = |start: &str| text.lines().any(|line| line.starts_with(start));
        let is_mir = has_line("name:") || has_line("---");
        let is_ir = match extension {
            Some("mir") => !is_mir && has_line("define "),
            Some("ll") => true,
            _ => {
                !is_mir
                    && text
                        .lines()
                        .any(|line| line.trim_start().starts_with("define "))
            }
        };
        Ok(Self {
            name,
            content: if is_ir {
                Content::Ir(text)
            } else {
                Content::Mir(text)
            },
        })
    }

    /// The path as the user gave it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The text, if this is MIR.
    pub fn mir(&self) -> Result<&str, Error> {
        match &self.content {
            Content::Mir(text) => Ok(text),
            _ => Err(Error::NeedsLlc {
                file: self.name.clone(),
            }),
        }
    }

    /// The text, if this is LLVM IR and no bitcode.
    pub fn ir(&self) -> Option<&str> {
        match &self.content {
            Content::Ir(text) => Some(text),
            _ => None,
        }
    }

    /// The text, which is empty for bitcode.
    pub(super) fn text(&self) -> &str {
        match &self.content {
            Content::Mir(text) | Content::Ir(text) => text,
            Content::Bitcode(_) => "",
        }
    }

    /// The names of the functions, as far as the text shows them without being parsed.
    pub(super) fn function_names(&self) -> Vec<String> {
        if let Content::Mir(text) = &self.content {
            let documents = Documents::new(text).functions.into_iter();
            return documents.map(|document| document.name).collect();
        }
        let name = |line: &str| {
            let (_, rest) = line.trim_start().strip_prefix("define ")?.split_once('@')?;
            Some(rest.split_once('(')?.0.trim_matches('"').to_owned())
        };
        self.text().lines().filter_map(name).collect()
    }

    /// The triple that the LLVM IR names.
    pub(super) fn triple(&self) -> Option<String> {
        match &self.content {
            Content::Bitcode(bytes) => bitcode::triple(bytes),
            _ => self.ir_string("target triple = "),
        }
    }

    /// The first `target-cpu` in the text.
    pub(super) fn cpu(&self) -> Option<String> {
        self.ir_string("\"target-cpu\"=")
    }

    /// The first `target-features` in the text.
    pub(super) fn features(&self) -> Option<String> {
        self.ir_string("\"target-features\"=")
    }

    /// The first string in quotes that follows `key`.
    fn ir_string(&self, key: &str) -> Option<String> {
        let text = self.text();
        let rest = &text[memmem::find(text.as_bytes(), key.as_bytes())? + key.len()..];
        let (value, _) = rest.strip_prefix('"')?.split_once('"')?;
        Some(value.to_owned()).filter(|value| !value.is_empty())
    }

    /// The bytes that llc should get.
    pub(super) fn bytes(&self) -> &[u8] {
        match &self.content {
            Content::Mir(text) | Content::Ir(text) => text.as_bytes(),
            Content::Bitcode(bytes) => bytes,
        }
    }
}

/// The path as reports show it.
pub(super) fn display_name(path: &Path) -> String {
    if path == Path::new("-") {
        STDIN.to_owned()
    } else {
        path.display().to_string()
    }
}

/// `paths` with each folder replaced by the `.mir`, `.ll` and `.bc` files below it, sorted by name.
pub fn find_inputs(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Error> {
    let mut files = Vec::new();
    for path in paths {
        if path.is_dir() {
            walk(path, &mut files, &mut HashSet::new()).map_err(|source| Error::Read {
                file: path.display().to_string(),
                source,
            })?;
        } else {
            files.push(path.clone());
        }
    }
    Ok(files)
}

fn extension(path: &Path) -> Option<String> {
    Some(path.extension()?.to_str()?.to_ascii_lowercase())
}

/// `visited` keeps a link to a folder above from looping.
fn walk(folder: &Path, files: &mut Vec<PathBuf>, visited: &mut HashSet<PathBuf>) -> io::Result<()> {
    if !visited.insert(folder.canonicalize()?) {
        return Ok(());
    }
    let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries
        .iter()
        .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
    {
        let path = entry.path();
        if path.is_dir() {
            walk(&path, files, visited)?;
        } else if path.is_file()
            && extension(&path).is_some_and(|found| EXTENSIONS.contains(&&*found))
        {
            files.push(path);
        }
    }
    Ok(())
}

/// Reads a file of text in any of the encodings that an input may have, and under the same limit.
pub fn read_text(path: &Path) -> Result<String, Error> {
    read_file(path)
        .map(text::decode)
        .map_err(|source| Error::Read {
            file: path.display().to_string(),
            source,
        })
}

fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    match file.metadata()?.len() {
        size @ ..=MAX_INPUT_BYTES => read_limited(file, size as usize),
        _ => Err(too_large()),
    }
}

fn read_limited(reader: impl Read, expected: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(expected);
    reader.take(MAX_INPUT_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_INPUT_BYTES {
        Err(too_large())
    } else {
        Ok(bytes)
    }
}

fn too_large() -> io::Error {
    let limit = MAX_INPUT_BYTES >> 20;
    io::Error::other(format!(
        "it is over the limit of {limit} MiB; llvm-extract splits a module"
    ))
}
