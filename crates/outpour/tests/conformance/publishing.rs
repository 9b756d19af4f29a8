//! What goes into the ledger, by every way of publishing.

use crate::fixture::*;
use outpour::{Error, Field, NewEvent, Outbox, Uuid, parse_time};
use std::assert_matches;

on_every_store!(
    a_rollback_leaves_no_event_and_a_commit_has_all_of_its_own,
    the_whole_envelope_arrives,
    a_plain_insert_is_a_publish,
    bad_input_from_rust_names_its_cause_and_stores_nothing,
    bad_input_from_sql_names_its_cause_and_stores_nothing,
    the_limits_are_the_same_from_rust_and_sql,
    a_repeat_stores_nothing_and_returns_the_first_id,
    a_large_batch_keeps_its_order_and_its_ids,
    fault_31_migrations_run_once_and_a_newer_schema_is_refused,
);

async fn a_rollback_leaves_no_event_and_a_commit_has_all_of_its_own<DB: TestStore>(test: Fixture<DB>) {
    let outbox = &test.outbox;
    let mut tx = outbox.begin().await.unwrap();
    outbox.publish(&mut tx, event("a", 0)).await.unwrap();
    tx.rollback().await.unwrap();

    let mut tx = outbox.begin().await.unwrap();
    outbox.publish(&mut tx, event("a", 1)).await.unwrap();
    for (number, keep) in [(2, false), (3, true)] {
        let mut savepoint = tx.begin().await.unwrap();
        outbox.publish(&mut savepoint, event("a", number)).await.unwrap();
        if keep { savepoint.commit().await.unwrap() } else { savepoint.rollback().await.unwrap() }
    }
    tx.commit().await.unwrap();

    let mut own = outbox.pool().begin().await.unwrap();
    outbox.publish(&mut own, event("a", 4)).await.unwrap();
    own.commit().await.unwrap();
    assert_eq!(test.ledger().await.iter().map(number).collect::<Vec<_>>(), [1, 3, 4]);
}

async fn the_whole_envelope_arrives<DB: TestStore>(test: Fixture<DB>) {
    let time = parse_time("2027-01-31T09:30:00.123456Z").unwrap();
    let event =
        Field::ALL.into_iter().fold(event("", 1), |event, field| event.with(field, format!("{} é'\"\\", field.name())));
    let event = event.version(3).occurred_at(time);
    let mut ids = test.publish([event.clone()]).await;
    ids.extend(test.publish([event.clone(), event.clone()]).await);
    ids.extend(test.publish([event.clone().idempotency_key("k"), event.clone().id(Uuid::max())]).await);

    let arrived = test.ledger().await;
    assert_eq!(arrived.iter().map(|event| event.event_id()).collect::<Vec<_>>(), ids);
    assert!(ids[..4].iter().all(|id| id.get_version_num() == 7), "{ids:?}");
    for arrived in arrived {
        assert_eq!(Field::ALL.map(|field| arrived.field(field)), Field::ALL.map(|field| event.field(field)));
        assert_eq!((arrived.event_version(), arrived.occurred_at(), arrived.payload()), (3, time, "1"));
    }
}

async fn a_plain_insert_is_a_publish<DB: TestStore>(test: Fixture<DB>) {
    test.execute(
        r#"insert into outbox.event_outbox (event_type, subject_id, payload) values ('order.placed', '7', '{"total": 12}');
        insert into outbox.event_outbox (event_type, payload, event_id, event_version, occurred_at)
        values ('b', 'null', null, null, null), ('c', '1', null, 2, '2027-01-31 10:30:00+01:00')"#,
    )
    .await
    .unwrap();
    let [first, second, third] = test.ledger().await.try_into().unwrap();
    assert_eq!(
        (first.event_type(), first.subject_id(), first.payload()),
        ("order.placed", Some("7"), r#"{"total": 12}"#)
    );
    for event in [first, second] {
        let (seconds, _) = event.event_id().get_timestamp().unwrap().to_unix();
        assert!(event.occurred_at().timestamp().abs_diff(seconds as i64) <= 1, "{event:?}");
        assert_eq!((event.event_id().get_version_num(), event.event_version()), (7, 1));
    }
    assert_eq!(third.occurred_at(), parse_time("2027-01-31T09:30:00Z").unwrap());
}

fn nested(depth: usize) -> String {
    "[".repeat(depth) + &"]".repeat(depth)
}

fn of_size(bytes: usize) -> String {
    format!("\"{}\"", "x".repeat(bytes - 2))
}

/// A type, a tenant, a payload, and what the error must say.
fn bad_input() -> Vec<(&'static str, String, String, &'static str)> {
    vec![
        ("a", "t".into(), "{oops".into(), "json"),
        ("a", "t".into(), "".into(), "json"),
        ("a", "t".into(), of_size((1 << 20) + 1), "too large"),
        ("a", "t".into(), nested(101), "nested too deeply"),
        ("a", "t".into(), nested(1000), "nested too deeply"),
        ("", "t".into(), "1".into(), "event_type is empty"),
        ("  ", "t".into(), "1".into(), "event_type is empty"),
        ("a\n", "t".into(), "1".into(), "control character"),
        ("a", "\u{1b}[2J".into(), "1".into(), "tenant_id"),
        ("a", "\u{9b}".into(), "1".into(), "control character"),
        ("a", "é".repeat(513), "1".into(), "1024"),
    ]
}

async fn bad_input_from_rust_names_its_cause_and_stores_nothing<DB: TestStore>(test: Fixture<DB>) {
    let mut tx = test.outbox.begin().await.unwrap();
    for (event_type, tenant, payload, cause) in bad_input() {
        let bad = NewEvent::raw(event_type, payload).tenant_id(tenant);
        let error = test.outbox.publish(&mut tx, bad.clone()).await.unwrap_err().to_string();
        assert!(error.to_lowercase().contains(cause), "{cause}: {error}");
        let error = test.outbox.publish_all(&mut tx, [event("a", 1), bad]).await.unwrap_err();
        assert_matches!(error, Error::InvalidInBatch { index: 1, .. });
    }
    test.outbox.publish(&mut tx, event("a", 2)).await.unwrap();
    tx.commit().await.unwrap();
    assert_eq!(test.count("outbox.event_outbox").await, 1);
}

async fn bad_input_from_sql_names_its_cause_and_stores_nothing<DB: TestStore>(test: Fixture<DB>) {
    let insert = "insert into outbox.event_outbox (event_type, tenant_id, payload) values ('good', 't', '1'),";
    let rows = bad_input().into_iter().map(|(a, b, c, cause)| (format!("{insert} ('{a}', '{b}', '{c}')"), cause));
    let with = |column, value| {
        format!("insert into outbox.event_outbox (event_type, payload, {column}) values ('a', '1', {value})")
    };
    let others = [
        (format!("{insert} ('a', 't', null)"), "payload is missing"),
        (format!("{insert} (null, 't', '1')"), "event_type is empty"),
        (with("position", "1"), "position"),
        (with("event_version", "0"), "event_version"),
        (with("event_id", "'7'"), "uuid"),
        (with("occurred_at", "'soon'"), "time"),
        (with("idempotency_key", "''"), "idempotency_key"),
    ];
    for (sql, cause) in rows.chain(others) {
        let error = test.execute(sql).await.expect_err(cause).to_string();
        assert!(error.to_lowercase().contains(cause), "{cause}: {error}");
    }
    assert_eq!(test.count("outbox.event_outbox").await, 0);
}

async fn the_limits_are_the_same_from_rust_and_sql<DB: TestStore>(test: Fixture<DB>) {
    let brackets_in_text = format!(r#"[{}"\\","\"{}"]"#, "{},".repeat(300), "[".repeat(300));
    let payloads = [nested(100), of_size(1 << 20), brackets_in_text];
    test.publish(payloads.clone().map(|payload| NewEvent::raw("a", payload).tenant_id("é".repeat(512)).run_id("r")))
        .await;
    assert_eq!(test.ledger().await.iter().map(|event| event.payload()).collect::<Vec<_>>(), payloads);

    test.execute("update outbox.event_outbox_settings set max_payload_bytes = 3000000").await.unwrap();
    let reopened = Outbox::open(test.outbox.pool().clone()).await.unwrap();
    let mut connection = reopened.pool().acquire().await.unwrap();
    reopened.publish(&mut connection, NewEvent::raw("a", of_size(3_000_000))).await.unwrap();
    assert_eq!(test.ledger().await[3].payload().len(), 3_000_000);
}

async fn a_repeat_stores_nothing_and_returns_the_first_id<DB: TestStore>(test: Fixture<DB>) {
    let keyed = |number, tenant| event("a", number).tenant_id(tenant).idempotency_key("k");
    let first = test.publish([keyed(0, "acme"), event("a", 1), keyed(2, "acme"), keyed(3, "other")]).await;
    assert_eq!(first[0], first[2]);
    assert_eq!(test.publish([keyed(4, "acme")]).await, first[..1]);
    assert_eq!(test.publish([event("a", 5).id(first[1])]).await, first[1..2]);
    assert_eq!(test.publish([6, 7].map(|number| event("a", number).id(Uuid::max()))).await, [Uuid::max(); 2]);
    let insert = "insert into outbox.event_outbox (event_type, payload, tenant_id, idempotency_key, event_id) values";
    let shouted = first[1].to_string().to_uppercase();
    test.execute(format!("{insert} ('a', '8', 'acme', 'k', null), ('a', '9', null, null, '{shouted}')")).await.unwrap();
    test.publish([keyed(10, "third").id(first[1])]).await;
    test.publish([keyed(11, "third")]).await;
    assert_eq!(test.ledger().await.iter().map(number).collect::<Vec<_>>(), [0, 1, 3, 6, 11]);
}

async fn a_large_batch_keeps_its_order_and_its_ids<DB: TestStore>(test: Fixture<DB>) {
    let ids = test.publish((0..4500).map(|number| event("a", number))).await;
    let arrived: Vec<_> = test.ledger().await.iter().map(|event| (number(event), event.event_id())).collect();
    assert_eq!(arrived, ids.into_iter().enumerate().collect::<Vec<_>>());
}

async fn fault_31_migrations_run_once_and_a_newer_schema_is_refused<DB: TestStore>(test: Fixture<DB>) {
    let folder = tempfile::tempdir().unwrap();
    let url = DB::create(folder.path()).await;
    let missing = Outbox::open(DB::connect(&url).await).await.err().unwrap();
    assert!(missing.to_string().contains("outpour migrate"), "{missing}");
    let migrations = (0..10).map(|_| async { Outbox::migrate(DB::connect(&url).await).await });
    futures_util::future::try_join_all(migrations).await.unwrap();

    test.execute("update outbox.event_outbox_settings set schema_version = 99").await.unwrap();
    let newer = Outbox::migrate(test.outbox.pool().clone()).await.err().unwrap();
    assert_matches!(newer, Error::SchemaTooNew { found: 99, .. });
    assert_eq!(test.count("outbox.event_outbox_settings where schema_version = 99").await, 1);
}
