//! The command line, as entries.

use std::path::PathBuf;

use crate::entry::{Entry, Source};

/// Each is also a variable: `--data-dir` is `LEVERET_DATA_DIR`.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Flags {
    /// A file in the syntax of rabbitmq.conf, or a directory of *.conf files. Of several, the later ones win
    #[arg(long, value_name = "PATH")]
    pub config: Vec<PathBuf>,
    /// Where queues and messages are kept. It is created if it is missing [default: leveret-data]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<String>,
    /// A definitions file, or a directory of them, to import at the start
    #[arg(long, value_name = "PATH")]
    definitions: Option<String>,
    /// Where to listen for AMQP 0-9-1, or `none`. Port 0 takes any free port [default: 127.0.0.1:5672]
    #[arg(long, value_name = "HOST:PORT")]
    amqp: Vec<String>,
    /// Where to listen for AMQP 0-9-1 over TLS
    #[arg(long, value_name = "HOST:PORT")]
    amqps: Vec<String>,
    /// Where to listen for HTTP, or `none` [default: 127.0.0.1:15672]
    #[arg(long, value_name = "HOST:PORT")]
    http: Vec<String>,
    /// Where to listen for HTTPS
    #[arg(long, value_name = "HOST:PORT")]
    https: Vec<String>,
    /// The certificate chain of every TLS listener, as PEM
    #[arg(long, value_name = "FILE")]
    tls_cert: Option<String>,
    /// Its private key, as PEM [default: the certificate's file]
    #[arg(long, value_name = "FILE")]
    tls_key: Option<String>,
    /// Let AMQP clients in over TLS only with a certificate that one of these authorities has signed
    #[arg(long, value_name = "FILE")]
    tls_client_ca: Option<String>,
    /// Block publishers while the process uses more memory than this, such as 2GiB [default: 60% of the machine's or
    /// the container's]
    #[arg(long, value_name = "SIZE")]
    memory_limit: Option<String>,
    /// Block the publishers that use the disk while it has less free than this [default: 128MiB, or an eighth of a
    /// smaller disk]
    #[arg(long, value_name = "SIZE")]
    disk_free_limit: Option<String>,
    /// info, warning, error or none [default: info]
    #[arg(long, value_name = "LEVEL")]
    log_level: Option<String>,
    /// plaintext or json [default: plaintext]
    #[arg(long, value_name = "FORMAT")]
    log_format: Option<String>,
}

impl Flags {
    pub(crate) fn entries(&self) -> impl Iterator<Item = Entry> {
        let list = |values: &[String]| (!values.is_empty()).then(|| values.join(","));
        let flags = [
            ("data-dir", "data_dir", self.data_dir.clone()),
            ("definitions", "definitions", self.definitions.clone()),
            ("amqp", "amqp", list(&self.amqp)),
            ("amqps", "amqps", list(&self.amqps)),
            ("http", "http", list(&self.http)),
            ("https", "https", list(&self.https)),
            ("tls-cert", "tls_cert", self.tls_cert.clone()),
            ("tls-key", "tls_key", self.tls_key.clone()),
            ("tls-client-ca", "tls_client_ca", self.tls_client_ca.clone()),
            ("memory-limit", "memory_limit", self.memory_limit.clone()),
            ("disk-free-limit", "disk_free_limit", self.disk_free_limit.clone()),
            ("log-level", "log.level", self.log_level.clone()),
            ("log-format", "log.format", self.log_format.clone()),
        ];
        flags.into_iter().filter_map(|(flag, key, value)| {
            Some(Entry { key: key.to_owned(), value: value?, source: Source::Flag(flag) })
        })
    }
}
