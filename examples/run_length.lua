-- Packs a picture into pairs of bytes, a length and a shade, and unpacks it again.
local gpu = require "gpulua"

-- Rings around the middle of a black square.
local side = 128
local pixel = gpu.range(0, side * side - 1)
local radius = ((pixel % side - side / 2) ^ 2 + (pixel // side - side / 2) ^ 2):sqrt()
local picture = gpu.where(radius:lt(40), 255 - radius // 8 * 50, 0):cast "u8"

-- A length must fit in a byte, so a run is cut after every 255 pixels.
local piece = gpu.full(#picture, 1):scan {runs = picture, exclusive = true} // 255
local first, lengths = gpu.segments {runs = {picture, piece}}
local pairs_of_bytes = gpu.zeros(2 * #first, "u8")
pairs_of_bytes:slice(1, -1, 2):assign(lengths)
pairs_of_bytes:slice(2, -1, 2):assign(picture:gather(first))
local packed = pairs_of_bytes:tobytes()

local bytes = gpu.frombytes(packed, "u8")
local unpacked = bytes:slice(2, -1, 2):expand(bytes:slice(1, -1, 2))

print(("%d pixels in %d runs take %d bytes"):format(#picture, #picture:runs(), #packed))
print("unpacks to the same picture:", unpacked:equals(picture))

return {picture = picture, packed = packed, unpacked = unpacked}
