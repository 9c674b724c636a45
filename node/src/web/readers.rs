//! `/frames`: every frame, as a WebSocket text message or as a line of one long response.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::Body;
use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::{SinkExt, StreamExt};
use parking_lot::Mutex;
use sage_overlay::{FrameOrigin, Server, ShowId};
use tokio::time::timeout;

use super::frame_filter::FrameFilter;
use super::outage::Outages;
use super::show_query::WantedShow;
use super::{Context, RemoteAddress};
use crate::Frames;
use crate::driver::frames::{to_hostless_json, to_json};
use crate::driver::inbox::Event;
use crate::system::clock;

const MOST_READERS: usize = 1024;
/// A reader that takes nothing for this long loses its place.
const SEND_TIMEOUT: Duration = Duration::from_secs(120);

pub(super) struct Readers {
    /// The reader that each socket's is forked from. It is never read.
    pub frames: Frames,
    pub count: Mutex<usize>,
}

/// Counts as a reader while it lives. A node asks a host for frames only while it has a reader.
struct Reader(Arc<Context>);

impl Reader {
    fn admit(context: Arc<Context>) -> Option<Self> {
        let mut count = context.readers.count.lock();
        *count = Some(*count + 1).filter(|&count| count <= MOST_READERS)?;
        context.server.inbox.post(Event::Reading(true));
        drop(count);
        Some(Self(context))
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        let mut count = self.0.readers.count.lock();
        *count -= 1;
        self.0.server.inbox.post(Event::Reading(*count > 0));
    }
}

pub(super) async fn upgrade(
    State(context): State<Arc<Context>>,
    Query(wanted): Query<WantedShow>,
    socket: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Response {
    let filter =
        match context.ask_now(move |server, now| FrameFilter::new(wanted.clone(), &wanted.find(server, now))).await {
            Ok(Ok(filter)) => filter,
            Ok(Err(ambiguity)) => return (StatusCode::CONFLICT, ambiguity).into_response(),
            Err(failure) => return failure.into_response(),
        };
    let frames = context.readers.frames.fork();
    let Some(reader) = Reader::admit(context) else {
        let cause = format!("this node has {MOST_READERS} readers already; read from another\n");
        return (StatusCode::SERVICE_UNAVAILABLE, cause).into_response();
    };
    let feed = Feed { frames, filter, outages: Outages::default(), reader };
    let Ok(socket) = socket else { return lines(feed) };
    socket.read_buffer_size(1024).write_buffer_size(0).max_message_size(4096).max_frame_size(4096).on_upgrade(
        async |socket| {
            // Frames are sent from the main runtime, away from the threads that a joining room keeps busy.
            drop(crate::system::runtime::spawn(stream(socket, feed)).await);
        },
    )
}

/// What one reader gets.
struct Feed {
    frames: Frames,
    filter: FrameFilter,
    outages: Outages,
    reader: Reader,
}

impl Feed {
    /// The next frame that passes the filter, or word that an app has lost its host. None if the node has stopped.
    async fn next_json(&mut self) -> Option<String> {
        loop {
            if let Some(last) = self.outages.take_silent(clock::now()) {
                let ask = move |server: &Server| (last.if_hostless(server), last);
                match self.reader.0.ask(ask).await.ok()? {
                    (Some(frame), last) => return Some(to_hostless_json(&frame, named_show(last.origin))),
                    (None, last) => self.outages.put_back(clock::now(), &last),
                }
            }
            let Ok(next) = timeout(self.outages.wait(clock::now()), self.frames.recv_with_origin()).await else {
                continue;
            };
            let (frame, origin) = next?;
            if let Some(origin) = origin.filter(|&origin| self.filter.admits(clock::now(), &frame, origin)) {
                self.outages.on_frame(clock::now(), &frame, origin);
                return Some(to_json(&frame, named_show(origin), self.frames.take_dropped()));
            }
        }
    }
}

fn named_show(origin: FrameOrigin) -> Option<ShowId> {
    origin.has_namesake.then_some(origin.show)
}

/// The frames for a browser whose WebSocket hangs.
fn lines(feed: Feed) -> Response {
    let next = async |mut feed: Feed| Some((Ok::<_, Infallible>(feed.next_json().await? + "\n"), feed));
    let headers = [
        (header::CONTENT_TYPE, "application/jsonl"),
        (header::CACHE_CONTROL, "no-store"),
        (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
    ];
    (headers, Body::from_stream(futures::stream::unfold(feed, next))).into_response()
}

/// `POST /frames`: what a reader of [`lines`] would have said on its WebSocket.
pub(super) async fn advise(
    State(context): State<Arc<Context>>,
    Extension(RemoteAddress(address)): Extension<RemoteAddress>,
    text: String,
) -> StatusCode {
    context.frontend.demo.receive_advice(crc32fast::hash(address.ip().to_string().as_bytes()).into(), &text);
    StatusCode::NO_CONTENT
}

async fn stream(socket: WebSocket, mut feed: Feed) {
    let context = feed.reader.0.clone();
    let (mut sink, mut incoming) = socket.split();
    let sending = async {
        while let Some(json) = feed.next_json().await {
            timeout(SEND_TIMEOUT, sink.send(Message::text(json))).await.map_err(axum::Error::new)??;
        }
        sink.close().await
    };
    // Reading answers pings, and finds out when the reader has gone.
    let reading = async {
        let name = rand::random();
        while let Some(Ok(message)) = incoming.next().await {
            if let Message::Text(text) = message {
                context.frontend.demo.receive_advice(name, &text);
            }
        }
    };
    tokio::select! {
        _ = sending => {}
        () = reading => {}
    }
}
