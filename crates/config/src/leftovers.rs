//! Keys that mean nothing here. They are ignored, unless an operator would then be less safe than they think.
//!
//! Keys are compared flattened, so that a variable or another case cannot slip through.

use crate::entry::{Entry, flatten};
use crate::reader::Reader;

struct Guard {
    prefix: &'static str,
    /// With one of these, the key asks for what we do anyway.
    harmless_values: &'static [&'static str],
    reason: &'static str,
}

const fn guard(
    prefix: &'static str,
    harmless_values: &'static [&'static str],
    reason: &'static str,
) -> Guard {
    Guard { prefix, harmless_values, reason }
}

const INTERNAL_ONLY: &str = "only the internal authentication backend is supported";
const GUARDS: [Guard; 12] = [
    guard("auth_backends", &["internal", "rabbit_auth_backend_internal"], INTERNAL_ONLY),
    guard("auth_ldap", &[], INTERNAL_ONLY),
    guard("auth_http", &[], INTERNAL_ONLY),
    guard("auth_oauth2", &[], INTERNAL_ONLY),
    guard("management_oauth", &["false"], INTERNAL_ONLY),
    guard("management_disable_basic_auth", &["false"], "the HTTP API has no other way to log in"),
    guard("management_restrictions_operator_policy", &["false"], "operator policies cannot be locked"),
    guard("proxy_protocol", &["false"], "the PROXY protocol is not supported"),
    guard(
        "credential_validator",
        &["rabbit_credential_validator_accept_everything"],
        "passwords cannot be validated",
    ),
    guard("trust_store", &[], "a trust store is not supported"),
    guard("definitions_https", &[], "definitions are read from local files only"),
    guard("definitions_tls", &[], "definitions are read from local files only"),
];

/// Below these, every key that is not known to be harmless stops the start: it may be a misspelt `verify`.
const TLS_PREFIXES: [&str; 4] =
    ["ssl_options_", "management_ssl_", "management_listener_ssl_opts_", "prometheus_ssl_"];
/// We never renegotiate, resume a session or use finite-field Diffie-Hellman. The others only tune.
const HARMLESS_TLS_KEYS: [&str; 16] = [
    "client_renegotiation",
    "secure_renegotiate",
    "reuse_sessions",
    "dh",
    "dhfile",
    "honor_ecc_order",
    "bypass_pem_cache",
    "log_alert",
    "log_level",
    "backlog",
    "compress",
    "max_keepalive",
    "idle_timeout",
    "inactivity_timeout",
    "request_timeout",
    "shutdown_timeout",
];
const TLS_GUARDS: [Guard; 3] = [
    guard("crl_", &["false"], "certificates cannot be checked for revocation"),
    guard("password", &[], "an encrypted key is not supported"),
    guard("", &[], "this TLS option is not supported"),
];

pub(crate) fn judge(reader: &mut Reader) {
    for entry in reader.leftovers() {
        match guard_of(&entry) {
            Some(guard) if guard.harmless_values.contains(&entry.value.as_str()) => {}
            Some(Guard { reason, .. }) => {
                reader.refuse(&entry, format!("{reason}, and ignoring the key would weaken security"))
            }
            None => reader.ignore(&entry, "as it means nothing to Leveret"),
        }
    }
}

fn guard_of(entry: &Entry) -> Option<&'static Guard> {
    let key = flatten(&entry.key);
    match TLS_PREFIXES.iter().find_map(|prefix| key.strip_prefix(prefix)) {
        Some(option) if HARMLESS_TLS_KEYS.contains(&option) => None,
        Some(option) => TLS_GUARDS.iter().find(|guard| option.starts_with(guard.prefix)),
        None => GUARDS.iter().find(|guard| key.starts_with(guard.prefix)),
    }
}
