-- Returns up to $5 waiting rows in shard $2 of $3 of consumer $1 that have no turn and are due by $4, and the first
-- that is not. The subquery hides the limit: with stale statistics, all that is due would be sorted for each load.
select * from (
    select position, key, turn, weight, attempts, due_at from event_waiting
    where consumer = $1 and turn is null and due_at <= $4 and (key & 9223372036854775807) % $3 = $2
    order by due_at, position limit (select $5)
) due
union all
select * from (
    select position, key, turn, weight, attempts, due_at from event_waiting
    where consumer = $1 and turn is null and due_at > $4 and (key & 9223372036854775807) % $3 = $2
    order by due_at, position limit 1
) later
order by due_at, position
