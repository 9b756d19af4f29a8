-- Returns what keeps a relay from working with this database at all. It reads only the catalog.
select 'standby' as "check", 'the database is a standby, or read-only for this role' as problem,
    'connect to the primary, or turn default_transaction_read_only off' as remedy
where pg_is_in_recovery() or current_setting('default_transaction_read_only')::boolean
union all
select 'row-level-security', format('row-level security on %s would hide rows from relays, so they stop', relname),
    format('alter table outpour.%I disable row level security, or: alter role %I bypassrls', relname, current_user)
from pg_class where relnamespace = to_regnamespace('outpour') and relkind in ('r', 'p') and row_security_active(oid)
union all
select 'grants', format('the role %s lacks rights on %s', current_user, string_agg(relname, ', ' order by relname)),
    format('grant usage on schema outpour to %1$I; '
        'grant select, insert, update, delete on all tables in schema outpour to %1$I; '
        'grant usage, select, update on all sequences in schema outpour to %1$I', current_user)
from pg_class
where relnamespace = to_regnamespace('outpour') and relname !~ '^event_outbox_[0-9]+$' and exists (
    select from unnest(array['select', 'insert', 'update', 'delete']) needed
    where not has_schema_privilege(relnamespace, 'usage') and relkind = 'r' or case
        when relkind in ('r', 'p') then not has_table_privilege(oid, needed)
        when relkind = 'S' and needed in ('select', 'update') then not has_sequence_privilege(oid, needed)
    end
)
having count(*) > 0
