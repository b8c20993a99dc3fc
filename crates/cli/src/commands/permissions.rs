//! `leveret permission` and `leveret topic-permission`.

use serde_json::json;

use crate::error::Result;
use crate::session::{Kind, Listing, Session};
use crate::table::{field, items, table};

const PERMISSIONS: Kind = Kind {
    noun: "permissions of",
    collection: "permissions",
    columns: &[field("vhost"), field("user"), field("configure"), field("write"), field("read")],
    details: &[],
};

const TOPIC_PERMISSIONS: Kind = Kind {
    noun: "topic permissions of",
    collection: "topic-permissions",
    columns: &[field("vhost"), field("user"), field("exchange"), field("write"), field("read")],
    details: &[],
};

#[derive(clap::Subcommand)]
pub enum Verb {
    /// List permissions.
    List(Listing),
    /// Show a user's permissions.
    Show { user: String },
    /// Let a user into a virtual host. An empty pattern allows nothing, and .* everything.
    Set {
        user: String,
        /// A regular expression for the names that the user may declare and delete.
        configure: String,
        /// One for those that the user may publish to.
        write: String,
        /// One for those that the user may consume from.
        read: String,
    },
    /// Shut a user out of a virtual host.
    Delete { user: String },
}

#[derive(clap::Subcommand)]
pub enum TopicVerb {
    /// List topic permissions.
    List(Listing),
    /// Show a user's topic permissions.
    Show { user: String },
    /// Restrict a user's routing keys on a topic exchange.
    Set {
        user: String,
        exchange: String,
        /// A regular expression for the keys that the user may publish with.
        write: String,
        /// One for those that the user may bind with.
        read: String,
    },
    /// Lift the restrictions on one exchange, or on all.
    Delete { user: String, exchange: Option<String> },
}

pub(super) fn run(verb: Verb, session: &Session) -> Result {
    let of = |user: &str| session.named(&PERMISSIONS, user);
    match verb {
        Verb::List(listing) => session.list(&PERMISSIONS, session.under_vhost(&PERMISSIONS), &listing),
        Verb::Show { user } => session.show(&PERMISSIONS, &of(&user)),
        Verb::Set { user, configure, write, read } => {
            session.set(&of(&user), &json!({"configure": configure, "write": write, "read": read}))
        }
        Verb::Delete { user } => session.delete(&of(&user)),
    }
}

pub(super) fn run_topic(verb: TopicVerb, session: &Session) -> Result {
    let kind = &TOPIC_PERMISSIONS;
    let of = |user: &str| session.named(kind, user);
    match verb {
        TopicVerb::List(listing) => session.list(kind, session.under_vhost(kind), &listing),
        TopicVerb::Show { user } => {
            session.present(&session.client.get(&of(&user))?, |found| table(kind.columns, items(found)))
        }
        TopicVerb::Set { user, exchange, write, read } => {
            session.set(&of(&user), &json!({"exchange": exchange, "write": write, "read": read}))
        }
        TopicVerb::Delete { user, exchange: Some(exchange) } => session.delete(&of(&user).join(&exchange)),
        TopicVerb::Delete { user, exchange: None } => session.delete(&of(&user)),
    }
}
