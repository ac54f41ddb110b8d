// The labels of text: distinct strings, with codes from 1 in the order of their first appearance.
//
// Many holders share one dictionary, which only grows. Each sees its first `count` strings, so nothing that one adds
// changes what another sees, and a holder whose next code has been taken goes on in a copy. Any thread may hold them.
#pragma once

#include <stdint.h>

#include "base/status.h"
#include "base/text.h"
#include "base/threads.h"

// Zeroed, they are empty.
typedef struct {
  struct Dictionary *dictionary;
  int32_t count;
} Labels;

Labels labels_retain(Labels labels);
void labels_release(Labels labels);

// It ends in a zero byte, and lives as long as the labels are held.
String labels_at(Labels labels, int32_t code);
// 0 if the string is not among them.
int32_t labels_find(Labels labels, String string);
// Gives the string's code. A new one is copied, and its code is the new count.
Status labels_intern(Labels *labels, String string, int32_t *code);
// The same for many strings, with the codes that they would get in turn. Those that are known are found on all threads.
// `fetch` is asked once for each, and has given a string before its code is written.
typedef void (*FetchStrings)(void *data, int first, int count, String *strings);
Status labels_intern_all(Labels *labels, Sharer share, FetchStrings fetch, void *data, int count, int32_t *codes);
// The same strings in the order of their bytes, as a new reference, and at ranks[code - 1] each one's code there.
// The dictionary keeps the answer.
Status labels_sort(Labels labels, Labels *sorted, int32_t *ranks);

// About how many bytes this thread has added to dictionaries since it last asked.
size_t labels_take_growth(void);
