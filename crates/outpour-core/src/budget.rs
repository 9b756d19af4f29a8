//! Cuts a list of things to a number of bytes.

/// How many of the first items it takes to use `budget` up. The last may overdraw it, so none is too large to fit.
pub fn count_within(budget: usize, weights: impl IntoIterator<Item = usize>) -> usize {
    let spent_before = weights.into_iter().scan(0, |spent, weight| Some(std::mem::replace(spent, *spent + weight)));
    spent_before.take_while(|spent| *spent < budget).count()
}

#[test]
fn the_item_that_uses_the_budget_up_is_the_last() {
    assert_eq!([0, 1, 5, 6, 99].map(|budget| count_within(budget, [5, 50, 1])), [0, 1, 1, 2, 3]);
}
