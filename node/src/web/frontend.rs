//! What an audience is shown: where to join, and which apps there are.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Extension;
use axum::extract::{Query, RawQuery, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use parking_lot::Mutex;
use sage_overlay::{Outline, Server};
use serde::{Deserialize, Serialize};

use super::connection::{LocalAddress, RemoteAddress};
use super::demo::DemoState;
use super::pages::Page;
use super::{Context, Failure, Pages, assets, json};
use crate::Options;
use crate::text::qr::Qr;

/// What a node shows its audience, through its routes and its terminal view.
pub(crate) struct Frontend {
    /// The operator's choice of [`Frontend::url`].
    url: Option<String>,
    /// Whether the operator has said which address comes first.
    is_advertised: bool,
    /// Where browsers reach this node, best first.
    addresses: Mutex<Vec<SocketAddr>>,
    pub pages: Pages,
    pub demo: DemoState,
}

impl Frontend {
    pub fn new(options: &Options, pages: Pages) -> Self {
        Self {
            url: options.url.clone(),
            is_advertised: options.advertise.is_some(),
            addresses: Mutex::default(),
            pages,
            demo: DemoState::default(),
        }
    }

    pub fn set_addresses(&self, addresses: &[SocketAddr]) {
        *self.addresses.lock() = addresses.into();
    }

    /// The URL that a phone should open.
    pub fn url(&self) -> String {
        self.url.clone().unwrap_or_else(|| self.own_url())
    }

    /// [`Frontend::url`] for the phones beside a page that has reached this node at `local`, which may be one network of several.
    fn url_beside(&self, LocalAddress(local): LocalAddress) -> String {
        let is_chosen = self.url.is_some() || self.is_advertised;
        let beside = self.addresses.lock().iter().find(|own| own.ip() == local.ip().to_canonical()).copied();
        match beside {
            Some(address) if !is_chosen => format!("http://{address}"),
            _ => self.url(),
        }
    }

    pub fn own_url(&self) -> String {
        self.addresses.lock().first().map(|address| format!("http://{address}")).unwrap_or_default()
    }

    /// Whether no other device can reach [`Frontend::url`].
    pub fn is_offline(&self) -> bool {
        self.url.is_none() && self.addresses.lock().iter().all(|address| address.ip().is_loopback())
    }
}

#[derive(Deserialize)]
pub(super) struct Wanted {
    app: Option<String>,
    text: Option<String>,
    to: Option<String>,
}

/// `/`: the app's own controller if it has one here, or else the built-in one.
pub(super) async fn controller(
    State(context): State<Arc<Context>>,
    Query(wanted): Query<Wanted>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Result<Response, Failure> {
    if context.frontend.pages.has(Page::Controller) {
        let first = context.ask(|server| server.outlines().into_iter().next().map(|app| app.name)).await?;
        if let Some(path) = wanted.app.or(first).and_then(|app| context.frontend.pages.path(&app, Page::Controller)) {
            let query = query.map(|query| format!("?{query}")).unwrap_or_default();
            return Ok(Redirect::temporary(&format!("{path}{query}")).into_response());
        }
    }
    Ok(assets::controller(&headers).answer_in_turn(&headers))
}

/// `/id`: sends a browser on `?to=` a page of another server, with the id that it has here. The id is a secret, so it goes
/// to no other address.
pub(super) async fn id(
    State(context): State<Arc<Context>>,
    Query(wanted): Query<Wanted>,
    headers: HeaderMap,
) -> Result<Response, Failure> {
    let address = wanted.to.and_then(|to| to.strip_prefix("http://")?.split_once('/')?.0.parse::<SocketAddr>().ok());
    let is_member = context.ask(move |server| address.is_some_and(|address| server.has_member_at(address))).await?;
    Ok(if is_member { assets::ID.answer(&headers) } else { Redirect::temporary("/").into_response() })
}

/// `/apps`.
pub(super) async fn apps(
    State(context): State<Arc<Context>>,
    Extension(RemoteAddress(remote)): Extension<RemoteAddress>,
    Extension(local): Extension<LocalAddress>,
) -> Result<Response, Failure> {
    #[derive(Serialize)]
    struct Listing {
        url: String,
        offline: bool,
        addresses: Vec<SocketAddr>,
        other_hosts: Vec<SocketAddr>,
        simulated: u32,
        #[serde(skip_serializing_if = "Option::is_none")]
        cue_token: Option<String>,
        apps: Vec<Listed>,
    }
    #[derive(Serialize)]
    struct Listed {
        #[serde(flatten)]
        outline: Outline,
        screen: Option<String>,
        live: bool,
        locked: bool,
    }
    let ip = remote.ip().to_canonical();
    let list = move |server: &Server| {
        let statuses = server.app_statuses();
        let listed = |outline: Outline| {
            let status = statuses.iter().find(|status| status.name == outline.name);
            Listed {
                screen: server.screen_url(&outline.name, ip).filter(|url| !url.starts_with('/')),
                live: status.is_some_and(|status| status.live),
                locked: status.is_some_and(|status| status.locked),
                outline,
            }
        };
        (Vec::from_iter(server.outlines().into_iter().map(listed)), server.other_hosts())
    };
    let (mut apps, other_hosts) = context.ask(list).await?;
    let frontend = &context.frontend;
    for app in &mut apps {
        if let Some(own) = frontend.pages.path(&app.outline.name, Page::Screen) {
            app.screen = Some(own);
        }
    }
    let addresses = frontend.addresses.lock().clone();
    // Whoever sits at a demo's own machine has typed its address, and has not followed the printed link.
    let is_own = frontend.url.is_none() && (ip.is_loopback() || addresses.iter().any(|own| own.ip() == ip));
    Ok(json(&Listing {
        cue_token: (is_own && frontend.pages.are_embedded()).then(|| sage_overlay::cue_token(&context.desk.token.0)),
        url: frontend.url_beside(local),
        offline: frontend.is_offline(),
        addresses,
        other_hosts,
        simulated: frontend.demo.people(),
        apps,
    }))
}

/// `/qr.svg`: the address to join at, or any `?text=`.
pub(super) async fn qr(
    State(context): State<Arc<Context>>,
    Query(wanted): Query<Wanted>,
    Extension(local): Extension<LocalAddress>,
) -> Result<Response, Failure> {
    let text = wanted.text.unwrap_or_else(|| context.frontend.url_beside(local));
    let qr = if text.len() <= 512 { Qr::new(&text) } else { None };
    let qr = qr.ok_or((StatusCode::BAD_REQUEST, "a QR code here holds up to 512 bytes\n"))?;
    Ok(([(header::CONTENT_TYPE, "image/svg+xml"), (header::CACHE_CONTROL, "no-cache")], qr.svg()).into_response())
}
