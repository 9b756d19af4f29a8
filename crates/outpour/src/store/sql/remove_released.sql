-- Deletes held rows, whose dead letters are gone. $1 consumer, $2 the due time of held rows. Writes event_waiting.
delete from event_waiting where consumer = $1 and /* among */ and turn is not null and due_at = $2
