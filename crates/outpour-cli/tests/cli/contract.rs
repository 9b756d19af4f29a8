//! One contract for every sink that sends somewhere.

use crate::far_end::{FarEnd, Sink};
use crate::shell::*;
use outpour_testbed::Message;
use serde_json::{Value, json};
use std::collections::{HashMap, HashSet};
use std::time::Duration;

const KEYS: usize = 50;
const PAYLOAD: &str = r#"{"z":9007199254740993,"a":1.10,"é":"\u00e9 🦀"}"#;

macro_rules! for_every_sink {
    ($($name:ident $sink:ident),*) => {$(
        #[tokio::test]
        async fn $name() {
            let mut far_end = super::FarEnd::start(super::Sink::$sink).await;
            super::an_outage_under_load_loses_and_reorders_nothing(&mut far_end).await;
            super::a_refused_event_fails_alone(&far_end).await;
            super::replays_are_not_taken_for_duplicates(&far_end).await;
            super::each_format_is_read_by_others(&far_end).await;
        }
    )*};
}

mod fault_11_fault_19_fault_20_fault_37 {
    for_every_sink!(
        kafka Kafka, nats Nats, rabbitmq RabbitMq, redis Redis, sqs Sqs, sqs_fifo SqsFifo, lambda Lambda, webhook Webhook,
        batched_webhook BatchedWebhook
    );
}

async fn an_outage_under_load_loses_and_reorders_nothing(far_end: &mut FarEnd) {
    // The emulator takes longer for each message that its queue holds, and many calls at once would all time out.
    let (events, calls) = if matches!(far_end.sink, Sink::Sqs | Sink::SqsFifo) { (300, 2) } else { (10_000, 32) };
    let limits = format!("timeout = '6s'\nrate_limit = '{}/s'\nconcurrency = {calls}", events / 5);
    let shell = sending_to(far_end, &limits).await;
    publish(&shell, (0..events).map(|number| event("good", number % KEYS, json!(number)))).await;
    let serving = shell.serve().await;
    shell.status_when("delivery has begun", |status| status["backlog"].as_u64() < Some(events as u64)).await;
    far_end.crash();
    let status = shell.status_when("the outage shows", |status| status["state"] == "unavailable").await;
    assert!(!status.to_string().contains("s3cr3t"), "{status}");
    // Far more than ten whole retry schedules.
    tokio::time::sleep(Duration::from_secs(1)).await;
    far_end.recover().await;
    assert_eq!(shell.status_when("the backlog ends", |status| status["backlog"] == 0).await["dead_letters"], 0);
    serving.terminate().await;

    let (mut seen, mut last_of_key) = (HashSet::new(), HashMap::new());
    for number in payloads(&far_end.take().await).into_iter().filter(|number| seen.insert(*number)) {
        assert!(last_of_key.insert(number % KEYS, number) < Some(number), "{number} came out of order");
    }
    assert_eq!(seen.len(), events);
}

async fn a_refused_event_fails_alone(far_end: &FarEnd) {
    let shell = sending_to(far_end, "").await;
    let oversize = json!("x".repeat(if far_end.sink == Sink::Kafka { 1_048_500 } else { 66_000 }));
    let mut events: Vec<_> = (0..20).map(|number| event("good", number, json!(number))).collect();
    events.insert(5, event("good", 100, oversize));
    // The emulator refuses no single entry; `brokers.rs` has a stub that does.
    let has_bad_place = !matches!(far_end.sink, Sink::Sqs | Sink::SqsFifo);
    events.splice(8..8, has_bad_place.then(|| event("bad", 101, json!(101))));
    publish(&shell, events).await;
    let serving = shell.serve().await;
    shell.status_when("the backlog ends", |status| status["backlog"] == 0).await;
    serving.terminate().await;

    let letters = shell.json(&["dead-letters", "list"]).await;
    let attempts: Vec<_> = letters.as_array().unwrap().iter().map(|letter| letter["attempts"].clone()).collect();
    // By Standard Webhooks, 413 is a failure like any other.
    let until_too_large = if matches!(far_end.sink, Sink::Webhook | Sink::BatchedWebhook) { 2 } else { 1 };
    assert_eq!(attempts, [until_too_large, 2][..1 + usize::from(has_bad_place)], "{letters:#}");
    let mut arrived = payloads(&far_end.take().await);
    arrived.sort_unstable();
    assert_eq!(arrived, Vec::from_iter(0..20));
}

async fn replays_are_not_taken_for_duplicates(far_end: &FarEnd) {
    let shell = sending_to(far_end, "").await;
    publish(&shell, [event("good", 1, json!(1)), event("good", 1, json!(2))]).await;
    shell.ok(&["drain"]).await;
    for _ in 0..2 {
        shell.ok(&["replay", "c", "--from", "earliest"]).await;
        shell.ok(&["drain"]).await;
    }
    assert_eq!(payloads(&far_end.take().await), [1, 2, 1, 2, 1, 2]);
}

async fn each_format_is_read_by_others(far_end: &FarEnd) {
    let has_headers = !matches!(far_end.sink, Sink::Lambda | Sink::BatchedWebhook);
    let has_binding = matches!(far_end.sink, Sink::Kafka | Sink::Nats | Sink::Webhook);
    for (format, is_possible) in
        [("envelope", true), ("cloudevents", true), ("cloudevents-binary", has_binding), ("payload", has_headers)]
    {
        let headers = if has_headers { "headers.shop = 'of-{tenant_id}'" } else { "" };
        let shell = sending_to(far_end, &format!("format = '{format}'\n{headers}")).await;
        if !is_possible {
            shell.fails(&["drain"], 2, "outpour.toml, line").await;
            continue;
        }
        let fields = ["--subject-type", "good", "--subject-id", "7 é", "--tenant-id", "acme"];
        let id = shell.ok(&[&["publish", "order.paid", PAYLOAD][..], &fields].concat()).await;
        shell.ok(&["drain"]).await;
        let [Message { body, headers, .. }] = &far_end.take().await[..] else { panic!("{format}: not one message") };
        assert!(
            body.contains(PAYLOAD) && (!has_headers || headers["shop"] == "of-acme"),
            "{format}: {body} {headers:?}"
        );
        match format {
            "envelope" => assert_eq!(serde_json::from_str::<Value>(body).unwrap()["event_id"], id.trim()),
            "payload" => {
                let id_header = headers.get("event_id").unwrap_or_else(|| &headers["outpour-event-id"]);
                assert_eq!((&**body, &**id_header), (PAYLOAD, id.trim()));
            }
            _ => {
                let mut python = std::process::Command::new("python3");
                python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/parse_cloudevent.py"));
                let output = python.args([body, &json!(headers).to_string()]).output().unwrap();
                let parsed = format!("{} order.paid 7 é acme 9007199254740993\n", id.trim());
                assert_eq!(String::from_utf8_lossy(&output.stdout), parsed, "{format}: {output:?}");
            }
        }
    }
}

async fn sending_to(far_end: &FarEnd, more: &str) -> Shell {
    let shell = Shell::new();
    shell.configure(&format!(
        "[consumers.c]\nstart = 'earliest'\nmax_attempts = 2\nbackoff = '20ms'\n{}\n{more}",
        far_end.settings
    ));
    shell.ok(&["migrate"]).await;
    shell
}

fn event(subject_type: &str, key: usize, payload: Value) -> Value {
    json!({ "event_type": "test", "subject_type": subject_type, "subject_id": key.to_string(), "payload": payload })
}

async fn publish(shell: &Shell, events: impl IntoIterator<Item = Value>) {
    shell.write("events", Value::from_iter(events).to_string());
    shell.ok(&["publish", "--file", "events"]).await;
}

fn payloads(messages: &[Message]) -> Vec<usize> {
    let payload = |message: &Message| serde_json::from_str::<Value>(&message.body).unwrap()["payload"].as_u64();
    messages.iter().map(|message| payload(message).unwrap() as usize).collect()
}
