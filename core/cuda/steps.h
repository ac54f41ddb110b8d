// The text of steps, for source.c.
#pragma once

#include "cuda/layout.h"

typedef enum { STAGE_FEED, STAGE_LIFT, STAGE_FINISH } Stage;

typedef struct {
  Text *out;
  const Pass *pass;
  const Layout *layout;
  // Where things lie in their arrays of words.
  int window_at[MAX_INPUTS], held_at[MAX_STEPS], result_at[MAX_COLUMNS];
  int window_words, held_words, result_words, slot_at;
} Writer;

const char *type_text(Dtype type);
// These open around an expression, which the caller writes next and closes with ")".
const char *from_bits(Dtype type);
const char *to_bits(Dtype type);
// Defines the function of each operator and type that the pass uses.
void write_operators(Text *out, const Pass *pass);
void write_combiner(Text *out, const Pass *pass, const Layout *layout, const Combiner *combiner, const char *state,
                    const char *function);
bool stage_loads(const Writer *w, Stage stage, int window);
void write_steps(const Writer *w, Stage stage);
