#include "cli/profile_table.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_QUOTED_BYTES = 60 };
// A line that runs no pass is left out if it takes less of the time.
#define LEAST_SHARE 0.005

static void add_cost(Cost *sum, const Cost *cost) {
  sum->seconds += cost->seconds;
  sum->loading_seconds += cost->loading_seconds;
  sum->bytes += cost->bytes;
  sum->copy_seconds += cost->copy_seconds;
  sum->passes += cost->passes;
}

static void write_cost(const Cost *cost, double all_seconds, Text *text) {
  text_printf(text, "%10.2f %4.0f%%", cost->seconds * 1e3, all_seconds > 0 ? 100 * cost->seconds / all_seconds : 0);
  if (cost->loading_seconds > 0)
    text_printf(text, " %10.2f", cost->loading_seconds * 1e3);
  else
    text_printf(text, " %10s", "-");
  if (cost->passes)
    text_printf(text, " %7" PRIu64 " %10s", cost->passes, spell_bytes(cost->bytes).text);
  else
    text_printf(text, " %7s %10s", "-", "-");
  if (cost->copy_seconds > 0)
    text_printf(text, " %8.0f%%  ", 100 * cost->copy_seconds / (cost->seconds - cost->loading_seconds));
  else
    text_printf(text, " %9s  ", "-");
}

static void quote_line(const char *line, Text *text) {
  line += strspn(line, " \t");
  size_t whole = strcspn(line, "\r\n"), length = whole < MAX_QUOTED_BYTES ? whole : MAX_QUOTED_BYTES;
  while (length && (line[length] & 0xC0) == 0x80) length--; // not within a character
  text_printf(text, "  %.*s%s", (int)length, line, length < whole ? "..." : "");
}

static void write_source(const Source *source, double all_seconds, Cost *rest, Text *text) {
  FILE *file = source->path ? fopen(source->path, "re") : NULL;
  char *line = NULL;
  size_t capacity = 0;
  for (int number = 1; number < source->line_count; number++) {
    const Cost *cost = &source->lines[number];
    bool has_text = file && !feof(file) && !ferror(file) && getline(&line, &capacity, file) > 0;
    if (!cost->passes && cost->seconds <= LEAST_SHARE * all_seconds) {
      add_cost(rest, cost);
      continue;
    }
    write_cost(cost, all_seconds, text);
    text_printf(text, "%s:%d", source->name, number);
    if (has_text) quote_line(line, text);
    text_printf(text, "\n");
  }
  free(line);
  if (file) (void)fclose(file);
}

void write_profile(const Profile *profile, Text *text) {
  Cost all = {0}, rest = {0};
  for (const Source *source = profile->sources; source; source = source->next)
    for (int number = 1; number < source->line_count; number++) add_cost(&all, &source->lines[number]);
  text_printf(text, "%10s %5s %10s %7s %10s %9s  line\n", "ms", "time", "compile ms", "passes", "bytes", "bandwidth");
  for (const Source *source = profile->sources; source; source = source->next)
    write_source(source, all.seconds, &rest, text);
  if (rest.seconds > 0) {
    write_cost(&rest, all.seconds, text);
    text_printf(text, "other lines\n");
  }
  write_cost(&all, all.seconds, text);
  text_printf(text, "total\n");
  for (int slot = 0; slot < MAX_DEVICES; slot++)
    if (profile->devices[slot].bandwidth > 0)
      text_printf(text, "100%% of bandwidth is %s/s, the speed of a copy on %s\n",
                  spell_bytes(profile->devices[slot].bandwidth).text, profile->devices[slot].device->name);
}
