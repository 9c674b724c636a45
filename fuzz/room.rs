//! A small running network that takes the fuzzed input. It is the same every time, so recorded messages stay valid.

use std::time::Duration;

use sage_overlay::{App, Hosting};
use sage_qos::Class;
use sage_sim::{DeviceId, World};

pub const APP: &str = r#"
name = "a"
period_ms = 100
assign = "balance"
join_code = "1"
group = [{ name = "g" }, { name = "h" }]
action = [
    { name = "v", choices = ["x", "y"], rest = "x", quorum = 0.5 },
    { name = "m", range = [-1, 1], axes = 2, aggregate = "median" },
    { name = "s", range = [0, 1e9], aggregate = "sum" },
    { name = "p", aggregate = "quorum" },
    { name = "b", kind = "ballot", choices = ["x", "y"] },
]
"#;

pub struct Room {
    pub world: World,
    pub host: DeviceId,
    pub server: DeviceId,
    pub source: DeviceId,
}

impl Room {
    /// With `capture`, the world keeps every message.
    pub fn new(app: App, capture: bool) -> Self {
        let mut world = World::new(0);
        world.captured = capture.then(Vec::new);
        let code = app.join_code().map(Into::into);
        let host = world.add_server(Class::Low, |config| config.hosting = vec![Hosting::new(app)]);
        let server = world.add_server(Class::High, |_| {});
        world.run_for(Duration::from_millis(450));
        let source = world.add_source("ada", |config| config.code = code);
        world.run_for(Duration::from_millis(100));
        Self { world, host, server, source }
    }

    pub fn with_default_app(capture: bool) -> Self {
        Self::new(App::from_toml(APP).expect("the file is valid"), capture)
    }

    /// Whatever came in, the host goes on emitting frames.
    pub fn assert_frames_continue(mut self) {
        self.world.take_frames(self.host);
        self.world.run_for(Duration::from_millis(350));
        assert!(self.world.take_frames(self.host).len() >= 3);
        [self.host, self.server].into_iter().for_each(|node| drop(self.world.status(node)));
    }
}
