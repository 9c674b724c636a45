//! Rows of text, for a terminal, a spreadsheet or a page.

pub(crate) use sage_node::unstable::escape;
use unicode_width::UnicodeWidthStr;

/// Names that CSV columns, JSON keys and file names are made from, each with what people are shown in its place.
const LABELS: [(&str, &str); 9] = [
    ("agent", "node"),
    ("agents", "nodes"),
    ("an agent's messages", "a node's messages"),
    ("an agent's kB", "a node's kB"),
    ("an agent's gossip kB", "a node's gossip kB"),
    ("links an agent", "links a node"),
    ("server % of a core", "holder % of a core"),
    ("messages a second into the servers", "messages a second into the nodes"),
    ("Load of the busiest agent", "Load of the busiest node"),
];

/// A heading or a title for people. It may begin with a name that is in [`LABELS`].
pub(crate) fn shown(text: &str) -> String {
    let relabel = |&(name, label): &(&str, &str)| {
        let rest = text.strip_prefix(name).filter(|rest| !rest.starts_with(char::is_alphanumeric))?;
        Some(format!("{label}{rest}"))
    };
    LABELS.iter().find_map(relabel).unwrap_or(text.into())
}

/// Rows of cells. The first row is the heading.
#[derive(Clone, Debug, serde::Serialize)]
pub(crate) struct Table(pub Vec<Vec<String>>);

impl Table {
    /// `heading` has a `|` between its columns.
    pub fn new(heading: &str, rows: impl IntoIterator<Item = Vec<String>>) -> Self {
        Self(std::iter::once(heading.split('|').map(Into::into).collect()).chain(rows).collect())
    }

    pub fn text(&self) -> String {
        let rows = self.shown_rows();
        let width = |column: usize| rows.iter().map(|row| row[column].width()).max().unwrap_or(0);
        let widths: Vec<usize> = (0..rows[0].len()).map(width).collect();
        let line = |row: &Vec<String>| {
            let cells =
                row.iter().zip(&widths).map(|(cell, width)| format!("{cell}{}", " ".repeat(width + 2 - cell.width())));
            cells.collect::<String>().trim_end().to_owned()
        };
        rows.iter().map(line).collect::<Vec<_>>().join("\n")
    }

    pub fn csv(&self) -> String {
        sage_node::unstable::csv(&self.0)
    }

    pub fn html(&self) -> String {
        let mut rows = String::new();
        for (index, row) in self.shown_rows().iter().enumerate() {
            let tag = if index == 0 { "th" } else { "td" };
            let cells = String::from_iter(row.iter().map(|cell| format!("<{tag}>{}</{tag}>", escape(cell))));
            rows += &format!("<tr>{cells}</tr>\n");
        }
        format!("<div class=\"scroll\"><table>\n{rows}</table></div>\n")
    }

    fn shown_rows(&self) -> Vec<Vec<String>> {
        let mut rows = self.0.clone();
        for heading in &mut rows[0] {
            *heading = shown(heading);
        }
        if let Some(role) = rows[0].iter().position(|heading| heading == "role") {
            for row in rows.iter_mut().filter(|row| row[role] == "server") {
                row[role] = "node".into();
            }
        }
        rows
    }
}

macro_rules! row {
    ($($cell:expr),+ $(,)?) => { vec![$($cell.to_string()),+] };
}
pub(crate) use row;

/// Formats a number with so many decimals, or as a dash if it is not finite.
pub(crate) fn fixed(number: f64, decimals: usize) -> String {
    if number.is_finite() { format!("{number:.decimals$}") } else { "-".into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn people_read_of_nodes_and_programs_keep_their_columns() {
        let table = Table::new("agent|agents up|role", [row![1, 2, "server"]]);
        assert_eq!(table.text(), "node  nodes up  role\n1     2         node");
        assert!(!table.html().contains("agent"));
        assert_eq!(table.csv(), "agent,agents up,role\r\n1,2,server\r\n");
    }

    #[test]
    fn names_stay_text() {
        let table = Table::new("name|n", [vec!["=1+1".into(), "-2".into()], vec!["<b>\"Zoë\" 🎮".into(), "3".into()]]);
        assert_eq!(table.csv(), "name,n\r\n'=1+1,-2\r\n\"<b>\"\"Zoë\"\" 🎮\",3\r\n");
        assert_eq!(table.text(), "name         n\n=1+1         -2\n<b>\"Zoë\" 🎮  3");
        assert!(table.html().contains("<td>&lt;b&gt;&quot;Zoë&quot; 🎮</td>"));
    }
}
