-- Adds entries to the part of the list of payers in KEYS[1], whose layout is in doc.go.
-- ARGV is the time, or -1 for Redis's, and then the entries without their ends.

local ID, KEPT_FOR = 26, 100 * 86400e6
local key, now = KEYS[1], tonumber(ARGV[1])
local ownClock = now < 0
if ownClock then
  local time = redis.call('TIME')
  now = time[1] * 1000000 + time[2]
end

local entries, isNew = {}, {}
for i = 2, #ARGV do
  entries[#entries + 1] = struct.pack('<dI4', now + KEPT_FOR, #ARGV[i]) .. ARGV[i]
  isNew[ARGV[i]:sub(1, ID)] = true
end

local value, pos = redis.call('GET', key) or '', 1
while pos <= #value do
  local ends, size, start = struct.unpack('<dI4', value, pos)
  if ends > now and not isNew[value:sub(start, start + ID - 1)] then
    entries[#entries + 1] = value:sub(pos, start + size - 1)
  end
  pos = start + size
end

if ownClock then
  return redis.call('SET', key, table.concat(entries), 'PX', string.format('%d', KEPT_FOR / 1000))
end
return redis.call('SET', key, table.concat(entries)) -- a test's clock means nothing to expiry
