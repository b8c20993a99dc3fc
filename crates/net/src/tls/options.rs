//! What an operator chooses about a TLS listener.

use std::fmt;
use std::path::PathBuf;

/// PEM files, which may be one and the same.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    /// Our certificate first, then those of intermediate authorities.
    pub certificate: PathBuf,
    pub key: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TlsOptions {
    pub identity: Identity,
    /// Who may sign client certificates. Intermediates that our own chain lacks are taken from here too.
    pub authorities: Option<PathBuf>,
    pub clients: ClientCertificates,
    /// The most intermediate certificates that a client may present.
    pub max_depth: Option<u8>,
    pub versions: Vec<TlsVersion>,
    /// OpenSSL's or IANA's names, the best first. `None` allows all that are supported.
    pub ciphers: Option<Vec<String>>,
    pub prefer_our_cipher_order: bool,
    pub login_name: LoginName,
}

impl TlsOptions {
    pub fn new(identity: Identity) -> Self {
        Self {
            identity,
            authorities: None,
            clients: ClientCertificates::NotAsked,
            max_depth: None,
            versions: vec![TlsVersion::V1_3, TlsVersion::V1_2],
            ciphers: None,
            prefer_our_cipher_order: false,
            login_name: LoginName::DistinguishedName,
        }
    }
}

/// A certificate that is presented is always verified.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClientCertificates {
    NotAsked,
    Optional,
    Required,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TlsVersion {
    V1_2,
    V1_3,
}

/// As RabbitMQ writes it.
impl fmt::Display for TlsVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::V1_2 => "tlsv1.2",
            Self::V1_3 => "tlsv1.3",
        })
    }
}

/// The part of a client's certificate that names its user.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoginName {
    DistinguishedName,
    CommonName,
    /// `index` counts from zero, among the names of that kind.
    SubjectAlternativeName {
        kind: SanKind,
        index: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SanKind {
    Dns,
    Ip,
    Email,
    Uri,
    OtherName,
}
