// The first tier: one kernel that runs any pass from a list of commands, so that nothing waits for the compiler.
// Wherever the order of combining can change the bits, it takes the compiled kernel's tile and combines as that does.
#pragma once

#include "cuda/kernels/interpreter/commands.h"
#include "cuda/layout.h"

typedef struct {
  Interpretation arguments; // but for the launch and the two addresses
  size_t shared_bytes;
  // One block from malloc. What is in use is the last commands, the places and the constants, side by side.
  void *memory;
  Command *commands;
  Place *places;
  Bits *constants;
  int constant_count, saved_words;
} Translation;

// Roughly, the seconds that the pass takes longer if it is interpreted; and those that it takes to compile.
double interpreting_loss(const Pass *pass, const Device *device);
double compiling_seconds(const Pass *pass);

// Gives the layout the interpreter's tile. If the pass's registers do not fit a block, the layout is left as it was,
// and the translation has no memory.
Status translate_pass(const Pass *pass, const Device *device, Layout *layout, Translation *translation);

// For commands that will be uploaded to that address.
void translation_complete(Translation *translation, const Launch *launch, const Place *places, const char *address);

// The words of a node of the tree.
static inline int interpreted_state_words(const Translation *translation) {
  return translation->arguments.looks_back ? 2 * translation->arguments.width : 0;
}

static inline size_t translation_bytes(const Translation *translation) {
  return (size_t)((char *)(translation->constants + translation->constant_count) - (char *)translation->commands);
}

// In commands.c: fills in the memory, the routines and the number of registers, for tiles of that length.
Status write_commands(const Pass *pass, const Layout *layout, int64_t tile, Translation *translation);
