-- Reads or changes the block list in KEYS[1], whose layout is in doc.go. It is
-- one string, so that its version is lost, replicated and restored with it.
--
--   now, version                  returns {version} if that is the list's version,
--                                 and otherwise {version, now, records}
--   now, version, set, id, span   sets a block, and gives the list that version
--   now, version, merge, records  adds those that it lacks, unless it has their mark
--
-- Any other reply is one of the numbers below.

local DONE, UNREADABLE, FULL = 0, 1, 2
local HEADER, ID, RECORD, MAX_BLOCKS = 20, 16, 24, 10000
local NO_LIST = 'none'
local MARK, MARK_LIFE = 'bb:mark:', 367 * 86400e6 -- see blockmend.go
local key, now, version, change = KEYS[1], tonumber(ARGV[1]), ARGV[2], ARGV[3]

-- A user without the right to GETRANGE gets the same answer from GET below.
if not change and #version == HEADER and redis.pcall('GETRANGE', key, 0, HEADER - 1) == version then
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
if not change and current == version then return {version} end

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

if not change then return {current, now, value:sub(after(now))} end

-- locate returns the position of the first record in text whose id begins as given.
local function locate(text, id, start)
  local pos = text:find(id, start, true)
  while pos and (pos - start) % RECORD ~= 0 do pos = text:find(id, pos + 1, true) end
  return pos
end

local function without(pos) return value:sub(1, pos - 1) .. value:sub(pos + RECORD) end

local function size() return (#value + 1 - after(now)) / RECORD end

local function set(id, span)
  local old = locate(value, id, HEADER + 1)
  if old then value = without(old) end
  if span == 0 then return true end
  local mark = size() >= MAX_BLOCKS and locate(value, MARK, HEADER + 1)
  if mark then value = without(mark) end -- a block matters more
  if size() >= MAX_BLOCKS then return false end
  local place = after(now + span)
  value = value:sub(1, place - 1) .. id .. struct.pack('<d', now + span) .. value:sub(place)
  return true
end

local function merge(records)
  local mark = locate(records, MARK, 1)
  if locate(value, records:sub(mark, mark + ID - 1), HEADER + 1) then return end
  local all, has = {}, {}
  for _, text in ipairs({value:sub(after(now)), records}) do
    for pos = 1, #text, RECORD do
      local id, ends = struct.unpack('<c16d', text, pos)
      if id:sub(1, #MARK) == MARK then ends = now + MARK_LIFE end
      if ends > now and not has[id] and #all < MAX_BLOCKS then
        all[#all + 1], has[id] = {id, ends}, true
      end
    end
  end
  table.sort(all, function(a, b) return a[2] < b[2] end)
  for i, block in ipairs(all) do all[i] = block[1] .. struct.pack('<d', block[2]) end
  value = value:sub(1, HEADER) .. table.concat(all)
end

if change == 'merge' then
  merge(ARGV[4])
elseif not set(ARGV[4], tonumber(ARGV[5])) then
  return FULL
end
value = version .. value:sub(after(now))

if ownClock then
  local ends = #value > HEADER and struct.unpack('<d', value, #value - 7) or now
  redis.call('SET', key, value, 'PXAT', string.format('%d', ends / 1000 + 1))
else
  redis.call('SET', key, value) -- a test's clock means nothing to expiry
end
return DONE
