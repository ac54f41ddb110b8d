// The reader of time zones: it never crashes, and what a zone's clock shows reads back as the same instant.
#include "io/zone.h"
#include "target.h"

static void read_back(const Zone *zone, int64_t instant) {
  int offset = zone_offset(zone, instant);
  Date date = {.seconds = instant + offset, .has_time = true};
  REQUIRE(zone_resolve(zone, &date) ? strstr(status_message(), "twice") != NULL : date.seconds == instant);
  char text[SPELLING_BYTES];
  size_t length = spell_local_date(instant, 0, offset, text);
  if (length == 0 || memcmp(text, "0000", 4) == 0) return;
  REQUIRE(scan_date(text, text + length, false, &date) == DATE_VALID && accepted(zone_resolve(zone, &date)));
  REQUIRE(date.seconds == instant);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Zone *zone;
  if (!accepted(zone_parse("zone", data, size, &zone))) return 0;
  for (int k = 1; k < zone->count; k += 1 + k / 8) {
    REQUIRE(zone->starts[k - 1] < zone->starts[k] && zone->reached[k - 1] <= zone->reached[k]);
    read_back(zone, zone->starts[k] - 1);
    read_back(zone, zone->starts[k]);
    read_back(zone, zone->starts[k] + 3 * CYCLE_SECONDS);
  }
  read_back(zone, zone->cycle_start + CYCLE_SECONDS);
  free(zone);
  return 0;
}
