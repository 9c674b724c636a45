//! The simulator's access point, for real processes: `radio SERVERS cable|wifi BUSY`. It needs root.
//!
//! It makes a TUN device for each server and one for the crowd, `radio0` onwards. Server N, from 0, is 10.88.0.(N + 1),
//! and every other address is a phone and a station of its own. It prints the packets carried so far, once a second.

#[cfg(target_os = "linux")]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    use std::time::{Duration, Instant};

    use rand::SeedableRng;
    use sage_sim::radio::{AccessPoint, Attempt};
    use tun_tap::{Iface, Mode};

    const POLL_INTERVAL: Duration = Duration::from_micros(200);
    /// The most time that the air makes up for, after this process has been kept waiting.
    const LONGEST_CATCH_UP: Duration = Duration::from_millis(5);
    /// Where the last two bytes of each address are in an IPv4 header.
    const SOURCE: usize = 14;
    const DESTINATION: usize = 18;

    let [_, servers, link, busy] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: radio SERVERS cable|wifi BUSY".into());
    };
    let servers: usize = servers.parse()?;
    let mut air = AccessPoint::<Vec<u8>>::new(busy.parse()?);
    let rng = &mut rand::rngs::Xoshiro256PlusPlus::seed_from_u64(std::process::id().into());
    let mut devices = Vec::new();
    for number in 0..=servers {
        let device = Iface::without_packet_info(&format!("radio{number}"), Mode::Tun)?;
        device.set_non_blocking()?;
        devices.push(device);
    }
    let station = |packet: &[u8], at: usize| usize::from(u16::from_be_bytes([packet[at], packet[at + 1]]));
    let is_server = |station| (1..=servers).contains(&station);
    let is_cabled = |station| link == "cable" && is_server(station);
    let deliver = |packet: &[u8]| {
        let to = station(packet, DESTINATION);
        // A device that is not up yet loses the packet.
        let _ = devices[if is_server(to) { to - 1 } else { servers }].send(packet);
    };
    let pass_on = |air: &mut AccessPoint<Vec<u8>>, rng: &mut _, packet: Vec<u8>| match station(&packet, DESTINATION) {
        to if is_cabled(to) => deliver(&packet),
        to => air.send_down(to, packet.len(), packet, rng),
    };

    let mut buffer = [0; 2048];
    let mut on_air: Option<Attempt<Vec<u8>>> = None;
    let mut free_at = Instant::now();
    let mut next_report = free_at;
    let mut carried = 0;
    loop {
        for device in &devices {
            while let Ok(length) = device.recv(&mut buffer) {
                let packet = buffer[..length].to_vec();
                if length < 20 || packet[0] >> 4 != 4 {
                    continue;
                }
                match station(&packet, SOURCE) {
                    from if is_cabled(from) => pass_on(&mut air, rng, packet),
                    from => air.send_up(from, length, packet, rng),
                }
            }
        }
        let now = Instant::now();
        free_at = free_at.max(now - LONGEST_CATCH_UP);
        while free_at < now {
            if let Some(Attempt { up, down, .. }) = on_air.take() {
                carried += up.len() + down.len();
                for packet in up {
                    pass_on(&mut air, rng, packet);
                }
                for packet in down {
                    deliver(&packet);
                }
            }
            on_air = air.contend(rng);
            free_at = on_air.as_ref().map_or(now, |attempt| free_at + attempt.length);
        }
        if now >= next_report {
            println!("{{\"carried\":{carried}}}");
            next_report += Duration::from_secs(1);
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}

#[cfg(not(target_os = "linux"))]
fn main() -> Result<(), &'static str> {
    Err("the radio needs Linux's TUN devices")
}
