// Text files that the build compiles in. A list of them ends with a null name.
#pragma once

typedef struct {
  const char *name; // as gpulua_embed gives it
  const char *text;
} EmbeddedFile;
