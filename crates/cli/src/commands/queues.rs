//! `leveret queue`.

use serde_json::{Value, json};
use ureq::http::Method;

use crate::error::Result;
use crate::input::{self, Pair};
use crate::session::{Kind, Listing, Session};
use crate::table::{bytes, column, field, millis, rate, table};

pub(super) const QUEUE: Kind = Kind {
    noun: "queue",
    collection: "queues",
    columns: &[
        field("vhost"),
        field("name"),
        field("type"),
        column("ready", "messages_ready"),
        column("unacked", "messages_unacknowledged"),
        field("consumers"),
        field("policy"),
    ],
    details: &[
        column("operator policy", "operator_policy"),
        column("delayed", "messages_delayed"),
        column("size", "message_bytes").shown_as(bytes),
        column("oldest message", "oldest_message_age_ms").shown_as(millis),
        column("published/s", "message_stats.publish_details.rate").shown_as(rate),
        column("delivered/s", "message_stats.deliver_get_details.rate").shown_as(rate),
        column("acknowledged/s", "message_stats.ack_details.rate").shown_as(rate),
        field("state"),
        field("durable"),
        column("auto-delete", "auto_delete"),
        field("exclusive"),
        field("arguments"),
    ],
};

#[derive(clap::Subcommand)]
pub enum Verb {
    /// List queues with their backlogs.
    List(Listing),
    /// Show a queue, and where each of its settings comes from.
    Show { name: String },
    /// Create a queue, unless an equivalent one exists.
    Declare {
        name: String,
        /// classic, quorum or stream [default: the virtual host's]
        #[arg(long = "type", value_name = "TYPE")]
        queue_type: Option<String>,
        /// Do not keep it over a restart.
        #[arg(long)]
        transient: bool,
        /// Delete it when its last consumer leaves.
        #[arg(long)]
        auto_delete: bool,
        /// Such as x-max-length=1000.
        #[arg(value_name = "ARGUMENT=VALUE", value_parser = input::pair)]
        arguments: Vec<Pair>,
    },
    /// Change a queue's arguments in place. It keeps its messages.
    Set {
        name: String,
        /// Such as x-max-length=1000. The value null removes an argument.
        #[arg(value_name = "ARGUMENT=VALUE", value_parser = input::pair, required = true)]
        arguments: Vec<Pair>,
    },
    /// Drop the messages that no consumer holds.
    Purge { name: String },
    /// Delete a queue and its messages.
    Delete {
        name: String,
        /// Fail if it has messages.
        #[arg(long)]
        if_empty: bool,
        /// Fail if it has consumers.
        #[arg(long)]
        if_unused: bool,
    },
}

pub(super) fn run(verb: Verb, session: &Session) -> Result {
    let queue = |name: &str| session.named(&QUEUE, name);
    match verb {
        Verb::List(listing) => session.list(&QUEUE, session.narrowed(QUEUE.all()), &listing),
        Verb::Show { name } => session
            .present(&session.client.get(&queue(&name))?, |queue| QUEUE.record(queue) + &settings(queue)),
        Verb::Declare { name, queue_type, transient, auto_delete, mut arguments } => {
            arguments.extend(queue_type.map(|name| ("x-queue-type".to_owned(), name.into())));
            let arguments = input::object(arguments);
            let body = json!({"durable": !transient, "auto_delete": auto_delete, "arguments": arguments});
            session.change("Declared", Method::PUT, &queue(&name), &body)
        }
        Verb::Set { name, arguments } => {
            let body = json!({"arguments": input::object(arguments)});
            session.change("Changed", Method::PATCH, &queue(&name), &body)
        }
        Verb::Purge { name } => session.remove("Purged", &queue(&name).join("contents")),
        Verb::Delete { name, if_empty, if_unused } => session.delete(
            &queue(&name).query("if-empty", &if_empty.to_string()).query("if-unused", &if_unused.to_string()),
        ),
    }
}

fn settings(queue: &Value) -> String {
    let settings = queue["effective_settings"].as_object().into_iter().flatten();
    let rows: Vec<_> = settings.map(|(key, setting)| json!({"key": key, "is": setting})).collect();
    let columns = [
        column("setting", "key"),
        column("value", "is.value"),
        column("source", "is.source"),
        column("policy", "is.name"),
    ];
    if rows.is_empty() { String::new() } else { format!("\n{}", table(&columns, &rows)) }
}
