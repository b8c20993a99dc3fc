//! `leveret vhost`.

use serde_json::{Map, Value};

use crate::error::Result;
use crate::session::{Kind, Listing, Session};
use crate::table::{column, field, prose};

const VHOST: Kind = Kind {
    noun: "vhost",
    collection: "vhosts",
    columns: &[
        field("name"),
        field("messages"),
        column("queue type", "default_queue_type"),
        field("tracing"),
        field("tags"),
        field("description").shown_as(prose),
    ],
    details: &[column("ready", "messages_ready"), column("unacked", "messages_unacknowledged")],
};

#[derive(clap::Subcommand)]
pub enum Verb {
    /// List virtual hosts.
    List(Listing),
    /// Show a virtual host.
    Show { name: String },
    /// Create a virtual host, or change the settings that are given.
    #[command(visible_alias = "declare")]
    Set {
        name: String,
        /// What it is for.
        #[arg(long, value_name = "TEXT")]
        description: Option<String>,
        /// These replace its tags.
        #[arg(long, value_name = "TAG,...")]
        tags: Option<String>,
        /// The type of the queues that are declared without one.
        #[arg(long, value_name = "TYPE")]
        default_queue_type: Option<String>,
        /// Copy every publish and delivery to amq.rabbitmq.trace.
        #[arg(long)]
        tracing: Option<bool>,
    },
    /// Delete a virtual host and everything in it.
    Delete { name: String },
}

pub(super) fn run(verb: Verb, session: &Session) -> Result {
    match verb {
        Verb::List(listing) => session.list(&VHOST, VHOST.all(), &listing),
        Verb::Show { name } => session.show(&VHOST, &VHOST.named(&name)),
        Verb::Set { name, description, tags, default_queue_type, tracing } => {
            let path = VHOST.named(&name);
            // A PUT resets what it does not mention.
            let current = session.client.find(&path)?.unwrap_or_default();
            let given = [
                ("description", description.map(Value::from)),
                ("tags", tags.map(Value::from)),
                ("default_queue_type", default_queue_type.map(Value::from)),
                ("tracing", tracing.map(Value::from)),
            ];
            let body: Map<_, _> = given
                .into_iter()
                .filter_map(|(key, value)| {
                    Some((key.to_owned(), value.or_else(|| current.get(key).cloned())?))
                })
                .collect();
            session.set(&path, &body.into())
        }
        Verb::Delete { name } => session.delete(&VHOST.named(&name)),
    }
}
