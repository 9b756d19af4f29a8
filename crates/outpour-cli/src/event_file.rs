//! Reads a file of envelopes: JSON Lines, a JSON array, or one object after another.

use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use outpour::NewEvent;
use serde::Deserialize;
use serde_json::value::RawValue;
use std::io::{BufRead, BufReader, Cursor, Read};

/// Above the largest payload that an outbox can be set to take.
const LONGEST_LINE: u64 = 32 << 20;

/// The text of a file without its byte order mark, if it has one.
pub fn as_text(file: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file)
}

/// Yields each event with the line on which it starts, and holds only one at a time.
pub struct EventFile {
    text: Box<dyn BufRead + Send>,
    /// The line that is read next.
    line: usize,
    layout: Layout,
    has_had_event: bool,
}

#[derive(PartialEq)]
enum Layout {
    Lines,
    Objects,
    Array,
}

impl EventFile {
    pub fn new(file: impl Read + Send + 'static) -> EventFile {
        let text = Box::new(BufReader::new(as_text(file)));
        EventFile { text, line: 1, layout: Layout::Lines, has_had_event: false }
    }

    pub fn next_event(&mut self) -> Result<Option<(usize, NewEvent)>> {
        if !self.has_next().with_context(|| format!("line {}", self.line))? {
            return Ok(None);
        }
        let line = self.line;
        let json = if self.layout == Layout::Lines { self.read_line() } else { self.read_value() };
        let json = json.with_context(|| format!("line {}", self.line))?;
        self.has_had_event = true;
        Ok(Some((line, NewEvent::from_json(&json).with_context(|| format!("line {line}"))?)))
    }

    /// Moves to the start of the next event.
    fn has_next(&mut self) -> Result<bool> {
        if !self.has_had_event && self.skip(b'[')? {
            self.layout = Layout::Array;
        }
        if self.layout == Layout::Array && self.skip(b']')? {
            self.layout = Layout::Lines;
            ensure!(self.peek()?.is_none(), "not valid JSON: something follows the array");
        } else if self.layout == Layout::Array {
            ensure!(!self.has_had_event || self.skip(b',')?, "not valid JSON: expected `,` or `]`");
        }
        Ok(self.peek()?.is_some() || self.layout == Layout::Array)
    }

    fn skip(&mut self, mark: u8) -> Result<bool> {
        let is_there = self.peek()? == Some(mark);
        self.text.consume(is_there.into());
        Ok(is_there)
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            match self.text.fill_buf()?.first().copied() {
                Some(space) if space.is_ascii_whitespace() => self.line += usize::from(space == b'\n'),
                next => return Ok(next),
            }
            self.text.consume(1);
        }
    }

    fn read_line(&mut self) -> Result<String> {
        let mut line = String::new();
        if (&mut self.text).take(LONGEST_LINE).read_line(&mut line)? as u64 == LONGEST_LINE {
            bail!("it is longer than 32 MiB");
        } else if !self.has_had_event && line.trim() == "{" {
            let rest = std::mem::replace(&mut self.text, Box::new(std::io::empty()));
            (self.text, self.layout) = (Box::new(Cursor::new(line).chain(rest)), Layout::Objects);
            return self.read_value();
        }
        self.line += 1;
        Ok(line)
    }

    fn read_value(&mut self) -> Result<String> {
        let mut text = (&mut self.text).take(LONGEST_LINE);
        let value = Box::<RawValue>::deserialize(&mut serde_json::Deserializer::from_reader(&mut text));
        ensure!(text.limit() > 0, "the envelope is longer than 32 MiB");
        // The parser counts lines from the start of the value.
        self.line += value
            .as_ref()
            .map_or_else(|error| error.line().saturating_sub(1), |value| value.get().matches('\n').count());
        let explain = |error: serde_json::Error| {
            anyhow!("not valid JSON: {}", error.to_string().split(" at line ").next().unwrap_or_default())
        };
        Ok(value.map_err(explain)?.get().into())
    }
}
