//! Writes the triggers of a captured table. SQLite keeps them in step when a table or a column is renamed, and refuses
//! to drop a column that they name.

use crate::store::capture::{Adoption, Checked, Table, Triggers, literal};

pub(super) const TRIGGERS: Triggers = Triggers {
    capture,
    adopt,
    release: |table| table.triggers().map(|trigger| format!("drop trigger {};\n", quoted(trigger))).collect(),
};

fn capture(table: &Table, Checked { name, key, columns, tenant }: &Checked) -> String {
    let has_changed = |column: &String| format!("old.{0} is not new.{0} collate binary", quoted(column));
    let object = |row: &str, only_changed: bool| {
        let member = |column: &String| {
            let condition = if only_changed { format!(" where {}", has_changed(column)) } else { String::new() };
            format!("select {} as name, {} as value{condition}", literal(column), json_text(row, column))
        };
        let members: Vec<_> = columns.iter().map(member).collect();
        format!(
            "'\"{row}\":' || (select json_group_object(name, json(value)) from (\n            {}))",
            members.join("\n            union all ")
        )
    };
    let any_changed = columns.iter().map(has_changed).collect::<Vec<_>>().join(" or ");
    // A row that moves to another tenant must not show either of them the other's values.
    let moved = tenant.as_ref().map_or("false".into(), has_changed);
    let (when_changed, when_moved) = (format!(" when not ({moved}) and ({any_changed})"), format!(" when {moved}"));
    let mut changes = vec![
        ("insert", "created", "new", "", object("new", false)),
        (
            "update",
            "updated",
            "new",
            &when_changed,
            format!("{} || ',' || {}", object("new", false), object("old", true)),
        ),
        ("delete", "deleted", "old", "", object("old", false)),
    ];
    if tenant.is_some() {
        changes.push(("update", "created", "new", &when_moved, object("new", false)));
        changes.push(("update", "deleted", "old", &when_moved, object("old", false)));
    }
    let trigger = |(change, happened, row, when, members): (&str, &str, &str, &str, String)| {
        let key: Vec<_> = key.iter().map(|column| value(row, column)).collect();
        let subject = if let [only] = &key[..] { only.clone() } else { format!("json_array({})", key.join(", ")) };
        format!(
            "create trigger {} after {change} on {}{when}\nbegin
    insert into event_outbox (event_type, tenant_id, subject_type, subject_id, payload)
    select {}, {}, {}, {}, case
        when length(cast(payload as blob)) > max_payload_bytes then '{{\"truncated\":true}}' else payload
    end from event_outbox_settings, (
        select '{{' || {members} || '}}' as payload
    );\nend;\n",
            trigger_name(&format!("capture_{change}_{happened}"), table),
            table.quoted(),
            literal(&format!("{name}.{happened}")),
            tenant.as_ref().map_or("null".into(), |column| field(&value(row, column))),
            literal(name),
            field(&subject),
        )
    };
    changes.into_iter().map(trigger).collect()
}

fn adopt(table: &Table, adoption: &Adoption) -> String {
    let of = |column: &String| field(&value("new", column));
    let (id, payload) =
        (format!("new.{}", quoted(&adoption.id)), format!("cast(new.{} as text)", quoted(&adoption.payload)));
    let uuid = [8, 4, 4, 4, 12].map(|digits| "[0-9a-f]".repeat(digits)).join("-");
    format!(
        "create trigger {} after insert on {}\nbegin
    insert into event_outbox (event_id, event_type, tenant_id, subject_type, subject_id, payload) values (
        case when lower({id}) glob '{uuid}' then lower({id}) end,
        coalesce(nullif(trim({}), ''), nullif(trim({aggregate}), ''), {}),
        {},
        {aggregate},
        {},
        case when json_valid({payload}) then {payload} else json_quote({payload}) end
    );\nend;\n",
        trigger_name("adopt", table),
        table.quoted(),
        of(&adoption.event_type),
        literal(table.table_name()),
        adoption.tenant.as_ref().map_or("null".into(), of),
        of(&adoption.aggregate_id),
        aggregate = of(&adoption.aggregate_type),
    )
}

/// SQLite's own conversion would cut a real to 15 digits, and write infinity as no JSON can.
fn json_text(row: &str, column: &str) -> String {
    let real = format!("{row}.{}", quoted(column));
    format!(
        "case when typeof({real}) <> 'real' then json_quote({}) when abs({real}) < 9e999 then quote({real}) end",
        value(row, column)
    )
}

/// A table that has been renamed keeps triggers that are named after its old name.
fn trigger_name(purpose: &str, table: &Table) -> String {
    quoted(&format!("outpour_{purpose}_{}_{:04x}", table.table_name(), fastrand::u16(..)))
}

/// JSON cannot hold a blob, and any column can.
fn value(row: &str, column: &str) -> String {
    format!("case typeof({row}.{0}) when 'blob' then lower(hex({row}.{0})) else {row}.{0} end", quoted(column))
}

/// A value that no field could hold must not fail the application's write.
fn field(value: &str) -> String {
    format!(
        "(select case when length(cast(text as blob)) > 1024 or instr(text, char(0)) \
        or text glob '*[' || char(1, 45, 31, 127, 45, 159) || ']*' then substr(lower(hex(text)), 1, 1024) else text end \
        from (select cast({value} as text) as text))"
    )
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
