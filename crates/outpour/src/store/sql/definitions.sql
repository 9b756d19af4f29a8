-- Returns the definition that consumer $1 last ran with, and any newer one that a relay may be about to bring.
-- A webhook that was added at run time has none of those.
select other.definition from event_consumer own
join event_consumer_revision running on running.consumer = own.name and running.definition = own.definition
join event_consumer_revision other on other.consumer = own.name and other.revision >= running.revision
where own.name = $1 and (own.changed_in = 0 or other.revision = running.revision)
