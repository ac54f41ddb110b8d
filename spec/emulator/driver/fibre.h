// Switching between stacks. swapcontext makes a system call each time, so x86-64 has its own switch.
#pragma once

#include <cstddef>

#if defined(__x86_64__) && !defined(EMULATOR_UCONTEXT)

struct Fibre {
  void *stack_pointer;
};

// Every register is declared lost, so the compiler saves just those in use. It resumes by a jump: a return to another
// place than the last call would be mispredicted, and so would all the returns that follow it.
inline void fibre_switch(Fibre *from, Fibre *to) {
  asm volatile("sub $128, %%rsp\n" // past the red zone
               "push %%rbp\n"
               "lea 1f(%%rip), %%rax\n"
               "push %%rax\n"
               "mov %%rsp, (%0)\n"
               "mov (%1), %%rsp\n"
               "pop %%rax\n"
               "jmp *%%rax\n"
               "1: pop %%rbp\n"
               "add $128, %%rsp"
               : "+D"(from), "+S"(to)
               :
               : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "xmm0", "xmm1",
                 "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13",
                 "xmm14", "xmm15", "memory", "cc");
}

// `start` must not return.
inline void fibre_prepare(Fibre *fibre, unsigned char *stack, size_t bytes, void (*start)()) {
  void **top = (void **)(stack + bytes);
  top[-1] = nullptr;
  top[-2] = (void *)start;
  fibre->stack_pointer = top - 2;
}

#else

#include <ucontext.h>

using Fibre = ucontext_t;

inline void fibre_switch(Fibre *from, Fibre *to) { swapcontext(from, to); }

inline void fibre_prepare(Fibre *fibre, unsigned char *stack, size_t bytes, void (*start)()) {
  getcontext(fibre);
  fibre->uc_stack.ss_sp = stack;
  fibre->uc_stack.ss_size = bytes;
  makecontext(fibre, start, 0);
}

#endif
