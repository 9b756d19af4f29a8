//! Many events in one request.

use super::{Call, Format, Outcome, Webhook, digest};
use foldhash::HashSet;
use outpour_core::Envelope;

/// A request takes no further event once its body is this large. Many servers refuse a megabyte.
const FULL_BODY: usize = 768 << 10;
/// One call gives up on the rest of its events after this many have failed by themselves.
const FAILURES: usize = 3;

impl Webhook {
    /// A request that fails is split in two, until the event that is to blame fails alone.
    pub(super) async fn post_batch(&self, events: &[Envelope], call: Call<'_>) -> Vec<Outcome> {
        let (mut outcomes, mut failed_keys) = (vec![Outcome::Untried; events.len()], HashSet::default());
        let mut parts: Vec<Vec<usize>> = vec![(0..events.len()).collect()];
        while let Some(mut part) = parts.pop().filter(|_| failed_keys.len() < FAILURES && !call.is_stopping()) {
            part.retain(|place| !failed_keys.contains(&events[*place].key()));
            let (body, taken) = self.array(part.iter().map(|place| &events[*place]));
            if taken == 0 {
                continue;
            }
            parts.push(part.split_off(taken));
            let is_cloud = self.format == Format::CloudEvents;
            let content_type = if is_cloud { "application/cloudevents-batch+json" } else { "application/json" };
            match self
                .post_within(call.timeout(), self.request(format!("batch_{}", digest(&body)), content_type, body))
                .await
            {
                Outcome::Delivered => part.into_iter().for_each(|place| outcomes[place] = Outcome::Delivered),
                Outcome::Retry { .. } if taken > 1 => parts.extend([part.split_off(taken / 2), part]),
                outcome @ Outcome::Retry { .. } => {
                    failed_keys.insert(events[part[0]].key());
                    outcomes[part[0]] = outcome;
                }
                outage => {
                    outcomes[part[0]] = outage;
                    break;
                }
            }
        }
        outcomes
    }

    /// The body, and how many of the events it has.
    fn array<'a>(&self, events: impl Iterator<Item = &'a Envelope>) -> (Vec<u8>, usize) {
        let (mut body, mut taken) = (Vec::new(), 0);
        for event in events {
            if taken > 0 && body.len() + event.payload().len() > FULL_BODY {
                break;
            }
            body.push(if taken == 0 { b'[' } else { b',' });
            self.format.write(event, &mut body);
            taken += 1;
        }
        body.push(b']');
        (body, taken)
    }
}
