//! Which frames a reader of `/frames` gets. It never gets two shows' frames under one name.

use std::collections::BTreeMap;

use sage_aggregation::{Frame, Time, same_text};
use sage_overlay::{FrameOrigin, ShowId, ShowOffer, limits};

use super::show_query::WantedShow;

pub(super) struct FrameFilter {
    wanted: WantedShow,
    /// For a reader that has named no show: whose frames it gets under each app's name, and when the last came.
    followed: BTreeMap<String, (ShowId, Time)>,
}

impl FrameFilter {
    /// The filter for a request that may mean any of `shows`. It is refused if it would get no frame.
    pub fn new(mut wanted: WantedShow, shows: &[ShowOffer]) -> Result<Self, String> {
        // Another show may have taken the place of the one that is named.
        if let (Some(named), [meant]) = (&mut wanted.show, shows) {
            *named = meant.id;
        }
        let filter = Self { wanted, followed: BTreeMap::new() };
        let names = Vec::from_iter(shows.iter().flat_map(|show| &show.apps).filter(|name| filter.wants(name)));
        let is_shared = |name: &&String| names.iter().filter(|&other| other == name).count() > 1;
        if !names.is_empty() && names.iter().all(is_shared) {
            return Err(format!("several shows have that app; give one as ?show=: {}\n", ShowOffer::list(shows)));
        }
        Ok(filter)
    }

    pub fn admits(&mut self, now: Time, frame: &Frame, origin: FrameOrigin) -> bool {
        if !self.wants(&frame.app) {
            return false;
        }
        if let Some(show) = self.wanted.show {
            return origin.show == show;
        }
        let is_followed = match self.followed.get(&frame.app) {
            Some(&(show, _)) if show == origin.show => true,
            // A show that was already running when the reader's ended is another room's.
            Some(&(_, last_frame)) => origin.is_meant_by_name && origin.since > last_frame,
            None => origin.is_meant_by_name,
        };
        if is_followed {
            self.followed.insert(frame.app.clone(), (origin.show, now));
        }
        if self.followed.len() > limits::APPS {
            let oldest = self.followed.values().map(|&(_, last_frame)| last_frame).min();
            self.followed.retain(|_, &mut (_, last_frame)| Some(last_frame) != oldest);
        }
        is_followed
    }

    fn wants(&self, app: &str) -> bool {
        self.wanted.app.as_ref().is_none_or(|wanted| same_text(wanted, app))
    }
}
