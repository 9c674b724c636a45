//! Containers and counters that cannot grow without limit.

mod recent_map;
mod recent_peak;
mod token_bucket;

pub(crate) use self::recent_map::RecentMap;
pub(crate) use self::recent_peak::RecentPeak;
pub(crate) use self::token_bucket::TokenBucket;
