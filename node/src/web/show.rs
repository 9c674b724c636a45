//! What an audience is shown: where to join, and which apps there are.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{Query, RawQuery, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use parking_lot::Mutex;
use sage_overlay::Outline;
use serde::{Deserialize, Serialize};

use super::pages::Page;
use super::rehearsal::Rehearsal;
use super::{Desk, Failure, Pages, Site, assets, json};
use crate::App;
use crate::qr::Qr;

pub(crate) struct Show {
    /// The operator's choice of [`Show::url`].
    url: Option<String>,
    /// Where browsers reach this node, best first.
    addresses: Mutex<Vec<SocketAddr>>,
    /// The apps that this node hosts, as they were last edited.
    pub apps: Mutex<Vec<Arc<App>>>,
    pub pages: Pages,
    pub rehearsal: Rehearsal,
    pub desk: Desk,
}

impl Show {
    pub fn new(url: Option<String>, apps: &[App], pages: Pages, desk: Desk) -> Self {
        let apps = Mutex::new(apps.iter().cloned().map(Arc::new).collect());
        Self { url, addresses: Mutex::default(), apps, pages, rehearsal: Rehearsal::default(), desk }
    }

    pub fn move_to(&self, addresses: &[SocketAddr]) {
        *self.addresses.lock() = addresses.into();
    }

    /// What a phone should open.
    pub fn url(&self) -> String {
        self.url.clone().unwrap_or_else(|| self.own_url())
    }

    pub fn own_url(&self) -> String {
        self.addresses.lock().first().map(|address| format!("http://{address}")).unwrap_or_default()
    }

    /// Whether no other device can reach [`Show::url`].
    pub fn is_offline(&self) -> bool {
        self.url.is_none() && self.addresses.lock().iter().all(|address| address.ip().is_loopback())
    }
}

#[derive(Deserialize)]
pub(super) struct Wanted {
    app: Option<String>,
    text: Option<String>,
}

/// `/`: the app's own controller if it has one here, or else the built-in one.
pub(super) async fn controller(
    State(site): State<Arc<Site>>,
    Query(wanted): Query<Wanted>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Result<Response, Failure> {
    if site.show.pages.has(Page::Controller) {
        let first = site.ask(|server| server.outlines().into_iter().next().map(|app| app.name)).await?;
        if let Some(path) = wanted.app.or(first).and_then(|app| site.show.pages.path(&app, Page::Controller)) {
            let query = query.map(|query| format!("?{query}")).unwrap_or_default();
            return Ok(Redirect::temporary(&format!("{path}{query}")).into_response());
        }
    }
    Ok(assets::CONTROLLER.answer(&headers))
}

/// `/apps`.
pub(super) async fn apps(State(site): State<Arc<Site>>) -> Result<Response, Failure> {
    #[derive(Serialize)]
    struct Listing {
        url: String,
        offline: bool,
        addresses: Vec<SocketAddr>,
        simulated: u32,
        apps: Vec<Listed>,
    }
    #[derive(Serialize)]
    struct Listed {
        #[serde(flatten)]
        outline: Outline,
        screen: Option<String>,
    }
    let (outlines, show) = (site.ask(|server| server.outlines()).await?, &site.show);
    let listed = |outline: Outline| Listed { screen: show.pages.path(&outline.name, Page::Screen), outline };
    let addresses = show.addresses.lock().clone();
    let apps = outlines.into_iter().map(listed).collect();
    Ok(json(&Listing {
        url: show.url(),
        offline: show.is_offline(),
        addresses,
        simulated: show.rehearsal.people(),
        apps,
    }))
}

/// `/qr.svg`: the address to join at, or any `?text=`.
pub(super) async fn qr(State(site): State<Arc<Site>>, Query(wanted): Query<Wanted>) -> Result<Response, Failure> {
    let text = Some(wanted.text.unwrap_or_else(|| site.show.url())).filter(|text| text.len() <= 512);
    let qr =
        text.as_deref().and_then(Qr::new).ok_or((StatusCode::BAD_REQUEST, "a QR code here holds up to 512 bytes\n"))?;
    Ok(([(header::CONTENT_TYPE, "image/svg+xml"), (header::CACHE_CONTROL, "no-cache")], qr.svg()).into_response())
}
