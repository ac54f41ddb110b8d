// The costs of lines, and the table that shows them.
#pragma once

#include <lua.h>

#include "base/text.h"
#include "device/device.h"

typedef struct {
  double seconds, loading_seconds, bytes;
  double copy_seconds; // what a plain copy takes to move as many bytes
  uint64_t passes;
} Cost;

typedef struct Source {
  struct Source *next;
  char name[LUA_IDSIZE];
  char *path;  // NULL unless it is a file
  Cost *lines; // by number
  int line_count;
} Source;

typedef struct {
  Source *sources;
  struct {
    const Device *device; // NULL unless it did some work
    double bandwidth;
  } devices[MAX_DEVICES];
} Profile;

void write_profile(const Profile *profile, Text *text);
