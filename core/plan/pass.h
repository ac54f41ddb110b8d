// A pass: one sweep over positions 0 .. length - 1. It is most of what a back end does; backend.h has the rest.
//
// At each position it runs a program, and hands some of the values to a sink. One scan may stand in
// the program: earlier instructions feed it, and STEP_SCANNED reads it. A pass's shape says what to compute, and may
// be compiled; its arguments (lengths, addresses, scalars) never are.
#pragma once

#include "plan/program.h"

enum { MAX_IN_PLACE_LAG = 32 };

typedef struct {
  Combiner combiner; // need not commute, and has no identity
  Value inputs[MAX_COLUMNS];
  Value head; // bool: a segment starts here. NO_VALUE for a single segment. Position 0 starts one regardless
  ScanManner manner;
  // An argument. If not 0, a state holds only that many last elements: at least 2, and at most the back end's widest.
  // The combiner then has no checks, and the pass neither compacts nor works in place.
  int window;
  // Arguments, but for `for_totals`. If there are walks, each is a segment, and goes from left to right. There are at
  // most MAX_WALKS, and no heads. The pass neither compacts nor scatters, and works in place only without a lag.
  Walks walks;
  // Or -1. From this input on, each column has one with a state for each walk: that after its end. A walk that does not
  // start its line has the one of the walk before in front.
  int fronts;
} Scan;

enum { MAX_WALKS = 0x7FFF0000 };

static inline bool scan_slides(const Scan *scan) { return scan->combiner.columns && scan->window; }
static inline bool scan_walks(const Scan *scan) { return scan->combiner.columns && scan->walks.piece; }
static inline bool scan_has_fronts(const Scan *scan) { return scan_walks(scan) && scan->fronts >= 0; }
static inline bool scan_totals(const Scan *scan) { return scan_walks(scan) && scan->walks.for_totals; }

// If the scan is just a recurrence or one product that carries its exponent apart, the factor's column, which the
// exponent's follows. Otherwise -1.
static inline int scan_factor(const Scan *scan) {
  return scan->manner.exponents && scan->combiner.columns == 2 + scan->manner.affine ? scan->manner.affine : -1;
}

typedef enum {
  SINK_NONE,    // only the checks count
  SINK_STORE,   // outputs[k] at the position = values[k]
  SINK_REDUCE,  // all the values are combined into the outcome
  SINK_SCATTER, // if guard: outputs[0] at index = op(what is there, values[0])
  SINK_COMPACT, // if guard: values[k] is appended to outputs[k]. Their number is the outcome's first value
  SINK_TOTAL,   // if guard: the cell of outputs[k] at index takes values[k]
  SINK_DEAL,    // if guard: values[k] and the index join those of their window in outputs[k], in any order
} SinkKind;

// ---- Tables: for each slot, a cell in each of some columns ----

// A cell is a u32 or a u64 like its values, and starts as 0. The order of its values makes no difference.
typedef enum {
  CELL_ADD,
  CELL_MUL, // values and cells have their last bit flipped
  CELL_MAX,
  CELL_OR,
  CELL_XOR,
  CELL_COUNT, // only the values' type matters
  // Two u64, the low one first. It takes wide_of(value * factor) of floats, where parameters[identities[k]] is that
  // f64. The outcome's value for the column has a byte for each flag of losses_of, which is 1 if any value has it.
  CELL_WIDE,
} CellKind;

enum { MAX_TABLE_COLUMNS = MAX_COLUMNS - 2, MAX_WINDOWS = 512, MAX_TABLE_ROWS = 1 << 30 };

// The index is a u32 below UINT32_MAX, the outputs are packed, and the pass has no scan. Window w is the slots that
// give w when shifted down by its bits. A deal has two more outputs: the indices, cut to its type; and for each window,
// a u32 that says where its rows start, and afterwards where they end.
typedef struct {
  uint8_t cells[MAX_TABLE_COLUMNS]; // CellKind
  // The rows come from a deal. For totals, its windows fit a block, the index counts within them, and a last output has
  // where each ends. For another deal they had `outer_bits`, and it may have more than MAX_WINDOWS.
  bool windowed;
  // These are arguments, and no part of the shape.
  int8_t window_bits, outer_bits;
  bool fresh;   // the outputs have yet to be cleared
  bool reports; // there is an outcome
} Table;

// What a cell takes of a block's shared memory, and how many slots of some cells fit there.
static inline int cell_bytes(CellKind kind, Dtype type) {
  return kind == CELL_WIDE ? 16 : kind == CELL_COUNT ? 4 : dtype_size(type);
}
static inline int64_t table_room(const Device *device, int slot_bytes) {
  return (int64_t)(device->shared_per_block / 2 / (size_t)slot_bytes * 2);
}

// A block deals a multiple of this many rows, which lie in shared memory with their indices.
enum { DEALT_ROWS = 4 * MAX_WINDOWS };
static inline size_t deal_bytes(int rows, int row_bytes) {
  return (size_t)rows * (4 + (size_t)row_bytes) + sizeof(uint32_t) * (2 * MAX_WINDOWS + 32);
}

typedef struct {
  SinkKind kind;
  int count;
  Value values[MAX_COLUMNS];
  // A reduction commutes, and parameters[identities[k]] is its identity. Where the order could change the bits (float
  // sums and products), the pass has no scan, and the order may depend only on the length and the reduced types.
  Combiner combiner;
  int16_t identities[MAX_COLUMNS];
  // A scatter applies each update atomically, in any order unless the back end promises the order of positions.
  // The index (i64) is in range wherever the guard (bool, or NO_VALUE) holds. The operator is OP_LAST, OP_ADD, OP_MUL,
  // OP_MIN, OP_MAX, OP_AND, OP_OR or OP_XOR.
  // A compaction keeps the order of positions. It has a guard, which does not depend on the scan, and its outputs are
  // packed and have room for all that is kept.
  Value index, guard;
  Operator op;
  Table table; // of totals or a deal
} Sink;

static inline bool sink_has_table(const Sink *sink) { return sink->kind == SINK_TOTAL || sink->kind == SINK_DEAL; }
static inline int sink_output_count(const Sink *sink) {
  if (sink_has_table(sink)) return sink->count + (sink->kind == SINK_DEAL ? 2 : sink->table.windowed);
  return sink->kind == SINK_REDUCE ? 0 : sink->count;
}
static inline bool sink_has_outcome(const Sink *sink) {
  return sink->kind == SINK_REDUCE || sink->kind == SINK_COMPACT || (sink->kind == SINK_TOTAL && sink->table.reports);
}

typedef struct {
  // The shape.
  Program program;
  Scan scan;
  Sink sink;
  int input_count, parameter_count, literal_count, check_count;
  Bits literals[MAX_LITERALS];

  // The arguments.
  int64_t length; // at least 1
  Region inputs[MAX_INPUTS];
  Region outputs[MAX_COLUMNS];
  Bits parameters[MAX_PARAMETERS];
  // Only the CPU is given any. An input whose bit is set is loaded at those elements of its buffer.
  uint64_t uneven;
  const Strides *strides[MAX_INPUTS];
} Pass;

static inline bool pass_scans(const Pass *pass) { return pass->scan.combiner.columns > 0; }
static inline int combiner_steps(const Combiner *combiner) { return combiner->columns ? combiner->program.count : 0; }

// How many elements a store writes to each output.
static inline int64_t pass_stored(const Pass *pass) {
  return scan_totals(&pass->scan) ? walks_count(&pass->scan.walks, pass->length) : pass->length;
}

// In-place passes. An input overlaps an output only under SINK_STORE, only through STEP_LOAD, and only with the same
// size and stride, at most MAX_IN_PLACE_LAG positions away; with a scan, a lag other than 0 is read only to feed it.
// The result must be as if all were read first. Returns whether the input overlaps an output; if so, at position i it
// reads what position i + *lag writes. Besides, a scatter without a scan, none of whose indices comes twice, may fetch
// the element that it is about to write.
bool pass_input_is_overwritten(const Pass *pass, int input, int64_t *lag);
// Whether the pass keeps to that. `distinct` says that no index of a scatter comes twice.
bool pass_is_safe_in_place(const Pass *pass, bool distinct);

// Queues the clearing of the outputs, if they are a fresh table.
static inline Status pass_clear_table(const Pass *pass, Stream *stream) {
  for (int k = 0; pass->sink.kind == SINK_TOTAL && pass->sink.table.fresh && k < pass->sink.count; k++) {
    const Region *cells = &pass->outputs[k];
    TRY(stream_zero(stream, region_address(cells, 0), (size_t)cells->end * (size_t)dtype_size(cells->type)));
  }
  return STATUS_OK;
}

static inline int64_t pass_slots(const Pass *pass) {
  return pass->outputs[0].end / (pass->sink.table.cells[0] == CELL_WIDE ? 2 : 1);
}

// What a pass hands back; it fits a mailbox. Of all faults, the one with the least key is kept.
typedef struct {
  uint64_t fault_key; // number << 48 | index; NO_FAULT when the pass is launched
  Bits fault_value;
  Bits reduced[MAX_COLUMNS];
} Outcome;
_Static_assert(sizeof(Outcome) <= MAILBOX_BYTES, "an outcome must fit a mailbox");
#define NO_FAULT UINT64_MAX

// Exists only for use in an assertion. It asserts all that this file says and that can be told without running.
bool pass_is_valid(const Pass *pass, const Outcome *outcome);

// How a back end that compiles passes runs them. The bits are the same either way.
typedef enum {
  TIER_AUTO,        // interpreted, until the shape has proved hot and been compiled in the background
  TIER_COMPILED,    // waits for the compiler
  TIER_INTERPRETED, // unless the pass is beyond the interpreter
} Tier;
