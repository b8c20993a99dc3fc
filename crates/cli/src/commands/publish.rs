//! `leveret publish`.

use std::ffi::OsString;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::exchanges;
use crate::error::{Error, Result};
use crate::input::{self, Pair, STDIN};
use crate::session::Session;

const TEXT_PROPERTIES: [&str; 9] = [
    "app_id",
    "content_encoding",
    "content_type",
    "correlation_id",
    "expiration",
    "message_id",
    "reply_to",
    "type",
    "user_id",
];
const NUMBER_PROPERTIES: [&str; 2] = ["priority", "timestamp"];

#[derive(clap::Args)]
pub struct Publish {
    /// Without --exchange, the name of a queue.
    routing_key: String,
    /// The body, unless it comes from a file or standard input.
    #[arg(conflicts_with = "file")]
    body: Option<OsString>,
    /// Publish to this exchange instead of the default one.
    #[arg(long, short)]
    exchange: Option<String>,
    /// Read the body from this file.
    #[arg(long, short, default_value = STDIN)]
    file: PathBuf,
    /// Such as content_type=text/plain or priority=5.
    #[arg(long, short, value_name = "NAME=VALUE", value_parser = property)]
    property: Vec<Pair>,
    /// Such as region=eu or x-deliver-after=5000.
    #[arg(long, short = 'H', value_name = "NAME=VALUE", value_parser = input::pair)]
    header: Vec<Pair>,
    /// The message need not survive a restart.
    #[arg(long)]
    transient: bool,
}

/// The name decides the type, since an id or an expiration is text that looks like a number.
fn property(text: &str) -> std::result::Result<Pair, String> {
    let (name, value) = input::split_pair(text)?;
    let name = name.replace('-', "_");
    if TEXT_PROPERTIES.contains(&name.as_str()) {
        Ok((name, value.into()))
    } else if NUMBER_PROPERTIES.contains(&name.as_str()) {
        Ok((name, value.parse::<u64>().map_err(|error| error.to_string())?.into()))
    } else {
        Err(format!("the properties are {}, {}", TEXT_PROPERTIES.join(", "), NUMBER_PROPERTIES.join(", ")))
    }
}

pub(super) fn run(args: Publish, session: &Session) -> Result {
    let body = args.body.map_or_else(|| input::read(&args.file), |body| Ok(body.into_encoded_bytes()))?;
    let mut properties = input::object(args.property);
    properties["delivery_mode"] = json!(if args.transient { 1 } else { 2 });
    if !args.header.is_empty() {
        properties["headers"] = input::object(args.header);
    }
    let message = json!({
        "routing_key": args.routing_key,
        "properties": properties,
        "payload": BASE64_STANDARD.encode(&body),
        "payload_encoding": "base64",
    });
    let path = exchanges::path(session, &args.exchange.unwrap_or_default()).join("publish");
    let answer = session.client.call(&path, &message)?;
    let routed = answer["routed"] == true;
    session.present(&answer, |_| {
        if routed { format!("Published to {}\n", path.subject()) } else { String::new() }
    })?;
    if routed { Ok(()) } else { Err(Error::Unrouted(args.routing_key)) }
}
