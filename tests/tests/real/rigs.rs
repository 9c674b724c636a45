//! A host with the audience on one network, and the lights on another.

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::time::Duration;

use crate::harness::{Device, Lan, Stage, eventually};

const GROUP: Ipv4Addr = Ipv4Addr::new(239, 255, 0, 1);
const HOST_ON_RIG: Ipv4Addr = Ipv4Addr::new(10, 9, 0, 1);
const LAMP: Ipv4Addr = Ipv4Addr::new(10, 9, 0, 2);

fn app(keys: &str) -> String {
    format!(
        "name = 'a'\naction = [{{ name = 'level', range = [0, 1] }}]\n[[output]]\n{keys}\nchannel = [{{ number = 1, value = 7 }}]"
    )
}

fn listen(device: &Device, port: u16, own: Ipv4Addr) -> UdpSocket {
    let socket = device.run(|| UdpSocket::bind((Ipv4Addr::UNSPECIFIED, port)).unwrap());
    socket.join_multicast_v4(&GROUP, &own).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
    socket
}

fn sender(socket: &UdpSocket) -> SocketAddr {
    socket.recv_from(&mut [0; 1024]).unwrap().1
}

/// Gives the host the interface `rig`, which leads to the lamp.
fn plug_in(host: &Device, lamp: &Device) {
    host.sh(&format!("ip link add rig type veth peer name eth0 netns {}", lamp.namespace()));
    lamp.sh("ip address add 10.9.0.2/24 dev eth0 && ip link set eth0 up");
    host.sh("ip address add 10.9.0.1/24 dev rig && ip link set rig up");
    eventually(|| host.sh("ip link show rig").contains("state UP").then_some(()).ok_or("no carrier".into()));
}

/// The host, on the audience's network and on the rig, and the lamp.
fn host_and_lamp(audience: &Lan) -> (Device, Device) {
    let (host, lamp) = (audience.device(), Device::offline());
    plug_in(&host, &lamp);
    (host, lamp)
}

#[test]
#[ignore = "needs root, for network namespaces"]
fn sacn_follows_the_users_route_or_interface_and_then_leaves_the_audience_alone() {
    for (keys, route) in [("", "rig"), ("interface = 'rig'", "eth0"), ("interface = '10.9.0.1'", "eth0")] {
        let (audience, stage) = (Lan::new(), Stage::new().with("a.toml", app(&format!("type = 'sacn'\n{keys}"))));
        let ((host, lamp), phone) = (host_and_lamp(&audience), audience.device());
        let (lights, room) = (listen(&lamp, 5568, LAMP), listen(&phone, 5568, phone.ip));
        host.sh(&format!("ip route add 239.255.0.0/16 dev {route}"));
        let _node = host.start(&stage, "host a.toml");
        (0..3).for_each(|_| assert_eq!(sender(&lights).ip(), HOST_ON_RIG));
        room.set_nonblocking(true).unwrap();
        assert!(room.recv(&mut [0; 1024]).is_err(), "{keys}");
    }
}

#[test]
#[ignore = "needs root, for network namespaces"]
fn sacn_takes_a_cable_that_is_plugged_in_and_leaves_the_wifi_only_at_the_next_start() {
    let (audience, stage) = (Lan::new(), Stage::new().with("a.toml", app("type = 'sacn'")));
    let (host, lamp, phone) = (Device::offline(), Device::offline(), audience.device());
    let on_wifi = audience.connect(&host, "wlan0");
    host.sh(&format!("ip route add default via {}", phone.ip));
    let room = listen(&phone, 5568, phone.ip);
    let node = host.start(&stage, "host a.toml");
    assert_eq!(sender(&room).ip(), on_wifi);

    plug_in(&host, &lamp);
    let lights = listen(&lamp, 5568, LAMP);
    assert_eq!(sender(&lights).ip(), HOST_ON_RIG);
    node.says("still leaves by \"wlan0\" too");
    drop(room);
    assert_eq!(sender(&listen(&phone, 5568, phone.ip)).ip(), on_wifi, "the lights may be on the Wi-Fi");

    drop((node, lights));
    let (lights, room) = (listen(&lamp, 5568, LAMP), listen(&phone, 5568, phone.ip));
    let node = host.start(&stage, "host a.toml");
    node.says("leaves by \"rig\";");
    (0..2).for_each(|_| assert_eq!(sender(&lights).ip(), HOST_ON_RIG));
    room.set_nonblocking(true).unwrap();
    assert!(room.recv(&mut [0; 1024]).is_err());
}

#[test]
#[ignore = "needs root, for network namespaces"]
fn broadcast_and_multicast_leave_by_every_cable_where_there_is_no_gateway() {
    for (keys, port) in [("type = 'artnet'\nto = '255.255.255.255'", 6454), ("type = 'sacn'", 5568)] {
        let (audience, stage) = (Lan::new(), Stage::new().with("a.toml", app(keys)));
        let ((host, lamp), second_lamp) = (host_and_lamp(&audience), audience.device());
        let (lights, more_lights) = (listen(&lamp, port, LAMP), listen(&second_lamp, port, second_lamp.ip));
        let _node = host.start(&stage, "host a.toml");
        assert_eq!([sender(&lights).ip(), sender(&more_lights).ip()], [HOST_ON_RIG, host.ip], "{keys}");
    }
}

#[test]
#[ignore = "needs root, for network namespaces"]
fn artnet_leaves_from_its_own_port_unless_a_receiver_on_the_host_has_that() {
    let (audience, stage) = (Lan::new(), Stage::new().with("a.toml", app("type = 'artnet'\nto = '10.9.0.2'")));
    let (host, lamp) = host_and_lamp(&audience);
    let lights = listen(&lamp, 6454, LAMP);
    let _node = host.start(&stage, "host a.toml");
    assert_eq!(sender(&lights), (HOST_ON_RIG, 6454).into());

    let bind = || UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 6454)).map_err(|error| error.to_string());
    let console = eventually(|| host.run(bind));
    console.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
    while sender(&lights).port() == 6454 {}
    lights.send_to(b"reply", (HOST_ON_RIG, 6454)).unwrap();
    assert_eq!(sender(&console).port(), 6454);
}
