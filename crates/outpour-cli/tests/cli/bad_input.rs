//! Bad input gets an error that names its cause, stores nothing and shows no secret.

use crate::shell::*;
use outpour_testbed::free_port;

#[tokio::test]
async fn a_bad_setting_names_its_line() {
    let shell = Shell::new();
    let webhook =
        format!("[consumers.c]\nsink = 'webhook'\nstart = 'now'\nurl = 'http://127.0.0.1:1'\nsecret = '{SECRET}'\n");
    for (config, cause) in [
        ("\ndatabse = 'x'".into(), "line 2: unknown key `databse`"),
        ("lease = 'soon'".into(), "line 1: lease: expected a duration"),
        ("listen = 'here'".into(), "line 1: listen"),
        ("database = 'mysql://u:hunter2@h/d'".into(), "postgres://"),
        ("[consumers.c]\nsink = 'stdout'".into(), "start is missing: \"earliest\" delivers"),
        ("[consumers.c]\nsink = 'pigeon'".into(), "line 2: unknown variant `pigeon`"),
        ("[consumers.'a b']\nsink = 'stdout'\nstart = 'now'".into(), "its name must be"),
        ("[consumers.c]\nsink = 'file'\nstart = 'now'".into(), "path is missing"),
        (format!("{webhook}evnts = []"), "line 6: unknown key `evnts`; did you mean `events`?"),
        (format!("{webhook}lease = '5s'"), "line 6: the key `lease` belongs above the first table"),
        (format!("{webhook}timeout = 15"), "with any unit"),
        (webhook.replace(SECRET, "$SECRET"), "write a variable as ${NAME}"),
        (format!("{webhook}events = []"), "line 6: events"),
        (format!("{webhook}path = 'x'"), "path is not a setting of this sink"),
        (format!("{webhook}concurrency = 0"), "concurrency must be"),
        (format!("{webhook}headers = 'hunter2'"), "line 6: invalid type"),
        (format!("{webhook}headers.X = \"hunter2\\nY: z\""), "control character"),
        (format!("{webhook}headers.Webhook-Id = 'x'"), "set by Outpour"),
        (webhook.replace(SECRET, "hunter2"), "line 5: secret"),
        (webhook.replace(&format!("{SECRET}'"), "hunter2"), "line 5"),
        (webhook.replace(SECRET, "${NOT_SET_ANYWHERE}"), "NOT_SET_ANYWHERE is not set"),
        (webhook.replace("http://", "http://u:hunter2@"), "line 4: url"),
        (webhook.replace("'now'", "'01/02/2027'"), "line 3: start"),
    ] {
        shell.write("outpour.toml", config);
        assert!(!shell.fails(&["serve"], 2, cause).await.contains("hunter2"));
    }
    shell.fails(&["status", "--config", "missing.toml"], 2, "cannot read missing.toml").await;
    assert!(!shell.folder.path().join("outpour.db").exists());
}

#[tokio::test]
async fn an_unreachable_database_is_named_without_its_password() {
    let (shell, port) = (Shell::new(), free_port());
    let url = format!("postgres://app:hunter2@127.0.0.1:{port}/shop");
    let error = shell
        .fails(&["status", "--database", &url], 1, &format!("cannot connect to PostgreSQL at 127.0.0.1:{port}"))
        .await;
    assert!(error.contains("refused") && !error.contains("hunter2"), "{error}");
    shell.write("outpour.db", "This is no database, though it is long enough to be taken for one. ".repeat(9));
    shell.fails(&["status"], 1, "not a database").await;
}

#[tokio::test]
async fn a_refused_publish_stores_nothing() {
    for shell in Shell::on_each_store().await {
        shell.configure("[consumers.out]\nsink = 'stdout'\nstart = 'earliest'");
        shell.fails(&["publish", "a", "{oops"], 1, "not valid JSON").await;
        shell.fails(&["publish", "", "1"], 1, "event_type is empty").await;
        shell
            .fails(&["publish", "a", "1", "--subject-id", "\u{1b}[2J"], 1, "subject_id contains the control character")
            .await;
        shell.fails(&["publish", "a"], 2, "JSON").await;
        let good = "{\"event_type\":\"a\",\"payload\":1}\n".repeat(2500);
        let large = format!("{{\"event_type\":\"a\",\"payload\":\"{}\"}}", "x".repeat(1 << 20));
        for (last, cause) in
            [(&b"{\"event_type\":"[..], "JSON"), (large.as_bytes(), "too large"), (b"\"\xff\"", "UTF-8")]
        {
            shell.write("events", [good.as_bytes(), last].concat());
            assert!(shell.fails(&["publish", "--file", "events"], 1, cause).await.contains("events: line 2501"));
        }
        for (end, line) in [("", 3), (",", 3), (",\n]", 4), ("]\n]", 4), (",{\n\noops}]", 5)] {
            shell.write("events", format!("[\n{{\"event_type\":\"a\",\n\"payload\":1}}{end}"));
            shell.fails(&["publish", "--file", "events"], 1, &format!("line {line}: not valid JSON")).await;
        }
        shell.write("events", "[\n{\"event_type\":\"a\",\"payload\":1},\n{\"payload\":1}]");
        shell.fails(&["publish", "--file", "events"], 1, "line 3: event_type is missing").await;
        assert_eq!(shell.ok(&["drain"]).await, "");
    }
}
