-- Looking through a queue without receiving from it.

-- Rows are read in the order of (part, place, id): by band and visible time, or by group and sequence.
create type bookmark as (part bigint, place bigint, id uuid);

-- A page of the messages in one `state`, or in any. It reads at most 5000 rows and returns about 4 MiB, so a
-- page may be short and still have a `next`. Uses message_visible, or message_grouped for `by_group`.
create function browse_page(p probe, state text, by_group boolean, after bookmark, most integer,
                            out now bigint, out messages leased[], out next bookmark)
language plpgsql as $$
declare
    rows refcursor;
    seen message;
    bytes bigint := 0;
begin
    now := clock();
    if by_group then
        open rows no scroll for
            select * from message
            where store_id = p.store_id and group_key >= after.part
              and (group_key, band, coalesce(sequence, visible_at)) > (after.part, p.bands[1], after.place)
            order by group_key, band, coalesce(sequence, visible_at);
    else
        open rows no scroll for
            select m.* from unnest(p.bands) b (band)
            cross join lateral (
                select * from message m
                where m.store_id = p.store_id and m.band = b.band and m.band >= 0
                  and visible_at >= greatest(case when b.band = after.part then after.place else 0 end,
                                             (select live_from from store where id = p.store_id),
                                             case when state in ('delayed', 'in_flight') then now + 1 else 0 end)
                  and visible_at <= case when state = 'ready' then now else 9223372036854775807 end
                  and (m.band::bigint, visible_at, id) > (after.part, after.place, after.id)
                order by visible_at, id
            ) m
            where b.band >= after.part;
    end if;
    for n in 1 .. 5000 loop
        fetch rows into seen;
        if not found then
            next := null;
            exit;
        end if;
        next := case when by_group then row(seen.group_key, seen.sequence, seen.id)::bookmark
                     else row(seen.band, seen.visible_at, seen.id)::bookmark end;
        continue when expiry(seen.expires_at, seen.retained_from, p.cutoff, now) <= now
                   or (state = 'delayed' and seen.receive_count > 0) or (state = 'in_flight' and seen.receive_count = 0);
        seen.payload := real_payload(seen.payload);
        continue when seen.payload is null;
        messages := messages || as_leased(seen);
        bytes := bytes + octet_length(seen.payload);
        exit when cardinality(messages) = most or bytes > 4194304;
    end loop;
    close rows;
end $$;

-- Only a message that has been received or moved can be found by its id. Uses message_leased.
create function browse_one(store bigint, message_id uuid) returns setof leased language plpgsql as $$
declare
    seen message;
begin
    for seen in select * from message where store_id = store and id = message_id and lease > 0 loop
        seen.payload := real_payload(seen.payload);
        return next as_leased(seen);
    end loop;
end $$;
