//! A file's bytes as text, and places in that text.

use crate::limits;

/// What is wrong with an app file, where, and what to do about it.
///
/// It shows as `LINE:COLUMN: cause`, with the cure on a second line, ready for a file name in front.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {cause}\n  {cure}")]
#[non_exhaustive]
pub struct FileError {
    /// The line, from 1.
    pub line: usize,
    /// The column, from 1, in characters.
    pub column: usize,
    /// What is wrong.
    pub cause: String,
    /// What to do about the error.
    pub cure: String,
}

impl FileError {
    /// An error at byte `offset` of `text`.
    pub(super) fn at(text: &str, offset: usize, cause: impl Into<String>, cure: impl Into<String>) -> Self {
        let before = &text[..text.floor_char_boundary(offset)];
        let column = before.chars().rev().take_while(|&character| character != '\n').count() + 1;
        Self { line: before.matches('\n').count() + 1, column, cause: cause.into(), cure: cure.into() }
    }
}

/// Reads UTF-8, or the UTF-16 that Windows PowerShell writes, with any line ends.
pub fn decode(bytes: &[u8]) -> Result<String, FileError> {
    if bytes.len() > limits::APP_FILE_BYTES {
        let cause = format!("the file is larger than the limit of {} bytes", limits::APP_FILE_BYTES);
        return Err(FileError::at("", 0, cause, "check that it is the right file"));
    }
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes)?,
        _ => match str::from_utf8(bytes) {
            Ok(text) => text.to_owned(),
            Err(error) => return Err(undecodable(&String::from_utf8_lossy(&bytes[..error.valid_up_to()]))),
        },
    };
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, FileError> {
    let (pairs, rest) = bytes.as_chunks();
    let mut text = String::new();
    for character in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(character.map_err(|_| undecodable(&text))?);
    }
    if rest.is_empty() { Ok(text) } else { Err(undecodable(&text)) }
}

fn undecodable(before: &str) -> FileError {
    FileError::at(before, before.len(), "this character is not UTF-8", "save the file as UTF-8")
}
