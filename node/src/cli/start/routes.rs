//! The start page's server. It listens on loopback alone, and demands a secret, since a machine may have other users.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{Query, Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use super::launcher::{Launcher, Role};
use super::shell::Shell;
use super::shows::{Shows, Template};
use super::summary::Summary;
use crate::cli::demo::Demo;
use crate::network::ports::Port;
use crate::system::runtime::{self, Task};
use crate::web::{Passes, assets, json, qr_image};
use crate::{Error, NodeId, Peer, ShowId};

pub(super) struct StartPage {
    address: SocketAddr,
    context: Arc<Context>,
    _server: Task<std::io::Result<()>>,
}

struct Context {
    launcher: Arc<Launcher>,
    shell: Option<Arc<Shell>>,
    secret: String,
    passes: Passes,
}

/// The keys of the start page's requests. Each takes the ones that it needs.
#[derive(Deserialize)]
struct Keys {
    demo: Option<Demo>,
    template: Option<Template>,
    show: Option<ShowId>,
    node: Option<NodeId>,
    #[serde(default)]
    on: bool,
    #[serde(default)]
    text: String,
}

type Handler = fn(&Context, Keys, &[u8]) -> Result<Response, Error>;

#[derive(Serialize)]
struct PageState {
    #[serde(flatten)]
    summary: Summary,
    /// None unless the device can start a hotspot.
    hotspot: Option<BTreeMap<String, String>>,
}

impl StartPage {
    pub fn start(launcher: Arc<Launcher>, shell: Option<Arc<Shell>>) -> Result<Self, Error> {
        let (listener, address) = Port::HTTP.bind(Some((Ipv4Addr::LOCALHOST, 0).into()))?;
        let secret = uuid::Uuid::new_v4().simple().to_string();
        let context = Arc::new(Context { launcher, shell, secret, passes: Passes::default() });
        let blocking = |handler: Handler| {
            move |State(context): State<Arc<Context>>, Query(keys): Query<Keys>, body: Bytes| {
                run(handler, context, keys, body)
            }
        };
        let router = Router::new()
            .route("/state", get(blocking(state)))
            .route("/shows", get(blocking(|_, _, _| Ok(json(&Shows::find()?.list())))))
            .route("/begin", post(blocking(begin)))
            .route("/import", post(blocking(import)))
            .route("/end", post(blocking(end)))
            .route(
                "/helping",
                post(blocking(|context, keys, _| context.changed(context.launcher.set_helping(keys.on)))),
            )
            .route("/peer", post(blocking(help_at)))
            .route("/desk", post(blocking(desk_link)))
            .route("/hotspot", post(blocking(hotspot)))
            .route_layer(middleware::from_fn_with_state(context.clone(), guard))
            .route(
                "/",
                get(async |headers: HeaderMap| ([(header::X_FRAME_OPTIONS, "DENY")], assets::START.answer(&headers))),
            )
            .route("/qr.svg", get(async |Query(keys): Query<Keys>| qr_image(&keys.text)))
            .route("/pass", context.passes.route())
            .with_state(context.clone());
        Ok(Self { address, context, _server: runtime::spawn(axum::serve(listener, router).into_future()) })
    }

    /// The link for the device's own user. It works until the process ends.
    pub fn link(&self) -> String {
        format!("http://{}/#start={}", self.address, self.context.secret)
    }

    /// A link to give to another program. Other users of the machine can read its arguments.
    pub fn one_time_link(&self) -> String {
        self.context.passes.link(&format!("http://{}/", self.address), &self.context.secret)
    }
}

impl Context {
    /// Answers a request that has changed the device's role, or has tried to.
    fn changed(&self, result: Result<(), Error>) -> Result<Response, Error> {
        self.shell.iter().for_each(|shell| shell.on_new_role());
        result.map(IntoResponse::into_response)
    }
}

async fn guard(State(context): State<Arc<Context>>, request: Request, next: Next) -> Response {
    let given = request.headers().get(header::AUTHORIZATION).map_or(&[][..], HeaderValue::as_bytes);
    if given.ct_eq(format!("Bearer {}", context.secret).as_bytes()).into() {
        next.run(request).await
    } else {
        (StatusCode::UNAUTHORIZED, "this needs the link that sage-node has printed\n").into_response()
    }
}

async fn run(handler: Handler, context: Arc<Context>, keys: Keys, body: Bytes) -> Response {
    match tokio::task::spawn_blocking(move || handler(&context, keys, &body)).await {
        Ok(Ok(response)) => response,
        Ok(Err(error)) => (StatusCode::BAD_REQUEST, format!("{error}\n")).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{error}\n")).into_response(),
    }
}

fn state(context: &Context, _: Keys, _: &[u8]) -> Result<Response, Error> {
    let hotspot = context.shell.as_ref().map(|shell| shell.hotspot.lock().clone());
    Ok(json(&PageState { summary: Summary::of(&context.launcher), hotspot }))
}

/// Begins a `demo`, or a new show from a `template` with `text` as its title, or else the file that `text` names.
fn begin(context: &Context, keys: Keys, _: &[u8]) -> Result<Response, Error> {
    let status = context.launcher.current().1.and_then(|node| node.status().ok());
    let running = Vec::from_iter(status.into_iter().flat_map(|status| status.apps).map(|app| app.name));
    let prepare = || match (keys.demo, keys.template) {
        (Some(demo), _) => Ok(Role::Demo(demo)),
        (None, Some(template)) => Shows::find()?.create(template, &keys.text, &running).map(Role::Hosting),
        (None, None) => match Shows::find()?.path(&keys.text) {
            path if path.is_file() => Ok(Role::Hosting(path)),
            path => Err(Error::Usage(format!("there is no file {}", path.display()))),
        },
    };
    context.changed(context.launcher.begin_show(prepare))
}

/// Ends the show on this `node`. A second tab may know only of an earlier one.
fn end(context: &Context, keys: Keys, _: &[u8]) -> Result<Response, Error> {
    let node = keys.node.ok_or_else(|| Error::Usage("give the `node` whose show is to end".into()))?;
    context.changed(context.launcher.end_show(node))
}

/// Begins the file that is the body, and whose name is `text`.
fn import(context: &Context, keys: Keys, body: &[u8]) -> Result<Response, Error> {
    context.changed(context.launcher.begin_show(|| Shows::find()?.import(&keys.text, body).map(Role::Hosting)))
}

/// `text` is the address at which people join, which the projector shows without its scheme.
fn help_at(context: &Context, keys: Keys, _: &[u8]) -> Result<Response, Error> {
    let address = keys.text.trim();
    let link = if address.contains("://") { address.into() } else { format!("http://{address}") };
    let cure = "give the address under the show's QR code, like 192.168.1.20:8400";
    let peer: Peer = link.parse().map_err(|_| Error::Usage(cure.into()))?;
    context.changed(context.launcher.help_at(peer))
}

/// A link to the desk of the device's own show, or of the `show` that it carries.
fn desk_link(context: &Context, keys: Keys, _: &[u8]) -> Result<Response, Error> {
    let (role, node) = context.launcher.current();
    let no_desk = || Error::Usage("that show is no longer on this node".into());
    let node = node.ok_or_else(no_desk)?;
    let token = match keys.show {
        None => role.has_own_show().then(|| node.token.0.clone()),
        Some(show) => {
            let desks = node.driver.handle.ask(|server, _| server.carried_desks()).unwrap_or_default();
            desks.into_iter().find(|&(own, _)| own == show).map(|(_, token)| token)
        }
    };
    Ok(node.passes.desk_link(&node.local_url(), &token.ok_or_else(no_desk)?).into_response())
}

fn hotspot(context: &Context, keys: Keys, _: &[u8]) -> Result<Response, Error> {
    let shell =
        context.shell.as_ref().ok_or_else(|| Error::Usage("only the Android app can start a hotspot".into()))?;
    shell.ask_for_hotspot(keys.on);
    Ok(().into_response())
}
