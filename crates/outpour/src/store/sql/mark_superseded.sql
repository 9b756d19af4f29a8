-- Notes that some dead letters of consumer $1 are superseded.
update dead_letter_events set superseded = 1 where consumer = $1 and /* among */
