//! Limits the pages that are on their way to phones at once.
//!
//! A page is some 25 full packets, which the system sends as fast as it can. When a room scans the code together, they
//! overflow the access point's queue, and most of the air then goes on sending them again. In turn they all come sooner.

use std::collections::{HashMap, VecDeque};
use std::net::IpAddr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, oneshot};
use tokio::time::timeout;

/// The pages that may be on their way at once.
pub const PAGE_WINDOW: usize = 24;
/// The pages that one address may have in line or on their way. A flood from it leaves the other places free.
const ADDRESS_WINDOW: usize = PAGE_WINDOW * 2 / 3;
/// A page that has shown no sign of having arrived gives up its place after this long.
pub const PAGE_TIMEOUT: Duration = Duration::from_secs(2);

/// Marks a response as one that waits for a place in the window.
#[derive(Clone)]
pub(super) struct Windowed;

pub(super) struct PageWindow {
    places: Arc<Semaphore>,
    lines: Mutex<HashMap<IpAddr, Weak<Semaphore>>>,
    /// Whom each page is for, oldest first. Dropping its sender frees its place.
    pages: Mutex<VecDeque<(IpAddr, oneshot::Sender<()>)>>,
}

/// Frees a page's place when it is dropped: its connection has closed, or has asked for something else.
pub(super) struct Place {
    _held: oneshot::Sender<()>,
}

impl PageWindow {
    pub fn new() -> Self {
        Self { places: Arc::new(Semaphore::new(PAGE_WINDOW)), lines: Mutex::default(), pages: Mutex::default() }
    }

    /// Waits until a page may be sent to `address`. Places are given in the order of asking.
    pub async fn enter(&self, address: IpAddr) -> Place {
        let in_line = self.line_of(address).acquire_owned().await.expect("the semaphore is never closed");
        let permit = self.places.clone().acquire_owned().await.expect("the semaphore is never closed");
        let (held, dropped) = oneshot::channel();
        let (awaited, arrived) = oneshot::channel();
        let mut pages = self.pages.lock();
        pages.retain(|(_, page)| !page.is_closed());
        pages.push_back((address, awaited));
        tokio::spawn(async move {
            let _ = timeout(PAGE_TIMEOUT, futures::future::select(dropped, arrived)).await;
            drop((permit, in_line));
        });
        Place { _held: held }
    }

    /// A source at `address` has dialled, so its page has arrived.
    pub fn on_dial(&self, address: IpAddr) {
        let mut pages = self.pages.lock();
        if let Some(place) = pages.iter().position(|(to, page)| *to == address && !page.is_closed()) {
            pages.remove(place);
        }
    }

    fn line_of(&self, address: IpAddr) -> Arc<Semaphore> {
        let mut lines = self.lines.lock();
        if let Some(line) = lines.get(&address).and_then(Weak::upgrade) {
            return line;
        }
        if lines.len() == lines.capacity() {
            lines.retain(|_, line| line.strong_count() > 0);
        }
        let line = Arc::new(Semaphore::new(ADDRESS_WINDOW));
        lines.insert(address, Arc::downgrade(&line));
        line
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_page_waits_until_an_earlier_one_has_arrived() {
        let window = PageWindow::new();
        let address = |number: usize| IpAddr::from([10, 0, 0, number as u8]);
        let mut places = Vec::new();
        for number in 0..PAGE_WINDOW {
            places.push(window.enter(address(number)).await);
        }
        let enters = async |window: &PageWindow| {
            tokio::task::yield_now().await;
            window.enter(address(200)).now_or_never()
        };
        assert!(enters(&window).await.is_none());

        window.on_dial(address(100));
        assert!(enters(&window).await.is_none(), "that address has had no page");

        window.on_dial(address(3));
        places.push(enters(&window).await.expect("the page has dialled"));
        assert!(enters(&window).await.is_none());

        places.remove(0);
        assert!(enters(&window).await.is_some(), "a connection has closed");
    }

    #[tokio::test]
    async fn a_flood_from_one_address_does_not_keep_another_waiting() {
        let window = PageWindow::new();
        let flooder = IpAddr::from([10, 0, 0, 1]);
        let mut places = Vec::new();
        let mut flood = Vec::from_iter((0..2 * PAGE_WINDOW).map(|_| window.enter(flooder).boxed()));
        places.extend(flood.iter_mut().filter_map(FutureExt::now_or_never));
        assert_eq!(places.len(), 16);
        assert!(window.enter(IpAddr::from([10, 0, 0, 2])).now_or_never().is_some());
    }
}
