//! An app's own pages, and the files beside them, under `/apps/APP/screen/` and `/apps/APP/controller/`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Cursor;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::extract::{self, State};
use axum::http::{HeaderMap, Method, header};
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sage_overlay::{OwnPages, limits};
use serde::Deserialize;

use super::file_response::respond;
use super::loaded_files::{LoadedFiles, is_code};
use super::page_bundle::Bundle;
use super::page_file::{self, Withheld};
use super::published::{encoding_of, is_served, kind_of};
use super::{Context, Failure, NOT_FOUND};
use crate::app::{App, Registry};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Page {
    Screen,
    Controller,
}

impl Page {
    /// The path below `/apps/APP/` of a file beside the page.
    pub fn path_of(self, name: &str) -> String {
        format!("{}/{name}", if self == Self::Screen { "screen" } else { "controller" })
    }

    pub fn file_of(self, app: &App) -> Option<&PathBuf> {
        match self {
            Self::Screen => app.local.screen.as_ref(),
            Self::Controller => app.local.controller.as_ref(),
        }
    }
}

pub(crate) struct Pages {
    pub(super) apps: Registry,
    /// The files that browsers have been given, by app.
    requested: Mutex<BTreeSet<(String, Page, String)>>,
    /// The files that each app's pages use.
    pub(super) bundles: Mutex<BTreeMap<String, Bundle>>,
    /// The files whose refusal has been logged.
    refused: Mutex<BTreeSet<PathBuf>>,
    /// What each app's projector page has loaded.
    loaded: Mutex<BTreeMap<String, LoadedFiles>>,
    /// Files by name, if they are in the binary rather than on disk.
    pub(super) embedded: Option<&'static [(&'static str, &'static str)]>,
}

impl Pages {
    pub fn new(apps: Registry, embedded: Option<&'static [(&'static str, &'static str)]>) -> Self {
        Self {
            apps,
            requested: Mutex::default(),
            bundles: Mutex::default(),
            refused: Mutex::default(),
            loaded: Mutex::default(),
            embedded,
        }
    }

    pub fn are_embedded(&self) -> bool {
        self.embedded.is_some()
    }

    /// The files beside a page that browsers have been given.
    pub(super) fn requested(&self, app: &str, page: Page) -> Vec<String> {
        let requested = self.requested.lock();
        requested.iter().filter(|own| own.0 == app && own.1 == page).map(|(_, _, name)| name.clone()).collect()
    }

    pub(super) fn has(&self, page: Page) -> bool {
        self.apps.all().iter().any(|app| page.file_of(app).is_some())
    }

    /// Where a browser finds the page.
    pub(super) fn path(&self, app: &str, page: Page) -> Option<String> {
        self.path_of(&*self.apps.get(app)?, page)
    }

    /// Where browsers find the pages that `app` names.
    pub fn paths(&self, app: &App) -> OwnPages {
        OwnPages { screen: self.path_of(app, Page::Screen), controller: self.path_of(app, Page::Controller) }
    }

    fn path_of(&self, app: &App, page: Page) -> Option<String> {
        const ESCAPED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
        let file = page.file_of(app)?;
        let file = file.file_name().filter(|_| self.embedded.is_some() || file.is_file())?.to_str()?;
        let app = utf8_percent_encode(app.name(), ESCAPED);
        Some(format!("/apps/{app}/{}", page.path_of(&utf8_percent_encode(file, ESCAPED).to_string())))
    }

    /// The file `name` beside a page, with its `ETag`, if the room may have it. It reads the disk.
    fn open(&self, app: &App, page: Page, page_file: &Path, name: &str) -> Result<(File, String), Withheld> {
        let (file, version) = page_file::open(page_file, name)?;
        let mut bundles = self.bundles.lock();
        let bundle = bundles.entry(app.name().into()).or_default();
        if !bundle.publishes(self, app, page, name) {
            return Err(Withheld::Unused);
        }
        let path = page_file.with_file_name(name);
        if page == Page::Screen && is_code(name) && !bundle.names_code(page, &path) {
            self.loaded.lock().entry(app.name().into()).or_default().add(path, version);
        }
        let mut requested = self.requested.lock();
        if requested.len() < limits::HOSTED * limits::PAGE_FILES {
            requested.insert((app.name().into(), page, name.into()));
        }
        Ok((file, version.tag()))
    }

    /// Tells a page's author, once, why a file that exists was not found.
    fn log_refusal(&self, path: PathBuf, withheld: Withheld) {
        let cause = match withheld {
            Withheld::Missing => return,
            Withheld::Unused => "the app's page does not use it\n  if it should be public, name it in the page, or move both into a folder below the app file's".into(),
            Withheld::Secret(secret) => format!("it holds {secret}"),
        };
        let mut refused = self.refused.lock();
        if refused.len() < limits::PAGE_FILES && refused.insert(path.clone()) {
            tracing::warn!("a browser was refused {path:?}, since {cause}");
        }
    }

    /// Changes whenever the code of the app's projector page does. It reads the disk.
    fn screen_version(&self, app: &App) -> String {
        let mut bundles = self.bundles.lock();
        let bundle = bundles.entry(app.name().into()).or_default();
        bundle.refresh(self, app);
        let saves = self.loaded.lock().get_mut(app.name()).map_or(0, LoadedFiles::saves);
        format!("{:x}-{saves}", bundle.code_version(Page::Screen))
    }

    /// Looks for a file among this node's own. It reads the disk.
    fn find(&self, app: &str, page: Page, name: &str, wants_version: bool) -> Result<Found, Failure> {
        let Some(app) = self.apps.get(app) else { return Ok(Found::Elsewhere) };
        let Some(page_file) = page.file_of(&app) else { return Ok(Found::Elsewhere) };
        if let Some(files) = self.embedded {
            return files.iter().find(|(own, _)| *own == name).map(|(_, text)| Found::Embedded(text)).ok_or(NOT_FOUND);
        }
        if !page_file.is_file() {
            return Ok(Found::Elsewhere);
        }
        let (file, tag) = self.open(&app, page, page_file, name).map_err(|withheld| {
            self.log_refusal(page_file.with_file_name(name), withheld);
            NOT_FOUND
        })?;
        let version = (wants_version && page == Page::Screen).then(|| self.screen_version(&app));
        Ok(Found::OnDisk { file, tag, version })
    }
}

enum Found {
    OnDisk {
        file: File,
        tag: String,
        version: Option<String>,
    },
    Embedded(&'static str),
    /// This node lacks the page, and may have been sent it by the host.
    Elsewhere,
}

pub(super) async fn file(
    State(context): State<Arc<Context>>,
    extract::Path((app, page, name)): extract::Path<(String, Page, String)>,
    method: Method,
    request: HeaderMap,
) -> Result<Response, Failure> {
    if !is_served(&name) {
        return Err(NOT_FOUND);
    }
    let is_probe = method == Method::HEAD;
    let find = {
        let (frontend, app, name) = (context.frontend.clone(), app.clone(), name.clone());
        move || frontend.pages.find(&app, page, &name, is_probe)
    };
    let tag_of = |bytes: &[u8]| format!("\"{:x}-{:x}\"", bytes.len(), crc32fast::hash(bytes));
    let (response, version) = match tokio::task::spawn_blocking(find).await.map_err(|_| NOT_FOUND)?? {
        Found::OnDisk { file, tag, version } => {
            (respond(tokio::fs::File::from_std(file), tag, &request).await, version)
        }
        Found::Embedded(text) => (respond(Cursor::new(text), tag_of(text.as_bytes()), &request).await, None),
        Found::Elsewhere => {
            let path = page.path_of(&name);
            let bytes = context.ask(move |server| server.page_file(&app, &path)).await?.ok_or(NOT_FOUND)?;
            let tag = tag_of(&bytes);
            (respond(Cursor::new(bytes), tag, &request).await, None)
        }
    };
    let kind = mime_guess::from_ext(&kind_of(&name)).first_or_octet_stream();
    let charset = if kind.type_() == "text" { "; charset=utf-8" } else { "" };
    let headers = [(header::CONTENT_TYPE, format!("{kind}{charset}")), (header::CACHE_CONTROL, "no-cache".into())];
    let encoding = encoding_of(&name).map(|encoding| [(header::CONTENT_ENCODING, encoding)]);
    // The built-in pages of any node ask this: whether they can reach the page, and whether to load it again.
    let probed = is_probe.then(|| {
        [
            ("sage-saves", version.unwrap_or_default()),
            ("access-control-allow-origin", "*".into()),
            ("access-control-expose-headers", "sage-saves".into()),
        ]
    });
    Ok((headers, encoding, probed, response.map_err(|_| NOT_FOUND)?).into_response())
}
