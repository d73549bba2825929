// A worker runs threadgroups one after another, and holds everything that changes meanwhile.
//
// It lies at the start of an aligned arena, followed by the stacks of its scheduler and its threads. So any code
// finds its worker by masking the stack pointer. A thread-local variable would cost a call in a loaded library.
#pragma once
#include "fibers.h"

struct Exchange { u32 in[6][LANES], out[2][LANES]; };  // as __am_exchange
using Step = void (*)(Exchange*, u32 active);

// Only an observer adds a `pause`. It keeps lanes together as a loop's latch does, where the kernel has no sync point.
enum class Point : u8 { ready, convergence, barrier, latch, pause, products };
constexpr u32 RETURNED = ~0u, NO_FLAGS = 255;

// When a SIMD group or a threadgroup last passed a barrier of each sort.
struct Barriers { u32 any, unflagged, fenced[SHARED_SPACES]; };

// The releases that a thread has acquired, has read without acquiring, and has fenced, as nodes of ordering.h.
struct Knowledge { u32 known, seen, released; };

struct alignas(64) Matrix { float values[64]; u32 taints[64]; };  // row by row
constexpr u32 MAX_OPERANDS = 48, MAX_PRODUCTS = 32;  // of a batch
struct ProductBatch;

struct alignas(64) SimdGroup {
  Exchange exchange;  // The kernel's own code uses this member and the next two: see events.ll.
  u32 active;
  bool has_taints;  // in `taints_in` or `taints_out`
  bool has_polled, is_finished, has_lanes_ahead;
  u32 waiting;       // the lanes at a barrier
  u32 ranks[LANES];  // where each lane has stopped
  Barriers barriers;
  u32 taints_in[6][LANES], taints_out[2][LANES];
  struct { u32 word, taint; } saved[32][LANES];  // the operands of skipped shuffles: see inactive_lanes.py
  Matrix operands[MAX_OPERANDS];
};

// Two cache lines on x86-64.
struct alignas(64) KernelThread {
  Fiber fiber;
  SimdGroup* simd;
  union { Step step; const ProductBatch* batch; };
  u64 joins_passed;  // see find_joins in sync_table.py
  Knowledge knowledge;
  u32 texture_fence_time, last_write_turn;
  u16 index, position[3], site, last_join;
  Point point;
  u8 barrier_flags;
  bool has_returned_from_loop;

  u32& rank() const { return simd->ranks[index % LANES]; }
};

struct Group {
  u32 position[3], size[3], thread_count;
  u32 start_time;
  Barriers barriers;
  bool has_tainted_locals, has_tainted_threadgroup, has_counted_loops, has_atomic_writes;
  u64 random_state, early_loads;  // see worst_case.h
};

// What starts from zero in each run.
struct RunState : Own {
  Session session;
  u32 number;  // 0 in a serial run, and from 1 in a parallel one
  u32 slot;    // of its own memory, which a run in another mode does not use
  Touch* touches;
  Group group;
  u64 group_number;  // the running threadgroup's index in the order of execution
  KernelThread* current;
  u32 now;   // ticks at each barrier and each release
  u64 turn;  // counts the times that some lanes go on together
  u64 steps_at_switch;
  Fiber executor_fiber, scheduler_fiber;
  KernelThread* lanes;  // of the running SIMD group
  u32 lanes_to_run;
  bool is_stopped, has_stored_overflows;
  u32 node_count, link_count, sweep_number, sweep_root, swept_to;  // see ordering.h
  u64 lost_atomics_of;  // one more than the number of the last group that did not fit in `overwritten`
};

// Which accesses to an object take the fast paths of quick_access.h.
enum class CellKind : u8 { none, device_word, threadgroup_word, threadgroup_half };

// What the fast paths need of an object, in one cache line.
struct alignas(64) Shortcut {
  u64 pointer;                 // to its start
  u64 read_only_bytes, bytes;  // The first is 0 unless reading it needs only a check of the bounds.
  u8 *memory, *initialised;
  Cell* cells;
  CellKind kind;
};

// What the kernel's own code reads and counts without a call: see events.ll.
struct KernelView {
  u64 steps, unwatched_steps;  // of this group, and up to which no hang is looked for
  u64 flags_distance;          // from a byte of threadgroup memory to its flag, for reads that cannot race
  Mode mode;
  Shortcut shortcuts[MAX_OBJECTS];
};

struct Worker : RunState, KernelView {
  KernelThread threads[MAX_THREADS + 3];  // The spare ones are only prefetched.
  SimdGroup simd_groups[MAX_THREADS / LANES];
  Matrix products[MAX_PRODUCTS];  // Lanes read these before any other batch runs.
  bool has_tainted_products;

  static constexpr u64 STACKS_OFFSET = 8 << 20;  // also in arenas.py
  u8* stacks() { return reinterpret_cast<u8*>(this) + STACKS_OFFSET; }
  bool is_on_a_thread_stack(u64 address, u64 size = 1) {
    u64 offset = address - u64(stacks()), end = group.thread_count * session.stack_bytes;
    return offset < end && size <= end - offset;
  }
};
static_assert(sizeof(Worker) < Worker::STACKS_OFFSET / 2, "the scheduler's stack takes the other half");

extern "C" __attribute__((visibility("hidden"))) const u64 am_arena_mask;  // The kernel defines it.

__attribute__((always_inline)) inline Worker& worker() {
  u64 stack;
#ifdef __x86_64__
  asm("mov %%rsp, %0" : "=r"(stack));
#else
  asm("mov %0, sp" : "=r"(stack));
#endif
  return *reinterpret_cast<Worker*>(stack & am_arena_mask);
}

// Runs the next lane that is due, or else the scheduler.
inline void run_next(Fiber* saved) {
  Worker& w = worker();
  if (!w.lanes_to_run) return switch_fiber(saved, &w.scheduler_fiber);
  w.current = w.lanes + __builtin_ctz(w.lanes_to_run);
  w.lanes_to_run &= w.lanes_to_run - 1, w.steps_at_switch = w.steps;
  __builtin_prefetch(w.current[2].fiber.stack), __builtin_prefetch(&w.current[2].simd), __builtin_prefetch(w.current + 3);
  switch_fiber(saved, &w.current->fiber);
}

inline void stop_at(Point point, u32 rank, u32 site) {
  KernelThread* self = worker().current;
  self->point = point, self->site = site, self->rank() = rank;
  run_next(&self->fiber);
}

// Ends the launch, from a thread.
inline void stop_launch() {
  worker().is_stopped = true, worker().lanes_to_run = 0;
  stop_at(Point::ready, RETURNED, 0);
}

inline void leave_arena() {
  Fiber abandoned;
  switch_fiber(&abandoned, &worker().executor_fiber);
}

// In an earlier mode it does not return: the workers stop, their writes are undone, and the launch starts again.
inline void require(Mode mode) {
  if (worker().mode >= mode) return;
  __atomic_fetch_or(&worker().session.schedule->needed_mode, mode, relaxed);
  leave_arena();
}

// Once another worker has required a later mode.
inline void leave_if_run_is_void() {
  if (__atomic_load_n(&worker().session.schedule->needed_mode, relaxed)) leave_arena();
}

// Comes before anything whose outcome could depend on the order of groups.
inline void require_serial_run() { require(SERIAL); }

// An observer that defines OBSERVER_HOOKS is called before the first threadgroup, and at each new report.
#ifdef OBSERVER_HOOKS
static void on_launch();
static void on_report(const Report&);
#else
inline void on_launch() {}
inline void on_report(const Report&) {}
#endif

inline void report(const Report& found) {
  Worker& w = worker();
  require(IN_LOCKSTEP);
  u64 hash = ((found.kind * 65599 + found.site) * 65599 + found.other_site) * 65599 + found.object;
  for (u64 probe = 0; probe < 64; probe++) {
    Report& kept = w.reports[((hash * 0x9e3779b97f4a7c15 >> 40) + probe) % MAX_REPORTS];
    if (!kept.count) {
      // Which reports a crowded table drops depends on their order.
      if (w.results->report_count * w.session.worker_count >= MAX_REPORTS / 2) require_serial_run();
      kept = found, kept.group = w.group_number, w.results->report_count++;
    }
    if (kept.kind == found.kind && kept.site == found.site && kept.other_site == found.other_site && kept.object == found.object) {
      if (!kept.count++) on_report(kept);
      return;
    }
  }
  w.results->dropped_reports++;
}
