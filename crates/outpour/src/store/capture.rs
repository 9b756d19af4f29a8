//! Triggers that publish for an application's own tables.

use super::Store;
use super::driver::Access;
use crate::{Error, Field, Result};
use serde::{Deserialize, Serialize};

/// Makes a table publish `NAME.created`, `NAME.updated` and `NAME.deleted`, in the transaction of each change.
///
/// ```
/// let orders = outpour::Capture { tenant: Some("shop_id".into()), ..outpour::Capture::new("orders", ["state", "total"]) };
/// ```
#[derive(Clone, Debug)]
pub struct Capture {
    /// The table, as SQL would name it.
    pub table: String,
    /// The columns that go in the events, besides the primary key. An update that changes none of them makes no event.
    pub columns: Vec<String>,
    /// The column that holds the tenant.
    pub tenant: Option<String>,
    /// The subject's type, and the start of the events' types. Default: the table's name.
    pub name: Option<String>,
}

impl Capture {
    /// Captures these columns of a table.
    pub fn new(table: impl Into<String>, columns: impl IntoIterator<Item = impl Into<String>>) -> Capture {
        Capture {
            table: table.into(),
            columns: columns.into_iter().map(Into::into).collect(),
            tenant: None,
            name: None,
        }
    }
}

/// Makes each row that is inserted into an existing outbox table an event. The fields name its columns.
///
/// ```
/// let outbox = outpour::Adoption { payload: "body".into(), ..outpour::Adoption::new("outboxevent") };
/// ```
#[derive(Clone, Debug, Serialize)]
pub struct Adoption {
    /// The table, as SQL would name it.
    #[serde(skip)]
    pub table: String,
    /// Becomes `event_id`, if it holds a UUID.
    pub id: String,
    /// Becomes `subject_type`.
    pub aggregate_type: String,
    /// Becomes `subject_id`.
    pub aggregate_id: String,
    /// Becomes `event_type`. Where it is null or empty, the aggregate's type does.
    pub event_type: String,
    /// Becomes the payload. Text that is not JSON becomes a JSON string.
    pub payload: String,
    /// Becomes `tenant_id`.
    pub tenant: Option<String>,
}

impl Adoption {
    /// A table with the columns that Debezium expects.
    pub fn new(table: impl Into<String>) -> Adoption {
        let [id, aggregate_type, aggregate_id, event_type, payload] =
            ["id", "aggregatetype", "aggregateid", "type", "payload"].map(String::from);
        Adoption { table: table.into(), id, aggregate_type, aggregate_id, event_type, payload, tenant: None }
    }
}

/// What is to become of a table's triggers.
#[derive(Clone, Debug)]
pub enum TriggerChange {
    /// Its changes publish events.
    Capture(Capture),
    /// It is an outbox table, whose rows become events.
    Adopt(Adoption),
    /// The table of this name publishes nothing any more.
    Remove(String),
}

impl From<Capture> for TriggerChange {
    fn from(capture: Capture) -> Self {
        TriggerChange::Capture(capture)
    }
}

impl From<Adoption> for TriggerChange {
    fn from(adoption: Adoption) -> Self {
        TriggerChange::Adopt(adoption)
    }
}

/// A table that publishes events.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Captured {
    /// Its name.
    pub table: String,
    /// `capture` or `adopt`.
    pub mode: String,
}

impl Captured {
    /// What the events of every such table have.
    pub(crate) const FIELDS: [Field; 3] = [Field::EventType, Field::SubjectType, Field::SubjectId];
}

/// A capture whose names have been checked against its table.
#[derive(Serialize)]
pub struct Checked {
    pub name: String,
    pub key: Vec<String>,
    /// With the key's.
    pub columns: Vec<String>,
    pub tenant: Option<String>,
}

/// Writes a database's triggers. Each table is given by its name as that database quotes it.
pub struct Triggers {
    pub capture: fn(&Table, &Checked) -> String,
    pub adopt: fn(&Table, &Adoption) -> String,
    pub release: fn(&Table) -> String,
}

pub struct Table(Vec<Column>);

#[derive(Deserialize)]
struct Column {
    table_name: String,
    quoted_table: String,
    name: String,
    /// Its place in the primary key, from 1.
    key_place: Option<u32>,
    /// The triggers that are on the table already, with line breaks between.
    triggers: Option<String>,
}

impl Table {
    pub fn table_name(&self) -> &str {
        &self.0[0].table_name
    }

    pub fn quoted(&self) -> &str {
        &self.0[0].quoted_table
    }

    pub fn triggers(&self) -> impl Iterator<Item = &str> {
        self.0[0].triggers.as_deref().unwrap_or_default().lines()
    }

    /// The column's own spelling. SQL folds the case of names that are not quoted.
    fn column(&self, name: &str) -> Result<String> {
        let names = || self.0.iter().map(|column| &*column.name);
        let found =
            names().find(|known| *known == name).or(names().find(|known| known.eq_ignore_ascii_case(name.trim())));
        let missing = || format!("{} has no column {name:?}; it has {:?}", self.quoted(), names().collect::<Vec<_>>());
        found.map(String::from).ok_or_else(|| Error::Setting(missing()))
    }
}

pub(super) fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

impl Store {
    pub async fn capture_sql(&self, capture: &Capture) -> Result<String> {
        let table = self.publishing_table(&capture.table, &capture.tenant).await?;
        let mut key: Vec<_> =
            table.0.iter().filter_map(|column| Some((column.key_place?, column.name.clone()))).collect();
        key.sort();
        let key: Vec<String> = key.into_iter().map(|(_, name)| name).collect();
        if key.is_empty() {
            return Err(Error::Setting(format!("{} has no primary key to make its events' subject", table.quoted())));
        }
        let mut columns = key.clone();
        for name in &capture.columns {
            columns.extend(Some(table.column(name)?).filter(|name| !columns.contains(name)));
        }
        let name = capture.name.clone().unwrap_or(table.table_name().into());
        crate::NewEvent::new(format!("{name}.created"), 0)
            .check(1)
            .map_err(|error| Error::Setting(format!("the name is refused: {error}")))?;
        let tenant = capture.tenant.as_deref().map(|name| table.column(name)).transpose()?;
        let triggers = &self.driver.dialect().triggers;
        Ok((triggers.release)(&table) + &(triggers.capture)(&table, &Checked { name, key, columns, tenant }))
    }

    pub async fn adoption_sql(&self, adoption: &Adoption) -> Result<String> {
        let (table, mut checked) = (self.publishing_table(&adoption.table, &adoption.tenant).await?, adoption.clone());
        let Adoption { id, aggregate_type, aggregate_id, event_type, payload, tenant, .. } = &mut checked;
        // Debezium does without this column too.
        if *event_type == "type" && table.column(event_type).is_err() {
            event_type.clone_from(aggregate_type);
        }
        for name in [id, aggregate_type, aggregate_id, event_type, payload].into_iter().chain(tenant) {
            *name = table.column(name)?;
        }
        let triggers = &self.driver.dialect().triggers;
        Ok((triggers.release)(&table) + &(triggers.adopt)(&table, &checked))
    }

    pub async fn release_sql(&self, table: &str) -> Result<String> {
        let table = self.table(table).await?;
        match table.triggers().next() {
            Some(_) => Ok((self.driver.dialect().triggers.release)(&table)),
            None => Err(Error::Setting(format!("{} is neither captured nor adopted", table.quoted()))),
        }
    }

    pub async fn captured(&self) -> Result<Vec<Captured>> {
        self.rows(self.driver.dialect().captured, &[]).await
    }

    pub async fn change_triggers(&self, sql: String) -> Result<()> {
        let mut tx = self.begin(Access::Application(std::time::Duration::from_secs(4))).await?;
        tx.inner.connection().script(sql).await?;
        tx.commit().await
    }

    /// A trigger whose events were refused would make the application's writes fail.
    async fn publishing_table(&self, name: &str, tenant: &Option<String>) -> Result<Table> {
        let filled = Captured::FIELDS.into_iter().chain(tenant.as_ref().map(|_| Field::TenantId));
        let filled: Vec<_> = filled.map(Field::name).collect();
        let (settings, _) = self.rules(None).await?;
        match settings.required_fields.iter().find(|field| !filled.contains(&&***field)) {
            Some(field) => {
                Err(Error::Setting(format!("this outbox requires {field}, which the table's events would lack")))
            }
            None => self.table(name).await,
        }
    }

    async fn table(&self, name: &str) -> Result<Table> {
        // The name is looked up as the application would look it up.
        let mut tx = self.begin(Access::Application(std::time::Duration::from_secs(4))).await?;
        let columns: Vec<Column> = tx.rows(tx.dialect.table_columns, args![name]).await?;
        tx.commit().await?;
        match columns.is_empty() {
            true => Err(Error::Setting(format!("the application has no table {name:?}"))),
            false => Ok(Table(columns)),
        }
    }
}
