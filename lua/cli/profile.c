// --profile: what each line of a script costs on the main thread.
#include <inttypes.h>
#include <lauxlib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/measures.h"
#include "binding/runtime/embedded_lua.h"
#include "cli/cli.h"
#include "io/utf8.h"

typedef struct {
  double seconds, loading_seconds, bytes;
  double copy_seconds; // what a plain copy takes to move as many bytes
  uint64_t passes, interpreted;
} Cost;

typedef struct Source {
  struct Source *next;
  char name[LUA_IDSIZE];
  char *path;  // NULL unless it is a file
  Cost *lines; // by number
  int line_count;
} Source;

static Source *sources;
static struct {
  const Device *device; // NULL unless it did some work
  double bandwidth;
} devices[MAX_DEVICES];

// ---- The table ----

enum { MAX_QUOTED_BYTES = 60 };
// A line that runs no pass is left out if it takes less of the time.
#define LEAST_SHARE 0.005

static void add_cost(Cost *sum, const Cost *cost) {
  sum->seconds += cost->seconds;
  sum->loading_seconds += cost->loading_seconds;
  sum->bytes += cost->bytes;
  sum->copy_seconds += cost->copy_seconds;
  sum->passes += cost->passes;
  sum->interpreted += cost->interpreted;
}

static void write_cost(const Cost *cost, double all_seconds, Text *text) {
  text_printf(text, "%10.2f %4.0f%%", cost->seconds * 1e3, all_seconds > 0 ? 100 * cost->seconds / all_seconds : 0);
  if (cost->loading_seconds > 0)
    text_printf(text, " %10.2f", cost->loading_seconds * 1e3);
  else
    text_printf(text, " %10s", "-");
  if (cost->passes)
    text_printf(text, " %7" PRIu64 " %11" PRIu64 " %10s", cost->passes, cost->interpreted,
                spell_bytes(cost->bytes).text);
  else
    text_printf(text, " %7s %11s %10s", "-", "-", "-");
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

static void write_profile(Text *text) {
  Cost all = {0}, rest = {0};
  for (const Source *source = sources; source; source = source->next)
    for (int number = 1; number < source->line_count; number++) add_cost(&all, &source->lines[number]);
  text_printf(text, "%10s %5s %10s %7s %11s %10s %9s  line\n", "ms", "time", "compile ms", "passes", "interpreted",
              "bytes", "bandwidth");
  for (const Source *source = sources; source; source = source->next) write_source(source, all.seconds, &rest, text);
  if (rest.seconds > 0) {
    write_cost(&rest, all.seconds, text);
    text_printf(text, "other lines\n");
  }
  write_cost(&all, all.seconds, text);
  text_printf(text, "total\n");
  for (int slot = 0; slot < MAX_DEVICES; slot++)
    if (devices[slot].bandwidth > 0)
      text_printf(text, "100%% of bandwidth is %s/s, the speed of a copy on %s\n",
                  spell_bytes(devices[slot].bandwidth).text, devices[slot].device->name);
}

// ---- Measuring ----

static Meter meter;
// The line that is running, if any, and since when.
static Cost *running;
static double since;

static double bandwidth_of(Device *device) {
  if (!devices[device->slot].device) {
    devices[device->slot].device = device;
    devices[device->slot].bandwidth = measure_bandwidth(device);
  }
  return devices[device->slot].bandwidth;
}

static void charge_running_line(void) {
  if (running) {
    double seconds = clock_seconds() - since, bandwidth = meter.device ? bandwidth_of(meter.device) : 0;
    add_cost(running, &(Cost){seconds, meter.loading_seconds, meter.bytes, bandwidth > 0 ? meter.bytes / bandwidth : 0,
                              meter.passes, meter.interpreted});
  }
  running = NULL;
  meter = (Meter){0};
}

// NULL without memory, here and in cost_of.
static Source *source_of(const lua_Debug *frame) {
  Source **link = &sources;
  while (*link && strcmp((*link)->name, frame->short_src) != 0) link = &(*link)->next;
  if (*link || !(*link = calloc(1, sizeof **link))) return *link;
  memcpy((*link)->name, frame->short_src, sizeof frame->short_src);
  if (frame->source[0] == '@') (*link)->path = strdup(frame->source + 1);
  return *link;
}

static Cost *cost_of(const lua_Debug *frame) {
  Source *source = frame->currentline > 0 ? source_of(frame) : NULL;
  if (!source) return NULL;
  if (frame->currentline >= source->line_count) {
    int count = frame->currentline + frame->currentline / 2 + 1;
    Cost *lines = realloc(source->lines, (size_t)count * sizeof *lines);
    if (!lines) return NULL;
    memset(lines + source->line_count, 0, (size_t)(count - source->line_count) * sizeof *lines);
    source->lines = lines;
    source->line_count = count;
  }
  return &source->lines[frame->currentline];
}

// A return counts too, since the rest of the caller's line follows with no event of its own.
static void follow_script(lua_State *L, lua_Debug *event) {
  if (!thread_meter) return;
  lua_getinfo(L, "S", event);
  bool is_new_line = event->event == LUA_HOOKLINE;
  if (is_new_line && is_embedded(event->source)) return;
  lua_Debug caller;
  bool has_caller = !is_new_line && find_script_frame(L, &caller) && lua_getinfo(L, "l", &caller);
  // In the REPL, the line's values are printed after it has returned.
  if (!is_new_line && !has_caller && lua_getstack(L, 2, &caller)) return;
  charge_running_line();
  running = is_new_line ? cost_of(event) : has_caller ? cost_of(&caller) : NULL;
  since = clock_seconds();
  if (is_new_line) interrupt_check(L);
}

void profile_start(lua_State *L) {
  thread_meter = &meter;
  lua_sethook(L, follow_script, LUA_MASKLINE | LUA_MASKRET, 0);
}

void profile_report(lua_State *L) {
  if (!thread_meter) return;
  charge_running_line();
  thread_meter = NULL;
  static Text text; // kept, like the costs, until the process ends
  write_profile(&text);
  if (text.failed) luaL_error(L, "not enough memory");
  (void)fflush(stdout);
  clearerr(stderr);
  print_safely(stderr, text.data);
  if (ferror(stderr)) report_loss("cannot write the profile", NULL);
}
