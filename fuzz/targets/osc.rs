//! Any bytes, as a packet to an OSC input. The host must take or refuse each order that they give, and go on.
#![no_main]

#[path = "../../node/src/app"]
#[allow(dead_code, unused_imports, reason = "only the spelling of names is used")]
mod app {
    pub mod outputs;
}
#[path = "../../node/src/operator"]
mod operator {
    pub mod order_keys;
}
#[path = "../../node/src/inputs/osc.rs"]
mod osc;

use std::sync::LazyLock;

use sage_overlay::App;

static APP: LazyLock<App> = LazyLock::new(|| App::from_toml(sage_fuzz::APP).expect("the file is valid"));

libfuzzer_sys::fuzz_target!(|packet: &[u8]| {
    match osc::read(packet, &[&APP]) {
        Err(cause) => assert!(!cause.contains(char::is_control)),
        Ok(osc::Orders { commands, .. }) if commands.is_empty() => {}
        Ok(osc::Orders { commands, .. }) => {
            let mut room = sage_fuzz::Room::with_default_app(false);
            commands.into_iter().for_each(|(_, command)| drop(room.world.command(room.host, command)));
            room.assert_frames_continue();
        }
    }
});
