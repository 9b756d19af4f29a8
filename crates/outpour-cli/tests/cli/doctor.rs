//! `outpour doctor` finds each problem, and its remedy mends it.

use crate::shell::*;
use outpour_testbed::PostgresServer;
use serde_json::Value;
use sqlx::Connection;

/// The checks that fail, and the remedy of the first.
async fn examine(shell: &Shell) -> (Vec<String>, String) {
    let ran = shell.run(&["doctor", "--json", "--max-age", "50ms"]).await;
    let findings: Vec<Value> = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{ran:?}"));
    assert_eq!(ran.code, i32::from(!findings.is_empty()));
    let text = |finding: &Value, key: &str| finding[key].as_str().unwrap().to_owned();
    let remedy = findings.first().map(|first| text(first, "remedy")).unwrap_or_default();
    (findings.iter().map(|finding| text(finding, "check")).filter(|check| check != "durability").collect(), remedy)
}

#[tokio::test]
async fn it_finds_an_orphan_a_reset_sequence_and_an_overgrown_ledger() {
    for shell in Shell::on_each_store().await {
        shell.configure("retention = '1h'\n[consumers.c]\nsink = 'stdout'\nstart = 'earliest'");
        shell.ok(&["publish", "a", "1"]).await;
        shell.ok(&["drain"]).await;
        assert_eq!(examine(&shell).await.0, [""; 0]);
        let reset = ["update sqlite_sequence set seq = 0", "alter sequence outpour.event_outbox_position_seq restart"];
        shell.sql(reset[usize::from(shell.database.is_some())]).await;
        assert_eq!(examine(&shell).await.0, ["sequence-behind"]);
        shell.ok(&["drain"]).await;
        shell.ok(&["publish", "a", "2"]).await;
        tokio::time::sleep(std::time::Duration::from_millis(60)).await;
        assert_eq!(examine(&shell).await.0, ["orphaned-consumer"]);
        shell.ok(&["drain"]).await;
        let past_trigger =
            shell.database.as_ref().map_or("", |_| "alter table outbox.event_outbox disable trigger admit_event;");
        shell.sql(&format!("{past_trigger} update outbox.event_outbox set recorded_at = '2020-01-01T00:00:00Z'")).await;
        assert_eq!(examine(&shell).await.0.last().unwrap(), "growing-ledger");
    }
}

#[tokio::test]
async fn it_finds_what_is_wrong_with_a_postgres_server() {
    let server = PostgresServer::start(&[]);
    let url = server.database().await;
    let at = |url: String| Shell { database: Some(url), ..Shell::new() };
    let shell = at(url.clone());
    shell.ok(&["migrate"]).await;
    assert_eq!(shell.ok(&["doctor"]).await, "No problems found.\n");

    for (harm, check) in [
        ("alter sequence outpour.event_outbox_position_seq cache 20", "sequence-cache"),
        ("alter table outpour.event_outbox enable row level security, force row level security", "row-level-security"),
        ("alter table outpour.event_outbox disable trigger admit_event", "trigger"),
        (
            "begin; select outpour.publish('a', '1'), pg_sleep(0.1); prepare transaction 'it''s'; select pg_sleep(0.1)",
            "open-publisher",
        ),
    ] {
        shell.sql(harm).await;
        let (checks, remedy) = examine(&shell).await;
        assert_eq!(checks, [check]);
        shell.sql(remedy.split(", ").next().unwrap()).await;
    }

    let mut open = sqlx::PgConnection::connect(&url).await.unwrap();
    sqlx::raw_sql("begin; select outpour.publish('a', '1'), pg_sleep(0.1)").execute(&mut open).await.unwrap();
    assert_eq!(examine(&shell).await.0, ["open-publisher"]);

    let database = shell.sql("select current_database()").await;
    at(server.url("postgres", &database)).sql("create role relay login").await;
    let limited = at(server.url("relay", &database));
    let refusal = limited.fails(&["status"], 1, "permission denied for schema outpour\n").await;
    assert!(refusal.contains("outpour doctor"), "{refusal}");
    let (checks, remedy) = examine(&limited).await;
    assert_eq!(checks, ["grants"]);
    shell.sql(&remedy).await;
    assert_eq!(examine(&limited).await.0, ["open-publisher"], "though it cannot see since when");
    sqlx::raw_sql("commit").execute(&mut open).await.unwrap();
    limited.configure("[consumers.c]\nsink = 'stdout'\nstart = 'earliest'");
    assert_eq!(limited.ok(&["drain"]).await.lines().count(), 2);

    let standby = server.standby(server.port);
    assert_eq!(examine(&at(standby.url(&database, &database))).await.0, ["standby"]);
}
