use super::*;

#[test]
fn an_unusable_file_is_named_with_the_cause() {
    let ca = Authority::new("root");
    let ([certificate, key], [_, other_key]) = (ca.issue("server"), ca.issue("other"));
    let block = |label| format!("-----BEGIN {label}-----\nAAAA\n-----END {label}-----\n");
    let encrypted = ca.write("encrypted", &block("ENCRYPTED PRIVATE KEY"));
    let (hollow, cut) = (ca.write("hollow", &block("CERTIFICATE")), ca.write("cut", &ca.pem()[..100]));
    let cases = [
        (&key, &key, format!("{key} as the certificate: it holds no PEM certificate")),
        (&hollow, &key, format!("{hollow} as the certificate: its certificate number 1 is malformed")),
        (&cut, &key, format!("{cut} as the certificate: it is not well-formed PEM")),
        (
            &certificate,
            &certificate,
            format!("{certificate} as the private key: it holds no PEM private key"),
        ),
        (&certificate, &encrypted, format!("{encrypted} as the private key: the key is encrypted")),
        (&certificate, &other_key, format!("{other_key} as the private key: it does not belong to")),
    ];
    for (certificate, key, expected) in cases {
        for command in ["config", "serve"] {
            let mut leveret = leveret();
            leveret.args([command, "--amqp", "none", "--http", "none", "--amqps", "127.0.0.1:0"]);
            leveret.args(["--data-dir", &ca.path("data"), "--tls-cert", certificate, "--tls-key", key]);
            let output = leveret.output().unwrap();
            let complaint = String::from_utf8(output.stderr).unwrap();
            assert!(output.status.code() == Some(1) && complaint.contains(&expected), "{complaint}");
        }
    }
}

#[tokio::test]
async fn intermediates_are_taken_from_the_ca_file() {
    let root = Authority::new("root");
    let intermediate = root.intermediate("intermediate");
    let bundle = root.write("bundle.pem", &(root.pem() + &intermediate.pem()));
    let broker = start(&root, &intermediate.issue("server"), &format!("ssl_options.cacertfile = {bundle}"));
    log_in(&url(&broker, &root)).await.unwrap();
}
