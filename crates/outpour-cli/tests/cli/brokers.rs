//! What is particular to one broker.

use crate::shell::*;
use outpour_testbed::{BrokerKind, BrokerServer, Receiver, eventually};
use serde_json::{Value, json};

const ID: &str = "406c07f3-26f0-4eea-a50c-109940064b8f";

#[tokio::test]
async fn an_adopted_table_reaches_kafka_as_it_did_through_debezium() {
    let kafka = BrokerServer::start(BrokerKind::Kafka).await;
    for shell in Shell::on_each_store().await {
        let consumer = |name| {
            format!(
                "[consumers.{name}]\nsink = 'kafka'\nurl = '{}'\nstart = 'earliest'\npreset = 'debezium'\n",
                kafka.url()
            )
        };
        shell.configure(&(consumer("text") + &consumer("json") + "key_converter = 'json'\nvalue_converter = 'json'"));
        shell.sql("create table outboxevent (id uuid primary key, aggregatetype text, aggregateid text, type text, payload text)").await;
        shell.ok(&["capture", "adopt", "outboxevent"]).await;
        let insert = format!(r#"insert into outboxevent values ('{ID}', 'order', '1', 'OrderCreated', '{{"id": 1}}')"#);
        shell.sql(&format!("begin; {insert}; delete from outboxevent; commit")).await;
        shell.ok(&["drain"]).await;

        let mut records = kafka.take("outbox.event.order").await;
        records.sort_by_key(|record| record.body.len());
        let read: Vec<_> = records
            .iter()
            .map(|record| (record.key.as_deref().unwrap(), &*record.headers["id"], &*record.body))
            .collect();
        assert_eq!(read, [("1", ID, r#"{"id": 1}"#), (r#""1""#, ID, r#""{\"id\": 1}""#)]);
    }
}

#[tokio::test]
async fn fault_20_sqs_fails_one_entry_of_a_batch_and_only_that_is_sent_again() {
    let bodies = |request: &str| {
        let request: Value = serde_json::from_str(request).unwrap();
        let entry = |entry: &Value| (entry["Id"].clone(), entry["MessageBody"].as_str().unwrap().to_owned());
        request["Entries"].as_array().unwrap().iter().map(entry).collect::<Vec<_>>()
    };
    let queue = Receiver::start(move |request| async move {
        let (failed, successful): (Vec<_>, _) = bodies(&request.body).into_iter().partition(|(_, body)| body == "3");
        let list = |entries: Vec<(Value, String)>| {
            Value::from_iter(entries.into_iter().map(|(id, _)| json!({ "Id": id, "Code": "InternalError" })))
        };
        json!({ "Failed": list(failed), "Successful": list(successful) }).to_string()
    })
    .await;
    let shell = Shell::new();
    shell.configure(&format!("[consumers.c]\nsink = 'sqs'\nurl = '{}'\nstart = 'earliest'\nformat = 'payload'\nbackoff = '10ms'\nmax_attempts = 3\nheaders.subject_id = 'x'", queue.url));
    shell.ok(&["migrate"]).await;
    shell.publish_numbers(0..6, 6).await;
    let _serving = shell.serve().await;
    shell.status_when("3 is given up on", |status| status["dead_letters"] == 1).await;
    let mut sent: Vec<_> =
        queue.received().iter().flat_map(|request| bodies(&request.body)).map(|(_, body)| body).collect();
    sent.sort();
    assert_eq!(sent, ["0", "1", "2", "3", "3", "3", "4", "5"]);
    assert!(queue.received()[0].body.contains(r#""subject_id":{"DataType""#), "a header keeps its own attribute");
}

#[tokio::test]
async fn a_wrong_password_is_an_outage_and_is_not_shown() {
    for (kind, settings) in [
        (BrokerKind::Nats, "sink = 'nats'\nsubject = 'events.good'"),
        (BrokerKind::RabbitMq, "sink = 'rabbitmq'\nexchange = 'shop'"),
        (BrokerKind::Redis, "sink = 'redis'\nstream = 'events.good'"),
    ] {
        let (broker, shell) = (BrokerServer::start(kind).await, Shell::new());
        let url = broker.url().replace("s3cr3t", "wr0ng");
        shell.configure(&format!(
            "[consumers.c]\n{settings}\nurl = '{url}'\nca_file = {:?}\nstart = 'earliest'",
            broker.ca_file()
        ));
        shell.ok(&["migrate"]).await;
        shell.publish_numbers(0..3, 3).await;
        let Ran { code, stdout, stderr } = shell.run(&["drain"]).await;
        let said = (stdout + &stderr).to_lowercase();
        assert!(
            code == 1 && (said.contains("auth") || said.contains("wrongpass")) && !said.contains("wr0ng"),
            "{kind:?}: {said}"
        );
        assert_eq!(shell.json(&["status"]).await[0]["backlog"], 3);
    }
}

#[tokio::test]
async fn kafka_is_reached_over_tls_with_each_login_and_a_wrong_one_is_an_outage() {
    let kafka = BrokerServer::start(BrokerKind::Kafka).await;
    let by_password = |mechanism, password| {
        format!(
            "[consumers.c.properties]\n'security.protocol' = 'sasl_ssl'\n'sasl.mechanism' = '{mechanism}'\n\
             'sasl.username' = 'shop'\n'sasl.password' = '{password}'"
        )
    };
    let by_iam = |region| format!("aws_iam = true\nregion = '{region}'");
    let logins = [
        (by_password("PLAIN", "wr0ng"), by_password("PLAIN", "s3cr3t")),
        (by_password("SCRAM-SHA-512", "wr0ng"), by_password("SCRAM-SHA-512", "s3cr3t")),
        (by_iam("eu-north-1"), by_iam("eu-west-1")),
    ];
    let sink = format!(
        "[consumers.c]\nsink = 'kafka'\nurl = '{}'\nca_file = {:?}\ntopic = 'events.good'\nstart = 'earliest'",
        kafka.url(),
        kafka.ca_file()
    );
    let try_each = async {
        for (wrong, right) in logins {
            let shell = Shell::new();
            shell.ok(&["migrate"]).await;
            shell.publish_numbers(0..1, 1).await;
            shell.configure(&format!("{sink}\ntimeout = '4s'\n{wrong}"));
            let Ran { code, stdout, stderr } = shell.run(&["drain"]).await;
            let said = stdout + &stderr;
            assert!(code == 1 && said.contains("Authentication failed") && !said.contains("wr0ng"), "{wrong}: {said}");
            shell.configure(&format!("{sink}\n{right}"));
            shell.ok(&["drain"]).await;
        }
    };
    kafka.demanding_login(try_each).await;
    assert_eq!(kafka.take("events.good").await.len(), 3);
}

#[tokio::test]
async fn more_headers_than_sqs_takes_are_refused_at_once() {
    let (shell, headers) = (Shell::new(), (1..=8).map(|number| format!("headers.h{number} = 'x'\n")));
    let sink = "[consumers.c]\nsink = 'sqs'\nurl = 'http://127.0.0.1:1/1/q'\nstart = 'earliest'\n";
    shell.configure(&(sink.to_owned() + &headers.collect::<String>()));
    shell.fails(&["drain"], 2, "this sink has room for 7").await;
}

#[tokio::test]
async fn serve_takes_in_a_queue_and_leaves_what_nobody_wants() {
    let (sqs, sender, receiver) = (BrokerServer::start(BrokerKind::Sqs).await, Shell::new(), Shell::new());
    sender.configure(&format!("[consumers.c]\nsink = 'sqs'\nurl = '{}/redriven'\nstart = 'earliest'", sqs.url()));
    sender.ok(&["migrate"]).await;
    let wanted = sender.ok(&["publish", "order.paid", "1"]).await;
    sender.ok(&["publish", "user.joined", "2"]).await;
    sender.ok(&["drain"]).await;
    receiver.configure(&format!(
        "[sources.orders]\nsource = 'sqs'\nurl = '{}/redriven'\n[consumers.log]\nsink = 'file'\npath = 'log'\nstart = 'earliest'\nevents = 'order.*'",
        sqs.url()
    ));
    let serving = receiver.serve().await;
    let dead = eventually("the queue gives up", async || sqs.take("dead").await.pop()).await;
    serving.terminate().await;
    assert!(dead.body.contains("user.joined") && sqs.take("redriven").await.is_empty());
    assert_eq!(receiver.sql("select event_id from event_outbox").await, wanted.trim());
}
