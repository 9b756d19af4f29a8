-- Returns the positions of the dead letters of consumer $1, if it has had more than one definition.
select position from dead_letter_events
where consumer = $1 and (select count(*) from event_consumer_revision where consumer = $1) > 1
order by position
