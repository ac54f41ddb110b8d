// The source of a pass's kernel: its shape and its programs, around the files of kernels/.
#pragma once

#include "base/text.h"
#include "cuda/layout.h"

// A kernel's places are its windows, then its outputs.
int place_count(const Pass *pass, const Layout *layout);
void write_kernel_source(Text *out, const Pass *pass, const Layout *layout);

// In sinks.c: what a reduction or a scatter needs defined, and the statement that feeds it one element.
void write_combiner(Text *out, const Pass *pass, const Layout *layout, const Combiner *combiner, const char *state,
                    const char *function);
void write_sink_definitions(Text *out, const Pass *pass, const Layout *layout);
void write_sink_statement(Text *out, const Pass *pass, const Layout *layout);
// Defines update(old, value), which needs the operator's function, and includes update.cuh.
void write_update(Text *out, Operator op, Dtype type);
// The end of the name of the hardware's own atomic, or NULL if it has none.
const char *native_atomic(Operator op, Dtype type);
