//! Old events go, and no consumer loses one.

use crate::fixture::*;
use outpour::{DeadLetterFilter, Envelope, Failure, Start};
use std::time::Duration;
use tokio::time::sleep;

on_every_store!(
    fault_28_everything_that_is_owed_outlives_the_ledger,
    fault_29_clean_up_gives_way_to_a_backup,
    a_letter_stays_superseded_once_the_later_event_has_gone,
    a_delayed_event_of_a_paused_consumer_keeps_its_time,
    receipts_go_with_the_events_and_guards_much_later,
    publishing_and_order_go_on_through_many_rotations,
);

const SECOND: Duration = Duration::from_secs(1);

async fn fault_28_everything_that_is_owed_outlives_the_ledger<DB: TestStore>(test: Fixture<DB>) {
    let (paused, failing, admin) = (Seen::default(), Seen::default(), test.outbox.admin());
    test.outbox.relay().consumer(paused.consumer("paused").shards(2).events(["test"])).drain().await.unwrap();
    admin.pause("paused").await.unwrap();
    let handle = async |event: Envelope| match number(&event) {
        0 => Err(Failure::retry("later")),
        2 => Err(Failure::reject("never")),
        _ => Ok(()),
    };
    let consumer = failing.consumer_with("c", Start::Earliest, handle).backoff([3600 * SECOND]);
    let relay = test.outbox.relay().retention(SECOND).consumer(consumer).start().await.unwrap();
    test.publish([event("a", 0), event("a", 1), event("b", 2), outpour::NewEvent::new("other", 9)]).await;
    let mut open = test.outbox.begin().await.unwrap();
    test.outbox.publish(&mut open, event("c", 3)).await.unwrap();
    sleep(3 * SECOND).await;
    open.commit().await.unwrap();
    test.count_reaches("outbox.event_outbox", 0).await;
    relay.stop().await;
    assert_eq!(failing.sorted(), [0, 2, 3, 9]);
    assert_eq!(test.status_when("paused", |_| true).await.dead_letters, 4);

    admin.resume("paused").await.unwrap();
    assert_eq!(admin.retry_dead_letters(&DeadLetterFilter::default(), &Default::default()).await.unwrap().changed, 5);
    let mended = Seen::default();
    let relay = test.outbox.relay().consumer(paused.consumer("paused").events(["test"])).consumer(mended.consumer("c"));
    outpour::testing::run_until_idle(relay).await.unwrap();
    assert_eq!((paused.sorted(), mended.sorted()), (vec![0, 1, 2, 3], vec![0, 1, 2]));
    assert!(paused.is_in_key_order() && mended.is_in_key_order());
}

async fn a_letter_stays_superseded_once_the_later_event_has_gone<DB: TestStore>(test: Fixture<DB>) {
    let handle = async |event: Envelope| if number(&event) == 1 { Ok(()) } else { Err(Failure::reject("no")) };
    let _relay = test.outbox.relay().retention(SECOND).handle("c", Start::Earliest, handle).start().await.unwrap();
    test.publish([event("a", 0), event("a", 1), event("a", 2), event("b", 3)]).await;
    test.count_reaches("outbox.event_outbox", 0).await;
    let dry_run = outpour::Retry { dry_run: true, ..Default::default() };
    let counted = test.outbox.admin().retry_dead_letters(&DeadLetterFilter::default(), &dry_run).await.unwrap();
    assert_eq!((counted.selected, counted.superseded), (3, Some(1)));
}

async fn fault_29_clean_up_gives_way_to_a_backup<DB: TestStore>(test: Fixture<DB>) {
    let seen = Seen::default();
    let _relay = test.outbox.relay().retention(2 * SECOND).consumer(seen.consumer("c")).start().await.unwrap();
    test.publish([event("a", 0)]).await;
    sleep(SECOND * 3 / 2).await;
    let mut backup = test.outbox.pool().acquire().await.unwrap();
    let (begin, impatient) = match DB::CONCURRENT_WRITERS {
        true => (
            "begin isolation level repeatable read; lock outpour.event_outbox in access share mode",
            "set local lock_timeout = '1ms';",
        ),
        false => ("begin", ""),
    };
    DB::execute(&mut backup, begin.into()).await.unwrap();
    let backed_up = DB::texts(&mut backup, "select event_type from outbox.event_outbox".into()).await;
    for number in 1..=100 {
        let publish = format!("insert into outbox.event_outbox (event_type, payload) values ('test', '{number}')");
        test.execute(format!("{impatient} {publish}")).await.unwrap();
        sleep(SECOND / 25).await;
    }
    assert_eq!(DB::texts(&mut backup, "select event_type from outbox.event_outbox".into()).await, backed_up);
    DB::execute(&mut backup, "commit".into()).await.unwrap();
    test.count_reaches("outbox.event_outbox", 0).await;
    assert!(seen.sorted().into_iter().eq(0..=100));
}

async fn receipts_go_with_the_events_and_guards_much_later<DB: TestStore>(test: Fixture<DB>) {
    let keyed = || [event("a", 0).idempotency_key("k").id(outpour::Uuid::max())];
    let relay = test.outbox.relay().retention(SECOND);
    let report = async |_: Envelope, _| Ok(outpour::Report::new().cost(1.0));
    let _relay = relay.handle_in_transaction("c", Start::Earliest, report).start().await.unwrap();
    test.publish(keyed()).await;
    test.count_reaches("outbox.event_consumer_checkpoint", 1).await;
    test.count_reaches("outbox.event_outbox", 0).await;
    test.count_reaches("outbox.event_receipts", 0).await;
    test.publish(keyed()).await;
    assert_eq!((test.count("outbox.event_outbox").await, test.count("outbox.event_consumer_checkpoint").await), (0, 1));
    for (table, time) in [("event_consumer_checkpoint", "processed_at"), ("event_idempotency_key", "recorded_at")] {
        test.execute(format!("update outbox.{table} set {time} = '2020-01-01T00:00:00Z'")).await.unwrap();
        test.count_reaches(&format!("outbox.{table}"), 0).await;
    }
}

async fn publishing_and_order_go_on_through_many_rotations<DB: TestStore>(test: Fixture<DB>) {
    let seen = Seen::default();
    let start = async || test.outbox.relay().retention(SECOND).consumer(seen.consumer("c").shards(2)).start().await;
    let _relays = [start().await.unwrap(), start().await.unwrap()];
    for round in 0..300 {
        test.publish((round * 5..round * 5 + 5).map(|number| event(number % 7, number))).await;
        sleep(SECOND / 50).await;
    }
    test.count_reaches("outbox.event_outbox", 0).await;
    assert!(seen.sorted().into_iter().eq(0..1500) && seen.is_in_key_order());
    if DB::CONCURRENT_WRITERS {
        assert!(seen.events().iter().any(|event| event.position() > 3_000_000_000_000));
        test.count_reaches("pg_tables where tablename ~ '^event_outbox_[0-9]'", 2).await;
    }
}

async fn a_delayed_event_of_a_paused_consumer_keeps_its_time<DB: TestStore>(test: Fixture<DB>) {
    test.outbox.relay().consumer(Seen::default().consumer("paused")).drain().await.unwrap();
    test.outbox.admin().pause("paused").await.unwrap();
    test.publish([event("a", 0).deliver_after(chrono::Utc::now() + 3600 * SECOND)]).await;
    let _relay = test.outbox.relay().retention(SECOND).start().await.unwrap();
    test.count_reaches("outbox.event_outbox", 0).await;
    assert_eq!(test.count("outbox.event_waiting where envelope is not null and due_at is not null").await, 1);
    assert!(test.dead_letters().await.is_empty());
}
