//! One member of the crowd.

use std::sync::mpsc;
use std::time::Duration;

use parking_lot::Mutex;
use sage_aggregation::Datum;
use sage_overlay::{Output, Refusal, Reply, Source, SourceConfig, UserInput, limits};

use crate::driver::Driver;
use crate::driver::inbox::Event;
use crate::system::clock;
use crate::{Error, Options, driver};

/// Replies that may wait for [`Player::reply`]. Later ones are dropped.
const REPLIES: usize = 4096;

/// Where a [`Player`] wants to be.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Seat {
    /// The app; or else the only one that is running.
    pub app: Option<String>,
    /// The group; or else the smallest.
    pub group: Option<String>,
    /// A secret that makes the player the same person as before; or else a random one.
    pub id: Option<String>,
    /// The app's join code.
    pub code: Option<String>,
}

impl From<&str> for Seat {
    /// Any seat in the app with this name.
    fn from(app: &str) -> Self {
        Self { app: Some(app.into()), ..Self::default() }
    }
}

/// A source. It renews its values, repeats presses and ballots until the host has them, and moves to
/// another server when it must. Dropping it leaves at once.
pub struct Player {
    pub(crate) driver: Driver<Source>,
    replies: Mutex<mpsc::Receiver<Reply>>,
    /// The source's answer to each input, or none if it was not ready. The lock keeps an input and its answer together.
    answers: Mutex<mpsc::Receiver<Option<Result<(), Refusal>>>>,
}

impl Player {
    /// Starts looking for the app, and returns at once.
    pub fn join(options: &Options, seat: impl Into<Seat>) -> Result<Self, Error> {
        let Seat { app, group, id, code } = seat.into();
        let id = id.unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        if !(1..=limits::ID_BYTES).contains(&id.len()) {
            return Err(Error::Usage(format!(
                "an id has 1 to {} bytes, and this one has {}",
                limits::ID_BYTES,
                id.len()
            )));
        }
        let (client, stack) = driver::client_network(options, app.as_deref())?;
        let mut config = SourceConfig::new(client, id);
        (config.group, config.code) = (group, code);
        let (reply_sender, replies) = mpsc::sync_channel(REPLIES);
        let (answer_sender, answers) = mpsc::channel();
        let driver = Driver::start(Source::new(clock::now(), config), stack, move |output| match output {
            Output::Reply(reply) => _ = reply_sender.try_send(reply),
            Output::Acted(answer) => _ = answer_sender.send(Some(answer)),
            Output::NotReady => _ = answer_sender.send(None),
            _ => {}
        })?;
        Ok(Self { driver, replies: Mutex::new(replies), answers: Mutex::new(answers) })
    }

    /// Holds a continuous value, casts a ballot, or presses one of an action's choices.
    /// [`Datum::Null`] withdraws. It waits until the player has joined.
    pub fn set(&self, action: &str, value: impl Into<Datum>) -> Result<(), Error> {
        self.act(action, Some(value.into()), None)
    }

    /// Presses once. It waits until the player has joined, and while 256 presses are yet to be sent.
    pub fn press(&self, action: &str) -> Result<(), Error> {
        self.act(action, None, None)
    }

    /// Chooses what the leaderboard calls the player. It waits as [`Player::set`] does.
    pub fn set_nickname(&self, nickname: &str) -> Result<(), Error> {
        self.name(nickname, None)
    }

    pub(crate) fn name(&self, nickname: &str, number: Option<u64>) -> Result<(), Error> {
        self.when_ready(UserInput::Nickname { nickname: nickname.into(), number })
    }

    /// Waits for the next thing that a server says. There is none once the player has left.
    pub fn reply(&self) -> Option<Reply> {
        self.replies.lock().recv().ok()
    }

    /// Leaves once the host has every press and ballot, and the last values have been in a frame.
    /// It fails if the host is silent for 10 s before then.
    pub fn finish(&self) -> Result<(), Error> {
        self.driver.handle.inbox.post(Event::Finish);
        self.driver.wait()
    }

    pub(crate) fn act(&self, action: &str, value: Option<Datum>, number: Option<u64>) -> Result<(), Error> {
        self.when_ready(UserInput::Act { action: action.into(), value, number })
    }

    /// Acts without waiting for the player to have joined.
    pub(crate) fn try_act(&self, action: &str, value: Option<Datum>) -> Result<(), Error> {
        let input = UserInput::Act { action: action.into(), value, number: None };
        Ok(self.exchange(Event::User(Box::new(input))).unwrap_or(Ok(()))?)
    }

    pub(crate) fn wait_until_ready(&self) -> Result<(), Error> {
        loop {
            match self.driver.handle.ask(|source, _| source.is_ready()) {
                Some(true) => return Ok(()),
                Some(false) => std::thread::sleep(Duration::from_millis(5)),
                None => return self.driver.wait().and(Err(Error::Stopped)),
            }
        }
    }

    fn when_ready(&self, input: UserInput) -> Result<(), Error> {
        loop {
            match self.exchange(Event::UserIfReady(Box::new(input.clone()))) {
                Some(answer) => return Ok(answer?),
                None => self.wait_until_ready()?,
            }
        }
    }

    /// Gives the source an input, and returns its answer. There is none if it was not ready, or has finished.
    fn exchange(&self, input: Event) -> Option<Result<(), Refusal>> {
        let answers = self.answers.lock();
        self.driver.handle.inbox.post(input);
        answers.recv().ok()?
    }
}
