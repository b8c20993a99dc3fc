//! Opens the configured listeners, and says where they are.

use anyhow::Context;
use leveret_config::Config;
use leveret_http::ListenerInfo;
use leveret_net::{ConnectionLimit, Listener, TcpOptions, Tls};
use tokio::runtime::Handle;
use tokio::signal::unix::{SignalKind, signal};

/// Of all HTTP listeners together, where there are descriptors enough.
const MAX_HTTP_CONNECTIONS: usize = 1024;
/// So many of them come out of the descriptors that AMQP clients may not take.
const SPARE_HTTP_CONNECTIONS: usize = 32;

pub(crate) struct Listeners {
    pub(crate) amqp: Vec<Listener>,
    pub(crate) management: Vec<Listener>,
    pub(crate) prometheus: Vec<Listener>,
    pub(crate) max_amqp_connections: usize,
}

impl Listeners {
    /// Those for HTTP belong to the runtime `http`. Also starts the tasks that reload their certificates.
    pub(crate) async fn open(config: &Config, max_connections: usize, http: &Handle) -> anyhow::Result<Self> {
        let for_http =
            (max_connections / 16).min(MAX_HTTP_CONNECTIONS).saturating_sub(SPARE_HTTP_CONNECTIONS);
        let for_amqp = (max_connections - for_http).min(config.amqp.max_connections.unwrap_or(usize::MAX));
        let http_limit = ConnectionLimit::new(SPARE_HTTP_CONNECTIONS + for_http);
        let open_http = async |what, listeners: &leveret_config::Listeners| {
            let (listeners, limit) = (listeners.clone(), http_limit.clone());
            http.spawn(async move { open(what, &listeners, &TcpOptions::default(), &limit).await }).await?
        };
        Ok(Self {
            max_amqp_connections: for_amqp,
            amqp: open("AMQP", &config.amqp.listeners, &config.amqp.tcp, &ConnectionLimit::new(for_amqp))
                .await?,
            management: open_http("HTTP", &config.management.listeners).await?,
            prometheus: open_http("metrics", &config.prometheus.listeners).await?,
        })
    }

    pub(crate) fn describe(&self) -> Vec<ListenerInfo> {
        let kinds = [
            (["amqp", "amqp/ssl"], &self.amqp),
            (["http", "https"], &self.management),
            (["http/prometheus", "https/prometheus"], &self.prometheus),
        ];
        let listeners = kinds.into_iter().flat_map(|(protocols, listeners)| {
            listeners.iter().map(move |listener| ListenerInfo {
                protocol: protocols[usize::from(listener.tls().is_some())],
                address: listener.address(),
                tls: listener.tls().cloned(),
            })
        });
        listeners.collect()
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
