//! `leveret user`.

use serde_json::json;

use crate::error::Result;
use crate::input::{self, STDIN};
use crate::session::{Kind, Listing, Session};
use crate::table::{column, field};

const USER: Kind = Kind {
    noun: "user",
    collection: "users",
    columns: &[field("name"), field("tags")],
    details: &[column("hashing", "hashing_algorithm"), field("limits")],
};

#[derive(clap::Subcommand)]
pub enum Verb {
    /// List users.
    List(Listing),
    /// Show a user.
    Show { name: String },
    /// Create a user, or change the password or the tags.
    #[command(visible_alias = "declare")]
    Set {
        name: String,
        /// These replace the user's tags: administrator, monitoring, policymaker, management, or your own.
        #[arg(long, value_name = "TAG,...")]
        tags: Option<String>,
        /// With `-`, ask for it or read a line of standard input. That is the default for a new user.
        #[arg(long, value_name = "PASSWORD", allow_hyphen_values = true)]
        new_password: Option<String>,
        /// No password logs in as this user. A client certificate can.
        #[arg(long, conflicts_with = "new_password")]
        no_password: bool,
    },
    /// Delete a user and close their connections.
    Delete { name: String },
}

pub(super) fn run(verb: Verb, session: &Session) -> Result {
    match verb {
        Verb::List(listing) => session.list(&USER, USER.all(), &listing),
        Verb::Show { name } => session.show(&USER, &USER.named(&name)),
        Verb::Set { name, tags, new_password, no_password } => {
            let path = USER.named(&name);
            // A PUT resets what it does not mention.
            let current = session.client.find(&path)?;
            let mut body = match (new_password.as_deref(), &current) {
                _ if no_password => json!({"password_hash": ""}),
                (None, Some(user)) => {
                    json!({"password_hash": user["password_hash"], "hashing_algorithm": user["hashing_algorithm"]})
                }
                (given, _) => {
                    let prompt = format!("New password of {name:?}: ");
                    json!({"password": input::password(given.unwrap_or(STDIN), &prompt)?})
                }
            };
            body["tags"] = match (tags, current) {
                (None, Some(user)) => user["tags"].clone(),
                (tags, _) => tags.unwrap_or_default().into(),
            };
            session.set(&path, &body)
        }
        Verb::Delete { name } => session.delete(&USER.named(&name)),
    }
}
