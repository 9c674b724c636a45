//! `/frames`: every frame, as a WebSocket text message.

use std::sync::Arc;

use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use futures::{SinkExt, StreamExt};
use parking_lot::Mutex;
use serde::Deserialize;

use super::Context;
use crate::Frames;
use crate::frames::to_json;
use crate::inbox::{Event, Inbox};

const MOST_READERS: usize = 1024;

pub(super) struct Readers {
    /// The reader that each socket's is forked from. It is never read.
    frames: Frames,
    count: Mutex<usize>,
    inbox: Inbox,
}

/// Counts as a reader while it lives. A node asks a host for frames only while it has a reader.
struct Reader(Arc<Context>);

#[derive(Deserialize)]
pub(super) struct Filter {
    app: Option<String>,
}

impl Readers {
    pub fn new(frames: Frames, inbox: Inbox) -> Self {
        Self { frames, count: Mutex::new(0), inbox }
    }
}

impl Reader {
    fn admit(context: Arc<Context>) -> Option<Self> {
        let mut count = context.readers.count.lock();
        *count = Some(*count + 1).filter(|&count| count <= MOST_READERS)?;
        context.readers.inbox.post(Event::Reading(true));
        drop(count);
        Some(Self(context))
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        let mut count = self.0.readers.count.lock();
        *count -= 1;
        self.0.readers.inbox.post(Event::Reading(*count > 0));
    }
}

pub(super) async fn upgrade(
    State(context): State<Arc<Context>>,
    Query(filter): Query<Filter>,
    socket: WebSocketUpgrade,
) -> Response {
    let frames = context.readers.frames.fork();
    let Some(reader) = Reader::admit(context) else {
        let cause = format!("this node has {MOST_READERS} readers already; read from another\n");
        return (StatusCode::SERVICE_UNAVAILABLE, cause).into_response();
    };
    socket.read_buffer_size(1024).write_buffer_size(0).max_message_size(4096).max_frame_size(4096).on_upgrade(
        async |socket| {
            // Frames are sent from the main runtime, away from the threads that a joining room keeps busy.
            drop(crate::runtime::spawn(stream(socket, frames, filter, reader)).await);
        },
    )
}

async fn stream(socket: WebSocket, mut frames: Frames, filter: Filter, reader: Reader) {
    let (mut sink, mut incoming) = socket.split();
    let sending = async {
        while let Some(frame) = frames.recv().await {
            if filter.app.as_ref().is_none_or(|app| *app == frame.app) {
                sink.send(Message::text(to_json(&frame, frames.take_dropped()))).await?;
            }
        }
        sink.close().await
    };
    // Reading answers pings, and finds out when the reader has gone.
    let reading = async {
        let name = rand::random();
        while let Some(Ok(message)) = incoming.next().await {
            if let Message::Text(text) = message {
                reader.0.frontend.demo.receive_advice(name, &text);
            }
        }
    };
    tokio::select! {
        _ = sending => {}
        () = reading => {}
    }
}
