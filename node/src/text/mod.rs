//! Keeps users' text as text: in a page, on a terminal, in a log and in a spreadsheet.

pub(crate) mod qr;

use csv::{Terminator, WriterBuilder};
use sage_aggregation::steers_text;

/// Where a spreadsheet may start a cell in spite of the quotes. One that splits at semicolons or tabs does not take a
/// quote after a comma for one.
const CELL_BREAKS: [char; 4] = [';', '\t', '\r', '\n'];
/// How a formula begins. Spreadsheets in East Asia take the full-width signs too.
const FORMULA_SIGNS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

/// `text` for a terminal or a log. Apart from line feeds and tabs, a character that would steer the text is written as in
/// `\u202e`. That is JSON's own escape, so JSON keeps its meaning.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if steers_text(character) && !matches!(character, '\n' | '\t') {
            shown += &format!("\\u{:04x}", u32::from(character));
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Escapes `text` for HTML, inside an element or a quoted attribute.
pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// Rows as RFC 4180 has them.
pub fn csv(rows: &[Vec<String>]) -> String {
    // Some spreadsheets split at semicolons. Naming one as the comment character quotes each cell that has one.
    let mut format = WriterBuilder::new();
    let rows = rows.iter().map(|row| row.iter().map(|cell| without_formulas(cell)));
    write_csv(format.terminator(Terminator::CRLF).comment(Some(b';')), rows)
}

/// Puts an apostrophe before each part of `cell` that a spreadsheet would run. A number stays a number.
fn without_formulas(cell: &str) -> String {
    if cell.parse().is_ok_and(f64::is_finite) {
        return cell.into();
    }
    let guard = |part: &str| {
        let start = part.trim_start_matches(|character: char| character.is_whitespace() || character == '"');
        if start.starts_with(FORMULA_SIGNS) { format!("'{part}") } else { part.into() }
    };
    cell.split_inclusive(CELL_BREAKS).map(guard).collect()
}

/// Rows in the given `format`, with their cells as they are.
pub(crate) fn write_csv(
    format: &mut WriterBuilder,
    rows: impl Iterator<Item = impl IntoIterator<Item = String>>,
) -> String {
    let mut writer = format.flexible(true).from_writer(Vec::new());
    rows.for_each(|row| writer.write_record(row).expect("a Vec takes any number of bytes"));
    String::from_utf8_lossy(&writer.into_inner().expect("a Vec takes any number of bytes")).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_is_quoted_if_a_spreadsheet_could_split_it_and_guarded_if_one_could_run_it() {
        let row = ["", "a;b", "a\nb", " =1,2", "@x", "-2", "\"q\""].map(String::from).to_vec();
        assert_eq!(csv(&[row]), ",\"a;b\",\"a\nb\",\"' =1,2\",'@x,-2,\"\"\"q\"\"\"\r\n");
    }

    #[test]
    fn no_part_of_a_cell_is_a_formula_wherever_a_spreadsheet_splits_it() {
        for (cell, guarded) in [
            ("x;=1+1", "x;'=1+1"),
            ("x;\"=1+1", "x;'\"=1+1"),
            ("x\t@a\r\n+b", "x\t'@a\r\n'+b"),
            ("＝1", "'＝1"),
            ("-inf", "'-inf"),
            ("a-b; c", "a-b; c"),
        ] {
            assert_eq!(without_formulas(cell), guarded);
        }
    }
}
