-- Reads or changes the block list in KEYS[1], whose layout is in doc.go. It is
-- one string, so that its version is lost, replicated and restored with it.
--
--   now, version           returns {version} if that is the list's version, and
--                          otherwise {version, now, records}
--   now, version, id, span sets a block, and gives the list that version
--
-- Any other reply is one of the numbers below.

local DONE, UNREADABLE, FULL = 0, 1, 2
local HEADER, ID, RECORD, MAX_BLOCKS = 20, 16, 24, 10000
local NO_LIST = 'none'
local key, now, version, id, span = KEYS[1], tonumber(ARGV[1]), ARGV[2], ARGV[3], tonumber(ARGV[4])

-- A user without the right to GETRANGE gets the same answer from GET below.
if not id and #version == HEADER and redis.pcall('GETRANGE', key, 0, HEADER - 1) == version then
  return {version}
end

local value = redis.pcall('GET', key)
if type(value) == 'table' then
  return value.err:find('WRONGTYPE', 1, true) and UNREADABLE or value
end
if value and (#value % RECORD ~= HEADER or #value > HEADER + MAX_BLOCKS * RECORD or value:sub(1, 4) ~= 'bbb1') then
  return UNREADABLE
end
local current = value and value:sub(1, HEADER) or NO_LIST
if not id and current == version then return {version} end

local ownClock = now < 0
if ownClock then
  local time = redis.call('TIME')
  now = time[1] * 1000000 + time[2]
end
value = value or string.rep(' ', HEADER)

-- after returns the position of the first record that ends after time.
local function after(time)
  local low, high = 0, (#value - HEADER) / RECORD
  while low < high do
    local middle = math.floor((low + high) / 2)
    if struct.unpack('<d', value, HEADER + middle * RECORD + ID + 1) <= time then
      low = middle + 1
    else
      high = middle
    end
  end
  return HEADER + low * RECORD + 1
end

if not id then return {current, now, value:sub(after(now))} end

local old = value:find(id, HEADER + 1, true)
while old and (old - HEADER - 1) % RECORD ~= 0 do old = value:find(id, old + 1, true) end
if old then value = value:sub(1, old - 1) .. value:sub(old + RECORD) end

local first, place, record = after(now), after(now + span), ''
if span > 0 then
  if #value + 1 - first >= MAX_BLOCKS * RECORD then return FULL end
  record = id .. struct.pack('<d', now + span)
end
value = version .. value:sub(first, place - 1) .. record .. value:sub(place)

if ownClock then
  local ends = #value > HEADER and struct.unpack('<d', value, #value - 7) or now
  redis.call('SET', key, value, 'PXAT', string.format('%d', ends / 1000 + 1))
else
  redis.call('SET', key, value) -- a test's clock means nothing to expiry
end
return DONE
