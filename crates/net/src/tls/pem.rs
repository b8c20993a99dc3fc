//! PEM files of certificates and keys.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use rustls::RootCertStore;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use x509_parser::parse_x509_certificate;

use super::{Identity, TlsError};

const MALFORMED: &str = "it is not well-formed PEM";

#[derive(PartialEq, Eq)]
pub(super) struct PemFile {
    role: &'static str,
    path: PathBuf,
    text: Vec<u8>,
}

impl PemFile {
    fn read(role: &'static str, path: &Path) -> Result<Self, TlsError> {
        let mut file = Self { role, path: path.to_owned(), text: Vec::new() };
        let text = std::fs::read(path).map_err(|error| file.error(error))?;
        file.text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text).to_vec();
        Ok(file)
    }

    pub(super) fn read_authorities(path: &Path) -> Result<Self, TlsError> {
        Self::read("the CA file", path)
    }

    pub(super) fn error(&self, cause: impl Display) -> TlsError {
        TlsError::File { role: self.role, path: self.path.clone(), cause: cause.to_string() }
    }

    /// At least one, and each can be parsed.
    pub(super) fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, TlsError> {
        let certificates: Vec<_> = CertificateDer::pem_slice_iter(&self.text)
            .collect::<Result<_, _>>()
            .map_err(|_| self.error(MALFORMED))?;
        if certificates.is_empty() {
            return Err(self.error("it holds no PEM certificate"));
        }
        match certificates.iter().position(|der| parse_x509_certificate(der).is_err()) {
            Some(index) => Err(self.error(format!("its certificate number {} is malformed", index + 1))),
            None => Ok(certificates),
        }
    }

    pub(super) fn roots(&self) -> Result<RootCertStore, TlsError> {
        let mut roots = RootCertStore::empty();
        for certificate in self.certificates()? {
            roots.add(certificate).map_err(|error| self.error(error))?;
        }
        Ok(roots)
    }

    fn key(&self) -> Result<PrivateKeyDer<'static>, TlsError> {
        let text = String::from_utf8_lossy(&self.text);
        PrivateKeyDer::from_pem_slice(&self.text).map_err(|error| {
            self.error(match error {
                _ if text.contains("ENCRYPTED") => "the key is encrypted; decrypt it with `openssl pkey`",
                pem::Error::NoItemsFound => "it holds no PEM private key",
                _ => MALFORMED,
            })
        })
    }
}

#[derive(PartialEq, Eq)]
pub(super) struct IdentityFiles {
    certificate: PemFile,
    key: PemFile,
}

impl IdentityFiles {
    pub(super) fn read(identity: &Identity) -> Result<Self, TlsError> {
        Ok(Self {
            certificate: PemFile::read("the certificate", &identity.certificate)?,
            key: PemFile::read("the private key", &identity.key)?,
        })
    }

    pub(super) fn certified_key(&self, provider: &CryptoProvider) -> Result<CertifiedKey, TlsError> {
        let (chain, key) = (self.certificate.certificates()?, self.key.key()?);
        let key = provider.key_provider.load_private_key(key).map_err(|_| {
            self.key.error("it is not a valid RSA key of 2048 to 8192 bits, ECDSA key or Ed25519 key")
        })?;
        // rustls's own check refuses version 1 certificates, which `openssl x509 -req` makes and clients accept.
        let is_pair = parse_x509_certificate(&chain[0])
            .is_ok_and(|(_, ours)| key.public_key().as_deref() == Some(ours.public_key().raw));
        if !is_pair {
            let path = self.certificate.path.display();
            return Err(self.key.error(format!("it does not belong to the first certificate in {path}")));
        }
        Ok(CertifiedKey::new(chain, key))
    }
}
