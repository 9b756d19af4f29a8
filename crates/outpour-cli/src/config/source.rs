//! The text of a configuration file, and errors that point into it without quoting it: it can hold secrets.

use crate::event_file::as_text;
use crate::misuse;
use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use std::{fmt::Display, fs::File, path::Path};
use toml::{Spanned, Value};

/// A string that may name environment variables.
pub type Text = Spanned<String>;

#[derive(Default)]
pub struct Source {
    name: String,
    text: String,
}

impl Source {
    pub fn read(path: &Path) -> Result<Source> {
        let text = File::open(path).and_then(|file| std::io::read_to_string(as_text(file)));
        let name = path.display().to_string();
        Ok(Source { text: text.map_err(|error| misuse(format_args!("cannot read {name}: {error}")))?, name })
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text).map_err(|error| {
            let problem = match (error.message().split_once('"'), error.message().rsplit_once('"')) {
                (Some((before, _)), Some((_, after))) if before.ends_with("string ") => {
                    before.trim().to_owned() + after
                }
                _ => error.message().to_owned(),
            };
            self.error_at(error.span().unwrap_or_default().start, with_advice(&problem))
        })
    }

    /// What `parse` makes of the setting `key`, once its variables are filled in.
    pub fn value<T, E: Into<anyhow::Error>>(
        &self,
        key: &str,
        text: &Text,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<T> {
        let parsed = expand(text.get_ref()).and_then(|text| parse(&text).map_err(Into::into));
        let is_name = |name: &str| name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
        let advice = text
            .get_ref()
            .strip_prefix('$')
            .filter(|name| is_name(name))
            .map_or("", |_| "; write a variable as ${NAME}");
        parsed.map_err(|error| self.error_at(text.span().start, format_args!("{key}: {error:#}{advice}")))
    }

    pub fn optional<T, E: Into<anyhow::Error>>(
        &self,
        key: &str,
        text: &Option<Text>,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Option<T>> {
        text.as_ref().map(|text| self.value(key, text, parse)).transpose()
    }

    /// A setting that is a list of strings, or a single one.
    pub fn list<T, E: Into<anyhow::Error>>(
        &self,
        key: &str,
        setting: &Option<Spanned<Value>>,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Result<Option<Vec<T>>> {
        let Some(setting) = setting else { return Ok(None) };
        let items = setting.get_ref().as_array().map_or(std::slice::from_ref(setting.get_ref()), Vec::as_slice);
        if items.is_empty() || !items.iter().all(Value::is_str) {
            let problem = format!("{key}: expected a string, or a list of one or more strings");
            return Err(self.error_at(setting.span().start, problem));
        }
        items.iter().map(|item| self.value(key, &value_as_text(setting, item), &parse).map(Some)).collect()
    }

    /// Calls a builder's method that can refuse its setting, if that is given.
    pub fn refine<B, E: Into<anyhow::Error>>(
        &self,
        builder: B,
        key: &str,
        text: &Option<Text>,
        set: impl FnOnce(B, &str) -> Result<B, E>,
    ) -> Result<B> {
        match text {
            Some(text) => self.value(key, text, |text| set(builder, text)),
            None => Ok(builder),
        }
    }

    pub fn error_at(&self, offset: usize, problem: impl Display) -> anyhow::Error {
        let line = self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
        misuse(format_args!("{}, line {line}: {problem}", self.name))
    }
}

/// Adds the likely remedy to one of serde's errors.
fn with_advice(problem: &str) -> String {
    const AT_THE_TOP: [&str; 6] = ["database", "listen", "retention", "lease", "secret_key", "allow_networks"];
    let mut quoted = problem.split('`').skip(1).step_by(2);
    match quoted.next().filter(|_| problem.starts_with("unknown field")) {
        Some(key) if AT_THE_TOP.contains(&key) => format!("the key `{key}` belongs above the first table"),
        Some(key) => match quoted.find(|known| strsim::osa_distance(key, known) <= key.len().div_ceil(5)) {
            Some(known) => format!("unknown key `{key}`; did you mean `{known}`?"),
            None => problem.replace("unknown field", "unknown key"),
        },
        None if problem.ends_with("expected a string") => {
            format!(r#"{problem}; write it in quotes, with any unit, such as "15s" or "100/s""#)
        }
        None => problem.into(),
    }
}

/// TOML lets a time be written without quotes.
pub fn value_as_text(setting: &Spanned<Value>, value: &Value) -> Text {
    Spanned::new(setting.span(), value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

pub fn plain(text: &str) -> Result<String> {
    Ok(text.to_owned())
}

/// Fills in `${NAME}`. `$${` is a literal `${`, and any other `$` is itself, as passwords need.
fn expand(mut text: &str) -> Result<String> {
    let mut expanded = String::new();
    while let Some((before, after)) = text.split_once("${") {
        expanded += before;
        if before.ends_with('$') {
            (expanded, text) = (expanded + "{", after);
            continue;
        }
        let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let variable = after.split_once('}').filter(|(name, _)| is_name(name));
        let (name, rest) = variable.context("expected a variable such as ${NAME}; write $${ for a literal ${")?;
        let value = std::env::var(name).ok().with_context(|| format!("the environment variable {name} is not set"))?;
        (expanded, text) = (expanded + &value, rest);
    }
    Ok(expanded + text)
}

#[cfg(test)]
mod tests {
    use super::expand;

    #[test]
    fn only_variables_in_braces_are_filled_in() {
        let name = env!("CARGO_PKG_NAME");
        assert_eq!(expand(r"pa$word\${CARGO_PKG_NAME}$${X}").unwrap(), format!(r"pa$word\{name}${{X}}"));
        assert!(expand("${OUTPOUR_NOT_SET}").unwrap_err().to_string().contains("OUTPOUR_NOT_SET is not set"));
    }
}
