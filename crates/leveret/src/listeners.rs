//! Opens the configured listeners, and says where they are.

use anyhow::Context;
use leveret_config::Config;
use leveret_net::{ConnectionLimit, Listener, TcpOptions, Tls};
use tokio::signal::unix::{SignalKind, signal};

/// Of all HTTP listeners together. These come out of the descriptors that AMQP clients may not take.
const MAX_HTTP_CONNECTIONS: usize = 32;

pub(crate) struct Listeners {
    pub(crate) amqp: Vec<Listener>,
    pub(crate) management: Vec<Listener>,
    pub(crate) prometheus: Vec<Listener>,
}

impl Listeners {
    /// Also starts the tasks that reload their certificates.
    pub(crate) async fn open(config: &Config, max_connections: usize) -> anyhow::Result<Self> {
        let max_connections = max_connections.min(config.amqp.max_connections.unwrap_or(usize::MAX));
        let (amqp_limit, http_limit) =
            (ConnectionLimit::new(max_connections), ConnectionLimit::new(MAX_HTTP_CONNECTIONS));
        let http_options = TcpOptions::default();
        Ok(Self {
            amqp: open("AMQP", &config.amqp.listeners, &config.amqp.tcp, &amqp_limit).await?,
            management: open("HTTP", &config.management.listeners, &http_options, &http_limit).await?,
            prometheus: open("metrics", &config.prometheus.listeners, &http_options, &http_limit).await?,
        })
    }

    /// A line for each.
    pub(crate) fn banner(&self) -> String {
        let kinds = [
            ("AMQP", "amqp", "", &self.amqp),
            ("HTTP", "http", "/health", &self.management),
            ("Prom", "http", "/metrics", &self.prometheus),
        ];
        let lines = kinds.into_iter().flat_map(|(label, scheme, path, listeners)| {
            listeners.iter().map(move |listener| {
                let secure = if listener.tls().is_some() { "s" } else { "" };
                format!("  {label}  {scheme}{secure}://{}{path}\n", listener.address())
            })
        });
        lines.collect()
    }
}

async fn open(
    what: &str,
    configured: &leveret_config::Listeners,
    options: &TcpOptions,
    limit: &ConnectionLimit,
) -> anyhow::Result<Vec<Listener>> {
    let mut wanted: Vec<_> = configured.plain.iter().map(|address| (address, None)).collect();
    if let Some(secure) = &configured.tls {
        let tls =
            Tls::load(secure.options.clone()).with_context(|| format!("cannot set up TLS for {what}"))?;
        tokio::spawn(tls.clone().watch(signal(SignalKind::hangup())?));
        wanted.extend(secure.addresses.iter().map(|address| (address, Some(tls.clone()))));
    }
    let mut listeners = Vec::new();
    for (address, tls) in wanted {
        let listener = Listener::bind(address, options, tls, limit.clone()).await;
        listeners.push(listener.with_context(|| format!("cannot listen for {what} on {address}"))?);
    }
    Ok(listeners)
}
