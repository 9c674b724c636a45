//! Any bytes, as an app file. One that is accepted must reach a server whole, and run.
#![no_main]

#[path = "../../node/src/app"]
#[allow(dead_code, unused_imports, reason = "outputs and inputs are read here, and never run")]
mod app {
    pub mod inputs;
    mod local;
    pub mod outputs;

    pub fn read(bytes: &[u8]) -> Result<sage_overlay::App, sage_overlay::FileError> {
        local::read(bytes, "".as_ref(), &sage_overlay::NoFiles).map(|(app, _)| app)
    }
}

use std::time::Duration;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match app::read(bytes) {
        Err(error) => assert!(error.to_string().chars().all(|letter| letter == '\n' || !letter.is_control())),
        Ok(app) if app.period() < Duration::from_millis(50) || app.tickets() > Some(100) => {}
        Ok(app) => {
            let room = sage_fuzz::Room::new(app, false);
            assert_eq!(room.world.status(room.server).apps.len(), 1);
        }
    }
});
