// Turns a crash in kernel code, or a request to stop it, into a jump back to its worker.
//
// Kernel code holds no lock and no resource, so it can be abandoned at any instruction. That costs
// nothing while it runs, where polling a flag would keep its loops from vectorising.
#pragma once
#include "system.h"

constexpr int STOP_SIGNAL = SIGURG;
constexpr int TRAPPED_SIGNALS[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, STOP_SIGNAL};
constexpr u32 MAX_WORKERS = 1024;

struct Trap {
  Thread thread;
  Opaque landing;
  const bool* volatile stop_requested;  // null outside kernel code
  int signal;
  void* address;
};

inline Trap* traps[MAX_WORKERS];
inline SignalAction previous_actions[32];
inline bool passed_on[32];

#ifdef __APPLE__
// Darwin gives a sent signal the same code as a fault.
inline bool is_known_fault(const SignalInfo&) { return false; }
// It also keeps a flag for "on the signal stack", and would deliver the next signal on the thread's own stack.
// `longjmp` clears the flag this way, but sets every thread's signal mask too.
inline void leave_signal_stack() { __sigreturn(nullptr, UC_RESET_ALT_STACK, 0); }
#else
inline bool is_known_fault(const SignalInfo& info) { return info.code > 0 && info.number != SIGTRAP; }
inline void leave_signal_stack() {}
#endif

inline bool has_handler(const SignalAction& action) { return reinterpret_cast<u64>(action.handler) > 1; }

// A signal that is not ours goes to whoever handled it before, as if we had never been there.
inline void pass_on(int signal, SignalInfo* info, void* machine_state) {
  SignalAction previous = previous_actions[signal];
  if (signal == STOP_SIGNAL) {
    if (has_handler(previous)) previous.handler(signal, info, machine_state);
    return;
  }
  if (passed_on[signal]) previous = {};  // That handler has passed it back to us.
  passed_on[signal] = true;
  sigaction(signal, &previous, nullptr);
  if (is_known_fault(*info)) return;  // It repeats by itself.
  if (has_handler(previous)) previous.handler(signal, info, machine_state);
  else raise(signal);
}

inline void on_signal(int signal, SignalInfo* info, void* machine_state) {
  Thread self = pthread_self();
  for (Trap* trap : traps) {
    if (!trap || trap->thread != self) continue;
    const bool* stop_requested = trap->stop_requested;
    if (signal == STOP_SIGNAL && !(stop_requested && __atomic_load_n(stop_requested, relaxed))) return;
    if (!stop_requested) break;
    trap->stop_requested = nullptr;
    trap->signal = signal;
    trap->address = info->address;
    _longjmp(&trap->landing, 1);
  }
  pass_on(signal, info, machine_state);
}

// Another library, such as faulthandler, may have taken a signal since the last launch.
inline void claim_signals() {
  for (int signal : TRAPPED_SIGNALS) {
    SignalAction current{}, ours{};
    sigaction(signal, nullptr, &current);
    if (current.handler == on_signal) continue;
    ours.handler = on_signal;
    ours.flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART;
    previous_actions[signal] = current;
    passed_on[signal] = false;
    sigaction(signal, &ours, nullptr);
  }
}

// The handler needs a stack of its own to report that the thread's has overflowed.
inline void prepare_thread_for_traps(Trap& trap, u32 worker) {
  SignalStack stack{};
  stack.size = 128 << 10;
  stack.base = malloc(stack.size);
  sigaltstack(&stack, nullptr);
  trap.thread = pthread_self();
  __atomic_store_n(&traps[worker], &trap, release);
}
