-- Every operation of the Redis store, each of them atomic. ARGV holds its name and then its arguments.
local PEERS, ACTIVE, CREDENTIALS = 'junction:peers', 'junction:active', 'junction:credentials'
local BYTES, TOTAL, EVENTS = 'junction:bytes', 'junction:total', 'junction:events'
-- A peer is sealed, so those that are away are named here too, to be counted.
local AWAY = 'junction:away'
local ID_LENGTH = 16

local function call(...) return redis.call(...) end
local function unread(alias) return 'junction:unread:' .. alias end
local function kept(alias) return 'junction:kept:' .. alias end
local function bound(alias) return 'junction:bound:' .. alias end
local function exists(alias) return call('HEXISTS', PEERS, alias) == 1 end

local function count(alias, unread_bytes, total_bytes)
  call('HINCRBY', BYTES, alias, unread_bytes)
  call('INCRBY', TOTAL, total_bytes)
end

local op = {}

function op.get(alias)
  local peer = call('HGET', PEERS, alias)
  return peer and {alias, peer, call('HGET', ACTIVE, alias) or '0'}
end

function op.page(cursor, size)
  local scan = call('HSCAN', PEERS, cursor, 'COUNT', size)
  local fields, found = scan[2], {}
  for index = 1, #fields, 2 do
    local alias = fields[index]
    found[#found + 1] = {alias, fields[index + 1], call('HGET', ACTIVE, alias) or '0'}
  end
  -- A hub of release 0.2 removes a peer and leaves its name there. Each scan looks at a sample.
  if cursor == '0' then
    for _, alias in ipairs(call('SRANDMEMBER', AWAY, size)) do
      if not exists(alias) then call('SREM', AWAY, alias) end
    end
  end
  return {scan[1], found}
end

function op.count_present() return math.max(0, call('HLEN', PEERS) - call('SCARD', AWAY)) end

function op.add(alias, peer, now, most, proof)
  if op.check_key(proof) ~= proof then return 'foreign' end  -- A restart may have emptied the store.
  if call('HLEN', PEERS) >= tonumber(most) then return 'full' end
  if call('HSETNX', PEERS, alias, peer) == 0 then return 'taken' end
  call('HSET', ACTIVE, alias, now)
  return 'added'
end

function op.save(alias, peer, now, away)
  if exists(alias) then
    call('HSET', PEERS, alias, peer)
    call('HSET', ACTIVE, alias, now)
    call(away == '1' and 'SADD' or 'SREM', AWAY, alias)
  end
end

-- It may fail, for a store that is full must still give out the mail that fills it.
function op.touch(alias, now)
  if exists(alias) then redis.pcall('HSET', ACTIVE, alias, now) end
end

function op.identify(credential, now)
  local alias = call('HGET', CREDENTIALS, credential)
  if not alias then return false end
  if now ~= '' then op.touch(alias, now) end
  return op.get(alias)
end

function op.bind(credential, alias)
  if not exists(alias) then return end
  local earlier = call('HGET', CREDENTIALS, credential)
  if earlier then call('SREM', bound(earlier), credential) end
  call('HSET', CREDENTIALS, credential, alias)
  call('SADD', bound(alias), credential)
end

function op.unbind_all(alias)
  for _, credential in ipairs(call('SMEMBERS', bound(alias))) do call('HDEL', CREDENTIALS, credential) end
  call('DEL', bound(alias))
end

function op.remove(alias)
  if call('HDEL', PEERS, alias) == 0 then return false end
  op.unbind_all(alias)
  local heads = {}
  for index, message in ipairs(call('LRANGE', unread(alias), 0, -1)) do
    heads[index] = string.match(message, '^[^\n]*\n')
    call('DECRBY', TOTAL, #message)
  end
  for _, message in ipairs(call('LRANGE', kept(alias), 0, -1)) do call('DECRBY', TOTAL, #message) end
  call('DEL', unread(alias), kept(alias))
  call('HDEL', ACTIVE, alias)
  call('HDEL', BYTES, alias)
  call('SREM', AWAY, alias)
  return heads
end

function op.push(alias, message, event, most_messages, most_bytes, most_in_all)
  if not exists(alias) then return 'gone' end
  if most_messages then
    local bytes = tonumber(call('HGET', BYTES, alias) or 0) + #message
    if call('LLEN', unread(alias)) >= tonumber(most_messages) or bytes > tonumber(most_bytes) then return 'inbox' end
    if tonumber(call('GET', TOTAL) or 0) + #message > tonumber(most_in_all) then return 'hub' end
  end
  call('RPUSH', unread(alias), message)
  count(alias, #message, #message)
  op.publish(event)
  return 'pushed'
end

function op.publish(event) call('PUBLISH', EVENTS, event) end
function op.peek(alias, last) return call('LRANGE', unread(alias), 0, last) end
function op.inbox_size(alias) return call('LLEN', unread(alias)) end

-- By id, so that two hubs can never acknowledge more than was read.
function op.acknowledge(alias, ids, keep)
  for first = 1, #ids, ID_LENGTH do
    local message = call('LINDEX', unread(alias), 0)
    if not message or string.sub(message, 1, ID_LENGTH) ~= string.sub(ids, first, first + ID_LENGTH - 1) then return end
    call('LPOP', unread(alias))  -- First: a full store lets a script go on writing once it has begun.
    if keep == '1' then call('RPUSH', kept(alias), message) end
    count(alias, -#message, keep == '1' and 0 or -#message)
  end
end

function op.take(alias, id)
  for index = -1, -call('LLEN', unread(alias)), -1 do
    local message = call('LINDEX', unread(alias), index)
    if string.sub(message, 1, ID_LENGTH) == id then
      call('LREM', unread(alias), -1, message)
      count(alias, -#message, -#message)
      return message
    end
  end
  return false
end

function op.restore(alias)
  for _ = 1, call('LLEN', kept(alias)) do count(alias, #call('LMOVE', kept(alias), unread(alias), 'RIGHT', 'LEFT'), 0) end
end

function op.check_key(proof)
  call('SET', 'junction:key-proof', proof, 'NX')
  return call('GET', 'junction:key-proof')
end

-- A user may not be allowed to ask.
function op.memory()
  local info = redis.pcall('INFO', 'memory')
  return type(info) == 'string' and info
end

return op[ARGV[1]](unpack(ARGV, 2))
