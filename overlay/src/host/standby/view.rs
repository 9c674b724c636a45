//! What the desk and `/status` say about an app's hosts.

use sage_aggregation::quoted;

use super::HostedApp;
use crate::wire::{HostRole, HostingStatus};

impl HostedApp {
    pub fn hosting_status(&self) -> HostingStatus {
        HostingStatus { app: self.app().name().into(), role: self.succession.role, in_step: self.is_in_step() }
    }

    /// What the show would survive now, in one sentence.
    pub(crate) fn survival(&self) -> String {
        let (own, partner) = (&self.succession, self.partner_name());
        let survives = match own.partner.as_ref().is_some_and(|partner| partner.is_relayed) {
            true => "The show survives the loss of any one device, other than a relay between the hosts",
            false => "The show survives the loss of any one device",
        };
        match (own.role, self.is_in_step()) {
            (HostRole::Active, true) => format!("{survives}: {partner} stands by, in step."),
            (HostRole::Standby, true) => format!("{survives}: {partner} hosts it, and this one stands by, in step."),
            (HostRole::Active, false) if self.standby().is_some() => {
                format!("If this device fails, {partner} goes on without the latest votes.")
            }
            (HostRole::Standby, false) => format!("If {partner} fails, this device goes on without the latest votes."),
            (HostRole::Active, false) if own.can_pair => {
                "The show stops if this device fails, until the same command runs on a second one.".into()
            }
            (HostRole::Active, false) => {
                "The show stops if this device fails, unless two devices host it with the same --key.".into()
            }
            (HostRole::Waiting, _) if own.can_pair => {
                "This device waits in line, and becomes the standby when there is none.".into()
            }
            (HostRole::Waiting, _) => "This device has none of the show's votes, and is no standby.".into(),
        }
    }

    /// What is wrong with the pair.
    pub(crate) fn standby_warnings(&self) -> Vec<String> {
        let (own, app, partner) = (&self.succession, quoted(self.app().name()), self.partner_name());
        let state = match (own.role, self.journal.mirror()) {
            (HostRole::Waiting, _) if !own.can_pair => Some(format!(
                "Another computer already hosts {app}, so nobody can join this one. To make this its standby, start both with the same --key. To run both, change `name`."
            )),
            (HostRole::Active, None) if own.partner.is_some() => {
                Some(format!("{app} has no standby, since {partner} has stopped answering."))
            }
            (HostRole::Active, Some(_)) if self.journal.is_behind() => {
                Some(format!("The standby {partner} is behind, so votes on {app} are confirmed without it."))
            }
            (HostRole::Standby, _) if self.journal.is_behind() || self.is_told_behind() => {
                Some(format!("This standby is behind {partner}, and may lack the latest votes on {app}."))
            }
            _ => None,
        };
        let differs = (self.journal.mirror().is_some() && self.has_other_app_file()).then(|| {
            format!(
                "The app file of {app} differs on {partner}. A takeover would change the show: copy one over the other."
            )
        });
        state.into_iter().chain(differs).collect()
    }

    fn is_told_behind(&self) -> bool {
        self.journal.is_in_step() && !self.is_in_step()
    }
}
