//! The shards that a relay has yet to run, and what it has done for each consumer. Only a drain ever finishes one.

use super::Drained;
use super::allotment::{Case, Verdict};
use super::roster::Member;
use crate::ConsumerState;
use crate::store::Standing;
use outpour_core::Time;
use std::collections::{BTreeMap, BTreeSet};

/// A consumer's place in the roster, and the index of a shard.
pub(super) type Slot = (usize, u32);

#[derive(Default)]
pub(super) struct Agenda {
    pub left: BTreeSet<Slot>,
    /// By place in the roster.
    pub done: Vec<Drained>,
    /// When the leases of other relays were first seen to expire.
    first_expiry: BTreeMap<Slot, Option<Time>>,
}

impl Agenda {
    pub fn add_newcomers(&mut self, members: &[Member]) {
        for (place, Member { consumer, .. }) in members.iter().enumerate().skip(self.done.len()) {
            self.left.extend((0..consumer.shards).map(|index| (place, index)));
            self.done.push(Drained { consumer: consumer.name.clone(), ..Drained::default() });
        }
    }

    /// What was cut short is claimed again, or reported as skipped, after the next survey.
    pub fn record(&mut self, slot: Slot, lane: Drained, was_stopped: bool) {
        if lane.skipped.is_none() && !was_stopped {
            self.left.remove(&slot);
        }
        let all = &mut self.done[slot.0];
        all.add(&lane);
        all.blocked = lane.blocked.or(all.blocked.take());
    }

    /// A drain waits for the lease of a relay that has died, but not for one that is being renewed.
    pub fn skip_unless_dying(
        &mut self,
        case: &Case,
        is_free: impl Fn(&Standing) -> bool,
        is_running: impl Fn(&Slot) -> bool,
    ) {
        for standing in case.leases {
            let (slot, expiry) = ((case.place, standing.lease.shard.index), standing.holder_expires_at);
            let may_come = is_free(standing) || *self.first_expiry.entry(slot).or_insert(expiry) == expiry;
            if is_running(&slot) || (case.verdict != Verdict::StandAside && may_come) {
                continue;
            }
            let is_lost = |other: &Slot| *other == slot || (other.0 == case.place && case.verdict != Verdict::Run);
            let before = self.left.len();
            self.left.retain(|other| !is_lost(other) || is_running(other));
            let drained = &mut self.done[case.place];
            match standing.state {
                _ if self.left.len() == before => {}
                ConsumerState::Active => drained.skipped = Some("another relay runs it".into()),
                ConsumerState::Disabled => {
                    _ = drained.blocked.get_or_insert("it is disabled until it is resumed".into())
                }
                _ => drained.skipped = Some("it is paused".into()),
            }
        }
    }
}
