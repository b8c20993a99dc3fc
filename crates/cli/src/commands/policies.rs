//! `leveret policy` and `leveret operator-policy`.

use serde_json::json;

use crate::error::Result;
use crate::input::{self, Pair};
use crate::session::{Kind, Listing, Session};
use crate::table::field;

pub(super) const POLICY: Kind = Kind {
    noun: "policy",
    collection: "policies",
    columns: &[
        field("vhost"),
        field("name"),
        field("pattern"),
        field("apply-to"),
        field("priority"),
        field("definition"),
    ],
    details: &[],
};

pub(super) const OPERATOR_POLICY: Kind =
    Kind { noun: "operator policy", collection: "operator-policies", ..POLICY };

#[derive(clap::Subcommand)]
pub enum Verb {
    /// List policies.
    List(Listing),
    /// Show a policy.
    Show { name: String },
    /// Create or replace a policy.
    Set {
        name: String,
        /// A regular expression for the names that it applies to.
        pattern: String,
        /// Such as max-length=1000.
        #[arg(value_name = "KEY=VALUE", value_parser = input::pair, required = true)]
        definition: Vec<Pair>,
        /// queues, classic_queues, quorum_queues, streams, exchanges or all.
        #[arg(long, value_name = "KIND", default_value = "queues")]
        apply_to: String,
        /// Of the policies that match, only the highest applies.
        #[arg(long, default_value_t = 0, allow_negative_numbers = true)]
        priority: i32,
    },
    /// Delete a policy.
    Delete { name: String },
}

pub(super) fn run(kind: &Kind, verb: Verb, session: &Session) -> Result {
    match verb {
        Verb::List(listing) => session.list(kind, session.narrowed(kind.all()), &listing),
        Verb::Show { name } => session.show(kind, &session.named(kind, &name)),
        Verb::Set { name, pattern, definition, apply_to, priority } => {
            let body = json!({
                "pattern": pattern,
                "definition": input::object(definition),
                "apply-to": apply_to,
                "priority": priority,
            });
            session.set(&session.named(kind, &name), &body)
        }
        Verb::Delete { name } => session.delete(&session.named(kind, &name)),
    }
}
