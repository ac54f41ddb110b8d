// The layouts of a thread's last few passes. A loop launches the same ones on the same memory again and again, and
// working one out is a tenth of a short call.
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
  unsigned char layout[offsetof(Layout, held)];
} Known;

typedef struct {
  unsigned next;
  Known passes[RECENT_PASSES];
} Recent;

static int64_t *sign_regions(int64_t *at, const Region *regions, int count) {
  for (const Region *region = regions; region < regions + count; region++) {
    const int64_t words[REGION_WORDS] = {(intptr_t)region->buffer,
                                         (intptr_t)region_address(region, 0),
                                         region->type,
                                         region->stride,
                                         region->begin,
                                         region->end};
    at = mempcpy(at, words, sizeof words);
  }
  return at;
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
  memcpy(sign_regions(sign_regions(at, pass->inputs, pass->input_count), pass->outputs, outputs), shape, shape_bytes);
  return true;
}

// The regions of windows that the pass lacks are left out.
static void copy_layout(void *to, const void *from, int windows) {
  memcpy(to, from, offsetof(Layout, regions) + (size_t)windows * sizeof(Region));
}

// For an assertion.
static inline bool is_layout_of(const Pass *pass, const Device *device, const Layout *layout) {
  Layout fresh;
  return !layout_pass(pass, device, &fresh) && fresh.origin == layout->origin &&
         !memcmp(&fresh.tile, &layout->tile, sizeof fresh.tile) && fresh.window_count == layout->window_count &&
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
    assert(is_layout_of(pass, device, layout));
    return STATUS_OK;
  }
  TRY(layout_pass(pass, device, layout));
  Known *oldest = &recent->passes[recent->next++ % RECENT_PASSES];
  memcpy(&oldest->signature, &signature, offsetof(Signature, words) + signature.bytes);
  copy_layout(oldest->layout, layout, oldest->windows = layout->window_count);
  return STATUS_OK;
}
