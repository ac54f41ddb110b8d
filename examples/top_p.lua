-- Top-p sampling: for each row of a batch of logits, draw a token from the fewest likeliest that hold p of the weight.
local gpu = require "gpulua"

local batch, vocabulary, p, temperature = 16, 2000, 0.9, 0.7
local ROWS = {axis = 2}
local logits = (3 * gpu.random({batch, vocabulary}, {seed = 1, normal = true})):cast "bf16":eval()
local dice = gpu.random({batch, 1}, {seed = 2, dtype = "f32"})

local sorted, tokens = logits:top(vocabulary, ROWS)
local weight = ((sorted:cast "f32" - sorted:slice(1, 1, 1, ROWS)) / temperature):exp()
local before = weight:scan {axis = 2, exclusive = true}
local kept = before:lt(p * weight:sum {axis = 2, spread = true})
-- The draw lands on the last token that has no more weight before it.
local mark = dice * weight:sum {axis = 2, where = kept}:reshape {batch, 1}
local place = (kept & before:le(mark)):sum(ROWS)
local token = tokens:gather(place:reshape {batch, 1}, ROWS)

-- The same in plain Lua. It adds in f64, so a draw may be a rounding away from its token's stretch.
for row = 1, batch do
  local own, order = logits:slice(row, row, 1, {axis = 1}):totable(), {}
  for k = 1, vocabulary do order[k] = k end
  table.sort(order, function(a, b) return own[a] > own[b] or own[a] == own[b] and a < b end)
  local upto = {[0] = 0}
  for k, t in ipairs(order) do upto[k] = upto[k - 1] + math.exp((own[t] - own[order[1]]) / temperature) end
  local count = 1
  while upto[count] < p * upto[vocabulary] do count = count + 1 end
  local k, draw = place[row], dice[row] * upto[count]
  assert(order[k] == token[row] and k <= count and upto[k - 1] <= draw * 1.0001 and draw <= upto[k] * 1.0001)
end
print(("%d draws from %.1f tokens each, as plain Lua has them:"):format(batch, kept:sum() / batch), token:reshape {-1})
