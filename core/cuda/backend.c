// Launching a pass: find its kernel, lay out its arguments, and give it the memory that it needs on the side.
#include "cuda/backend.h"

#include <assert.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/measures.h"
#include "base/threads.h"
#include "cuda/interpreter.h"
#include "cuda/jit/cache.h"
#include "device/cuda_driver.h"
#include "memory/pool.h"

// ---- Keys ----
// The bytes that tell one kernel from another: everything that write_kernel_source reads.

typedef struct {
  size_t length;
  unsigned char bytes[3 * sizeof(Program) + MAX_LITERALS * sizeof(Bits) + 1024];
} Key;

static void append(Key *key, const void *items, int count, size_t size) {
  int16_t prefix = (int16_t)count;
  assert(key->length + sizeof prefix + (size_t)count * size <= sizeof key->bytes);
  memcpy(key->bytes + key->length, &prefix, sizeof prefix);
  memcpy(key->bytes + key->length + sizeof prefix, items, (size_t)count * size);
  key->length += sizeof prefix + (size_t)count * size;
}

#define APPEND(key, items, count) append(key, items, count, sizeof *(items))

static void append_combiner(Key *key, const Combiner *combiner) {
  APPEND(key, combiner->results, combiner->columns);
  APPEND(key, combiner->program.steps, combiner_steps(combiner));
}

static void key_of_shape(const Pass *pass, Key *key) {
  const Scan *scan = &pass->scan;
  const Sink *sink = &pass->sink;
  int facts[] = {pass->parameter_count, pass->check_count > 0, scan->head,  (int)sink->kind,
                 (int)sink->op,         sink->index,           sink->guard, count_words(pass)};
  key->length = 0;
  APPEND(key, facts, sizeof facts / sizeof *facts);
  APPEND(key, &scan->manner, pass_scans(pass));
  APPEND(key, pass->literals, pass->literal_count);
  APPEND(key, pass->program.steps, pass->program.count);
  APPEND(key, scan->inputs, scan->combiner.columns);
  APPEND(key, sink->values, sink->count);
  APPEND(key, sink->identities, sink->kind == SINK_TOTAL ? sink->count : sink->combiner.columns);
  if (sink->kind == SINK_TOTAL) APPEND(key, sink->table.cells, sink->count);
  if (sink_has_table(sink)) APPEND(key, &sink->table.windowed, 1);
  if (sink->kind == SINK_DEAL) APPEND(key, &pass->outputs[sink->count].type, 1);
  append_combiner(key, &scan->combiner);
  append_combiner(key, &sink->combiner);
}

static void append_layout(Key *key, const Pass *pass, const Layout *layout) {
  APPEND(key, &layout->tile, 1);
  APPEND(key, layout->windows, layout->window_count);
  APPEND(key, layout->taps, pass->input_count);
  APPEND(key, layout->output_directions, pass->sink.count);
}

// ---- Workspaces ----
// The little device memory that a stream's kernels share: their counters, the tree of a scan, and the interpreter's
// commands. It does not come from the pool, so the tier does not show in that.

enum { CONTROL_BYTES = 256, FIRST_BYTES = 64 << 10, MAX_BLOCKS = 24 };

// A block that is outgrown may still be in use, and is kept: together they are less than the newest.
typedef struct {
  int count;
  struct {
    void *memory;
    size_t bytes;
  } blocks[MAX_BLOCKS];
} Arena;

typedef struct {
  pthread_mutex_t lock;
  unsigned epoch;
  bool stopped_high; // the stream's last pass ended at the high addresses of its output
  bool has_checked;  // of a tape
  Arena tree;        // its words are told apart by their epoch alone, so it never holds anything else
  Arena commands;
} Workspace;

static Status create_workspace(Stream *stream, void **attachment) {
  (void)stream;
  Workspace *workspace = malloc(sizeof *workspace);
  if (!workspace) return FAIL_HOST_MEMORY();
  *workspace = (Workspace){.lock = PTHREAD_MUTEX_INITIALIZER};
  *attachment = workspace;
  return STATUS_OK;
}

static void free_arena(Device *device, const Arena *arena) {
  for (int k = 0; k < arena->count; k++) device_free(device, arena->blocks[k].memory, arena->blocks[k].bytes);
}

static void destroy_workspace(Device *device, void *attachment) {
  Workspace *workspace = attachment;
  free_arena(device, &workspace->tree);
  free_arena(device, &workspace->commands);
  pthread_mutex_destroy(&workspace->lock);
  free(workspace);
}

static size_t arena_bytes(const Arena *arena) { return arena->count ? arena->blocks[arena->count - 1].bytes : 0; }
static char *arena_memory(const Arena *arena) { return arena->blocks[arena->count - 1].memory; }

static Status grow_arena(Arena *arena, Device *device, size_t needed) {
  size_t bytes = FIRST_BYTES;
  while (bytes < needed) bytes *= 2;
  void *memory;
  // The pool's cache may hold all that is free.
  if (device_allocate(device, bytes, &memory)) {
    TRY(pool_trim(pool_of(device)));
    TRY(device_allocate(device, bytes, &memory));
  }
  assert(arena->count < MAX_BLOCKS);
  arena->blocks[arena->count].memory = memory;
  arena->blocks[arena->count++].bytes = bytes;
  return STATUS_OK;
}

// Fills in the launch's control, tree and epoch. With `checks`, forgets earlier faults.
static Status prepare_workspace(Workspace *workspace, Stream *stream, size_t tree_bytes, bool checks, Launch *launch) {
  if (CONTROL_BYTES + tree_bytes > arena_bytes(&workspace->tree)) {
    TRY(grow_arena(&workspace->tree, stream_device(stream), CONTROL_BYTES + tree_bytes));
    workspace->epoch = UINT_MAX;
  }
  char *memory = arena_memory(&workspace->tree);
  // New memory, or the epochs are used up.
  if (workspace->epoch == UINT_MAX) {
    TRY(stream_zero(stream, memory, arena_bytes(&workspace->tree)));
    workspace->epoch = 0;
  }
  launch->epoch = ++workspace->epoch;
  launch->control = (Control *)memory;
  launch->tree = (unsigned long long *)(memory + CONTROL_BYTES);
  // A tape has the clearing above at its start, so its epochs serve each replay. A fault then stands until the end.
  if (stream_is_tape(stream)) {
    launch->control = workspace->tree.blocks[0].memory;
    launch->is_gated = workspace->has_checked;
    workspace->has_checked = workspace->has_checked || checks;
    return STATUS_OK;
  }
  if (!checks) return STATUS_OK;
  return stream_zero(stream, &launch->control->fault, sizeof launch->control->fault);
}

const void *cuda_fault_word(Stream *stream) {
  void *attachment;
  if (!stream_is_tape(stream) || stream_attachment(stream, create_workspace, destroy_workspace, &attachment))
    return NULL;
  const Workspace *workspace = attachment;
  return workspace->has_checked ? &((Control *)workspace->tree.blocks[0].memory)->culprit : NULL;
}

// ---- Launches ----

enum { REDUCING_BLOCKS = 4 }; // for each multiprocessor

typedef struct {
  Stream *stream;
  Device *device;
  const Pass *pass;
  Key *key;
  Layout layout;
  unsigned blocks;
  size_t shared_bytes;
  Translation *translation; // if the pass is interpreted
  // The kernel's Arguments: the launch, as many places as it has, its parameters, and any lines.
  struct {
    Launch launch;
    Place places[MAX_INPUTS + MAX_COLUMNS];
    Bits room_for_parameters[MAX_PARAMETERS];
    Lines room_for_lines;
  } arguments;
  size_t argument_bytes;
} Job;

_Static_assert(sizeof((Job *)0)->arguments <= 4096, "a kernel's parameters may take 4 KiB");

static void write_job_source(const void *context, Text *source) {
  const Job *job = context;
  Layout whole;
  if (layout_pass(job->pass, job->device, &whole))
    source->failed = true;
  else
    write_kernel_source(source, job->pass, &whole);
}

// The pass's own kernel. Unless that is needed, there may be none yet.
static Status find_kernel(Job *job, bool needed, double loss, Kernel **kernel) {
  const Tile *tile = &job->layout.tile;
  const Key *key = job->key;
  job->shared_bytes =
      (size_t)tile->threads * (size_t)tile->staging_bytes * (size_t)tile->stages + (size_t)tile->table_bytes;
  KernelRequest request = {key->bytes, key->length, write_job_source, job, job->shared_bytes, true};
  return needed ? kernel_find(job->device, &request, kernel) : kernel_try(job->device, &request, loss, kernel);
}

static Status find_written_kernel(Device *device, const char *file, size_t shared_bytes, bool chained,
                                  Kernel **kernel) {
  KernelRequest request = {file, strlen(file), kernel_source_of_file, file, shared_bytes, chained};
  return kernel_find(device, &request, kernel);
}

static Place place_of(const Region *region) {
  return (Place){region_address(region, 0), region->stride * dtype_size(region->type), region->begin, region->end,
                 NULL};
}

// Prefetched lines must survive in L2 until they are used, against all the traffic in between. On an H100 the best
// distance is where that traffic comes to a quarter of the cache.
static unsigned prefetch_distance(const Job *job) {
  int64_t loaded = 0, stored = 0;
  for (int k = 0; k < job->layout.window_count; k++)
    if (job->layout.windows[k].direction) loaded += job->layout.windows[k].size;
  for (int k = 0; job->pass->sink.kind == SINK_STORE && k < job->pass->sink.count; k++)
    stored += dtype_size(job->pass->outputs[k].type);
  if (job->pass->sink.kind == SINK_DEAL) stored = loaded;
  if (!loaded) return 0;
  // Without stores, going that far ahead gains nothing.
  int64_t tile_bytes = tile_length(&job->layout.tile) * (loaded + (stored > loaded / 2 ? stored : (loaded + 1) / 2));
  return (unsigned)((int64_t)job->device->l2_bytes / 4 / tile_bytes);
}

// Returns the most blocks. Each that holds the whole table has to hand all of it in, so they are few.
static int64_t lay_out_table(Job *job) {
  enum { ROWS_FOR_ONE_BLOCK = 1 << 14 }; // it takes them in less time than clearing the outputs does
  const Sink *sink = &job->pass->sink;
  Launch *launch = &job->arguments.launch;
  launch->window_bits = (char)sink->table.window_bits;
  launch->outer_bits = (char)sink->table.outer_bits;
  if (job->translation) return INT32_MAX;
  if (sink->kind == SINK_DEAL) {
    launch->ahead = prefetch_distance(job);
    return INT32_MAX;
  }
  launch->slots = (unsigned)pass_slots(job->pass);
  launch->is_fresh = (char)sink->table.fresh;
  if (job->layout.tile.caches) return INT32_MAX;
  return launch->length <= ROWS_FOR_ONE_BLOCK ? 1 : job->device->processors;
}

// A single block stores all of the table.
static bool needs_clearing(const Job *job) {
  return job->blocks > 1 || job->layout.tile.caches || job->translation ||
         (job->pass->sink.kind == SINK_TOTAL && job->pass->sink.table.windowed);
}

// The launch has no tiles, since no block looks back.
static void lay_out_walks(Job *job) {
  Lines lines = lay_out_lines(job->pass, &job->layout.tile);
  memcpy((char *)&job->arguments + job->argument_bytes, &lines, sizeof lines);
  job->argument_bytes += sizeof lines;
  if (job->translation) job->translation->arguments.lines = lines;
  job->arguments.launch.tiles = 0;
  job->blocks = (lines.walks - 1) / lines.in_tile + 1;
}

static void lay_out_arguments(Job *job, Outcome *outcome) {
  const Pass *pass = job->pass;
  const Layout *layout = &job->layout;
  Launch *launch = &job->arguments.launch;
  *launch = (Launch){.length = pass->length, .origin = layout->origin, .outcome = (unsigned long long *)outcome};
  launch->tiles = (pass->length - launch->origin - 1) / tile_length(&layout->tile) + 1;
  if (layout->tile.slides) {
    launch->tiles = (pass->length - 1) / (tile_length(&layout->tile) + launch->origin) + 1;
    launch->lag = pass->scan.window - 1;
  }
  if (pass_looks_back(pass)) launch->ahead = prefetch_distance(job);
  // A reduction's blocks each take many tiles, so that few totals are left to merge.
  int64_t most = INT32_MAX;
  if (pass->sink.kind == SINK_REDUCE && !pass_scans(pass))
    most = planned_processors(job->device, &pass->sink.combiner) * REDUCING_BLOCKS;
  // A pass with stages takes only as many blocks as are resident.
  if (layout->tile.stages > 1) most = (int64_t)job->device->processors * layout->tile.blocks;
  if (sink_has_table(&pass->sink)) most = lay_out_table(job);
  job->blocks = (unsigned)lesser(launch->tiles, most);

  Place *places = job->arguments.places;
  int count = place_count(pass, layout);
  for (int k = 0; k < layout->window_count; k++) places[k] = place_of(&layout->regions[k]);
  for (int k = 0; k < sink_output_count(&pass->sink); k++)
    places[layout->window_count + k] = place_of(&pass->outputs[k]);
  size_t used = sizeof(Launch) + (size_t)count * sizeof(Place),
         parameter_bytes = (size_t)pass->parameter_count * sizeof(Bits);
  memcpy((char *)&job->arguments + used, pass->parameters, parameter_bytes);
  job->argument_bytes = used + (parameter_bytes ? parameter_bytes : sizeof(Bits));
  if (layout->tile.abreast) lay_out_walks(job);
}

static size_t edge_bytes(const Job *job, int window) {
  const Window *shape = &job->layout.windows[window];
  int64_t tiles = job->arguments.launch.tiles;
  if (tiles == 1 || window_edges(&job->layout.tile, shape) != EDGES_COPIED) return 0;
  return ((size_t)tiles * (size_t)((shape->before + shape->after) * shape->size) + 7) / 8 * 8;
}

static size_t scratch_bytes(const Job *job) {
  const Sink *sink = &job->pass->sink;
  if (sink->kind == SINK_REDUCE)
    return (size_t)job->blocks * 4 *
           (size_t)(job->translation ? 2 * sink->count : column_words(&sink->combiner, sink->count));
  size_t bytes = 0;
  for (int k = 0; k < job->layout.window_count; k++) bytes += edge_bytes(job, k);
  return bytes;
}

static Status copy_edges(Job *job, int window, char *edges) {
  enum { THREADS = 256 };
  const Window *shape = &job->layout.windows[window];
  const Launch *launch = &job->arguments.launch;
  job->arguments.places[window].edges = edges;
  EdgeCopy copy = {job->arguments.places[window],
                   launch->origin,
                   tile_length(&job->layout.tile),
                   launch->tiles * (shape->before + shape->after),
                   shape->size,
                   shape->before,
                   shape->after};
  Kernel *kernel;
  TRY(find_written_kernel(job->device, "edges.cu", 0, true, &kernel));
  Status status =
      kernel_launch(kernel, job->stream, (unsigned)((copy.count - 1) / THREADS + 1), THREADS, 0, &copy, sizeof copy);
  kernel_release(kernel);
  return status;
}

static size_t handed_words(const Job *job, int window) {
  const Window *shape = &job->layout.windows[window];
  return window_edges(&job->layout.tile, shape) == EDGES_HANDED
             ? 2 * (size_t)job->arguments.launch.tiles * (size_t)shape->before
             : 0;
}

// The states that the warps of a serial scan hand on, and then the edges that tiles do, are tagged like the tree's
// nodes, and so lie behind them.
static Status take_workspace(Job *job, Workspace *workspace) {
  const Pass *pass = job->pass;
  Launch *launch = &job->arguments.launch;
  int node_words = job->translation ? interpreted_state_words(job->translation) : state_words(pass, &job->layout);
  size_t words = 2 * (size_t)launch->tiles * (size_t)node_words;
  if (pass->scan.manner.serial) words += words / 2 * (size_t)(job->layout.tile.threads / 32);
  for (int k = 0; k < job->layout.window_count; k++) words += handed_words(job, k);
  TRY(prepare_workspace(workspace, job->stream, words * sizeof *launch->tree, pass->check_count > 0, launch));
  for (int k = job->layout.window_count; k--;) {
    words -= handed_words(job, k);
    if (handed_words(job, k)) job->arguments.places[k].edges = (char *)(launch->tree + words);
  }
  return STATUS_OK;
}

// A pass leaves the end of its output in L2, so a map starts to read at the end where the stream's last pass stopped.
// One that checks goes forwards, since each fault earlier than those found so far takes a lock.
static void choose_order(Job *job, bool *stopped_high) {
  const Pass *pass = job->pass;
  const Layout *layout = &job->layout;
  bool any_order = pass->sink.kind == SINK_STORE && !pass_scans(pass) && !pass->check_count;
  bool reads_downwards = layout->window_count && layout->windows[0].direction < 0;
  bool descends = any_order && *stopped_high != reads_downwards;
  job->arguments.launch.descends = descends;
  *stopped_high = descends == (layout->output_directions[0] < 0);
}

static Status interpret(Job *job, Kernel *kernel, Arena *arena) {
  Translation *translation = job->translation;
  size_t bytes = translation_bytes(translation);
  if (bytes > arena_bytes(arena)) TRY(grow_arena(arena, job->device, bytes));
  translation_complete(translation, &job->arguments.launch, job->arguments.places, arena_memory(arena));
  TRY(stream_upload(job->stream, arena_memory(arena), translation->commands, bytes));
  TRY(kernel_launch(kernel, job->stream, job->blocks, (unsigned)job->layout.tile.threads, translation->shared_bytes,
                    &translation->arguments, sizeof translation->arguments));
  counter_bump(COUNTER_INTERPRETED);
  if (thread_meter) thread_meter->interpreted++;
  return STATUS_OK;
}

static Status queue(Job *job, Kernel *kernel, char *scratch) {
  job->arguments.launch.partials = (unsigned *)scratch;
  if (needs_clearing(job)) TRY(pass_clear_table(job->pass, job->stream));
  for (int k = 0; k < job->layout.window_count; k++) {
    if (!edge_bytes(job, k)) continue;
    TRY(copy_edges(job, k, scratch));
    scratch += edge_bytes(job, k);
  }
  void *attachment;
  TRY(stream_attachment(job->stream, create_workspace, destroy_workspace, &attachment));
  Workspace *workspace = attachment;
  pthread_mutex_lock(&workspace->lock); // so that threads which share a stream queue whole passes
  Status status = take_workspace(job, workspace);
  if (!status) choose_order(job, &workspace->stopped_high);
  if (!status)
    status = job->translation ? interpret(job, kernel, &workspace->commands)
                              : kernel_launch(kernel, job->stream, job->blocks, (unsigned)job->layout.tile.threads,
                                              job->shared_bytes, &job->arguments, job->argument_bytes);
  pthread_mutex_unlock(&workspace->lock);
  return status;
}

static Status queue_with_scratch(Job *job, Kernel *kernel) {
  size_t bytes = scratch_bytes(job);
  if (!bytes) return queue(job, kernel, NULL);
  Buffer *scratch;
  TRY(buffer_create(job->stream, bytes, &scratch));
  Status status = queue(job, kernel, buffer_data(scratch));
  Status noted = buffer_written(scratch, NULL, job->stream);
  buffer_release(scratch);
  return status ? status : noted;
}

// Releases the kernel.
static Status launch_with(Job *job, Kernel *kernel, Outcome *outcome) {
  lay_out_arguments(job, outcome);
  Status status = queue_with_scratch(job, kernel);
  kernel_release(kernel);
  return status;
}

static Status launch_without_kernel(Job *job, Outcome *outcome) {
  Translation translation;
  Kernel *kernel;
  TRY(translate_pass(job->pass, job->device, &job->layout, &translation));
  if (translation.memory) job->translation = &translation;
  Status status = job->translation ? find_written_kernel(job->device, "interpreter.cu", job->device->shared_per_block,
                                                         false, &kernel)
                                   : find_kernel(job, true, 0, &kernel);
  if (!status) status = launch_with(job, kernel, outcome);
  job->translation = NULL;
  free(translation.memory);
  return status;
}

static Status launch_pass(Stream *stream, const Pass *pass, Outcome *outcome, Tier tier) {
  assert(pass_is_valid(pass, outcome));
  Job job; // large, and filled only as far as it is used
  Kernel *kernel = NULL;
  job.stream = stream;
  job.device = stream_device(stream);
  job.pass = pass;
  job.translation = NULL;
  job.key = thread_memory(THREAD_KERNEL_KEY, sizeof *job.key);
  if (!job.key) return FAIL_HOST_MEMORY();
  key_of_shape(pass, job.key);
  TRY(layout_recall(pass, job.device, job.key->bytes, job.key->length, &job.layout));
  append_layout(job.key, pass, &job.layout);
  double loss = interpreting_loss(pass, job.device);
  if (tier != TIER_INTERPRETED)
    TRY(find_kernel(&job, tier == TIER_COMPILED || loss > compiling_seconds(pass), loss, &kernel));
  return kernel ? launch_with(&job, kernel, outcome) : launch_without_kernel(&job, outcome);
}

const Backend cuda_backend = {.launch = launch_pass,
                              .widest_window = cuda_widest_window,
                              .choose_piece = cuda_choose_piece,
                              .hash = cuda_hash,
                              .transpose = cuda_transpose,
                              .sorter = &cuda_sorter,
                              .searcher = &cuda_searcher,
                              .binned = &cuda_binned,
                              .deals = true};
