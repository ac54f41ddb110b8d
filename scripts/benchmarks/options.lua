-- The command line.

---@class bench.Options
---@field rows table<integer|string, boolean> empty for all
---@field size? integer log2 of the length
---@field ragged? boolean
---@field offset? boolean
---@field help? boolean

local options = {}

local MIN_SIZE, MAX_SIZE = 4, 30

options.USAGE = [[
usage: scripts/bench [ROW...] [--size LOG2] [--ragged] [--offset]
  ROW          a row of the table, such as 7 or streams; by default all
  --size LOG2  2^LOG2 elements (default: 28 on a GPU, 22 on the CPU); lines with a greater fixed length are left out
  --ragged     3 elements fewer, so that the last tile is partial
  --offset     gpulua's inputs are views that start at element 2
The exit status is 1 if a result or a number of passes is wrong. A missed target does not change it.]]

---@param words string[]
---@param cases bench.Case[]
---@return bench.Options?
---@return string? # why not
function options.parse(words, cases)
  local known_rows = {}
  for _, case in ipairs(cases) do known_rows[tostring(case.row)] = case.row end

  local chosen = { rows = {} }
  local k = 1
  while words[k] do
    local word = words[k]
    if word == "--help" then
      chosen.help = true
    elseif word == "--ragged" then
      chosen.ragged = true
    elseif word == "--offset" then
      chosen.offset = true
    elseif word == "--size" then
      k = k + 1
      chosen.size = tonumber(words[k] or "", 10)
      if not chosen.size or chosen.size < MIN_SIZE or chosen.size > MAX_SIZE then
        return nil, ("--size takes a whole number from %d to %d, not '%s'"):format(MIN_SIZE, MAX_SIZE, words[k] or "")
      end
    elseif known_rows[word] then
      chosen.rows[known_rows[word]] = true
    else
      return nil, ("there is no row or option '%s'"):format(word)
    end
    k = k + 1
  end
  return chosen
end

return options
