-- Reads that run outside the shared lane, because their cost depends on the table's state.

create type probe as (queue_id bigint, version bigint, store_id bigint, cutoff bigint, bands smallint[]);

-- Scans each band from its very start for the first message or group that is ready by `horizon` from
-- now, and times the scan. `heads` is null if the queue has changed.
create function inspect_heads(probes probe[], horizon bigint)
returns table (now bigint, heads bigint[], took bigint) language plpgsql as $$
declare
    p probe;
begin
    foreach p in array probes loop
        now := clock();
        select array_agg(case
            when is_grouped(b) then (
                select ready_at from message_group
                where store_id = p.store_id and band = b and band >= 0 and ready_at <= now + horizon
                order by ready_at limit 1)
            else (
                select visible_at from message
                where store_id = p.store_id and band = b and band >= 0 and visible_at <= now + horizon
                  and expiry(expires_at, retained_from, p.cutoff, now) > now
                order by visible_at limit 1)
            end)
        into heads
        from unnest(p.bands) b
        where p.version = (select version from queue where id = p.queue_id);
        took := clock() - now;
        return next;
    end loop;
end $$;

-- Counts at most `cap` live messages whose visible time is in a range. `more` says that it stopped.
create function inspect_range(store bigint, bands smallint[], cutoff bigint, after bigint, until bigint, cap bigint,
                              now bigint)
returns table (received bigint, unreceived bigint, oldest_at bigint, more boolean) language sql stable as $$
    select count(*) filter (where live and receive_count > 0), count(*) filter (where live and receive_count = 0),
           min(case when receive_count > 0 then sent_at when visible_at <= now then visible_at end) filter (where live),
           count(*) > cap
    from (
        select m.* from unnest(bands) b
        cross join lateral (
            select receive_count, sent_at, visible_at, expiry(expires_at, retained_from, cutoff, now) > now as live
            from message
            where store_id = store and band = b and band >= 0 and visible_at > after and visible_at <= until
            limit cap + 1
        ) m
        limit cap + 1
    ) m
$$;

-- A row for each probe, exact up to the caps. Beyond them the store's totals stand in, with the caller's
-- `unflushed` change. The oldest message is the oldest of those counted, and a delayed one ages from when
-- it is due. For a stream's group, the entries that it has not taken yet are ready too.
create function inspect_counts(probes probe[], unflushed bigint[], ready_cap bigint, hidden_cap bigint)
returns table (ready bigint, in_flight bigint, delayed bigint, oldest_at bigint) language plpgsql as $$
declare
    now bigint := clock();
    seen record;
    untaken record;
begin
    for seen in
        select p.store_id, p.cutoff, totals.messages + unflushed[p.ordinality] as total,
               totals.in_flight as surveyed_in_flight, totals.delayed as surveyed_delayed,
               visible.received + visible.unreceived as ready,
               hidden.received as in_flight, hidden.unreceived as delayed, visible.more as more_ready,
               hidden.more as more_hidden, least(visible.oldest_at, hidden.oldest_at) as oldest_at,
               (select s from stream_position s where s.store_id = p.store_id) as position
        from unnest(probes) with ordinality p
             left join lateral (select * from store where id = p.store_id limit 1) totals on true,
             inspect_range(p.store_id, p.bands, p.cutoff, now, 9223372036854775807, hidden_cap, now) hidden,
             -- A queue that is far past the cap is read only at its head.
             lateral (select case when ready_cap > 100 and not hidden.more and totals.messages > 10 * ready_cap + hidden_cap
                                  then 100 else ready_cap end as cap offset 0) ready_rows,
             inspect_range(p.store_id, p.bands, p.cutoff, coalesce(totals.live_from, 0) - 1, now, ready_rows.cap, now) visible
        order by p.ordinality
    loop
        ready := seen.ready;
        in_flight := seen.in_flight;
        delayed := seen.delayed;
        oldest_at := seen.oldest_at;
        if seen.more_hidden then
            if seen.surveyed_in_flight + seen.surveyed_delayed <= hidden_cap then
                update store set survey_due_at = now where ctid = (
                    select ctid from store
                    where id = seen.store_id and survey_due_at > now and surveyed_at < now - seconds(30)
                    for update skip locked);
            end if;
            in_flight := greatest(in_flight, seen.surveyed_in_flight);
            delayed := greatest(delayed, seen.surveyed_delayed);
        end if;
        if seen.more_ready then
            ready := greatest(ready, seen.total - in_flight - delayed);
        end if;
        if seen.position is not null then
            untaken := stream_after((seen.position).stream_id, greatest((seen.position).at, seen.cutoff));
            ready := ready + untaken.entries;
            oldest_at := least(oldest_at, untaken.first_at);
        end if;
        return next;
    end loop;
end $$;

-- Uses message_leased.
create function inspect_payloads(store bigint, ids uuid[]) returns table (id uuid, payload bytea)
language plpgsql as $$
begin
    return query
    select i.id, real_payload(m.payload)
    from unnest(ids) i (id)
    cross join lateral (
        select m.payload from message m where store_id = store and m.id = i.id and lease > 0 limit 1
    ) m;
end $$;

-- Null if the queue has changed. A grouped band's cursor is one among groups, so it is of no use here.
create function inspect_peek(p probe, cursors bigint[], most integer) returns leased[] language plpgsql as $$
declare
    now bigint := clock();
begin
    if p.version is distinct from (select version from queue where id = p.queue_id) then
        return null;
    end if;
    return array(
        select as_leased(m::message)
        from (
            select m.* from unnest(p.bands, cursors) b (band, cursor)
            cross join lateral (
                select * from message m
                where m.store_id = p.store_id and m.band = b.band and m.band >= 0
                  and visible_at between case when is_grouped(b.band) then 0 else b.cursor end and now
                  and expiry(expires_at, retained_from, p.cutoff, now) > now
                order by visible_at
                limit most
            ) m
            order by m.band / 2, visible_at
            limit most
        ) m
    );
end $$;
