//! Browsers that load a page before their source starts.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use sage_overlay::LinkId;

use super::World;
use super::driver::Event;
use crate::DeviceId;
use crate::device::OwnedInput;
use crate::network::{End, Packet, PageStep};

/// How a server sends its page.
#[derive(Clone, Copy, Debug, Default)]
pub struct Page {
    /// The size of the response.
    pub bytes: usize,
    /// How many may be on their way at once, and how long one keeps its place at most.
    pub window: usize,
    /// See `window`.
    pub timeout: Duration,
}

#[derive(Default)]
pub(super) struct Pages {
    page: Page,
    windows: BTreeMap<DeviceId, Window>,
}

/// One server's responses, each by the browser's end of its connection.
#[derive(Default)]
struct Window {
    sent: Vec<End>,
    waiting: VecDeque<End>,
}

impl World {
    /// Has a browser load `page` from `server`. Its source then dials that server.
    pub fn load_page(&mut self, browser: DeviceId, server: DeviceId, page: Page) {
        self.pages.page = page;
        let end = self.network.add(browser, LinkId::inbound(0), server);
        self.network.side(end).link = None;
        self.post(end.other(), Packet::Page(PageStep::Dial, 0), 1);
    }

    /// One step of a request has arrived at `end`.
    pub(super) fn on_page_step(&mut self, end: End, step: PageStep) {
        let here = self.network.device(end);
        let next = match step {
            PageStep::Dial => PageStep::Accept,
            PageStep::Accept => PageStep::Request,
            PageStep::Request => {
                self.pages.windows.entry(here).or_default().waiting.push_back(end.other());
                return self.send_pages(here);
            }
            PageStep::Response => {
                let server = self.network.device(end.other());
                self.queue_input(here, OwnedInput::found(self.network.address(server, here), None));
                PageStep::Close
            }
            PageStep::Close => {
                self.free_place(end.other());
                PageStep::Closed
            }
            PageStep::Closed => return,
        };
        self.post(end.other(), Packet::Page(next, 0), 1);
    }

    /// The page for the browser at `end` has arrived, or has had its time.
    pub(super) fn free_place(&mut self, end: End) {
        let server = self.network.device(end.other());
        self.pages.windows.entry(server).or_default().sent.retain(|&sent| sent != end);
        self.send_pages(server);
    }

    fn send_pages(&mut self, server: DeviceId) {
        let page = self.pages.page;
        while let Some(window) = self.pages.windows.get_mut(&server).filter(|window| window.sent.len() < page.window)
            && let Some(end) = window.waiting.pop_front()
        {
            window.sent.push(end);
            self.post(end, Packet::Page(PageStep::Response, page.bytes), 1);
            self.events.push(self.now + page.timeout, Event::PageTimeout(end));
        }
    }
}
