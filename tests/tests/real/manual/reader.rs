//! Follows one page from top to bottom in an empty folder, as its reader would.

use super::page::{Code, Page};
use super::repository::Repository;
use super::{Verdict, tools};
use crate::harness::{Process, Stage};

pub struct Reader<'a> {
    pub page: &'a Page,
    pub repository: &'a Repository,
    /// The host that the page has left running. It is dropped before its folder.
    pub host: Option<Process>,
    pub stage: Stage,
    /// A page that writes its own files must write all that it uses. Any other page is lent an app where it needs one.
    pub has_own_files: bool,
}

/// Where a command stands on its page.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// In a code block, to be typed as it is.
    Block,
    /// In a sentence or a table, where it may be a synopsis or only a name.
    Inline,
}

impl<'a> Reader<'a> {
    /// Returns the page's faults.
    pub fn follow(page: &'a Page, repository: &'a Repository) -> Vec<String> {
        let mut reader = Self { page, repository, host: None, stage: Stage::new(), has_own_files: false };
        let mut faults = Vec::new();
        for (line, code) in &page.code {
            let verdict = match code {
                Code::Block(block) => reader.block(block),
                Code::Inline(text) => reader.inline(text),
            };
            faults.extend(verdict.err().map(|fault| format!("{}:{line}: {fault}", page.name)));
        }
        faults
    }

    fn inline(&mut self, text: &str) -> Verdict {
        // A synopsis is checked with all its optional parts, once for each of its alternatives.
        let text = text.replace(['[', ']', '…'], "");
        let words = Vec::from_iter(text.split_whitespace());
        words.iter().try_for_each(|word| self.repository.check_word(word))?;
        match words.as_slice() {
            [flag, ..] if flag.starts_with("--") => self.flags(&words),
            ["sage-node" | "sim" | "cargo" | "node" | "python3", _, ..] => {
                match words.iter().find(|word| word.contains('|')) {
                    Some(choice) => {
                        choice.split('|').try_for_each(|one| self.line(&text.replace(choice, one), Place::Inline))
                    }
                    None => self.line(&text, Place::Inline),
                }
            }
            _ => Ok(()),
        }
    }

    /// Checks a line of shell, which may be several commands.
    pub fn line(&mut self, line: &str, place: Place) -> Verdict {
        let words = shlex::split(line).ok_or(format!("a shell cannot read {line}"))?;
        for command in words.split(|word| word == "&&" || word == "|") {
            let words = Vec::from_iter(command.iter().map(String::as_str).take_while(|&word| word != ">"));
            self.command(&words, place).map_err(|fault| format!("`{}`: {fault}", words.join(" ")))?;
        }
        Ok(())
    }

    fn command(&mut self, words: &[&str], place: Place) -> Verdict {
        words.iter().try_for_each(|word| self.repository.check_word(word))?;
        let variables = words.iter().take_while(|word| word.contains('=')).count();
        match &words[variables..] {
            [] => Ok(()),
            ["sage-node", arguments @ ..] => self.sage_node(arguments, place),
            ["sim", arguments @ ..] => self.sim(arguments, place),
            ["cargo", arguments @ ..] => self.cargo(arguments, place),
            ["curl", arguments @ ..] => tools::curl(arguments),
            ["node" | "python3", script, arguments @ ..] => self.script(script, arguments),
            [script, arguments @ ..] if self.repository.is_path(script) => self.script(script, arguments),
            [program, ..] if tools::SYSTEM_PROGRAMS.contains(program) => Ok(()),
            _ => Err("an unknown program; teach this test to check it".into()),
        }
    }
}
