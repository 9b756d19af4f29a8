-- Deletes dead letters of consumer $1. Writes dead_letter_events.
delete from dead_letter_events where consumer = $1 and /* among */
