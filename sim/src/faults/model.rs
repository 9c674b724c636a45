//! What the show may be at any time, judging only by what the operator and the crowd did and were told.

use std::ops::Range;
use std::time::Duration;

use sage_aggregation::Time;
use sage_overlay::Order;

use super::history::CONCURRENT;
use super::quiz::{LEADERBOARD, SCENES, TIMED};
use super::{GivenOrder, History, Person};

/// Every write to one part of the show. A write that was never confirmed may or may not have happened, and writes that
/// overlap may stand in either order, so a read has several right answers.
pub struct Register<T> {
    writes: Vec<Write<T>>,
}

struct Write<T> {
    value: T,
    /// When the write took its place among the others, if it did.
    during: Range<Time>,
    /// From when the write is known to be saved.
    saved: Option<Time>,
    /// From when the write may be undone, and from when it is known to be.
    undo_began: Option<Time>,
    undo_saved: Option<Time>,
}

/// A change of scene that an order may have made.
pub struct SceneChange<'a> {
    order: &'a GivenOrder,
    to: &'static str,
    is_certain: bool,
}

impl<T> Write<T> {
    fn new(value: T, during: Range<Time>, saved: Option<Time>) -> Self {
        Self { value, during, saved, undo_began: None, undo_saved: None }
    }
}

impl<T> Register<T> {
    fn new(initial: T) -> Self {
        Self { writes: vec![Write::new(initial, Time::ZERO..Time::ZERO, None)] }
    }

    /// The values that a frame or a phone may show at `time`. A divided host may know nothing since the division began.
    pub fn at(&self, history: &History, time: Time) -> impl Iterator<Item = &T> {
        self.between(history.division_at(time).map_or(time, |division| division.start), time)
    }

    /// The values for a reader that has every write saved by `known`, and may have any that began by `seen`.
    pub fn between(&self, known: Time, seen: Time) -> impl Iterator<Item = &T> {
        let saved = self.writes.iter().filter(|write| write.saved.is_some_and(|saved| saved <= known));
        let in_force = saved.filter(|write| write.undo_began.is_none_or(|undo| seen < undo));
        let latest = in_force.map(|write| write.during.start).max().unwrap_or(Time::ZERO);
        let stands =
            move |during: &Range<Time>| during.start <= seen && (during.end > latest || during.start == latest);
        let not_undone = self.writes.iter().filter(move |write| write.undo_saved.is_none_or(|undo| known <= undo));
        not_undone.filter(move |write| stands(&write.during)).map(|write| &write.value)
    }

    /// Whether a frame or a phone may show `value` at `time`.
    pub fn allows(&self, history: &History, time: Time, value: &T) -> bool
    where
        T: PartialEq,
    {
        self.at(history, time).any(|allowed| allowed == value)
    }

    /// Forgets what `order` wrote.
    pub fn without(mut self, order: &GivenOrder) -> Self {
        self.writes.retain(|write| write.during != order.during);
        self
    }

    /// Adds what an order wrote. Unless it `is_certain`, it may have been taken and yet written nothing.
    fn write(&mut self, order: &GivenOrder, value: T, is_certain: bool) {
        let saved = (order.is_saved && is_certain).then_some(order.during.end);
        self.writes.push(Write::new(value, order.during.clone(), saved));
    }

    /// Adds what an order removed, which an undo takes back exactly.
    fn remove(&mut self, order: &GivenOrder, value: T) {
        let write = Write::new(value, order.during.clone(), order.is_saved.then_some(order.during.end));
        self.writes.push(Write { undo_began: order.undo_began, undo_saved: order.undo_saved, ..write });
    }

    /// Lets each undo put a switch back to any position that it has had.
    fn with_undos(mut self, history: &History) -> Self
    where
        T: Clone,
    {
        for undo in history.given(Order::Undo) {
            let earlier = self.writes.iter().filter(|write| write.during.start < undo.during.start);
            for value in Vec::from_iter(earlier.map(|write| write.value.clone())) {
                self.write(undo, value, false);
            }
        }
        self
    }
}

impl History {
    /// The scene that is on, and the changes that led to it.
    pub(super) fn scene(&self) -> (Register<&'static str>, Vec<SceneChange<'_>>) {
        let mut scene = Register::new(SCENES[0]);
        let mut changes = Vec::new();
        let index = |name: &str| SCENES.iter().position(|&scene| scene == name).expect("the scene is in the app");
        for order in &self.orders {
            let mut targets = Vec::new();
            let mut is_certain = true;
            if order.order == Order::Undo && self.undoes_a_session(order) {
                targets.extend(changes.iter().map(|change: &SceneChange<'_>| change.to).chain([SCENES[0]]));
                targets.sort_unstable();
                targets.dedup();
            }
            for &from in scene.at(self, order.during.start) {
                let to = match order.order {
                    Order::Next => SCENES[(index(from) + 1).min(SCENES.len() - 1)],
                    Order::Back => SCENES[index(from).saturating_sub(1)],
                    Order::Go => SCENES[index(&order.subject)],
                    Order::Afresh => SCENES[0],
                    _ => break,
                };
                if to == from && order.order != Order::Afresh {
                    is_certain = false;
                } else if !targets.contains(&to) {
                    targets.push(to);
                }
            }
            for to in targets {
                scene.write(order, to, is_certain);
                changes.push(SceneChange { order, to, is_certain });
            }
        }
        (scene, changes)
    }

    /// The text of a group's cue.
    pub(super) fn cue(&self, group: &str) -> Register<Option<&str>> {
        let mut cue = Register::new(None);
        for change in self.scene().1 {
            cue.write(change.order, (change.to == LEADERBOARD).then_some(LEADERBOARD), change.is_certain);
        }
        for order in self.given(Order::Cue).filter(|order| order.group.as_ref().is_none_or(|only| only == group)) {
            cue.write(order, Some(order.subject.as_str()), true);
        }
        cue
    }

    /// When the timed question's time last began.
    pub(super) fn timer(&self) -> Register<Range<Time>> {
        let mut timer = Register::new(Time::ZERO..Time::ZERO);
        for change in self.scene().1.iter().filter(|change| change.to == TIMED) {
            timer.write(change.order, change.order.during.clone(), change.is_certain);
        }
        for order in self.orders.iter().filter(|order| order.reopens(TIMED)) {
            timer.write(order, order.during.clone(), false);
        }
        // Undoing a reset closes the question again, if its earlier time had run out.
        timer.with_undos(self)
    }

    /// Whether a question is revealed.
    pub(super) fn revealed(&self, question: &str) -> Register<bool> {
        let mut revealed = self.cleared_afresh(false);
        for order in &self.orders {
            if order.order == Order::Reveal && order.subject == question {
                revealed.write(order, true, true);
            } else if order.reopens(question) {
                // A divided host that has not heard of a reveal has nothing to hide, and so records nothing.
                revealed.write(order, false, self.division_at(order.during.start).is_none());
            }
        }
        // Such a host also starts the question hidden, and that may be the later of two orders for one switch.
        for change in self.scene().1 {
            if change.to == question && self.division_at(change.order.during.start).is_some() {
                revealed.write(change.order, false, false);
            }
        }
        revealed.with_undos(self)
    }

    /// Whether the poll is closed.
    pub(super) fn poll_closed(&self) -> Register<bool> {
        let mut closed = self.cleared_afresh(false);
        for order in self.orders.iter().filter(|order| order.subject == "poll") {
            closed.write(order, order.order == Order::Close, true);
        }
        closed.with_undos(self)
    }

    /// Which of their two choices is a person's ballot in a question, or in the poll.
    pub(super) fn ballot(&self, person: &Person, action: &str) -> Register<Option<bool>> {
        let mut ballot = self.removed_afresh(None);
        for order in self.given(Order::Reset) {
            ballot.remove(order, None);
        }
        let mut cast = |at: Time, side: bool, saved: Option<Time>, margin: Duration| {
            // A host that has not heard of a new round takes a ballot that was held up, and the ballot then stays.
            let division = self.division_at(at).filter(|division| self.begins_round_in(division));
            let arrived = division.map_or(at, |division| saved.unwrap_or(division.end));
            ballot.writes.push(Write::new(Some(side), at..arrived + margin, saved));
        };
        for answer in person.answers.iter().filter(|answer| answer.question == action) {
            cast(answer.at, answer.is_right, answer.confirmed, Duration::from_millis(1));
        }
        for (number, own) in person.cast.iter().enumerate().filter(|_| action == "poll") {
            cast(own.at, own.side, person.confirmed_at(number), CONCURRENT);
        }
        ballot
    }

    /// The nickname that a person last chose in this session.
    pub(super) fn nickname<'a>(&self, person: &'a Person) -> Register<Option<&'a str>> {
        let mut nickname = self.removed_afresh(None);
        for chosen in &person.nicknames {
            let during = chosen.at..chosen.answered.unwrap_or(Time::NEVER);
            let saved = chosen.answered.filter(|_| chosen.is_confirmed);
            nickname.writes.push(Write::new(Some(chosen.text.as_str()), during, saved));
        }
        nickname
    }

    /// Whether the operator has removed a person's nickname in this session.
    pub(super) fn removed(&self, person: &Person) -> Register<bool> {
        let mut removed = self.removed_afresh(false);
        for order in self.given(Order::Unname) {
            if person.nicknames.iter().any(|chosen| chosen.text == order.subject) {
                removed.remove(order, true);
            }
        }
        // A nickname that was chosen in the session that is undone stands.
        for undo in self.given(Order::Undo).filter(|undo| self.undoes_a_session(undo)) {
            removed.write(undo, false, false);
        }
        removed
    }

    /// A register that each *Start afresh* puts back to `initial`.
    fn cleared_afresh<T: Copy>(&self, initial: T) -> Register<T> {
        let mut register = Register::new(initial);
        for order in self.given(Order::Afresh) {
            register.write(order, initial, true);
        }
        register
    }

    /// The same, for what comes back exactly when a *Start afresh* is undone.
    fn removed_afresh<T: Copy>(&self, initial: T) -> Register<T> {
        let mut register = Register::new(initial);
        for order in self.given(Order::Afresh) {
            register.remove(order, initial);
        }
        register
    }

    fn undoes_a_session(&self, undo: &GivenOrder) -> bool {
        self.given(Order::Afresh).any(|order| order.undo_id.as_ref() == Some(&undo.subject))
    }

    fn begins_round_in(&self, span: &Range<Time>) -> bool {
        self.given(Order::Afresh).chain(self.given(Order::Reset)).any(|order| span.contains(&order.during.start))
    }
}

impl GivenOrder {
    /// Whether the order hides a question again, and gives it its whole time.
    fn reopens(&self, question: &str) -> bool {
        self.order == Order::Reset || (self.order == Order::Open && self.subject == question)
    }
}
