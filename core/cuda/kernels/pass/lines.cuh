// Where the walks of a pass lie. The interpreter includes this too.
#pragma once

typedef struct {
  i64 first;   // its position
  int count;   // 0 for a number past the last
  bool starts; // its line, and so has no front
} Walk;

DEVICE u32 quotient(u32 number, Divisor divisor) { return (u32)((u64)number * divisor.factor >> divisor.shift); }

DEVICE Walk walk_of(const Lines *lines, i64 length, u32 number) {
  u32 piece = quotient(number, lines->inner), line = quotient(piece, lines->pieces);
  u32 row = (piece - line * lines->pieces.value) * lines->piece, column = number - piece * lines->inner.value;
  i64 first = line * lines->span + ((i64)row * lines->inner.value + column);
  Walk walk = {first, (int)min(lines->piece, lines->width - row), row == 0};
  if (length - first < walk.count) walk.count = (int)(length - first);
  if (number >= lines->walks) walk.count = 0;
  return walk;
}
