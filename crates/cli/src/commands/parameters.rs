//! `leveret parameter` and `leveret global-parameter`.

use serde_json::json;

use crate::error::{Error, Result};
use crate::input;
use crate::session::{Kind, Listing, Session};
use crate::table::field;

const PARAMETER: Kind = Kind {
    noun: "parameter",
    collection: "parameters",
    columns: &[field("vhost"), field("component"), field("name"), field("value")],
    details: &[],
};

const GLOBAL_PARAMETER: Kind = Kind {
    noun: "global parameter",
    collection: "global-parameters",
    columns: &[field("name"), field("value")],
    details: &[],
};

#[derive(clap::Subcommand)]
pub enum Verb {
    /// List all parameters, or those of a component.
    List {
        /// Needed with --vhost.
        component: Option<String>,
        #[command(flatten)]
        listing: Listing,
    },
    /// Show a parameter.
    Show { component: String, name: String },
    /// Set a parameter to a value in JSON.
    Set { component: String, name: String, value: String },
    /// Delete a parameter.
    Delete { component: String, name: String },
}

#[derive(clap::Subcommand)]
pub enum GlobalVerb {
    /// List global parameters.
    List(Listing),
    /// Show a global parameter.
    Show { name: String },
    /// Set a global parameter to a text, or to a value in JSON.
    Set { name: String, value: String },
    /// Delete a global parameter.
    Delete { name: String },
}

pub(super) fn run(verb: Verb, session: &Session) -> Result {
    let path = |component: &str, name: &str| {
        let path = PARAMETER.all().join(component).join(session.vhost()).join(name);
        session.about(path, &format!("{} {name:?} of {component:?}", PARAMETER.noun))
    };
    match verb {
        Verb::List { component: Some(component), listing } => {
            session.list(&PARAMETER, session.narrowed(PARAMETER.all().join(&component)), &listing)
        }
        Verb::List { component: None, .. } if session.chosen_vhost.is_some() => {
            Err(Error::Usage("name the component whose parameters in that vhost to list".to_owned()))
        }
        Verb::List { component: None, listing } => session.list(&PARAMETER, PARAMETER.all(), &listing),
        Verb::Show { component, name } => session.show(&PARAMETER, &path(&component, &name)),
        Verb::Set { component, name, value } => {
            session.set(&path(&component, &name), &json!({"value": input::value(&value)}))
        }
        Verb::Delete { component, name } => session.delete(&path(&component, &name)),
    }
}

pub(super) fn run_global(verb: GlobalVerb, session: &Session) -> Result {
    let kind = &GLOBAL_PARAMETER;
    match verb {
        GlobalVerb::List(listing) => session.list(kind, kind.all(), &listing),
        GlobalVerb::Show { name } => session.show(kind, &kind.named(&name)),
        GlobalVerb::Set { name, value } => {
            session.set(&kind.named(&name), &json!({"name": name, "value": input::value(&value)}))
        }
        GlobalVerb::Delete { name } => session.delete(&kind.named(&name)),
    }
}
