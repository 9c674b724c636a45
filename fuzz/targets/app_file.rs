//! Any bytes, as an app file. One that is accepted must reach a server whole, and run.
#![no_main]

use std::time::Duration;

use sage_overlay::App;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match App::from_toml(bytes) {
        Err(error) => assert!(error.to_string().chars().all(|letter| letter == '\n' || !letter.is_control())),
        Ok(app) if app.period() < Duration::from_millis(50) || app.tickets() > Some(100) => {}
        Ok(app) => {
            let room = sage_fuzz::Room::new(app, false);
            assert_eq!(room.world.status(room.server).apps.len(), 1);
        }
    }
});
