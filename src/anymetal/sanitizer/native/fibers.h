// Each thread of a threadgroup runs on a stack of its own, so that it can stop at any sync point.
#pragma once
#include "session.h"

// Saves the registers that a callee must keep, and goes on where `next` was saved.
__attribute__((naked, noinline)) static void switch_fiber(void** saved, void* next) {
#ifdef __x86_64__
  asm("push %rbp\n push %rbx\n push %r12\n push %r13\n push %r14\n push %r15\n"
      "mov %rsp, (%rdi)\n mov %rsi, %rsp\n"
      "pop %r15\n pop %r14\n pop %r13\n pop %r12\n pop %rbx\n pop %rbp\n ret");
#else
  asm("sub sp, sp, #160\n"
      "stp x19, x20, [sp]\n stp x21, x22, [sp, #16]\n stp x23, x24, [sp, #32]\n stp x25, x26, [sp, #48]\n"
      "stp x27, x28, [sp, #64]\n stp d8, d9, [sp, #80]\n stp d10, d11, [sp, #96]\n stp d12, d13, [sp, #112]\n"
      "stp d14, d15, [sp, #128]\n stp x29, x30, [sp, #144]\n"
      "mov x2, sp\n str x2, [x0]\n mov sp, x1\n"
      "ldp x19, x20, [sp]\n ldp x21, x22, [sp, #16]\n ldp x23, x24, [sp, #32]\n ldp x25, x26, [sp, #48]\n"
      "ldp x27, x28, [sp, #64]\n ldp d8, d9, [sp, #80]\n ldp d10, d11, [sp, #96]\n ldp d12, d13, [sp, #112]\n"
      "ldp d14, d15, [sp, #128]\n ldp x29, x30, [sp, #144]\n"
      "add sp, sp, #160\n ret");
#endif
}

// `top` is aligned to 16 bytes, and `run` never returns.
inline void* new_fiber(u8* top, void (*run)()) {
  void** words = reinterpret_cast<void**>(top);
#ifdef __x86_64__
  words[-2] = reinterpret_cast<void*>(run);
  return words - 8;
#else
  words[-1] = reinterpret_cast<void*>(run);
  return words - 20;
#endif
}
