//! Any bytes, as a message between nodes. What decodes is given to a host, a server and a source.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if !sage_overlay::is_readable(bytes) {
        return;
    }
    let mut room = sage_fuzz::Room::with_default_app(false);
    let (host, server, source) = (room.host, room.server, room.source);
    for (from, to) in [(host, server), (server, host), (source, server), (server, source), (host, source)] {
        room.world.inject(from, to, bytes);
    }
    room.world.inject_gossip(server, bytes);
    room.assert_frames_continue();
});
