-- Decides the calls in ARGV in order, and returns a reply for each. The
-- arithmetic follows limiter/level.go step for step. call.go describes a call
-- and its reply, and doc.go the stored value.
--
-- Redis runs this on its only thread, so the usual path is written inline and
-- builds few strings and tables.

local spread, pack, unpack = unpack, struct.pack, struct.unpack
local byte, rep, sub, floor, command = string.byte, string.rep, string.sub, math.floor, redis.call
local HEADER, RECORD = 12, 48 -- bytes
local TIDY_ABOVE, MAX_RECORDS = 16, 256
local MAX_LAG = 10e6 -- microseconds
local DAY, DAILY = 86400e6, -1 -- a window below 0 is a period
local TAKE, RESET = 0, 2 -- 1 adjusts
local UNREADABLE = '?' -- stands for any value that does not fit the layout

-- mulDiv returns the quotient and remainder of (a*b + c) / d, exactly, for
-- a < 2^48, c < 2^46 and b, d < 2^45.
local function mulDiv(a, b, c, d)
  local r = a * b + c
  if r < 2^52 then
    local remainder = r % d
    return (r - remainder) / d, remainder
  end
  -- Long multiplication by six bits of a at a time keeps r below 2^52.
  local q, place = 0, 2^42
  r = 0
  while place >= 1 do
    r = r * 64 + floor(a / place) % 64 * b
    q, r, place = q * 64 + floor(r / d), r % d, place / 64
  end
  r = r + c
  return q + floor(r / d), r % d
end

-- periodEnd returns the start of the UTC day or month after the one with time at.
local function periodEnd(period, at)
  local day = (at - at % DAY) / DAY
  if period == DAILY then return (day + 1) * DAY end
  -- Counted from 1 March of the year 0, a leap day is the last of its year, and
  -- the other months repeat their lengths every five, or 153 days.
  local ofEra = (day + 719468) % 146097
  local ofCentury = ofEra - math.min(floor(ofEra / 36524), 3) * 36524
  local ofFour = ofCentury % 1461
  local year = math.min(floor(ofFour / 365), 3)
  local ofYear = ofFour - year * 365
  local month = floor((5 * ofYear + 2) / 153)
  local ends = floor((153 * (month + 1) + 2) / 5)
  if month == 11 then
    local leap = year == 3 and (ofCentury < 24 * 1461 or ofEra >= 3 * 36524)
    ends = leap and 366 or 365
  end
  return (day + ends - ofYear) * DAY
end

-- others returns the records of value that do not start at a position in
-- replaced. If they outnumber room, those that end soonest are left out.
local function others(value, replaced, room, now)
  local kept, tidy = {}, #value > HEADER + TIDY_ABOVE * RECORD
  for pos = HEADER + 1, #value, RECORD do
    if not replaced[pos] and not (tidy and unpack('<d', value, pos + 40) <= now) then
      kept[#kept + 1] = sub(value, pos, pos + RECORD - 1)
    end
  end
  if #kept > room then
    table.sort(kept, function(a, b) return unpack('<d', a, 41) > unpack('<d', b, 41) end)
    return table.concat(kept, '', 1, room)
  end
  return table.concat(kept)
end

-- values has each key's value as the calls so far have left it, '' for none, and
-- expiries has the keys that they changed.
local keys, values, expiries = KEYS, {}, {}
local stored = command('MGET', spread(keys))
for k = 1, #keys do
  local value = stored[k]
  if not value then
    -- MGET does not tell a missing key from one of another type.
    local fault = redis.pcall('GET', keys[k])
    if fault and not fault.err:find('WRONGTYPE', 1, true) then return fault end
    value = fault and UNREADABLE or ''
  elseif value == '' then
    value = UNREADABLE
  end
  values[keys[k]] = value
end

-- Numbers are gathered in tables that every call reuses, and packed at once. They
-- start with room for four buckets, because growing a table is slow.
local states = {0,0,0, 0,0,0, 0,0,0, 0,0,0} -- a call's reply
local fields = {0,0,0,0,0,0, 0,0,0,0,0,0, 0,0,0,0,0,0, 0,0,0,0,0,0} -- one owner's new records
local replyFormat, replySize, valueFormat, valueSize -- the latest, which the next call is likely to need
local writes = {false, false} -- a value and its expiry for each owner of a call

-- take charges the buckets of one call, all or none, and returns its reply. The
-- call's keys come after the first skip, and its buckets begin at start.
local function take(args, start, skip, owners, now, action)
  -- The first pass charges. If a bucket refuses, a second pass starts again from
  -- the stored values and charges nothing. Only a finished pass writes.
  for pass = 1, 2 do
    local charging, refused = pass == 1, false
    local answered, arg = 0, start

    for k = 1, owners do
      local value, count = values[keys[skip + k]], byte(args, arg)
      local size, expires = #value, 0
      arg = arg + 1
      if size > 0 then
        if size % RECORD ~= HEADER or size > HEADER + MAX_RECORDS * RECORD then return k end
        local magic
        magic, expires = unpack('<c4d', value)
        if magic ~= 'bbv1' or not (expires >= 0 and expires < 2^53) then return k end
      end

      -- Written records move to the front, so the next request of the same kind
      -- finds them in order, ending at front. replaced is needed only otherwise.
      local filled, front, replaced = 0, HEADER + 1, nil
      for _ = 1, count do
        local id, quota, window, block, cost, ceiling
        id, quota, window, block, cost, ceiling, arg = unpack('<dddddd', args, arg)

        local at, spent, carry, blockedUntil, found = 0, 0, 0, 0, nil
        for pos = front, size, RECORD do
          local name, a, s, c, b, ends = unpack('<dddddd', value, pos)
          if not (name >= 0 and a >= 0 and a <= ends and b >= 0 and b <= ends and ends <= expires
              and s >= 0 and s <= 2e12 and c >= 0 and c < 2^45 and s % 1 == 0) then
            return k
          end
          if name == id then
            at, spent, carry, blockedUntil, found = a, s, c, b, pos
            break
          end
        end

        -- advance
        if spent > 2 * quota then spent = 2 * quota end
        if carry >= window then carry = 0 end
        if window < 0 then
          if spent > 0 and periodEnd(window, at) <= now then spent = 0 end
          if now > at then at = now end
        elseif now > at then
          local elapsed = now - at
          at = now
          if elapsed >= 2 * window then
            spent, carry = 0, 0
          else
            local parts = elapsed * quota + carry
            if parts < 2^52 then
              carry = parts % window
              spent = spent - (parts - carry) / window
            else
              parts, carry = mulDiv(elapsed, quota, carry, window)
              spent = spent - parts
            end
          end
        end
        if spent <= 0 then spent, carry = 0, 0 end

        local wait, blockLeft, store = 0, 0, false
        if block > 0 and blockedUntil > at then blockLeft = blockedUntil - at end
        if action ~= TAKE then
          if action == RESET then
            at, spent, carry, blockedUntil, blockLeft = now, 0, 0, 0, 0
          elseif cost <= 0 then
            if ceiling > 0 or periodEnd(window, at) - at <= -ceiling then spent = spent + cost end
            if spent <= 0 then spent, carry = 0, 0 end
          elseif spent < ceiling then
            spent = math.min(spent + cost, ceiling)
          end
        else
          -- admit
          if cost > quota then
            wait = -1
          elseif spent + cost > quota then
            wait = window < 0 and periodEnd(window, at) - at
              or mulDiv(spent + cost - quota - 1, window, window - carry + quota - 1, quota)
            if block > 0 and blockLeft == 0 then
              blockedUntil, blockLeft, store = at + block, block, true
            end
          end
          if wait >= 0 and blockLeft > wait then wait = blockLeft end
          if charging then
            if wait ~= 0 then
              refused = true
              break
            end
            spent = spent + cost
          end
        end

        -- catchUp
        local lag = 0
        if wait > 0 and at > now then
          lag = at - now
          if lag > MAX_LAG then
            if block > 0 and blockedUntil > now then blockedUntil = now + blockLeft end
            at, lag, store = now, 0, true
            if window < 0 and spent + cost > quota then wait = math.max(periodEnd(window, at) - at, blockLeft) end
          end
        end

        -- state
        local reset, remaining = 0, 0
        if spent > 0 then
          local parts = spent * window - carry + quota - 1
          reset = window < 0 and periodEnd(window, at) - at
            or parts < 2^52 and (parts - parts % quota) / quota
            or mulDiv(spent - 1, window, window - carry + quota - 1, quota)
        end
        if blockLeft > 0 then
          remaining = -1
          if blockLeft > reset then reset = blockLeft end
        elseif spent < quota then
          remaining = quota - spent
        end
        states[answered + 1], states[answered + 2], states[answered + 3] = remaining, wait + lag, reset + lag
        answered = answered + 3

        if store or charging and (found or spent > 0) then
          local ends = at + reset
          if blockedUntil > ends then ends = blockedUntil end
          if ends > expires then expires = ends end
          fields[filled + 1], fields[filled + 2], fields[filled + 3] = id, at, spent
          fields[filled + 4], fields[filled + 5], fields[filled + 6] = carry, blockedUntil, ends
          filled = filled + 6
          if found == front then
            front = front + RECORD
          elseif size > 0 then
            replaced = replaced or {}
            replaced[found or 0] = true
          end
        end
      end
      if refused then break end

      if filled == 0 then
        writes[2 * k - 1] = false
      else
        local rest = ''
        if replaced then
          for pos = HEADER + 1, front - 1, RECORD do replaced[pos] = true end
          rest = others(value, replaced, MAX_RECORDS - filled / 6, now)
        elseif front < size then
          rest = sub(value, front)
        end
        if filled ~= valueSize then valueFormat, valueSize = '<c4d' .. rep('d', filled), filled end
        writes[2 * k - 1] = pack(valueFormat, 'bbv1', expires, spread(fields, 1, filled)) .. rest
        writes[2 * k] = expires
      end
    end

    if not refused then
      for k = 1, owners do
        if writes[2 * k - 1] then
          local key = keys[skip + k]
          values[key], expiries[key] = writes[2 * k - 1], writes[2 * k]
        end
      end
      if answered ~= replySize then replyFormat, replySize = '<' .. rep('d', answered), answered end
      return pack(replyFormat, spread(states, 1, answered))
    end
  end
end

local replies, skip, clock = {}, 0, nil
for i, args in ipairs(ARGV) do
  local now, action, owners, start = unpack('<dBB', args)
  if now < 0 then
    if not clock then
      local time = command('TIME')
      clock = time[1] * 1000000 + time[2]
    end
    now = clock
  end
  replies[i] = take(args, start, skip, owners, now, action)
  skip = skip + owners
end

for key, expires in pairs(expiries) do
  if clock then
    command('SET', key, values[key], 'PXAT', string.format('%d', expires / 1000 + 1))
  else
    command('SET', key, values[key]) -- a test's clock means nothing to expiry
  end
end
return replies
