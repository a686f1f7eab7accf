//! Reads the target triple of LLVM bitcode.
//!
//! llc compiles a module that names no triple for the host, and any other for its own target. Both
//! must be known before it runs. The triple is among the module's first records, none of which has
//! an abbreviation, so little of the format is needed.

const MAGIC: &[u8] = b"BC\xc0\xde";

/// Starts a header whose third word is the offset of the bitcode.
const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";

const ENTER_BLOCK: u64 = 1;
const PLAIN_RECORD: u64 = 3;
const MODULE_BLOCK: u64 = 8;
const TRIPLE_RECORD: u64 = 2;

pub(super) fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(WRAPPER_MAGIC)
}

/// `None` also for damaged bitcode, of which llc will complain.
pub(super) fn triple(mut bytes: &[u8]) -> Option<String> {
    if bytes.starts_with(WRAPPER_MAGIC) {
        let offset = u32::from_le_bytes(*bytes.get(8..)?.first_chunk()?);
        bytes = bytes.get(offset as usize..)?;
    }
    let mut bits = Bits {
        bytes: bytes.strip_prefix(MAGIC)?,
        position: 0,
    };
    let mut width = 2;
    loop {
        match bits.fixed(width)? {
            ENTER_BLOCK => {
                let (block, inner_width) = (bits.variable(8)?, bits.variable(4)?);
                bits.position = bits.position.next_multiple_of(32);
                let words = bits.fixed(32)?;
                if block == MODULE_BLOCK {
                    width = inner_width.min(32);
                } else {
                    bits.position += 32 * words;
                }
            }
            PLAIN_RECORD => {
                let (code, count) = (bits.variable(6)?, bits.variable(6)?);
                let fields = (0..count).map(|_| Some(bits.variable(6)? as u8));
                let fields = fields.collect::<Option<_>>()?;
                if code == TRIPLE_RECORD {
                    return String::from_utf8(fields).ok();
                }
            }
            _ => return None,
        }
    }
}

struct Bits<'a> {
    bytes: &'a [u8],
    position: u64,
}

impl Bits<'_> {
    fn fixed(&mut self, width: u64) -> Option<u64> {
        let start = self.position;
        self.position += width;
        (start..self.position).rev().try_fold(0, |value, bit| {
            let byte = self.bytes.get(usize::try_from(bit / 8).ok()?)?;
            Some(value << 1 | u64::from(byte >> (bit % 8) & 1))
        })
    }

    /// A number in chunks, whose top bits say whether another follows.
    fn variable(&mut self, width: u64) -> Option<u64> {
        let (mut value, more) = (0, 1 << (width - 1));
        for shift in (0..64).step_by(width as usize - 1) {
            let chunk = self.fixed(width)?;
            value |= (chunk & !more) << shift;
            if chunk & more == 0 {
                return Some(value);
            }
        }
        None
    }
}
