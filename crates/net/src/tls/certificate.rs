//! What a client's certificate says, in the words that RabbitMQ uses: they are users' names.

use std::fmt::Write;
use std::net::IpAddr;

use rustls::pki_types::CertificateDer;
use x509_parser::asn1_rs::{Any, FromDer, Tag};
use x509_parser::parse_x509_certificate;
use x509_parser::prelude::{ASN1Time, AttributeTypeAndValue, GeneralName, X509Certificate, X509Name};

use super::{LoginName, SanKind};

const ATTRIBUTE_NAMES: [(&str, &str); 16] = [
    ("2.5.4.3", "CN"),
    ("2.5.4.4", "SN"),
    ("2.5.4.5", "SERIALNUMBER"),
    ("2.5.4.6", "C"),
    ("2.5.4.7", "L"),
    ("2.5.4.8", "ST"),
    ("2.5.4.10", "O"),
    ("2.5.4.11", "OU"),
    ("2.5.4.12", "TITLE"),
    ("2.5.4.42", "GIVENNAME"),
    ("2.5.4.43", "INITIALS"),
    ("2.5.4.44", "GENERATIONQUALIFIER"),
    ("2.5.4.65", "PSEUDONYM"),
    ("0.9.2342.19200300.100.1.1", "UID"),
    ("0.9.2342.19200300.100.1.25", "DC"),
    ("1.2.840.113549.1.9.1", "EMAILADDRESS"),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PeerCertificate {
    /// After RFC 4514, as in `CN=shop,O=Acme`.
    pub subject: String,
    pub issuer: String,
    /// As in `2026-01-01T00:00:00Z - 2027-01-01T00:00:00Z`.
    pub validity: String,
    /// `None` if the certificate lacks the part that is to name the user.
    pub login_name: Option<String>,
}

impl PeerCertificate {
    pub(super) fn parse(der: &[u8], login_name: LoginName) -> Option<Self> {
        let (_, certificate) = parse_x509_certificate(der).ok()?;
        let (subject, validity) = (distinguished_name(certificate.subject())?, certificate.validity());
        let login_name = match login_name {
            LoginName::DistinguishedName => Some(subject.clone()),
            LoginName::CommonName => {
                let names = certificate.subject().iter_common_name().map(|name| text(name.attr_value()));
                names.collect::<Option<Vec<_>>>().map(|names| names.join(","))
            }
            LoginName::SubjectAlternativeName { kind, index } => alternative_name(&certificate, kind, index),
        };
        Some(Self {
            subject,
            issuer: distinguished_name(certificate.issuer())?,
            validity: format!("{} - {}", timestamp(validity.not_before), timestamp(validity.not_after)),
            login_name: login_name.filter(|name| !name.is_empty()),
        })
    }
}

/// Clients often send the root too, which is none.
pub(super) fn count_intermediates(chain: &[CertificateDer<'_>]) -> usize {
    let is_root = |der| parse_x509_certificate(der).is_ok_and(|(_, it)| it.subject() == it.issuer());
    chain.iter().filter(|der| !is_root(der)).count()
}

fn distinguished_name(name: &X509Name<'_>) -> Option<String> {
    let parts =
        name.iter().map(|part| Some(part.iter().map(attribute).collect::<Option<Vec<_>>>()?.join("+")));
    let mut parts = parts.collect::<Option<Vec<_>>>()?;
    parts.reverse();
    Some(parts.join(","))
}

fn attribute(attribute: &AttributeTypeAndValue<'_>) -> Option<String> {
    let id = attribute.attr_type().to_id_string();
    let name = ATTRIBUTE_NAMES.iter().find(|(known, _)| *known == id).map_or(&*id, |(_, name)| name);
    Some(format!("{name}={}", escape(&text(attribute.attr_value())?)))
}

/// Never lossy, or two certificates could name one user.
fn text(value: &Any<'_>) -> Option<String> {
    match value.tag() {
        Tag::BmpString => {
            let (units, []) = value.data.as_chunks() else { return None };
            char::decode_utf16(units.iter().copied().map(u16::from_be_bytes)).map(Result::ok).collect()
        }
        Tag::Utf8String => String::from_utf8(value.data.to_vec()).ok(),
        _ => Some(value.data.iter().copied().map(char::from).collect()),
    }
}

fn escape(value: &str) -> String {
    let mut escaped = String::new();
    for (index, byte) in value.bytes().enumerate() {
        let is_special = b",+\"\\<>;".contains(&byte)
            || (index == 0 && b" #".contains(&byte))
            || (index + 1 == value.len() && byte == b' ');
        if (b' '..b'~').contains(&byte) {
            escaped.extend(is_special.then_some('\\').into_iter().chain([char::from(byte)]));
        } else {
            write!(escaped, "\\{byte:02X}").expect("a string takes everything");
        }
    }
    escaped
}

fn alternative_name(certificate: &X509Certificate<'_>, kind: SanKind, index: usize) -> Option<String> {
    let names = &certificate.subject_alternative_name().ok()??.value.general_names;
    let mut of_kind = names.iter().filter_map(|name| match (kind, name) {
        (SanKind::Dns, GeneralName::DNSName(name))
        | (SanKind::Email, GeneralName::RFC822Name(name))
        | (SanKind::Uri, GeneralName::URI(name)) => Some(Some((*name).to_owned())),
        (SanKind::Ip, GeneralName::IPAddress(bytes)) => Some(ip_address(bytes).map(|ip| ip.to_string())),
        (SanKind::OtherName, GeneralName::OtherName(_, tagged)) => Some(other_name(tagged)),
        _ => None,
    });
    of_kind.nth(index)?
}

fn ip_address(bytes: &[u8]) -> Option<IpAddr> {
    <[u8; 4]>::try_from(bytes).map(IpAddr::from).or(<[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()
}

fn other_name(tagged: &[u8]) -> Option<String> {
    let (_, wrapper) = Any::from_der(tagged).ok()?;
    text(&Any::from_der(wrapper.data).ok()?.1)
}

fn timestamp(time: ASN1Time) -> String {
    let time = time.to_datetime();
    format!("{}T{:02}:{:02}:{:02}Z", time.date(), time.hour(), time.minute(), time.second())
}
