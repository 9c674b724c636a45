//! Thousands of native sources in one process, for `sim crowd`.

use sage_aggregation::Time;
use sage_overlay::Crowd;

use crate::driver::Driver;
use crate::{Error, Options, driver};

/// Many native sources on one thread. Dropping it makes them all leave.
pub struct NativeCrowd(Driver<Crowd>);

impl NativeCrowd {
    /// Starts a crowd for `app`, which looks for servers at the peers of `options`.
    pub fn start(options: &Options, app: &str) -> Result<Self, Error> {
        let (config, stack) = driver::client_network(options, Some(app))?;
        Driver::start(Crowd::new(config), stack, drop).map(Self)
    }

    /// Runs `call` on the crowd's thread.
    pub fn ask<T: Send + 'static>(&self, call: impl FnOnce(&mut Crowd, Time) -> T + Send + 'static) -> Option<T> {
        self.0.handle.ask(call)
    }
}
