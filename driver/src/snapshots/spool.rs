//! A compiler's output in a file, which is read a piece at a time.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use crate::llc::Failure;

#[derive(Debug)]
pub(crate) struct Spool(pub(crate) File);

impl Spool {
    /// Shows `visit` each line without its line end, and the bytes that it takes with that.
    pub(super) fn scan(&self, mut visit: impl FnMut(&str, Range<u64>)) -> io::Result<()> {
        /// More than the longest line of LLVM's, a whole register mask. A longer one comes in pieces.
        const LONGEST_LINE: u64 = 16 << 20;
        let mut reader = BufReader::with_capacity(1 << 16, &self.0);
        reader.rewind()?;
        let (mut line, mut start) = (Vec::new(), 0);
        loop {
            line.clear();
            let end =
                match io::Read::take(&mut reader, LONGEST_LINE).read_until(b'\n', &mut line)? {
                    0 => return Ok(()),
                    length => start + length as u64,
                };
            match str::from_utf8(line.trim_ascii_end()) {
                Ok(text) => visit(text, start..end),
                Err(_) => visit(&String::from_utf8_lossy(line.trim_ascii_end()), start..end),
            }
            start = end;
        }
    }

    pub(super) fn read(&self, bytes: Range<u64>) -> Result<String, Failure> {
        /// The most that the MIR reader takes.
        const LONGEST_FUNCTION: u64 = 1 << 30;
        let unreadable =
            |why| Failure::Unreadable(format!("cannot read the compiler's output: {why}"));
        if bytes.end - bytes.start > LONGEST_FUNCTION {
            return Err(unreadable("the function takes over 1 GiB".to_owned()));
        }
        let mut text = vec![0; (bytes.end - bytes.start) as usize];
        let read = self.0.read_exact_at(&mut text, bytes.start);
        read.map_err(|error| unreadable(error.to_string()))?;
        Ok(String::from_utf8(text)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
    }
}
