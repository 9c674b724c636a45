//! One page of the manual: its code, its headings and its links.

use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use super::{Verdict, repository};

#[derive(Default)]
pub struct Page {
    /// The path from the repository's root.
    pub name: String,
    /// All the text that is not code.
    pub prose: String,
    /// Code, in reading order, with its line.
    pub code: Vec<(usize, Code)>,
    anchors: Vec<String>,
    links: Vec<(usize, String)>,
}

pub enum Code {
    Inline(String),
    Block(Block),
}

#[derive(Default)]
pub struct Block {
    pub language: String,
    pub text: String,
    /// The file's name, if the paragraph before the block says to save it.
    pub save_as: Option<String>,
    /// The file that the block quotes, if that paragraph ends with a link to one.
    pub original: Option<PathBuf>,
}

/// What has been read of a paragraph or a heading.
#[derive(Default)]
struct Passage {
    text: String,
    last_code: Option<String>,
    last_link: Option<String>,
}

impl Page {
    pub fn read(name: &str) -> Self {
        Self::parse(name, &std::fs::read_to_string(repository::path(name)).unwrap())
    }

    pub fn parse(name: &str, markdown: &str) -> Self {
        let mut page = Self { name: name.into(), ..Self::default() };
        let mut passage = Passage::default();
        let mut block: Option<Block> = None;
        for (event, range) in Parser::new_ext(markdown, Options::ENABLE_TABLES).into_offset_iter() {
            let line = markdown[..range.start].matches('\n').count() + 1;
            match event {
                Event::Start(Tag::Paragraph | Tag::Heading { .. } | Tag::Item) => passage = Passage::default(),
                Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor(&passage.text)),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push((line, dest_url.to_string()));
                    passage.last_link = Some(dest_url.to_string());
                }
                Event::Start(Tag::CodeBlock(kind)) => block = Some(page.block(kind, std::mem::take(&mut passage))),
                Event::End(TagEnd::CodeBlock) => page.code.push((line, Code::Block(block.take().unwrap()))),
                Event::Code(code) => {
                    passage.text += &code;
                    passage.last_code = Some(code.to_string());
                    page.code.push((line, Code::Inline(code.to_string())));
                }
                Event::Text(text) => match &mut block {
                    Some(block) => block.text += &text,
                    None => {
                        passage.text += &text;
                        page.prose += &text;
                    }
                },
                _ => {}
            }
        }
        page
    }

    fn block(&self, kind: CodeBlockKind<'_>, before: Passage) -> Block {
        let language = match kind {
            CodeBlockKind::Fenced(language) => language.to_string(),
            CodeBlockKind::Indented => String::new(),
        };
        let file = before.last_code.filter(|code| before.text.ends_with(&format!("{code}:")));
        let link = before.last_link.filter(|link| file.as_ref().is_some_and(|file| link.ends_with(file)));
        Block {
            language,
            text: String::new(),
            save_as: file.filter(|_| before.text.contains("Save ")),
            original: link.map(|link| self.resolve(&link)),
        }
    }

    pub fn broken_links(&self) -> Vec<String> {
        let fault = |(line, link): &(usize, String)| {
            self.check_link(link).err().map(|fault| format!("{}:{line}: {fault}: {link}", self.name))
        };
        self.links.iter().filter_map(fault).collect()
    }

    pub fn linked_files(&self) -> Vec<PathBuf> {
        self.links.iter().filter_map(|(_, link)| self.resolve(link).canonicalize().ok()).collect()
    }

    fn check_link(&self, link: &str) -> Verdict {
        if link.starts_with("https://") {
            return Ok(());
        }
        let file = self.resolve(link);
        if !file.exists() {
            return Err("no such file".into());
        }
        match link.split_once('#') {
            Some((_, heading)) if !anchors_of(&file).contains(&heading.into()) => Err("no such heading".into()),
            _ => Ok(()),
        }
    }

    /// The file that a link on this page leads to.
    fn resolve(&self, link: &str) -> PathBuf {
        let own = repository::path(&self.name);
        match link.split('#').next().unwrap() {
            "" => own,
            file => own.parent().unwrap().join(file),
        }
    }
}

fn anchors_of(file: &Path) -> Vec<String> {
    Page::parse("", &std::fs::read_to_string(file).unwrap_or_default()).anchors
}

/// The anchor that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    let kept = heading.chars().filter(|&character| character.is_alphanumeric() || " -_".contains(character));
    String::from_iter(kept).to_lowercase().replace(' ', "-")
}
