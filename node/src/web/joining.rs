//! Makes one script and one style of a built-in page's sources, without their comments and needless spaces.
//!
//! Imports are dropped and the modules share one scope, so they must be listed in order, and no name may mean two things.
//! `tests/browser/joining.js` parses each page that a node serves, and fails unless it means what its sources do.

use super::tokens::{self, Kind, Token};

/// Signs that would be read as something else if they met.
const KEPT_APART: [[char; 2]; 6] = [['+', '+'], ['-', '-'], ['/', '/'], ['/', '*'], ['<', '!'], ['<', '/']];

/// One module out of many.
pub(super) fn script(modules: &[&str]) -> String {
    let source = modules.join("\n");
    let code = with_gaps(tokens::of_script(&source));
    let mut joined = String::new();
    let mut previous: Option<Token> = None;
    let mut is_in_import = false;
    for (index, &(gap, token)) in code.iter().enumerate() {
        let next = code.get(index + 1).map(|(_, next)| *next);
        let is_keyword = previous.is_none_or(|previous| previous.text != ".");
        let is_export = token.text == "export" && next.is_some_and(|next| next.kind == Kind::Word);
        let is_import =
            token.text == "import" && next.is_some_and(|next| next.text == "{" || next.kind == Kind::Quoted);
        if is_in_import || (is_keyword && is_import) {
            is_in_import = token.text != ";";
        } else if !(is_keyword && is_export) {
            joined += previous.map_or("", |previous| script_gap(previous, gap, token));
            joined += token.text;
            previous = Some(token);
        }
    }
    joined + "\n"
}

/// The rules of a style sheet.
pub(super) fn style(source: &str) -> String {
    let mut joined = String::new();
    for (gap, token) in with_gaps(tokens::of_style(source)) {
        // A space before a colon or a parenthesis means something in a selector or a query.
        let is_needless = joined.ends_with(['{', '}', ';', ',', ':']) || ["{", "}", ";"].contains(&token.text);
        if gap != Gap::None && !is_needless && !joined.is_empty() {
            joined.push(' ');
        }
        joined += token.text;
    }
    joined
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Gap {
    None,
    Space,
    LineBreak,
}

/// Each token of code, with the gap before it.
fn with_gaps<'a>(tokens: impl Iterator<Item = Token<'a>>) -> Vec<(Gap, Token<'a>)> {
    let mut code = Vec::new();
    let mut gap = Gap::None;
    for token in tokens {
        if token.kind == Kind::Gap {
            gap = gap.max(if token.text.contains('\n') { Gap::LineBreak } else { Gap::Space });
        } else {
            code.push((std::mem::replace(&mut gap, Gap::None), token));
        }
    }
    code
}

/// What must stay of the `gap` between two tokens. A line break stays wherever it could end a statement.
fn script_gap(before: Token, gap: Gap, after: Token) -> &'static str {
    let is_inside = [";", ",", "{", "(", "["].contains(&before.text) || ["}", ")", "]"].contains(&after.text);
    let are_words = matches!(before.kind, Kind::Word | Kind::Regex) && after.kind == Kind::Word;
    let are_signs =
        KEPT_APART.iter().any(|&[last, first]| before.text.ends_with(last) && after.text.starts_with(first));
    let is_decimal_point = before.text.starts_with(|first: char| first.is_ascii_digit()) && after.text == ".";
    match gap {
        Gap::None => "",
        Gap::LineBreak if !is_inside => "\n",
        _ if are_words || are_signs || is_decimal_point => " ",
        _ => "",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_that_looks_like_a_comment_or_an_import_stays() {
        let template = "`\n  // one\n  * two\n\n  /** three */\nimport four;\nexport const ${five}\n`";
        assert_eq!(script(&[&format!("a = {template};")]), format!("a={template};\n"));
        assert_eq!(script(&["a = b\n  * c; // d\ne = '/** @type {F} */ g';"]), "a=b\n*c;e='/** @type {F} */ g';\n");
    }

    #[test]
    fn imports_and_exports_go_and_properties_of_those_names_stay() {
        let modules =
            ["import {\n  a,\n} from './a.js';\nimport './b.js';\nexport const c = 1;", "d.export in import('e');"];
        assert_eq!(script(&modules), "const c=1;d.export in import('e');\n");
    }

    #[test]
    fn gaps_that_matter_stay() {
        assert_eq!(script(&["a = b - -c + /d/ / 1 .e, /f/ in g;"]), "a=b- -c+/d/ /1 .e,/f/ in g;\n");
        assert_eq!(script(&["return /* a\n */ b\n++c"]), "return\nb\n++c\n");
    }

    #[test]
    fn a_style_keeps_its_strings_and_selectors() {
        let source = "/* a\n/* b */\np :hover, q {\n  content: '/* c */ ;  d';\n  top: calc(1px + 2px);\n}\n";
        assert_eq!(style(source), "p :hover,q{content:'/* c */ ;  d';top:calc(1px + 2px);}");
    }
}
