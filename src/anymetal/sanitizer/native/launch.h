// Spreads a launch's threadgroups over the workers, and runs it again in a later mode where it must.
#pragma once
#include "memory.h"
#include "scheduler.h"

template <class T> T* moved(T* pointer, u64 bytes) { return reinterpret_cast<T*>(u64(pointer) + bytes); }

inline CellKind cell_kind_of(const Object& object, const Session& session) {
  if (!object.cells || object.first_touches || object.space == TEXTURE || session.has_atomics) return CellKind::none;
  if (object.space == DEVICE) return CellKind::device_word;
  return session.threadgroup_shift ? CellKind::threadgroup_half : CellKind::threadgroup_word;
}

// The worker's copy of the objects points to its own threadgroup memory and its own footprint.
inline void copy_objects(Worker& w) {
  u64 shift = w.slot * w.session.own_bytes;
  for (u64 number = 0; number < w.session.object_count; number++) {
    Object& object = w.objects[number] = w.session.objects[number];
    if (object.space == THREADGROUP) {
      object.start += shift, object.initialised += shift;
      object.cells = moved(object.cells, shift), object.byte_cells = moved(object.byte_cells, shift);
    }
    if (object.first_touches) object.first_touches += w.slot * (object.size / 64 + 1);
    if (!w.number) object.claims = nullptr;
    bool is_watched = object.space == PRIVATE || object.cells || object.initialised || object.first_touches;
    w.shortcuts[number] = {pointer_to(number, object.start), is_watched ? 0 : object.size, object.size,
                           reinterpret_cast<u8*>(object.start), object.initialised, object.cells, cell_kind_of(object, w.session)};
  }
}

// Each worker takes its groups in ascending order, so its first report of a kind is from its earliest group.
inline void run_groups() {
  Worker& w = worker();
  const Session& session = w.session;
  on_launch();
  for (u64 count = session.group_count; !w.is_stopped;) {
    u64 *next = &session.schedule->next_group, left = count - min(count, __atomic_load_n(next, relaxed));
    u64 share = left / (4 * session.worker_count) + 1, first = __atomic_fetch_add(next, share, relaxed);
    if (first >= count) break;
    for (w.group_number = first; w.group_number < min(count, first + share) && !w.is_stopped; w.group_number++) {
      u64 place = (w.group_number * session.order_step + session.order_start) % count;
      const u64* chosen = session.schedule->chosen_groups;
      start_group(chosen ? chosen[place] : place);
      run_threadgroup();
      if (w.steps > session.max_steps) require(IN_LOCKSTEP);  // There, a loop may turn after those steps.
    }
  }
  if (w.is_stopped) require_serial_run(), session.schedule->is_stopped = true;
  leave_arena();
}

inline void run_worker(const Session& session, u64 arena, Mode mode) {
  Worker& w = *reinterpret_cast<Worker*>(session.arenas + arena * -am_arena_mask);
  static_cast<RunState&>(w) = {};
  w.session = session, w.mode = mode, w.number = mode == SERIAL ? 0 : arena + 1;
  w.slot = w.number + (mode == APART ? session.worker_count : 0);
  w.touches = session.touches + w.slot * session.touch_capacity;
  u64 addresses[sizeof(Own) / 8];
  memcpy(addresses, session.own, sizeof(Own));
  for (u64& address : addresses) address += w.slot * session.own_bytes;
  memcpy(static_cast<Own*>(&w), addresses, sizeof(Own));
  copy_objects(w);
  w.unwatched_steps = session.max_steps / 2;
  start_fiber(w.scheduler_fiber, w.stacks(), run_groups);
  set_flushing(session.is_worst_case);
  switch_fiber(&w.executor_fiber, &w.scheduler_fiber);
  set_flushing(false);
}

// Is called for each worker in each of two passes, so that none waits for another. The last to finish a pass makes the
// serial run, or leaves a run in lockstep to the second pass.
inline void run_launch(const Session& session, u64 arena, bool is_second_pass) {
  Schedule& schedule = *session.schedule;
  if (is_second_pass != schedule.is_second_pass) return;
  if (schedule.mode != SERIAL) {
    run_worker(session, arena, schedule.mode);
    if (__atomic_add_fetch(&schedule.finished_workers, 1, __ATOMIC_ACQ_REL) < session.worker_count) return;
    if (!schedule.needed_mode) return;
    for (u64 number = 0; number < session.object_count; number++) undo_claims(session.objects[number]);
    for (u64 number = 0; number < session.object_count; number++) forget_accesses(session.objects[number]);
    Mode mode = session.worker_count > 1 ? Mode(schedule.needed_mode) : SERIAL;
    schedule = {.chosen_groups = schedule.chosen_groups, .mode = mode, .is_second_pass = mode == IN_LOCKSTEP};
    if (mode == IN_LOCKSTEP) return;
  }
  run_worker(session, arena, SERIAL);
  schedule.finished_workers = session.worker_count;
}
