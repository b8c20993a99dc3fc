//! What a listener tells of a connection.

use std::fs;
use std::time::{Duration, SystemTime};

use leveret_net::{
    Address, ClientCertificates, ConnectionLimit, Connector, ConnectorOptions, Identity, Listener, LoginName,
    SanKind, TcpOptions, Tls, TlsError, TlsOptions, TlsSession, TlsVersion,
};
use rcgen::{CertificateParams, DistinguishedName, DnType, KeyPair, SanType, date_time_ymd};
use tempfile::TempDir;
use tokio::net::TcpStream;
use tokio::sync::mpsc;

/// One self-signed certificate is the server's, the client's and the authority's.
fn options(dir: &TempDir) -> TlsOptions {
    let mut params = CertificateParams::new(["a.test", "127.0.0.1", "b.test"].map(String::from)).unwrap();
    params.subject_alt_names.extend([
        SanType::URI("spiffe://test/shop".try_into().unwrap()),
        SanType::OtherName((vec![1, 2, 3], "other".into())),
    ]);
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CustomDnType(vec![2, 5, 4, 17]), "123");
    params.distinguished_name.push(DnType::OrganizationName, "Acme, Inc.");
    params.distinguished_name.push(DnType::CommonName, "#Zoë ~=x ");
    (params.not_before, params.not_after) = (date_time_ymd(2001, 2, 3), date_time_ymd(2100, 1, 1));
    let (key, path) = (KeyPair::generate().unwrap(), dir.path().join("all.pem"));
    fs::write(&path, params.self_signed(&key).unwrap().pem() + &key.serialize_pem()).unwrap();
    let identity = Identity { certificate: path.clone(), key: path.clone() };
    TlsOptions { authorities: Some(path), clients: ClientCertificates::Required, ..TlsOptions::new(identity) }
}

async fn session(options: TlsOptions) -> TlsSession {
    let client = ConnectorOptions {
        authorities: options.authorities.clone(),
        identity: Some(options.identity.clone()),
    };
    let (tls, limit) = (Tls::load(options).unwrap(), ConnectionLimit::new(1));
    let listener =
        Listener::bind(&Address::loopback(0), &TcpOptions::default(), Some(tls), limit).await.unwrap();
    let socket = TcpStream::connect(listener.address()).await.unwrap();
    let ends = (socket.local_addr().unwrap(), listener.address());

    let (sender, mut accepted) = mpsc::unbounded_channel();
    tokio::spawn(listener.serve(Duration::from_secs(90), async move |it| sender.send(it).unwrap()));
    let _stream = Connector::load(&client).unwrap().connect("a.test", socket).await.unwrap();
    let endpoints = accepted.recv().await.unwrap().endpoints;
    assert_eq!((endpoints.peer, endpoints.local), ends);
    *endpoints.tls.unwrap()
}

const SUBJECT: &str = r"CN=\#Zo\C3\AB \7E=x\ ,O=Acme\, Inc.,2.5.4.17=123";

#[tokio::test]
async fn a_certificate_is_told_in_rabbitmqs_words() {
    let client = session(options(&TempDir::new().unwrap())).await.client.unwrap();
    assert_eq!([client.subject, client.issuer], [SUBJECT; 2]);
    assert_eq!(client.validity, "2001-02-03T00:00:00Z - 2100-01-01T00:00:00Z");
}

#[tokio::test]
async fn the_login_name_is_the_chosen_part() {
    let alternative = |kind, index| LoginName::SubjectAlternativeName { kind, index };
    let cases = [
        (LoginName::DistinguishedName, Some(SUBJECT)),
        (LoginName::CommonName, Some("#Zoë ~=x ")),
        (alternative(SanKind::Dns, 1), Some("b.test")),
        (alternative(SanKind::Dns, 2), None),
        (alternative(SanKind::Ip, 0), Some("127.0.0.1")),
        (alternative(SanKind::Uri, 0), Some("spiffe://test/shop")),
        (alternative(SanKind::OtherName, 0), Some("other")),
        (alternative(SanKind::Email, 0), None),
    ];
    let dir = TempDir::new().unwrap();
    for (login_name, expected) in cases {
        let client = session(TlsOptions { login_name, ..options(&dir) }).await.client.unwrap();
        assert_eq!(client.login_name.as_deref(), expected, "{login_name:?}");
    }
}

#[tokio::test]
async fn versions_and_ciphers_are_the_allowed_ones() {
    let dir = TempDir::new().unwrap();
    assert_eq!(session(options(&dir)).await.version, TlsVersion::V1_3);
    let old = TlsOptions { versions: vec![TlsVersion::V1_2], ..options(&dir) };
    assert_eq!(session(old).await.version, TlsVersion::V1_2);

    let ciphers = Some(vec!["ECDHE-ECDSA-CHACHA20-POLY1305".to_owned()]);
    let narrow = TlsOptions { ciphers, ..options(&dir) };
    assert_eq!(session(narrow.clone()).await.cipher, "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256");
    assert_eq!(
        Tls::load(TlsOptions { versions: vec![TlsVersion::V1_3], ..narrow }).err(),
        Some(TlsError::NoCiphers)
    );
}

#[test]
fn the_expiry_is_that_of_the_certificate() {
    let tls = Tls::load(options(&TempDir::new().unwrap())).unwrap();
    assert_eq!(tls.expires_at(), SystemTime::UNIX_EPOCH + Duration::from_secs(4_102_444_800));
}
