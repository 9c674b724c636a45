//! Thousands of native sources in one process, for `sim crowd`.

use sage_aggregation::Time;
use sage_overlay::Crowd;

use crate::driver::Driver;
use crate::{Error, Options, driver};

/// Dropping it makes them all leave.
pub struct NativeCrowd(Driver<Crowd>);

impl NativeCrowd {
    /// They start from the `--peer`s of `options`.
    pub fn start(options: &Options, app: &str) -> Result<Self, Error> {
        let (config, wiring) = driver::visit(options, Some(app))?;
        Driver::start(Crowd::new(config), wiring, drop).map(Self)
    }

    /// Runs `call` on their thread.
    pub fn ask<T: Send + 'static>(&self, call: impl FnOnce(&mut Crowd, Time) -> T + Send + 'static) -> Option<T> {
        self.0.handle.ask(call)
    }
}
