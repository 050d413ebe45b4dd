-- The history behind charts. A store is sampled only after it has changed, so a missing sample means that
-- the one before still holds.

-- Samples up to `size` stores that are due. Returns whether there were any.
create function sample_stores(size integer) returns boolean language plpgsql as $$
declare
    now bigint := clock();
    s store;
    q queue;
    bands smallint[];
    started_at bigint;
    counts record;
    span bigint[];
begin
    for s in select * from store where sample_due_at <= now order by sample_due_at limit size for update skip locked loop
        select * into q from queue where id = s.queue_id and s.discarded_at is null;
        if not found then
            update store set sample_due_at = null where id = s.id;
            continue;
        end if;
        bands := bands_of(q);
        started_at := clock();
        select * into counts from inspect_counts(
            array[row(q.id, q.version, s.id, retention_cutoff(q, now), bands)::probe], '{0}', 100, 1000);
        if s.live_from > now - seconds(10) then
            -- The clock has gone back.
            s.live_from := 0;
        elsif clock() - started_at > 20000000 then
            -- A slow count has crossed dead rows. The margin is for sends that have yet to commit.
            select least(min(m.visible_at), now - seconds(10)) into s.live_from
            from unnest(bands) b
            cross join lateral (
                select visible_at from message
                where store_id = s.id and band = b and band >= 0 and visible_at between s.live_from and now - seconds(10)
                order by visible_at limit 1
            ) m;
        end if;
        -- Minutes for an hour, and quarters of an hour for a day.
        foreach span slice 1 in array array[[seconds(60), seconds(3600)], [seconds(900), seconds(86400)]] loop
            insert into sample as old
            values (q.id, span[1], now - now % span[1], s.added, s.received, s.removed,
                    counts.ready, counts.in_flight, counts.delayed, counts.oldest_at)
            on conflict (queue_id, step, at) do update set
                added = old.added + s.added, received = old.received + s.received, removed = old.removed + s.removed,
                ready = counts.ready, in_flight = counts.in_flight, delayed = counts.delayed,
                oldest_at = counts.oldest_at;
            delete from sample where queue_id = q.id and step = span[1] and at < (
                select max(at) from sample where queue_id = q.id and step = span[1] and at <= now - span[2]);
        end loop;
        -- A group falls behind without changing.
        update store set sample_due_at = now + seconds(5) where ctid = any (array(
            select g.ctid from stream_position p join store g on g.id = p.store_id
            where p.stream_id = s.id and g.sample_due_at is null for update of g skip locked));
        update store set
            added = 0, received = 0, removed = 0, live_from = s.live_from,
            sampled = array[counts.ready, counts.in_flight, counts.delayed, counts.oldest_at],
            -- Hidden messages become ready with time alone.
            sample_due_at = case when counts.in_flight + counts.delayed > 0 then now + seconds(30) end
        where id = s.id;
    end loop;
    return found;
end $$;
