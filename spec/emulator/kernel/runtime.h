// What a compiled kernel takes from the stand-in driver. Every kernel parses this, so it includes nothing.
#pragma once

struct EmulatorIndex {
  unsigned x, y, z;
};

enum EmulatorCollective { EMULATOR_SHUFFLE, EMULATOR_BALLOT, EMULATOR_WARP_BARRIER, EMULATOR_BLOCK_BARRIER };

#pragma GCC visibility push(default)
extern "C" {
#define EMULATOR_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
extern EMULATOR_THREAD_LOCAL EmulatorIndex threadIdx, blockIdx, blockDim, gridDim;
extern EMULATOR_THREAD_LOCAL unsigned emulator_thread; // its number in the block
extern EMULATOR_THREAD_LOCAL unsigned char *emulator_dynamic_shared;

// Waits for the other threads. A shuffle gives the word of `lane`, a ballot a bit for each word that is not zero, and
// a block barrier whether any is not zero. `site` is the file and line.
unsigned emulator_collective(EmulatorCollective kind, unsigned mask, unsigned word, unsigned lane, const char *site);
// The thread may be spinning, so others need a turn.
void emulator_poll();
// The thread is about to store a word that other blocks may be waiting for.
void emulator_publish();
void emulator_copy_async(void *to, const void *from);
void emulator_copies_wait();
}
#pragma GCC visibility pop
