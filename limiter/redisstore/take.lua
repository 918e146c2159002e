-- Decides the calls in ARGV in order, and returns a reply for each. The
-- arithmetic follows limiter/level.go step for step. call.go describes a call
-- and its reply, and doc.go the stored value.
--
-- Redis runs this on its only thread, so the usual path is written inline and
-- builds few strings and tables. Each run allocates every outer local that a function
-- uses, so a constant stands inside its function if it has only one.

local spread, pack, unpack = unpack, struct.pack, struct.unpack
local byte, find, rep, sub, command = string.byte, string.find, string.rep, string.sub, redis.call
local floor, min, max = math.floor, math.min, math.max
local HEADER, RECORD = 12, 48 -- bytes
local DAY, DAILY = 86400e6, -1 -- microseconds; a window below 0 is a period
local BILLED = 2^45 - 32 -- plus the billing day, in a period's carry
local LEASE = 30e6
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

-- monthOf returns the first day of the month that holds day, and that of the next.
local function monthOf(day)
  -- Counted from 1 March of the year 0, a leap day is the last of its year, and
  -- the other months repeat their lengths every five, or 153 days.
  local ofEra = (day + 719468) % 146097
  local ofCentury = ofEra - min(floor(ofEra / 36524), 3) * 36524
  local ofFour = ofCentury % 1461
  local year = min(floor(ofFour / 365), 3)
  local ofYear = ofFour - year * 365
  local month = floor((5 * ofYear + 2) / 153)
  local ends = floor((153 * (month + 1) + 2) / 5)
  if month == 11 then
    local leap = year == 3 and (ofCentury < 24 * 1461 or ofEra >= 3 * 36524)
    ends = leap and 366 or 365
  end
  return day + floor((153 * month + 2) / 5) - ofYear, day + ends - ofYear
end

-- periodEnd returns the end of the period that holds time at. carry gives a month's billing day.
local function periodEnd(period, at, carry)
  local day = (at - at % DAY) / DAY
  if period == DAILY then return (day + 1) * DAY end
  local offset = max(carry - BILLED - 1, 0)
  local first, next = monthOf(day)
  if day >= min(first + offset, next - 1) then first, next = monthOf(next) end
  return min(first + offset, next - 1) * DAY
end

-- record returns the position of the record with this name, and its at, spent, carry and
-- blockedUntil. It is for the records that stand beside a bucket's own.
local function record(value, name)
  for pos = HEADER + 1, #value, RECORD do
    if unpack('<d', value, pos) == name then
      local at, spent, carry, blockedUntil = unpack('<dddd', value, pos + 8)
      return pos, at, spent, carry, blockedUntil
    end
  end
  return false, 0, 0, 0, 0
end

-- holdsOf returns the position of a bucket's holds, and the tokens that are held under the
-- present lease and the one before.
local function holdsOf(value, id, lease)
  local pos, at, fresh, older = record(value, (id + 1) % 2^53)
  local age = lease - at / LEASE
  if age <= 0 then return pos, fresh, older end
  return pos, 0, age == 1 and fresh or 0
end

-- others returns the records of value that do not start at a position in
-- replaced. If they outnumber room, those that end soonest are left out.
local function others(value, replaced, room, now)
  local TIDY_ABOVE = 16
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
local states = {0,0, 0,0, 0,0, 0,0} -- a call's reply
local fields = {0,0,0,0,0,0, 0,0,0,0,0,0, 0,0,0,0,0,0, 0,0,0,0,0,0} -- one owner's new records
local replyFormat, replySize, valueFormat, valueSize -- the latest, which the next call is likely to need
local writes = {false, false} -- a value and its expiry for each owner of a call

-- beside adds a record to sides, which are written after an owner's buckets. pos is that
-- of the record that it replaces. With no more arguments, that record is only removed.
local function beside(sides, pos, ...)
  sides = sides or {}
  sides[#sides + 1] = {pos = pos, ...}
  return sides
end

-- take charges the buckets of one call, all or none, and returns its reply. The
-- call's keys come after the first skip, and its buckets begin at start.
local function take(args, start, skip, owners, now, action)
  local TAKE, RESET = 0, 2 -- 1 adjusts
  local MAX_RECORDS = 256
  -- Each record of holds has this mark, so that a value with none is told at once. The
  -- bytes are those of its double, less the zeros that every value is full of.
  local HOLD_MARK, HOLD_BYTES = 1752132708, '\25\219\27\218\65'

  -- The first pass charges. If a bucket refuses, a second pass starts again from
  -- the stored values and charges nothing. Only a finished pass writes.
  for pass = 1, 2 do
    local charging, refused = pass == 1, false
    local answered, arg, details = 0, start, ''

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
      local filled, front, replaced, sides = 0, HEADER + 1, nil, nil
      local hasHolds = find(value, HOLD_BYTES, HEADER, true)
      for _ = 1, count do
        local id, quota, window, cost, form, after = unpack('<ddddB', args, arg)
        local block, hold, billingDay = 0, 0, 0
        local ceiling, release, released, sender, from, upTo, listed -- nil unless the form has them
        local hasOptions = form == 2
        if hasOptions then
          block, ceiling, hold, release, released, sender, from, upTo, billingDay, listed, after = unpack('<dddddddBBB', args, after)
        elseif form == 1 then
          block, ceiling, after = unpack('<dd', args, after)
        end
        arg = after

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

        local held = 0
        local lease, holdsPos, fresh, older
        if hasHolds or hasOptions then
          lease = floor(now / LEASE)
          holdsPos, fresh, older = holdsOf(value, id, lease)
          held = fresh + older
        end

        -- advance
        local ended -- the record of a period that is over, if it is for a statement
        if spent > 2 * quota and billingDay == 0 then spent = 2 * quota end
        if window < 0 then
          if carry < BILLED then carry = 0 end
          if spent > 0 and periodEnd(window, at, carry) <= now then
            if listed == 1 then ended = {at, spent, carry} end
            spent = 0
          end
          if spent == 0 then carry = billingDay > 1 and BILLED + billingDay or 0 end
          if now > at then at = now end
        else
          if carry >= window then carry = 0 end
          if now > at then
            local elapsed = now - at
            local parts = elapsed * quota + carry
            at = now
            if elapsed >= 2 * window then
              spent = 0
            elseif parts < 2^52 then
              carry = parts % window
              spent = spent - (parts - carry) / window
            else
              parts, carry = mulDiv(elapsed, quota, carry, window)
              spent = spent - parts
            end
          end
          if spent <= 0 then spent, carry = 0, 0 end
        end

        local wait, blockLeft, store, need = 0, 0, false, cost + hold
        if block > 0 and blockedUntil > at then blockLeft = blockedUntil - at end
        if action == TAKE then
          -- admit
          if upTo == 1 then need = cost + min(hold, max(floor((quota - spent + 1) / 2), 1)) end
          if spent + held + need > quota or blockLeft > 0 then
            local NEVER, ONLY_HELD = -1, -2
            if need > quota then
              wait = NEVER
            elseif spent + need > quota then
              wait = window < 0 and periodEnd(window, at, carry) - at
                or mulDiv(spent + need - quota - 1, window, window - carry + quota - 1, quota)
              if block > 0 and blockLeft == 0 then
                blockedUntil, blockLeft, store = at + block, block, true
              end
            end
            if wait >= 0 and blockLeft > wait then wait = blockLeft end
            if wait == 0 and need > 0 then wait = ONLY_HELD end
            if charging and wait ~= 0 then
              refused = true
              break
            end
          end
          if charging then spent = spent + cost end
        elseif action == RESET then
          at, spent, carry, blockedUntil, blockLeft = now, 0, 0, 0, 0
        else
          if hasOptions and sender > 0 then
            local SENDER_MEMORY = 3600e6
            local pos, _, seen = record(value, sender)
            sides = beside(sides, pos, sender, now, max(seen, from + cost), 0, 0, now + SENDER_MEMORY)
            cost = max(cost - max(seen - from, 0), 0)
          end
          if cost <= 0 then
            if ceiling > 0 or periodEnd(window, at, carry) - at <= -ceiling then spent = max(spent + cost, 0) end
            if spent == 0 and window > 0 then carry = 0 end
          elseif spent < ceiling then
            spent = min(spent + cost, ceiling)
          end
        end

        if hasOptions and charging and hold + release > 0 then
          local MAX_SPENT = 2e12
          if released >= lease then
            fresh = max(fresh - release, 0)
          elseif released == lease - 1 then
            older = max(older - release, 0)
          end
          fresh = min(fresh + hold, MAX_SPENT)
          held = fresh + older
          if held > 0 then
            sides = beside(sides, holdsPos, (id + 1) % 2^53, lease * LEASE, fresh, older, HOLD_MARK, (lease + 2) * LEASE)
          elseif holdsPos then
            sides = beside(sides, holdsPos)
          end
        end

        -- catchUp
        local lag = 0
        if wait > 0 and at > now then
          lag = at - now
          if lag > (window > 0 and 10e6 or window == DAILY and DAY or 31 * DAY) then
            if block > 0 and blockedUntil > now then blockedUntil = now + blockLeft end
            at, lag, store = now, 0, true
            if window < 0 and spent + need > quota then wait = max(periodEnd(window, at, carry) - at, blockLeft) end
          end
        end

        -- state
        if held > 0 then held = min(held, max(quota - spent, 0)) end
        local reset, remaining, missing = 0, 0, spent + held
        if missing > 0 then
          local parts = missing * window - carry + quota - 1
          reset = window < 0 and periodEnd(window, at, carry) - at
            or parts < 2^52 and (parts - parts % quota) / quota
            or mulDiv(missing - 1, window, window - carry + quota - 1, quota)
        end
        if blockLeft > 0 then
          remaining = -1
          if blockLeft > reset then reset = blockLeft end
        elseif missing < quota then
          remaining = quota - missing
        end
        if wait ~= 0 or held > 0 or hasOptions then
          local leased = charging and hold > 0 and lease or 0
          details = details .. pack('<ddddd', answered / 2, wait + lag, held, leased, billingDay > 0 and spent or 0)
        end
        states[answered + 1], states[answered + 2] = remaining, reset + lag
        answered = answered + 2

        if store or charging and (found or spent > 0) then
          local ends = at + reset
          if listed == 1 then
            local thisEnds = periodEnd(window, at, carry)
            if spent > 0 then ends = max(ends, periodEnd(window, thisEnds, carry)) end
            if ended then
              local pos, earlierAt, _, earlierCarry = record(value, (id + 2) % 2^53)
              local earlierEnded = pos and periodEnd(window, earlierAt, earlierCarry) or 0
              sides = beside(sides, pos, (id + 2) % 2^53, ended[1], ended[2], ended[3], min(earlierEnded, thisEnds), thisEnds)
            end
          end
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

      if sides then
        replaced = replaced or {}
        for _, side in ipairs(sides) do
          replaced[side.pos or 0] = true
          for i = 1, #side do fields[filled + i] = side[i] end
          filled, expires = filled + #side, max(expires, side[6] or 0)
        end
      end

      if filled == 0 and not sides then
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
      return pack(replyFormat, spread(states, 1, answered)) .. details
    end
  end
end

local replies, skip, clock = {}, 0, nil
for i = 1, #ARGV do
  local args = ARGV[i]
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
