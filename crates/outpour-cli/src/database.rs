//! Connects to the database that a URL names.

use crate::misuse;
use anyhow::{Context, Result, bail};
use sqlx::pool::PoolOptions;
use sqlx::postgres::PgConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, Connection, Pool, Postgres, Sqlite};
use std::time::Duration;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub enum Database {
    Postgres(Box<PgConnectOptions>),
    Sqlite(Box<SqliteConnectOptions>),
}

impl Database {
    /// The URL is never quoted in an error, because it can hold a password.
    pub fn parse(url: &str) -> Result<Database> {
        let bad_url = |error: sqlx::Error| {
            let cause = anyhow::Error::from(error);
            misuse(format_args!("the database URL is not valid: {}", cause.root_cause()))
        };
        match url.split_once(':').map(|(scheme, _)| scheme) {
            Some("postgres" | "postgresql") => Ok(Database::Postgres(Box::new(url.parse().map_err(bad_url)?))),
            Some("sqlite") => Ok(Database::Sqlite(Box::new(url.parse().map_err(bad_url)?))),
            _ => Err(misuse("the database URL must look like postgres://user@host/name or sqlite://file.db")),
        }
    }
}

pub async fn postgres(mut options: PgConnectOptions) -> Result<Pool<Postgres>> {
    if options.get_application_name().is_none() {
        options = options.application_name("outpour");
    }
    let place = format!("PostgreSQL at {}:{}", options.get_host(), options.get_port());
    // A transaction pooler can do with neither named statements nor this setting.
    connect(options.statement_cache_capacity(0).extra_float_digits(None), &place).await
}

pub async fn sqlite(options: SqliteConnectOptions, create: bool) -> Result<Pool<Sqlite>> {
    let file = options.get_filename().to_owned();
    if !create && !file.exists() {
        bail!(
            "there is no database at {}; create it with `outpour migrate`, or name another with --database",
            file.display()
        );
    }
    connect(options.create_if_missing(create).busy_timeout(Duration::from_secs(30)), &file.display().to_string()).await
}

/// One connection is tried first, because a pool keeps trying and then reports only that time ran out.
async fn connect<DB: sqlx::Database>(
    options: <DB::Connection as Connection>::Options,
    place: &str,
) -> Result<Pool<DB>> {
    let attempt = async {
        let connected = tokio::time::timeout(CONNECT_TIMEOUT, options.connect()).await;
        anyhow::Ok(connected.ok().context("no answer within 10 s")??.close().await?)
    };
    attempt.await.with_context(|| format!("cannot connect to {place}"))?;
    Ok(PoolOptions::new().acquire_timeout(CONNECT_TIMEOUT).connect_lazy_with(options))
}
