-- Deletes the dead letters that `redrive` copied. Writes dead_letter_events. $1 consumer, $2 the due time of held rows.
delete from dead_letter_events as letter
where consumer = $1 and /* among */ and exists (
    select 1 from event_waiting waiting
    where waiting.consumer = $1 and waiting.position = letter.position and due_at is distinct from $2
)
