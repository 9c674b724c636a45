//! Knows the files that Sage writes with secrets in them, by their contents: a user may save one under any name.

use std::collections::BTreeSet;

/// How much of a file's start tells what it is.
pub(super) const HEAD_BYTES: usize = 32 * 1024;
/// So many tickets make a list of them. A page may show one or two as examples.
const TICKETS_IN_A_LIST: usize = 3;
/// No token or pass that Sage makes is shorter.
const TOKEN_LETTERS: usize = 16;

/// What a file that begins with `bytes` holds, if the room must not have it.
pub(super) fn secret_in(bytes: &[u8]) -> Option<&'static str> {
    // Every mark below is ASCII. Keeping only that also reads UTF-16, which Windows PowerShell's `>` writes.
    let ascii = bytes.iter().take(HEAD_BYTES).filter(|byte| (1..128).contains(*byte));
    let text = String::from_iter(ascii.map(|&byte| char::from(byte)));
    let first_line = text.lines().next().unwrap_or_default();
    // A spreadsheet saves a table again with its own quotes and separators.
    let columns = first_line.replace('"', "").replace([';', '\t'], ",");
    if columns.starts_with("number,ticket,link") || has_tickets(&text) {
        Some("tickets")
    } else if columns.starts_with("app,group,action,result,") || columns.starts_with("rank,nickname,score") {
        Some("exported results")
    } else if is_header(first_line) {
        Some("a recording, or a node's state")
    } else if first_line.starts_with(r#"{"app":"#) && first_line.contains(r#","tick":"#) {
        Some("a show's frames")
    } else if is_app_file(&text) || is_checked_app(&text) {
        Some("an app's settings")
    } else if has_private_link(&text) {
        Some("a link to the desk")
    } else {
        None
    }
}

/// Whether `text` is a printed sheet, or any list that was made from one.
fn has_tickets(text: &str) -> bool {
    let is_group = |group: &str| group.len() == 4 && !group.contains(char::is_lowercase);
    let is_ticket = |word: &&str| {
        word.len() == "0000-0000-0000".len() && word.split('-').all(is_group) && word.contains(char::is_uppercase)
    };
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-');
    text.contains("</code><small>No. 1</small>")
        || BTreeSet::from_iter(words.filter(is_ticket)).len() >= TICKETS_IN_A_LIST
}

/// Recordings, and the files in a state folder, begin with `sage KIND VERSION`.
fn is_header(line: &str) -> bool {
    matches!(Vec::from_iter(line.split(' '))[..], ["sage", _, version] if version.parse::<u32>().is_ok())
}

/// Whether `text` begins as TOML does, and has an app's tables.
fn is_app_file(text: &str) -> bool {
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let mut keys =
        lines.map(|line| line.split(['=', ']']).next().unwrap_or(line).trim_matches(['[', ' ']).to_lowercase());
    let is_key =
        |key: String| !key.is_empty() && key.chars().all(|letter| letter.is_ascii_lowercase() || letter == '_');
    keys.clone().next().is_some_and(is_key) && keys.any(|key| ["action", "scene", "join_code"].contains(&key.as_str()))
}

/// Whether `text` is what `sage-node check` prints.
fn is_checked_app(text: &str) -> bool {
    text.starts_with('{') && text.contains(r#""presence_ms":"#) && text.contains(r#""join_code":"#)
}

/// Whether `text` has a link that opens the desk or the start page, as a node's log does.
fn has_private_link(text: &str) -> bool {
    let is_token = |rest: &str| rest.chars().take_while(char::is_ascii_alphanumeric).count() >= TOKEN_LETTERS;
    ["/desk?token=", "#pass="].iter().any(|key| text.split(key).skip(1).any(is_token))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_only_resembles_a_secret_is_none() {
        for text in [
            r#"<input placeholder="XXXX-XXXX-XXXX"> as in ZGV2-GKSQ-RN55 or ZGV2-GKSQ-RN55"#,
            "0800-1234-5678 0800-1234-5679 0800-1234-5670",
            "6BA7B810-9DAD-11D1-80B4-00C04FD430C8 6BA7B810-9DAD-11D1-80B5-00C04FD430C8 6BA7B810-9DAD-11D1-80B6-00C04FD430C8",
            "<pre>\nname = 'pong'\n[[action]]\n</pre>",
            "let action;\naction = 'fire';",
            "open(`/desk?token=${token}`)",
            r#"{"app":"pong","levels":[]}"#,
        ] {
            assert_eq!(secret_in(text.as_bytes()), None, "{text}");
        }
    }
}
