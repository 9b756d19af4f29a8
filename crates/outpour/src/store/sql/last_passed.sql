-- Returns, for some dead letters of consumer $1, the last later event of the same key below $2 that is neither dead
-- nor waiting, if there is one. A key is an ordering_key, or else a subject.
select position as letter, coalesce((
    select position from event_outbox event
    where ordering_key = letter.ordering_key /* passed */
), (
    select position from event_outbox event
    where letter.ordering_key is null and ordering_key is null and subject_id = letter.subject_id
        and coalesce(subject_type, '') = coalesce(letter.subject_type, '') /* passed */
)) as position
from dead_letter_events letter
where consumer = $1 and /* among */
