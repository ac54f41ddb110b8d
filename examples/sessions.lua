-- Splits a click log, in no particular order, into sessions: half an hour of silence ends a user's session.
local gpu = require "gpulua"

local clicks, silence = 5000, 30 * 60
local user = gpu.random(clicks, {seed = 1, min = 1, max = 60})
local time = gpu.random(clicks, {seed = 2, min = 0, max = 24 * 3600})
local page = gpu.gather({"home", "search", "item", "cart"}, gpu.random(clicks, {seed = 3, min = 1, max = 4}))

-- Put each user's clicks together, in order of time. A user's first click follows an endless pause.
local log = gpu.sort({user = user, time = time, page = page}, {keys = {"user", "time"}})
local starts = log.time:diff {runs = log.user, edge = math.maxinteger}:gt(silence)

local session = {heads = starts}
local duration = log.time:max(session) - log.time:min(session)
local last_page = log.page:reduce("last", session)

print(("%d clicks in %d sessions, which last %.0f s on average"):format(clicks, #duration, duration:mean()))
print(("%d sessions end in the cart"):format(last_page:eq "cart":sum()))

return {user = user, time = time, page = page, duration = duration, last_page = last_page}
