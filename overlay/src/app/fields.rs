//! Typed access to a TOML table, with errors that point at the line.

use sage_aggregation::{Datum, SpecError, quoted};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::FileError;

type Item<'a> = Spanned<DeValue<'a>>;

/// One table of a file.
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    text: &'a str,
    table: &'a DeTable<'a>,
    /// Where the table starts.
    offset: usize,
}

/// What the value of a key must be, in the words of an error.
#[derive(Clone, Copy)]
pub(super) struct Expected {
    kind: &'static str,
    cure: &'static str,
}

impl Expected {
    const TEXT: Self = Self { kind: "text", cure: "put it in \"quotes\"" };
    const TEXTS: Self = Self { kind: "a list of texts", cure: "write it like [\"one\", \"two\"]" };
    const FLAG: Self = Self { kind: "true or false", cure: "write it with no quotes" };
    pub const NUMBER: Self = Self { kind: "a number", cure: "write it like 0.5, with no quotes or unit" };
    pub const WHOLE: Self =
        Self { kind: "a whole number from 0 to 4294967295", cure: "write it like 200, with no quotes or unit" };
    pub const PAIR: Self = Self { kind: "two numbers", cure: "write it like [-1, 1]" };
    pub const DATUM: Self =
        Self { kind: "a choice, a number or a list of numbers", cure: "write it as a source would send it" };

    pub fn error(self, key: &'static str) -> SpecError {
        SpecError::new(key, self.cause(key), self.cure)
    }

    pub fn require(self, key: &'static str, is_met: bool) -> Result<(), SpecError> {
        if is_met { Ok(()) } else { Err(self.error(key)) }
    }

    fn cause(self, key: &str) -> String {
        format!("`{key}` must be {}", self.kind)
    }
}

/// Parses a whole file.
pub fn parse(text: &str) -> Result<DeTable<'_>, FileError> {
    DeTable::parse(text).map(Spanned::into_inner).map_err(|error| {
        let mut fault = FileError::at(text, error.span().map_or(0, |span| span.start), error.message(), "");
        let line = text.lines().nth(fault.line - 1).unwrap_or_default();
        fault.cure = if line.contains(['“', '”', '‘', '’', '„']) {
            "replace the curly quotes with straight ones (\")"
        } else if line.contains('\u{a0}') {
            "replace the no-break spaces on this line with plain ones"
        } else if fault.cause.contains("duplicate") {
            "give each key once; start each further table of a kind with its name in double brackets, like `[[action]]`"
        } else {
            "write one `key = value` a line: text in \"quotes\", numbers like 0.5, lists in [brackets]"
        }
        .into();
        fault
    })
}

/// A cure for an unknown word: the nearest known one, or else all of them.
pub fn suggest<'a>(word: &str, known: impl Iterator<Item = &'a str> + Clone) -> String {
    let word: String = word.chars().take(128).flat_map(char::to_lowercase).collect();
    let likeness = |known: &'a str| (strsim::jaro_winkler(&word, &known.to_lowercase()), known);
    match known.clone().map(likeness).max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((likeness, nearest)) if likeness > 0.8 => format!("did you mean `{nearest}`?"),
        _ => format!("use one of `{}`", known.collect::<Vec<_>>().join("`, `")),
    }
}

/// The meaning of the `given` one of `words`, in any letter case.
pub(super) fn keyword<T: Copy>(key: &'static str, given: &str, words: &[(&str, T)]) -> Result<T, SpecError> {
    let known = words.iter().find(|(word, _)| word.eq_ignore_ascii_case(given.trim()));
    known.map(|&(_, meaning)| meaning).ok_or_else(|| {
        let cure = suggest(given, words.iter().map(|(word, _)| *word));
        SpecError::new(key, format!("`{key}` cannot be {}", quoted(given)), cure)
    })
}

impl<'a> Fields<'a> {
    /// The top table of the file whose `text` was parsed into `table`.
    pub fn top(text: &'a str, table: &'a DeTable<'a>) -> Self {
        Self { text, table, offset: 0 }
    }

    /// An error at the value of `key`, or at the table if the key is absent.
    pub fn error(&self, key: &str, cause: impl Into<String>, cure: impl Into<String>) -> FileError {
        FileError::at(self.text, self.get(key).map_or(self.offset, |item| item.span().start), cause, cure)
    }

    pub(crate) fn locate(&self, error: SpecError) -> FileError {
        self.error(error.key, error.cause, error.cure)
    }

    /// Refuses the first key that is not `known`. `outer` keys belong at the top of the file.
    pub fn allow(&self, known: &[&str], outer: &[&str]) -> Result<(), FileError> {
        let unknown = self.table.keys().filter(|key| !known.contains(&key.get_ref().as_ref()));
        let Some(key) = unknown.min_by_key(|key| key.span().start) else { return Ok(()) };
        let name = key.get_ref().as_ref();
        let cure = match outer.contains(&name) {
            true => "move it to the top of the file, above the first line in [brackets]".into(),
            false => suggest(name, known.iter().copied()),
        };
        Err(FileError::at(self.text, key.span().start, format!("unknown key {}", quoted(name)), cure))
    }

    /// The line on which the text under `key` starts. A line break after its opening quotes is not part of it.
    pub(crate) fn first_line(&self, key: &str) -> usize {
        let opening = self.get(key).and_then(|item| self.text.get(item.span().start..)).unwrap_or_default();
        self.error(key, "", "").line
            + usize::from(["'''\n", "\"\"\"\n"].iter().any(|quotes| opening.starts_with(quotes)))
    }

    /// Refuses a file that says it is of another format.
    pub fn version(&self, known: u32) -> Result<(), FileError> {
        let Some(version) = self.whole("version")?.filter(|&version| version != known) else { return Ok(()) };
        let cause = format!("the file is of format {version}, and this release reads {known}");
        Err(self.error("version", cause, "use a newer release of Sage"))
    }

    /// Whether the table has `key`.
    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// The text under `key`.
    pub fn text(&self, key: &str) -> Result<Option<String>, FileError> {
        self.read(key, Expected::TEXT, text)
    }

    /// The text under `key`, where digits without quotes will do.
    pub(crate) fn code(&self, key: &str) -> Result<Option<String>, FileError> {
        let digits = |value: &DeValue<'_>| value.as_integer().map(|digits| digits.as_str().to_owned());
        self.read(key, Expected::TEXT, |value| text(value).or_else(|| digits(value)))
    }

    pub(crate) fn name(&self, what: &str) -> Result<String, FileError> {
        self.text("name")?.ok_or_else(|| self.error("name", format!("the {what} has no name"), "add `name = \"…\"`"))
    }

    /// The list of texts under `key`.
    pub fn texts(&self, key: &str) -> Result<Option<Vec<String>>, FileError> {
        self.read(key, Expected::TEXTS, |value| list(value, text))
    }

    pub(crate) fn number(&self, key: &str) -> Result<Option<f64>, FileError> {
        self.read(key, Expected::NUMBER, number)
    }

    /// The `true` or `false` under `key`.
    pub fn flag(&self, key: &str) -> Result<Option<bool>, FileError> {
        self.read(key, Expected::FLAG, |value| value.as_bool())
    }

    /// The number under `key`, which must be from `low` to `high`.
    pub fn amount(&self, key: &str, low: f64, high: f64) -> Result<Option<f64>, FileError> {
        match self.number(key)? {
            Some(number) if !(low..=high).contains(&number) => {
                Err(self.error(key, format!("`{key} = {number}` is out of bounds"), format!("use {low} to {high}")))
            }
            number => Ok(number),
        }
    }

    /// The whole number under `key`, which must be from `low` to `high`.
    pub fn count(&self, key: &str, low: u32, high: u32) -> Result<Option<u32>, FileError> {
        self.amount(key, low.into(), high.into()).and_then(|_| self.whole(key))
    }

    /// The whole number under `key`.
    pub fn whole(&self, key: &str) -> Result<Option<u32>, FileError> {
        let is_whole = |number: &f64| number.fract() == 0.0 && (0.0..=f64::from(u32::MAX)).contains(number);
        let whole = |value: &DeValue<'_>| number(value).filter(is_whole).map(|number| number as u32);
        self.read(key, Expected::WHOLE, whole)
    }

    /// The two numbers under `key`.
    pub fn pair(&self, key: &str) -> Result<Option<[f64; 2]>, FileError> {
        self.read(key, Expected::PAIR, |value| list(value, number)?.try_into().ok())
    }

    pub(crate) fn datum(&self, key: &str) -> Result<Option<Datum>, FileError> {
        self.read(key, Expected::DATUM, |value| {
            text(value).map(Datum::Text).or(number(value).map(Datum::Number)).or(list(value, number).map(Datum::List))
        })
    }

    /// The meaning of the word under `key`, which must be one of `words` in any letter case.
    pub fn keyword<T: Copy>(&self, key: &'static str, words: &[(&str, T)]) -> Result<Option<T>, FileError> {
        self.text(key)?.map(|given| keyword(key, &given, words).map_err(|error| self.locate(error))).transpose()
    }

    /// The table under `[key]`.
    pub fn table(&self, key: &str) -> Result<Option<Self>, FileError> {
        self.get(key).map(|item| self.nested(item, key, &format!("[{key}]"))).transpose()
    }

    /// The tables under `[[key]]`. A single `[key]` can only mean one of them.
    pub fn tables(&self, key: &str) -> Result<Vec<Self>, FileError> {
        let items = match self.get(key) {
            None => &[],
            Some(item) => item.get_ref().as_array().map_or(std::slice::from_ref(item), |items| items),
        };
        items.iter().map(|item| self.nested(item, key, &format!("[[{key}]]"))).collect()
    }

    fn nested(&self, item: &'a Item<'a>, key: &str, header: &str) -> Result<Self, FileError> {
        let refuse = || self.error(key, format!("`{key}` must be a table"), format!("start it with a line `{header}`"));
        Ok(Self { text: self.text, table: item.get_ref().as_table().ok_or_else(refuse)?, offset: item.span().start })
    }

    fn get(&self, key: &str) -> Option<&'a Item<'a>> {
        self.table.get(key)
    }

    fn read<T>(
        &self,
        key: &str,
        expected: Expected,
        read: impl Fn(&DeValue<'_>) -> Option<T>,
    ) -> Result<Option<T>, FileError> {
        let refuse = || self.error(key, expected.cause(key), expected.cure);
        self.get(key).map(|item| read(item.get_ref()).ok_or_else(refuse)).transpose()
    }
}

fn text(value: &DeValue<'_>) -> Option<String> {
    value.as_str().map(Into::into)
}

fn number(value: &DeValue<'_>) -> Option<f64> {
    match value {
        DeValue::Integer(digits) => i64::from_str_radix(digits.as_str(), digits.radix()).ok().map(|whole| whole as f64),
        DeValue::Float(digits) => digits.as_str().parse().ok().filter(|number: &f64| number.is_finite()),
        _ => None,
    }
}

fn list<T>(value: &DeValue<'_>, read: fn(&DeValue<'_>) -> Option<T>) -> Option<Vec<T>> {
    value.as_array()?.iter().map(|item| read(item.get_ref())).collect()
}
