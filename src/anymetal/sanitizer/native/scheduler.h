// Runs one threadgroup, and its SIMD groups in lockstep, by the rule in ranks.py.
#pragma once
#include "numbers.h"
#include "ordering.h"
#include "products.h"
#include "worst_case.h"

// It ends by calling am_finish. A return would be mispredicted, since other fibers have made calls meanwhile.
extern "C" void am_kernel();
extern "C" __attribute__((visibility("hidden"))) const bool am_has_sync_points;  // besides the waits for lockstep

// If no thread ever waits, all share one fiber.
inline bool threads_run_to_the_end() { return !am_has_sync_points && worker().mode == APART; }

inline void run_threads_in_turn() {
  Worker& w = worker();
  KernelThread& self = *w.current;
  for (u32 index = 0, z = 0; z < w.group.size[2]; z++)
    for (u32 y = 0; y < w.group.size[1]; y++)
      for (u32 x = 0; x < w.group.size[0]; x++) {
        self.index = index++, self.position[0] = x, self.position[1] = y, self.position[2] = z, self.texture_fence_time = 0;
        am_kernel();
      }
  w.steps += w.group.thread_count;
  switch_fiber(&self.fiber, &w.scheduler_fiber);
}

// Lanes that miss a barrier may have gone further than they would in lockstep, which changes what it orders.
inline void require_none_ahead(const SimdGroup& simd, u32 arrived) {
  if (arrived == ~0u) return;
  bool is_any_ahead = simd.has_lanes_ahead;
  for (u32 lane = 0; lane < LANES; lane++) is_any_ahead |= !(arrived >> lane & 1) && simd.ranks[lane] != RETURNED;
  if (is_any_ahead) require(IN_LOCKSTEP);
}

inline void converge_lanes(SimdGroup& simd, KernelThread* lanes, KernelThread& first) {
  Worker& w = worker();
  if (first.step) {
    Operation operation = __builtin_bit_cast(Operation, w.session.sites[first.site].detail);
    first.step(&simd.exchange, simd.active);
    if (simd.has_taints) exchange_taints(simd, operation);
    if (operation.float_bits && w.session.finds_non_finite) check_finite_results(simd, operation, first);
  }
  if (first.barrier_flags == NO_FLAGS) return;
  if (first.barrier_flags) require_none_ahead(simd, simd.active);
  pass_barrier(simd.barriers, first.barrier_flags, lanes, min(LANES, w.group.thread_count - lanes->index));
}

// The lanes that go next, unless they are at a barrier. 0 once all have returned.
__attribute__((always_inline)) inline u32 due_lanes(const SimdGroup& simd, const KernelThread* lanes) {
  u32 lowest = RETURNED, due = 0;
  for (u32 rank : simd.ranks) lowest = min(lowest, rank);
  if (lowest == RETURNED) return 0;
  for (u32 lane = 0; lane < LANES; lane++) due |= u32(simd.ranks[lane] == lowest) << lane;
#ifdef OBSERVER_HOOKS
  // Lanes that an observer has paused go first, so that a barrier sees them where they would be without it.
  if (lanes[__builtin_ctz(due)].point != Point::barrier) return due;
  lowest = RETURNED;
  for (u32 lane = 0; lane < LANES; lane++) {
    if (simd.ranks[lane] == RETURNED || simd.ranks[lane] > lowest || lanes[lane].point != Point::pause) continue;
    due = (simd.ranks[lane] == lowest ? due : 0) | 1u << lane, lowest = simd.ranks[lane];
  }
#endif
  return due;
}

// Returns whether it yielded in a spin-wait, so that a SIMD group which it may be waiting for can run.
inline bool run_simd_group(SimdGroup& simd, KernelThread* lanes) {
  Worker& w = worker();
  while (!w.is_stopped) {
    leave_if_run_is_void();
    u32 active = due_lanes(simd, lanes);
    if (!active) return simd.is_finished = true, false;
    KernelThread& first = lanes[__builtin_ctz(active)];
    if (first.point == Point::barrier) return require_none_ahead(simd, active), simd.waiting = active, false;
    // In the worst case, the others get a turn after every atomic read.
    if (simd.has_polled && (first.point >= Point::latch || w.session.is_worst_case)) return simd.has_polled = false, true;
    simd.active = w.lanes_to_run = active;
    if (first.point == Point::convergence) converge_lanes(simd, lanes, first);
    if (first.point == Point::products) run_batch(simd, *first.batch);
    w.turn++, w.steps += __builtin_popcount(active);
    w.lanes = lanes, run_next(&w.scheduler_fiber);
  }
  return false;
}

inline void check_barrier(const KernelThread& waiter) {
  Worker& w = worker();
  u32 rank = waiter.rank(), join = w.session.sites[waiter.site].detail;
  for (const KernelThread* other = w.threads; other < w.threads + w.group.thread_count; other++) {
    u32 own = other->rank();
    bool went_past = join && other->joins_passed >> (join - 1) & 1 && !other->has_returned_from_loop;
    if (own == rank || (own == RETURNED && !went_past)) continue;
    w.flags_distance = w.never_set - w.threadgroup;  // The phases of phases.py no longer hold.
    bool is_at_another = own != RETURNED && other->point == Point::barrier;
    return report({.kind = is_at_another ? BARRIER_MISMATCH : BARRIER_SKIPPED, .site = waiter.site,
                   .other_site = own == RETURNED ? other->last_join : other->site, .thread = waiter.index,
                   .other_thread = other->index, .other_group = w.group_number});
  }
}

// Returns whether any thread was waiting at a barrier. Only the first waiting lane of each SIMD group is checked.
inline bool open_barrier() {
  Worker& w = worker();
  KernelThread *waiters[MAX_THREADS / LANES], *earliest = nullptr;
  u32 count = 0, arrived = 0;
  auto rank_of = [](const KernelThread* thread) { return thread->rank(); };
  for (u32 first = 0; first < w.group.thread_count; first += LANES) {
    if (!w.threads[first].simd->waiting) continue;
    KernelThread* waiter = waiters[count++] = w.threads + first + __builtin_ctz(w.threads[first].simd->waiting);
    if (!earliest || rank_of(waiter) < rank_of(earliest)) earliest = waiter, arrived = 0;
    if (rank_of(waiter) == rank_of(earliest)) arrived += __builtin_popcount(waiter->simd->waiting);
  }
  if (!earliest) return false;
  if (arrived < w.group.thread_count) check_barrier(*earliest);
  pass_barrier(w.group.barriers, earliest->barrier_flags, w.threads, w.group.thread_count);
  while (count--) waiters[count]->point = Point::ready, waiters[count]->simd->waiting = 0;
  return true;
}

inline void start_group(u64 flat) {
  Worker& w = worker();
  if (w.group.has_tainted_locals) clear(w.local_taints, 4 * w.group.thread_count * w.session.local_bytes);
  if (w.group.has_tainted_threadgroup) clear(w.threadgroup_taints, 4 * w.session.threadgroup_bytes);
  tick();
  w.group = {.thread_count = 1, .start_time = w.now, .random_state = mixed(mixed(w.session.seed) + w.group_number)};
  w.group.barriers.fenced[THREADGROUP] = w.now;  // Earlier groups had memory of their own.
  if (!w.number) w.session.group_times[w.group_number] = w.now;
  for (u32 axis = 0; axis < 3; axis++) {
    u64 size = w.session.group_size[axis], count = (w.session.threads[axis] + size - 1) / size;
    w.group.position[axis] = flat % count, flat /= count;
    w.group.thread_count *= w.group.size[axis] = min(size, w.session.threads[axis] - w.group.position[axis] * size);
  }
  w.flags_distance = w.threadgroup_initialised - w.threadgroup;
  w.steps = 0, w.group.early_loads = 2 * w.group.thread_count;
  // Nothing that an earlier group left may show, since that group depends on the number of workers.
  clear(w.threadgroup_initialised, w.session.threadgroup_bytes);
  fill_undefined(w.threadgroup, w.session.threadgroup_bytes);
}

inline void start_threads(u32 count, void (*run)()) {
  Worker& w = worker();
  u8* const stacks = w.stacks();
  const u64 stack_bytes = w.session.stack_bytes, width = w.group.size[0], height = w.group.size[1];
  for (u32 index = 0, x = 0, y = 0, z = 0; index < count; index++) {
    SimdGroup& simd = w.simd_groups[index / LANES];
    if (index % LANES == 0) {
      for (u32& rank : simd.ranks) rank = RETURNED;
      simd.waiting = simd.has_polled = simd.is_finished = simd.has_lanes_ahead = 0, simd.barriers = {};
      if (w.session.has_exchanges) simd.exchange = {};
      if (simd.has_taints) clear(simd.taints_in, sizeof simd.taints_in), clear(simd.taints_out, sizeof simd.taints_out);
      simd.has_taints = false;
    }
    simd.ranks[index % LANES] = 0;
    KernelThread& thread = w.threads[index];
    clear(&thread.simd, sizeof thread - sizeof thread.fiber);
    start_fiber(thread.fiber, stacks + (index + 1) * stack_bytes, run);
    thread.simd = &simd, thread.index = index, thread.position[0] = x, thread.position[1] = y, thread.position[2] = z;
    if (++x == width) x = 0, y++;
    if (y == height) y = 0, z++;
  }
}

inline void run_threadgroup() {
  Worker& w = worker();
  if (threads_run_to_the_end()) {
    leave_if_run_is_void();
    start_threads(1, run_threads_in_turn), w.current = w.threads;
    return switch_fiber(&w.scheduler_fiber, &w.current->fiber);
  }
  start_threads(w.group.thread_count, am_kernel);
  for (bool has_more = true; has_more && !w.is_stopped;) {
    bool any_gave_way = false;
    u32 count = (w.group.thread_count + LANES - 1) / LANES, start = w.session.is_worst_case ? random_bits() % count : 0;
    for (u32 index = 0; index < count; index++) {
      u32 first = LANES * (w.session.is_worst_case ? (start + count - index) % count : index);
      if (SimdGroup& simd = *w.threads[first].simd; !simd.is_finished && !simd.waiting) any_gave_way |= run_simd_group(simd, w.threads + first);
    }
    has_more = any_gave_way || (!w.is_stopped && open_barrier());
  }
}
