// Totals by slot. Where the slots are few, each thread has a copy of the table, which it hands in at the end. The table
// itself is in stripes with a lock each, so a thread sorts each block by stripe, and threads seldom meet.
#pragma once

#include <pthread.h>

#include "cpu/routine.h"

enum { MAX_STRIPES = 32 };

// What the threads share.
typedef struct {
  int columns;
  CellKind kinds[MAX_TABLE_COLUMNS];
  int sizes[MAX_TABLE_COLUMNS]; // of the cells
  double factors[MAX_TABLE_COLUMNS];
  Value values[MAX_TABLE_COLUMNS], index, guard;
  char *cells[MAX_TABLE_COLUMNS];
  int64_t slots;
  atomic_uint losses[MAX_TABLE_COLUMNS];

  int copies; // one for each worker, or none
  size_t copy_bytes;
  char *memory;
  int stripes; // a power of two; 1 for a single worker
  pthread_mutex_t locks[MAX_STRIPES];
} SharedTable;

// One thread's part.
typedef struct {
  SharedTable *table;
  int number;
  int64_t width;
  char *copy[MAX_TABLE_COLUMNS];
  void *wide[MAX_TABLE_COLUMNS]; // a block's floats as wide integers
  uint16_t *rows;                // those of a block that count, by stripe
  uint32_t *slots;               // of a part of its copy
} Totaller;

void table_prepare(SharedTable *table, const Pass *pass, int workers);
void table_lay_out(SharedTable *table, Arena *arena);
// After all workers are done.
void table_report(const SharedTable *table, Bits reduced[MAX_COLUMNS]);
void table_destroy(SharedTable *table);

void totaller_lay_out(Totaller *totaller, SharedTable *table, int64_t width, Arena *arena);
void totaller_start(Totaller *totaller, int number);
// The n rows that lie in the registers.
void totaller_add(Totaller *totaller, const Registers *registers, int64_t n);
void totaller_finish(Totaller *totaller);
