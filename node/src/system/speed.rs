//! Finds this device's class.

use std::hint::black_box;
use std::time::{Duration, Instant};

use sage_overlay::Identity;
use sage_qos::Class;

/// How long the benchmark runs. The last signature check may overrun this by its own length.
const BUDGET: Duration = Duration::from_millis(20);

/// Times signature checks, which are what joins and gossip cost. The quickest one counts, so other
/// programs that start at the same moment do not make the device look slow.
pub(crate) fn measure() -> Class {
    let keypair = Identity::from_secret([1; 32]).keypair();
    let (public, signature) = (keypair.public(), keypair.sign(b"sage").unwrap_or_default());
    let (start, mut quickest) = (Instant::now(), Duration::MAX);
    while start.elapsed() < BUDGET || quickest == Duration::MAX {
        let before = Instant::now();
        black_box(public.verify(black_box(b"sage"), &signature));
        quickest = quickest.min(before.elapsed());
    }
    class_of(quickest)
}

/// The classes are 2 to 2.5 times apart, like their capacities.
fn class_of(check: Duration) -> Class {
    match check.as_micros() {
        ..80 => Class::High,
        80..200 => Class::Medium,
        _ => Class::Low,
    }
}
