-- Its payload comes in an array of its own, since a row is copied whole at every step.
create type send as (
    store_id bigint,
    id uuid,
    band smallint,
    group_key bigint,
    ordered boolean,
    delay bigint,
    retention_delay bigint,
    time_to_live bigint,
    lease integer,
    deduplication_key uuid
);

-- The message that holds a deduplication key: the one just sent, or an earlier one.
create type key_holder as (key uuid, message_id uuid, sequence bigint);

-- Locks the keys in order, and numbers ordered messages as they were sent: their groups are locked.
-- A duplicate still writes its row, so that its answer waits for the standby as the first send did.
create function send_deduplicate(sends send[], now bigint) returns key_holder[] language plpgsql as $$
declare
    holders key_holder[];
begin
    with numbered as materialized (
        select store_id, deduplication_key as key, id, ordinality,
               case when ordered then nextval('message_sequence') end as sequence
        from unnest(sends) with ordinality
        where deduplication_key is not null
    ), held as (
        insert into deduplication as d (store_id, key, message_id, sequence, expires_at)
        select distinct on (store_id, key) store_id, key, id, sequence, now + seconds(300)
        from numbered
        order by store_id, key, ordinality
        on conflict (store_id, key) do update set
            message_id = case when d.expires_at <= now then excluded.message_id else d.message_id end,
            sequence = case when d.expires_at <= now then excluded.sequence else d.sequence end,
            expires_at = case when d.expires_at <= now then excluded.expires_at else d.expires_at end
        returning row(key, message_id, sequence)::key_holder as holder
    )
    select array_agg(holder) into holders from held;
    return holders;
end $$;

create function send_insert(sends send[], payloads bytea[], now bigint) returns void language plpgsql as $$
declare
    -- Visible times are a nanosecond apart, which keeps the order of sending without another index column.
    base bigint := now - cardinality(sends);
begin
    insert into message (id, store_id, band, group_key, visible_at, sent_at, retained_from, expires_at, lease,
                         payload, sequence)
    select id, store_id, band, group_key, base + ordinality + delay, now, now + retention_delay,
           now + time_to_live, lease, payloads[ordinality],
           case when ordered then
               (select sequence from deduplication d where d.store_id = s.store_id and key = s.deduplication_key)
           end
    from unnest(sends) with ordinality s
    where deduplication_key is null
       or id = (select message_id from deduplication d where d.store_id = s.store_id and key = s.deduplication_key);
end $$;
