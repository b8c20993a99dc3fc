//! Which mechanisms a client may use, and who it claims to be by them.

use std::net::IpAddr;

use leveret_broker::{Broker, Refusal, User};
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

impl Credentials<'_> {
    pub(crate) async fn log_in(self, broker: &Broker, from: IpAddr) -> Result<User, Refusal> {
        const PROTOCOL: &str = "amqp091";
        match self {
            Self::Password { user, password } => broker.authenticate(PROTOCOL, (user, password), from).await,
            Self::Certificate { user } => broker.identify(PROTOCOL, user.as_bytes(), from),
        }
    }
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
    ) -> Result<(Mechanism, Credentials<'a>), &'static str> {
        let mechanism = self.mechanisms().find(|offered| offered.name().as_bytes() == mechanism);
        let mechanism = mechanism.ok_or("the mechanism was not offered")?;
        let pair = match mechanism {
            Mechanism::Plain => {
                let mut parts = response.splitn(3, |&byte| byte == 0).skip(1);
                parts.next().zip(parts.next())
            }
            Mechanism::AmqPlain => Table::parse(response)
                .ok()
                .and_then(|table| table.get("LOGIN")?.as_bytes().zip(table.get("PASSWORD")?.as_bytes())),
            Mechanism::External => {
                let user = self.certificate.and_then(|certificate| certificate.login_name.as_deref());
                return Ok((
                    mechanism,
                    Credentials::Certificate { user: user.ok_or("the certificate names no user")? },
                ));
            }
        };
        let (user, password) = pair.ok_or("the mechanism's response is malformed")?;
        Ok((mechanism, Credentials::Password { user, password }))
    }
}
