//! An authenticated request: who makes it, and what its path and query say. A handler states the tag that it needs
//! by the type that it takes.

use std::collections::HashMap;
use std::ops::Deref;
use std::str::FromStr;
use std::sync::Arc;

use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, Uri, header};
use base64::prelude::{BASE64_STANDARD, Engine};
use leveret_broker::{ADMINISTRATOR, Broker, Edit, Errand, Error, Name, Refusal, Rules, User};
use leveret_net::Endpoints;

use crate::failure::{Failure, Reply, done, found, stored};
use crate::{Api, browser};

/// By a user with any of the four tags that open the API.
pub(crate) struct Call {
    pub(crate) api: Arc<Api>,
    pub(crate) user: User,
    pub(crate) query: Query,
    params: HashMap<String, String>,
    request: (Method, Uri),
}

pub(crate) struct Query(Vec<(String, String)>);

impl Query {
    pub(crate) fn of(parts: &Parts) -> Self {
        Self(form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes()).into_owned().collect())
    }

    pub(crate) fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(key, value)| key == name && !value.is_empty()).map(|(_, value)| &**value)
    }

    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }

    pub(crate) fn parse<T: FromStr>(&self, name: &str) -> Result<Option<T>, Failure> {
        let invalid =
            |text| Failure::bad_request(format_args!("invalid value '{text}' for the parameter {name}"));
        self.text(name).map(|text| text.to_ascii_lowercase().parse().map_err(|_| invalid(text))).transpose()
    }

    pub(crate) fn flag(&self, name: &str) -> Result<bool, Failure> {
        Ok(self.parse(name)?.unwrap_or(false))
    }
}

async fn log_in(parts: &Parts, api: &Api) -> Result<User, Failure> {
    let credentials = parts.headers.get(header::AUTHORIZATION).and_then(|value| {
        let (scheme, encoded) = value.to_str().ok()?.split_once(' ')?;
        BASE64_STANDARD.decode(encoded.trim()).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"))
    });
    let credentials = credentials.ok_or_else(|| Failure::not_authorised("Basic credentials are needed"))?;
    let mut halves = credentials.splitn(2, |&byte| byte == b':');
    let credentials = (halves.next().unwrap_or_default(), halves.next().unwrap_or_default());
    let peer = parts.extensions.get::<Arc<Endpoints>>().expect("the listener adds them").peer;
    let user =
        api.broker.authenticate("http", credentials, peer.ip()).await.map_err(|refusal| match refusal {
            Refusal::Throttled => Failure::new(StatusCode::TOO_MANY_REQUESTS, "not_authorised", refusal),
            _ => Failure::not_authorised("Login failed"),
        })?;
    if user.is_for_loopback_only {
        browser::check_host(&parts.headers, &api.settings)?;
    }
    Ok(user)
}

impl Call {
    async fn by(parts: &mut Parts, api: &Arc<Api>, tags: &[&str]) -> Result<Self, Failure> {
        let user = log_in(parts, api).await?;
        if !tags.iter().chain(&[ADMINISTRATOR]).any(|tag| user.has_tag(tag)) {
            return Err(Failure::not_authorised(format_args!("Not {} user", tags[0])));
        }
        let params = Option::<Path<HashMap<_, _>>>::from_request_parts(parts, api).await;
        let params = params.map_err(|error| Failure::bad_request(error.body_text()))?;
        let params = params.map(|Path(params)| params).unwrap_or_default();
        Ok(Self {
            api: api.clone(),
            user,
            query: Query::of(parts),
            params,
            request: (parts.method.clone(), parts.uri.clone()),
        })
    }

    pub(crate) fn broker(&self) -> &Broker {
        &self.api.broker
    }

    /// A part of the path that only some of a handler's routes have.
    pub(crate) fn optional(&self, name: &str) -> Option<&str> {
        self.params.get(name).map(|value| &**value)
    }

    pub(crate) fn param(&self, name: &str) -> &str {
        &self.params[name]
    }

    /// The name of an exchange, of which the default one's cannot stand in a path.
    pub(crate) fn exchange(&self, name: &str) -> &str {
        Some(self.param(name)).filter(|name| *name != "amq.default").unwrap_or_default()
    }

    pub(crate) fn is_administrator(&self) -> bool {
        self.user.has_tag(ADMINISTRATOR)
    }

    pub(crate) fn is_monitor(&self) -> bool {
        self.is_administrator() || self.user.has_tag("monitoring")
    }

    pub(crate) fn require_administrator(&self) -> Result<(), Failure> {
        self.is_administrator().then_some(()).ok_or_else(|| Failure::not_authorised("Not administrator user"))
    }

    fn vhosts_where(&self, sees_all: bool) -> Result<Vec<Name>, Failure> {
        self.broker().rules(|rules| {
            let sees = |name: &Name| sees_all || rules.vhosts[name].permissions.contains_key(&self.user.name);
            let Some(wanted) = self.optional("vhost") else {
                return Ok(rules.vhosts.keys().filter(|name| sees(name)).cloned().collect());
            };
            let (name, _) = found(rules.vhosts.get_key_value(wanted.as_bytes()))?;
            if !sees(name) {
                let user = &self.user.name;
                return Err(Failure::not_authorised(format_args!(
                    "access to vhost '{name}' refused for user '{user}'"
                )));
            }
            Ok(vec![name.clone()])
        })
    }

    /// The vhost in the path, or without one all whose content the user may see.
    pub(crate) fn vhosts(&self) -> Result<Vec<Name>, Failure> {
        self.vhosts_where(self.is_administrator())
    }

    /// The same for totals and connections, which a monitor sees everywhere.
    pub(crate) fn monitored_vhosts(&self) -> Result<Vec<Name>, Failure> {
        self.vhosts_where(self.is_monitor())
    }

    /// The path must have one.
    pub(crate) fn vhost(&self) -> Result<Name, Failure> {
        Ok(self.vhosts()?.remove(0))
    }

    pub(crate) fn errand(&self) -> Result<Errand, Failure> {
        Ok(Errand::new(self.broker(), &self.user, &self.vhost()?)?)
    }

    /// Applies edits, of which `decide` also says whether they concern something that exists.
    pub(crate) async fn put(
        &self,
        decide: impl FnOnce(&Rules) -> Result<(Vec<Edit>, bool), Failure>,
    ) -> Reply {
        /// A name that does not exist is a flaw of the request here, not of the path.
        struct Refused(Failure);

        impl From<Error> for Refused {
            fn from(error: Error) -> Self {
                Self(Failure::bad_request(error))
            }
        }

        let existed = self.broker().edit(|rules| decide(rules).map_err(Refused)).await;
        let (existed, (method, uri)) = (existed.map_err(|Refused(failure)| failure)?, &self.request);
        tracing::info!(user = ?&*self.user.name, %method, path = uri.path(), "changed the rules");
        stored(existed)
    }

    /// `decide` returns `None` if there is nothing to delete.
    pub(crate) async fn delete(&self, decide: impl FnOnce(&Rules) -> Option<Vec<Edit>>) -> Reply {
        self.put(|rules| Ok((found(decide(rules))?, true))).await.and(done())
    }
}

impl FromRequestParts<Arc<Api>> for Call {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self, Failure> {
        Self::by(parts, api, &["management", "policymaker", "monitoring"]).await
    }
}

macro_rules! tagged {
    ($($name:ident $tag:expr,)*) => {$(
        pub(crate) struct $name(Call);

        impl Deref for $name {
            type Target = Call;

            fn deref(&self) -> &Call {
                &self.0
            }
        }

        impl FromRequestParts<Arc<Api>> for $name {
            type Rejection = Failure;

            async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self, Failure> {
                Call::by(parts, api, &[$tag]).await.map(Self)
            }
        }
    )*};
}

tagged! {
    Administrator ADMINISTRATOR,
    Monitor "monitoring",
    Policymaker "policymaker",
}
