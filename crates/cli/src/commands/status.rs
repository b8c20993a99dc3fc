//! `leveret status` and `leveret health`.

use serde_json::{Map, Value, json};

use crate::error::{Error, Result};
use crate::path::ApiPath;
use crate::session::Session;
use crate::table::{Column, bytes, column, field, items, millis, prose, rate, record, table};

const OVERVIEW: &[Column] = &[
    column("product", "product_name"),
    column("version", "product_version"),
    column("cluster", "cluster_name"),
    column("connections", "object_totals.connections"),
    column("channels", "object_totals.channels"),
    column("consumers", "object_totals.consumers"),
    column("exchanges", "object_totals.exchanges"),
    column("queues", "object_totals.queues"),
    column("ready", "queue_totals.messages_ready"),
    column("unacked", "queue_totals.messages_unacknowledged"),
    column("published/s", "message_stats.publish_details.rate").shown_as(rate),
    column("delivered/s", "message_stats.deliver_get_details.rate").shown_as(rate),
];

const NODES: &[Column] = &[
    column("node", "name"),
    field("uptime").shown_as(millis),
    column("memory", "mem_used").shown_as(bytes),
    column("limit", "mem_limit").shown_as(bytes),
    column("alarm", "mem_alarm"),
    column("free disk", "disk_free").shown_as(bytes),
    column("limit", "disk_free_limit").shown_as(bytes),
    column("alarm", "disk_free_alarm"),
];

const LISTENERS: &[Column] =
    &[column("listener", "protocol"), column("address", "ip_address"), field("port")];

const CHECKS: &[Column] =
    &[field("check"), column("status", "result.status"), column("reason", "result.reason").shown_as(prose)];

#[derive(clap::Args)]
pub struct Status {}

#[derive(clap::Args)]
pub struct Health {
    /// Also fail if a listener's certificate expires within this many days.
    #[arg(long, value_name = "DAYS")]
    certificate_days: Option<u32>,
}

pub(super) fn status(_: Status, session: &Session) -> Result {
    let overview = session.client.get(&ApiPath::new(&["overview"]))?;
    let nodes = match session.client.get(&ApiPath::new(&["nodes"])) {
        // Nodes are for users with the monitoring tag. The others still get their overview.
        Err(Error::Refused { .. }) => json!([]),
        nodes => nodes?,
    };
    session.present(&json!({"overview": overview, "nodes": nodes}), |_| {
        let mut sections = vec![record(OVERVIEW, &overview)];
        for (columns, rows) in [(NODES, items(&nodes)), (LISTENERS, items(&overview["listeners"]))] {
            sections.extend((!rows.is_empty()).then(|| table(columns, rows)));
        }
        sections.join("\n")
    })
}

pub(super) fn health(args: Health, session: &Session) -> Result {
    let check = |name| (name, ApiPath::new(&["health", "checks", name]));
    let mut checks = Vec::from(["alarms", "virtual-hosts", "ready-to-serve-clients"].map(check));
    if let Some(days) = args.certificate_days {
        let (name, path) = check("certificate-expiration");
        checks.push((name, path.join(&days.to_string()).join("days")));
    }
    let mut results = Map::new();
    for (name, path) in checks {
        results.insert(name.to_owned(), session.client.check(&path)?);
    }
    let rows: Vec<_> =
        results.iter().map(|(name, result)| json!({"check": name, "result": result})).collect();
    let failed: Vec<_> = results.keys().filter(|name| results[*name]["status"] != "ok").cloned().collect();
    session.present(&Value::Object(results), |_| table(CHECKS, &rows))?;
    if failed.is_empty() { Ok(()) } else { Err(Error::Unhealthy(failed.join(", "))) }
}
