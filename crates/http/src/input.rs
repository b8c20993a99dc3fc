//! Request bodies, and the loose forms in which RabbitMQ's tools write their values.

use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use leveret_broker::Name;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::failure::Failure;

/// The error names the place. Nothing at all counts as an empty object.
pub(crate) fn parse<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, String> {
    let text = str::from_utf8(bytes).map_err(|error| format!("the JSON is not in UTF-8: {error}"))?;
    let text = text.trim_start_matches('\u{feff}');
    let text = if text.trim().is_empty() { "{}" } else { text };
    // Serde would take an array for the fields in their order.
    if !text.trim_start().starts_with('{') {
        return Err("expected a JSON object".to_owned());
    }
    serde_json::from_str(text).map_err(|error| {
        let again = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(text));
        again.err().map_or(error.to_string(), |error| error.to_string())
    })
}

pub(crate) async fn read(request: Request) -> Result<Bytes, Failure> {
    let refused = |error: axum::extract::rejection::BytesRejection| {
        Failure::new(error.status(), "bad_request", error.body_text())
    };
    Bytes::from_request(request, &()).await.map_err(refused)
}

/// A body of any content type.
pub(crate) struct Json<T>(pub(crate) T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for Json<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, _: &S) -> Result<Self, Failure> {
        parse(&read(request).await?).map(Self).map_err(Failure::bad_request)
    }
}

/// Reads a value that may come in several types. The error does not quote it, since it may be a secret.
fn loosely<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    expected: &str,
    read: impl FnOnce(Value) -> Option<T>,
) -> Result<T, D::Error> {
    read(Value::deserialize(deserializer)?)
        .ok_or_else(|| D::Error::custom(format_args!("expected {expected}")))
}

/// A boolean, which may be in quotes.
#[derive(Clone, Copy, Default, Serialize, ToSchema)]
pub(crate) struct Flag(pub(crate) bool);

impl<'de> Deserialize<'de> for Flag {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let read =
            |value: Value| value.as_bool().or_else(|| value.as_str()?.to_ascii_lowercase().parse().ok());
        loosely(deserializer, "true or false", read).map(Self)
    }
}

/// An integer, which may be in quotes.
#[derive(Clone, Copy, Default, Serialize, ToSchema)]
pub(crate) struct Integer(pub(crate) i64);

impl<'de> Deserialize<'de> for Integer {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        loosely(deserializer, "an integer", |value| value.as_i64().or_else(|| value.as_str()?.parse().ok()))
            .map(Self)
    }
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Secret(pub(crate) String);

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        loosely(deserializer, "a string", |value| value.as_str().map(str::to_owned)).map(Self)
    }
}

/// A list, which may be one string with commas.
#[derive(Clone, Default, Serialize, ToSchema)]
#[schema(value_type = Vec<String>)]
pub(crate) struct Tags(pub(crate) Vec<Name>);

impl<'de> Deserialize<'de> for Tags {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        loosely(deserializer, "a list of strings, or one with commas", |value| {
            let tags: Vec<_> = match &value {
                Value::String(text) => text.split(',').collect(),
                Value::Array(items) => items.iter().map(Value::as_str).collect::<Option<_>>()?,
                _ => return None,
            };
            Some(Self(
                tags.into_iter().map(str::trim).filter(|tag| !tag.is_empty()).map(Name::from).collect(),
            ))
        })
    }
}

/// Go's clients send an empty string for a word that they leave out, and RabbitMQ exports `undefined`.
pub(crate) fn given(word: Option<&str>) -> Option<&str> {
    word.filter(|word| !word.is_empty() && *word != "undefined")
}
