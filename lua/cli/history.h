// The lines that were typed, in this run and in earlier ones.
#pragma once

#include <histedit.h>

// With those of earlier runs, if they can be read. NULL without memory.
History *history_open(void);
// Also adds the line to the file, if it can.
void history_add(History *lines, const char *line);
