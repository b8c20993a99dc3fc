//! `leveret binding`.

use serde_json::{Value, json};
use ureq::http::Method;

use super::exchanges;
use super::queues::QUEUE;
use crate::error::{Error, Result};
use crate::input::{self, Pair};
use crate::path::ApiPath;
use crate::session::{Kind, Listing, Session};
use crate::table::{column, field, items};

const BINDING: Kind = Kind {
    noun: "binding",
    collection: "bindings",
    columns: &[
        field("vhost"),
        field("source"),
        field("destination"),
        column("kind", "destination_type"),
        column("key", "routing_key"),
        field("arguments"),
    ],
    details: &[column("id", "properties_key")],
};

#[derive(clap::Subcommand)]
pub enum Verb {
    /// List bindings.
    List {
        /// Only those to this queue.
        #[arg(long, conflicts_with = "source")]
        queue: Option<String>,
        /// Only those from this exchange.
        #[arg(long, value_name = "EXCHANGE")]
        source: Option<String>,
        #[command(flatten)]
        listing: Listing,
    },
    /// Show a binding.
    Show(Binding),
    /// Bind a queue, or another exchange, to an exchange.
    Declare(Binding),
    /// Delete the binding with this key and these arguments.
    Delete(Binding),
}

#[derive(clap::Args)]
pub struct Binding {
    /// The exchange that messages come from.
    source: String,
    /// The queue that they go to.
    destination: String,
    /// The destination is an exchange.
    #[arg(long)]
    to_exchange: bool,
    /// The routing key or pattern.
    #[arg(long, short, default_value = "")]
    key: String,
    /// Such as x-match=any.
    #[arg(value_name = "ARGUMENT=VALUE", value_parser = input::pair)]
    arguments: Vec<Pair>,
}

impl Binding {
    /// The path of all bindings between the same two ends.
    fn path(&self, session: &Session) -> ApiPath {
        let Self { source, destination, key, .. } = self;
        let kind = if self.to_exchange { "e" } else { "q" };
        let path = ApiPath::new(&[BINDING.collection, session.vhost(), "e", source, kind, destination]);
        session.about(path, &format!("{} from {source:?} to {destination:?} with key {key:?}", BINDING.noun))
    }

    fn find(self, session: &Session) -> Result<(ApiPath, Value)> {
        let (path, arguments) = (self.path(session), input::object(self.arguments));
        let between = session.client.get(&path)?;
        let is_it =
            |binding: &&Value| binding["routing_key"] == self.key && binding["arguments"] == arguments;
        let found =
            items(&between).iter().find(is_it).ok_or_else(|| Error::NotFound(path.subject().to_owned()))?;
        Ok((path.join(found["properties_key"].as_str().unwrap_or_default()), found.clone()))
    }
}

pub(super) fn run(verb: Verb, session: &Session) -> Result {
    match verb {
        Verb::List { queue, source, listing } => {
            let path = match (queue, source) {
                (Some(queue), _) => session.named(&QUEUE, &queue).join("bindings"),
                (None, Some(source)) => exchanges::path(session, &source).join("bindings").join("source"),
                (None, None) => session.narrowed(BINDING.all()),
            };
            session.list(&BINDING, path, &listing)
        }
        Verb::Show(binding) => session.present(&binding.find(session)?.1, |found| BINDING.record(found)),
        Verb::Declare(binding) => {
            let path = binding.path(session);
            let body = json!({"routing_key": binding.key, "arguments": input::object(binding.arguments)});
            session.change("Declared", Method::POST, &path, &body)
        }
        Verb::Delete(binding) => session.delete(&binding.find(session)?.0),
    }
}
