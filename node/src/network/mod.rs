//! Addresses, ports and plain HTTP. Nothing here knows the protocol.

pub(crate) mod addresses;
pub(crate) mod channel;
pub(crate) mod http;
pub(crate) mod options;
pub(crate) mod peer;
pub(crate) mod ports;
