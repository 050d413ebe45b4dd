-- Receiving. A batch's receivers are laid out as numbered slots, one for each message wanted. Rows are
-- first picked for slots, never waiting for a lock, and then leased in one statement.

-- All the receivers of one queue. Each band is scanned from its cursor, in the order given.
create type claim as (
    store_id bigint,
    ordered boolean,
    cutoff bigint,
    bands smallint[],
    cursors bigint[],
    first_slot integer,
    slots integer,
    -- Deliveries a second, if they are limited; 0 while the queue is paused.
    rate integer
);

-- `ready_at` is where the scan found the message, or its group.
create type pick as (tid tid, slot integer, ready_at bigint);

create type attempt as (store_id bigint, key uuid, first_slot integer, last_slot integer);

create type leased as (
    slot integer,
    ready_at bigint,
    store_id bigint,
    id uuid,
    band smallint,
    group_key bigint,
    sequence bigint,
    lease integer,
    receive_count integer,
    sent_at bigint,
    first_received_at bigint,
    visible_at bigint,
    retained_from bigint,
    expires_at bigint,
    origin text,
    payload bytea
);

create function as_leased(m message) returns leased language sql immutable as $$
    select row(0, m.visible_at, m.store_id, m.id, m.band, m.group_key, m.sequence, m.lease, m.receive_count,
               m.sent_at, m.first_received_at, m.visible_at, m.retained_from, m.expires_at, m.origin, m.payload)::leased
$$;

-- Uses message_visible.
create function claim_pick_ungrouped(claims claim[], now bigint) returns pick[] language plpgsql as $$
declare
    picks pick[];
begin
    select array_agg(row(p.tid, c.first_slot + p.n - 1, p.visible_at)::pick) into picks
    from unnest(claims) c
    cross join lateral (
        select m.tid, m.visible_at, (row_number() over ())::integer as n
        from (
            select m.*
            from unnest(c.bands, c.cursors) b (band, cursor)
            cross join lateral (
                select ctid as tid, visible_at from message m
                where m.store_id = c.store_id and m.band = b.band and m.band >= 0
                  and visible_at between b.cursor and now
                  and expiry(expires_at, retained_from, c.cutoff, now) > now
                order by visible_at
                limit c.slots
                for update skip locked
            ) m
            limit c.slots
        ) m
    ) p;
    return picks;
end $$;

-- For any queue, though more slowly. Groups take turns, each yielding the visible run at its head.
-- An ordered group's run goes to one receiver: `rooms[slot]` is how many slots that receiver has left.
-- Uses message_group_ready and message_grouped.
create function claim_pick_grouped(c claim, rooms integer[], now bigint, out picks pick[], out served group_ref[])
language plpgsql as $$
declare
    slot integer := c.first_slot;
    past_last_slot integer := c.first_slot + c.slots;
    this_band smallint;
    more pick[];
    ready refcursor;
    g record;
    m record;
begin
    for n in 1 .. cardinality(c.bands) loop
        exit when slot = past_last_slot;
        this_band := c.bands[n];
        if not is_grouped(this_band) then
            more := claim_pick_ungrouped(
                array[row(c.store_id, false, c.cutoff, c.bands[n:n], c.cursors[n:n], slot,
                          past_last_slot - slot, null)::claim], now);
            picks := picks || more;
            slot := slot + coalesce(cardinality(more), 0);
            continue;
        end if;

        -- A cursor locks only the rows that are fetched; FOR would read ahead.
        open ready no scroll for
            select group_key, head, ready_at from message_group
            where store_id = c.store_id and band = this_band and band >= 0
              and ready_at between c.cursors[n] and now
            order by ready_at
            limit c.slots + 100
            for update skip locked;
        while slot < past_last_slot loop
            fetch ready into g;
            exit when not found;
            served := served || row(c.store_id, g.group_key, this_band, c.ordered, c.cutoff)::group_ref;
            for m in
                select ctid, visible_at from message
                where store_id = c.store_id and group_key = g.group_key and band = this_band
                  and coalesce(sequence, visible_at) >= g.head
                  and expiry(expires_at, retained_from, c.cutoff, now) > now
                order by coalesce(sequence, visible_at)
                limit least(case when c.ordered then rooms[slot] end, past_last_slot - slot)
            loop
                exit when m.visible_at > now;
                picks := picks || row(m.ctid, slot, g.ready_at)::pick;
                slot := slot + 1;
            end loop;
        end loop;
        close ready;
    end loop;
end $$;

-- A large payload is left out, so that it does not hold up the shared lane.
create function claim_lease(picks pick[], hide_for bigint[], backoffs backoff[], small_bytes integer, now bigint)
returns leased[]
language plpgsql as $$
declare
    messages leased[];
begin
    with taken as (
        update message m set
            visible_at = now + hide_for[p.slot] + backoff_after(backoffs[p.slot], receive_count + 1),
            lease = lease + 1,
            receive_count = receive_count + 1,
            received_at = now,
            first_received_at = coalesce(first_received_at, now)
        from unnest(picks) p
        where m.ctid = p.tid
        returning row(p.slot, p.ready_at, store_id, id, band, group_key, sequence, lease, receive_count, sent_at,
                      first_received_at, visible_at, retained_from, expires_at, origin,
                      case when octet_length(payload) <= small_bytes then payload end)::leased as message
    )
    select array_agg(message) into messages from taken;
    return messages;
end $$;

create function claim_record_attempts(attempts attempt[], messages leased[], now bigint) returns void
language plpgsql as $$
begin
    insert into receive_attempt (store_id, key, message_ids, visible_at, expires_at)
    select distinct on (a.store_id, a.key) a.store_id, a.key, m.ids, m.visible_at, now + seconds(300)
    from unnest(attempts) a
    cross join lateral (
        select array_agg(id order by slot) as ids, array_agg(visible_at order by slot) as visible_at
        from unnest(messages) where slot between a.first_slot and a.last_slot
    ) m
    where m.ids is not null
    order by a.store_id, a.key
    on conflict (store_id, key) do update
        set message_ids = excluded.message_ids, visible_at = excluded.visible_at, expires_at = excluded.expires_at;
end $$;

-- Gives a repeated receive the messages of the first, if none has been touched since, and hides them
-- afresh under the same leases. Returns null otherwise.
create function claim_repeat(store bigint, attempt_key uuid, cutoff bigint, hide_for bigint) returns leased[]
language plpgsql as $$
declare
    now bigint := clock();
    first receive_attempt;
    groups group_ref[];
    tids tid[];
    messages leased[];
begin
    select * into first from receive_attempt where store_id = store and key = attempt_key;
    if not found or first.expires_at <= now then
        return null;
    end if;
    perform make_durable();

    select array_agg(distinct row(store, m.group_key, m.band, true, cutoff)::group_ref) into groups
    from unnest(first.message_ids) i (id)
    cross join lateral (
        select group_key, band from message m where store_id = store and m.id = i.id and lease > 0 limit 1
    ) m;
    perform group_lock(groups, now);

    select array_agg(m.ctid) into tids
    from unnest(first.message_ids, first.visible_at) i (id, visible_at)
    cross join lateral (
        select ctid from message m
        where store_id = store and m.id = i.id and lease > 0 and m.visible_at = i.visible_at
          and expiry(expires_at, retained_from, cutoff, now) > now
        limit 1
    ) m;
    if cardinality(tids) = cardinality(first.message_ids) then
        with renewed as (
            update message set visible_at = now + hide_for
            where ctid = any (tids)
            returning row(array_position(first.message_ids, id), now, store_id, id, band, group_key, sequence,
                          lease, receive_count, sent_at, first_received_at, visible_at, retained_from, expires_at,
                          origin, payload)::leased as message
        )
        select array_agg(message) into messages from renewed;
        update receive_attempt set visible_at = array_fill(now + hide_for, array[cardinality(tids)])
        where store_id = store and key = attempt_key;
    end if;
    perform group_refresh(groups, now, false);
    return messages;
end $$;
