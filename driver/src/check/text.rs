//! Text as editors and shells save it.

const BYTE_ORDER_MARK: char = '\u{feff}';

/// The text with `\n` for every line end and no byte order mark. Bytes that are no text become U+FFFD.
pub(super) fn decode(bytes: Vec<u8>) -> String {
    // PowerShell's `>` writes UTF-16. Without a mark it shows in the zero bytes of ASCII letters.
    let mut text = match bytes[..] {
        [0xff, 0xfe, ..] | [1..0x80, 0, 1..0x80, 0, ..] => utf16(&bytes, u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..0x80, 0, 1..0x80, ..] => utf16(&bytes, u16::from_be_bytes),
        _ => String::from_utf8(bytes)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()),
    };
    if memchr::memchr(b'\r', text.as_bytes()).is_some() {
        // CRLF that was converted once more is still one line end.
        let ends = ["\r\r\n", "\r\n", "\r"];
        text = ends.iter().fold(text, |text, end| text.replace(end, "\n"));
    }
    // Files that were joined have a mark where each begins.
    if !text.is_ascii() && text.contains(BYTE_ORDER_MARK) {
        let lines = text.split_inclusive('\n');
        text = lines
            .map(|line| line.trim_start_matches(BYTE_ORDER_MARK))
            .collect();
    }
    text
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> String {
    let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(unit).collect();
    String::from_utf16_lossy(&units)
}

#[cfg(test)]
mod tests {
    use super::decode;

    #[test]
    fn every_encoding_and_line_end_gives_one_text() {
        let plain = "# größe\n\nname: f\n";
        for end in ["\n", "\r\n", "\r", "\r\r\n"] {
            for mark in ["", "\u{feff}"] {
                let text = mark.to_owned() + &plain.replace('\n', end);
                let little = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
                let big = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
                for bytes in [little, big, text.into_bytes()] {
                    assert_eq!(decode(bytes), plain, "{end:?} {mark:?}");
                }
            }
        }
    }
}
