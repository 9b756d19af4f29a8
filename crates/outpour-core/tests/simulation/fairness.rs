//! Who gets the sink when there is more to send than it takes.

use crate::world::{LIMITS, World};
use chrono::TimeDelta;
use outpour_core::*;
use std::time::Duration;

#[test]
fn a_flood_costs_no_rows_and_delays_another_tenant_by_a_moment() {
    let (mut world, mut sent) = (World::new(), Vec::new());
    for number in 0..30_000 {
        world.database.publish("t", &format!("{}/{number}", if number % 3 == 0 { "loud" } else { "louder" }));
    }
    let quiet = world.database.publish("t", "quiet/1");
    let mut sink = |event: &Envelope, _| {
        sent.push(event.position());
        (Outcome::Delivered, 200)
    };
    world.run(TimeDelta::seconds(1), &mut sink);
    assert!(world.database.waiting.is_empty() && !world.database.owed.includes(&world.database.committed[&quiet]));
    world.restart();
    world.run(TimeDelta::seconds(300), &mut sink);
    assert_eq!(world.database.owed, PositionSet::starting_at(quiet + 1).into());
    assert!(sent.len() <= 30_001 + LIMITS.concurrency, "only what was in flight is repeated");
    assert_eq!(PositionSet::from_iter(sent), PositionSet::starting_at(1).below(quiet + 1));
}

#[test]
fn a_capped_tenant_leaves_room_for_the_others() {
    let (mut world, mut sent) = (World::with(Limits { tenant_concurrency: Some(3), ..LIMITS }), Vec::new());
    (0..100).for_each(|number| _ = world.database.publish("t", &format!("hangs/{number}")));
    let mut sink = |event: &Envelope, _| {
        sent.push(event.tenant_id().unwrap().to_owned());
        (Outcome::Delivered, 15_000)
    };
    world.run(TimeDelta::seconds(1), &mut sink);
    world.database.publish("t", "other/1");
    world.run(TimeDelta::milliseconds(1), &mut sink);
    assert_eq!(sent, ["hangs", "hangs", "hangs", "other"]);
}

#[test]
fn a_rate_is_kept_and_idle_time_buys_no_burst() {
    let (mut world, mut sent) = (World::with(Limits { interval: Some(Duration::from_millis(10)), ..LIMITS }), 0);
    world.run(TimeDelta::seconds(60), |_, _| unreachable!());
    (0..1000).for_each(|number| _ = world.database.publish("t", &number.to_string()));
    world.run(TimeDelta::seconds(3), |_, _| {
        sent += 1;
        (Outcome::Delivered, 1)
    });
    assert!((300..=303).contains(&sent), "{sent}");
}

#[test]
fn only_a_few_slow_keys_are_moved_to_rows_and_not_a_sink_full_of_them() {
    let (across, in_order) = (Batching::AcrossKeys(100), Batching::InOrder(500));
    for (batching, keys, are_moved) in [(across, 10, true), (across, 400, false), (in_order, 1, true)] {
        let mut world = World::with(Limits { batching, ..LIMITS });
        (0..5000).for_each(|number| _ = world.database.publish("t", &(number % keys).to_string()));
        world.run(TimeDelta::seconds(1), |_, _| (Outcome::Delivered, 5000));
        assert_eq!(!world.database.waiting.is_empty(), are_moved, "{keys} keys");
    }
}
