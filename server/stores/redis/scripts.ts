/**
 * The store's operations as Lua scripts, each atomic and on Redis's clock.
 *
 * `KEYS[1]` is the prefix of every key, so a client's own prefix applies too.
 * A record's `name` is its kind and then its quoted id.
 *
 * | Key                  | Type       | Holds                                    |
 * | -------------------- | ---------- | ---------------------------------------- |
 * | `record:<name>`      | hash       | The head and the lease                   |
 * | `log:<name>`         | sorted set | `<seq>:<value>`, scored by `seq`         |
 * | `journal:<name>`     | hash       | Values, by key                           |
 * | `tags:<name>`        | hash       | Tags, by key                             |
 * | `list:<kind>`        | sorted set | `<updatedAt, 16 digits><id>`, in order   |
 * | `list:<kind><owner>` | sorted set | The same, for one owner                  |
 * | `list:<…><thread>`   | sorted set | The same, for one thread of that owner   |
 * | `unpinned:<kind>`    | sorted set | The same, for what may be purged         |
 * | `tagged:<tag>`       | sorted set | `<name>\n<key>`, scored by position      |
 * | `position`           | string     | The last position given out              |
 * | `version`            | string     | How many migrations have run             |
 * @module
 */

import { createHash } from "node:crypto";

/** A script, and the name that Redis caches it under. */
export interface Script {
  /** Its Lua. */
  readonly source: string;
  /** The SHA-1 of its Lua. */
  readonly sha: string;
}

const PRELUDE = `
local call, prefix = redis.call, KEYS[1]
local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function load(name)
  local f = call('HMGET', prefix .. 'record:' .. name, 'kind', 'id', 'owner',
    'created', 'updated', 'summary', 'seq', 'expires', 'token', 'signal', 'pinned',
    'thread')
  return f[1] and {
    name = name, key = prefix .. 'record:' .. name, kind = f[1], id = f[2],
    owner = f[3], created = f[4], updated = f[5], summary = f[6], seq = f[7],
    leased = tonumber(f[8]) > now, expires = tonumber(f[8]), token = f[9],
    signal = f[10], pinned = f[11] == 'true', thread = f[12] or '',
  }
end

local function head(r)
  return { r.kind, r.id, r.owner, r.created, r.updated, r.summary, r.seq,
    r.leased and 1 or 0 }
end

local function journal(name)
  local flat, rows = call('HGETALL', prefix .. 'journal:' .. name), {}
  for i = 1, #flat, 2 do
    rows[#rows + 1] =
      { flat[i], flat[i + 1], call('HGET', prefix .. 'tags:' .. name, flat[i]) }
  end
  return rows
end

local function stamp(at) return string.format('%016.0f', tonumber(at)) end

local function index(r)
  local member = stamp(r.updated) .. r.id
  call('ZADD', prefix .. 'list:' .. r.kind, 0, member)
  call('ZADD', prefix .. 'list:' .. r.kind .. r.owner, 0, member)
  if r.thread ~= '' then
    call('ZADD', prefix .. 'list:' .. r.kind .. r.owner .. r.thread, 0, member)
  end
  if not r.pinned then call('ZADD', prefix .. 'unpinned:' .. r.kind, 0, member) end
end

local function unindex(r)
  local member = stamp(r.updated) .. r.id
  call('ZREM', prefix .. 'list:' .. r.kind, member)
  call('ZREM', prefix .. 'list:' .. r.kind .. r.owner, member)
  if r.thread ~= '' then
    call('ZREM', prefix .. 'list:' .. r.kind .. r.owner .. r.thread, member)
  end
  call('ZREM', prefix .. 'unpinned:' .. r.kind, member)
end

local function retag(name, key, tag)
  local tags, member = prefix .. 'tags:' .. name, name .. '\\n' .. key
  local old = call('HGET', tags, key) or ''
  if old == tag then return end
  if old ~= '' then call('ZREM', prefix .. 'tagged:' .. old, member) end
  if tag == '' then return call('HDEL', tags, key) end
  call('HSET', tags, key, tag)
  call('ZADD', prefix .. 'tagged:' .. tag, call('INCR', prefix .. 'position'), member)
end

local function remove(r)
  for _, key in ipairs(call('HKEYS', prefix .. 'tags:' .. r.name)) do
    retag(r.name, key, '')
  end
  unindex(r)
  call('UNLINK', r.key, prefix .. 'log:' .. r.name, prefix .. 'journal:' .. r.name)
end
`;

function script(body: string): Script {
  const source = PRELUDE + body;
  return { source, sha: createHash("sha1").update(source).digest("hex") };
}

/** Gives `[status, head, journal]`. */
export const ACQUIRE: Script = script(`
local kind, id, token, ttl, owner, create = unpack(ARGV)
local name = kind .. id
local r = load(name)
if not r then
  if create ~= 'true' then return { 'missing' } end
  call('HSET', prefix .. 'record:' .. name, 'kind', kind, 'id', id, 'owner', owner,
    'created', now, 'updated', now, 'seq', 0, 'expires', 0)
  r = load(name)
  index(r)
end
if r.owner ~= owner then return { 'denied' } end
if r.token ~= token then
  if r.leased then return { 'busy' } end
  call('HDEL', r.key, 'signal')
end
call('HSET', r.key, 'token', token, 'expires', now + ttl)
r.leased = true
return { 'acquired', head(r), journal(name) }
`);

/**
 * Gives `["held", signal]`, `["stale", lastSeq]` or `["lost"]`. After the fixed
 * arguments come three lists, each led by its length.
 */
export const COMMIT: Script = script(`
local name, token, ttl, attempt, writes, truncate, summary, thread, pinned, ending =
  unpack(ARGV, 1, 10)
local r = load(name)
if not r then return { 'lost' } end
-- A client that reconnects sends again what it had no answer to.
if call('HGET', r.key, 'attempt') == attempt then return { 'held', r.signal } end
if r.token ~= token then return { 'lost' } end
if ARGV[11] ~= '0' and tonumber(ARGV[12]) <= tonumber(r.seq) then
  return { 'stale', r.seq }
end
if ending == 'remove' then
  remove(r)
  return { 'held', r.signal }
end

-- Redis refuses a script for want of memory only at its first write.
call('HSET', r.key, 'attempt', attempt, 'expires', ending == '' and now + ttl or 0)
if ending == 'release' then call('HDEL', r.key, 'token') end
if writes ~= 'true' then return { 'held', r.signal } end

local at = 10
local function take() at = at + 1 return ARGV[at] end
local log, entries = prefix .. 'log:' .. name, prefix .. 'journal:' .. name
if truncate ~= '' then call('ZREMRANGEBYSCORE', log, truncate, '+inf') end
for _ = 1, tonumber(take()) do
  r.seq = take()
  call('ZADD', log, r.seq, r.seq .. ':' .. take())
end
for _ = 1, tonumber(take()) do
  local key = take()
  call('HDEL', entries, key)
  retag(name, key, '')
end
for _ = 1, tonumber(take()) do
  local key = take()
  call('HSET', entries, key, take())
  retag(name, key, take())
end
if pinned ~= '' then r.pinned = pinned == 'true' end
unindex(r)
if summary ~= '' then
  r.thread = thread
  call('HSET', r.key, 'summary', summary, 'thread', thread)
end
r.updated = now
index(r)
call('HSET', r.key, 'updated', now, 'seq', r.seq, 'pinned', tostring(r.pinned))
return { 'held', r.signal }
`);

/** Gives `["held", signal]` or `["lost"]`. */
export const RENEW: Script = script(`
local name, token, ttl = unpack(ARGV)
local r = load(name)
if not r or r.token ~= token then return { 'lost' } end
if r.expires < now + ttl * 2 / 3 then call('HSET', r.key, 'expires', now + ttl) end
return { 'held', r.signal }
`);

/** Gives 1 if a lease was in force. */
export const SIGNAL: Script = script(`
local r = load(ARGV[1])
if not (r and r.leased) then return 0 end
call('HSET', r.key, 'signal', ARGV[2])
return 1
`);

/** Gives `[head, log, journal]`, or nothing. */
export const READ: Script = script(`
local name, after, before, limit, newest, with_journal = unpack(ARGV)
local r = load(name)
if not r then return false end
local key, low, high, log = prefix .. 'log:' .. name, '(' .. after, '(' .. before, {}
if limit ~= '0' then
  log = newest == 'true'
    and call('ZREVRANGEBYSCORE', key, high, low, 'LIMIT', 0, limit)
    or call('ZRANGEBYSCORE', key, low, high, 'LIMIT', 0, limit)
end
return { head(r), log, with_journal == 'true' and journal(name) or {} }
`);

/** Gives heads. */
export const LIST: Script = script(`
local kind, owner, thread, updated, id, limit = unpack(ARGV)
local rows = call('ZREVRANGEBYLEX', prefix .. 'list:' .. kind .. owner .. thread,
  '(' .. stamp(updated) .. id, '-', 'LIMIT', 0, limit)
for i, member in ipairs(rows) do rows[i] = head(load(kind .. member:sub(17))) end
return rows
`);

/** Gives rows of `[key, value, position, head]`. */
export const LIST_TAGGED: Script = script(`
local tag, after, limit = unpack(ARGV)
local flat, rows = call('ZRANGEBYSCORE', prefix .. 'tagged:' .. tag,
  '(' .. after, '+inf', 'WITHSCORES', 'LIMIT', 0, limit), {}
for i = 1, #flat, 2 do
  local name, key = flat[i]:match('^([^\\n]*)\\n(.*)$')
  rows[#rows + 1] = { key, call('HGET', prefix .. 'journal:' .. name, key),
    flat[i + 1], head(load(name)) }
end
return rows
`);

/** Gives how many it removed. */
export const PURGE: Script = script(`
local kind, age, limit = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local low, high, count = '-', '(' .. stamp(math.max(now - age + 1, 0)), 0
while count < limit do
  local member =
    call('ZRANGEBYLEX', prefix .. 'unpinned:' .. kind, low, high, 'LIMIT', 0, 1)[1]
  if not member then break end
  low = '(' .. member
  local r = load(kind .. member:sub(17))
  if not r.leased then
    remove(r)
    count = count + 1
  end
end
return count
`);

/** Gives how many it removed. */
export const ERASE: Script = script(`
local owner, limit, count = ARGV[1], ARGV[2], 0
for _, kind in ipairs({ unpack(ARGV, 3) }) do
  local list = prefix .. 'list:' .. kind .. owner
  for _, member in ipairs(call('ZRANGE', list, 0, limit - 1)) do
    remove(load(kind .. member:sub(17)))
    count = count + 1
  end
end
return count
`);

/** Lua for each version. Add to the end; never edit one that has been released. */
export const MIGRATIONS: readonly string[] = [
  "-- Keys come into being as they are written.",
];

/** Runs the migrations that have not run, and gives the version. */
export const MIGRATE: Script = script(`
local steps = { ${MIGRATIONS.map((lua) => `function()\n${lua}\nend`)} }
local version = tonumber(call('GET', prefix .. 'version') or 0)
while version < #steps do
  steps[version + 1]()
  version = call('INCR', prefix .. 'version')
end
return version
`);

/** Makes a write that changes nothing, which a replica or a full server refuses. */
export const PING: Script = script(`
return call('INCRBY', prefix .. 'position', 0)
`);
