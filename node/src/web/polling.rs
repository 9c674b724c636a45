//! The source protocol over plain requests, for browsers whose WebSocket hangs.
//!
//! `POST /play` makes a link and answers with its path. On that path `POST` sends messages, `GET` waits
//! for some, and `DELETE` closes it. Messages are one a line.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use parking_lot::Mutex;
use sage_overlay::LinkId;
use tokio::sync::Notify;
use tokio::time::timeout;

use super::{Caller, Failure, Site};
use crate::inbox::{Event, Outlet};

const MOST_SESSIONS: usize = 16_384;
/// Bytes that may wait for a source, beyond one message.
const BACKLOG: usize = 64 * 1024;
/// How long a `GET` waits before it answers with nothing.
const WAIT: Duration = Duration::from_secs(5);
/// A link that has had no `GET` for this long is closed.
const ABANDONED: Duration = Duration::from_secs(15);
const GONE: Failure = (StatusCode::GONE, "that link is closed; POST /play makes another\n");

#[derive(Default)]
pub(super) struct Sessions(Mutex<HashMap<String, Arc<Session>>>);

struct Session {
    link: LinkId,
    /// None once the link is closed.
    unsent: Mutex<Option<Vec<u8>>>,
    /// Wakes a `GET`.
    news: Notify,
    /// Wakes the task that closes the link.
    activity: Notify,
}

impl Session {
    fn close(&self) {
        *self.unsent.lock() = None;
        self.news.notify_one();
        self.activity.notify_one();
    }
}

struct Line(Arc<Session>);

impl Outlet for Line {
    fn send(&mut self, message: Vec<u8>) {
        let mut guard = self.0.unsent.lock();
        let Some(unsent) = guard.as_mut().filter(|unsent| unsent.len() <= BACKLOG) else {
            drop(guard);
            return self.0.close();
        };
        unsent.extend(message.into_iter().chain([b'\n']));
        self.0.news.notify_one();
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl Sessions {
    fn get(&self, name: &str) -> Result<Arc<Session>, Failure> {
        self.0.lock().get(name).cloned().ok_or(GONE)
    }
}

pub(super) async fn open(
    State(site): State<Arc<Site>>,
    Extension(Caller(address)): Extension<Caller>,
) -> Result<String, Failure> {
    let (name, link) = (uuid::Uuid::new_v4().simple().to_string(), site.server.inbox.next_link());
    let session =
        Arc::new(Session { link, unsent: Mutex::new(Some(Vec::new())), news: Notify::new(), activity: Notify::new() });
    match &mut *site.sessions.0.lock() {
        sessions if sessions.len() < MOST_SESSIONS => sessions.insert(name.clone(), session.clone()),
        _ => return Err((StatusCode::SERVICE_UNAVAILABLE, "this node has no room for another link\n")),
    };
    site.server.inbox.post(Event::Opened(link, None, address, Box::new(Line(session.clone()))));
    let path = format!("/play/{name}");
    tokio::spawn(async move {
        while timeout(ABANDONED, session.activity.notified()).await.is_ok() && session.unsent.lock().is_some() {}
        site.sessions.0.lock().remove(&name);
        site.server.inbox.post(Event::Closed(link));
    });
    Ok(path)
}

pub(super) async fn send(
    State(site): State<Arc<Site>>,
    Path(name): Path<String>,
    body: Bytes,
) -> Result<StatusCode, Failure> {
    let link = site.sessions.get(&name)?.link;
    site.server.inbox.room().await;
    let lines = body.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty());
    site.server.inbox.write(|mail| lines.for_each(|line| mail.push_message(link, line)));
    Ok(StatusCode::NO_CONTENT)
}

pub(super) async fn receive(
    State(site): State<Arc<Site>>,
    Path(name): Path<String>,
) -> Result<impl IntoResponse, Failure> {
    let session = site.sessions.get(&name)?;
    session.activity.notify_one();
    let news = async {
        while session.unsent.lock().as_ref().is_some_and(Vec::is_empty) {
            session.news.notified().await;
        }
    };
    let _ = timeout(WAIT, news).await;
    let lines = session.unsent.lock().as_mut().map(std::mem::take).ok_or(GONE)?;
    Ok(([(header::CONTENT_TYPE, "application/jsonl"), (header::CACHE_CONTROL, "no-store")], lines))
}

pub(super) async fn close(State(site): State<Arc<Site>>, Path(name): Path<String>) -> Result<StatusCode, Failure> {
    site.sessions.get(&name)?.close();
    Ok(StatusCode::NO_CONTENT)
}
