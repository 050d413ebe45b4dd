-- Message groups. Whoever changes a grouped message first locks the group's row, then reads and
-- writes its messages in later statements, and refreshes the row before committing.

create type group_ref as (store_id bigint, group_key bigint, band smallint, ordered boolean, cutoff bigint);

-- Tells gateways that a band has something to receive from `at` on.
create type wake as (store_id bigint, band smallint, at bigint);

-- Blocks, in key order. Makes the rows that are missing.
create function group_lock(groups group_ref[], now bigint) returns void language plpgsql as $$
begin
    insert into message_group as g (store_id, group_key, band, head, ready_at)
    select r.store_id, r.group_key, r.band,
           case when r.ordered then nextval('message_sequence') else now - 1000000 end, now
    from unnest(groups) r
    order by 1, 2, 3
    on conflict (store_id, group_key, band) do update set head = g.head where false;
end $$;

-- Brings locked rows into line with their messages. A group that was just `served` goes to the back
-- of the line; any other that was ready keeps its place. Uses message_grouped.
create function group_refresh(groups group_ref[], now bigint, served boolean) returns wake[]
language plpgsql as $$
declare
    wakes wake[];
begin
    with found as (
        select r.store_id, r.band, g.ctid as tid, m.position,
               g.ready_at as was_ready_at, served or m.position < g.head as head_moved,
               case when not served and g.ready_at <= now and m.ready_at <= now then g.ready_at
                    else greatest(m.ready_at, now) end as ready_at
        from unnest(groups) r
        cross join lateral (
            select ctid, head, ready_at from message_group g
            where g.store_id = r.store_id and g.group_key = r.group_key and g.band = r.band
            limit 1
        ) g
        left join lateral (
            select coalesce(sequence, visible_at) as position,
                   least(visible_at, expiry(expires_at, retained_from, r.cutoff, now)) as ready_at
            from message m
            where m.store_id = r.store_id and m.group_key = r.group_key and m.band = r.band
              -- Unordered groups go by visible time, which this transaction may have lowered to now.
              and coalesce(sequence, visible_at)
                  >= case when r.ordered then g.head else least(g.head, now - 1000000) end
              and expiry(expires_at, retained_from, r.cutoff, now) > now
            order by coalesce(sequence, visible_at)
            limit 1
        ) m on true
    ), emptied as (
        delete from message_group where ctid = any (array(select tid from found where position is null))
    ), changed as (
        update message_group g set head = f.position, ready_at = f.ready_at
        from found f
        where g.ctid = f.tid and f.position is not null and (f.head_moved or f.ready_at <> f.was_ready_at)
    )
    select array_agg(row(store_id, band, ready_at)::wake) into wakes from found where position is not null;
    return wakes;
end $$;
