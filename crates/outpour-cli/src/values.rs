//! Times, durations, rates and ids, as people write them.

use anyhow::{Context, Result, anyhow, ensure};
use outpour::{Time, Uuid};
use std::time::Duration;

/// Reads `30s`, `1.5 hours`, `1h 30m`, `00:05:00` or `PT30S`.
pub fn duration(text: &str) -> Result<Duration> {
    let text = text.trim();
    ensure!(text.parse::<f64>().is_err(), "a duration needs a unit, such as 30s or 5m");
    ensure!(!text.ends_with('M') || text.starts_with('P'), "M could be minutes or months; write min or mo");
    let from_new_year = |span: jiff::Span| Duration::try_from(span.to_duration(jiff::civil::date(2001, 1, 1))?);
    let parsed = text.to_ascii_lowercase().parse().and_then(from_new_year);
    parsed.map_err(|_| anyhow!("expected a duration such as 30s, 5m, 1.5 hours or 30d"))
}

pub fn seconds(text: &str) -> Result<f64> {
    Ok(duration(text)?.as_secs_f64())
}

/// Reads a time, or how long ago it was.
pub fn past_time(text: &str) -> Result<Time> {
    match duration(text.trim().trim_end_matches("ago")) {
        Ok(age) => Ok(chrono::Utc::now() - age.min(Duration::from_secs(1 << 34))),
        Err(_) => Ok(outpour::parse_time(text)?),
    }
}

pub fn event_id(text: &str) -> Result<Uuid> {
    text.trim().parse().ok().context("expected an event's id, which is a UUID")
}

/// Reads `100/s`, `5/min` or `10/30s`.
pub fn rate(text: &str) -> Result<(u32, Duration)> {
    let parts = text.split_once('/').and_then(|(events, period)| {
        let period = duration(period).or_else(|_| duration(&format!("1{}", period.trim())));
        Some((events.trim().parse().ok()?, period.ok().filter(|period| !period.is_zero())?))
    });
    parts.context("expected a whole number of events and a time, such as 100/s, 5/min or 1/10s")
}

pub fn per_second(text: &str) -> Result<f64> {
    rate(text).map(|(events, period)| f64::from(events) / period.as_secs_f64())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usual_spellings_name_the_same_duration() {
        for text in ["90m", "1h30m", "1h 30min", "1.5h", "1.5 Hours", "5400 seconds", "01:30:00", "PT1H30M", " 90 m "] {
            assert_eq!(duration(text).unwrap(), Duration::from_mins(90), "{text}");
        }
        assert_eq!(duration("1 year").unwrap(), duration("365d").unwrap());
    }

    #[test]
    fn an_ambiguous_duration_says_why() {
        for (text, cause) in [("30", "needs a unit"), ("1M", "minutes or months"), ("-5s", "expected a duration")] {
            assert!(duration(text).unwrap_err().to_string().contains(cause), "{text}");
        }
    }
}
