//! Instants, as the envelope and the scheduler use them.

use chrono::{DateTime, NaiveDate, TimeDelta, Utc};
use std::time::Duration;

/// An instant in UTC. The scheduler's instants are on the database's clock.
pub type Time = DateTime<Utc>;

/// Text that does not name one instant.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} {problem}; write it like 2027-01-31T09:30:00Z")]
pub struct InvalidTime {
    text: String,
    problem: &'static str,
}

/// Reads RFC 3339 and its usual variations: a space for the `T`, no seconds, no punctuation, `+0100`, `+01` or `UTC`.
/// It also reads the dates of HTTP and mail.
pub fn parse_time(text: &str) -> Result<Time, InvalidTime> {
    const VARIATIONS: [&str; 5] = ["%F %T%.f%#z", "%FT%T%.f%#z", "%F %R%#z", "%FT%R%#z", "%Y%m%dT%H%M%S%.f%#z"];
    let text = text.trim();
    let time = text.parse().or_else(|_| DateTime::parse_from_rfc2822(text)).ok();
    let time = time.or_else(|| VARIATIONS.iter().find_map(|format| DateTime::parse_from_str(text, format).ok()));
    time.map(|time| time.to_utc()).ok_or_else(|| {
        let problem = if let Ok((_, after_date)) = NaiveDate::parse_and_remainder(text, "%F") {
            if after_date.is_empty() {
                "needs a time of day and a time zone"
            } else {
                "has no time zone, or no valid time of day"
            }
        } else if text.parse::<f64>().is_ok() {
            "is a number, which could count seconds or milliseconds"
        } else {
            "is not a time"
        };
        InvalidTime { text: text.chars().take(64).collect(), problem }
    })
}

/// `time + wait`, with waits cut to a century so that the sum fits every database.
pub(crate) fn after(time: Time, wait: Duration) -> Time {
    const CENTURY: TimeDelta = TimeDelta::days(36_500);
    time + TimeDelta::from_std(wait).map_or(CENTURY, |wait| wait.min(CENTURY))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usual_spellings_name_the_same_instant() {
        let expected = parse_time("2027-01-31T09:30:00Z").unwrap();
        for text in [
            "2027-01-31 09:30:00+00",
            "2027-01-31T10:30:00+0100",
            "2027-01-31 09:30:00.000 UTC",
            "2027-01-31T10:30:00+01",
            "2027-01-31T09:30Z",
            "20270131T093000Z",
            "Sun, 31 Jan 2027 09:30:00 GMT",
        ] {
            assert_eq!(parse_time(text), Ok(expected), "{text}");
        }
    }

    #[test]
    fn a_time_without_a_zone_is_ambiguous() {
        assert!(parse_time("2027-01-31T09:30:00").unwrap_err().to_string().contains("time zone"));
    }
}
