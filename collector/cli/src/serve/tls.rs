//! HTTPS, with the user's certificate.

use anyhow::{Context, Result, ensure};
use std::path::Path;
use std::sync::Arc;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, crypto};

pub fn acceptor(chain_path: &Path, key_path: &Path) -> Result<TlsAcceptor> {
    let (chain_name, key_name) = (chain_path.display(), key_path.display());
    let chain: Vec<_> = CertificateDer::pem_file_iter(chain_path)
        .and_then(Iterator::collect)
        .with_context(|| format!("cannot read the certificate {chain_name}"))?;
    ensure!(!chain.is_empty(), "{chain_name} holds no certificate; --tls-cert takes a PEM file");
    let key = PrivateKeyDer::from_pem_file(key_path).with_context(|| {
        format!("cannot read a key from {key_name}; --tls-key takes a PEM file without a password")
    })?;
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but is light to build")]
    let provider = crypto::ring::default_provider();
    let config = ServerConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .with_context(|| format!("cannot use {key_name} as the key of {chain_name}"))?;
    Ok(Arc::new(config).into())
}
