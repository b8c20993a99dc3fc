//! Certificate authorities, and the files that they issue.

use std::fs;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, IsCa, KeyPair};
use tempfile::TempDir;

pub(crate) struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    dir: TempDir,
}

fn params(name: &str) -> CertificateParams {
    let mut params = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params
}

fn authority_params(name: &str) -> CertificateParams {
    let mut params = params(name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
}

impl Authority {
    pub(crate) fn new(name: &str) -> Self {
        Self::with(
            CertifiedIssuer::self_signed(authority_params(name), KeyPair::generate().unwrap()).unwrap(),
        )
    }

    pub(crate) fn intermediate(&self, name: &str) -> Self {
        let key = KeyPair::generate().unwrap();
        Self::with(CertifiedIssuer::signed_by(authority_params(name), key, &self.issuer).unwrap())
    }

    fn with(issuer: CertifiedIssuer<'static, KeyPair>) -> Self {
        let authority = Self { issuer, dir: TempDir::new().unwrap() };
        authority.write("ca.pem", &authority.pem());
        authority
    }

    pub(crate) fn pem(&self) -> String {
        self.issuer.pem()
    }

    /// In its own directory, where its certificate is `ca.pem`.
    pub(crate) fn path(&self, file: &str) -> String {
        self.dir.path().join(file).into_os_string().into_string().unwrap()
    }

    pub(crate) fn write(&self, file: &str, text: &str) -> String {
        fs::write(self.path(file), text).unwrap();
        self.path(file)
    }

    /// For 127.0.0.1. Returns the paths of the certificate and of its key.
    pub(crate) fn issue(&self, name: &str) -> [String; 2] {
        self.issue_with(name, |_| {})
    }

    pub(crate) fn issue_with(&self, name: &str, change: impl FnOnce(&mut CertificateParams)) -> [String; 2] {
        let (mut params, key) = (params(name), KeyPair::generate().unwrap());
        change(&mut params);
        let certificate = params.signed_by(&key, &self.issuer).unwrap().pem();
        [
            self.write(&format!("{name}.pem"), &certificate),
            self.write(&format!("{name}.key"), &key.serialize_pem()),
        ]
    }
}
