//! The flags for `amqps://`.

use std::path::PathBuf;

use leveret_amqp_client::Url;
use leveret_net::Identity;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "TLS, for amqps:// URLs that name no files themselves")]
pub(crate) struct TlsFiles {
    /// The authorities that may sign the broker's certificate, as PEM [default: the system's]
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// A client certificate to present, as PEM
    #[arg(long, value_name = "FILE")]
    cert_file: Option<PathBuf>,
    /// Its private key [default: the certificate's file]
    #[arg(long, value_name = "FILE", requires = "cert_file")]
    key_file: Option<PathBuf>,
}

impl TlsFiles {
    pub(crate) fn apply(&self, mut url: Url) -> Url {
        if let Some(tls) = &mut url.tls {
            let identity = self.cert_file.clone().map(|certificate| Identity {
                key: self.key_file.clone().unwrap_or(certificate.clone()),
                certificate,
            });
            tls.authorities = tls.authorities.take().or(self.ca_file.clone());
            tls.identity = tls.identity.take().or(identity);
        }
        url
    }
}
