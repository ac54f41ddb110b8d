return {title = "Dates", page = "dates.md", entries = [=[
x:date(part: "year"|"month"|"day"|"wday"|"yday"|"hour"|"min"|"sec"|"offset", options?) -> Array
  A part of each date, or of each number of seconds since 1970. It is `"year"`, `"month"`, `"day"`, `"wday"` (1 for
  Sunday), `"yday"`, `"hour"`, `"min"` or `"sec"`, as in `os.date "!*t"`; or `"offset"`, the seconds by which the clock
  is ahead of UTC.
  * zone: string -- the [time zone](dates.md#time-zones) whose clock is read; by default UTC
  > gpu.array {-1, 951782400}:date "year"                 --> i64[2] {1969, 2000}
  > gpu.array {0}:date("hour", {zone = "Europe/Oslo"})    --> i64[1] {1}

x:truncate(unit: number|"second"|"minute"|"hour"|"day"|"week"|"month"|"year", options?) -> Array
  Dates, or seconds since 1970, [rounded down](dates.md#rounding-down) to a multiple of `unit` seconds, or to the start
  of a `"second"`, `"minute"`, `"hour"`, `"day"`, `"week"` (Monday), `"month"` or `"year"`. The result is dates.
  * zone: string -- the [time zone](dates.md#time-zones) whose clock it goes by; by default UTC
  > time = gpu.array {"2021-12-31 23:59:30"}:cast "date"
  > time:truncate(300)                               --> i64[1] {2021-12-31 23:55:00}
  > time:truncate("year", {zone = "Europe/Oslo"})    --> i64[1] {2021-12-31 23:00:00}
]=]}
