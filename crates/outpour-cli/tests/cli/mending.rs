//! Dead letters, replays, and renaming and removing consumers.

use crate::shell::*;
use axum::http::StatusCode;
use outpour_testbed::{Received, Receiver};
use serde_json::{Value, json};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

fn numbers(requests: &[Received]) -> Vec<u64> {
    requests
        .iter()
        .map(|request| serde_json::from_str::<Value>(&request.body).unwrap()["payload"].as_u64().unwrap())
        .collect()
}

#[tokio::test]
async fn dead_letters_are_grouped_and_retried_in_key_order_at_a_rate_without_the_superseded() {
    for shell in Shell::on_each_store().await {
        let is_mended = Arc::new(AtomicBool::new(false));
        let mended = is_mended.clone();
        let receiver = Receiver::start(move |request: Received| {
            std::future::ready(match numbers(&[request])[0] {
                number @ (0 | 1 | 3 | 5) if !mended.load(SeqCst) => {
                    (StatusCode::CONFLICT, format!("order {number} is locked"))
                }
                6 => (StatusCode::FORBIDDEN, "no".into()),
                _ => (StatusCode::OK, String::new()),
            })
        })
        .await;
        shell.configure(&webhook("c", &receiver.url, "max_attempts = 1"));
        shell.publish_numbers(0..7, 2).await;
        shell.say("drain").await;
        let groups = shell.ask("dead-letters groups").await;
        let locked = "HTTP 409 Conflict: order # is locked";
        assert_eq!(
            [each(&groups, "letters"), each(&groups, "error")],
            [json!([4, 1]), json!([locked, "HTTP 403 Forbidden: no"])]
        );

        let retry =
            async |more: &[&str]| shell.json(&[&["dead-letters", "retry", "--error", locked], more].concat()).await;
        assert_eq!(retry(&["--dry-run"]).await, json!({ "retried": 0, "selected": 4, "superseded": 1 }));
        is_mended.store(true, SeqCst);
        assert_eq!(retry(&["--skip-superseded", "--rate", "1/h"]).await["retried"], 3);
        shell.say("drain").await;
        assert_eq!(numbers(&receiver.received()[7..]), [1], "the others are not due yet");
        shell.sql("update outbox.event_waiting set due_at = '2000-01-01T00:00:00.000Z'").await;
        shell.say("drain").await;
        assert_eq!(numbers(&receiver.received()[7..]), [1, 3, 5]);
        assert_eq!(each(&shell.ask("dead-letters list").await, "position"), json!([1, 7]));
    }
}

#[tokio::test]
async fn a_replay_keeps_the_dead_letters_that_a_new_filter_would_pass_over() {
    for shell in Shell::on_each_store().await {
        let receiver = Receiver::start(async |_| StatusCode::CONFLICT).await;
        shell.configure(&webhook("c", &receiver.url, "max_attempts = 1"));
        shell.publish_numbers(0..2, 2).await;
        shell.say("drain").await;
        shell.configure(&webhook("c", &receiver.url, "filter = 'payload == 1'"));
        shell.say("drain").await;
        shell.say("replay c --from earliest").await;
        assert_eq!(each(&shell.ask("dead-letters list").await, "position"), json!([1]));
    }
}

#[tokio::test]
async fn a_replay_is_previewed_survives_a_kill_and_is_cancelled_without_losing_what_was_owed() {
    for shell in Shell::on_each_store().await {
        let receiver = Receiver::start(async |_| ()).await;
        shell.publish_numbers(0..200, 1).await;
        let between =
            shell.ask(&format!("explain {}", shell.say("publish other 0").await)).await["recorded_at"].clone();
        let late =
            |more: &str| format!("lease = '1s'\n{}", webhook("c", &receiver.url, more).replace("earliest", "now"));
        shell.configure(&late("events = 'a'\nrate_limit = '20/s'"));
        shell.say("drain").await;
        shell.publish_numbers(200..203, 1).await;
        assert_eq!(
            shell.ask(&format!("replay c --from earliest --to {} --dry-run", between.as_str().unwrap())).await["events"],
            200
        );
        assert_eq!(shell.ask("status").await[0]["backlog"], 3);

        shell.say("replay c --from earliest").await;
        for seen in [3, 10] {
            let _killed = shell.serve().await;
            receiver.wait_for(receiver.received().len() + seen).await;
        }
        let progress = shell.ask("replay c --progress").await;
        assert!(progress["events"] == 203 && (4..203).contains(&progress["remaining"].as_u64().unwrap()), "{progress}");
        shell.say("replay c --cancel").await;
        let before = receiver.received().len();
        shell.configure(&late("events = 'a'"));
        shell.say("drain").await;
        assert_eq!(numbers(&receiver.received()[before..]), [200, 201, 202]);
        assert_eq!(shell.sql("select count(*) from outbox.event_delivery_status where position = 199").await, "0");

        let _serving = shell.serve().await;
        assert_eq!(shell.ask("replay c --from 1h --wait").await["is_finished"], true);
        assert_eq!(numbers(&receiver.received()[before + 3..]), Vec::from_iter(0..203));
    }
}

#[tokio::test]
async fn a_consumer_is_renamed_with_all_that_it_has_and_removed_only_when_owed_nothing() {
    for shell in Shell::on_each_store().await {
        let receiver = Receiver::start(
            async |request| if numbers(&[request]) == [0] { StatusCode::CONFLICT } else { StatusCode::OK },
        )
        .await;
        shell.configure(&webhook("old", &receiver.url, "max_attempts = 1"));
        shell.publish_numbers(0..2, 1).await;
        shell.sql("insert into outbox.event_consumer_checkpoint (consumer, event_id) select 'old', event_id from outbox.event_outbox").await;
        let serving = shell.serve().await;
        receiver.wait_for(2).await;
        shell.fails(&["consumers", "rename", "old", "new"], 2, "the old name is still here").await;
        shell.configure(&webhook("new", &receiver.url, ""));
        shell.fails(&["consumers", "rename", "old", "new"], 1, "stop its relays").await;
        serving.terminate().await;
        shell.publish_numbers(2..3, 1).await;
        shell.say("consumers rename old new").await;
        shell.fails(&["consumers", "remove", "new"], 1, "a backlog of 1 and 1 dead letters").await;

        shell.say("drain").await;
        assert_eq!(numbers(&receiver.received()), [0, 1, 2]);
        assert_eq!(shell.sql("select distinct consumer from outbox.event_consumer_checkpoint").await, "new");
        assert_eq!(each(&shell.ask("dead-letters list").await, "consumer"), json!(["new"]));
        shell.say("consumers remove new --force").await;
        assert_eq!([shell.ask("status").await, shell.ask("dead-letters list").await], [json!([]), json!([])]);
    }
}

#[tokio::test]
async fn a_very_large_backlog_is_estimated_unless_it_has_to_be_exact() {
    let shell = Shell::new();
    shell.configure("[consumers.c]\nsink = 'stdout'\nstart = 'earliest'\nevents = 'rare'");
    shell.say("migrate").await;
    shell.say("drain").await;
    shell.publish_numbers(0..100_001, 1).await;
    shell.say("publish rare 1").await;
    assert_eq!(shell.ask("status").await[0]["backlog_is_estimate"], true);
    assert_eq!(shell.ask("status --exact").await[0]["backlog"], 1);
    shell.fails(&["consumers", "remove", "c"], 1, "a backlog of 1").await;
}

#[tokio::test]
async fn a_replay_takes_in_waiting_events_and_dead_letters_in_their_order() {
    for shell in Shell::on_each_store().await {
        let picky = Receiver::start(
            async |request| if numbers(&[request]) == [0] { StatusCode::OK } else { StatusCode::CONFLICT },
        )
        .await;
        let mended = Receiver::start(async |_| ()).await;
        shell.configure(&webhook("c", &picky.url, "max_attempts = 1\non_dead_letter = 'hold'"));
        shell.publish_numbers(0..3, 1).await;
        shell.say("drain").await;
        shell.configure(&webhook("c", &mended.url, ""));
        shell.say("replay c --from earliest").await;
        shell.say("drain").await;
        assert_eq!((numbers(&mended.received()), shell.ask("dead-letters list").await), (vec![0, 1, 2], json!([])));
    }
}

#[tokio::test]
async fn only_a_delivery_supersedes_and_not_what_was_filtered_out_or_discarded() {
    for shell in Shell::on_each_store().await {
        let receiver = Receiver::start(
            async |request| if numbers(&[request]) == [2] { StatusCode::OK } else { StatusCode::CONFLICT },
        )
        .await;
        shell.configure(&webhook("c", &receiver.url, "max_attempts = 1\nfilter = 'payload < 4'"));
        shell.publish_numbers(0..8, 2).await;
        shell.say("drain").await;
        let last = &shell.ask("dead-letters list").await[2]["event_id"];
        shell.say(&format!("dead-letters discard {}", last.as_str().unwrap())).await;
        assert_eq!(
            shell.ask("dead-letters retry --all --dry-run").await,
            json!({ "retried": 0, "selected": 2, "superseded": 1 })
        );
    }
}
