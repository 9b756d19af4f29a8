-- Returns the first waiting rows of some keys, by turn. $1 consumer, $2 JSON array of {key, rows}.
select waiting.* from json_to_recordset($2::json) wanted (key bigint, rows integer), lateral (
    select position, key, turn, weight, attempts, due_at, last_error, (envelope is not null)::integer as copies
    from event_waiting
    where consumer = $1 and key = wanted.key and turn is not null order by turn limit wanted.rows
) waiting
order by turn
