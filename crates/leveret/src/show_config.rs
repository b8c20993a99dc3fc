//! `leveret config`: checks the configuration as a start would, and prints what is in effect.

use std::io::{Write, stdout};

use leveret_config::{Flags, Loaded};
use leveret_net::Tls;

const VALUE_COLUMNS: usize = 56;

pub(crate) fn run(flags: &Flags) -> anyhow::Result<()> {
    let Loaded { config, settings, warnings } = leveret_config::load(flags, std::env::vars_os())?;
    for warning in warnings {
        eprintln!("warning: {warning}");
    }
    let listeners = [config.amqp.listeners, config.management.listeners, config.prometheus.listeners];
    for secure in listeners.into_iter().filter_map(|listeners| listeners.tls) {
        Tls::load(secure.options)?;
    }
    let lines = settings.iter().map(|setting| format!("{setting:VALUE_COLUMNS$}  # {}\n", setting.source));
    Ok(stdout().write_all(lines.collect::<String>().as_bytes())?)
}
