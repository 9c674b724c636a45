//! https, which browsers require for tilt.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use time::{Duration, OffsetDateTime};

use crate::network::addresses::Interface;
use crate::state::{self, folder};
use crate::{Error, Options};

const KIND: &str = "certificate";
/// Apple's systems refuse certificates that last much longer.
const LIFE: Duration = Duration::days(390);

pub(crate) struct Tls {
    config: OnceLock<Arc<ServerConfig>>,
    /// Where the self-signed certificate is kept. Phones remember having accepted it.
    folder: Option<PathBuf>,
}

impl Tls {
    /// The operator's certificate is checked at once. A self-signed certificate is made when it is first needed.
    pub fn new(options: &Options) -> Result<Self, Error> {
        let config = OnceLock::new();
        if let Some((chain, key)) = &options.tls {
            let [chain_pem, key_pem] = [chain, key].map(|path| std::fs::read(path).map_err(Error::file(path)));
            let cure = |cause| {
                io::Error::other(format!("{cause}\n  give --tls-cert and --tls-key a PEM certificate and its PEM key"))
            };
            let given = configure(&chain_pem?, &key_pem?).map_err(cure).map_err(Error::file(chain))?;
            config.get_or_init(|| given);
        }
        Ok(Self { config, folder: options.state_dir.clone().or_else(|| state::home().ok()) })
    }

    /// The server's TLS configuration. The first call may use the disk.
    pub fn config(&self) -> Arc<ServerConfig> {
        self.config.get_or_init(|| self_signed(self.folder.as_deref(), OffsetDateTime::now_utc()).0).clone()
    }

    pub fn is_ready(&self) -> bool {
        self.config.get().is_some()
    }
}

/// The kept certificate if it has a week to go, or else a new one; and the text of its file.
fn self_signed(folder: Option<&Path>, now: OffsetDateTime) -> (Arc<ServerConfig>, String) {
    let parse = |text: &str| {
        let expires: i64 = text.lines().next()?.trim().strip_prefix("expires ")?.parse().ok()?;
        Some((expires, configure(text.as_bytes(), text.as_bytes()).ok()?, text.to_owned()))
    };
    let kept = folder.map_or(Ok(None), |folder| folder::read(&folder.join(KIND), KIND, parse));
    match kept {
        Ok(Some((expires, config, text))) if expires > (now + Duration::WEEK).unix_timestamp() => {
            return (config, text);
        }
        Err(ref error) => tracing::warn!("using a passing certificate, because of {error}"),
        Ok(_) => {}
    }
    let text = generate(now).expect("the system has randomness, and the names are valid");
    if let Some(folder) = folder.filter(|_| kept.is_ok()) {
        let made = folder::create_private(folder).map_err(Error::file(folder));
        if let Err(error) = made.and_then(|()| folder::write(&folder.join(KIND), KIND, &text)) {
            tracing::warn!("cannot keep the certificate, so phones will be asked again next time: {error}");
        }
    }
    (configure(text.as_bytes(), text.as_bytes()).expect("the key was made for this certificate"), text)
}

fn generate(now: OffsetDateTime) -> Result<String, rcgen::Error> {
    let addresses = Interface::all().into_iter().map(|interface| interface.ip.to_string());
    let mut params =
        rcgen::CertificateParams::new(Vec::from_iter(addresses.chain(["localhost".into(), "127.0.0.1".into()])))?;
    // Firefox refuses outright a second certificate with the same issuer and serial number.
    params.distinguished_name.push(rcgen::DnType::CommonName, format!("Sage {:08x}", rand::random::<u32>()));
    params.extended_key_usages = vec![rcgen::ExtendedKeyUsagePurpose::ServerAuth];
    (params.not_before, params.not_after) = (now - Duration::DAY, now + LIFE);
    let key = rcgen::KeyPair::generate()?;
    let certificate = params.self_signed(&key)?.pem();
    Ok(format!("expires {}\n{certificate}{}", params.not_after.unix_timestamp(), key.serialize_pem().trim_end()))
}

// The provider that rustls prefers needs a C toolchain of its own and doubles the build. Noise uses ring already.
#[allow(deprecated, reason = "it lacks post-quantum key exchange, which a self-signed link for tilt can do without")]
fn configure(chain: &[u8], key: &[u8]) -> Result<Arc<ServerConfig>, String> {
    let chain: Vec<_> =
        CertificateDer::pem_slice_iter(chain).collect::<Result<_, _>>().map_err(|error| error.to_string())?;
    let key = PrivateKeyDer::from_pem_slice(key).map_err(|error| format!("the key cannot be read: {error}"))?;
    if chain.is_empty() {
        return Err("it holds no PEM certificate".into());
    }
    ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map(Arc::new)
        .map_err(|error| format!("the key does not go with the certificate: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_certificate_is_kept_until_it_is_about_to_expire() {
        let (folder, now) = (tempfile::tempdir().unwrap(), OffsetDateTime::now_utc());
        let at = |days| self_signed(Some(folder.path()), now + Duration::days(days)).1;
        let first = at(0);
        assert_eq!(at(380), first);
        assert_ne!(at(385), first);
    }
}
