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

use super::{Context, Failure, RemoteAddress};
use crate::driver::inbox::{Event, LinkSender};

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
    /// The lines that wait for a `GET`; or none once the link is closed.
    unsent: Mutex<Option<Vec<u8>>>,
    /// Wakes a `GET`.
    readable: Notify,
    /// Wakes the task that closes the link.
    activity: Notify,
}

impl Session {
    fn close(&self) {
        *self.unsent.lock() = None;
        self.readable.notify_one();
        self.activity.notify_one();
    }
}

struct SessionSender(Arc<Session>);

impl LinkSender for SessionSender {
    fn send(&mut self, message: Vec<u8>) {
        let mut guard = self.0.unsent.lock();
        let Some(unsent) = guard.as_mut().filter(|unsent| unsent.len() <= BACKLOG) else {
            drop(guard);
            return self.0.close();
        };
        unsent.extend(message.into_iter().chain([b'\n']));
        self.0.readable.notify_one();
    }
}

impl Drop for SessionSender {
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
    State(context): State<Arc<Context>>,
    Extension(RemoteAddress(address)): Extension<RemoteAddress>,
) -> Result<String, Failure> {
    let name = uuid::Uuid::new_v4().simple().to_string();
    let link = context.server.inbox.next_link();
    let unsent = Mutex::new(Some(Vec::new()));
    let session = Arc::new(Session { link, unsent, readable: Notify::new(), activity: Notify::new() });
    match &mut *context.sessions.0.lock() {
        sessions if sessions.len() < MOST_SESSIONS => sessions.insert(name.clone(), session.clone()),
        _ => return Err((StatusCode::SERVICE_UNAVAILABLE, "this node has no room for another link\n")),
    };
    let sender = Box::new(SessionSender(session.clone()));
    context.server.inbox.post(Event::Opened { link, node: None, address, sender });
    let path = format!("/play/{name}");
    tokio::spawn(async move {
        while timeout(ABANDONED, session.activity.notified()).await.is_ok() && session.unsent.lock().is_some() {}
        context.sessions.0.lock().remove(&name);
        context.server.inbox.post(Event::Closed(link));
    });
    Ok(path)
}

pub(super) async fn send(
    State(context): State<Arc<Context>>,
    Path(name): Path<String>,
    body: Bytes,
) -> Result<StatusCode, Failure> {
    let link = context.sessions.get(&name)?.link;
    context.server.inbox.room().await;
    let lines = body.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty());
    context.server.inbox.write(|batch| lines.for_each(|line| batch.push_message(link, line)));
    Ok(StatusCode::NO_CONTENT)
}

pub(super) async fn receive(
    State(context): State<Arc<Context>>,
    Path(name): Path<String>,
) -> Result<impl IntoResponse, Failure> {
    let session = context.sessions.get(&name)?;
    session.activity.notify_one();
    let readable = async {
        while session.unsent.lock().as_ref().is_some_and(Vec::is_empty) {
            session.readable.notified().await;
        }
    };
    let _ = timeout(WAIT, readable).await;
    let lines = session.unsent.lock().as_mut().map(std::mem::take).ok_or(GONE)?;
    Ok(([(header::CONTENT_TYPE, "application/jsonl"), (header::CACHE_CONTROL, "no-store")], lines))
}

pub(super) async fn close(
    State(context): State<Arc<Context>>,
    Path(name): Path<String>,
) -> Result<StatusCode, Failure> {
    context.sessions.get(&name)?.close();
    Ok(StatusCode::NO_CONTENT)
}
