-- The command line.

---@class bench.Options
---@field rows table<integer|string, boolean> those to run
---@field size? integer log2 of the length
---@field default_size integer the device's
---@field ragged? boolean
---@field offset? boolean
---@field no_python? boolean
---@field no_peers? boolean
---@field settings string[] the words that gave the size and the four above
---@field each? boolean
---@field sweep? boolean
---@field out string the folder for the sweep's files
---@field help? boolean

local options = {}

local MIN_SIZE, MAX_SIZE = 4, 30
local SWITCHES = {
  ["--ragged"] = "ragged", ["--offset"] = "offset", ["--no-python"] = "no_python", ["--no-peers"] = "no_peers",
}

options.USAGE = [=[
usage: scripts/bench [ROW...] [--size LOG2] [--ragged] [--offset] [--no-python | --no-peers] [--each]
                     [--sweep [--out FOLDER]]
  ROW           what to measure; by default all but maps
                  1-5 scans, 6 diff, 7-9 fused lines, 10 gather, 11 scatter, 12 sum and select, 13 sort, 14 functions
                  15-16 short scans, 17 the pool, 18-19 starting, 20 transfers, streams, maps (of several kinds)
                  groups, keys (sums by 1 to 10^8 of them), questions, order, joins, windows, series
                  rows (and columns and halves), widths (from 2 to 10^6)
                  short (calls on 10^4 elements), first (runs with an empty kernel cache), csv, chunks
                  on the CPU: 21 passes, 22 a function, 23 read_csv, host (questions, sorts and mathematics)
  --size LOG2   2^LOG2 elements (default: 2^28 on a GPU, or 10^8 from groups to widths; 2^22 on the CPU, 2^26 in rows 21
                and 22, 10^7 in host); lines with a greater fixed length are left out
  --ragged      3 elements fewer, so that the last tile is partial
  --offset      gpulua's inputs are views that start at element 2
  --no-python   leaves out the peers in Python, which take most of the time
  --no-peers    leaves out CUB and Thrust too
  --each        shows each script and call of the row first, and not only the worst of each kind
  --sweep       looks for cliffs from 2^8 elements to --size (default: 30 on a GPU, 24 on the CPU), and writes
                sweep.csv and sweep.svg; the default row is then maps
  --out FOLDER  where those files go (default: the current folder)
JOBS names a folder of more scripts for the row first.
GPULUA_BENCH_PYTHON names the Python that has the libraries (default: python3). Their arrays cross as files in TMPDIR.
If it lacks DuckDB, NumPy or Polars, micromamba installs them from conda-forge in build/tools.
The exit status is 1 if a result or a number of passes is wrong. A missed target does not change it.]=]

---@param words string[]
---@param cases bench.Case[]
---@return bench.Options?
---@return string? # why not
function options.parse(words, cases)
  local known_rows = {}
  for _, case in ipairs(cases) do known_rows[tostring(case.row)] = case.row end

  local chosen = { rows = {}, settings = {}, out = "." }
  local k = 1
  while words[k] do
    local word = words[k]
    if word == "--help" then
      chosen.help = true
    elseif word == "--sweep" then
      chosen.sweep = true
    elseif word == "--each" then
      chosen.each = true
    elseif SWITCHES[word] then
      chosen[SWITCHES[word]] = true
      table.insert(chosen.settings, word)
    elseif word == "--size" then
      k = k + 1
      chosen.size = tonumber(words[k] or "", 10)
      if not chosen.size or chosen.size < MIN_SIZE or chosen.size > MAX_SIZE then
        return nil, ("--size takes a whole number from %d to %d, not '%s'"):format(MIN_SIZE, MAX_SIZE, words[k] or "")
      end
      table.move(words, k - 1, k, #chosen.settings + 1, chosen.settings)
    elseif word == "--out" then
      k = k + 1
      chosen.out = words[k]
      if not chosen.out then return nil, "--out takes a folder" end
    elseif known_rows[word] then
      chosen.rows[known_rows[word]] = true
    else
      return nil, ("there is no row or option '%s'"):format(word)
    end
    k = k + 1
  end
  chosen.no_python = chosen.no_python or chosen.no_peers
  if not next(chosen.rows) then
    for _, row in pairs(known_rows) do chosen.rows[row] = (row == "maps") == (chosen.sweep or false) end
  end
  return chosen
end

return options
