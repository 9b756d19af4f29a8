-- Trigger functions that publish for the application's own tables. They find columns by name as they run, so that no
-- later ALTER TABLE can make them fail: a column that has gone is left out.

-- A value that no field could hold must not fail the application's write.
create function outpour.as_field(value text) returns text language sql immutable as $$
    select case when octet_length(value) > 1024 or value ~ '[\u0001-\u001f\u007f-\u009f]' then md5(value) else value end
$$;

-- For a row that jsonb refuses, as when a json column holds \u0000: the named columns, and such a one as text.
create function outpour.readable_columns(source anyelement, names jsonb) returns jsonb language plpgsql as $$
declare
    name text;
    value jsonb;
    readable jsonb := '{}';
begin
    for name in select text from jsonb_array_elements_text(names) text where text is not null loop
        begin
            execute format('select to_jsonb(($1).%I)', name) into value using source;
        exception
            when undefined_column then continue;
            when data_exception then execute format('select to_jsonb(($1).%I::text)', name) into value using source;
        end;
        readable := readable || jsonb_build_object(name, value);
    end loop;
    return readable;
end $$;

create function outpour.publish_change(settings jsonb, old_row jsonb, new_row jsonb) returns void language plpgsql as $$
declare
    happened text := case when old_row is null then '.created' when new_row is null then '.deleted' else '.updated' end;
    latest jsonb := coalesce(new_row, old_row);
    old_values jsonb;
    new_values jsonb;
    subject text;
    payload text;
begin
    select
        jsonb_object_agg(name, old_row -> name) filter (where old_row ? name and old_row -> name is distinct from new_row -> name),
        jsonb_object_agg(name, new_row -> name) filter (where new_row ? name)
    into old_values, new_values from jsonb_array_elements_text(settings -> 'columns') name;
    if happened = '.updated' and old_values is null then
        return;
    end if;
    if jsonb_array_length(settings -> 'key') = 1 then
        subject := latest ->> (settings -> 'key' ->> 0);
    else
        select '[' || string_agg((latest -> name)::text, ',' order by place) || ']' into subject
        from jsonb_array_elements_text(settings -> 'key') with ordinality key (name, place);
    end if;
    payload := '{' || concat_ws(',', '"new":' || new_values::text, '"old":' || old_values::text) || '}';
    if octet_length(payload) > 16384 or length(payload) - length(translate(payload, '{[', '')) > 100 then
        begin
            perform outpour.check_payload(payload);
        exception when invalid_parameter_value then
            payload := '{"truncated":true}';
        end;
    end if;
    insert into outpour.event_outbox (event_type, tenant_id, subject_type, subject_id, payload) values (
        (settings ->> 'name') || happened,
        outpour.as_field(latest ->> (settings ->> 'tenant')), settings ->> 'name', outpour.as_field(subject), payload::json);
end $$;

-- The settings make a row's subject the same from every session. Its argument is JSON with name, key, columns and tenant.
create function outpour.capture() returns trigger language plpgsql
set timezone = 'UTC' set bytea_output = hex set intervalstyle = postgres set extra_float_digits = 1 as $$
declare
    settings jsonb := tg_argv[0];
    old_row jsonb;
    new_row jsonb;
begin
    begin
        old_row := to_jsonb(old);
        new_row := to_jsonb(new);
    exception when data_exception then
        if tg_op <> 'INSERT' then
            old_row := outpour.readable_columns(old, settings -> 'columns' || (settings -> 'tenant'));
        end if;
        if tg_op <> 'DELETE' then
            new_row := outpour.readable_columns(new, settings -> 'columns' || (settings -> 'tenant'));
        end if;
    end;
    -- A row that moves to another tenant must not show either of them the other's values.
    if tg_op = 'UPDATE' and old_row ->> (settings ->> 'tenant') is distinct from new_row ->> (settings ->> 'tenant') then
        perform outpour.publish_change(settings, old_row, null);
        old_row := null;
    end if;
    perform outpour.publish_change(settings, old_row, new_row);
    return null;
end $$;

-- Its argument is JSON that names the columns.
create function outpour.adopt() returns trigger language plpgsql as $$
declare
    settings jsonb := tg_argv[0];
    new_row json := to_json(new);
    id text;
    aggregate text;
    payload json;
begin
    begin
        id := new_row ->> (settings ->> 'id');
    exception when data_exception then
        new_row := outpour.readable_columns(new, jsonb_path_query_array(settings, '$.*'));
        id := new_row ->> (settings ->> 'id');
    end;
    aggregate := outpour.as_field(new_row ->> (settings ->> 'aggregate_type'));
    payload := coalesce(new_row -> (settings ->> 'payload'), 'null');
    if json_typeof(payload) = 'string' then
        begin
            payload := (payload #>> '{}')::json;
        exception when invalid_text_representation then
            null; -- Text that is not JSON stays a string.
        end;
    end if;
    insert into outpour.event_outbox (event_id, event_type, tenant_id, subject_type, subject_id, payload) values (
        case when id ~* '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$' then id::uuid end,
        coalesce(nullif(btrim(outpour.as_field(new_row ->> (settings ->> 'event_type'))), ''), nullif(btrim(aggregate), ''), tg_table_name),
        outpour.as_field(new_row ->> (settings ->> 'tenant')), aggregate,
        outpour.as_field(new_row ->> (settings ->> 'aggregate_id')), payload);
    return null;
end $$;
