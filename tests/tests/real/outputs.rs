//! OSC, Art-Net and sACN, byte by byte against their specifications.

use std::net::UdpSocket;

use serde_json::json;

use crate::harness::{GAME, PATIENCE, Socket, Stage};

pub struct Receiver(UdpSocket);

impl Receiver {
    pub fn new() -> Self {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(socket)
    }

    /// The table of an output to it.
    pub fn output(&self, keys: &str) -> String {
        format!("\n[[output]]\nto = '{}'\n{keys}\n", self.0.local_addr().unwrap())
    }

    pub fn next(&self) -> Vec<u8> {
        let mut packet = [0; 2048];
        let length = self.0.recv(&mut packet).unwrap();
        packet[..length].into()
    }

    #[track_caller]
    pub fn until(&self, wanted: impl Fn(&[u8]) -> bool) -> Vec<u8> {
        (0..3000).map(|_| self.next()).find(|packet| wanted(packet)).expect("no packet was as wanted")
    }
}

#[test]
fn each_osc_receiver_gets_the_address_type_range_and_bundling_that_it_takes() {
    let receivers = [(); 4].map(|()| Receiver::new());
    let keys = [
        "",
        "numbers = 'float'\nrange = [0, 1]\naddress = '/{action}'",
        "numbers = 'int'\nrange = [0, 127]\nweight = false\naddress = '/cc'\nactions = ['tilt']",
        "bundle = true\naddress = '/{action}'\nactions = ['move']",
    ];
    let outputs: String =
        receivers.iter().zip(keys).map(|(receiver, keys)| receiver.output(&format!("type = 'OSC'\n{keys}"))).collect();
    // Nobody listens for the last, which must not matter to the others.
    let stage = Stage::new().with(
        "game.toml",
        format!("group = [{{ name = 'é 1/*' }}]{GAME}{outputs}{}", Receiver::new().output("type = 'osc'")),
    );
    let host = stage.start("host game.toml");
    let mut phone = Socket::join(host.http(), "ada");
    phone.send(json!({"action": "tilt", "value": 32}));
    phone.send(json!({"action": "move", "value": "right"}));
    for (receiver, expected) in [
        (0, &b"/sage/game/%C3%A9_1__/tilt\0\0,fi\0\x42\0\0\0\0\0\0\x01"[..]),
        (0, b"/sage/game/%C3%A9_1__/move\0\0,si\0right\0\0\0\0\0\0\x01"),
        (1, b"/tilt\0\0\0,ff\0\x3f\x40\0\0\x3f\x80\0\0"),
        (1, b"/move\0\0\0,ff\0\x40\0\0\0\x3f\x80\0\0"),
        (2, b"/cc\0,i\0\0\0\0\0\x5f"),
        (3, b"#bundle\0\0\0\0\0\0\0\0\x01\0\0\0\x18/move\0\0\0,si\0right\0\0\0\0\0\0\x01"),
    ] {
        receivers[receiver].until(|packet| packet == expected);
    }
}

#[cfg(unix)]
#[test]
fn dmx_is_repeated_while_nothing_moves_and_holds_or_fades_when_the_host_quits() {
    let (artnet, sacn) = (Receiver::new(), Receiver::new());
    let channels = "universe = 258\nchannel = [{ number = 1, action = 'tilt' }, { number = 2, value = 9 }]";
    let outputs = artnet.output(&format!("type = 'Art-Net'\n{channels}"))
        + sacn.output(&format!("type = 'sacn'\nfade_ms = 200\n{channels}")).as_str();
    let stage = Stage::new().with("game.toml", format!("{GAME}{outputs}"));
    let mut host = stage.start("host game.toml");
    let mut phone = Socket::join(host.http(), "ada");
    phone.send(json!({"action": "tilt", "value": 64}));

    let first = artnet.until(|packet| packet[18] == 255);
    assert_eq!(
        (&first[..12], &first[14..20], first.len()),
        (&b"Art-Net\0\0\x50\0\x0e"[..], &[2, 1, 2, 0, 255, 9][..], 530)
    );
    // Past the three repeats of a change, these are sent with nothing new to say.
    assert!((1..=5).all(|count| artnet.next()[12..20] == [first[12] + count, 0, 2, 1, 2, 0, 255, 9]));

    host.signal(rustix::process::Signal::INT);
    assert_eq!(host.finish(), 0);
    artnet.0.set_nonblocking(true).unwrap();
    let mut packet = [0; 530];
    while artnet.0.recv(&mut packet).is_ok() {}
    assert_eq!(packet[18], 255);

    let lit = sacn.until(|packet| packet[126] == 255);
    assert_eq!((&lit[4..16], lit[108], &lit[112..115], lit.len()), (&b"ASC-E1.17\0\0\0"[..], 100, &[0, 1, 2][..], 638));
    let mut ending = vec![sacn.until(|packet| packet[126] < 255)];
    ending.extend((0..12).map(|_| sacn.next()));
    assert_eq!(
        Vec::from_iter(ending.iter().map(|packet| packet[126])),
        [223, 191, 159, 128, 96, 64, 32, 0, 0, 0, 0, 0, 0]
    );
    assert_eq!(
        Vec::from_iter(ending[9..].iter().map(|packet| (packet[112], packet[127]))),
        [(0, 9), (0x40, 9), (0x40, 9), (0x40, 9)]
    );
}

#[test]
fn two_apps_that_write_one_universe_are_merged_by_channel_into_one_stream() {
    let lights = Receiver::new();
    let app = |name: &str, channels: &str| {
        let output = lights.output(&format!("type = 'sacn'\nchannel = [{channels}]"));
        format!("name = '{name}'\naction = [{{ name = 'fire' }}]{output}")
    };
    let stage = Stage::new().with("a.toml", app("a", "{ number = 1, value = 10 }, { number = 3, value = 30 }"));
    stage.save("b.toml", app("b", "{ number = 2, value = 20 }"));
    let host = stage.start("host a.toml b.toml");
    lights.until(|packet| packet[126..129] == [10, 20, 30]);
    let later = Vec::from_iter((0..6).map(|_| lights.next()));
    assert!(later.iter().all(|packet| packet[126..129] == [10, 20, 30]));
    assert!(later[1..].windows(2).all(|pair| pair[0][22..38] == pair[1][22..38]), "one sender");

    stage.save("b.toml", app("b", "{ number = 3, value = 99 }"));
    lights.until(|packet| packet[126..129] == [10, 0, 99]);
    host.says("\"a\" and \"b\" both write channel 3 of sACN universe 1");
    stage.save("a.toml", "name = 'a'\naction = [{ name = 'fire' }]");
    let handed_on = lights.until(|packet| packet[22..38] != later[5][22..38]);
    assert_eq!(handed_on[126..129], [10, 0, 99], "an output that has ended holds its channels");
}

#[test]
fn two_priorities_in_one_universe_are_two_sources() {
    let lights = Receiver::new();
    let output = |priority: u8| {
        lights
            .output(&format!("type = 'sacn'\npriority = {priority}\nchannel = [{{ number = 1, value = {priority} }}]"))
    };
    let stage = Stage::new().with("game.toml", format!("{GAME}{}{}", output(100), output(150)));
    let _host = stage.start("host game.toml");
    let [low, high] = [100, 150].map(|priority| lights.until(|packet| packet[108] == priority));
    assert_ne!(low[22..38], high[22..38]);
    assert_eq!([low[126], high[126]], [100, 150]);
}

#[test]
fn an_output_that_cannot_work_is_refused_with_its_line() {
    for (keys, cause) in [
        ("type = 'midi'", "`type` cannot be"),
        ("type = 'osc'\nto = '127.0.0.1'", "not an address with a port"),
        ("type = 'osc'\nto = 'localhost:1'\naddress = '/all'", "two results would go to /all"),
        ("type = 'osc'\nto = 'localhost:1'\naddress = '/a b/{action}'", "not an OSC address"),
        ("type = 'keys'\nkey = [{ action = 'fire', key = 'Spcae' }]", "did you mean `Space`"),
        ("type = 'keys'\nkey = [{ action = 'move', key = 'Left' }]", "the key has no `choice`"),
        ("type = 'keys'\nkey = [{ action = 'tilt', key = 'Left' }]", "add `above = 0` or `below = 0`"),
        ("type = 'sacn'\nuniverse = 0", "use 1 to 63999"),
        ("type = 'sacn'\nchannel = [{ number = 1, action = 'tlit' }]", "did you mean `tilt`"),
        ("type = 'sacn'\nchannel = [{ number = 512, action = 'tilt', fine = true }]", "use 1 to 511"),
        (
            "type = 'sacn'\nchannel = [{ number = 1, action = 'tilt', fine = true }, { number = 2, value = 1 }]",
            "used twice",
        ),
    ] {
        let stage = Stage::new().with("game.toml", format!("{GAME}[[output]]\n{keys}"));
        let mut check = stage.start("check game.toml");
        assert!(
            check.finish() == 2 && check.stderr().starts_with("game.toml:1") && check.stderr().contains(cause),
            "{}",
            check.stderr()
        );
    }
}
