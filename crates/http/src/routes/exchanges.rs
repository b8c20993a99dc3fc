//! Exchanges.

use std::rc::Rc;

use leveret_broker::{ExchangeDefinition, ExchangeReport, Name};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::policies::Governed;
use crate::call::Call;
use crate::failure::{Failure, Reply, done, found, stored};
use crate::fields::Fields;
use crate::input::{Flag, Json};
use crate::listing::Rows;
use crate::openapi::{Aliases, Routes};
use crate::rates::{ExchangeStats, Past, Windows};

pub(super) fn routes() -> Routes {
    Routes::new().aliased(routes!(list), &["/api/exchanges/{vhost}"]).routes(routes!(show, put, delete))
}

#[derive(Deserialize, Serialize, ToSchema)]
pub(crate) struct ExchangeRecord {
    #[serde(default)]
    pub(crate) name: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) vhost: String,
    #[serde(rename = "type", default = "direct")]
    kind: String,
    /// By default true in definitions, and false in a PUT.
    durable: Option<Flag>,
    #[serde(default)]
    auto_delete: Flag,
    #[serde(default)]
    internal: Flag,
    #[serde(default)]
    arguments: Fields,
}

fn direct() -> String {
    "direct".to_owned()
}

impl ExchangeRecord {
    pub(crate) fn new(vhost: &str, exchange: &ExchangeDefinition) -> Self {
        let (durable, auto_delete, internal) =
            (Some(Flag(exchange.durable)), Flag(exchange.auto_delete), Flag(exchange.internal));
        let [name, vhost, kind] = [&exchange.name, vhost, &exchange.kind].map(str::to_owned);
        Self {
            name,
            vhost,
            kind,
            durable,
            auto_delete,
            internal,
            arguments: Fields::sorted(exchange.arguments.as_table()),
        }
    }

    pub(crate) fn definition(self, durable_by_default: bool) -> ExchangeDefinition {
        let durable = self.durable.unwrap_or(Flag(durable_by_default));
        let [durable, auto_delete, internal] = [durable, self.auto_delete, self.internal].map(|flag| flag.0);
        let (name, kind) = (Name::without_line_breaks(&self.name), (*self.kind).into());
        ExchangeDefinition { name, kind, durable, auto_delete, internal, arguments: self.arguments.0 }
    }
}

#[derive(Serialize, ToSchema)]
struct Exchange {
    #[serde(flatten)]
    record: ExchangeRecord,
    #[serde(flatten)]
    governed: Governed,
    /// Only for a delayed-message exchange.
    #[serde(skip_serializing_if = "Option::is_none")]
    messages_delayed: Option<u64>,
    /// Absent until a client has published to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    message_stats: Option<ExchangeStats>,
}

fn describe(call: &Call, exchange: &ExchangeReport, windows: Windows) -> Exchange {
    let past = || Past::of(call.broker(), &[exchange.series], windows.messages);
    Exchange {
        record: ExchangeRecord::new(&exchange.vhost, &exchange.definition),
        governed: Governed::new(&exchange.policies),
        messages_delayed: exchange.delayed,
        message_stats: (exchange.figures.received > 0)
            .then(|| ExchangeStats::new(&exchange.figures, &past())),
    }
}

struct Exchanges<'a>(&'a Call);

impl Rows for Exchanges<'_> {
    type Row = Rc<ExchangeReport>;
    type Item = Exchange;

    fn names(row: &Self::Row) -> (&str, &str) {
        (&row.vhost, &row.definition.name)
    }

    fn describe(&self, rows: &[Self::Row]) -> Vec<Exchange> {
        rows.iter().map(|exchange| describe(self.0, exchange, Windows::default())).collect()
    }
}

/// The exchange that the path names.
pub(super) fn named(call: &Call) -> Result<ExchangeReport, Failure> {
    found(call.broker().exchanges(&call.vhosts()?, Some(call.exchange("name"))).pop())
}

/// Lists exchanges.
#[utoipa::path(get, path = "/api/exchanges", responses((status = 200, body = [Exchange])))]
async fn list(call: Call) -> Reply {
    let exchanges = call.broker().exchanges(&call.vhosts()?, None);
    call.list_rows(&Exchanges(&call), exchanges.into_iter().map(Rc::new).collect())
}

/// Shows an exchange. The default one is `amq.default`.
#[utoipa::path(get, path = "/api/exchanges/{vhost}/{name}", responses((status = 200, body = Exchange)))]
async fn show(call: Call) -> Reply {
    call.show(&describe(&call, &named(&call)?, call.windows()?))
}

/// Declares an exchange.
#[utoipa::path(put, path = "/api/exchanges/{vhost}/{name}", request_body = ExchangeRecord)]
async fn put(call: Call, Json(body): Json<ExchangeRecord>) -> Reply {
    let (exchange, existed) =
        (ExchangeRecord { name: call.exchange("name").to_owned(), ..body }, named(&call).is_ok());
    call.errand()?
        .run(|session, answers| session.declare_exchange(exchange.definition(false), answers))
        .await?;
    stored(existed)
}

/// Deletes an exchange.
#[utoipa::path(delete, path = "/api/exchanges/{vhost}/{name}", params(("if-unused" = Option<bool>, Query)))]
async fn delete(call: Call) -> Reply {
    let (name, if_unused) = (named(&call)?.definition.name, call.query.flag("if-unused")?);
    call.errand()?.run(|session, answers| session.delete_exchange(&name, if_unused, answers)).await?;
    done()
}
