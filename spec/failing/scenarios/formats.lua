-- Files of the optional libraries, whose own requests never fail here. A format whose library is missing is left out.
local scenarios = {}

local function round_trips(gpu, folder, formats)
  local t = gpu.table {n = {1, 2, 3}, word = {"a", "é", "a"}, day = gpu.array {5, 6, 7}:cast "date":shift(1)}
  local steps = {kept = {t.n, t.word}, function() return tostring(t) end}
  for _, format in ipairs(formats) do
    local path, write = folder .. "/" .. format[1], format[2]
    if pcall(write, path, {word = {"old"}}) then
      table.insert(steps.kept, path)
      table.insert(steps, function() write(path, t) end)
      for k = 3, #format do table.insert(steps, function() return tostring(gpu.table(format[k](path))) end) end
    end
  end
  return steps
end

function scenarios.archives(gpu, folder)
  return round_trips(gpu, folder, {
    {"t.npz", gpu.save, gpu.load}, {"t.csv.zst", gpu.write_csv, gpu.read_csv},
    {"word.npy", function(path, t) gpu.save(path, t.word) end, function(path) return {word = gpu.load(path)} end},
  })
end

function scenarios.parquet(gpu, folder)
  local function last_piece(path)
    local last
    for part in gpu.chunks(path, 2, {columns = {"word", "day"}}) do last = part end
    return last
  end
  return round_trips(gpu, folder, {{"t.parquet", gpu.write_parquet, gpu.read_parquet, last_piece}})
end

return scenarios
