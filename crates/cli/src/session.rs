//! What the commands share: a client, a vhost, and the ways to list, show and change any kind of object.

use serde_json::Value;
use ureq::http::Method;

use crate::client::Client;
use crate::connection::Connection;
use crate::error::Result;
use crate::output::print;
use crate::path::ApiPath;
use crate::table::{Column, field, items, record, table};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The virtual host [default: all of them for lists, export and import, otherwise /]
    #[arg(long, global = true)]
    vhost: Option<String>,
    /// Print the API's JSON.
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct Listing {
    /// Show these fields of the API instead of the usual ones.
    #[arg(long, value_name = "FIELD,...", value_delimiter = ',')]
    columns: Vec<String>,
    /// Order by this field of the API.
    #[arg(long, value_name = "FIELD")]
    sort: Option<String>,
    /// Largest first.
    #[arg(long, requires = "sort")]
    reverse: bool,
}

/// A kind of object, and where the API keeps it.
pub(crate) struct Kind {
    pub(crate) noun: &'static str,
    pub(crate) collection: &'static str,
    /// What a list shows.
    pub(crate) columns: &'static [Column<'static>],
    /// What `show` adds.
    pub(crate) details: &'static [Column<'static>],
}

impl Kind {
    pub(crate) fn all(&self) -> ApiPath {
        ApiPath::new(&[self.collection])
    }

    /// An object whose name is unique in the broker.
    pub(crate) fn named(&self, name: &str) -> ApiPath {
        self.all().join(name).about(format!("{} {name:?}", self.noun))
    }

    pub(crate) fn record(&self, object: &Value) -> String {
        record(&[self.columns, self.details].concat(), object)
    }
}

pub(crate) struct Session {
    pub(crate) client: Client,
    pub(crate) chosen_vhost: Option<String>,
    pub(crate) json: bool,
}

impl Session {
    pub(crate) fn open(options: Options) -> Result<Self> {
        Ok(Self { client: options.connection.client()?, chosen_vhost: options.vhost, json: options.json })
    }

    pub(crate) fn vhost(&self) -> &str {
        self.chosen_vhost.as_deref().unwrap_or("/")
    }

    /// `/api/COLLECTION/VHOST/NAME`.
    pub(crate) fn named(&self, kind: &Kind, name: &str) -> ApiPath {
        self.about(kind.all().join(self.vhost()).join(name), &format!("{} {name:?}", kind.noun))
    }

    pub(crate) fn about(&self, path: ApiPath, subject: &str) -> ApiPath {
        path.about(format!("{subject} in vhost {:?}", self.vhost()))
    }

    /// `PATH/VHOST`, if a vhost was chosen.
    pub(crate) fn narrowed(&self, path: ApiPath) -> ApiPath {
        match &self.chosen_vhost {
            Some(vhost) => path.join(vhost).about(format!("vhost {vhost:?}")),
            None => path,
        }
    }

    /// `/api/vhosts/VHOST/COLLECTION`, if a vhost was chosen.
    pub(crate) fn under_vhost(&self, kind: &Kind) -> ApiPath {
        match &self.chosen_vhost {
            Some(_) => self.narrowed(ApiPath::new(&["vhosts"])).join(kind.collection),
            None => kind.all(),
        }
    }

    pub(crate) fn list(&self, kind: &Kind, mut path: ApiPath, listing: &Listing) -> Result {
        let chosen: Vec<_> = listing.columns.iter().map(|name| field(name)).collect();
        let columns = if chosen.is_empty() { kind.columns } else { &chosen };
        if !self.json || !chosen.is_empty() {
            let fields: Vec<_> = columns.iter().map(|column| column.field).collect();
            path = path.query("columns", &fields.join(","));
        }
        if let Some(field) = &listing.sort {
            path = path.query("sort", field).query("sort_reverse", &listing.reverse.to_string());
        }
        self.present(&self.client.get(&path)?, |objects| table(columns, items(objects)))
    }

    pub(crate) fn show(&self, kind: &Kind, path: &ApiPath) -> Result {
        self.present(&self.client.get(path)?, |object| kind.record(object))
    }

    pub(crate) fn present(&self, answer: &Value, as_text: impl FnOnce(&Value) -> String) -> Result {
        print(if self.json { format!("{answer:#}\n") } else { as_text(answer) })
    }

    pub(crate) fn change(&self, done: &str, method: Method, path: &ApiPath, body: &Value) -> Result {
        self.client.send(method, path, Some(body.to_string().as_bytes()))?;
        self.report(done, path)
    }

    pub(crate) fn set(&self, path: &ApiPath, body: &Value) -> Result {
        self.change("Set", Method::PUT, path, body)
    }

    pub(crate) fn remove(&self, done: &str, path: &ApiPath) -> Result {
        self.client.send(Method::DELETE, path, None)?;
        self.report(done, path)
    }

    pub(crate) fn delete(&self, path: &ApiPath) -> Result {
        self.remove("Deleted", path)
    }

    /// A change has no JSON to print.
    pub(crate) fn report(&self, done: &str, path: &ApiPath) -> Result {
        if self.json { Ok(()) } else { print(format!("{done} {}\n", path.subject())) }
    }
}
