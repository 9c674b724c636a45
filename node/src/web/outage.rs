//! Tells a reader of `/frames` that an app has no host.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use sage_aggregation::{Frame, Kind, Time};
use sage_overlay::{FrameOrigin, Server, limits};

/// A takeover is over within this time.
const SILENCE: Duration = Duration::from_millis(2500);

/// The last frame of each app that a reader has had, until the reader has been told that its host is gone.
#[derive(Default)]
pub(super) struct Outages(BTreeMap<String, LastFrame>);

pub(super) struct LastFrame {
    frame: Arc<Frame>,
    pub origin: FrameOrigin,
    at: Time,
}

impl Outages {
    pub fn on_frame(&mut self, now: Time, frame: &Arc<Frame>, origin: FrameOrigin) {
        let last = LastFrame { frame: frame.clone(), origin, at: now };
        if let Some(known) = self.0.get_mut(&frame.app) {
            *known = last;
        } else if self.0.len() < limits::APPS {
            self.0.insert(frame.app.clone(), last);
        }
    }

    /// How long it is until an app has been silent for too long.
    pub fn wait(&self, now: Time) -> Duration {
        self.0.values().map(|last| last.at + SILENCE - now).min().unwrap_or(Duration::MAX)
    }

    pub fn take_silent(&mut self, now: Time) -> Option<LastFrame> {
        self.0.extract_if(.., |_, last| now - last.at >= SILENCE).map(|(_, last)| last).next()
    }

    /// The app's host is there, and its period is long.
    pub fn put_back(&mut self, now: Time, last: &LastFrame) {
        self.on_frame(now, &last.frame, last.origin);
    }
}

impl LastFrame {
    /// The frame without its presses and events, which a reader must not get twice. None if the app has a host.
    pub fn if_hostless(&self, server: &Server) -> Option<Frame> {
        let is_own = |name: &str, show| name == self.frame.app && show == self.origin.show;
        if server.app_statuses().iter().any(|app| app.live && is_own(&app.name, app.show)) {
            return None;
        }
        let outline = server.outlines(self.origin.show).into_iter().find(|app| app.name == self.frame.app);
        let specs = Vec::from_iter(outline.iter().flat_map(|app| &app.groups).flat_map(|group| &group.actions));
        let mut frame = Frame::clone(&self.frame);
        for group in frame.groups.values_mut() {
            group.actions.retain(|name, _| specs.iter().any(|spec| spec.name == *name && spec.kind != Kind::Discrete));
        }
        Some(frame)
    }
}
