//! The options that say which broker to talk to, and as whom.

use std::path::PathBuf;
use std::time::Duration;

use ureq::{Agent, Proxy};

use crate::address::Address;
use crate::client::Client;
use crate::error::Result;
use crate::{input, tls};

const GUEST: &str = "guest";

#[derive(Clone, clap::Args)]
pub struct Connection {
    /// The broker's HTTP API. It may hold a user and a password.
    #[arg(long, env = "LEVERET_URL", hide_env_values = true, default_value = "http://127.0.0.1:15672")]
    #[arg(global = true, help_heading = "Connection")]
    url: String,
    /// Who logs in [default: the URL's user, or guest]
    #[arg(long = "user", short = 'u', env = "LEVERET_USER", value_name = "NAME")]
    #[arg(global = true, help_heading = "Connection")]
    login_user: Option<String>,
    /// With `-`, ask for it or read a line of standard input [default: the URL's password, or guest]
    #[arg(long = "password", env = "LEVERET_PASSWORD", hide_env_values = true, value_name = "PASSWORD")]
    #[arg(allow_hyphen_values = true, global = true, help_heading = "Connection")]
    login_password: Option<String>,
    /// For https, trust the authorities in this PEM file instead of the system's.
    #[arg(long, env = "LEVERET_CA_FILE", value_name = "FILE", global = true, help_heading = "Connection")]
    ca_file: Option<PathBuf>,
    /// For https, present the certificate chain in this PEM file.
    #[arg(long, env = "LEVERET_CERT_FILE", value_name = "FILE", global = true, help_heading = "Connection")]
    cert_file: Option<PathBuf>,
    /// The certificate's private key, unless it is in the same file.
    #[arg(long, env = "LEVERET_KEY_FILE", value_name = "FILE", requires = "cert_file")]
    #[arg(global = true, help_heading = "Connection")]
    key_file: Option<PathBuf>,
    /// Give up when the broker has been silent for this long.
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    #[arg(global = true, help_heading = "Connection")]
    timeout: u32,
}

impl Connection {
    /// The same options, for another broker.
    pub fn at(&self, url: &str) -> Self {
        Self { url: url.to_owned(), ..self.clone() }
    }

    /// Reads the password and the certificates. Nothing is sent before the first request.
    pub fn client(&self) -> Result<Client> {
        let address = Address::parse(&self.url)?;
        let user = self.login_user.clone().or(address.user).unwrap_or_else(|| GUEST.to_owned());
        let password = match &self.login_password {
            Some(given) => input::password(given, &format!("Password of {user:?}: "))?,
            None => address.password.unwrap_or_else(|| GUEST.to_owned()),
        };
        let identity =
            self.cert_file.as_deref().map(|chain| (chain, self.key_file.as_deref().unwrap_or(chain)));
        let timeout = Some(Duration::from_secs(self.timeout.into()));
        let config = Agent::config_builder()
            .tls_config(tls::config(self.ca_file.as_deref(), identity)?)
            .proxy(Proxy::try_from_env().filter(|_| !address.is_loopback))
            .user_agent(concat!("leveret/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            // A redirect would turn a change into a GET that seems to succeed.
            .max_redirects(0)
            .timeout_connect(timeout)
            .timeout_per_read(timeout)
            .timeout_per_write(timeout)
            .build();
        Ok(Client::new(config.new_agent(), address.base, user, &password))
    }
}
