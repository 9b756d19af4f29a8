//! Compiles and evaluates expressions, within limits.

use crate::{Error, Result};
use cel::{Context, Value};
use outpour_core::{Envelope, Field};
use serde_json::Value as Json;
use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};

const MAX_BYTES: usize = 2048;
const MAX_DEPTH: i32 = 12;
const MAX_OPERATORS: usize = 64;
const OTHER_NAMES: [&str; 3] = ["payload", "event_id", "event_version"];
/// CEL's names for types, as in `type(payload) == map`, and its namespaces.
const BUILT_IN: &[&str] = &[
    "bool",
    "bytes",
    "double",
    "google",
    "int",
    "list",
    "map",
    "null_type",
    "optional",
    "optional_type",
    "string",
    "type",
    "uint",
];

pub struct Program {
    program: cel::Program,
    /// Only these are worked out for each event.
    variables: Vec<&'static str>,
}

impl Program {
    pub fn compile(text: &str) -> Result<Program> {
        if text.len() > MAX_BYTES {
            return Err(Error::Setting(format!("the filter has over {MAX_BYTES} bytes")));
        }
        check_nesting(text)?;
        let program =
            cel::Program::compile(text).map_err(|error| Error::Setting(format!("the filter is not CEL: {error}")))?;
        let names = Field::ALL.map(Field::name).into_iter().chain(OTHER_NAMES);
        let variables: Vec<_> = names.filter(|name| program.references().has_variable(name)).collect();
        let is_unknown = |name: &&str| !variables.contains(name) && !BUILT_IN.contains(name);
        match program.references().variables().into_iter().find(is_unknown) {
            Some(name) => Err(Error::Setting(format!("the filter names {name}, which is neither payload nor a field"))),
            None => Ok(Program { program, variables }),
        }
    }

    pub fn evaluate(&self, event: &Envelope) -> Result<bool, String> {
        static FUNCTIONS: LazyLock<Arc<cel::Env>> =
            LazyLock::new(|| Arc::new(super::matches::add_to(cel::Env::stdlib())));
        let mut context = Context::with_env(FUNCTIONS.clone());
        for name in &self.variables {
            let value = match *name {
                "payload" => from_json(serde_json::from_str(event.payload()).map_err(|error| error.to_string())?),
                "event_id" => event.event_id().to_string().into(),
                "event_version" => Value::Int(event.event_version().into()),
                field => Field::named(field).and_then(|field| event.field(field)).unwrap_or_default().into(),
            };
            context.add_variable_from_value(*name, value);
        }
        match catch_unwind(AssertUnwindSafe(|| self.program.execute(&context))).map_err(|_| "it panicked")? {
            Ok(Value::Bool(holds)) => Ok(holds),
            Ok(_) => Err("it is neither true nor false".into()),
            Err(error) => Err(error.to_string()),
        }
    }
}

/// The crate recurses for each bracket and each operator of a chain, and would overflow the stack.
fn check_nesting(text: &str) -> Result<()> {
    let code = || {
        let (mut quote, mut is_escaped) = (None, false);
        text.chars().filter(move |c| {
            if !is_escaped && "\"'".contains(*c) {
                quote = if quote == Some(*c) { None } else { quote.or(Some(*c)) };
            }
            is_escaped = *c == '\\' && !is_escaped;
            quote.is_none()
        })
    };
    let depths = code().scan(0, |depth, c| {
        *depth += i32::from("([{".contains(c)) - i32::from(")]}".contains(c));
        Some(*depth)
    });
    match depths.max() > Some(MAX_DEPTH) || code().filter(|c| "+-*/%?.[(".contains(*c)).count() > MAX_OPERATORS {
        true => Err(Error::Setting(format!(
            "the filter is nested over {MAX_DEPTH} deep, or has over {MAX_OPERATORS} steps"
        ))),
        false => Ok(()),
    }
}

/// The crate's own conversion makes whole numbers unsigned, and `payload.count - 1` would then fail.
fn from_json(json: Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(truth) => Value::Bool(truth),
        Json::Number(number) => number.as_i64().map_or(Value::Float(number.as_f64().unwrap_or_default()), Value::Int),
        Json::String(text) => text.into(),
        Json::Array(items) => items.into_iter().map(from_json).collect::<Vec<_>>().into(),
        Json::Object(members) => {
            members.into_iter().map(|(name, value)| (name, from_json(value))).collect::<HashMap<_, _>>().into()
        }
    }
}
