//! Splits scripts and styles into tokens, so that code is never mistaken for a string or a comment.
//!
//! Any text is accepted, and the tokens always add up to it: a string or a comment that is never closed simply ends.

/// After one of these words, a slash begins a regular expression.
const BEFORE_OPERAND: [&str; 14] = [
    "await",
    "case",
    "delete",
    "do",
    "else",
    "in",
    "instanceof",
    "new",
    "of",
    "return",
    "throw",
    "typeof",
    "void",
    "yield",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// White space, or a comment.
    Gap,
    /// A name, a keyword or digits.
    Word,
    /// One character of punctuation.
    Sign,
    /// A string, with its quotes.
    Quoted,
    /// A template's text with its delimiters: from a backtick or `}`, to a backtick or `${`.
    Template,
    Regex,
    /// A style's `url(…)` that has no quotes.
    Url,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
}

/// The tokens of JavaScript or JSON.
pub(super) fn of_script(text: &str) -> impl Iterator<Item = Token<'_>> {
    let mut script = Script { brackets: Vec::new(), previous: "", expects_operand: true };
    split(text, move |rest| script.next(rest))
}

/// The tokens of CSS.
pub(super) fn of_style(text: &str) -> impl Iterator<Item = Token<'_>> {
    split(text, |rest| {
        let is_url = rest.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("url("));
        if is_url && !rest[4..].trim_start().starts_with(['"', '\'']) {
            (Kind::Url, length_through(rest, 1, &[")"]))
        } else if rest.starts_with('\\') {
            (Kind::Word, rest.chars().take(2).map(char::len_utf8).sum())
        } else {
            shared_token(rest)
        }
    })
}

/// `next` gives the kind and the length of the token that a text begins with.
fn split<'a>(mut rest: &'a str, mut next: impl FnMut(&'a str) -> (Kind, usize)) -> impl Iterator<Item = Token<'a>> {
    std::iter::from_fn(move || {
        let (kind, length) = (!rest.is_empty()).then(|| next(rest))?;
        let text;
        (text, rest) = rest.split_at(length);
        Some(Token { kind, text })
    })
}

/// What a slash or a closing brace means depends on the code before it.
struct Script<'a> {
    /// The brackets that are open.
    brackets: Vec<Bracket>,
    /// The last token that was not a gap.
    previous: &'a str,
    expects_operand: bool,
}

#[derive(PartialEq, Eq)]
enum Bracket {
    /// The parenthesis after `if`, `for` or `while`. A statement follows it.
    Condition,
    /// A template's `${`.
    Substitution,
    Other,
}

impl<'a> Script<'a> {
    fn next(&mut self, rest: &'a str) -> (Kind, usize) {
        let closed = if rest.starts_with([')', ']', '}']) { self.brackets.pop() } else { None };
        let (kind, length) = if rest.starts_with("//") {
            (Kind::Gap, rest.find(['\n', '\r']).unwrap_or(rest.len()))
        } else if rest.starts_with('`') || closed == Some(Bracket::Substitution) {
            (Kind::Template, length_through(rest, 1, &["`", "${"]))
        } else if self.expects_operand && rest.starts_with('/') && !rest.starts_with("/*") {
            (Kind::Regex, regex_length(rest))
        } else {
            shared_token(rest)
        };
        if kind == Kind::Gap {
            return (kind, length);
        }
        let text = &rest[..length];
        let opens_substitution = kind == Kind::Template && text.ends_with("${");
        match text {
            "(" if ["if", "for", "while"].contains(&self.previous) => self.brackets.push(Bracket::Condition),
            "(" | "[" | "{" => self.brackets.push(Bracket::Other),
            _ if opens_substitution => self.brackets.push(Bracket::Substitution),
            _ => {}
        }
        self.expects_operand = match (kind, text) {
            (Kind::Word, _) => self.previous != "." && BEFORE_OPERAND.contains(&text),
            (Kind::Sign, ")" | "]") => closed == Some(Bracket::Condition),
            (Kind::Sign, "+" | "-") => self.previous != text,
            (Kind::Sign, _) => true,
            _ => opens_substitution,
        };
        self.previous = text;
        (kind, length)
    }
}

/// A token of a kind that scripts and styles both have.
fn shared_token(rest: &str) -> (Kind, usize) {
    let is_word = |letter: char| letter.is_ascii_alphanumeric() || "_$".contains(letter) || !letter.is_ascii();
    let run_of = |is_part: &dyn Fn(char) -> bool| rest.find(|letter| !is_part(letter)).unwrap_or(rest.len());
    if let Some(comment) = rest.strip_prefix("/*") {
        (Kind::Gap, comment.find("*/").map_or(rest.len(), |end| end + "/**/".len()))
    } else if rest.starts_with(['"', '\'']) {
        (Kind::Quoted, length_through(rest, 1, &[&rest[..1], "\n"]))
    } else if rest.starts_with(|letter: char| letter.is_ascii_whitespace()) {
        (Kind::Gap, run_of(&|letter| letter.is_ascii_whitespace()))
    } else if rest.starts_with(is_word) {
        (Kind::Word, run_of(&is_word))
    } else {
        (Kind::Sign, 1)
    }
}

/// The length of a regular expression, without its flags. A slash between square brackets does not end it.
fn regex_length(rest: &str) -> usize {
    let mut length = length_through(rest, 1, &["/", "[", "\n"]);
    while length < rest.len() && rest[..length].ends_with('[') {
        let class_end = length_through(rest, length, &["]", "\n"]);
        length = length_through(rest, class_end, &["/", "[", "\n"]);
    }
    length
}

/// The length of `text` up to and with the first of `ends` that is at `start` or later, and that no backslash escapes.
fn length_through(text: &str, start: usize, ends: &[&str]) -> usize {
    let bytes = text.as_bytes();
    let mut at = start;
    while at < bytes.len() {
        if let Some(end) = ends.iter().find(|end| bytes[at..].starts_with(end.as_bytes())) {
            return at + end.len();
        }
        at += match bytes[at..] {
            [b'\\', b'\r', b'\n', ..] => 3,
            [b'\\', ..] => 2,
            _ => 1,
        };
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_kind(kind: Kind, script: &str) -> Vec<&str> {
        of_script(script).filter(|token| token.kind == kind).map(|token| token.text).collect()
    }

    #[test]
    fn a_slash_divides_after_a_value_and_begins_an_expression_elsewhere() {
        let script = r#"a / b / c; f(x) / 2 / y[0] / i++ / o.in / 3; s = /[/"]\//g; if (a) /'/.test(s); return /`/"#;
        assert_eq!(of_kind(Kind::Regex, script), [r#"/[/"]\//"#, "/'/", "/`/"]);
    }

    #[test]
    fn templates_nest() {
        let script = r"`a${f({ b: `c${d}` }, '}')} \${ \` // e`";
        assert_eq!(of_kind(Kind::Template, script), ["`a${", "`c${", "}`", r"} \${ \` // e`"]);
    }

    #[test]
    fn text_that_is_cut_off_anywhere_still_adds_up() {
        let text = "é\\é = `\\é${ /[é\\]]/ }` + '\\é' /* é */ }) url(é\\é) \"\\";
        for (at, _) in text.char_indices() {
            for part in [&text[..at], &text[at..]] {
                assert_eq!(String::from_iter(of_script(part).map(|token| token.text)), part);
                assert_eq!(String::from_iter(of_style(part).map(|token| token.text)), part);
            }
        }
    }
}
