//! A file's bytes as text, and places in that text.

use std::fmt;

use crate::limits;

/// What is wrong with an app file, where, and what to do about it.
///
/// It shows as `LINE:COLUMN: cause`, with the cure on a second line, ready for a file name in front.
#[derive(Clone, Debug, PartialEq, Eq)]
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

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}\n  {}", self.line, self.column, self.cause, self.cure)
    }
}

impl std::error::Error for FileError {}

/// Reads UTF-8, or the UTF-16 that Windows PowerShell writes, with any line ends.
pub fn decode(bytes: &[u8]) -> Result<String, FileError> {
    if bytes.len() > limits::APP_FILE_BYTES {
        let cause = format!("the file is larger than the limit of {} bytes", limits::APP_FILE_BYTES);
        return Err(FileError::at("", 0, cause, "check that it is the right file"));
    }
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes)?,
        _ => match bytes.utf8_chunks().next() {
            Some(chunk) if !chunk.invalid().is_empty() => return Err(undecodable(chunk.valid())),
            chunk => chunk.map_or("", |chunk| chunk.valid()).to_owned(),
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
