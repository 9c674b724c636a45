//! A source's values, presses and ballots: checked, handed to the parent, and answered when the host has them.

use std::collections::BTreeMap;

use sage_aggregation::{Action, Kind, Time, listed, quoted};

use super::session::Participant;
use super::{Context, Roster, Sessions};
use crate::identity::LinkId;
use crate::limits;
use crate::serving::ServedApp;
use crate::serving::parent::{GroupMember, Pending};
use crate::source_protocol::{Act, ErrorCode, Occasion, Refusal, Reply, Request, Values, read_nickname, read_value};
use crate::wire::{BallotRequest, HostRequest, PressNumber, PressRequest, Receipt};

impl Sessions {
    pub(super) fn on_input(&mut self, cx: &mut Context<'_>, link: LinkId, request: Request) -> Result<(), Refusal> {
        let participant = self.sessions.get_mut(&link).and_then(|session| session.participant.as_mut());
        let Some((app, participant)) = participant.and_then(|own| Some((cx.apps.named_mut(&own.app)?, own))) else {
            return match request {
                Request::Act(_) | Request::Values(_) => {
                    Err(Refusal::new(ErrorCode::BadMessage, r#"join first: {"join":"APP","id":"SECRET"}"#))
                }
                _ => Ok(()),
            };
        };
        match (request, participant.group.map(|group| GroupMember { group, source: participant.source })) {
            (Request::Here, None) => {}
            (_, None) if participant.backlog.len() >= limits::BACKLOG => return Err(Refusal::busy()),
            (request, None) => participant.backlog.push(request),
            (Request::Act(act), Some(who)) => {
                let roster = || &self.rosters[&participant.app];
                forward(cx.now, link, (participant, who), act, app, roster)?
            }
            (Request::Values(Values { values, seq }), Some(who)) if !values.is_empty() => {
                let is_repeat = |(at, (name, _)): (usize, &(String, _))| values[..at].iter().any(|own| own.0 == *name);
                if values.len() > limits::ACTIONS || values.iter().enumerate().any(is_repeat) {
                    let message = format!("`values` may have up to {} actions, each once", limits::ACTIONS);
                    return Err(Refusal::new(ErrorCode::BadMessage, message));
                }
                let (own, mut result) = ((&*participant, who), Ok(()));
                for (action, value) in values {
                    let group = &app.host_link.app().groups()[usize::from(who.group)];
                    let is_other = |known: &Action| known.name() == action && known.kind() != Kind::Continuous;
                    result = result.and(if group.actions.iter().any(is_other) {
                        let message = format!("{} is not continuous; send it with `action`", quoted(&action));
                        Err(Refusal::new(ErrorCode::BadMessage, message))
                    } else {
                        let roster = || &self.rosters[&participant.app];
                        forward(cx.now, link, own, Act { action, value: Some(value), seq, occasion: None }, app, roster)
                    });
                }
                result?
            }
            (Request::Nickname { nickname, seq }, Some(who)) => {
                if !app.host_link.app().has_leaderboard() {
                    return Err(Refusal::new(
                        ErrorCode::BadMessage,
                        "this app has no leaderboard, and takes no nicknames",
                    ));
                }
                let request = HostRequest::Nickname { source: who.source, nickname: read_nickname(&nickname)? };
                let pending = Pending { request, link, stamp: participant.stamp(seq), echo: None };
                app.parent.host_queue.push(cx.now, pending).ok_or_else(Refusal::busy)?;
                app.parent.set_presence(cx.now, &app.host_link, who, None, true);
            }
            (Request::Leave(seq), _) => self.remove_from_app(cx, link).into_iter().for_each(|left| left.leave(cx, seq)),
            (_, Some(who)) => app.parent.set_presence(cx.now, &app.host_link, who, None, true),
        }
        Ok(())
    }

    /// Answers the sources whose requests the host of `app` has dealt with.
    pub fn on_receipts(&mut self, cx: &mut Context<'_>, app: &str, receipts: Vec<(u64, Receipt)>) {
        let mut acked = BTreeMap::<LinkId, Vec<u64>>::new();
        for (number, receipt) in receipts {
            let Some(served) = cx.apps.named_mut(app) else { return };
            let Some(Pending { request, link, stamp, echo }) = served.parent.host_queue.finish(number) else {
                continue;
            };
            let seq = stamp.map(|stamp| stamp.seq);
            let action = echo.as_ref().map_or("", |(action, _)| action);
            let refusal = match (receipt, request) {
                (_, HostRequest::Join(_)) => {
                    self.on_join_receipt(cx, app, link, number, receipt);
                    continue;
                }
                (Receipt::Done, HostRequest::Ballot(ballot)) => {
                    let Some((action, value)) = echo else { continue };
                    let participant = self.sessions.get_mut(&link).and_then(|session| session.participant.as_mut());
                    if let Some(own) = participant.filter(|own| own.source == ballot.source) {
                        own.on_confirmed(&action, &value);
                    }
                    self.reply(cx, link, Reply::Confirmed { action, value, seq });
                    continue;
                }
                (Receipt::Done, _) => {
                    seq.into_iter().for_each(|seq| acked.entry(link).or_default().push(seq));
                    continue;
                }
                (Receipt::Superseded, _) => {
                    Refusal::new(ErrorCode::Superseded, format!("a later vote on {} stands", quoted(action)))
                }
                (Receipt::Closed, HostRequest::Nickname { .. }) => {
                    Refusal::new(ErrorCode::Closed, "the operator has removed this source's nickname")
                }
                (Receipt::Closed, HostRequest::Press(_)) => {
                    Refusal::new(ErrorCode::Closed, "that press is not in the current scene")
                }
                (Receipt::Closed, _) => Refusal::closed(action),
                (Receipt::Reset, _) => Refusal::reset(action),
                (Receipt::Unfit, _) => {
                    Refusal::new(ErrorCode::BadValue, "the host has no place for that, or it is too old")
                }
                _ => Refusal::busy(),
            };
            self.reply(cx, link, Reply::Error(refusal.numbered(seq)));
        }
        acked.into_iter().for_each(|(link, numbers)| self.reply(cx, link, Reply::Acked(numbers)));
    }
}

impl Participant {
    /// Takes the source out of the population at once.
    pub(super) fn leave(&self, cx: &mut Context<'_>, seq: Option<u64>) {
        if let Some((app, group)) = cx.apps.named_mut(&self.app).zip(self.group) {
            app.parent.set_presence(
                cx.now,
                &app.host_link,
                GroupMember { group, source: self.source },
                self.stamp(seq),
                false,
            );
        }
    }
}

/// Hands a value, a ballot or a press to the parent. If it is refused, nothing has changed.
fn forward<'a>(
    now: Time,
    link: LinkId,
    (participant, who): (&Participant, GroupMember),
    Act { action: name, value: datum, seq, occasion }: Act,
    ServedApp { host_link, parent, .. }: &mut ServedApp,
    roster: impl FnOnce() -> &'a Roster,
) -> Result<(), Refusal> {
    let (GroupMember { group, source }, stamp) = (who, participant.stamp(seq));
    let own = &host_link.app().groups()[usize::from(group)];
    let is_current = |action: &str| host_link.app().is_current(host_link.scene(), action);
    let Some((index, action)) = (0..).zip(&own.actions).find(|(_, action)| action.name() == name) else {
        let known = listed(own.actions.iter().map(|action| action.name()).filter(|name| is_current(name)));
        let message = format!("group {} has no action {}; it has: {known}", quoted(&own.name), quoted(&name));
        return Err(Refusal::new(ErrorCode::UnknownAction, message));
    };
    let Occasion { round, epoch, age_ms } = occasion.unwrap_or_default();
    if participant.join.rounds && round.is_some() != (action.kind() == Kind::Ballot) {
        let message = format!("an edit has made {} another kind of action", quoted(&name));
        return Err(Refusal::new(ErrorCode::UnknownAction, message));
    }
    // The error would list the choices of a question that has yet to be asked.
    let hide = |refusal| if is_current(&name) { refusal } else { Refusal::other_scene(&name) };
    let value = read_value(action, datum.as_ref()).map_err(hide)?;
    let (request, echo) = match action.kind() {
        // The host decides for presses and ballots, since it may be a scene ahead of this server.
        Kind::Continuous if host_link.scene().is_some() && !is_current(&name) => {
            parent.set_presence(now, host_link, who, stamp, true);
            // A source that has yet to be sent the new scene goes on sending, and an answer to each message would feed a jam.
            let is_excused = value.is_none() || (host_link.air().level.is_congested() && !roster().rollout.is_done());
            return if is_excused { Ok(()) } else { Err(Refusal::other_scene(&name)) };
        }
        Kind::Continuous => {
            parent.set_value(now, host_link, who, stamp, own.continuous_index(index), value);
            return Ok(());
        }
        Kind::Discrete if epoch.is_some_and(|epoch| epoch != host_link.settings().epoch) => {
            return Err(Refusal::new(
                ErrorCode::Closed,
                "the host has changed since that press, and may have counted it",
            ));
        }
        Kind::Discrete => {
            let number = stamp.map_or(PressNumber::Parent(parent.host_queue.next_stamp()), PressNumber::Source);
            let press = PressRequest { source, group, action: index, number, value: value.unwrap_or_default() };
            (HostRequest::Press(press), None)
        }
        _ => {
            let round = round.or_else(|| host_link.table()?.rounds.get(&name).copied());
            let round = round.unwrap_or_else(|| roster().terms.round(&name));
            let ballot =
                BallotRequest { source, group, action: index, stamp, at: now, claimed_ms: age_ms, round, value };
            (HostRequest::Ballot(ballot), Some((name, datum.unwrap_or_default())))
        }
    };
    let queued = parent.host_queue.push(now, Pending { request, link, stamp, echo });
    queued.map(|_| parent.set_presence(now, host_link, who, stamp, true)).ok_or_else(Refusal::busy)
}
