//! A game's state, which the show keeps for a Rust program.

use sage_aggregation::{GameState, quoted};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Command, Error, Node};

impl Node {
    /// Plays one step of the game of `app`, unless another program or a page is running it. Says whether it has.
    ///
    /// `step` gets the state that the show has, or the default one before the game has begun. What it leaves is in
    /// the next frame, and outlasts a restart and a takeover. So two hosts can run the same loop: one plays the game,
    /// and the other goes on with it when the first has been silent for 1.5 s.
    ///
    /// ```no_run
    /// use sage_node::{Node, Options};
    ///
    /// let host = Node::host(&Options::default(), [sage_node::load("tug.toml")?])?;
    /// for frame in host.frames() {
    ///     let pulls = frame.outcome("all", "pull").and_then(|pulls| pulls.value.as_f64());
    ///     host.step_game("tug", |distance: &mut f64| *distance += pulls.unwrap_or(0.0))?;
    /// }
    /// # Ok::<(), sage_node::Error>(())
    /// ```
    pub fn step_game<T>(&self, app: &str, step: impl FnOnce(&mut T)) -> Result<bool, Error>
    where
        T: Default + Serialize + DeserializeOwned,
    {
        let send = |state| match self.operator.update_game(Command::game(state, Some(self.runner.clone())).app(app)) {
            // The show is between two hosts.
            Err(Error::Network(_)) => Ok(None),
            answer => answer,
        };
        let Some(claimed) = send(None)? else { return Ok(false) };
        let unfit = |error| {
            let cure = "start afresh, or set a new state";
            Error::Usage(format!("the game of {} has a state of another type: {error}\n  {cure}", quoted(app)))
        };
        let mut state = claimed.game.map(|state| state.parse()).transpose().map_err(unfit)?.unwrap_or_default();
        step(&mut state);
        Ok(send(Some(written(&state)?))?.is_some())
    }

    /// Replaces the state of the game of `app`, whoever is running it. A value that is written as `null` clears it.
    pub fn set_game(&self, app: &str, state: &impl Serialize) -> Result<(), Error> {
        self.operator.update_game(Command::game(Some(written(state)?), None).app(app)).map(drop)
    }
}

fn written(state: &impl Serialize) -> Result<GameState, Error> {
    GameState::new(state).map_err(|error| Error::Usage(error.to_string()))
}
