//! The files that the manual may name.

use std::path::{Path, PathBuf};

use super::Verdict;
use super::page::Page;
use crate::harness::ROOT;

/// Folders that tools fill.
const GENERATED: [&str; 5] = [".git", "target", "node_modules", "corpus", "artifacts"];

pub struct Repository {
    /// Paths from the root.
    pub files: Vec<String>,
}

impl Repository {
    pub fn read() -> Self {
        let mut files = Vec::new();
        let mut folders = vec![String::new()];
        while let Some(folder) = folders.pop() {
            for entry in std::fs::read_dir(path(&folder)).unwrap().map(Result::unwrap) {
                let name = entry.file_name().display().to_string();
                if GENERATED.contains(&name.as_str()) {
                    continue;
                }
                if entry.file_type().unwrap().is_dir() {
                    folders.push(format!("{folder}{name}/"));
                } else {
                    files.push(format!("{folder}{name}"));
                }
            }
        }
        files.sort();
        Self { files }
    }

    pub fn pages(&self) -> Vec<Page> {
        let is_page = |file: &&String| *file == "README.md" || (file.starts_with("docs/") && file.ends_with(".md"));
        self.files.iter().filter(is_page).map(|file| Page::read(file)).collect()
    }

    /// The text of all files in these folders.
    pub fn text_under(&self, folders: &[&str]) -> String {
        let files = self.files.iter().filter(|file| folders.iter().any(|folder| file.starts_with(folder)));
        files.filter_map(|file| std::fs::read_to_string(path(file)).ok()).collect()
    }

    /// Whether the word begins with one of the repository's own folders.
    pub fn is_path(&self, word: &str) -> bool {
        let folder = word.split_inclusive('/').next().filter(|first| first.ends_with('/'));
        folder.is_some_and(|folder| self.files.iter().any(|file| file.starts_with(folder)))
    }

    pub fn has_file_ending(&self, end: &str) -> bool {
        self.files.iter().any(|file| file.ends_with(&format!("/{end}")))
    }

    /// A path from the root must exist, and so must a Rust file that is named by the end of its path.
    pub fn check_word(&self, word: &str) -> Verdict {
        let exists = match self.is_path(word) {
            true => path(word).exists(),
            false => !word.ends_with(".rs") || self.has_file_ending(word),
        };
        if exists { Ok(()) } else { Err(format!("no such file: {word}")) }
    }
}

pub fn path(file: &str) -> PathBuf {
    Path::new(ROOT).canonicalize().unwrap().join(file)
}
