//! Any bytes, as a journal; and again with each line's checksum made right, to reach what lies behind it.
#![no_main]

#[path = "../../node/src/state/lines.rs"]
mod lines;

use lines::Contents;
use sage_overlay::{Ballot, Record, Show};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = Contents::read(bytes).inspect(|contents| assert!(contents.length <= bytes.len() as u64));

    let header = lines::header(lines::BALLOTS).into_bytes();
    let summed = |line: &[u8]| [format!("{:08x} ", crc32fast::hash(line)).as_bytes(), line, b"\n"].concat();
    let file: Vec<u8> = header.iter().copied().chain(bytes.split(|&byte| byte == b'\n').flat_map(summed)).collect();
    let show = Contents::read(file.as_slice()).expect("the header is good").show;

    // Compaction forgets old members and the times of replaced records. It loses nothing else, and a second one changes
    // nothing.
    let records = |show: &Show| Vec::from_iter(show.clone().into_records());
    let mut file = header;
    lines::write(&mut file, records(&show)).expect("a Vec takes any number of bytes");
    let compacted = Contents::read(file.as_slice()).expect("the header is good").show;
    // A history that no host could have written may be tidied.
    let is_current = |record: &Record| !matches!(record, Record::Undoable(_) | Record::Removed { .. });
    let current = |show: &Show| Vec::from_iter(records(show).into_iter().filter(is_current));
    assert_eq!(current(&compacted), current(&show));
    assert_eq!(Vec::<Ballot>::from_iter(compacted.ballots()), Vec::from_iter(show.ballots()));
    assert_eq!((compacted.controls(), compacted.run(), compacted.votes()), (show.controls(), show.run(), show.votes()));

    let mut hosting = sage_overlay::Hosting::new(sage_overlay::App::from_toml(sage_fuzz::APP).expect("it is valid"));
    if show.cast_count() > 0 {
        hosting.show = show;
        let mut world = sage_sim::World::new(0);
        world.add_server(sage_qos::Class::Low, |config| config.hosting = vec![hosting]);
        world.run_for(std::time::Duration::from_millis(150));
    }
});
