//! Envelopes from outside take effect once, and only what failed is sent back.

use crate::effects::{EFFECTS, effects, write};
use crate::fixture::*;
use outpour::intake::Refusal;
use outpour::intake::{Received, Source, SourceError};
use outpour::sink::{Webhook, WebhookSecret};
use outpour::testing::run_until_idle;
use outpour::{Consumer, Envelope, Failure, Intake, NewEvent, Start, Uuid};
use serde_json::json;

on_every_store!(
    only_the_subscriber_that_failed_runs_again,
    a_batch_returns_only_what_failed_and_what_waits_behind_it,
    signed_webhooks_take_effect_and_unwanted_ones_become_the_senders_dead_letters,
    a_hook_that_hangs_does_not_repeat_the_effect,
    taking_in_stores_each_wanted_envelope_once,
    fault_36_workers_that_get_one_event_at_once_write_once,
);

fn envelope(event: NewEvent) -> String {
    let id = Uuid::from_u128(event.payload().parse().unwrap());
    event.id(id).occurred_at(chrono::Utc::now()).into_envelope(0).unwrap().to_json()
}

/// Writes the event's number, and fails on 13.
async fn writer<DB: TestStore>(test: &Fixture<DB>) -> Intake<DB> {
    test.execute(EFFECTS).await.unwrap();
    let handler = outpour::TransactionalHandler::new(&test.outbox, |event: Envelope, mut tx| async move {
        write(&event, &mut tx).await?;
        if number(&event) == 13 { Err(Failure::retry("unlucky")) } else { Ok(()) }
    });
    test.outbox.intake().subscriber(Consumer::new("write", Start::Now, handler).events(["test"]))
}

async fn only_the_subscriber_that_failed_runs_again<DB: TestStore>(test: Fixture<DB>) {
    let unlucky = envelope(event("a", 13));
    assert_eq!(test.outbox.intake().receive(&unlucky).await, Err(Refusal::Unwanted("test".into())));
    let seen = Seen::default();
    let intake = writer(&test).await.subscriber(seen.consumer("plain"));
    for _ in 0..2 {
        let failed = Refusal::Failed { subscriber: "write".into(), reason: "unlucky".into() };
        assert_eq!(intake.receive(&unlucky).await, Err(failed));
        intake.receive(&envelope(event("b", 1))).await.unwrap();
    }
    assert_eq!((seen.numbers(), effects(&test).await), (vec![13, 1], vec![1]));
    assert_eq!(test.count("outbox.event_receipts where error = 'unlucky'").await, 2);
    assert!(intake.receive(r#"{"event_type":"test","payload":1}"#).await.unwrap_err().to_string().contains("event_id"));
}

async fn a_batch_returns_only_what_failed_and_what_waits_behind_it<DB: TestStore>(test: Fixture<DB>) {
    let intake = writer(&test).await;
    let mut bodies =
        [event("a", 1), event("a", 13), event("b", 2), event("a", 3), NewEvent::new("other", 4)].map(envelope).to_vec();
    bodies.extend(["junk".into(), bodies[0].clone(), envelope(event("c", 5))]);
    let receive = async |attributes: serde_json::Value| {
        let record = |(id, body)| json!({ "messageId": format!("m{id}"), "body": body, "attributes": attributes, "awsRegion": "x" });
        let event = json!({ "Records": bodies.iter().enumerate().map(record).collect::<Vec<_>>() });
        json!(intake.receive_sqs(serde_json::from_value(event).unwrap()).await)
    };
    let failures = |ids: &[u8]| json!({ "batchItemFailures": ids.iter().map(|id| json!({ "itemIdentifier": format!("m{id}") })).collect::<Vec<_>>() });
    assert_eq!(
        receive(json!({ "MessageGroupId": "g", "SequenceNumber": "1" })).await,
        failures(&[1, 2, 3, 4, 5, 6, 7])
    );
    assert_eq!(receive(json!({})).await, failures(&[1, 3, 4, 5, 6]));
    assert_eq!(effects(&test).await, [1, 2, 5]);
}

async fn signed_webhooks_take_effect_and_unwanted_ones_become_the_senders_dead_letters<DB: TestStore>(
    sender: Fixture<DB>,
) {
    let receiver = Fixture::<DB>::new().await;
    let [secret, wrong] = ["whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", "whsec_C2FVsBQIhrscChlQIMV+b5sSYspob7oD"]
        .map(|text| text.parse::<WebhookSecret>().unwrap());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let routes = axum::Router::new().route("/", writer(&receiver).await.into_route([secret.clone()]));
    tokio::spawn(axum::serve(listener, routes).into_future());

    sender.publish([event("a", 1), event("b", 13), NewEvent::new("other", 2)]).await;
    for (name, secret) in [("again", &secret), ("first", &secret), ("forged", &wrong)] {
        let consumer =
            Consumer::new(name, Start::Earliest, Webhook::new(&url, secret.clone()).unwrap()).max_attempts(2);
        run_until_idle(sender.outbox.relay().consumer(consumer)).await.unwrap();
    }
    assert_eq!(effects(&receiver).await, [1]);
    let statuses: Vec<_> = sender.dead_letters().await.iter().map(|letter| letter.reason[5..8].to_owned()).collect();
    assert_eq!(statuses, ["500", "422", "500", "422", "401", "401", "401"]);

    let signed_ago = |seconds| {
        let timestamp = (chrono::Utc::now().timestamp() - seconds as i64).to_string();
        let headers = [
            ("webhook-id", "id"),
            ("webhook-timestamp", &timestamp),
            ("webhook-signature", &secret.sign("id", &timestamp, b"{}")),
        ];
        headers.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).into_iter().collect()
    };
    assert_eq!([200, 400, -400].map(|seconds: i32| secret.verifies(&signed_ago(seconds), b"{}")), [true, false, false]);
}

async fn taking_in_stores_each_wanted_envelope_once<DB: TestStore>(test: Fixture<DB>) {
    let bodies =
        [event("a", 1).producer("them"), NewEvent::new("other", 2).subject("key", "a"), event("a", 3), event("b", 4)]
            .map(envelope);
    assert_eq!(test.outbox.take_in(&bodies).await.unwrap().len(), 4);
    let seen = Seen::default();
    let drain = async || test.outbox.relay().consumer(seen.consumer("c").events(["test"])).drain().await.unwrap();
    drain().await;
    for _ in 0..2 {
        let refused = outpour::Scope::new().tenant_id("ours").run(test.outbox.take_in(&bodies)).await.unwrap();
        assert_eq!(refused, [(1, Refusal::Unwanted("other".into())), (2, Refusal::Behind)]);
    }
    drain().await;
    assert_eq!(seen.numbers(), [1, 4]);
    assert_eq!((seen.events()[0].tenant_id(), seen.events()[0].producer()), (None, Some("them")));

    let messages = [(NewEvent::new("other", 5), "x"), (event("c", 6), "x"), (event("d", 7), "y")];
    let queue = OneBatch {
        messages: messages.map(|(event, group)| Received {
            body: envelope(event),
            group: Some(group.into()),
            handle: group.into(),
        }),
        acknowledged: Default::default(),
    };
    test.outbox.take_in_from(&queue, queue.acknowledged.notified()).await;
    drain().await;
    assert_eq!(seen.numbers(), [1, 4, 7], "6 waits behind 5, in the queue's own group");
}

struct OneBatch {
    messages: [Received; 3],
    acknowledged: tokio::sync::Notify,
}

#[outpour::sink::async_trait]
impl Source for OneBatch {
    async fn receive(&self) -> Result<Vec<Received>, SourceError> {
        Ok(self.messages.to_vec())
    }

    async fn acknowledge(&self, handles: Vec<String>) -> Result<(), SourceError> {
        assert_eq!(handles, ["y"]);
        self.acknowledged.notify_one();
        Ok(())
    }
}

async fn fault_36_workers_that_get_one_event_at_once_write_once<DB: TestStore>(test: Fixture<DB>) {
    let intake = writer(&test).await;
    let bodies: Vec<String> = (0..10).map(|number| envelope(event(number, number))).collect();
    let refused = futures_util::future::join_all((0..6).map(|_| intake.receive_all(&bodies))).await;
    assert_eq!(refused.concat(), []);
    assert!(effects(&test).await.into_iter().eq(0..10));
}

async fn a_hook_that_hangs_does_not_repeat_the_effect<DB: TestStore>(test: Fixture<DB>) {
    let seen = Seen::default();
    let subscriber = seen.consumer("c").timeout(std::time::Duration::from_secs(1));
    let intake = test.outbox.intake().subscriber(subscriber.on_outcome(&test.outbox, |_, _| std::future::pending()));
    for _ in 0..2 {
        intake.receive(&envelope(event("a", 1))).await.unwrap();
    }
    assert_eq!(seen.numbers(), [1]);
}
