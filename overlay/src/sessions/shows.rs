//! Keeps a link in its show, although its source may never have named one.

use sage_aggregation::{Time, same_text};

use super::session::Encoding;
use super::{Context, Sessions};
use crate::identity::{LinkId, ShowId};
use crate::serving::ShowQuery;
use crate::timeouts::SETTINGS_TTL;
use crate::wire::settings::Settings;

/// The app that a link was in until that lapsed.
pub(super) struct LapsedApp {
    show: ShowId,
    name: String,
    silent_since: Time,
}

impl LapsedApp {
    pub fn new(now: Time, settings: &Settings) -> Self {
        Self { show: settings.show, name: settings.app.name().into(), silent_since: now - SETTINGS_TTL }
    }
}

impl Sessions {
    /// What the client on `link` means by a show and an app. Unless it names another show, that is the one in which
    /// it has, or last had, that app.
    pub(super) fn query<'a>(
        &self,
        cx: &Context<'_>,
        link: LinkId,
        show: Option<ShowId>,
        app: Option<&'a str>,
    ) -> ShowQuery<'a> {
        let mut query = ShowQuery { show, app, ..ShowQuery::default() };
        let Some(session) = self.sessions.get(&link) else { return query };
        query.is_addressed = session.encoding == Encoding::Json;
        if show.is_some() {
            return query;
        }
        let is_wanted = |name: &str| app.is_some_and(|app| same_text(app, name));
        if let Some(joined) = session.participant.as_ref().and_then(|own| cx.apps.get(own.app)) {
            query.show = is_wanted(joined.name()).then(|| joined.show());
        } else if let Some(lapsed) = session.lapsed_app.as_ref().filter(|lapsed| is_wanted(&lapsed.name)) {
            query.show = Some(lapsed.show);
            query.silence = Some(cx.now - lapsed.silent_since);
        }
        query
    }
}
