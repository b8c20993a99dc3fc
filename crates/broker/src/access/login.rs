//! Logging in, with a password or with a name that a certificate has proved.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::Password;
use super::throttle::{Throttle, Verdict};
use crate::{Broker, Name, UserDefinition};

const MAX_LINES_PER_SECOND: u32 = 10;

/// Proof of a successful login.
#[derive(Clone, Debug)]
pub struct User {
    pub name: Name,
    /// As they were at the login.
    pub tags: Vec<Name>,
    pub is_for_loopback_only: bool,
    /// Tells the user from a later one with the same name.
    pub(crate) serial: u64,
}

struct Account {
    name: Name,
    user: UserDefinition,
    serial: u64,
}

impl User {
    pub fn has_tag(&self, tag: &str) -> bool {
        self.tags.iter().any(|own| &**own == tag)
    }
}

/// It has been logged. A client must not learn which part was wrong.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// The name is left out, since it may be a password in the wrong place.
    #[error("there is no such user")]
    UnknownUser,
    #[error("there is no user '{0}', whom the certificate names")]
    UnknownSubject(String),
    #[error("wrong password for user '{0}'")]
    WrongPassword(Name),
    #[error("user '{0}' can only connect via localhost")]
    NotLoopback(Name),
    #[error("too many failed logins from this address")]
    Throttled,
}

#[derive(Clone, Copy, Default)]
pub struct Logins {
    pub succeeded: u64,
    pub failed: u64,
}

#[derive(Default)]
struct Record {
    counts: BTreeMap<&'static str, Logins>,
    /// The latest second with a failure, and how many it had.
    lines: (u64, u32),
}

pub(crate) struct Gate {
    record: Mutex<Record>,
    throttle: Mutex<Throttle>,
    /// Slow hashes are computed one at a time, which bounds their memory and their share of the processor.
    hasher: Arc<Semaphore>,
}

impl Default for Gate {
    fn default() -> Self {
        Self { record: Mutex::default(), throttle: Mutex::default(), hasher: Arc::new(Semaphore::new(1)) }
    }
}

impl Gate {
    async fn hash<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        let turn = self.hasher.clone().acquire_owned().await.expect("it is never closed");
        tokio::task::spawn_blocking(move || (work(), turn)).await.expect("hashing does not panic").0
    }
}

impl Broker {
    fn account(&self, name: &[u8]) -> Option<Account> {
        let catalog = &self.0.names.read().catalog;
        let (name, user) = catalog.rules.users.get_key_value(name)?;
        Some(Account { name: name.clone(), user: user.clone(), serial: catalog.user_serials[name] })
    }

    fn admit(&self, Account { name, user, serial }: Account, from: IpAddr) -> Result<User, Refusal> {
        let is_for_loopback_only = self.0.defaults.loopback_users.iter().any(|user| **user == *name);
        if is_for_loopback_only && !from.to_canonical().is_loopback() {
            return Err(Refusal::NotLoopback(name));
        }
        Ok(User { name, tags: user.tags, is_for_loopback_only, serial })
    }

    /// For a name that the front end has verified.
    pub fn identify(&self, protocol: &'static str, name: &[u8], from: IpAddr) -> Result<User, Refusal> {
        let login = self
            .account(name)
            .ok_or_else(|| Refusal::UnknownSubject(String::from_utf8_lossy(name).into()))
            .and_then(|account| self.admit(account, from));
        self.note_login(protocol, from, login)
    }

    pub async fn authenticate(
        &self,
        protocol: &'static str,
        (name, password): (&[u8], &[u8]),
        from: IpAddr,
    ) -> Result<User, Refusal> {
        self.note_login(protocol, from, self.verify(name, password, from).await)
    }

    fn note_login(
        &self,
        protocol: &'static str,
        peer: IpAddr,
        login: Result<User, Refusal>,
    ) -> Result<User, Refusal> {
        let mut record = self.0.gate.record.lock();
        let counts = record.counts.entry(protocol).or_default();
        let Err(refusal) = &login else {
            counts.succeeded += 1;
            return login;
        };
        counts.failed += 1;
        let (failed_so_far, second) = (counts.failed, self.now() / 1000);
        record.lines = (second, if record.lines.0 == second { record.lines.1 + 1 } else { 1 });
        if record.lines.1 <= MAX_LINES_PER_SECOND {
            tracing::warn!(protocol, %peer, reason = ?refusal.to_string(), failed_so_far, "refused a login");
        }
        login
    }

    /// By protocol.
    pub fn logins(&self) -> BTreeMap<&'static str, Logins> {
        self.0.gate.record.lock().counts.clone()
    }

    async fn verify(&self, name: &[u8], password: &[u8], from: IpAddr) -> Result<User, Refusal> {
        let (gate, account) = (&self.0.gate, self.account(name));
        let stored = account.as_ref().map(|account| account.user.password.clone()).unwrap_or_default();
        let attempt = gate.throttle.lock().attempt(from, name, (password, stored.identity()), self.now());
        let (attempt, verdict) = attempt.ok_or(Refusal::Throttled)?;
        let right = match stored.check(password) {
            Some(right) => right,
            None if verdict == Verdict::Wrong => false,
            None => {
                let (core, password) = (self.0.clone(), password.to_vec());
                // Those who waited behind a twin need not repeat its work.
                gate.hash(move || {
                    let is_wrong = core.gate.throttle.lock().verdict(attempt) == Verdict::Wrong;
                    !is_wrong && stored.check(&password).unwrap_or_else(|| stored.check_slowly(&password))
                })
                .await
            }
        };
        gate.throttle.lock().conclude(from, name, attempt, right);
        match account {
            Some(account) if right => self.admit(account, from),
            Some(account) => Err(Refusal::WrongPassword(account.name)),
            None => Err(Refusal::UnknownUser),
        }
    }

    /// An empty password is none.
    pub async fn hash_password(&self, password: String) -> Password {
        self.0.gate.hash(move || Password::slow(&password)).await
    }
}
