//! `leveret vhost-limit` and `leveret user-limit`.

use serde_json::json;

use crate::error::Result;
use crate::session::{Kind, Listing, Session};
use crate::table::{column, field};

const VHOST_LIMIT: Kind = Kind {
    noun: "limit",
    collection: "vhost-limits",
    columns: &[field("vhost"), column("limits", "value")],
    details: &[],
};

const USER_LIMIT: Kind = Kind {
    noun: "limits of user",
    collection: "user-limits",
    columns: &[field("user"), column("limits", "value")],
    details: &[],
};

const VHOST_LIMITS: [&str; 2] = ["max-connections", "max-queues"];
const USER_LIMITS: [&str; 2] = ["max-connections", "max-channels"];

#[derive(clap::Subcommand)]
pub enum VhostVerb {
    /// List the limits of virtual hosts.
    #[command(visible_alias = "show")]
    List(Listing),
    /// Set a limit.
    Set {
        #[arg(value_parser = VHOST_LIMITS)]
        limit: String,
        value: u64,
    },
    /// Lift a limit.
    Delete {
        #[arg(value_parser = VHOST_LIMITS)]
        limit: String,
    },
}

#[derive(clap::Subcommand)]
pub enum UserVerb {
    /// List the limits of all users, or of one.
    #[command(visible_alias = "show")]
    List {
        user: Option<String>,
        #[command(flatten)]
        listing: Listing,
    },
    /// Set a limit.
    Set {
        user: String,
        #[arg(value_parser = USER_LIMITS)]
        limit: String,
        value: u64,
    },
    /// Lift a limit.
    Delete {
        user: String,
        #[arg(value_parser = USER_LIMITS)]
        limit: String,
    },
}

pub(super) fn run_vhost(verb: VhostVerb, session: &Session) -> Result {
    let path = |limit: &str| session.named(&VHOST_LIMIT, limit);
    match verb {
        VhostVerb::List(listing) => session.list(&VHOST_LIMIT, session.narrowed(VHOST_LIMIT.all()), &listing),
        VhostVerb::Set { limit, value } => session.set(&path(&limit), &json!({"value": value})),
        VhostVerb::Delete { limit } => session.delete(&path(&limit)),
    }
}

pub(super) fn run_user(verb: UserVerb, session: &Session) -> Result {
    let path = |user: &str, limit: &str| {
        USER_LIMIT.named(user).join(limit).about(format!("limit {limit:?} of user {user:?}"))
    };
    match verb {
        UserVerb::List { user, listing } => {
            let path = user.map_or_else(|| USER_LIMIT.all(), |user| USER_LIMIT.named(&user));
            session.list(&USER_LIMIT, path, &listing)
        }
        UserVerb::Set { user, limit, value } => session.set(&path(&user, &limit), &json!({"value": value})),
        UserVerb::Delete { user, limit } => session.delete(&path(&user, &limit)),
    }
}
