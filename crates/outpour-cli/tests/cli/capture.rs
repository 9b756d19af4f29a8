//! Tables that publish by themselves, and filters on what they publish.

use crate::shell::*;
use serde_json::{Value, json};

/// The type, tenant, subject and payload of each event that a filter lets through.
async fn drained(shell: &Shell, filter: &str) -> Vec<Value> {
    shell.configure(&format!("[consumers.c]\nsink = 'stdout'\nstart = 'earliest'\nfilter = '{filter}'"));
    let summary = |line| {
        let event: Value = serde_json::from_str(line).unwrap();
        json!([event["event_type"], event["tenant_id"], event["subject_id"], event["payload"]])
    };
    let mut events: Vec<_> = shell.ok(&["drain"]).await.lines().map(summary).collect();
    events.sort_by_key(|event| event[2].to_string());
    events
}

#[tokio::test]
async fn each_changed_row_makes_one_event_with_only_the_chosen_columns() {
    for shell in Shell::on_each_store().await {
        shell
            .sql("create table users (id integer primary key, shop text, name text, age integer, password text)")
            .await;
        shell
            .ok(&["capture", "add", "users", "--columns", "name,age", "--tenant-column", "shop", "--name", "user"])
            .await;
        shell.sql("insert into users values (1, 'acme', 'a\"b', 30, 'hunter2'), (2, null, null, 5, '')").await;
        shell.sql("update users set age = 30, password = 'other'").await;
        shell.sql("begin; delete from users; rollback").await;
        shell.sql("delete from users where id = 1").await;
        let (first, second) =
            (json!({ "id": 1, "name": "a\"b", "age": 30 }), |age| json!({ "id": 2, "name": null, "age": age }));
        let expected = [
            json!(["user.created", "acme", "1", { "new": first }]),
            json!(["user.deleted", "acme", "1", { "old": first }]),
            json!(["user.created", null, "2", { "new": second(5) }]),
            json!(["user.updated", null, "2", { "new": second(30), "old": { "age": 5 } }]),
        ];
        assert_eq!(drained(&shell, "true").await, expected);

        let table = if shell.database.is_some() { "public.users" } else { "users" };
        assert_eq!(shell.json(&["capture", "list"]).await, json!([{ "table": table, "mode": "capture" }]));
        assert_eq!(shell.json(&["capture", "remove", "users"]).await, json!([]));
        shell.sql("delete from users").await;
        assert!(drained(&shell, "true").await.is_empty());
        shell.fails(&["capture", "remove", "users"], 2, "neither captured nor adopted").await;
        shell.fails(&["capture", "add", "users", "--columns", "nmae"], 2, "has no column \"nmae\"").await;
        shell.fails(&["capture", "add", "nobody"], 2, "has no table").await;
    }
}

#[tokio::test]
async fn a_row_that_moves_shows_each_tenant_only_its_own_values() {
    for shell in Shell::on_each_store().await {
        shell.sql("create table notes (id integer primary key, shop text, note text); insert into notes values (1, 'a', 'x')").await;
        shell.say("schemas require event_type").await;
        shell.say("capture add notes --columns note --tenant-column shop").await;
        shell.sql("update notes set shop = 'b', note = 'y'; update notes set shop = 'c'").await;
        let mut events = drained(&shell, "true").await;
        events.sort_by_key(|event| event[1].to_string());
        let of =
            |happened, tenant, side: &str, note| json!([happened, tenant, "1", { side: { "id": 1, "note": note } }]);
        let expected = [
            of("notes.deleted", "a", "old", "x"),
            of("notes.created", "b", "new", "y"),
            of("notes.deleted", "b", "old", "y"),
            of("notes.created", "c", "new", "y"),
        ];
        assert_eq!(events, expected);
    }
}

#[tokio::test]
async fn printed_triggers_serve_a_link_table_through_later_changes_and_odd_values() {
    for shell in Shell::on_each_store().await {
        shell
            .sql(
                "create table links (source text, target integer, note text, extra text, primary key (source, target))",
            )
            .await;
        let sql = shell.ok(&["capture", "add", "links", "--columns", "note", "--print"]).await;
        assert_eq!(shell.json(&["capture", "list"]).await, json!([]));
        shell.sql(&sql).await;
        shell.sql("insert into links values ('a,b', 1, 'x', '')").await;
        assert_eq!(drained(&shell, "true").await[0][2], r#"["a,b",1]"#);

        let huge = if shell.database.is_some() { "repeat('x', 2000000)" } else { "hex(zeroblob(1000000))" };
        shell.sql(&format!("update links set note = {huge}")).await;
        assert_eq!(drained(&shell, "true").await[0][3], json!({ "truncated": true }));
        shell.sql("alter table links add added text; alter table links drop extra; alter table links rename note to remark").await;
        shell
            .sql(&format!(
                "alter table links rename to edges; insert into edges values ('{}\n', 2, 'y', '')",
                "k".repeat(2000)
            ))
            .await;
        assert_eq!(drained(&shell, "true").await[0][0], "links.created");
    }
}

#[tokio::test]
async fn a_filter_selects_by_content_and_what_it_cannot_judge_is_a_dead_letter() {
    for shell in Shell::on_each_store().await {
        for payload in [r#"{"total":101}"#, r#"{"total":100}"#, r#"{"total":100.5}"#, "{}"] {
            shell.ok(&["publish", "order.paid", payload, "--subject-id", "1"]).await;
        }
        let selected = drained(&shell, r#"payload.total > 100 && event_type.startsWith("order.")"#).await;
        assert_eq!(Value::from_iter(selected.iter().map(|event| event[3]["total"].clone())), json!([101, 100.5]));
        assert!(shell.ok(&["dead-letters", "list"]).await.contains("the filter cannot be evaluated"));
        assert_eq!(shell.json(&["status"]).await[0]["backlog"], 0);
        let nested = format!("{}1{}", "(".repeat(1000), ")".repeat(1000));
        for (filter, cause) in
            [("payload.total >", "not CEL"), ("payload.paid || total > 1", "names total"), (&nested, "nested over 16")]
        {
            shell.configure(&format!("[consumers.c]\nsink = 'stdout'\nstart = 'earliest'\nfilter = '{filter}'"));
            shell.fails(&["drain"], 2, cause).await;
        }
    }
}

#[tokio::test]
async fn values_that_json_cannot_hold_fail_no_write_and_reals_keep_their_digits() {
    for shell in Shell::on_each_store().await {
        shell.sql("create table t (id integer primary key, kept json, hidden json, ratio float8, huge float8)").await;
        shell.sql("create table o (id text, aggregatetype text, aggregateid text, payload json)").await;
        shell.say("capture add t --columns kept,ratio,huge").await;
        shell.say("capture adopt o").await;
        let infinity = if shell.database.is_some() { "'inf'" } else { "9e999" };
        shell
            .sql(&format!(
                r#"insert into t values (1, '"\u0000"', '"\ud83d"', 0.30000000000000004, {infinity}); delete from t"#
            ))
            .await;
        shell.sql(r#"insert into o values ('x', 'order', '2', '{"a":"\u0000"}')"#).await;
        let events = drained(&shell, "true").await;
        assert_eq!(
            [&events[0][3]["new"]["ratio"], &events[1][3]["old"]["id"], &events[2][3]],
            [&json!(0.1 + 0.2), &json!(1), &json!({ "a": "\0" })]
        );
        shell.fails(&["schemas", "require", "tenant_id"], 1, "could make writes").await;
    }
}
