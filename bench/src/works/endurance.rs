//! What happens over time: with nothing to do, and under a snapshot that keeps vacuum from working.

use crate::backlog::Order;
use crate::binary::{Binary, to_file};
use crate::lab::{Entrant, Lab};
use crate::shop::{INSERT_ORDER, Shop};
use crate::systems::Kind;
use crate::table::Table;
use crate::table::Target::{AtLeast, AtMost};
use crate::worker::Worker;
use anyhow::Result;
use std::{fs, time::Duration};
use tokio::time::sleep;

pub async fn idle(lab: &Lab) -> Result<Table> {
    let mut table = Table::new(&["", "% of a core", "of that, the relay"]);
    let Entrant { url, pool, .. } = lab.enter(Kind::Outpour).await?;
    let binaries = [("PostgreSQL", Binary::on(&url)?), ("SQLite", Binary::on_sqlite()?)];
    for (store, binary) in &binaries {
        binary.configure([to_file("log")])?;
        let (serving, time) = (binary.serve().await?, lab.time(5));
        sleep(Duration::from_secs(3)).await;
        let mut backends: Vec<i32> = sqlx::query_scalar("select pid from pg_stat_activity").fetch_all(&pool).await?;
        backends.retain(|_| *store == "PostgreSQL");
        let used = || [seconds_on_a_core(serving.0.id() as i32), backends.iter().copied().map(seconds_on_a_core).sum()];
        for _ in lab.rounds() {
            let before = used();
            sleep(time).await;
            let after = used();
            let [relay, database] =
                [0, 1].map(|side| (after[side] - before[side]).max(0.0) * 100.0 / time.as_secs_f64());
            table.add(store, [relay + database, relay]);
        }
        table.aim(format!("% of a core on {store}"), table.median(store, 0), AtMost(1.0));
    }
    Ok(table)
}

fn seconds_on_a_core(process: i32) -> f64 {
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let statistics = threads.filter_map(|thread| fs::read_to_string(thread.path().join("schedstat")).ok());
    statistics.filter_map(|line| line.split(' ').next()?.parse::<f64>().ok()).sum::<f64>() / 1e9
}

/// Orders without events, in another database, take short turns in between. They show how the machine itself drifts.
pub async fn held_snapshot(lab: &Lab) -> Result<Table> {
    let (mut table, shop) = (Table::new(&["minute", "events a second", "orders without events"]), Shop::default());
    let (elsewhere, control) = (lab.enter(Kind::ClaimTable).await?.pool, Shop::default());
    let order_alone = move |order: Order| {
        let pool = elsewhere.clone();
        async move { Ok(sqlx::query(INSERT_ORDER).bind(order.id()).execute(&pool).await.map(drop)?) }
    };
    let Entrant { url, pool, system, .. } = lab.enter(Kind::Outpour).await?;
    let mut snapshot = pool.begin_with("begin isolation level repeatable read").await?;
    sqlx::raw_sql("select count(*) from orders").execute(&mut *snapshot).await?;
    let worker = Worker::start(Kind::Outpour, &url, &["live".into()])?;
    for minute in 1..=10 {
        for _ in 0..6 {
            let system = system.clone();
            let rate = shop.rush(lab.time(9), move |order| system.clone().order(order)).await?;
            table.add(minute, [rate, control.rush(lab.time(1), order_alone.clone()).await?]);
        }
    }
    let [_, p99] = worker.finish(shop.orders())?.tallies[0].percentiles();
    table.aim("The last minute / the first", table.median(10, 0) / table.median(1, 0), AtLeast(0.95));
    table.aim("p99 of the time to the handler, in ms", p99, AtMost(1000.0));
    Ok(table)
}
