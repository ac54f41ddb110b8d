-- Elements on their way between ranks.

local arguments = require "mpi.arguments"
local forms = require "mpi.forms"
local gpu = require "gpulua"
local native = require "mpi.native"
local ranks = require "mpi.ranks"

local each = arguments.each

local traffic = {}

---@param x gpulua.Array numbers
---@param sent integer[] how many of them go to each rank, in order
---@param received integer[]
---@return gpulua.Array
local function transfer(x, sent, received)
  local device = native.takes_device_memory and x.device or "cpu"
  local outgoing <close> = x:to(device)
  local incoming = outgoing:slice(1, 0):scatter({}, arguments.layout(received).total) -- zeros, on its device
  native.transfer(outgoing, sent, incoming, received)
  if device == x.device then return incoming end
  local _ <close> = incoming
  return incoming:to(x.device)
end

--- How many each rank has for this one.
---@param sent integer[]
---@return integer[]
function traffic.announce(sent)
  local ones = each(sent, function() return 1 end)
  return transfer(gpu.array(sent), ones, ones):totable()
end

--- Codes mean nothing on another rank, so text travels as strings.
---@param x gpulua.Array
---@param sent integer[]
---@return gpulua.Array
local function transfer_text(x, sent)
  local strings = each(x:totable(), function(text) return string.pack("s", text) end)
  local before = arguments.layout(sent).before
  local messages = each(sent, function(count, rank)
    return table.concat(strings, "", before[rank] + 1, before[rank] + count)
  end)
  local sizes = each(messages, string.len)
  local bytes = transfer(gpu.frombytes(table.concat(messages), "u8"), sizes, traffic.announce(sizes)):tobytes()
  local received, at = {}, 1
  while at <= #bytes do received[#received + 1], at = string.unpack("s", bytes, at) end
  return forms.array(received, forms.of(x))
end

--- What the ranks have for this one, in rank order.
---@param x gpulua.Array
---@param sent integer[] how many of its elements go to each rank, in order
---@param received integer[] how many come from each
---@return gpulua.Array
function traffic.exchange(x, sent, received)
  local plain, form = forms.split(x)
  plain = (form.name == "text" and transfer_text or transfer)(plain, sent, received)
  return form.decimals and native.ticks.to_dates(plain, form.decimals, form.gaps) or plain
end

--- Every rank's array, in rank order.
---@param x gpulua.Array
---@return gpulua.Array
---@return gpulua.mpi.Layout
function traffic.gather_all(x)
  local lengths = ranks.share(#x)
  local copies = x:gather(gpu.range(0, ranks.size * #x - 1) % math.max(#x, 1) + 1)
  return traffic.exchange(copies, each(lengths, function() return #x end), lengths), arguments.layout(lengths)
end

--- The part of `owner` that is within `reach` elements before that of `rank` or, if that is negative, after it.
---@param layout gpulua.mpi.Layout
---@param owner integer
---@param rank integer
---@param reach integer
---@return integer first, integer count
local function edge(layout, owner, rank, reach)
  local from = layout.before[rank] + (reach > 0 and -reach or layout.lengths[rank]) - layout.before[owner]
  local to = math.min(from + math.abs(reach), layout.lengths[owner])
  from = math.max(from, 0)
  return from + 1, layout.lengths[rank] > 0 and math.max(to - from, 0) or 0
end

--- This rank's part, with up to `distance` elements of the whole on one side of it.
---@param x gpulua.Array
---@param layout gpulua.mpi.Layout
---@param distance integer
---@param after boolean?
---@return gpulua.Array
function traffic.widen(x, layout, distance, after)
  local reach = math.min(distance, layout.total) * (after and -1 or 1)
  local pieces, sent, received = {x:slice(1, 0)}, {}, {}
  for rank = 1, ranks.size do
    local first, count = edge(layout, ranks.own, rank, reach)
    if count > 0 then pieces[#pieces + 1] = x:slice(first, first + count - 1) end
    sent[rank], received[rank] = count, select(2, edge(layout, rank, ranks.own, reach))
  end
  local beside = traffic.exchange(gpu.concat(table.unpack(pieces)), sent, received)
  return after and gpu.concat(x, beside) or gpu.concat(beside, x)
end

return traffic
