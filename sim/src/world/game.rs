//! Requests about a game. Several may be under way at one server, beside the operator's order.

use sage_overlay::{Applied, Command, OrderError};

use super::World;
use crate::DeviceId;
use crate::device::OwnedInput;

/// The first number of a request about a game. The operator's orders have lower ones.
pub(super) const GAME_REQUESTS: u64 = 1 << 32;

impl World {
    /// Has a server set or claim the game, and returns the number of the request.
    pub(crate) fn post_game(&mut self, server: DeviceId, command: Command) -> u64 {
        self.game_requests += 1;
        let request = GAME_REQUESTS + self.game_requests;
        self.devices[server.0].game_requests.insert(request, None);
        self.run_now(server, Some(OwnedInput::Command(request, Box::new(command))));
        request
    }

    /// Takes the answer to a request, if it has come.
    pub(crate) fn take_game_answer(&mut self, server: DeviceId, request: u64) -> Option<Result<Applied, OrderError>> {
        let requests = &mut self.devices[server.0].game_requests;
        requests.get(&request)?.as_ref()?;
        requests.remove(&request)?
    }

    /// Whether the process that was given a request still runs.
    pub(crate) fn is_awaiting_game(&self, server: DeviceId, request: u64) -> bool {
        self.is_running(server) && self.devices[server.0].game_requests.contains_key(&request)
    }
}
