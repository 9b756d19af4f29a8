//! Statements whose conditions depend on what is asked, and the pages that they return.

use super::Transaction;
use super::statements::Arg;
use crate::{Error, Result};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::str::FromStr;

/// Which part of a list to return.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Paging {
    /// How many items at most.
    #[cfg_attr(feature = "schemars", schemars(range(min = 1, max = 1000)))]
    pub limit: u32,
    /// The `next` of the page before.
    pub after: Option<String>,
}

/// A part of a list.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schemars", schemars(rename = "{T}Page"))]
pub struct Page<T> {
    /// It can have fewer than were asked for, and still not be the last.
    pub items: Vec<T>,
    /// What to pass as `after`, unless this is the last page.
    pub next: Option<String>,
}

impl Default for Paging {
    fn default() -> Paging {
        Paging::first(100)
    }
}

impl Paging {
    /// The first page.
    pub fn first(limit: u32) -> Paging {
        Paging { limit, after: None }
    }

    /// One more than is returned, to tell whether there are more.
    pub(super) fn rows(&self) -> i64 {
        i64::from(self.limit.max(1)) + 1
    }

    pub(super) fn cursor<T: FromStr>(&self) -> Result<Option<T>> {
        self.after.as_deref().map(|text| text.parse().map_err(|_| bad_cursor())).transpose()
    }

    pub(super) fn cut<T>(&self, mut items: Vec<T>, cursor: impl FnOnce(&T) -> String) -> Page<T> {
        let has_more = items.len() as i64 >= self.rows();
        items.truncate(self.rows() as usize - 1);
        Page { next: items.last().filter(|_| has_more).map(cursor), items }
    }
}

pub(super) fn bad_cursor() -> Error {
    Error::Setting("after must be the next of an earlier page".into())
}

/// A statement with comments that are filled in. Only our own text and numbers go there; all else is an argument.
#[derive(Clone)]
pub(super) struct Query<'a> {
    sql: String,
    conditions: String,
    args: Vec<Arg<'a>>,
}

impl<'a> Query<'a> {
    pub fn new(sql: &str, args: &[Arg<'a>]) -> Self {
        Query { sql: sql.into(), conditions: String::new(), args: args.to_vec() }
    }

    /// Adds a condition at `/* and */` if it has a value, which takes the place of its `?`.
    pub fn and(mut self, condition: &str, value: Option<impl Into<Arg<'a>>>) -> Self {
        if let Some(value) = value {
            let condition = condition.replace('?', &self.bind(value));
            self.conditions.extend([" and ", &condition]);
        }
        self
    }

    /// Keeps at least the types that `patterns` match. LIKE can match more.
    pub fn and_type_like(mut self, patterns: &'a [String]) -> Self {
        let like = |pattern| format!(r"event_type like replace(replace({}, '\', '_'), '*', '%')", self.bind(pattern));
        let any = patterns.iter().map(like).collect::<Vec<_>>().join(" or ");
        self.conditions.extend((!any.is_empty()).then(|| format!(" and ({any})")));
        self
    }

    pub fn with(self, comment: &str, text: &str) -> Self {
        Query { sql: self.sql.replace(&format!("/* {comment} */"), &format!("\n{text}")), ..self }
    }

    /// Fills in the list `positions`, and the condition `among`. With stale statistics, only that one's bounds keep
    /// PostgreSQL from reading all of a consumer's rows.
    pub fn with_positions(self, positions: &[i64]) -> Self {
        let list: String = positions.iter().map(|position| format!("{position},")).chain(["null".into()]).collect();
        let [low, high] = [positions.iter().min(), positions.iter().max()].map(|end| end.copied().unwrap_or_default());
        self.with("positions", &list)
            .with("among", &format!("position between {low} and {high} and position in ({list})"))
    }

    fn bind(&mut self, value: impl Into<Arg<'a>>) -> String {
        self.args.push(value.into());
        format!("${}", self.args.len())
    }

    fn text(&self) -> String {
        self.sql.replace("/* and */", &self.conditions)
    }
}

impl Transaction {
    pub(super) async fn select<T: DeserializeOwned>(&mut self, query: Query<'_>) -> Result<Vec<T>> {
        self.rows(&query.text(), &query.args).await
    }

    pub(super) async fn change(&mut self, query: Query<'_>) -> Result<u64> {
        self.execute(&query.text(), &query.args).await
    }
}
