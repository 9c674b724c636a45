//! A source's values, presses and ballots: checked, handed to the parent, and answered when the host has them.

use std::collections::BTreeMap;
use std::time::Duration;

use sage_aggregation::{Action, Datum, Kind, Time, listed, position_of_text, quoted, respell};

use super::link_pace::LinkPace;
use super::pacer::Pacer;
use super::session::{Participant, participant_mut};
use super::{Context, Roster, Sessions};
use crate::app::ActionId;
use crate::identity::{AppId, LinkId};
use crate::serving::ServedApp;
use crate::serving::parent::{GroupMember, Origin, Pending};
use crate::source_protocol::{Act, ErrorCode, Occasion, Refusal, Reply, Request, Values, read_nickname, read_value};
use crate::wire::{BallotRequest, HostRequest, PressNumber, PressRequest, Receipt};
use crate::{limits, millis};

/// A source that is in a group, while one of its messages is dealt with.
struct Sender<'a> {
    now: Time,
    link: LinkId,
    participant: &'a Participant,
    member: GroupMember,
    pace: &'a LinkPace,
    app: &'a mut ServedApp,
    rosters: &'a BTreeMap<AppId, Roster>,
    pacer: &'a Pacer,
}

impl Sessions {
    pub(super) fn on_input(&mut self, cx: &mut Context<'_>, link: LinkId, request: Request) -> Result<(), Refusal> {
        let Some(session) = self.sessions.get_mut(&link) else { return Ok(()) };
        let participant = session.participant.as_mut();
        let Some((app, participant)) = participant.and_then(|own| Some((cx.apps.get_mut(own.app)?, own))) else {
            return match request {
                Request::Act(_) | Request::Values(_) => {
                    Err(Refusal::bad_message(r#"join first: {"join":"APP","id":"SECRET"}"#))
                }
                _ => Ok(()),
            };
        };
        let Some(group) = participant.group else {
            match request {
                Request::Here => {}
                _ if participant.backlog.len() >= limits::BACKLOG => return Err(Refusal::busy()),
                _ => participant.backlog.push(request),
            }
            return Ok(());
        };
        let mut sender = Sender {
            now: cx.now,
            link,
            participant,
            member: GroupMember { group, source: participant.source },
            pace: &session.pace,
            app,
            rosters: &self.rosters,
            pacer: &self.pacer,
        };
        match request {
            Request::Act(act) => sender.act(act)?,
            Request::Values(values) if !values.values.is_empty() => sender.set_values(values)?,
            Request::Nickname { nickname, seq } => sender.set_nickname(&nickname, seq)?,
            Request::Leave(seq) => {
                if let Some(left) = self.remove_from_app(cx, link) {
                    left.leave(cx, seq);
                }
            }
            _ => sender.renew_presence(None),
        }
        Ok(())
    }

    /// Answers the sources whose requests the host of `app` has dealt with.
    pub fn on_receipts(&mut self, cx: &mut Context<'_>, app: AppId, receipts: Vec<(u64, Receipt)>) {
        let mut acked = BTreeMap::<LinkId, Vec<u64>>::new();
        for (number, receipt) in receipts {
            let Some(served) = cx.apps.get_mut(app) else { return };
            let Some(pending) = served.parent.host_queue.finish(number) else { continue };
            let link = pending.link;
            let seq = pending.stamp.map(|stamp| stamp.seq);
            match (receipt, pending.request) {
                (_, HostRequest::Join(_)) => self.on_join_receipt(cx, app, link, number, receipt),
                (Receipt::Done, HostRequest::Ballot(ballot)) => {
                    let Some((action, value)) = pending.echo else { continue };
                    let id = ActionId { group: ballot.group, action: ballot.action };
                    if let Some(own) = participant_mut(&mut self.sessions, link)
                        && own.source == ballot.source
                        && let Some(held) = &mut own.held
                        && let Some(known) = served.host_link.app().action(id, Kind::Ballot)
                    {
                        let counted = ballot.value.map_or(Datum::Null, |cast| known.write(cast));
                        held.on_confirmed(known.name(), &value, &counted);
                        own.mark_holding(cx.now, link, &mut self.pacer);
                    }
                    self.reply(cx, link, Reply::Confirmed { action, value, seq });
                }
                (Receipt::Done, _) => {
                    if let Some(seq) = seq {
                        acked.entry(link).or_default().push(seq);
                    }
                }
                (_, request) => {
                    let action = pending.echo.as_ref().map_or("", |(action, _)| action);
                    self.reply(cx, link, Reply::Error(refusal(receipt, &request, action).numbered(seq)));
                }
            }
        }
        for (link, numbers) in acked {
            self.reply(cx, link, Reply::Acked(numbers));
        }
    }
}

impl Participant {
    /// Takes the source out of the population at once.
    pub(super) fn leave(&self, cx: &mut Context<'_>, seq: Option<u64>) {
        if let Some((app, group)) = cx.apps.get_mut(self.app).zip(self.group) {
            let who = GroupMember { group, source: self.source };
            let origin = Origin { now: cx.now, who, stamp: self.stamp(seq), hold: Duration::ZERO };
            app.parent.set_presence(&app.host_link, origin, false);
        }
    }
}

impl Sender<'_> {
    /// Takes or refuses each value as if it had come alone, and returns the first refusal.
    fn set_values(&mut self, Values { mut values, seq }: Values) -> Result<(), Refusal> {
        let group = &self.app.host_link.app().groups()[usize::from(self.member.group)];
        for (name, _) in values.iter_mut().take(limits::ACTIONS) {
            respell(name, group.action_names());
        }
        let is_repeat = |place: usize| values[..place].iter().any(|(name, _)| *name == values[place].0);
        if values.len() > limits::ACTIONS || (0..values.len()).any(is_repeat) {
            let message = format!("`values` may have up to {} actions, each once", limits::ACTIONS);
            return Err(Refusal::bad_message(message));
        }
        let mut result = Ok(());
        for (action, value) in values {
            let group = &self.app.host_link.app().groups()[usize::from(self.member.group)];
            let is_other_kind = |known: &Action| known.name() == action && known.kind() != Kind::Continuous;
            let outcome = if group.actions.iter().any(is_other_kind) {
                Err(Refusal::bad_message(format!("{} is not continuous; send it with `action`", quoted(&action))))
            } else {
                self.act(Act { action, value: Some(value), seq, occasion: None })
            };
            result = result.and(outcome);
        }
        result
    }

    fn set_nickname(&mut self, nickname: &str, seq: Option<u64>) -> Result<(), Refusal> {
        if !self.app.host_link.app().has_leaderboard() {
            return Err(Refusal::bad_message("this app has no leaderboard, and takes no nicknames"));
        }
        let stamp = self.participant.stamp(seq);
        let request = HostRequest::Nickname {
            source: self.member.source,
            nickname: read_nickname(nickname)?,
            stamp,
            at: self.now,
        };
        let pending = Pending { request, link: self.link, stamp, echo: None };
        self.app.parent.host_queue.push(self.now, pending).ok_or_else(Refusal::busy)?;
        self.renew_presence(None);
        Ok(())
    }

    /// Hands a value, a ballot or a press to the parent. If it is refused, nothing has changed.
    fn act(&mut self, Act { action: given, value: datum, seq, occasion }: Act) -> Result<(), Refusal> {
        let origin = self.origin(seq);
        let ServedApp { host_link, parent, .. } = &mut *self.app;
        let GroupMember { group, source } = self.member;
        let stamp = origin.stamp;
        let own = &host_link.app().groups()[usize::from(group)];
        let is_current = |action: &str| host_link.app().is_current(host_link.scene(), action);
        let Some(index) = position_of_text(own.action_names(), &given) else {
            let known = listed(own.action_names().filter(|name| is_current(name)));
            let message = format!("group {} has no action {}; it has: {known}", quoted(&own.name), quoted(&given));
            return Err(Refusal::new(ErrorCode::UnknownAction, message));
        };
        let action = &own.actions[index];
        let name = action.name();
        let index = index as u8;
        let Occasion { round, epoch, age_ms } = occasion.unwrap_or_default();
        if self.participant.join.rounds && round.is_some() != (action.kind() == Kind::Ballot) {
            let message = format!("an edit has made {} another kind of action", quoted(name));
            return Err(Refusal::new(ErrorCode::UnknownAction, message));
        }
        // The error would list the choices of a question that has yet to be asked.
        let hide = |refusal| if is_current(name) { refusal } else { Refusal::other_scene(name) };
        let value = read_value(action, datum.as_ref()).map_err(hide)?;
        let pending = match action.kind() {
            // The host decides for presses and ballots, since it may be a scene ahead of this server.
            Kind::Continuous if host_link.scene().is_some() && !is_current(name) => {
                // A source goes on sending until it hears of the new scene. An answer to each message would feed a jam.
                let is_excused = host_link.is_channel_full() && self.pacer.outdated_terms().next().is_some();
                self.renew_presence(seq);
                return if value.is_none() || is_excused { Ok(()) } else { Err(Refusal::other_scene(&given)) };
            }
            Kind::Continuous => {
                parent.set_value(host_link, origin, own.continuous_index(index), value);
                return Ok(());
            }
            Kind::Discrete if epoch.is_some_and(|epoch| epoch != host_link.settings().epoch) => {
                let message = "the host has changed since that press, and may have counted it";
                return Err(Refusal::new(ErrorCode::Closed, message));
            }
            Kind::Discrete => {
                let number = stamp.map_or(PressNumber::Parent(parent.host_queue.next_stamp()), PressNumber::Source);
                let press = PressRequest { source, group, action: index, number, value: value.unwrap_or_default() };
                Pending { request: HostRequest::Press(press), link: self.link, stamp, echo: None }
            }
            _ => {
                let round = round.or_else(|| host_link.table()?.rounds.get(name).copied());
                let round = round.unwrap_or_else(|| self.rosters[&self.participant.app].terms.round(name));
                let credited_ms = age_ms.min(self.pace.credited_delay_ms);
                let at = self.now - millis(credited_ms);
                let claimed_ms = age_ms - credited_ms;
                let ballot = BallotRequest { source, group, action: index, stamp, at, claimed_ms, round, value };
                let echo = Some((given, datum.unwrap_or_default()));
                Pending { request: HostRequest::Ballot(ballot), link: self.link, stamp, echo }
            }
        };
        parent.host_queue.push(self.now, pending).ok_or_else(Refusal::busy)?;
        self.renew_presence(seq);
        Ok(())
    }

    fn renew_presence(&mut self, seq: Option<u64>) {
        let origin = self.origin(seq);
        self.app.parent.set_presence(&self.app.host_link, origin, true);
    }

    fn origin(&self, seq: Option<u64>) -> Origin {
        let hold = self.pace.hold(self.now, self.app.host_link.app());
        Origin { now: self.now, who: self.member, stamp: self.participant.stamp(seq), hold }
    }
}

/// What a source is told when the host has not taken its request about `action`.
fn refusal(receipt: Receipt, request: &HostRequest, action: &str) -> Refusal {
    let closed = |message: &str| Refusal::new(ErrorCode::Closed, message);
    match (receipt, request) {
        (Receipt::Superseded, _) => {
            Refusal::new(ErrorCode::Superseded, format!("a later vote on {} stands", quoted(action)))
        }
        (Receipt::Closed, HostRequest::Nickname { .. }) => closed("the operator has removed this source's nickname"),
        (Receipt::Reset, HostRequest::Nickname { .. }) => closed("a new session has begun; choose the nickname again"),
        (Receipt::Closed, HostRequest::Press(_)) => closed("that press is not in the current scene"),
        (Receipt::Closed, _) => Refusal::closed(action),
        (Receipt::Reset, _) => Refusal::reset(action),
        (Receipt::Unfit, _) => Refusal::new(ErrorCode::BadValue, "the host has no place for that, or it is too old"),
        _ => Refusal::busy(),
    }
}
