// The layouts of a thread's last few passes. A loop launches the same ones again and again, and working one out is a
// tenth of a short call.
#include <assert.h>
#include <stddef.h>

#include "base/threads.h"
#include "cuda/layout.h"

enum { RECENT_PASSES = 16, MOST_WORDS = 128, REGION_WORDS = 6, PASS_WORDS = 10 };

// All that a layout follows from: the arguments but for the parameters, and then the shape.
typedef struct {
  size_t bytes;
  int64_t words[MOST_WORDS];
} Signature;

typedef struct {
  Signature signature;
  int windows;
  unsigned char sources[MAX_INPUTS]; // for each window, an input with its buffer
  unsigned char layout[offsetof(Layout, held)];
} Known;

typedef struct {
  unsigned next;
  Known passes[RECENT_PASSES];
} Recent;

// The inputs, and then the outputs.
static const Region *region_of(const Pass *pass, int k) {
  return k < pass->input_count ? &pass->inputs[k] : &pass->outputs[k - pass->input_count];
}

static int first_with(const Pass *pass, const Buffer *buffer) {
  int k = 0;
  while (region_of(pass, k)->buffer != buffer) k++;
  return k;
}

// Of a buffer, only its alignment matters, and which other regions share it.
static int64_t *sign_region(int64_t *at, const Pass *pass, int k) {
  const Region *region = region_of(pass, k);
  int64_t first = first_with(pass, region->buffer),
          skew = (int64_t)((uintptr_t)region_address(region, 0) % DEVICE_ALIGNMENT);
  const int64_t words[REGION_WORDS] = {
      first * DEVICE_ALIGNMENT + skew, region->offset, region->type, region->stride, region->begin, region->end};
  return mempcpy(at, words, sizeof words);
}

// False if it is too long.
static bool sign(const Pass *pass, const Device *device, const void *shape, size_t shape_bytes, Signature *signature) {
  const Scan *scan = &pass->scan;
  int outputs = sink_output_count(&pass->sink);
  signature->bytes =
      (size_t)(PASS_WORDS + REGION_WORDS * (pass->input_count + outputs)) * sizeof(int64_t) + shape_bytes;
  if (signature->bytes > sizeof signature->words) return false;
  const Walks *walks = scan_walks(scan) ? &scan->walks : &(Walks){0};
  const int64_t words[PASS_WORDS] = {(intptr_t)device,
                                     pass->length,
                                     pass->input_count,
                                     pass_scans(pass) ? scan->window : 0,
                                     sink_has_table(&pass->sink) ? pass->sink.table.window_bits : 0,
                                     walks->width,
                                     walks->inner,
                                     walks->piece,
                                     walks->for_totals,
                                     walks->piece ? scan->fronts : 0};
  int64_t *at = mempcpy(signature->words, words, sizeof words);
  for (int k = 0; k < pass->input_count + outputs; k++) at = sign_region(at, pass, k);
  memcpy(at, shape, shape_bytes);
  return true;
}

// The regions of windows that the pass lacks are left out.
static void copy_layout(void *to, const void *from, int windows) {
  memcpy(to, from, offsetof(Layout, regions) + (size_t)windows * sizeof(Region));
}

// For an assertion.
static inline bool is_layout_of(const Pass *pass, const Device *device, const Layout *layout) {
  Layout fresh;
  if (layout_pass(pass, device, &fresh)) return false;
  for (int k = 0; k < fresh.window_count; k++)
    if (region_address(&fresh.regions[k], 0) != region_address(&layout->regions[k], 0)) return false;
  return fresh.origin == layout->origin && !memcmp(&fresh.tile, &layout->tile, sizeof fresh.tile) &&
         fresh.window_count == layout->window_count &&
         !memcmp(fresh.windows, layout->windows, (size_t)fresh.window_count * sizeof(Window)) &&
         !memcmp(fresh.taps, layout->taps, (size_t)pass->input_count * sizeof(Tap));
}

Status layout_recall(const Pass *pass, const Device *device, const void *shape, size_t shape_bytes, Layout *layout) {
  Recent *recent = thread_memory(THREAD_RECENT_LAYOUTS, sizeof *recent);
  Signature signature;
  if (!recent || !sign(pass, device, shape, shape_bytes, &signature)) return layout_pass(pass, device, layout);
  for (const Known *known = recent->passes; known < recent->passes + RECENT_PASSES; known++) {
    if (known->signature.bytes != signature.bytes ||
        memcmp(known->signature.words, signature.words, signature.bytes) != 0)
      continue;
    copy_layout(layout, known->layout, known->windows);
    for (int k = 0; k < known->windows; k++) layout->regions[k].buffer = pass->inputs[known->sources[k]].buffer;
    assert(is_layout_of(pass, device, layout));
    return STATUS_OK;
  }
  TRY(layout_pass(pass, device, layout));
  Known *oldest = &recent->passes[recent->next++ % RECENT_PASSES];
  memcpy(&oldest->signature, &signature, offsetof(Signature, words) + signature.bytes);
  copy_layout(oldest->layout, layout, oldest->windows = layout->window_count);
  for (int k = 0; k < oldest->windows; k++)
    oldest->sources[k] = (unsigned char)first_with(pass, layout->regions[k].buffer);
  return STATUS_OK;
}
