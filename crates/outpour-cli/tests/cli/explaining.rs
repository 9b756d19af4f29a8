//! `explain`, `events` and `tail`.

use crate::shell::*;
use axum::http::StatusCode;
use outpour_testbed::{Process, Receiver, eventually, free_port};
use serde_json::{Value, json};

async fn verdicts(shell: &Shell, id: &str) -> Value {
    let explanation = shell.ask(&format!("explain {id}")).await;
    let verdict = |delivery: &Value| (delivery["consumer"].as_str().unwrap().to_owned(), delivery["verdict"].clone());
    explanation["consumers"].as_array().unwrap().iter().map(verdict).collect()
}

#[tokio::test]
async fn explain_tells_for_each_consumer_exactly_why_not() {
    for shell in Shell::on_each_store().await {
        let url = Receiver::start(async |_| (StatusCode::CONFLICT, "out of stock")).await.url;
        let file = |name, more| format!("[consumers.{name}]\nsink = 'file'\npath = 'log'\n{more}\n");
        let cause = shell.say("publish cart.closed 0").await;
        let first = shell.say(&format!("publish order.placed 1 --subject-id 7 --causation-id {cause}")).await;
        let second = shell.say(&format!("publish order.paid 2 --subject-id 7 --causation-id {first}")).await;
        let delayed = shell.say("publish order.expired 3 --deliver-after 2999-01-01T00:00:00Z").await;
        shell.configure(
            &[
                file("ok", "start = 'earliest'"),
                file("late", "start = 'now'"),
                file("by-type", "start = 'earliest'\nevents = 'user.*'"),
                file("by-content", "start = 'earliest'\nfilter = 'payload > 5'"),
                webhook("retrying", &url, "backoff = '1h'"),
                webhook("holding", &url, "max_attempts = 1\non_dead_letter = 'hold'"),
                webhook("down", &format!("http://127.0.0.1:{}", free_port()), ""),
            ]
            .concat(),
        );
        let _serving = shell.serve().await;
        let mut expected = json!({
            "ok": "delivered", "late": "before-start", "by-type": "filtered", "by-content": "filtered", "retrying": "retrying",
            "holding": "dead", "down": "unavailable",
        });
        eventually("all have had their turn", async || (verdicts(&shell, &first).await == expected).then_some(()))
            .await;
        (expected["retrying"], expected["holding"]) = ("behind".into(), "behind".into());
        assert_eq!(
            (verdicts(&shell, &second).await, &verdicts(&shell, &delayed).await["ok"]),
            (expected, &json!("delayed"))
        );
        let text = shell.say(&format!("explain {second}")).await;
        assert!(text.contains(&format!("retrying: behind {first} of its key, which has failed 1 attempt")), "{text}");
        assert!(
            text.contains("holds the key") && text.contains("out of stock") && text.contains("cannot connect"),
            "{text}"
        );

        shell.say("consumers pause retrying").await;
        shell.say(&format!("dead-letters discard {first}")).await;
        let now = verdicts(&shell, &first).await;
        assert_eq!([&now["retrying"], &now["holding"]], ["paused", "discarded"]);
        let chain = shell.ask(&format!("explain {first}")).await;
        assert_eq!(
            [each(&chain["causes"], "event_id"), each(&chain["effects"], "event_id")],
            [json!([cause]), json!([second])]
        );
        shell.fails(&["explain", &outpour::Uuid::nil().to_string()], 1, "there is no event").await;
    }
}

#[tokio::test]
async fn events_are_found_by_each_field_and_can_be_published_elsewhere() {
    for shell in Shell::on_each_store().await {
        let first =
            shell.say("publish order.placed 1 --tenant-id a --subject-type order --subject-id 7 --run-id r").await;
        shell.say("publish Order_paid 2 --tenant-id b --correlation-id c --workflow-run-id w").await;
        shell.say("publish order.paid 3.10 --tenant-id a --subject-type cart --subject-id 7").await;
        let middle = &shell.ask("events --type Order_paid").await[0]["occurred_at"];
        let middle = middle.as_str().unwrap();
        for (options, payloads) in [
            ("--all", json!([1, 2, 3.1])),
            ("--limit 2", json!([2, 3.1])),
            (&format!("--event-id {first}"), json!([1])),
            ("--type order.*", json!([1, 3.1])),
            ("--type order.* --correlation c", json!([])),
            ("--type *paid --tenant a", json!([3.1])),
            ("--tenant a --limit 1", json!([3.1])),
            ("--subject 7 --subject-type order", json!([1])),
            ("--correlation c", json!([2])),
            ("--run r", json!([1])),
            ("--workflow-run-id w", json!([2])),
            ("--since 1h --until 2999-01-01T00:00:00Z", json!([1, 2, 3.1])),
            ("--until 1h", json!([])),
            (&format!("--since {middle} --tenant a"), json!([3.1])),
        ] {
            assert_eq!(each(&shell.ask(&format!("events {options}")).await, "payload"), payloads, "{options}");
        }
        shell.say("publish later 1 --deliver-after 2100-01-01T00:00:00Z").await;
        let (copy, all) = (Shell::new(), shell.say("events --all --json").await);
        copy.write("events", &all);
        copy.say("migrate").await;
        copy.say("publish --file events").await;
        assert!(copy.say("events --all --json").await == all && all.contains("3.10") && all.contains("2100-01-01"));
    }
}

#[tokio::test]
async fn tail_follows_what_matches() {
    for shell in Shell::on_each_store().await {
        let log = shell.folder.path().join("log");
        let mut tail = shell.command(&["tail", "--type", "order.*", "--json"]);
        let _following = Process(tail.stdout(std::fs::File::create(&log).unwrap()).spawn().unwrap());
        let seen = eventually("an event is printed", async || {
            shell.say("publish user.joined 1").await;
            shell.say("publish order.paid 2").await;
            Some(std::fs::read_to_string(&log).unwrap()).filter(|seen| seen.lines().count() > 1)
        })
        .await;
        assert!(seen.lines().all(|line| line.contains("order.paid")), "{seen}");
    }
}
