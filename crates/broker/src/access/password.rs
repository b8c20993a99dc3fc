//! Stored passwords: Argon2id for those set here, and RabbitMQ's salted digests for those that were imported.

use std::fmt;
use std::sync::{Arc, OnceLock};

use argon2::password_hash::phc::PasswordHash;
use argon2::{Argon2, Params, PasswordHasher, PasswordVerifier};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use sha2::Digest;
use subtle::ConstantTimeEq;

use crate::Error;

const SALT_BYTES: usize = 4;
const ARGON2: &str = "leveret_password_hashing_argon2id";
/// What an imported hash may make each login cost.
const MAX_ARGON2_KIB: u32 = 256 << 10;
const MAX_ARGON2_PASSES: u32 = 16;

#[derive(Clone, Copy, Hash, PartialEq, Serialize, Deserialize)]
enum Algorithm {
    Sha256,
    Sha512,
    Md5,
}

const ALGORITHMS: [(&str, Algorithm); 3] = [
    ("rabbit_password_hashing_sha256", Algorithm::Sha256),
    ("rabbit_password_hashing_sha512", Algorithm::Sha512),
    ("rabbit_password_hashing_md5", Algorithm::Md5),
];

/// The salt, then the digest of the salt and the password.
#[derive(Clone, Hash, PartialEq, Serialize, Deserialize)]
struct Salted(Algorithm, Vec<u8>);

impl Salted {
    fn with_salt(algorithm: Algorithm, salt: &[u8], password: &[u8]) -> Self {
        let input = [salt, password].concat();
        let digest = match algorithm {
            Algorithm::Sha256 => sha2::Sha256::digest(input).to_vec(),
            Algorithm::Sha512 => sha2::Sha512::digest(input).to_vec(),
            Algorithm::Md5 => md5::Md5::digest(input).to_vec(),
        };
        Self(algorithm, [salt, &digest].concat())
    }

    fn new(password: &[u8]) -> Self {
        let salt = getrandom::u32().expect("the operating system supplies random numbers");
        Self::with_salt(Algorithm::Sha256, &salt.to_le_bytes(), password)
    }

    fn matches(&self, password: &[u8]) -> bool {
        Self::with_salt(self.0, &self.1[..SALT_BYTES], password).1.ct_eq(&self.1).into()
    }

    fn export(&self) -> (&'static str, String) {
        let (name, _) = ALGORITHMS.iter().find(|(_, known)| *known == self.0).expect("each has a name");
        (name, BASE64_STANDARD.encode(&self.1))
    }
}

#[derive(Clone, Default, Hash, PartialEq, Serialize, Deserialize)]
enum Stored {
    /// The user logs in with a certificate only.
    #[default]
    Nothing,
    Salted(Salted),
    Argon2(String),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Password {
    stored: Stored,
    /// A quick digest of a password whose stored hash is slow, from when it was set or first proved. It is never
    /// written to a file.
    #[serde(skip)]
    known: Arc<OnceLock<Salted>>,
}

impl Password {
    /// Takes tens of milliseconds and 19 MiB. An empty password is none.
    pub(crate) fn slow(password: &str) -> Self {
        if password.is_empty() {
            return Self::default();
        }
        let password = password.as_bytes();
        let hash = Argon2::default().hash_password(password).expect("the default parameters are valid");
        Self { stored: Stored::Argon2(hash.to_string()), known: Arc::new(Salted::new(password).into()) }
    }

    /// For a password that is no secret.
    pub(crate) fn well_known(password: &str) -> Self {
        Self { stored: Stored::Salted(Salted::new(password.as_bytes())), ..Self::default() }
    }

    /// Reads what `export` or RabbitMQ wrote. The default algorithm is SHA-256, and an empty hash is no password.
    pub fn import(algorithm: Option<&str>, hash: &str) -> Result<Self, Error> {
        let invalid = |text: &str| Error::Precondition(text.to_owned());
        let stored = if hash.is_empty() {
            Stored::Nothing
        } else if algorithm == Some(ARGON2) || hash.starts_with("$argon2") {
            let parsed = PasswordHash::new(hash).ok().filter(|parsed| parsed.hash.is_some());
            let params = parsed.and_then(|parsed| Params::try_from(&parsed).ok());
            params
                .filter(|params| params.m_cost() <= MAX_ARGON2_KIB && params.t_cost() <= MAX_ARGON2_PASSES)
                .ok_or_else(|| {
                    invalid("password_hash is not an Argon2 hash of up to 256 MiB and 16 passes")
                })?;
            Stored::Argon2(hash.to_owned())
        } else {
            let wanted = algorithm.unwrap_or(ALGORITHMS[0].0);
            let known = ALGORITHMS.iter().find(|(name, _)| *name == wanted);
            let &(_, algorithm) =
                known.ok_or_else(|| invalid(&format!("unknown hashing_algorithm '{wanted}'")))?;
            let length = Salted::with_salt(algorithm, &[0; SALT_BYTES], b"").1.len();
            let bytes = BASE64_STANDARD.decode(hash.trim()).ok().filter(|bytes| bytes.len() == length);
            let wrong = || invalid(&format!("password_hash is not the Base64 of a {wanted} hash"));
            Stored::Salted(Salted(algorithm, bytes.ok_or_else(wrong)?))
        };
        Ok(Self { stored, ..Self::default() })
    }

    /// The algorithm and the hash, as they are stored.
    pub fn export(&self) -> (&'static str, String) {
        match &self.stored {
            Stored::Nothing => (ALGORITHMS[0].0, String::new()),
            Stored::Salted(salted) => salted.export(),
            Stored::Argon2(hash) => (ARGON2, hash.clone()),
        }
    }

    /// Like `export`, but in RabbitMQ's form where that is known. Provisioning tools recompute it to see whether
    /// a password has drifted.
    pub fn describe(&self) -> (&'static str, String) {
        self.known.get().map_or_else(|| self.export(), Salted::export)
    }

    /// `None` if only `check_slowly` can tell.
    pub(super) fn check(&self, password: &[u8]) -> Option<bool> {
        match &self.stored {
            // RabbitMQ stores a hash for a blank password, and lets no one in with it.
            _ if password.is_empty() => Some(false),
            Stored::Nothing => Some(false),
            Stored::Salted(salted) => Some(salted.matches(password)),
            Stored::Argon2(_) => self.known.get().map(|known| known.matches(password)),
        }
    }

    pub(super) fn check_slowly(&self, password: &[u8]) -> bool {
        let Stored::Argon2(hash) = &self.stored else { return false };
        let matches = PasswordHash::new(hash)
            .is_ok_and(|hash| Argon2::default().verify_password(password, &hash).is_ok());
        if matches {
            self.known.get_or_init(|| Salted::new(password));
        }
        matches
    }

    /// Changes when the password does.
    pub(super) fn identity(&self) -> impl std::hash::Hash {
        &self.stored
    }
}

impl PartialEq for Password {
    fn eq(&self, other: &Self) -> bool {
        self.stored == other.stored
    }
}

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Password")
    }
}
