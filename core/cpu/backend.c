// A launched pass becomes a job, which has all that it needs to run.
//
// Threads claim chunks of positions in order, and take each through the program a block at a time. The sizes of both
// depend on nothing but the kind of pass, so that floats are always combined in the same order. Only a program with
// hundreds of registers gets shorter blocks, which a reduction's order does not follow.
#include "cpu/backend.h"

#include <assert.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/collective.h"
#include "cpu/job.h"
#include "cpu/table.h"

typedef struct {
  Routine routine;
  int input_count;
  Span inputs[MAX_INPUTS];
  Strides strides[MAX_INPUTS];

  Sweeps sweeps;

  bool scans;
  ScanChain scan;
  Lines lines;         // a piece of 0 if the scan does not walk
  int64_t chunk_walks; // otherwise a chunk is that many walks
  bool side_by_side;

  SinkKind sink;
  int value_count;
  Value values[MAX_COLUMNS];
  Span outputs[MAX_COLUMNS];
  bool in_place;
  Reduction reduction;
  Compactor compactor;
  SharedTable table;
  ScatterLoop *scatter;
  Value index, guard;
  Sequencer sequencer; // of a scatter or a compaction

  Outcome *outcome;
  LoopWatch *watch; // if it loops
  pthread_mutex_t outcome_lock;

  int64_t length, block_length, chunk_length, chunks;
  _Atomic int64_t next_chunk;

  int workers;
  size_t worker_bytes;
  char *block;     // from malloc(), and holds
  char *memory;    // that many bytes for each worker, and then the scratch if it is small
  Buffer *scratch; // or else this

  PlacedStep steps[]; // of all its routines
} Job;

// ---- Running a job ----

typedef struct {
  Job *job;
  Block block;
  Registers registers;
  Lookahead lookahead;
  Scanner scanner;
  Walker walker;
  Reducer reducer;
  Totaller totaller;
} Worker;

static void lay_out(Worker *worker, Job *job, Arena *arena) {
  int64_t width = lesser(job->length, job->block_length);
  int64_t lanes = width > BLOCK_LENGTH ? width : lesser(job->length, BLOCK_LENGTH);
  worker->job = job;
  registers_lay_out(&worker->registers, &job->routine, width, arena);
  if (job->scans) scanner_lay_out(&worker->scanner, &job->scan, &worker->lookahead, width, arena);
  if (job->lines.walks.piece) walker_lay_out(&worker->walker, &job->lines, &worker->scanner, width, arena);
  if (job->sink == SINK_REDUCE) reducer_lay_out(&worker->reducer, &job->reduction, lanes, arena);
  if (job->sink == SINK_TOTAL) totaller_lay_out(&worker->totaller, &job->table, width, arena);
}

// The place in an output where a step's values belong, if they may be computed right there; else NULL.
static void *direct_target(const Worker *worker, const PlacedStep *placed) {
  const Job *job = worker->job;
  if (job->sink != SINK_STORE || job->in_place || placed->result < 0) return NULL;
  const Span *output = &job->outputs[placed->result];
  return output->stride == 1 ? span_address(output, worker->block.first) : NULL;
}

// Where the values of a load or a select lie already, or NULL if they have to be made.
static const void *existing_values(const Worker *worker, const PlacedStep *placed) {
  const Job *job = worker->job;
  const Step *step = &placed->step;
  // What is stored is always copied, because storing one output may overwrite the source of the next.
  if (job->sink == SINK_STORE && placed->result >= 0) return NULL;
  if (step->kind == STEP_LOAD) return span_view(&job->inputs[step->slot], worker->block);
  if (step->kind != STEP_SELECT || job->routine.steps[step->a].step.kind != STEP_BELOW) return NULL;
  // Such a condition changes in one block at most.
  const uint8_t *below = worker->registers.values[step->a];
  if (below[0] != below[worker->block.count - 1]) return NULL;
  return worker->registers.values[below[0] ? step->b : step->c];
}

static void flag_below(uint8_t *out, int64_t limit, Block block) {
  int64_t below = limit <= block.first ? 0 : lesser(limit - block.first, block.count);
  memset(out, 1, below);
  memset(out + below, 0, block.count - below);
}

// Runs the scan, which the steps before `first_reader` have fed, and returns where its columns lie.
static States scan(Worker *worker, int first_reader) {
  const Routine *routine = &worker->job->routine;
  States out = worker->scanner.scanned;
  for (int i = first_reader; i < routine->count; i++) {
    const PlacedStep *reader = &routine->steps[i];
    void *target = reader->step.kind == STEP_SCANNED ? direct_target(worker, reader) : NULL;
    if (target) out.columns[reader->step.slot] = target;
  }
  if (worker->job->lines.walks.piece)
    walker_run(&worker->walker, &worker->registers, out);
  else
    scanner_run(&worker->scanner, &worker->registers, worker->block.chunk, worker->block.count, out);
  return out;
}

static void evaluate(Worker *worker) {
  const Job *job = worker->job;
  Registers *registers = &worker->registers;
  Block block = worker->block;
  States scanned = {0};
  for (int i = 0; i < job->routine.count; i++) {
    const PlacedStep *placed = &job->routine.steps[i];
    if (placed->invariant) continue;
    const Step *step = &placed->step;
    registers->values[i] = existing_values(worker, placed);
    if (registers->values[i]) continue;
    void *out = direct_target(worker, placed);
    if (!out) out = register_of(registers, i);
    registers->values[i] = out;
    lookahead_advance(&worker->lookahead);
    switch (step->kind) {
    case STEP_POSITION: vector_loops()->count_from(out, block.first, block.count); break;
    case STEP_BELOW: flag_below(out, (int64_t)placed->constant, block); break;
    case STEP_LOAD: span_read(&job->inputs[step->slot], block, out); break;
    case STEP_SCANNED:
      if (!scanned.columns[0]) scanned = scan(worker, i);
      registers->values[i] = scanned.columns[step->slot];
      break;
    default: registers_compute(registers, i, out, block.count);
    }
  }
  // For the sake of its checks.
  if (job->scans && !scanned.columns[0]) scan(worker, job->routine.count);
}

static void store(const Worker *worker) {
  const Job *job = worker->job;
  for (int k = 0; k < job->input_count; k++) span_advance_edge(&job->inputs[k], worker->block);
  for (int k = 0; k < job->value_count; k++) {
    const Span *output = &job->outputs[k];
    const void *values = worker->registers.values[job->values[k]];
    void *target = span_address(output, worker->block.first);
    if (values != target) copy_elements(target, output->stride, values, 1, worker->block.count, output->size);
  }
}

static void scatter(void *data) {
  const Worker *worker = data;
  const Job *job = worker->job;
  const Registers *registers = &worker->registers;
  job->scatter(job->outputs[0].origin, job->outputs[0].stride, registers->values[job->index],
               registers_optional(registers, job->guard), registers->values[job->values[0]], worker->block.count);
}

static void aim_lookahead(Worker *worker) {
  const Job *job = worker->job;
  Block block = worker->block;
  // Which chunk comes next is a guess, but a good one: threads that take turns fall into a round.
  int64_t next = block.first + block.count;
  if (next == block.chunk_end) next += (job->workers - 1) * job->chunk_length;
  worker->lookahead = (Lookahead){&job->sweeps, next, next < job->length ? next + job->block_length : next};
}

static void run_chunk(Worker *worker, int64_t chunk) {
  Job *job = worker->job;
  int64_t chunk_end = (chunk + 1) * job->chunk_length, end = lesser(chunk_end, job->length);
  for (int64_t first = chunk * job->chunk_length; first < end; first += job->block_length) {
    int64_t count = lesser(end - first, job->block_length);
    worker->block = (Block){first, count, chunk, chunk_end};
    aim_lookahead(worker);
    evaluate(worker);
    switch (job->sink) {
    case SINK_NONE:
    case SINK_DEAL: break;
    case SINK_STORE: store(worker); break;
    case SINK_REDUCE: reducer_add(&worker->reducer, &worker->registers, job->values, first, count); break;
    case SINK_SCATTER: sequencer_run(&job->sequencer, chunk, scatter, worker); break;
    case SINK_TOTAL: totaller_add(&worker->totaller, &worker->registers, count); break;
    case SINK_COMPACT:
      compactor_add(&job->compactor, &worker->registers, worker->block, job->values, job->outputs, job->value_count);
      break;
    }
  }
}

// Of the walks that the walker has, at that step.
static void run_walks(Worker *worker, int64_t step, int64_t first, int64_t count) {
  Job *job = worker->job;
  int64_t next = first + (step < 0 ? job->workers * count : job->lines.walks.inner);
  worker->walker.step = step;
  worker->block = (Block){.first = first, .count = count};
  worker->lookahead = (Lookahead){&job->sweeps, next, next + count};
  evaluate(worker);
  if (job->sink == SINK_STORE) store(worker);
  if (job->sink == SINK_REDUCE) reducer_add(&worker->reducer, &worker->registers, job->values, 0, count);
}

static void walk_chunk(Worker *worker, int64_t chunk) {
  const Job *job = worker->job;
  const Lines *lines = &job->lines;
  Walker *walker = &worker->walker;
  int64_t all = walks_count(&lines->walks, job->length), inner = lines->walks.inner;
  int64_t end = lesser((chunk + 1) * job->chunk_walks, all);
  for (walker->first = chunk * job->chunk_walks; walker->first < end; walker->first = walker->end) {
    Walk walk = walker->walk = walk_of(lines, walker->first);
    int64_t abreast = lesser(inner - walker->first % inner, job->block_length);
    walker->end = job->side_by_side ? lesser(walker->first + abreast, end) : end;
    for (int64_t step = 0; job->side_by_side && step < walk.count; step++)
      run_walks(worker, step, walk.first + step * inner, walker->end - walker->first);
    if (!job->side_by_side)
      run_walks(worker, -1, walk.first, (end < all ? walk_of(lines, end).first : job->length) - walk.first);
  }
}

static void report_fault(Job *job, const Registers *registers) {
  if (registers->fault_key == NO_FAULT) return;
  pthread_mutex_lock(&job->outcome_lock);
  if (registers->fault_key < job->outcome->fault_key) {
    job->outcome->fault_key = registers->fault_key;
    job->outcome->fault_value = registers->fault_value;
  }
  pthread_mutex_unlock(&job->outcome_lock);
}

static void start(Worker *worker, Job *job, int number) {
  lay_out(worker, job, &(Arena){.memory = job->memory + number * job->worker_bytes});
  registers_start(&worker->registers, job->inputs);
  if (job->scans) registers_start(&worker->scanner.registers, job->inputs);
  worker->registers.watch = worker->scanner.registers.watch = job->watch;
  if (job->sink == SINK_TOTAL) totaller_start(&worker->totaller, number);
  if (job->sink != SINK_REDUCE) return;
  registers_start(&worker->reducer.registers, job->inputs);
  reducer_clear(&worker->reducer);
}

typedef struct {
  Job *job;
  Worker first; // outlives the others, to finish a reduction
} Crew;

static void work(void *data, int number) {
  Crew *crew = data;
  Job *job = crew->job;
  Worker other, *worker = number == 0 ? &crew->first : &other;
  if (number != 0) start(worker, job, number);
  bool reduces = job->sink == SINK_REDUCE;
  for (int64_t chunk; (chunk = atomic_fetch_add_explicit(&job->next_chunk, 1, memory_order_relaxed)) < job->chunks;) {
    (job->lines.walks.piece ? walk_chunk : run_chunk)(worker, chunk);
    if (!reduces || !job->reduction.per_chunk) continue;
    reducer_flush(&worker->reducer, chunk);
    reducer_clear(&worker->reducer);
  }
  if (reduces && !job->reduction.per_chunk) reducer_flush(&worker->reducer, number);
  if (job->sink == SINK_TOTAL) totaller_finish(&worker->totaller);
  report_fault(job, &worker->registers);
  if (job->scans) report_fault(job, &worker->scanner.registers);
}

// The scratch needs no event: it is released only when nothing will touch it again.
static void destroy(void *data) {
  Job *job = data;
  buffer_release(job->scratch);
  sequencer_destroy(&job->scan.sequencer);
  sequencer_destroy(&job->sequencer);
  if (job->sink == SINK_TOTAL) table_destroy(&job->table);
  pthread_mutex_destroy(&job->outcome_lock);
  free(job->block);
  free(job);
}

static void run(void *data) {
  Job *job = data;
  for (int k = 0; k < job->input_count; k++) span_save_edges(&job->inputs[k], job->chunks, job->chunk_length);
  if (job->sink == SINK_REDUCE) reduction_start(&job->reduction);
  Crew crew;
  crew.job = job;
  start(&crew.first, job, 0);
  cpu_share(job->workers, work, &crew);
  if (job->sink == SINK_REDUCE) reducer_finish(&crew.first.reducer, job->outcome->reduced);
  if (job->sink == SINK_TOTAL && job->outcome) table_report(&job->table, job->outcome->reduced);
  if (job->sink == SINK_COMPACT) job->outcome->reduced[0] = (Bits)job->compactor.kept;
}

// ---- Making a job, allocating all that it will need, and queueing it ----

enum {
  // Waking a thread takes about as long as this many steps on one element each.
  WORK_WORTH_A_THREAD = 1 << 17,
  // More scratch than this comes from the pool, where it is counted and limited.
  SMALL_SCRATCH_BYTES = 1 << 16,
  LEAST_SIDE_BY_SIDE = 64, // walks, for a block of one element of each to be worth its calls
};

// Walks that are gathered are short, so that a block has many. A scan of rows has quicker loops.
static int choose_piece(const Walks *walks, int64_t length, bool serial) {
  enum { LONG_PIECE = 256, SHORT_PIECE = 32 };
  bool side_by_side = walks->inner >= LEAST_SIDE_BY_SIDE;
  int piece = side_by_side ? LONG_PIECE : SHORT_PIECE;
  (void)length;
  if (walks->inner == 1 && !walks->for_totals) return 0;
  if (walks->width <= 2 * (int64_t)piece || (serial && side_by_side)) return (int)walks->width;
  return serial ? 0 : piece;
}

static int count_steps(const Pass *pass) {
  return pass->program.count + combiner_steps(&pass->scan.combiner) +
         (pass->sink.kind == SINK_REDUCE ? pass->sink.combiner.program.count : 0);
}

// Loops never run on the caller's thread, which has to watch them.
static int64_t threads_worth_waking(const Pass *pass) {
  if (pass_loops(pass)) return pass->length;
  return pass->length * (count_steps(pass) + 1) / WORK_WORTH_A_THREAD;
}

// A chunk of whole walks is one block.
static int64_t divide_walks(Job *job) {
  const Walks *walks = &job->lines.walks;
  int64_t pieces = job->block_length / (walks->piece * walks->inner);
  job->side_by_side = walks->inner >= LEAST_SIDE_BY_SIDE || pieces == 0;
  job->chunk_walks = job->side_by_side ? job->block_length : pieces * walks->inner;
  return count_pieces(walks_count(walks, job->length), job->chunk_walks);
}

static void divide(Job *job, const Pass *pass, int processors) {
  bool ordered = job->scans || job->sink == SINK_SCATTER || job->sink == SINK_COMPACT;
  job->length = pass->length;
  bool takes_locks = job->sink == SINK_TOTAL && pass->outputs[0].end > CHUNK_LENGTH;
  job->block_length = routine_width(&job->routine, ordered || takes_locks ? ORDERED_BLOCK_LENGTH : BLOCK_LENGTH);
  job->chunk_length = ordered || (job->watch && job->sink == SINK_STORE) ? job->block_length : CHUNK_LENGTH;
  job->chunks = count_pieces(job->length, job->chunk_length);
  if (job->lines.walks.piece) job->chunks = divide_walks(job);
  atomic_init(&job->next_chunk, 0);
  job->workers = (int)lesser(lesser(1 + threads_worth_waking(pass), job->chunks), processors);
}

static void prepare_inputs(Job *job, const Pass *pass) {
  job->input_count = pass->input_count;
  job->in_place = false;
  for (int k = 0; k < pass->input_count; k++) {
    job->inputs[k] = span_of(&pass->inputs[k]);
    if (pass->uneven >> k & 1) {
      job->strides[k] = *pass->strides[k];
      job->inputs[k] =
          (Span){buffer_data(pass->inputs[k].buffer), .size = job->inputs[k].size, .uneven = &job->strides[k]};
    }
    int64_t lag;
    if (!pass_input_is_overwritten(pass, k, &lag)) continue;
    job->inputs[k].lag = lag;
    job->in_place = true;
  }
}

static void prepare_sink(Job *job, const Pass *pass, PlacedStep **room) {
  const Sink *sink = &pass->sink;
  memcpy(job->values, sink->values, sizeof job->values);
  job->value_count = sink->count;
  if (sink->kind == SINK_REDUCE)
    reduction_prepare(&job->reduction, pass, job->chunks, job->workers, room);
  else
    for (int k = 0; k < sink->count; k++) job->outputs[k] = span_of(&pass->outputs[k]);
  if (sink->kind == SINK_TOTAL) table_prepare(&job->table, pass, job->workers);
  if (sink->kind != SINK_SCATTER) return;
  Dtype type = pass->program.steps[sink->values[0]].type;
  job->scatter = scatter_loops[sink->op][sink->op == OP_LAST ? dtype_unsigned(type) : type];
  job->index = sink->index;
  job->guard = sink->guard;
}

// The walker stores the totals itself, which leaves nothing for the sink.
static void prepare_lines(Job *job, const Pass *pass) {
  const Scan *scan = &pass->scan;
  Lines *lines = &job->lines;
  *lines = (Lines){scan->walks, pass->length, .pieces = walks_in_line(&scan->walks, scan->walks.width)};
  for (int k = 0; k < scan->combiner.columns; k++) {
    if (scan_has_fronts(scan)) lines->fronts.columns[k] = region_address(&pass->inputs[scan->fronts + k], 0);
    if (scan->walks.for_totals) lines->totals.columns[k] = region_address(&pass->outputs[k], 0);
  }
  if (scan->walks.for_totals) job->sink = SINK_NONE;
}

static void find_sweeps(Job *job, const Program *program) {
  job->sweeps.count = 0;
  for (int i = 0; i < program->count; i++)
    if (program->steps[i].kind == STEP_LOAD) sweeps_add(&job->sweeps, &job->inputs[program->steps[i].slot]);
  for (int k = 0; job->sink == SINK_STORE && k < job->value_count; k++) sweeps_add(&job->sweeps, &job->outputs[k]);
}

// A job has room for the most inputs, so it is filled in field by field and never cleared.
static void prepare(Job *job, const Pass *pass, Outcome *outcome, int processors) {
  job->scans = pass_scans(pass);
  job->sink = pass->sink.kind;
  job->outcome = outcome;
  job->watch = pass_loops(pass) ? loop_watch(outcome) : NULL;
  job->block = NULL;
  job->scratch = NULL;
  job->outcome_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  job->scan.sequencer = SEQUENCER_INITIALIZER;
  job->sequencer = SEQUENCER_INITIALIZER;
  job->compactor = (Compactor){pass->sink.guard, &job->sequencer, 0};
  PlacedStep *room = job->steps;
  Readers readers = {pass->sink.values, pass->sink.count, &pass->sink, job->scans ? &pass->scan : NULL};
  routine_prepare(&job->routine, pass, &pass->program, readers, &room);
  job->lines.walks.piece = 0;
  if (scan_walks(&pass->scan)) prepare_lines(job, pass);
  divide(job, pass, processors);
  prepare_inputs(job, pass);
  if (job->scans) scan_chain_prepare(&job->scan, pass, &room);
  prepare_sink(job, pass, &room);
  find_sweeps(job, &pass->program);
}

static size_t lay_out_scratch(Job *job, char *memory) {
  Arena arena = {.memory = memory};
  for (int k = 0; k < job->input_count; k++) span_lay_out_edges(&job->inputs[k], job->chunks, &arena);
  if (job->sink == SINK_REDUCE) reduction_lay_out(&job->reduction, &arena);
  if (job->sink == SINK_TOTAL) table_lay_out(&job->table, &arena);
  return arena.used;
}

static Status allocate(Job *job, Stream *stream) {
  Worker worker;
  Arena measure = {0};
  lay_out(&worker, job, &measure);
  job->worker_bytes = measure.used;
  size_t register_bytes = job->workers * job->worker_bytes, scratch_bytes = lay_out_scratch(job, NULL);
  Status status = scratch_bytes > SMALL_SCRATCH_BYTES ? buffer_create(stream, scratch_bytes, &job->scratch) : STATUS_OK;
  if (status == STATUS_OUT_OF_MEMORY && job->sink == SINK_TOTAL) {
    job->table.copies = 0;
    return allocate(job, stream);
  }
  TRY(status);
  // Not aligned_alloc(): before 2.38, glibc does not reuse its freed blocks, and the heap grows with every pass.
  job->block = malloc(CACHE_LINE + register_bytes + (job->scratch ? 0 : scratch_bytes));
  if (!job->block) return FAIL_HOST_MEMORY();
  job->memory = job->block + -(uintptr_t)job->block % CACHE_LINE;
  lay_out_scratch(job, job->scratch ? buffer_data(job->scratch) : job->memory + register_bytes);
  return STATUS_OK;
}

static Status launch(Stream *stream, const Pass *pass, Outcome *outcome, Tier tier) {
  assert(pass_is_valid(pass, outcome) && pass->sink.kind != SINK_DEAL);
  (void)tier;
  TRY(pass_clear_table(pass, stream));
  size_t bytes = sizeof(Job) + count_steps(pass) * sizeof(PlacedStep);
  Job *job = malloc(bytes);
  if (!job) return FAIL_HOST_MEMORY();
  prepare(job, pass, outcome, stream_device(stream)->processors);
  Status status = allocate(job, stream);
  if (!status) return cpu_submit(stream, (CpuJob){run, destroy, job, bytes, threads_worth_waking(pass) == 0});
  destroy(job);
  return status;
}

const Backend cpu_backend = {.launch = launch,
                             .choose_piece = choose_piece,
                             .hash = cpu_hash,
                             .transpose = cpu_transpose,
                             .sorter = &cpu_sorter,
                             .scatters_in_order = true};
