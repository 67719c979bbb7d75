/**
 * The PostgreSQL schema, as the list of its migrations.
 *
 * Each operation is a PL/pgSQL function: one round trip, one transaction, and
 * plans that stay cached with no prepared statement. Results are `text`, which
 * an application's own type parsers leave alone.
 *
 * Locks are taken in one order, so there is no deadlock: rows of `records` by
 * `name`, then the tag lock. A record's row guards its log and journal.
 * @module
 */

// Plans are made once, perhaps while the tables are empty. These settings leave
// the planner only the index walk that stays right as they grow.
const PLPGSQL = `LANGUAGE plpgsql
  SET plan_cache_mode = force_generic_plan SET jit = off
  SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off
  SET enable_hashjoin = off SET enable_mergejoin = off
  SET lock_timeout = '30s'`;

/**
 * Each gives the SQL for a quoted schema name. Add to the end; never edit one
 * that has been released.
 */
export const MIGRATIONS: readonly ((schema: string) => string)[] = [(s) => `
  CREATE TABLE ${s}.records (
    name text COLLATE "C" PRIMARY KEY,
    kind text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    owner text COLLATE "C" NOT NULL,
    created_at bigint NOT NULL,
    updated_at bigint NOT NULL,
    last_seq bigint NOT NULL DEFAULT 0,
    pinned boolean NOT NULL DEFAULT false,
    token text,
    expires_at bigint NOT NULL,
    signal text,
    summary text,
    thread text COLLATE "C"
  ) WITH (fillfactor = 80);
  CREATE INDEX ON ${s}.records (kind, updated_at, id);
  -- An index entry holds 2,704 bytes at most: hence left() here, and key_hash.
  CREATE INDEX ON ${s}.records (left(owner, 200), kind, updated_at, id);
  CREATE INDEX ON ${s}.records (left(thread || owner, 200), kind, updated_at, id)
    WHERE thread IS NOT NULL;

  CREATE TABLE ${s}.log (
    name text COLLATE "C" NOT NULL,
    seq bigint NOT NULL,
    value text NOT NULL,
    PRIMARY KEY (name, seq)
  );

  CREATE TABLE ${s}.journal (
    name text COLLATE "C" NOT NULL,
    key_hash bytea NOT NULL,
    key text NOT NULL,
    tag text COLLATE "C",
    position bigint,
    value text NOT NULL,
    PRIMARY KEY (name, key_hash)
  );
  CREATE INDEX ON ${s}.journal (tag, position) WHERE tag IS NOT NULL;
  CREATE SEQUENCE ${s}.positions;

  CREATE FUNCTION ${s}.now_ms() RETURNS bigint LANGUAGE sql AS $$
    SELECT floor(date_part('epoch', clock_timestamp()) * 1000)::bigint
  $$;

  CREATE FUNCTION ${s}.head(r ${s}.records) RETURNS text LANGUAGE sql AS $$
    SELECT json_build_array(r.kind, r.id, r.owner, r.created_at, r.updated_at,
      r.summary, r.last_seq, r.expires_at > ${s}.now_ms())::text
  $$;

  CREATE FUNCTION ${s}.remove(_names text[]) RETURNS void ${PLPGSQL} AS $$
  BEGIN
    DELETE FROM ${s}.log WHERE name = ANY (_names);
    DELETE FROM ${s}.journal WHERE name = ANY (_names);
    DELETE FROM ${s}.records WHERE name = ANY (_names);
  END $$;

  -- Gives (status, head), then the journal.
  CREATE FUNCTION ${s}.acquire(
    _kind text, _id text, _token text, _ttl bigint, _owner text, _create boolean
  ) RETURNS TABLE (a text, b text, c text) ${PLPGSQL} AS $$
  DECLARE
    _name text := _kind || _id;
    _now bigint;
    r ${s}.records;
  BEGIN
    LOOP
      SELECT * INTO r FROM ${s}.records WHERE name = _name FOR UPDATE;
      _now := ${s}.now_ms();
      EXIT WHEN FOUND OR NOT _create;
      INSERT INTO ${s}.records
        (name, kind, id, owner, created_at, updated_at, token, expires_at)
      VALUES (_name, _kind, _id, _owner, _now, _now, _token, _now + _ttl)
      ON CONFLICT DO NOTHING RETURNING * INTO r;
      IF FOUND THEN
        a := 'acquired'; b := ${s}.head(r);
        RETURN NEXT; RETURN;
      END IF;
    END LOOP;

    a := CASE
      WHEN r.name IS NULL THEN 'missing'
      WHEN r.owner <> _owner THEN 'denied'
      WHEN r.expires_at > _now AND r.token <> _token THEN 'busy'
      ELSE 'acquired'
    END;
    IF a <> 'acquired' THEN RETURN NEXT; RETURN; END IF;

    UPDATE ${s}.records SET token = _token, expires_at = _now + _ttl,
      signal = CASE WHEN token = _token THEN signal END
    WHERE name = _name RETURNING * INTO r;
    b := ${s}.head(r);
    RETURN NEXT;
    RETURN QUERY SELECT key, value, tag FROM ${s}.journal WHERE name = _name;
  END $$;

  -- Gives ('held', signal), ('stale', last_seq), or no row if the lease is lost.
  CREATE FUNCTION ${s}.commit(
    _name text, _token text, _ttl bigint, _writes boolean, _truncate_from bigint,
    _seqs bigint[], _entries text[], _unset text[],
    _keys text[], _values text[], _tags text[],
    _summary text, _thread text, _pinned boolean, _end text
  ) RETURNS TABLE (a text, b text) ${PLPGSQL} AS $$
  DECLARE
    _last_seq bigint;
    _now bigint;
  BEGIN
    SELECT 'held', signal, last_seq INTO a, b, _last_seq FROM ${s}.records
    WHERE name = _name AND token = _token FOR UPDATE;
    IF NOT FOUND THEN RETURN; END IF;
    IF _seqs[1] <= _last_seq THEN
      a := 'stale'; b := _last_seq;
      RETURN NEXT; RETURN;
    END IF;
    RETURN NEXT;
    IF _end = 'remove' THEN PERFORM ${s}.remove(ARRAY[_name]); RETURN; END IF;

    IF _truncate_from IS NOT NULL THEN
      DELETE FROM ${s}.log WHERE name = _name AND seq >= _truncate_from;
    END IF;
    IF _seqs IS NOT NULL THEN
      INSERT INTO ${s}.log SELECT _name, unnest(_seqs), unnest(_entries);
    END IF;
    IF _unset IS NOT NULL THEN
      DECLARE _key text;
      BEGIN
        FOREACH _key IN ARRAY _unset LOOP
          DELETE FROM ${s}.journal
          WHERE name = _name AND key_hash = sha256(convert_to(_key, 'UTF8'));
        END LOOP;
      END;
    END IF;
    IF _tags IS NOT NULL THEN
      PERFORM pg_advisory_xact_lock_shared('${s}.positions'::regclass::oid::bigint);
    END IF;
    IF _keys IS NOT NULL THEN
      INSERT INTO ${s}.journal AS j
      SELECT _name, sha256(convert_to(e.key, 'UTF8')), e.key, e.tag,
        CASE WHEN e.tag IS NOT NULL THEN nextval('${s}.positions') END, e.value
      FROM unnest(_keys, _values, _tags) AS e (key, value, tag)
      ON CONFLICT (name, key_hash) DO UPDATE SET
        value = excluded.value, tag = excluded.tag,
        position = CASE
          WHEN j.tag = excluded.tag THEN j.position ELSE excluded.position
        END;
    END IF;

    _now := ${s}.now_ms();
    UPDATE ${s}.records SET
      updated_at = CASE WHEN _writes THEN _now ELSE updated_at END,
      last_seq = coalesce(_seqs[cardinality(_seqs)], last_seq),
      summary = coalesce(_summary, summary),
      thread = CASE WHEN _summary IS NULL THEN thread ELSE _thread END,
      pinned = coalesce(_pinned, pinned),
      token = CASE WHEN _end IS NULL THEN token END,
      signal = CASE WHEN _end IS NULL THEN signal END,
      expires_at = CASE WHEN _end IS NULL THEN _now + _ttl ELSE 0 END
    WHERE name = _name;
  END $$;

  -- Gives (index, signal) for each lease that is held. Most need no write.
  CREATE FUNCTION ${s}.renew(_names text[], _tokens text[], _ttls bigint[])
  RETURNS TABLE (a text, b text) ${PLPGSQL} AS $$
  DECLARE
    l record;
    _expires_at bigint;
  BEGIN
    -- An extension lost in a crash only shortens a lease; the fence stands.
    SET LOCAL synchronous_commit = off;
    FOR l IN
      SELECT * FROM unnest(_names, _tokens, _ttls)
        WITH ORDINALITY AS u (name, token, ttl, n)
      ORDER BY u.name COLLATE "C"
    LOOP
      SELECT signal, expires_at INTO b, _expires_at FROM ${s}.records
      WHERE name = l.name AND token = l.token;
      IF _expires_at < ${s}.now_ms() + l.ttl * 2 / 3 THEN
        UPDATE ${s}.records SET expires_at = ${s}.now_ms() + l.ttl
        WHERE name = l.name AND token = l.token RETURNING signal INTO b;
      END IF;
      IF FOUND THEN a := l.n - 1; RETURN NEXT; END IF;
    END LOOP;
  END $$;

  -- Gives ('head', head), the log as (seq, value), then the journal. Being
  -- STABLE, it sees one snapshot throughout.
  CREATE FUNCTION ${s}.read(
    _name text, _after bigint, _before bigint, _limit bigint, _newest boolean,
    _journal boolean
  ) RETURNS TABLE (a text, b text, c text) STABLE ${PLPGSQL} AS $$
  BEGIN
    RETURN QUERY SELECT 'head', ${s}.head(r), NULL FROM ${s}.records r
    WHERE name = _name;
    IF NOT FOUND THEN RETURN; END IF;
    IF _limit > 0 AND _newest THEN
      RETURN QUERY SELECT seq::text, value, NULL FROM ${s}.log
      WHERE name = _name AND seq > _after AND seq < _before
      ORDER BY log.seq DESC LIMIT _limit;
    ELSIF _limit > 0 THEN
      RETURN QUERY SELECT seq::text, value, NULL FROM ${s}.log
      WHERE name = _name AND seq > _after AND seq < _before
      ORDER BY log.seq LIMIT _limit;
    END IF;
    IF _journal THEN
      RETURN QUERY SELECT key, value, tag FROM ${s}.journal WHERE name = _name;
    END IF;
  END $$;

  CREATE FUNCTION ${s}.list_tagged(_tag text, _after bigint, _limit bigint)
  RETURNS TABLE (a text, b text, c text, d text) ${PLPGSQL} AS $$
  BEGIN
    -- Waits for commits that hold positions, so that none can appear later
    -- behind the end of this page, where a reader would never see it.
    PERFORM pg_advisory_xact_lock('${s}.positions'::regclass::oid::bigint);
    RETURN QUERY SELECT j.key, j.value, j.position::text, ${s}.head(r)
    FROM ${s}.journal j JOIN ${s}.records r USING (name)
    WHERE j.tag = _tag AND j.position > _after ORDER BY j.position LIMIT _limit;
  END $$;

  CREATE FUNCTION ${s}.purge(_kind text, _age bigint, _limit bigint)
  RETURNS text ${PLPGSQL} AS $$
  DECLARE
    _now bigint := ${s}.now_ms();
    _names text[];
  BEGIN
    _names := ARRAY(
      SELECT name FROM ${s}.records
      WHERE kind = _kind AND updated_at <= _now - _age
        AND expires_at <= _now AND NOT pinned
      ORDER BY updated_at LIMIT _limit FOR UPDATE SKIP LOCKED
    );
    PERFORM ${s}.remove(_names);
    RETURN cardinality(_names);
  END $$;

  CREATE FUNCTION ${s}.erase(_owner text, _limit bigint)
  RETURNS text ${PLPGSQL} AS $$
  DECLARE
    _found text[];
    _names text[];
  BEGIN
    LOOP
      _found := ARRAY(
        SELECT name FROM ${s}.records
        WHERE left(owner, 200) = left(_owner, 200) AND owner = _owner LIMIT _limit
      );
      _names := ARRAY(
        SELECT name FROM ${s}.records
        WHERE name = ANY (_found) AND owner = _owner ORDER BY name FOR UPDATE
      );
      -- If others removed this whole batch first, there may yet be more.
      EXIT WHEN _names <> '{}' OR _found = '{}';
    END LOOP;
    PERFORM ${s}.remove(_names);
    RETURN cardinality(_names);
  END $$;
`];
