//! Which show a source, a reader or a page means. A server may serve several, and their apps may share a name.

use std::time::Duration;

use sage_aggregation::{Time, same_text};

use super::{ServedApp, ServedApps};
use crate::identity::{AppId, ShowId};
use crate::machine::FrameOrigin;
use crate::membership::Members;
use crate::source_protocol::ShowOffer;
use crate::timeouts::NOTICE_TIME;

/// What somebody has said of the show that they want.
#[derive(Clone, Copy, Debug, Default)]
pub struct ShowQuery<'a> {
    /// The show's id.
    pub show: Option<ShowId>,
    /// The name of an app that the show has.
    pub app: Option<&'a str>,
    /// For how long `show` has been silent, if one that has begun since would do in its place.
    pub silence: Option<Duration>,
    /// Whether they have come to this server by its address, and not by discovery. A host's address means its own show.
    pub is_addressed: bool,
}

impl ServedApps {
    /// The shows that `query` may mean. It is ambiguous if there are several.
    pub fn shows(&self, now: Time, query: ShowQuery<'_>) -> Vec<ShowId> {
        let Some(show) = query.show else { return self.narrow(query, self.iter().collect()) };
        match query.silence.map(|silence| self.successors(now, show, silence, query)) {
            Some(successors) if successors.len() == 1 => successors,
            _ => vec![show],
        }
    }

    /// The apps that have this name in any of `shows`.
    pub fn named_in<'a>(&'a self, shows: &'a [ShowId], name: &'a str) -> impl Iterator<Item = &'a ServedApp> {
        self.of_shows(shows).filter(move |app| same_text(app.name(), name))
    }

    /// The shows that this server is a guest of, and that have an app with this name.
    pub fn unserved_with<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a ShowOffer> {
        let shows = self.unserved.iter().map(|(show, _)| show);
        shows.filter(move |show| show.apps.iter().any(|app| same_text(app, name)))
    }

    /// The apps of `shows`, in the order of their names.
    pub fn of_shows(&self, shows: &[ShowId]) -> impl Iterator<Item = &ServedApp> + use<'_> {
        let mut apps = self.by_name();
        apps.retain(|app| shows.contains(&app.show()));
        apps.into_iter()
    }

    /// Every app, in the order of their names.
    pub fn by_name(&self) -> Vec<&ServedApp> {
        let mut apps = Vec::from_iter(self.iter());
        apps.sort_by_key(|app| app.name());
        apps
    }

    /// The running app that the operator of `show` last chose for phones to show.
    pub fn featured(&self, show: ShowId) -> Option<String> {
        let running = self.host_links().filter(|link| link.settings().show == show && link.is_live());
        let chosen = running.filter(|link| link.controls().featured > 0);
        chosen.max_by_key(|link| link.controls().featured).map(|link| link.app().name().into())
    }

    /// Describes `shows` for somebody who must choose among them.
    pub fn offer(&self, shows: &[ShowId], members: &Members) -> Vec<ShowOffer> {
        let label = members.labeller();
        let describe = |&id: &ShowId| {
            let apps = Vec::from_iter(self.of_shows(&[id]));
            let host = label(apps.first()?.host_link.settings().host);
            Some(ShowOffer { id, host, apps: apps.iter().map(|app| app.name().into()).collect() })
        };
        shows.iter().filter_map(describe).collect()
    }

    /// The app of another show that has taken the place of `old`: it has the name, and began after `old` had ended.
    pub fn successor(&self, now: Time, old: &ServedApp) -> Option<AppId> {
        old.lifetime.ended(now)?;
        let mut later = self.later_namesakes(old);
        later.next().filter(|_| later.next().is_none()).map(ServedApp::id)
    }

    /// The apps that have the name of `old`, and began after its host was last heard.
    pub(super) fn later_namesakes(&self, old: &ServedApp) -> impl Iterator<Item = &ServedApp> {
        self.iter().filter(|app| app.name() == old.name() && app.lifetime.since > old.lifetime.heard)
    }

    /// What a reader of this node needs to keep the frames of `app` apart from another show's.
    pub fn origin(&self, now: Time, app: &ServedApp) -> FrameOrigin {
        let by_name = ShowQuery { app: Some(app.name()), is_addressed: true, ..ShowQuery::default() };
        FrameOrigin {
            show: app.show(),
            since: app.lifetime.since,
            is_meant_by_name: self.shows(now, by_name) == [app.show()],
            has_namesake: app.has_namesake,
        }
    }

    /// The shows of those `apps` that fit `query` best.
    fn narrow(&self, query: ShowQuery<'_>, mut apps: Vec<&ServedApp>) -> Vec<ShowId> {
        prefer(&mut apps, |app| query.app.is_some_and(|name| same_text(app.name(), name)));
        prefer(&mut apps, |app| query.is_addressed && app.show() == self.own_show);
        prefer(&mut apps, |app| !app.is_over);
        let mut shows = Vec::from_iter(apps.into_iter().map(ServedApp::show));
        shows.sort_unstable();
        shows.dedup();
        shows
    }

    /// The shows that began after `show` had ended. One that was already running is another room's.
    fn successors(&self, now: Time, show: ShowId, silence: Duration, query: ShowQuery<'_>) -> Vec<ShowId> {
        let ends = self.of_shows(&[show]).map(|app| app.lifetime.ended(now).unwrap_or(Time::NEVER));
        let ended = match ends.max() {
            Some(ended) => ended,
            // Another program has the address at which the show was.
            None if query.is_addressed && self.of_own_show().next().is_some() => return vec![self.own_show],
            None => now - silence - NOTICE_TIME,
        };
        self.narrow(query, self.iter().filter(|app| app.lifetime.since > ended).collect())
    }
}

/// Keeps only the apps that are preferred, unless none is.
fn prefer(apps: &mut Vec<&ServedApp>, is_preferred: impl Fn(&ServedApp) -> bool) {
    if apps.iter().any(|app| is_preferred(app)) {
        apps.retain(|app| is_preferred(app));
    }
}
