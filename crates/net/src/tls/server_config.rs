//! From options and the text of their files to what rustls serves with.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rustls::ServerConfig;
use rustls::pki_types::CertificateDer;
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use rustls::sign::SingleCertAndKey;
use rustls::version::{TLS12, TLS13};
use x509_parser::parse_x509_certificate;

use super::pem::{IdentityFiles, PemFile};
use super::{ClientCertificates, TlsError, TlsOptions, TlsVersion, ciphers};

#[derive(PartialEq, Eq)]
pub(super) struct Files {
    identity: IdentityFiles,
    authorities: Option<PemFile>,
}

pub(super) struct Loaded {
    pub(super) config: Arc<ServerConfig>,
    pub(super) expires_at: SystemTime,
}

impl Files {
    pub(super) fn read(options: &TlsOptions) -> Result<Self, TlsError> {
        Ok(Self {
            identity: IdentityFiles::read(&options.identity)?,
            authorities: options.authorities.as_deref().map(PemFile::read_authorities).transpose()?,
        })
    }

    pub(super) fn load(&self, options: &TlsOptions) -> Result<Loaded, TlsError> {
        let provider = ciphers::provider(options.ciphers.as_deref());
        let mut certified = self.identity.certified_key(&provider)?;
        if let Some(authorities) = &self.authorities {
            complete_chain(&mut certified.cert, authorities.certificates()?);
        }
        let expires_at = first_expiry(&certified.cert);

        let verifier = if options.clients == ClientCertificates::NotAsked {
            WebPkiClientVerifier::no_client_auth()
        } else {
            let authorities = self.authorities.as_ref().ok_or(TlsError::NoAuthorities)?;
            let mut verifier =
                WebPkiClientVerifier::builder_with_provider(authorities.roots()?.into(), provider.clone());
            if options.clients == ClientCertificates::Optional {
                verifier = verifier.allow_unauthenticated();
            }
            verifier.build().map_err(|error| authorities.error(error))?
        };
        let versions = options.versions.iter().map(|version| match version {
            TlsVersion::V1_2 => &TLS12,
            TlsVersion::V1_3 => &TLS13,
        });
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(&versions.collect::<Vec<_>>())
            .map_err(|_| TlsError::NoCiphers)?
            .with_client_cert_verifier(verifier)
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(certified)));
        config.ignore_client_order = options.prefer_our_cipher_order;
        // A resumed session would let in a client whose certificate has expired since.
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        Ok(Loaded { config: Arc::new(config), expires_at })
    }
}

/// RabbitMQ finds its intermediates in the CA file, and deployments rely on that.
fn complete_chain(chain: &mut Vec<CertificateDer<'static>>, mut authorities: Vec<CertificateDer<'static>>) {
    let is_intermediate_of = |authority: &[u8], signed: &[u8]| {
        let (Ok((_, authority)), Ok((_, signed))) =
            (parse_x509_certificate(authority), parse_x509_certificate(signed))
        else {
            return false;
        };
        authority.subject() == signed.issuer() && authority.subject() != authority.issuer()
    };
    while let Some(last) = chain.last()
        && let Some(index) = authorities.iter().position(|authority| is_intermediate_of(authority, last))
    {
        chain.push(authorities.remove(index));
    }
}

fn first_expiry(chain: &[CertificateDer<'_>]) -> SystemTime {
    let certificates = chain.iter().filter_map(|der| parse_x509_certificate(der).ok());
    let seconds = certificates.map(|(_, certificate)| certificate.validity().not_after.timestamp()).min();
    SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.unwrap_or(0).try_into().unwrap_or(0))
}
