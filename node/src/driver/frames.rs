//! A stream of frames that can never hold up its host.

use std::sync::Arc;

use sage_aggregation::Frame;
use sage_overlay::{FrameOrigin, Observer, ShowId};
use serde::Serialize;
use tokio::sync::broadcast::{self, error::RecvError};

use crate::driver::Driver;

/// Frames that may wait for a reader.
const BACKLOG: usize = 256;

/// A frame, with its origin if it may be of any show.
type Item = (Arc<Frame>, Option<FrameOrigin>);

pub(crate) struct FrameSender(broadcast::Sender<Item>);

impl FrameSender {
    /// Never waits. A frame that has no reader is dropped.
    pub fn send(&self, frame: Arc<Frame>) {
        let _ = self.0.send((frame, None));
    }

    pub fn relay(&self, frame: Arc<Frame>, origin: FrameOrigin) {
        let _ = self.0.send((frame, Some(origin)));
    }
}

/// Frames in order, until their node stops. A reader that is 256 frames behind loses the oldest.
///
/// As an [`Iterator`] it waits for each frame. Async code calls [`Frames::recv`], and a game loop
/// [`Frames::ready`].
pub struct Frames {
    receiver: broadcast::Receiver<Item>,
    dropped: u64,
    /// The observer that the frames come from, if any. It runs as long as this reader lives.
    pub(crate) watcher: Option<Arc<Driver<Observer>>>,
}

impl Frames {
    pub(crate) fn channel() -> (FrameSender, Self) {
        let (feed, receiver) = broadcast::channel(BACKLOG);
        (FrameSender(feed), Self { receiver, dropped: 0, watcher: None })
    }

    /// Another reader, from the next frame on.
    pub(crate) fn fork(&self) -> Self {
        Self { receiver: self.receiver.resubscribe(), dropped: 0, watcher: self.watcher.clone() }
    }

    /// The next frame, or none if the node has stopped. It works on any async runtime.
    pub async fn recv(&mut self) -> Option<Arc<Frame>> {
        self.recv_with_origin().await.map(|(frame, _)| frame)
    }

    pub(crate) async fn recv_with_origin(&mut self) -> Option<Item> {
        loop {
            match self.receiver.recv().await {
                Ok(item) => return Some(item),
                Err(RecvError::Lagged(count)) => self.dropped += count,
                Err(RecvError::Closed) => return None,
            }
        }
    }

    /// The next frame if it has come, without waiting.
    pub fn ready(&mut self) -> Option<Arc<Frame>> {
        futures::FutureExt::now_or_never(tokio::task::coop::unconstrained(self.recv())).flatten()
    }

    /// Whether the node has stopped. Frames may still be waiting.
    pub fn has_ended(&self) -> bool {
        self.receiver.is_closed()
    }

    /// How many frames this reader has lost since the last call.
    pub fn take_dropped(&mut self) -> u64 {
        std::mem::take(&mut self.dropped)
    }
}

impl Iterator for Frames {
    type Item = Arc<Frame>;

    fn next(&mut self) -> Option<Arc<Frame>> {
        futures::executor::block_on(tokio::task::coop::unconstrained(self.recv()))
    }
}

/// A frame as one line of JSON. It says so if its reader lost some before it, and names its `show` if that is given.
pub(crate) fn to_json(frame: &Frame, show: Option<ShowId>, dropped: u64) -> String {
    encode(frame, show, dropped, None)
}

/// An app's last frame once more, which says that its host has gone.
pub(crate) fn to_hostless_json(frame: &Frame, show: Option<ShowId>) -> String {
    encode(frame, show, 0, Some(false))
}

fn encode(frame: &Frame, show: Option<ShowId>, dropped: u64, live: Option<bool>) -> String {
    #[derive(Serialize)]
    struct Json<'a> {
        #[serde(flatten)]
        frame: &'a Frame,
        #[serde(skip_serializing_if = "Option::is_none")]
        show: Option<ShowId>,
        #[serde(skip_serializing_if = "Option::is_none")]
        dropped: Option<u64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        live: Option<bool>,
    }
    serde_json::to_string(&Json { frame, show, dropped: (dropped > 0).then_some(dropped), live })
        .expect("a frame has only text keys")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_reader_loses_the_oldest_frames_and_is_told() {
        let (feed, mut frames) = Frames::channel();
        for tick in 1..=300 {
            feed.send(Arc::new(Frame::new("a".into(), tick, Default::default())));
        }
        let first = frames.ready().unwrap();
        assert_eq!(to_json(&first, None, frames.take_dropped()), r#"{"app":"a","tick":45,"groups":{},"dropped":44}"#);
        drop(feed);
        assert_eq!(frames.count(), 255);
    }
}
