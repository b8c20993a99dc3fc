//! Requests to the management API. Here each status becomes an [`Error`].

use std::fmt::Display;
use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use ureq::http::header::{AUTHORIZATION, CONTENT_TYPE};
use ureq::http::request::Builder;
use ureq::http::{Method, Request, Response, StatusCode};
use ureq::{Agent, Body};

use crate::error::{Error, Result};
use crate::output::escape;
use crate::path::ApiPath;

pub struct Client {
    agent: Agent,
    base: String,
    user: String,
    authorization: String,
}

/// A response whose body is still arriving.
pub struct Download {
    /// If the broker announced it.
    pub total_bytes: Option<u64>,
    pub body: Box<dyn Read + Send>,
}

impl Client {
    pub(crate) fn new(agent: Agent, base: String, user: String, password: &str) -> Self {
        let authorization = format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")));
        Self { agent, base, user, authorization }
    }

    /// A GET that returns as soon as the headers are in. The body may be of any length.
    pub fn stream(&self, path: &ApiPath) -> Result<Download> {
        let body = self.send(Method::GET, path, None)?;
        Ok(Download { total_bytes: body.content_length(), body: Box::new(body.into_reader()) })
    }

    pub fn get(&self, path: &ApiPath) -> Result<Value> {
        self.json(self.send(Method::GET, path, None)?)
    }

    pub(crate) fn find(&self, path: &ApiPath) -> Result<Option<Value>> {
        match self.get(path) {
            Err(Error::NotFound(_)) => Ok(None),
            result => result.map(Some),
        }
    }

    /// A health check, whose 503 is an answer like its 200.
    pub(crate) fn check(&self, path: &ApiPath) -> Result<Value> {
        let response = self.run(self.request(Method::GET, path)?, None)?;
        let failed = response.status() == StatusCode::SERVICE_UNAVAILABLE;
        self.json(if failed { response.into_body() } else { self.accept(response, path)? })
    }

    /// A POST that has an answer.
    pub(crate) fn call(&self, path: &ApiPath, body: &Value) -> Result<Value> {
        self.json(self.send(Method::POST, path, Some(body.to_string().as_bytes()))?)
    }

    pub fn send(&self, method: Method, path: &ApiPath, json: Option<&[u8]>) -> Result<Body> {
        self.accept(self.run(self.request(method, path)?, json)?, path)
    }

    /// A DELETE of connections, whose clients are told `reason`.
    pub(crate) fn close(&self, path: &ApiPath, reason: &str) -> Result {
        let request = self.request(Method::DELETE, path)?.header("x-reason", escape(reason).as_bytes());
        self.accept(self.run(request, None)?, path).map(drop)
    }

    pub(crate) fn unreachable(&self, cause: impl Display) -> Error {
        Error::Unreachable { url: self.base.clone(), cause: escape(&cause.to_string()) }
    }

    pub(crate) fn parse(&self, json: &[u8]) -> Result<Value> {
        serde_json::from_slice(json)
            .map_err(|error| Error::Unexpected(format!("{} did not answer in JSON: {error}", self.base)))
    }

    fn request(&self, method: Method, path: &ApiPath) -> Result<Builder> {
        let request = Request::builder().method(method).uri(path.url(&self.base)?);
        Ok(request.header(AUTHORIZATION, &self.authorization))
    }

    fn run(&self, request: Builder, json: Option<&[u8]>) -> Result<Response<Body>> {
        let response = match json {
            Some(json) => {
                request.header(CONTENT_TYPE, "application/json").body(json).map(|r| self.agent.run(r))
            }
            None => request.body(()).map(|request| self.agent.run(request)),
        };
        let response = response.map_err(|error| Error::Usage(error.to_string()))?;
        response.map_err(|error| self.unreachable(error.into_io()))
    }

    fn json(&self, body: Body) -> Result<Value> {
        let mut bytes = Vec::new();
        body.into_reader().read_to_end(&mut bytes).map_err(|error| self.unreachable(error))?;
        self.parse(&bytes)
    }

    fn accept(&self, response: Response<Body>, path: &ApiPath) -> Result<Body> {
        let status = response.status();
        if status.is_success() {
            return Ok(response.into_body());
        }
        // A proxy in between does not answer in JSON.
        let answer = self.json(response.into_body()).unwrap_or_default();
        let reason = answer["reason"].as_str().map_or_else(|| status.to_string(), |text| escape(text.trim()));
        Err(match status.as_u16() {
            401 | 403 | 429 => Error::Refused { user: self.user.clone(), reason },
            404 if reason.ends_with("Not Found") => Error::NotFound(path.subject().to_owned()),
            404 => Error::NotFound(format!("{} ({reason})", path.subject())),
            400..500 => Error::Rejected(reason),
            _ => Error::Unexpected(format!("{} could not answer: {reason}", self.base)),
        })
    }
}
