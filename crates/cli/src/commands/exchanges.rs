//! `leveret exchange`.

use serde_json::json;
use ureq::http::Method;

use crate::error::Result;
use crate::input::{self, Pair};
use crate::path::ApiPath;
use crate::session::{Kind, Listing, Session};
use crate::table::{column, field, rate};

const EXCHANGE: Kind = Kind {
    noun: "exchange",
    collection: "exchanges",
    columns: &[
        field("vhost"),
        field("name"),
        field("type"),
        field("durable"),
        field("internal"),
        field("policy"),
    ],
    details: &[
        column("auto-delete", "auto_delete"),
        field("arguments"),
        column("in/s", "message_stats.publish_in_details.rate").shown_as(rate),
        column("out/s", "message_stats.publish_out_details.rate").shown_as(rate),
    ],
};

#[derive(clap::Subcommand)]
pub enum Verb {
    /// List exchanges.
    List(Listing),
    /// Show an exchange.
    Show { name: String },
    /// Create an exchange, unless an equivalent one exists.
    Declare {
        name: String,
        /// Such as direct, fanout, topic or headers.
        #[arg(long = "type", value_name = "TYPE", default_value = "direct")]
        exchange_type: String,
        /// Do not keep it over a restart.
        #[arg(long)]
        transient: bool,
        /// Delete it when its last binding goes.
        #[arg(long)]
        auto_delete: bool,
        /// Take messages only from other exchanges.
        #[arg(long)]
        internal: bool,
        /// Such as alternate-exchange=unrouted.
        #[arg(value_name = "ARGUMENT=VALUE", value_parser = input::pair)]
        arguments: Vec<Pair>,
    },
    /// Delete an exchange and its bindings.
    Delete {
        name: String,
        /// Fail if anything is bound to it.
        #[arg(long)]
        if_unused: bool,
    },
}

/// In a path, the exchange without a name is `amq.default`.
pub(super) fn path(session: &Session, name: &str) -> ApiPath {
    session.named(&EXCHANGE, if name.is_empty() { "amq.default" } else { name })
}

pub(super) fn run(verb: Verb, session: &Session) -> Result {
    match verb {
        Verb::List(listing) => session.list(&EXCHANGE, session.narrowed(EXCHANGE.all()), &listing),
        Verb::Show { name } => session.show(&EXCHANGE, &path(session, &name)),
        Verb::Declare { name, exchange_type, transient, auto_delete, internal, arguments } => {
            let body = json!({
                "type": exchange_type,
                "durable": !transient,
                "auto_delete": auto_delete,
                "internal": internal,
                "arguments": input::object(arguments),
            });
            session.change("Declared", Method::PUT, &path(session, &name), &body)
        }
        Verb::Delete { name, if_unused } => {
            session.delete(&path(session, &name).query("if-unused", &if_unused.to_string()))
        }
    }
}
