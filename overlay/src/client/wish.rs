//! The app and the show that a client wants, and which offers are of use to it.

use sage_aggregation::{Time, listed, quoted, respell};

use super::ClientConfig;
use crate::identity::ShowId;
use crate::source_protocol::{Look, Offer, ShowOffer};
use crate::timeouts::SERVER_SILENCE;

pub(super) struct Wish {
    /// Each is as the user has named it, or else as the first offer had it.
    pub app: Option<String>,
    pub show: Option<ShowId>,
    /// Whether the user has named the show. If not, one that begins after it has ended takes its place.
    is_show_fixed: bool,
    /// When the show was last known to run.
    pub live_at: Time,
}

impl Wish {
    pub fn new(config: &ClientConfig) -> Self {
        let (app, show) = (config.app.clone(), config.show);
        Self { app, show, is_show_fixed: show.is_some(), live_at: Time::LONG_AGO }
    }

    pub fn look(&self, now: Time, placing: bool) -> Look {
        let silent_ms = self.may_change_show(now).then(|| now.millis_since(self.live_at));
        Look { app: self.app.clone(), show: self.show, silent_ms, placing }
    }

    /// Says whether an offer is about a running app that the client wants. An error says what the user must choose.
    pub fn on_offer(&mut self, now: Time, offer: &Offer) -> Result<bool, String> {
        if let Some(wanted) = &mut self.app {
            respell(wanted, offer.apps.iter().map(String::as_str));
        }
        if self.app.is_none() && offer.apps.len() > 1 && offer.featured.is_none() {
            return Err(format!("several apps are running; name one of {}", listed(&offer.apps)));
        }
        let Some(app) = self.app.as_ref().or(offer.app.as_ref()).or(offer.apps.first()) else { return Ok(false) };
        if !offer.apps.contains(app) {
            return Ok(false);
        }
        if self.show.is_none() && offer.shows.len() > 1 {
            let list = ShowOffer::list(&offer.shows);
            return Err(format!("several shows have an app {}; name one with --show: {list}", quoted(app)));
        }
        let is_of_show = self.show.is_none() || self.show == offer.show || self.may_change_show(now);
        if !is_of_show || offer.app.as_ref() != Some(app) {
            return Ok(false);
        }
        self.app = offer.app.clone();
        self.show = offer.show;
        self.live_at = now;
        Ok(true)
    }

    fn may_change_show(&self, now: Time) -> bool {
        self.show.is_some() && !self.is_show_fixed && now - self.live_at >= SERVER_SILENCE
    }
}
