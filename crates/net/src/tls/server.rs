//! The server's side of TLS: handshakes, and certificates that are replaced while it runs.

use std::io;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use rustls::ProtocolVersion;
use tokio::net::TcpStream;
use tokio::signal::unix::Signal;
use tokio_rustls::TlsAcceptor;

use super::certificate::count_intermediates;
use super::server_config::{Files, Loaded};
use super::{PeerCertificate, TlsError, TlsOptions, TlsVersion, ciphers};
use crate::Stream;
use crate::read_ahead::ReadAhead;

const WATCH_PERIOD: Duration = Duration::from_secs(1);

/// What a handshake settled.
#[derive(Clone, Debug)]
pub struct TlsSession {
    pub version: TlsVersion,
    /// IANA's name.
    pub cipher: String,
    /// It is verified.
    pub client: Option<PeerCertificate>,
}

impl TlsSession {
    /// By the names that RabbitMQ reports them under.
    pub fn details(&self) -> Vec<(&'static str, String)> {
        let client = self.client.iter().flat_map(|client| {
            [
                ("peer_cert_subject", client.subject.clone()),
                ("peer_cert_issuer", client.issuer.clone()),
                ("peer_cert_validity", client.validity.clone()),
            ]
        });
        [("ssl_protocol", self.version.to_string()), ("ssl_cipher", self.cipher.clone())]
            .into_iter()
            .chain(client)
            .collect()
    }
}

/// Clones share their certificate. A new one serves new connections, and open ones go on.
#[derive(Clone)]
pub struct Tls(Arc<Shared>);

struct Shared {
    options: TlsOptions,
    state: Mutex<State>,
}

struct State {
    loaded: Loaded,
    /// What the last look found, usable or not, so that each change is reported once.
    seen: Result<Files, TlsError>,
}

impl Tls {
    pub fn load(options: TlsOptions) -> Result<Self, TlsError> {
        let files = Files::read(&options)?;
        let state = Mutex::new(State { loaded: files.load(&options)?, seen: Ok(files) });
        Ok(Self(Arc::new(Shared { options, state })))
    }

    pub fn options(&self) -> &TlsOptions {
        &self.0.options
    }

    /// When the first certificate of the chain in use expires.
    pub fn expires_at(&self) -> SystemTime {
        self.0.state.lock().loaded.expires_at
    }

    /// Reloads the files whenever their text changes or `signal` comes, until it is dropped.
    ///
    /// Comparing text notices every way of replacing a file, swapped symbolic links among them.
    pub async fn watch(self, mut signal: Signal) {
        loop {
            let is_asked = tokio::time::timeout(WATCH_PERIOD, signal.recv()).await.is_ok();
            let tls = self.clone();
            if tokio::task::spawn_blocking(move || tls.reload(is_asked)).await.is_err() {
                return;
            }
        }
    }

    fn reload(&self, even_if_unchanged: bool) {
        let Shared { options, state } = &*self.0;
        let files = Files::read(options);
        if !even_if_unchanged && files == state.lock().seen {
            return;
        }
        let certificate = &options.identity.certificate;
        match files.as_ref().map_err(Clone::clone).and_then(|files| files.load(options)) {
            Ok(loaded) => {
                state.lock().loaded = loaded;
                tracing::info!(?certificate, "reloaded the TLS files");
            }
            Err(error) => tracing::warn!(%error, "kept the TLS certificate in use"),
        }
        state.lock().seen = files;
    }

    /// A refusal by either side is `InvalidData`.
    pub(crate) async fn accept(&self, socket: TcpStream) -> io::Result<(Stream, TlsSession)> {
        let config = self.0.state.lock().loaded.config.clone();
        let stream = TlsAcceptor::from(config).accept(ReadAhead::new(socket)).await.map_err(explain)?;
        let (connection, options) = (stream.get_ref().1, self.options());
        let client = match connection.peer_certificates() {
            Some([certificate, rest @ ..]) => {
                if options.max_depth.is_some_and(|depth| count_intermediates(rest) > depth.into()) {
                    return Err(refusal("its certificate chain is longer than the allowed depth"));
                }
                let parsed = PeerCertificate::parse(certificate, options.login_name);
                Some(parsed.ok_or_else(|| refusal("its certificate is malformed"))?)
            }
            _ => None,
        };
        let version = match connection.protocol_version() {
            Some(ProtocolVersion::TLSv1_2) => TlsVersion::V1_2,
            _ => TlsVersion::V1_3,
        };
        let cipher = connection.negotiated_cipher_suite().map(ciphers::iana_name).unwrap_or_default();
        Ok((Stream::encrypted(stream), TlsSession { version, cipher, client }))
    }
}

fn refusal(reason: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason)
}

fn explain(error: io::Error) -> io::Error {
    match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(rustls::Error::InvalidMessage(rustls::InvalidMessage::InvalidContentType)) => {
            refusal("the client does not speak TLS")
        }
        _ => error,
    }
}
