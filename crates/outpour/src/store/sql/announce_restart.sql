-- Makes relays read the waiting rows afresh where a hold is being lifted: a held row has lost its dead letter, or a
-- dead letter's row is no longer held. $1 consumer, $2 the due time of held rows. Writes event_consumer.
update event_consumer set restarts = restarts + 1
where name = $1 and exists (
    select 1 from event_waiting left join dead_letter_events letter using (consumer, position)
    where consumer = $1 and /* among */
        and turn is not null and (letter.event_id is null) = (due_at is not distinct from $2)
)
