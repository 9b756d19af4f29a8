//! Creates and upgrades the tables.

use super::driver::{Access, Backend};
use super::statements::Dialect;
use super::{Store, Transaction};
use crate::{Error, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;

/// The SQL that takes a database from schema version `from` (0 for a new one) to this release's, for an
/// application's own migration tool. Run it in one transaction.
///
/// ```
/// # #[cfg(feature = "sqlite")]
/// assert!(outpour::migration_sql::<sqlx::Sqlite>(0).contains("create table event_outbox"));
/// ```
pub fn migration_sql<DB: Backend>(from: u32) -> String {
    steps(DB::DIALECT, from)
}

fn steps(dialect: &Dialect, from: u32) -> String {
    let steps = (1..).zip(dialect.migrations).skip(from as usize);
    let table = dialect.settings_table;
    steps.map(|(version, sql)| format!("{sql}\nupdate {table} set schema_version = {version};\n\n")).collect()
}

impl Store {
    /// Fails unless the schema is this release's.
    pub async fn open(&self) -> Result<()> {
        let mut tx = self.begin(Access::Read).await?;
        let (found, needed) = (tx.schema_version().await?, tx.dialect.migrations.len() as u32);
        tx.commit().await?;
        if found < needed {
            return Err(Error::SchemaTooOld { found, needed });
        }
        self.driver.prepare().await
    }

    /// Upgrades an older schema. A current one needs no right to create anything.
    pub async fn migrate(&self) -> Result<()> {
        match self.open().await {
            Err(Error::SchemaTooOld { .. }) => {}
            opened => return opened,
        }
        let mut tx = self.begin(Access::Migrate).await?;
        let found = tx.schema_version().await?;
        tx.inner.connection().script(steps(tx.dialect, found)).await?;
        tx.commit().await
    }
}

impl Transaction {
    /// Fails if the schema is newer than this release's.
    pub(super) async fn schema_version(&mut self) -> Result<u32> {
        #[derive(Deserialize)]
        struct Settings {
            schema_version: u32,
        }
        if self.optional::<IgnoredAny>(self.dialect.has_schema, &[]).await?.is_none() {
            return Ok(0);
        }
        // By its short name, the table would seem to be missing to a role that may not use its schema.
        let sql = sql!("settings").replace("event_outbox_settings", self.dialect.settings_table);
        let settings: Settings = self.row(&sql, &[]).await?;
        let (found, known) = (settings.schema_version, self.dialect.migrations.len() as u32);
        if found > known { Err(Error::SchemaTooNew { found, known }) } else { Ok(found) }
    }
}
