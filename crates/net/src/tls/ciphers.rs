//! Cipher suites by name.

use std::sync::Arc;

use rustls::SupportedCipherSuite;
use rustls::crypto::{CryptoProvider, aws_lc_rs};

pub(super) fn iana_name(suite: SupportedCipherSuite) -> String {
    format!("{:?}", suite.suite()).replace("TLS13_", "TLS_")
}

/// OpenSSL has names of its own only for the suites of TLS 1.2.
fn openssl_name(iana_name: &str) -> Option<String> {
    let (exchange, cipher) = iana_name.strip_prefix("TLS_")?.split_once("_WITH_")?;
    let cipher = cipher.replace("AES_", "AES").replace("POLY1305_SHA256", "POLY1305");
    Some(format!("{exchange}_{cipher}").replace('_', "-"))
}

fn suite_named(name: &str) -> Option<SupportedCipherSuite> {
    aws_lc_rs::ALL_CIPHER_SUITES.iter().copied().find(|&suite| {
        let iana_name = iana_name(suite);
        iana_name == name || openssl_name(&iana_name).is_some_and(|openssl_name| openssl_name == name)
    })
}

pub fn is_supported_cipher(name: &str) -> bool {
    suite_named(name).is_some()
}

/// With those of `names` that are supported, or else with every suite.
pub(super) fn provider(names: Option<&[String]>) -> Arc<CryptoProvider> {
    let mut provider = aws_lc_rs::default_provider();
    if let Some(names) = names {
        provider.cipher_suites = names.iter().filter_map(|name| suite_named(name)).collect();
    }
    Arc::new(provider)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suites_are_found_by_either_name() {
        let cases = [
            ("TLS_AES_128_GCM_SHA256", Some("TLS_AES_128_GCM_SHA256")),
            ("ECDHE-RSA-AES256-GCM-SHA384", Some("TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384")),
            ("ECDHE-ECDSA-CHACHA20-POLY1305", Some("TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256")),
            ("TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256", Some("TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256")),
            ("ECDHE-RSA-AES256-SHA384", None),
        ];
        for (name, expected) in cases {
            assert_eq!(suite_named(name).map(iana_name).as_deref(), expected);
        }
    }
}
