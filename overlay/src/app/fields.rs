//! Typed access to a TOML table, with errors that point at the line.

#![expect(missing_docs, reason = "it is public only for the simulator's scenario files")]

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
pub(crate) fn suggest<'a>(word: &str, known: impl Iterator<Item = &'a str> + Clone) -> String {
    let word: String = word.chars().take(128).flat_map(char::to_lowercase).collect();
    let likeness = |known: &'a str| (strsim::jaro_winkler(&word, &known.to_lowercase()), known);
    match known.clone().map(likeness).max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((likeness, nearest)) if likeness > 0.8 => format!("did you mean `{nearest}`?"),
        _ => format!("use one of `{}`", known.collect::<Vec<_>>().join("`, `")),
    }
}

impl<'a> Fields<'a> {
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

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn text(&self, key: &str) -> Result<Option<String>, FileError> {
        self.read(key, "text", "put it in \"quotes\"", text)
    }

    /// Text, where digits without quotes will do.
    pub(crate) fn code(&self, key: &str) -> Result<Option<String>, FileError> {
        let digits = |value: &DeValue<'_>| value.as_integer().map(|digits| digits.as_str().to_owned());
        self.read(key, "text", "put it in \"quotes\"", |value| text(value).or_else(|| digits(value)))
    }

    pub(crate) fn name(&self, what: &str) -> Result<String, FileError> {
        self.text("name")?.ok_or_else(|| self.error("name", format!("the {what} has no name"), "add `name = \"…\"`"))
    }

    pub(crate) fn texts(&self, key: &str) -> Result<Option<Vec<String>>, FileError> {
        self.read(key, "a list of texts", "write it like [\"one\", \"two\"]", |value| list(value, text))
    }

    pub(crate) fn number(&self, key: &str) -> Result<Option<f64>, FileError> {
        self.read(key, "a number", "write it like 0.5, with no quotes or unit", number)
    }

    pub(crate) fn flag(&self, key: &str) -> Result<Option<bool>, FileError> {
        self.read(key, "true or false", "write it with no quotes", |value| value.as_bool())
    }

    /// A number from `low` to `high`.
    pub fn amount(&self, key: &str, low: f64, high: f64) -> Result<Option<f64>, FileError> {
        match self.number(key)? {
            Some(number) if !(low..=high).contains(&number) => {
                Err(self.error(key, format!("`{key} = {number}` is out of bounds"), format!("use {low} to {high}")))
            }
            number => Ok(number),
        }
    }

    /// A whole one.
    pub fn count(&self, key: &str, low: u32, high: u32) -> Result<Option<u32>, FileError> {
        self.amount(key, low.into(), high.into()).and_then(|_| self.whole(key))
    }

    pub fn whole(&self, key: &str) -> Result<Option<u32>, FileError> {
        let is_whole = |number: &f64| number.fract() == 0.0 && (0.0..=f64::from(u32::MAX)).contains(number);
        let whole = |value: &DeValue<'_>| number(value).filter(is_whole).map(|number| number as u32);
        self.read(key, "a whole number from 0 to 4294967295", "write it like 200, with no quotes or unit", whole)
    }

    pub(crate) fn pair(&self, key: &str) -> Result<Option<[f64; 2]>, FileError> {
        self.read(key, "two numbers", "write it like [-1, 1]", |value| list(value, number)?.try_into().ok())
    }

    pub(crate) fn datum(&self, key: &str) -> Result<Option<Datum>, FileError> {
        self.read(key, "a choice, a number or a list of numbers", "write it as a source would send it", |value| {
            text(value).map(Datum::Text).or(number(value).map(Datum::Number)).or(list(value, number).map(Datum::List))
        })
    }

    /// One of `words`, in any letter case.
    pub fn keyword<T: Copy>(&self, key: &str, words: &[(&str, T)]) -> Result<Option<T>, FileError> {
        let Some(given) = self.text(key)? else { return Ok(None) };
        match words.iter().find(|(word, _)| word.eq_ignore_ascii_case(given.trim())) {
            Some(&(_, meaning)) => Ok(Some(meaning)),
            None => {
                let cure = suggest(&given, words.iter().map(|(word, _)| *word));
                Err(self.error(key, format!("`{key}` cannot be {}", quoted(&given)), cure))
            }
        }
    }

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
        kind: &str,
        cure: &str,
        read: impl Fn(&DeValue<'_>) -> Option<T>,
    ) -> Result<Option<T>, FileError> {
        let refuse = || self.error(key, format!("`{key}` must be {kind}"), cure);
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
