// Runs one threadgroup.
//
// The compiler cuts a kernel at its sync points into regions. A region is a function that takes a
// batch of threads from one point to the next; a batch is one SIMD group, or the whole threadgroup
// if the kernel has only barriers. The layouts here are mirrored in regions.py.
#pragma once
#include "system.h"

struct Context {
  const char* arguments;
  char* threadgroup;
  char* frame;  // the batch's state between regions; starts with each thread's next region
  u32 group[3], size[3], dispatch_size[3], groups[3], threads[3];
  u32 first, count, start[3];  // the batch: its first thread's index and position, and its length
  u32 active;                  // the lanes that take part in this region
};

// A region returns the next place: twice a region's number, or one of these. Lower places run first.
constexpr u32 WAITING = 1;  // added while the barrier before that region is closed
constexpr u32 FINISHED = 2 << 24;
constexpr u32 SCATTERED = 3 << 24;  // threads differ: see the frame

struct Region {
  u32 (*run)(Context*);
  u64 yields;  // it continues a loop that may be waiting for another thread
};

struct Program {
  u64 batch_width, frame_bytes;
  Region regions[];
};

constexpr u32 MAX_BATCHES = 512;

struct Batch {
  u32 next, count, start[3], barrier;
};

enum class Progress { finished, waiting, yielded };

__attribute__((always_inline)) inline Progress run_batch(const Program& program, Context& context, Batch& batch) {
  const u32* places = reinterpret_cast<u32*>(context.frame);
  for (bool has_run = false;; has_run = true) {
    u32 place = batch.next, active = batch.count >= 32 ? ~0u : (1u << batch.count) - 1;
    if (place == SCATTERED) {
      for (u32 thread = 0; thread < batch.count; thread++) place = min(place, places[thread]);
      u32 here = 0;
      for (u32 lane = 0; lane < 32; lane++) here |= u32(places[lane] == place) << lane;
      active &= here;
    }
    if (place == FINISHED) return Progress::finished;
    if (place & WAITING) return batch.barrier = place, Progress::waiting;
    if (has_run && program.regions[place / 2].yields) return Progress::yielded;
    context.active = active;
    batch.next = program.regions[place / 2].run(&context);
  }
}

inline void release_barrier(Batch& batch, u32* places) {
  if (batch.next != SCATTERED) batch.next &= ~WAITING;
  else for (u32 thread = 0; thread < batch.count; thread++) places[thread] -= places[thread] == batch.barrier;
}

// With the batch in registers, the next group's loads can start while this one's stores are still on their way.
inline void run_only_batch(const Program& program, Context& context, char* frame, u32 count) {
  Batch batch{0, count};
  context.frame = frame, context.count = count;
  context.first = context.start[0] = context.start[1] = context.start[2] = 0;
  for (Progress progress; (progress = run_batch(program, context, batch)) != Progress::finished;)
    if (progress == Progress::waiting) release_barrier(batch, reinterpret_cast<u32*>(frame));
}

inline void run_group(const Program& program, Context& context, char* frames) {
  const u32 width = program.batch_width, total = context.size[0] * context.size[1] * context.size[2];
  if (total <= width) return run_only_batch(program, context, frames, total);
  Batch batches[MAX_BATCHES];
  u32 count = 0;
  for (u32 first = 0, x = 0, y = 0, z = 0; first < total; first += width) {
    if (x >= context.size[0]) y += x / context.size[0], x %= context.size[0];
    if (y >= context.size[1]) z += y / context.size[1], y %= context.size[1];
    batches[count++] = {0, min(width, total - first), {x, y, z}};
    x += width;
  }
  for (;;) {
    bool any_waiting = false, any_yielded = false;
    for (u32 index = 0; index < count; index++) {
      Batch& batch = batches[index];
      if (batch.next == FINISHED) continue;
      context.frame = frames + index * program.frame_bytes;
      context.first = index * width;
      context.count = batch.count;
      for (int axis = 0; axis < 3; axis++) context.start[axis] = batch.start[axis];
      Progress progress = run_batch(program, context, batch);
      if (progress == Progress::finished) batch.next = FINISHED;
      any_waiting |= progress == Progress::waiting;
      any_yielded |= progress == Progress::yielded;
    }
    if (any_yielded) continue;
    if (!any_waiting) return;
    for (u32 index = 0; index < count; index++)
      release_barrier(batches[index], reinterpret_cast<u32*>(frames + index * program.frame_bytes));
  }
}
