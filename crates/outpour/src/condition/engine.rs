//! Compiles and evaluates expressions, within limits.

use crate::{Error, Result};
use cel::{Context, Value};
use outpour_core::{Envelope, Field};
use serde_json::Value as Json;
use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};

const MAX_BYTES: usize = 2048;
/// In a build that is not optimised, evaluating one level can take 100 kB of stack.
const MAX_DEPTH: u16 = 16;
/// In such a build, the parser needs more than a thread usually has.
const PARSER_STACK: usize = 16 << 20;
/// A filter runs on the relay's own thread, where no deadline can stop it.
const MAX_ITERATIONS: u64 = 1_000_000;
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
    program: cel::IdedExpr,
    /// Only these are worked out for each event.
    variables: Vec<&'static str>,
}

impl Program {
    pub fn compile(text: &str) -> Result<Program> {
        if text.len() > MAX_BYTES {
            return Err(Error::Setting(format!("the filter has over {MAX_BYTES} bytes")));
        }
        let program = parse(text)?;
        let referenced = program.references();
        let names = Field::ALL.map(Field::name).into_iter().chain(OTHER_NAMES);
        let variables: Vec<_> = names.filter(|name| referenced.has_variable(name)).collect();
        let is_unknown = |name: &&str| !variables.contains(name) && !BUILT_IN.contains(name);
        match referenced.variables().into_iter().find(is_unknown) {
            Some(name) => Err(Error::Setting(format!("the filter names {name}, which is neither payload nor a field"))),
            None => Ok(Program { program, variables }),
        }
    }

    pub fn evaluate(&self, event: &Envelope) -> Result<bool, String> {
        static FUNCTIONS: LazyLock<Arc<cel::Env>> = LazyLock::new(|| {
            let mut functions = super::matches::add_to(cel::Env::stdlib());
            functions.set_options(cel::RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
            Arc::new(functions)
        });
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
        match catch_unwind(AssertUnwindSafe(|| Value::resolve(&self.program, &context))).map_err(|_| "it panicked")? {
            Ok(Value::Bool(holds)) => Ok(holds),
            Ok(_) => Err("it is neither true nor false".into()),
            Err(error) => Err(error.to_string()),
        }
    }
}

fn parse(text: &str) -> Result<cel::IdedExpr> {
    let text = text.to_owned();
    let parse = move || {
        let parsed = cel::parser::Parser::default().max_recursion_depth(MAX_DEPTH).parse(&text);
        parsed.map_err(|error| match error.to_string() {
            error if error.contains("Recursion limit") => format!("the filter is nested over {MAX_DEPTH} levels deep"),
            error => format!("the filter is not CEL: {error}"),
        })
    };
    let parser = std::thread::Builder::new().stack_size(PARSER_STACK).spawn(parse).expect("threads can be started");
    parser.join().unwrap_or(Err("the filter is not CEL".into())).map_err(Error::Setting)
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
