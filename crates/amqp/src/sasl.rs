//! Which mechanisms a client may use, and who it claims to be by them.

use leveret_fields::Table;
use leveret_net::{Endpoints, PeerCertificate};

use crate::Mechanism;

pub(crate) enum Credentials<'a> {
    Password {
        user: &'a [u8],
        password: &'a [u8],
    },
    /// The TLS handshake is the proof.
    Certificate {
        user: &'a str,
    },
}

pub(crate) struct Offer<'a> {
    enabled: &'a [Mechanism],
    certificate: Option<&'a PeerCertificate>,
}

impl<'a> Offer<'a> {
    pub(crate) fn new(enabled: &'a [Mechanism], endpoints: &'a Endpoints) -> Self {
        Self { enabled, certificate: endpoints.tls.as_ref().and_then(|tls| tls.client.as_ref()) }
    }

    fn mechanisms(&self) -> impl Iterator<Item = Mechanism> {
        let is_usable =
            |&mechanism: &Mechanism| mechanism != Mechanism::External || self.certificate.is_some();
        self.enabled.iter().copied().filter(is_usable)
    }

    pub(crate) fn names(&self) -> String {
        self.mechanisms().map(Mechanism::name).collect::<Vec<_>>().join(" ")
    }

    pub(crate) fn credentials(
        &self,
        mechanism: &[u8],
        response: &'a [u8],
    ) -> Result<Credentials<'a>, &'static str> {
        let pair = match self.mechanisms().find(|offered| offered.name().as_bytes() == mechanism) {
            None => return Err("the mechanism was not offered"),
            Some(Mechanism::Plain) => {
                let mut parts = response.splitn(3, |&byte| byte == 0).skip(1);
                parts.next().zip(parts.next())
            }
            Some(Mechanism::AmqPlain) => Table::parse(response)
                .ok()
                .and_then(|table| table.get("LOGIN")?.as_bytes().zip(table.get("PASSWORD")?.as_bytes())),
            Some(Mechanism::External) => {
                let user = self.certificate.and_then(|certificate| certificate.login_name.as_deref());
                return Ok(Credentials::Certificate { user: user.ok_or("the certificate names no user")? });
            }
        };
        let (user, password) = pair.ok_or("the mechanism's response is malformed")?;
        Ok(Credentials::Password { user, password })
    }
}
