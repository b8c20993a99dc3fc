//! The TLS options, which each kind of listener has under a prefix of its own.

use std::path::PathBuf;

use leveret_net::{
    Address, ClientCertificates, Identity, LoginName, SanKind, TlsOptions, TlsVersion, is_supported_cipher,
};

use crate::TlsListeners;
use crate::reader::Reader;
use crate::values::{Parsed, boolean, existing_path, number, one_of};

pub(super) const AMQP_PREFIX: &str = "ssl_options";

const SAN_KINDS: [(&str, SanKind); 5] = [
    ("dns", SanKind::Dns),
    ("ip", SanKind::Ip),
    ("email", SanKind::Email),
    ("uri", SanKind::Uri),
    ("other_name", SanKind::OtherName),
];

/// The options are checked even if there is no address. `address_keys` are those that may have named one.
pub(super) fn listeners(
    reader: &mut Reader,
    prefix: &str,
    addresses: Vec<Address>,
    address_keys: &[&str],
) -> Option<TlsListeners> {
    let key = |last: &str| format!("{prefix}.{last}");
    let has_certificate = reader.winner(&[&key("certfile"), "tls_cert"]).is_some();
    let certificate = reader.optional(&[&key("certfile"), "tls_cert"], existing_path);
    let private_key = reader.optional(&[&key("keyfile"), "tls_key"], existing_path);
    let (authorities, clients) = verification(reader, prefix);
    let max_depth = reader.optional(&[&key("depth")], number(0..=u8::MAX));
    let versions = reader.allowed(&key("versions"), version);
    let ciphers =
        reader.allowed(&key("ciphers"), |name| Ok(is_supported_cipher(name).then(|| name.to_owned())));
    let honours_order = reader.optional(&[&key("honor_cipher_order")], boolean);
    let login_name = login_name(reader);

    if addresses.is_empty() {
        if let Some((_, entry)) = reader.winner(&["tls_client_ca"]).filter(|_| prefix == AMQP_PREFIX) {
            reader.refuse(&entry, "it is for AMQP over TLS, for which there is no listener".to_owned());
        }
        return None;
    }
    if !has_certificate
        && let Some(entry) = address_keys.iter().find_map(|key| reader.highest_below(key)).cloned()
    {
        reader.refuse(&entry, format!("a TLS listener needs {} or --tls-cert", key("certfile")));
    }
    let certificate = certificate?;
    let default = TlsOptions::new(Identity { key: private_key.unwrap_or(certificate.clone()), certificate });
    let options = TlsOptions {
        authorities,
        clients,
        max_depth,
        versions: versions.unwrap_or(default.versions),
        ciphers,
        prefer_our_cipher_order: honours_order.unwrap_or(default.prefer_our_cipher_order),
        login_name,
        identity: default.identity,
    };
    Some(TlsListeners { addresses, options })
}

fn verification(reader: &mut Reader, prefix: &str) -> (Option<PathBuf>, ClientCertificates) {
    let keys = ["cacertfile", "verify", "fail_if_no_peer_cert"].map(|last| format!("{prefix}.{last}"));
    if prefix == AMQP_PREFIX && reader.winner(&["tls_client_ca"]).is_some() {
        keys.iter().for_each(|key| reader.pass_over(key));
        return (reader.optional(&["tls_client_ca"], existing_path), ClientCertificates::Required);
    }
    let [ca_key, verify_key, insist_key] = &keys;
    let authorities = reader.optional(&[ca_key], existing_path);
    let verifies = reader.optional(&[verify_key], one_of(&[("verify_peer", true), ("verify_none", false)]));
    let insists = reader.optional(&[insist_key], boolean);
    let (clients, mistake) = match (verifies.unwrap_or(false), insists) {
        (false, Some(true)) => {
            (ClientCertificates::NotAsked, Some((insist_key, format!("it needs {verify_key} = verify_peer"))))
        }
        (false, _) => (ClientCertificates::NotAsked, None),
        (true, _) if reader.rank_of(ca_key) == 0 => {
            (ClientCertificates::Required, Some((verify_key, format!("verify_peer needs {ca_key}"))))
        }
        (true, Some(false)) => (ClientCertificates::Optional, None),
        (true, _) => (ClientCertificates::Required, None),
    };
    if let Some((key, cause)) = mistake
        && let Some((_, entry)) = reader.winner(&[key])
    {
        reader.refuse(&entry, cause);
    }
    (authorities, clients)
}

fn version(name: &str) -> Parsed<Option<TlsVersion>> {
    match name {
        "tlsv1.3" => Ok(Some(TlsVersion::V1_3)),
        "tlsv1.2" => Ok(Some(TlsVersion::V1_2)),
        "tlsv1.1" | "tlsv1" => Ok(None),
        _ => Err("expected tlsv1.3 or tlsv1.2".to_owned()),
    }
}

fn login_name(reader: &mut Reader) -> LoginName {
    let kind = reader.optional(&["ssl_cert_login_san_type"], one_of(&SAN_KINDS)).unwrap_or(SanKind::Dns);
    let index = reader.optional(&["ssl_cert_login_san_index"], number(0..=u16::MAX)).unwrap_or(0).into();
    let choices = [
        ("distinguished_name", LoginName::DistinguishedName),
        ("common_name", LoginName::CommonName),
        ("subject_alternative_name", LoginName::SubjectAlternativeName { kind, index }),
        ("subject_alt_name", LoginName::SubjectAlternativeName { kind, index }),
    ];
    reader.optional(&["ssl_cert_login_from"], one_of(&choices)).unwrap_or(LoginName::DistinguishedName)
}
