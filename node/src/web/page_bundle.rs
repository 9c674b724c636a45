//! Collects the files that an app's own pages use. Only those are served, and travel to its standby.
//!
//! A page's folder may hold anything, and the standby may be a guest's. So the folder is never listed: a file travels only if
//! the page names it, at any depth, or a browser has been given it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use sage_aggregation::quoted;
use sage_overlay::{PageFiles, limits};

use super::loaded_files::is_code;
use super::page_file::{self, Version};
use super::pages::Page;
use super::published::Published;
use super::{Frontend, Pages};
use crate::driver::inbox::{Event, Inbox};
use crate::system::runtime;
use crate::system::warnings::Warnings;
use crate::{App, Error};

const CHECK_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Bundle {
    /// The files, until the machine has been given them.
    files: PageFiles,
    has_changed: bool,
    pages: BTreeMap<Page, Collected>,
    /// Each file that is named, with its version if it exists.
    sources: BTreeMap<PathBuf, Option<Version>>,
    left_out: Vec<String>,
}

/// What a page's files are collected from.
#[derive(PartialEq)]
struct Root {
    file: PathBuf,
    has_own_folder: bool,
    /// The names of the app's groups, actions, choices and scenes.
    words: BTreeSet<String>,
    /// The files that browsers have been given.
    requested: Vec<String>,
}

/// What is known of one page.
struct Collected {
    root: Root,
    published: Published,
    /// The HTML, scripts and styles that the page names, whether or not they exist.
    named_code: BTreeMap<PathBuf, Option<Version>>,
}

/// Gives the machine each hosted app's files, and again whenever they change, until the node stops.
pub(crate) fn watch(frontend: Arc<Frontend>, inbox: Inbox, warnings: Warnings) -> Result<(), Error> {
    let check = move || {
        while !inbox.is_closed() {
            for app in frontend.pages.apps.all() {
                let mut bundles = frontend.pages.bundles.lock();
                let bundle = bundles.entry(app.name().into()).or_default();
                bundle.refresh(&frontend.pages, &app);
                if std::mem::take(&mut bundle.has_changed) {
                    warnings.set(&format!("pages of {}", app.name()), bundle.warning(&app));
                    inbox.post(Event::Pages(app.name().into(), Box::new(std::mem::take(&mut bundle.files))));
                }
            }
            std::thread::sleep(CHECK_INTERVAL);
        }
    };
    runtime::thread("sage-pages", check).map(drop)
}

impl Root {
    fn of(pages: &Pages, app: &App, page: Page) -> Option<Self> {
        let file = page.file_of(app)?.clone();
        // The app file's folder has its user's notes, and a folder outside it may be a whole desktop.
        let [own, apps] = [file.with_file_name("."), app.local.folder.join(".")].map(|path| path.canonicalize().ok());
        let has_own_folder = own.zip(apps).is_some_and(|(own, apps)| own != apps && own.starts_with(apps));
        let mut words = BTreeSet::from_iter(app.published.scene_names().map(String::from));
        for group in app.published.outline().groups {
            words.insert(group.look.name);
            for action in group.actions {
                words.insert(action.name);
                words.extend(action.choices.into_iter().flatten());
            }
        }
        Some(Self { file, has_own_folder, words, requested: pages.requested(app.name(), page) })
    }
}

impl Bundle {
    /// Whether `page` of `app` uses the file `name`. Only a refusal reads the disk, in case the page has just been saved.
    pub fn publishes(&mut self, pages: &Pages, app: &App, page: Page, name: &str) -> bool {
        let has = |bundle: &Self| {
            let current = bundle.pages.get(&page).filter(|own| Some(&own.root.file) == page.file_of(app));
            current.is_some_and(|own| own.published.has(name))
        };
        if !has(self) {
            self.refresh(pages, app);
        }
        has(self)
    }

    pub fn names_code(&self, page: Page, path: &Path) -> bool {
        self.pages.get(&page).is_some_and(|own| own.named_code.contains_key(path))
    }

    /// Changes when code that `page` names is saved, made or removed. It is the same after a restart.
    pub fn code_version(&self, page: Page) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.pages.get(&page).map(|own| Vec::from_iter(own.named_code.values())).hash(&mut hasher);
        hasher.finish()
    }

    /// Collects the files again, if any has changed.
    pub fn refresh(&mut self, pages: &Pages, app: &App) {
        let roots = [Page::Screen, Page::Controller].map(|page| (page, Root::of(pages, app, page)));
        let has_same_roots =
            roots.iter().all(|(page, root)| self.pages.get(page).map(|own| &own.root) == root.as_ref());
        if has_same_roots && self.sources.iter().all(|(path, known)| Version::of(path) == *known) {
            return;
        }
        *self = Self { has_changed: true, ..Self::default() };
        for (page, root) in roots {
            if let Some(root) = root {
                self.collect(page, root, pages.embedded);
            }
        }
    }

    fn collect(&mut self, page: Page, root: Root, embedded: Option<&[(&str, &str)]>) {
        let mut published = Published::new(root.has_own_folder, &root.words);
        let own_name = root.file.file_name().unwrap_or_default().to_string_lossy();
        let named = self.follow(page, &root.file, &own_name, &mut published, embedded);
        let code = named.iter().filter(|name| is_code(name)).map(|name| root.file.with_file_name(name));
        let named_code = code.map(|path| (path.clone(), self.sources.get(&path).copied().flatten())).collect();
        // A file that fits a pattern may have patterns of its own. One that the page has stopped using is left behind.
        let mut waiting = Vec::from_iter(&root.requested);
        while let Some(used) = waiting.iter().position(|name| published.has(name)) {
            self.follow(page, &root.file, waiting.swap_remove(used), &mut published, embedded);
        }
        self.pages.insert(page, Collected { root, published, named_code });
    }

    /// Takes the file `first` and all that it names, at any depth. Returns the names that are new to `published`.
    fn follow(
        &mut self,
        page: Page,
        page_file: &Path,
        first: &str,
        published: &mut Published,
        embedded: Option<&[(&str, &str)]>,
    ) -> Vec<String> {
        let mut queue = VecDeque::from_iter(published.add(first).then(|| first.to_owned()));
        let mut names = Vec::new();
        while let Some(name) = queue.pop_front() {
            let bytes = match embedded {
                Some(files) => files.iter().find(|(own, _)| *own == name).map(|(_, text)| text.as_bytes().into()),
                None => self.read(page_file, &name),
            };
            if let Some(bytes) = bytes {
                queue.extend(published.follow(&name, &bytes));
                if !self.files.insert(page.path_of(&name), bytes) {
                    self.left_out.push(name.clone());
                }
            }
            names.push(name);
        }
        names
    }

    fn read(&mut self, page: &Path, name: &str) -> Option<Arc<[u8]>> {
        let path = page.with_file_name(name);
        self.sources.entry(path).or_insert_with_key(|path| Version::of(path));
        let (mut file, version) = page_file::open(page, name).ok()?;
        if version.length > limits::PAGE_BYTES as u64 {
            self.left_out.push(name.into());
            return None;
        }
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).ok()?;
        Some(bytes.into())
    }

    fn warning(&self, app: &App) -> Option<String> {
        let first = quoted(self.left_out.first()?);
        let limit = format!("{} files and {} MB", limits::PAGE_FILES, limits::PAGE_BYTES >> 20);
        let app = quoted(app.name());
        Some(format!(
            "The pages of {app} are past the limit of {limit}, so a standby lacks some files, such as {first}."
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_files_that_a_page_leads_to_travel() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("lib")).unwrap();
        let files = [
            ("game.html", r#"<script src=lib/main.js></script><img src="my%20boat.png?v=2"><a href=game.toml>"#),
            ("lib/main.js", "import './sea.js'; fetch(`level one.json`); fetch('seats.json')"),
            ("lib/sea.js", "sea.style.background = 'url(../wave.svg)'"),
            ("my boat.png", "'holiday.jpg'"),
            ("level one.json", "{}"),
            ("wave.svg", ""),
            ("holiday.jpg", ""),
            ("game.toml", ""),
            ("seats.json", "number,ticket,link"),
        ];
        files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
        let requested = vec!["holiday.jpg".into()];
        let mut bundle = Bundle::default();
        bundle.collect(
            Page::Screen,
            Root { file: folder.path().join("game.html"), has_own_folder: false, words: BTreeSet::new(), requested },
            None,
        );
        let travels = files.map(|(name, _)| bundle.files.get(&format!("screen/{name}")).is_some());
        assert_eq!(travels, [true, true, true, true, true, true, false, false, false]);
    }
}
