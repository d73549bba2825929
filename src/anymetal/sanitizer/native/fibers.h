// Each thread of a threadgroup runs on a stack of its own, so that it can stop at any sync point.
#pragma once
#include "session.h"

// The stack pointer, where to go on, and the registers that a callee must keep.
struct Fiber {
  void *stack, *resume_at;
#ifdef __x86_64__
  u64 registers[6];
#else
  u64 registers[19];
#endif
};

// This avoids push, pop and ret. The processor would predict that each pop reads the push before it, and that the
// next fiber goes on from where this one stops, and be wrong.
__attribute__((naked, noinline)) static void switch_fiber(Fiber* saved, Fiber* next) {
#ifdef __x86_64__
  asm("pop %rax\n mov %rsp, (%rdi)\n mov %rax, 8(%rdi)\n mov %rbx, 16(%rdi)\n mov %rbp, 24(%rdi)\n"
      "mov %r12, 32(%rdi)\n mov %r13, 40(%rdi)\n mov %r14, 48(%rdi)\n mov %r15, 56(%rdi)\n"
      "mov (%rsi), %rsp\n mov 16(%rsi), %rbx\n mov 24(%rsi), %rbp\n"
      "mov 32(%rsi), %r12\n mov 40(%rsi), %r13\n mov 48(%rsi), %r14\n mov 56(%rsi), %r15\n jmp *8(%rsi)");
#else
  asm("mov x2, sp\n stp x2, x30, [x0]\n stp x19, x20, [x0, #16]\n stp x21, x22, [x0, #32]\n stp x23, x24, [x0, #48]\n"
      "stp x25, x26, [x0, #64]\n stp x27, x28, [x0, #80]\n stp d8, d9, [x0, #96]\n stp d10, d11, [x0, #112]\n"
      "stp d12, d13, [x0, #128]\n stp d14, d15, [x0, #144]\n str x29, [x0, #160]\n"
      "ldp x2, x30, [x1]\n ldp x19, x20, [x1, #16]\n ldp x21, x22, [x1, #32]\n ldp x23, x24, [x1, #48]\n"
      "ldp x25, x26, [x1, #64]\n ldp x27, x28, [x1, #80]\n ldp d8, d9, [x1, #96]\n ldp d10, d11, [x1, #112]\n"
      "ldp d12, d13, [x1, #128]\n ldp d14, d15, [x1, #144]\n ldr x29, [x1, #160]\n mov sp, x2\n ret");
#endif
}

// `top` is aligned to 16 bytes, and `run` never returns.
inline void start_fiber(Fiber& fiber, u8* top, void (*run)()) {
#ifdef __x86_64__
  top -= 8;  // as after a call
#endif
  fiber.stack = top, fiber.resume_at = reinterpret_cast<void*>(run);
}
