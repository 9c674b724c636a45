//! One link: messages on one stream, each after its length in four big-endian bytes.

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures::channel::{mpsc, oneshot};
use futures::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, StreamExt};
use sage_overlay::{LinkId, NodeId, limits};

use crate::driver::inbox::{Event, Inbox, LinkSender};

/// The protocol's name has no version: messages do, so that a node of another release is told why it is refused.
pub(super) const PROTOCOL: &str = "/sage/link";
/// Bytes that may wait for a link. A new link is sent the settings of every app at once.
const BACKLOG: usize = 32 * limits::MESSAGE_BYTES;
/// How long a closed link has to deliver its last messages.
pub(super) const LINGER: Duration = Duration::from_millis(500);
/// The read buffer's first size, which holds most messages whole. It grows for a large one, as the bytes arrive.
const FIRST_BUFFER_BYTES: usize = 256;
const HEADER: usize = 4;

/// Tells the machine of a link's end, however that comes.
pub(super) struct CloseGuard {
    pub inbox: Inbox,
    pub link: LinkId,
    pub foreign: bool,
}

impl Drop for CloseGuard {
    fn drop(&mut self) {
        self.inbox.post(if self.foreign { Event::Foreign(self.link) } else { Event::Closed(self.link) });
    }
}

struct QueueSender {
    messages: mpsc::UnboundedSender<Vec<u8>>,
    waiting: Arc<AtomicUsize>,
    /// Dropping this sender closes the link.
    open: Option<oneshot::Sender<()>>,
}

impl LinkSender for QueueSender {
    fn send(&mut self, message: Vec<u8>) {
        if self.waiting.fetch_add(message.capacity(), Ordering::Relaxed) > BACKLOG {
            self.messages.close_channel();
            self.open = None;
        }
        let _ = self.messages.unbounded_send(message);
    }
}

/// Carries messages both ways until either side closes the link.
pub(super) async fn run(
    stream: impl AsyncRead + AsyncWrite,
    link: LinkId,
    node: NodeId,
    address: SocketAddr,
    inbox: &Inbox,
) {
    let ((messages, queued), (open, closed)) = (mpsc::unbounded(), oneshot::channel());
    let waiting = Arc::new(AtomicUsize::new(0));
    let queue = QueueSender { messages, waiting: waiting.clone(), open: Some(open) };
    inbox.post(Event::Opened { link, node: Some(node), address, sender: Box::new(queue) });

    let (reader, writer) = stream.split();
    let (mut reading, mut writing) = (pin!(read(reader, link, inbox)), pin!(write(writer, queued, &waiting)));
    let lingered = async {
        let _ = closed.await;
        Box::pin(tokio::time::sleep(LINGER)).await;
    };
    // After its own close, this side reads on: the other's close says that everything has arrived.
    tokio::select! {
        _ = &mut reading => {}
        Err(_) = &mut writing => {}
        () = lingered => {}
    }
}

/// tokio-util's `LengthDelimitedCodec` is not used: after four bytes from a stranger its buffer is 1 MiB, and this one
/// is still 256 bytes.
async fn read(mut stream: impl AsyncRead + Unpin, link: LinkId, inbox: &Inbox) -> io::Result<()> {
    let (mut buffer, mut filled) = (vec![0; FIRST_BUFFER_BYTES], 0);
    loop {
        match stream.read(&mut buffer[filled..]).await? {
            0 => return Ok(()),
            count => filled += count,
        }
        let was_full = filled == buffer.len();
        let mut rest = &buffer[..filled];
        while let Some((header, body)) = rest.split_first_chunk::<HEADER>() {
            let length = u32::from_be_bytes(*header) as usize;
            if length > limits::MESSAGE_BYTES {
                return Err(io::ErrorKind::InvalidData.into());
            }
            let Some((message, after)) = body.split_at_checked(length) else { break };
            inbox.write(|events| events.push_message(link, message));
            rest = after;
        }
        let used = filled - rest.len();
        buffer.copy_within(used..filled, 0);
        filled -= used;
        if was_full {
            buffer.resize((2 * buffer.len()).min(HEADER + limits::MESSAGE_BYTES), 0);
        }
        inbox.room().await;
    }
}

async fn write(
    mut stream: impl AsyncWrite + Unpin,
    queued: mpsc::UnboundedReceiver<Vec<u8>>,
    waiting: &AtomicUsize,
) -> io::Result<()> {
    // Messages that are ready together leave in one packet.
    let mut batches = queued.ready_chunks(16);
    while let Some(batch) = batches.next().await {
        let mut bytes = Vec::with_capacity(batch.iter().map(|message| HEADER + message.len()).sum());
        for message in batch {
            bytes.extend((message.len() as u32).to_be_bytes());
            bytes.extend(&message);
            waiting.fetch_sub(message.capacity(), Ordering::Relaxed);
        }
        stream.write_all(&bytes).await?;
        stream.flush().await?;
    }
    stream.close().await
}
