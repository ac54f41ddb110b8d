-- One of several tasks that work on the same arrays at random, and check all that they read.
--
-- Every write leaves all elements of an array equal, so a call that is not atomic shows as a mixture. Each array of
-- `boards` is written by one task alone, with rising stamps, so that its value is known at every moment. All tasks add
-- to each of `counters`, and overwrite each of `commons`.
local gpu = require "gpulua"

local function value_of(x, what)
  local bytes = x:tobytes()
  local value = ("<i8"):unpack(bytes)
  if bytes ~= bytes:sub(1, 8):rep(#x) then error(what .. " is a mixture", 2) end
  return value
end

local function expect(holds, format, ...)
  if not holds then error(format:format(...), 2) end
end

-- Checks that x is the running total of a constant, and returns the constant.
local function step_of(x, what)
  local bytes = x:tobytes()
  local step = ("<i8"):unpack(bytes)
  for sample = 1, 100 do
    local i = sample == 1 and #x or math.random(#x)
    expect(("<i8"):unpack(bytes, 8 * i - 7) == i * step, "the scan of %s is wrong at %d", what, i)
  end
  return step
end

local function pick(list)
  local k = math.random(#list)
  return list[k], k
end

local writes = {
  function(x, stamp) x:assign(stamp) end,
  function(x, stamp) gpu.full(#x, stamp):scan("max", {out = x}) end,
  function(x, stamp) x:assign(x * 0 + stamp) end,
}

local actions = {}

-- Tells another task the stamp, with a recipe that must keep it whatever is written next.
function actions.publish(me)
  me.stamp = me.stamp + 1
  local board = me.boards[me.number]
  pick(writes)(board, me.stamp)
  local recipe <close> = math.random(2) == 1 and board:copy() or board:scan "max"
  pick(me.inboxes):send(me.number, me.stamp, recipe)
end

function actions.read_inbox(me)
  for _ = 1, 3 do
    local sender, stamp, recipe = me.inboxes[me.number]:receive(0)
    if not sender then return end
    local now = value_of(me.boards[sender], "a board")
    expect(now >= stamp, "a read gave stamp %d after stamp %d was written", now, stamp)
    local kept = value_of(recipe, "a recipe")
    expect(kept == stamp, "a recipe of stamp %d gave %d", stamp, kept)
    recipe:free()
  end
end

function actions.add(me)
  local counter, k = pick(me.counters)
  gpu.scatter(1, gpu.range(1, #counter), counter, {op = "add", any_order = true})
  me.added[k], me.least[k] = me.added[k] + 1, me.least[k] + 1
end

function actions.read_counter(me)
  local counter, k = pick(me.counters)
  local now = math.random(2) == 1 and counter[math.random(#counter)] or step_of(counter:scan(), "a counter")
  expect(now >= me.least[k], "a counter went back from %d to %d", me.least[k], now)
  me.least[k] = now
end

-- Copying one half over the other leaves the elements equal, unless another write gets in between.
function actions.overwrite(me)
  local x = pick(me.commons)
  if math.random(3) > 1 then return pick(writes)(x, math.random(1 << 30)) end
  x:slice(1, #x // 2):assign(x:slice(-(#x // 2)))
end

function actions.keep_recipe(me)
  local recipe = pick(me.commons):copy()
  local slot = math.random(4)
  local kept = me.kept[slot]
  me.kept[slot] = {recipe = recipe, value = value_of(recipe, "a common array")}
  if not kept then return end
  local now = step_of(kept.recipe:scan(), "a kept recipe")
  expect(now == kept.value, "a recipe changed from %d to %d", kept.value, now)
  if math.random(2) == 1 then kept.recipe:free() end
end

-- Frees a block while work on it is queued, for others to take.
function actions.allocate(me)
  local value = math.random(1 << 30)
  local x = gpu.full(#pick(me.commons), value):eval()
  local totals <close> = x:scan():eval()
  x:free()
  gpu.full(#totals, -1):eval():free()
  expect(step_of(totals, "a private array") == value, "a private array changed")
end

-- Works until the channel `stop` is closed. Returns what it added to each counter, and its number of rounds.
return function(me)
  math.randomseed(me.number)
  local names, streams = {}, {gpu.stream(), gpu.new_stream(), me.shared_stream}
  for name in pairs(actions) do names[#names + 1] = name end
  table.sort(names)
  me.stamp, me.kept, me.added, me.least = 0, {}, {}, {}
  for k in ipairs(me.counters) do me.added[k], me.least[k] = 0, 0 end
  local rounds = 0
  repeat
    for _ = 1, #names do
      local _ <close> = gpu.use((pick(streams)))
      actions[pick(names)](me)
    end
    rounds = rounds + 1
  until rounds >= me.least_rounds and select(2, me.stop:receive(0)) == "closed"
  return me.added, rounds
end
