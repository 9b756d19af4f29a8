//! A verifier that we did not write accepts our webhooks.

use crate::shell::*;
use outpour_testbed::{Certificates, Receiver};
use serde_json::json;
use std::{process::Command, time::Duration};
use tokio::time::sleep;

const OLD_SECRET: &str = "whsec_C2FVsBQIhrscChlQIMV+b5sSYspob7oD";

#[tokio::test]
async fn the_reference_library_accepts_every_signature_under_both_secrets() {
    let payloads = [
        r#"{"z": 9007199254740993, "a":1.10}"#.into(),
        r#""é 🦀 \u00e9\n""#.into(),
        format!("\"{}\"", "x".repeat(900_000)),
    ];
    for shell in Shell::on_each_store().await {
        let certificates = Certificates::generate();
        let receiver = Receiver::start_tls(&certificates).await;
        shell.write("ca.pem", &certificates.authority);
        shell.configure(&format!(
            "[consumers.c]\nsink = 'webhook'\nstart = 'earliest'\nurl = '{}'\nca_file = 'ca.pem'\nsecret = ['{SECRET}', '{OLD_SECRET}']",
            receiver.url
        ));
        let envelope = |payload: &String| format!("{{\"event_type\":\"a\",\"subject_id\":1,\"payload\":{payload}}}\n");
        shell.write("events", payloads.iter().map(envelope).collect::<String>());
        shell.ok(&["publish", "--file", "events"]).await;
        assert_eq!(shell.json(&["drain"]).await[0]["delivered"], 3);

        let mut requests = Vec::new();
        for (request, payload) in receiver.received().iter().zip(&payloads) {
            assert!(request.body.ends_with(&format!(",\"payload\":{payload}}}")));
            let headers =
                request.headers.iter().map(|(name, value)| (name.to_string(), json!(value.to_str().unwrap())));
            requests.push(json!({ "headers": serde_json::Map::from_iter(headers), "body": request.body }));
        }
        shell.write("requests.json", json!(requests).to_string());
        let verify = |secret: &str| {
            let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/verify_webhooks.py");
            Command::new("python3").args([script, "requests.json", secret]).current_dir(&shell.folder).output().unwrap()
        };
        for output in [SECRET, OLD_SECRET].map(verify) {
            assert_eq!(output.stdout, b"3\n", "scripts/test installs the verifier: {output:?}");
        }
        assert!(!verify(&SECRET.replace('M', "N")).status.success());
    }
}

#[tokio::test]
async fn a_batch_of_several_requests_stops_between_them_and_repeats_none() {
    let (shell, receiver) = (Shell::new(), Receiver::start(async |_| sleep(Duration::from_secs(1)).await).await);
    shell.configure(&webhook("c", &receiver.url, "batch = 100\ntimeout = '3s'"));
    shell.say("migrate").await;
    let envelope = json!({ "event_type": "a", "subject_id": "1", "payload": "x".repeat(400_000) });
    shell.write("events", format!("{envelope}\n").repeat(8));
    shell.say("publish --file events").await;
    let serving = shell.serve().await;
    receiver.wait_for(1).await;
    serving.terminate().await;
    shell.say("drain").await;
    assert_eq!(receiver.received().len(), 8);
}

#[tokio::test]
async fn a_refused_url_leaves_nothing_of_its_password_in_the_audit_log() {
    let shell = Shell::new();
    shell.configure(WITH_WEBHOOKS);
    shell.say("migrate").await;
    shell.say("consumers add w --tenant t --start now --url http://127.0.0.1:1").await;
    shell.fails(&["consumers", "change", "w", "--url", "http://user:s3cr/et@127.0.0.1/"], 2, "url").await;
    assert!(!shell.say("audit --json").await.contains("s3cr"));
}
