//! Any bytes, as WebSocket frames and as lines of the source protocol.
#![no_main]

#[expect(dead_code, reason = "only the decoder is fuzzed")]
#[path = "../../node/src/web/sockets/codec.rs"]
mod codec;

use sage_overlay::Request;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // How the bytes are cut up makes no difference.
    let [whole, pieces] = [usize::MAX, 3].map(|size| {
        let (mut decoder, mut messages) = (codec::Decoder::default(), Vec::new());
        let _ = bytes.to_vec().chunks_mut(size).try_for_each(|piece| {
            decoder.feed(piece, |item| {
                if let codec::Item::Message(message) = item {
                    messages.push(message.to_vec());
                }
            })
        });
        messages
    });
    assert_eq!(whole, pieces);

    let lines = || bytes.split(|&byte| byte == b'\n');
    if lines().all(|line| Request::from_json(line).is_ok()) {
        let mut room = sage_fuzz::Room::with_default_app(false);
        let sockets = [room.host, room.server].map(|server| room.world.add_socket(server));
        for socket in sockets {
            room.world.send_text(socket, r#"{"join":"a","id":"bob","code":"1","results":true}"#);
            lines().for_each(|line| room.world.send_text(socket, String::from_utf8_lossy(line)));
        }
        room.assert_frames_continue();
    }
});
