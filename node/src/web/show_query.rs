//! What a request's query says of the show that it is about.

use std::time::Duration;

use sage_aggregation::Time;
use sage_overlay::{Server, ShowId, ShowOffer, ShowQuery};
use serde::Deserialize;

#[derive(Clone, Default, Deserialize)]
pub(super) struct WantedShow {
    pub show: Option<ShowId>,
    pub app: Option<String>,
    silent_ms: Option<u64>,
}

impl WantedShow {
    /// The shows that the request may mean. It is ambiguous if there are several.
    pub fn find(&self, server: &Server, now: Time) -> Vec<ShowOffer> {
        let silence = self.silent_ms.map(Duration::from_millis);
        server.shows(now, ShowQuery { show: self.show, app: self.app.as_deref(), silence, is_addressed: true })
    }
}
