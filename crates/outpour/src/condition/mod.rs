//! A filter on an event's content, in the Common Expression Language.

#[cfg(feature = "cel")]
mod engine;
#[cfg(feature = "cel")]
mod matches;

use crate::Result;
use outpour_core::{Envelope, Reason};
use std::sync::Arc;

#[derive(Clone)]
pub(crate) struct Condition {
    pub text: String,
    program: Arc<engine::Program>,
}

impl Condition {
    pub fn compile(text: &str) -> Result<Condition> {
        Ok(Condition { program: Arc::new(engine::Program::compile(text)?), text: text.into() })
    }

    /// The event, unless the condition is false. If it cannot be evaluated, the event is marked to become a dead letter.
    pub fn screen(&self, event: Envelope) -> Option<Envelope> {
        if event.defect().is_some() {
            return Some(event);
        }
        match self.program.evaluate(&event) {
            Ok(holds) => holds.then_some(event),
            Err(error) => Some(event.with_defect(Reason::new(format_args!("the filter cannot be evaluated: {error}")))),
        }
    }
}

#[cfg(not(feature = "cel"))]
mod engine {
    pub enum Program {}

    impl Program {
        pub fn compile(_: &str) -> crate::Result<Program> {
            Err(crate::Error::Setting("a filter needs the feature cel".into()))
        }

        pub fn evaluate(&self, _: &outpour_core::Envelope) -> Result<bool, String> {
            match *self {}
        }
    }
}

#[cfg(all(test, feature = "cel"))]
mod tests {
    use super::Condition;

    fn event(payload: &str) -> outpour_core::Envelope {
        let event = outpour_core::NewEvent::raw("order.7", payload).id(uuid::Uuid::now_v7());
        event.occurred_at(chrono::Utc::now()).into_envelope(1).unwrap()
    }

    #[test]
    fn any_depth_is_evaluated_or_refused() {
        for (open, close) in
            [("(", ")"), ("int(", ")"), ("[", "][0]"), ("", " + 0"), ("{1: ", "}[1]"), ("[1].map(x, ", ")[0]")]
        {
            let nest = |depth| Condition::compile(&format!("{}payload{} > 0", open.repeat(depth), close.repeat(depth)));
            let allowed: Vec<_> = (1..200).map_while(|depth| nest(depth).ok()).collect();
            assert!((7..20).contains(&allowed.len()) && nest(200).is_err(), "{open}: {}", allowed.len());
            assert!(allowed.last().unwrap().screen(event("1")).unwrap().defect().is_none());
        }
    }

    #[test]
    fn loops_end_however_long_the_payload_makes_them() {
        let square = Condition::compile("payload.all(a, payload.all(b, true))").unwrap();
        let marked = square.screen(event(&format!("{:?}", [1; 1001]))).unwrap();
        assert!(marked.defect().unwrap().to_string().contains("iteration"), "{:?}", marked.defect());
    }

    #[test]
    fn the_names_of_types_and_of_loops_are_known() {
        assert!(Condition::compile("type(payload) == list && payload.exists(line, line.total > 1)").is_ok());
    }

    #[test]
    fn each_pattern_keeps_its_own_meaning() {
        let screen = |text: &str| Condition::compile(text).unwrap().screen(event("1"));
        for number in (0..40).chain(0..40) {
            let passed = screen(&format!("event_type.matches('r.{number}$') && matches(event_type, '^o')"));
            assert_eq!(passed.map(|event| event.defect().is_none()), (number == 7).then_some(true));
        }
        for (pattern, cause) in [("(", "unclosed group"), ("(a{1000}){1000}", "size limit")] {
            let marked = screen(&format!("event_type.matches('{pattern}')")).unwrap();
            assert!(marked.defect().unwrap().to_string().contains(cause));
        }
    }
}
