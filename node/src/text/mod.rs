//! Keeps users' text as text, in a page and in a spreadsheet.

pub(crate) mod qr;

use csv::{Terminator, WriterBuilder};

/// Escapes `text` for HTML, inside an element or a quoted attribute.
pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// Rows as RFC 4180 has them.
pub fn csv(rows: &[Vec<String>]) -> String {
    // A spreadsheet would run a name that looks like a formula.
    let guard = |cell: &String| {
        let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@']) && cell.parse::<f64>().is_err();
        if is_formula { format!("'{cell}") } else { cell.clone() }
    };
    // Some spreadsheets split at semicolons. Naming one as the comment character quotes each cell that has one.
    let mut format = WriterBuilder::new();
    write_csv(format.terminator(Terminator::CRLF).comment(Some(b';')), rows.iter().map(|row| row.iter().map(guard)))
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
}
