//! The settings that the host signs and spreads. They have all of the app but its correct answers.

use std::sync::Arc;

use crate::host::Context;
use crate::host::common::Common;
use crate::identity::tickets::TicketHashes;
use crate::wire::settings::{AppTag, Settings};
use crate::wire::{Gossip, Message};

pub(super) struct Publication {
    pub settings: Arc<Settings>,
    pub tag: AppTag,
    /// What the tickets in the settings are made from.
    ticket_secrets: Vec<[u8; 32]>,
}

impl Publication {
    pub fn new(common: &Common, epoch: u64) -> Self {
        Self::of_version(common, epoch, 0, 0)
    }

    /// Takes on the edited app, and returns the settings that it replaces.
    pub fn edit(&mut self, common: &Common) -> Arc<Settings> {
        let older = self.settings.clone();
        let layout = older.layout + u32::from(!common.file.app.has_layout_of(&older.app));
        *self = Self::of_version(common, older.epoch, older.counter + 1, layout);
        older
    }

    /// Admits the tickets of a partner whose secret has come into the journal.
    pub fn follow_tickets(&mut self, cx: &mut Context<'_>, common: &Common) {
        let secrets = common.ticket_secrets();
        if secrets != self.ticket_secrets {
            self.amend(cx, common, |settings| settings.tickets = TicketHashes::of(settings.app.tickets(), &secrets));
            self.ticket_secrets = secrets;
        }
    }

    /// Publishes a change to the settings that is no edit of the app.
    pub fn amend(&mut self, cx: &mut Context<'_>, common: &Common, change: impl FnOnce(&mut Settings)) {
        let settings = Arc::make_mut(&mut self.settings);
        change(settings);
        settings.counter += 1;
        self.publish(cx, common);
    }

    /// Makes the settings known here, on every link and by gossip.
    pub fn publish(&self, cx: &mut Context<'_>, common: &Common) {
        cx.membership.catalog.publish(cx.now, self.settings.clone(), self.settings.sign(&common.config.identity));
        cx.out.request_upkeep();
        let links = Vec::from_iter(cx.membership.links.all().map(|link| link.id));
        let mut own = cx.membership.catalog.announcements(cx.now, Some(self.settings.host));
        if let Some(announcement) = own.find(|announcement| announcement.tag == self.tag).filter(|_| !links.is_empty())
        {
            cx.out.send_all(links, &Message::Settings(announcement.clone()));
            cx.membership.gossip(&Gossip::Settings(announcement), cx.out);
        }
    }

    fn of_version(common: &Common, epoch: u64, counter: u32, layout: u32) -> Self {
        let app = common.show().stage.app.without_answers();
        let ticket_secrets = common.ticket_secrets();
        let settings = Settings {
            show: common.config.show,
            host: common.config.identity.id(),
            incarnation: common.config.incarnation,
            epoch,
            counter,
            layout,
            tickets: TicketHashes::of(app.tickets(), &ticket_secrets),
            app,
            pages: common.file.local.pages.clone(),
            is_withdrawn: false,
        };
        Self { tag: settings.tag(), settings: Arc::new(settings), ticket_secrets }
    }
}

#[cfg(test)]
mod tests {
    use sage_aggregation::Time;

    use super::*;
    use crate::app::App;
    use crate::host::{HostConfig, Hosting};
    use crate::identity::{Identity, ShowId};
    use crate::wire;

    #[test]
    fn settings_never_have_the_correct_answer() {
        let config = Arc::new(HostConfig {
            identity: Identity::from_secret([1; 32]),
            incarnation: 1,
            token_hash: [0; 32],
            has_key: false,
            show: ShowId::default(),
        });
        let [three, four] = [3, 4].map(|answer| {
            let file = format!("name = 'a'\n[[scene]]\nquestion = 'Q'\nrange = [0, 9]\ncorrect = {answer}");
            Common::new(Time::ZERO, config.clone(), Hosting::new(App::from_toml(file).unwrap()))
        });
        let published = |common| wire::encode(&Publication::new(common, 1).settings);
        assert_eq!(published(&three), published(&four));
        assert_ne!(three.file.hash, four.file.hash, "a standby with other answers has another file");
    }
}
