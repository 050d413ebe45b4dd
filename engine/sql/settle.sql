-- Whatever is done to a message with a receipt: delete it, change it, or move it to another queue.

create type change as (
    hide_for bigint,
    -- Refuse the change if it would hide the message for longer than this since it was received.
    hide_limit bigint,
    new_lease boolean,
    -- Takes back the receive that hid the message until this time, unless it has been hidden afresh.
    release_from bigint,
    backoff backoff,
    payload bytea
);

create type move as (
    store_id bigint,
    ordered boolean,
    origin text,
    -- With an id the message starts life again; without one it keeps its history.
    new_id uuid
);

-- With neither a change nor a move, a delete. A null lease accepts any receipt for the message.
create type settle as (
    store_id bigint,
    id uuid,
    lease integer,
    must_be_hidden boolean,
    cutoff bigint,
    change change,
    move move
);

-- Locks the message, blocking. The verdict is its stored size, -1 if it is gone, or -2 if the receipt
-- no longer counts. Uses message_leased. Marked stable only so that the planner inlines it.
create function settle_find(store bigint, message_id uuid, receipt_lease integer, must_be_hidden boolean,
                            cutoff bigint, now bigint)
returns table (tid tid, verdict integer, received_at bigint, visible_at bigint) language sql stable as $$
    select ctid,
           case when expiry(expires_at, retained_from, cutoff, now) <= now then -1
                when lease <> receipt_lease or (must_be_hidden and visible_at <= now) then -2
                else octet_length(payload) end,
           received_at, visible_at
    from message
    where store_id = store and id = message_id and lease > 0
    limit 1
    for update
$$;

create function settle_change(target tid, c change, now bigint) returns void language plpgsql as $$
begin
    update message set
        visible_at = now + c.hide_for + backoff_after(c.backoff, receive_count),
        lease = lease + c.new_lease::integer,
        receive_count = receive_count - (c.release_from is not null)::integer,
        first_received_at = case when c.release_from is null or receive_count > 1 then first_received_at end,
        payload = coalesce(c.payload, payload)
    where ctid = target;
end $$;

-- The receive that took the message for the move is not counted. A pointer goes on expiring with its entry.
create function settle_move(target tid, m move, now bigint) returns void language plpgsql as $$
declare
    reborn boolean := m.new_id is not null;
begin
    update message set
        store_id = m.store_id,
        id = coalesce(m.new_id, id),
        origin = m.origin,
        visible_at = now,
        sequence = case when m.ordered then nextval('message_sequence') end,
        lease = lease + 1,
        receive_count = case when reborn then 0 else receive_count - 1 end,
        first_received_at = case when not reborn then first_received_at end,
        sent_at = case when reborn then now else sent_at end,
        retained_from = case when reborn or (m.ordered and not is_pointer(payload)) then now else retained_from end,
        expires_at = case when reborn then expires_at - sent_at + now else expires_at end
    where ctid = target;
end $$;

-- Returns a verdict for each entry: as from settle_find, or -3 for a change past its limit.
create function settle_all(settles settle[], now bigint) returns integer[] language plpgsql as $$
declare
    verdicts integer[] := array_fill(-1, array[cardinality(settles)]);
    doomed tid[] := '{}';
    last_doomed tid := '(0,0)';
    any_updates boolean := false;
    hit record;
    s record;
begin
    -- Every lock is taken here, in key order.
    for hit in
        select r.n, r.deletes, m.tid, m.verdict
        from (
            select store_id, id, lease, must_be_hidden, cutoff, ordinality::integer as n,
                   change is null and move is null as deletes
            from unnest(settles) with ordinality
            order by store_id, id
        ) r
        cross join lateral settle_find(r.store_id, r.id, r.lease, r.must_be_hidden, r.cutoff, now) m
    loop
        if not hit.deletes then
            any_updates := true;
        elsif hit.tid <> last_doomed then
            verdicts[hit.n] := hit.verdict;
            if hit.verdict >= 0 then
                doomed := doomed || hit.tid;
                last_doomed := hit.tid;
            end if;
        end if;
    end loop;

    if cardinality(doomed) > 0 then
        delete from message where ctid = any (doomed);
    end if;

    -- One at a time and in the order given: two may name one message, and moves keep a group's order.
    if any_updates then
        for s in
            select * from unnest(settles) with ordinality where not (change is null and move is null)
        loop
            select m.* into hit from settle_find(s.store_id, s.id, s.lease, s.must_be_hidden, s.cutoff, now) m;
            continue when not found;
            verdicts[s.ordinality] := hit.verdict;
            continue when hit.verdict < 0;
            if (s.move).store_id is not null then
                perform settle_move(hit.tid, s.move, now);
            elsif now + (s.change).hide_for - hit.received_at > (s.change).hide_limit then
                verdicts[s.ordinality] := -3;
            elsif (s.change).release_from <> hit.visible_at then
                verdicts[s.ordinality] := -2;
            else
                perform settle_change(hit.tid, s.change, now);
            end if;
        end loop;
    end if;
    return verdicts;
end $$;
