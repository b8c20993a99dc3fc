//! Whom the client trusts over https, and the certificate that it presents.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig};

use crate::error::{Error, Result};

/// `identity` is the file of a certificate chain and that of its key.
pub(crate) fn config(authorities: Option<&Path>, identity: Option<(&Path, &Path)>) -> Result<TlsConfig> {
    let provider = Arc::new(aws_lc_rs::default_provider());
    let roots = match authorities {
        Some(path) => RootCerts::new_with_certs(&for_ureq(&certificates(path)?)),
        None => RootCerts::PlatformVerifier,
    };
    let identity = identity.map(|(chain, key)| client_certificate(chain, key, &provider)).transpose()?;
    let builder = TlsConfig::builder().root_certs(roots).client_cert(identity);
    Ok(builder.unversioned_rustls_crypto_provider(provider).build())
}

fn client_certificate(chain_path: &Path, key_path: &Path, provider: &CryptoProvider) -> Result<ClientCert> {
    let chain = certificates(chain_path)?;
    let pem = fs::read(key_path).map_err(|cause| Error::file(key_path, cause))?;
    let no_key = || unusable(key_path, "no private key in PEM form");
    let der = PrivateKeyDer::from_pem_slice(&pem).map_err(|_| no_key())?;
    // ureq panics on a key that is not the certificate's.
    CertifiedKey::from_der(chain.clone(), der, provider).map_err(|error| unusable(key_path, error))?;
    Ok(ClientCert::new_with_certs(&for_ureq(&chain), PrivateKey::from_pem(&pem).map_err(|_| no_key())?))
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let found =
        CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<std::result::Result<Vec<_>, _>>);
    let found = found.map_err(|error| unusable(path, error))?;
    if found.is_empty() { Err(unusable(path, "no certificate in PEM form")) } else { Ok(found) }
}

fn for_ureq(certificates: &[CertificateDer]) -> Vec<Certificate<'static>> {
    certificates.iter().map(|der| Certificate::from_der(der).to_owned()).collect()
}

fn unusable(path: &Path, why: impl Display) -> Error {
    Error::file(path, io::Error::other(why.to_string()))
}
