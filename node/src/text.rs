//! Keeps users' text as text, in a page and in a spreadsheet.

/// For HTML, inside an element or a quoted attribute.
pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// Rows as RFC 4180 has them.
pub fn csv(rows: &[Vec<String>]) -> String {
    let field = |cell: &String| {
        // A spreadsheet would run a name that looks like a formula.
        let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@']) && cell.parse::<f64>().is_err();
        let guard = if is_formula { "'" } else { "" };
        match cell.contains([',', '"', ';', '\r', '\n']) {
            true => format!("\"{guard}{}\"", cell.replace('"', "\"\"")),
            false => format!("{guard}{cell}"),
        }
    };
    rows.iter().map(|row| row.iter().map(field).collect::<Vec<_>>().join(",") + "\r\n").collect()
}
