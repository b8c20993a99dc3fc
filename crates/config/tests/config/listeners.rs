use leveret_config::Listeners;
use leveret_net::{ClientCertificates, LoginName, SanKind, TlsVersion};

use crate::{config, config_of, load};

fn describe(listeners: &Listeners) -> String {
    let secure = listeners.tls.iter().flat_map(|tls| &tls.addresses).map(|address| format!("tls {address}"));
    listeners.plain.iter().map(ToString::to_string).chain(secure).collect::<Vec<_>>().join(", ")
}

#[test]
fn amqp_listens_where_it_is_told() {
    let two = "listeners.tcp.1 = 5673\nlisteners.tcp.2 = ::1:5674";
    let cases: [(_, &[_], _, _); 9] = [
        ("", &[], "", "127.0.0.1:5672"),
        (two, &[], "", "*:5673, [::1]:5674"),
        (two, &[("LEVERET_LISTENERS_TCP_1", "1")], "", "*:1, [::1]:5674"),
        (two, &[("LEVERET_LISTENERS_TCP", "none")], "", ""),
        (two, &[("LEVERET_AMQP", "a:1, b:2")], "", "a:1, b:2"),
        (two, &[("LEVERET_AMQP", "a:1")], "--amqp c:3 --amqp d:4", "c:3, d:4"),
        ("listeners.tcp = none", &[("LEVERET_LISTENERS_TCP_X", "1")], "", "*:1"),
        ("listeners.tcp = none\nlisteners.ssl.a = 5671", &[], "--tls-cert DIR/pem", "tls *:5671"),
        ("listeners.ssl.a = 5671\nssl_options.certfile = DIR/pem", &[], "--amqp c:3", "c:3, tls *:5671"),
    ];
    for (file, variables, flags, expected) in cases {
        assert_eq!(describe(&config_of(file, variables, flags).amqp.listeners), expected, "{file} {flags}");
    }
}

#[test]
fn http_listens_where_it_is_told() {
    let old_tls = "management.listener.port = 443\nmanagement.listener.ssl = true\n";
    let cases = [
        ("", "", "127.0.0.1:15672"),
        ("management.tcp.port = 80", "", "*:80"),
        ("management.tcp.ip = ::1", "", "[::1]:15672"),
        ("management.listener.port = 80\nmanagement.listener.ip = 10.0.0.1", "", "10.0.0.1:80"),
        ("management.tcp.port = 80\nmanagement.tcp.ip = 10.0.0.1", "--http a:1", "a:1"),
        ("management.ssl.port = 443\nmanagement.ssl.certfile = DIR/pem", "", "tls *:443"),
        ("management.ssl.certfile = DIR/pem", "", "tls 127.0.0.1:15671"),
        (&format!("{old_tls}management.listener.ssl_opts.certfile = DIR/pem"), "", "tls *:443"),
        (&format!("{old_tls}ssl_options.certfile = DIR/pem"), "--http a:1", "a:1, tls *:443"),
        ("", "--https a:1 --tls-cert DIR/pem", "tls a:1"),
    ];
    for (file, flags, expected) in cases {
        assert_eq!(describe(&config_of(file, &[], flags).management.listeners), expected, "{file} {flags}");
    }
    assert_eq!(describe(&config("").prometheus.listeners), "");
    assert_eq!(describe(&config("prometheus.tcp.port = 15692").prometheus.listeners), "*:15692");
}

#[test]
fn clients_need_a_certificate_once_they_are_verified_unless_that_is_waived() {
    let verify = "ssl_options.verify = verify_peer\nssl_options.cacertfile = DIR/pem\n";
    let cases = [
        ("ssl_options.cacertfile = DIR/pem", "", ClientCertificates::NotAsked),
        (verify, "", ClientCertificates::Required),
        (&format!("{verify}ssl_options.fail_if_no_peer_cert = false"), "", ClientCertificates::Optional),
        ("ssl_options.verify = verify_none", "--tls-client-ca DIR/pem", ClientCertificates::Required),
    ];
    for (file, flags, expected) in cases {
        let config = config_of(file, &[], &format!("--amqps a:1 --https a:2 --tls-cert DIR/pem {flags}"));
        assert_eq!(config.amqp.listeners.tls.unwrap().options.clients, expected, "{file}");
        assert_eq!(config.management.listeners.tls.unwrap().options.clients, ClientCertificates::NotAsked);
    }
}

#[test]
fn what_is_left_of_a_list_applies() {
    let file = "ssl_options.versions.1 = tlsv1.2\nssl_options.versions.2 = tlsv1.1
        ssl_options.ciphers.1 = ECDH-RSA-AES256-SHA384\nssl_options.ciphers.2 = ECDHE-RSA-AES256-GCM-SHA384
        ssl_cert_login_from = subject_alternative_name\nssl_cert_login_san_type = uri";
    let loaded = load(file, &[], "--amqps a:1 --tls-cert DIR/pem").unwrap();
    let options = loaded.config.amqp.listeners.tls.unwrap().options;
    assert_eq!(options.versions, [TlsVersion::V1_2]);
    assert_eq!(options.ciphers.unwrap(), ["ECDHE-RSA-AES256-GCM-SHA384"]);
    assert_eq!(options.login_name, LoginName::SubjectAlternativeName { kind: SanKind::Uri, index: 0 });
    let ignored: Vec<_> = loaded.warnings.into_iter().filter_map(|warning| warning.key).collect();
    assert_eq!(ignored, ["ssl_options.versions.2", "ssl_options.ciphers.1"]);
}
