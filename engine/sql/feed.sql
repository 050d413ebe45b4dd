-- A stream's group is a queue of pointers into the log, topped up just before it is claimed from. Leases,
-- retries, order and dead letters are then a queue's.

create type feed as (
    store_id bigint,
    stream_id bigint,
    band smallint,
    cursor bigint,
    cutoff bigint,
    -- Empty for all.
    tags bigint[],
    slots integer
);

create type pointer as (
    store_id bigint, band smallint, cutoff bigint, id uuid, key bigint, at bigint, published_at bigint, payload bytea
);

-- `more` says that the feed stopped before the end of the log.
create type fed as (store_id bigint, pointers integer, more boolean);

-- No content starts with this byte.
create function is_pointer(payload bytea) returns boolean language sql immutable as $$
    select octet_length(payload) = 17 and get_byte(payload, 0) = 2
$$;

create function pointer_field(payload bytea, start integer) returns bigint language sql immutable as $$
    select ('x' || encode(substr(payload, start, 8), 'hex'))::bit(64)::bigint
$$;

-- Nothing, if it is no pointer or its entry has gone.
create function entry_payload(pointer bytea) returns setof bytea language sql stable as $$
    select payload from stream_entry
    where is_pointer(pointer) and store_id = pointer_field(pointer, 2) and at = pointer_field(pointer, 10)
$$;

create function real_payload(stored bytea) returns bytea language plpgsql stable as $$
begin
    if not is_pointer(stored) then
        return stored;
    end if;
    return (select payload from entry_payload(stored) payload);
end $$;

-- Moves the position of each group that has too little ready. Blocks, in the order of the groups' stores.
create function feed_read(feeds feed[], out pointers pointer[], out results fed[]) language plpgsql as $$
declare
    now bigint := clock();
    furthest_ahead constant integer := 10000;
    f feed;
    ready integer;
    after bigint;
    size integer;
    read record;
begin
    foreach f in array feeds loop
        if is_grouped(f.band) then
            select count(*) into ready from (
                select from message_group where store_id = f.store_id and band = f.band and band >= 0
                  and ready_at between f.cursor and now limit f.slots) r;
        else
            select count(*) into ready from (
                select from message where store_id = f.store_id and band = f.band and band >= 0
                  and visible_at between f.cursor and now and retained_from > f.cutoff limit f.slots) r;
        end if;
        continue when ready = f.slots;
        -- Behind keys that are blocked, it reads only so far ahead. The running total spares most counts.
        if is_grouped(f.band) and (select messages from store where id = f.store_id) >= furthest_ahead then
            continue when exists (
                select from message where store_id = f.store_id and band = f.band and band >= 0
                  and retained_from > f.cutoff offset furthest_ahead - 1);
        end if;
        -- A group that is up to date locks nothing, and so writes nothing.
        select at into after from stream_position p
        where store_id = f.store_id
          and p.at < (select max(at) from stream_entry where store_id = f.stream_id and at > f.cutoff)
        for update;
        continue when not found;

        -- The batch's feeds share a bound on their work.
        size := greatest(f.slots, least(case when cardinality(f.tags) > 0 then 1000 else 200 end, 2000 / cardinality(feeds)));
        select max(at) as last_at, count(*) = size as more,
               array_agg(row(f.store_id, f.band, f.cutoff, id, key, at, published_at,
                             '\x02'::bytea || int8send(f.stream_id) || int8send(at))::pointer)
                   filter (where cardinality(f.tags) = 0 or tag = any (f.tags)) as pointers
        into read
        from (select id, at, published_at, tag, key from stream_entry
              where store_id = f.stream_id and at > greatest(after, f.cutoff) order by at limit size) e;
        continue when read.last_at is null;
        update stream_position set at = read.last_at where store_id = f.store_id;
        pointers := pointers || read.pointers;
        results := results || row(f.store_id, coalesce(cardinality(read.pointers), 0), read.more)::fed;
    end loop;
end $$;

-- The batch's groups, with those that the pointers join.
create function feed_groups(groups group_ref[], pointers pointer[]) returns group_ref[]
language plpgsql as $$
begin
    return array(
        select distinct on ((g).store_id, (g).group_key, (g).band) g from (
            select g from unnest(groups) g
            union all
            select row(store_id, key, band, true, cutoff)::group_ref from unnest(pointers) where is_grouped(band)
        ) both_kinds);
end $$;

-- Their groups are locked.
create function feed_insert(pointers pointer[], now bigint) returns void language plpgsql as $$
declare
    base bigint := now - cardinality(pointers);
begin
    insert into message (id, store_id, band, group_key, sequence, visible_at, sent_at, retained_from, lease, payload)
    select id, store_id, band, case when is_grouped(band) then key end,
           case when is_grouped(band) then nextval('message_sequence') end,
           base + ordinality, published_at, at, 0, payload
    from unnest(pointers) with ordinality;
end $$;
