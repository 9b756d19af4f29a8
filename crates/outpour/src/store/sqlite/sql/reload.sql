-- Returns the first waiting rows of some keys, by turn. $1 consumer, $2 JSON array of {key, rows}.
-- LIMIT cannot depend on the outer row, so each key's rows are walked one index seek at a time.
with recursive walk (key, turn, remaining) as (
    select value ->> 'key', -1, value ->> 'rows' from json_each($2)
    union all
    select key, (
        select min(turn) from event_waiting waiting
        where consumer = $1 and waiting.key = walk.key and waiting.turn > walk.turn
    ), remaining - 1
    from walk where remaining > 0 and turn is not null
)
select position, waiting.key, waiting.turn, weight, attempts, due_at, last_error, envelope is not null as copies
from walk cross join event_waiting waiting on consumer = $1 and waiting.key = walk.key and waiting.turn = walk.turn
order by waiting.turn
