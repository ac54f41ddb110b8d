-- Each share's bars by the minute, with the volume-weighted price, the spread at its trades and a five-minute volume.
--
--   gpulua examples/minute_bars.lua [TRADES.csv QUOTES.csv]
--
-- Trades have the columns time, symbol, price and size; quotes have time, symbol, bid and ask.
local gpu = require "gpulua"
local samples = dofile(arg[0]:gsub("[^/]*$", "samples.lua", 1))

local trades = gpu.sort(arg[1] and gpu.read_csv(arg[1]) or samples.trades(), {keys = "time"})
local quotes = arg[2] and gpu.read_csv(arg[2]) or samples.quotes()

-- An as-of join: each trade gets its share's latest quote, or gaps if that is over ten seconds old.
local row = gpu.lookup({trades.symbol, trades.time}, {quotes.symbol, quotes.time}, {match = "before", within = 10})
local quote = gpu.gather(quotes, row, {bounds = "skip", fill = 0 / 0})
local recent = trades.size:scan {by = trades.symbol, window = 300, on = trades.time}

local minutes = gpu.groups {trades.symbol, trades.time:truncate "minute"}
local each = {by = minutes}
local bars = gpu.table {"symbol", symbol = minutes.keys[1], minute = minutes.keys[2]}
bars.open = trades.price:reduce("first", each)
bars.high = trades.price:max(each)
bars.low = trades.price:min(each)
bars.close = trades.price:reduce("last", each)
bars.volume = trades.size:sum(each)
bars.vwap = (trades.price * trades.size):sum(each) / bars.volume
bars.spread = (quote.ask - quote.bid):mean {by = minutes, skipnan = true}
bars.volume5 = recent:reduce("last", each)

print(bars)
bars.vwap:plot {x = bars.minute, by = bars.symbol}
return bars
