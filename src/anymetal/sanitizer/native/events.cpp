// What an instrumented kernel calls. events.ll declares the same functions.
#include "../../backends/cpu/native/group.h"
#include "hangs.h"
#include "launch.h"
#include "quick_access.h"

extern "C" {

u32 am_id(u32 which, u32 axis) {  // `which` is an Id of builtins.py
  Worker& w = worker();
  switch (which) {
    case 0: return w.group.position[axis] * w.session.group_size[axis] + w.current->position[axis];
    case 1: return w.current->position[axis];
    case 2: return w.group.position[axis];
    case 3: return w.group.size[axis];
    case 4: return w.session.group_size[axis];
    case 5: return (w.session.threads[axis] + w.session.group_size[axis] - 1) / w.session.group_size[axis];
    case 6: return w.session.threads[axis];
    case 7: return w.current->index;
    case 8: return w.current->index / LANES;
    default: return w.current->index % LANES;
  }
}

// ---- Pointers and memory.

KernelView* am_view() { return &worker(); }
u8* am_locals() { return own_locals(); }

u32* am_local_taints() {
  Worker& w = worker();
  w.group.has_tainted_locals = true;  // The kernel may write them itself from here on.
  return w.local_taints + (own_locals() - w.locals);
}

u64 am_identify(u64 pointer) { return identified(worker(), pointer); }
u64 am_address(u64 pointer) { return address_in(pointer); }
u32 am_texture_format(u32 number) { return worker().objects[number].size ? reinterpret_cast<u32*>(worker().objects[number].start)[2] : 0; }

// A pointer that outlives the launch must be a plain address.
u64 am_storable(u64 value, u64 pointer) {
  Worker& w = worker();
  u64 number = pointer >> OBJECT_SHIFT;
  return number < w.session.object_count && w.objects[number].space == DEVICE ? address_in(value) : value;
}

u8* am_atomic(u64 pointer, u32 site, u32 taint) {
  Worker& w = worker();
  const Site& atomic = w.session.sites[site];
  w.current->simd->has_polled |= atomic.flags & READS;
  Location location = locate(pointer, atomic.size, site);
  if (!location.memory || u64(location.memory) % atomic.size) return clear(w.spare, 8), w.spare;
  if (!location.is_shared()) return require_serial_run(), location.memory;
  if (i64 at = first_unwritten(*location.object, location.offset, atomic.size); at >= 0 && atomic.flags & READS)
    report_taint(taint_of_unwritten(location, at, site), site, STORED);
  if (taint) report_taint(taint, site, STORED);
  observe(location, atomic.size, site, nullptr);
  if (atomic.flags & WRITES) mark_initialised(*location.object, location.offset, atomic.size);
  if (w.session.is_worst_case && location.object->space != THREADGROUP)
    if (u8* earlier = interleave_atomic(location.memory, atomic)) return earlier;
  order_atomic(u64(location.memory), atomic.flags);
  return location.memory;
}

void am_copy(u64 to, u64 from, u64 size, u32 write_site, u32 read_site) {
  if (size && !copy_quickly(to, from, size, write_site, read_site)) copy(locate(to, size, write_site), locate(from, size, read_site), size, write_site, read_site);
}

void am_fill(u64 to, u32 byte, u64 size, u32 site) {
  Location location = size ? locate(to, size, site) : Location{};
  if (location.is_local()) return taint_locals(location, size, 0), void(__builtin_memset(location.memory, byte, size));
  u8 value[64];
  __builtin_memset(value, byte, sizeof value);
  for (u64 left = location.memory ? size : 0, piece; left; left -= piece, location.memory += piece, location.offset += piece) {
    write(location, piece = min(left, sizeof value), site, value, 0);
    memcpy(location.memory, value, piece);
  }
}

// Declares `count` runs of a local variable's bytes, `stride` apart, to have no value yet.
void am_unset(u64 pointer, u64 size, u64 stride, u64 count, u32 site) {
  for (; count--; pointer += stride) {
    Location location = locate(pointer, size, site);
    if (!location.is_local()) continue;
    taint_locals(location, size, FROM_LOCAL | site * MAX_THREADS | worker().current->index);
    fill_undefined(location.memory, size);
  }
}

// A tainted branch may have written any part of this local variable, or have kept it from being written.
void am_taint_variable(u32 number, u32 taint) {
  const Object& object = worker().objects[number];
  u32* taints = am_local_taints() + (object.start - LOCALS_ADDRESS);
  for (u64 at = 0; at < object.size; at++) taints[at] = max(taints[at], taint);
}

u64 am_undefined() { return undefined_bits(); }
void am_report_taint(u32 taint, u32 site, u32 sink) { report_taint(taint, site, Sink(sink)); }

// ---- Numbers.

void am_report_overflow(u64 pointer, i64 error, u32 overflow_site, u32 site) {
  Worker& w = worker();
  u64 number = pointer >> OBJECT_SHIFT < w.session.object_count ? pointer >> OBJECT_SHIFT : 0;
  report({.kind = INDEX_OVERFLOW, .site = overflow_site % MAX_SITES, .other_site = site, .object = number, .thread = w.current->index,
          .other_thread = w.current->index, .other_group = w.group_number,
          .first = i64(address_in(pointer) - w.objects[number].start), .second = error});
}

static u8* identity_of(u64 pointer) {  // Tells apart threads' locals, which share a made-up address.
  Worker& w = worker();
  u64 address = address_in(pointer);
  return reinterpret_cast<u8*>(address < LOCALS_ADDRESS ? address : address + w.current->index * w.session.local_bytes);
}

void am_store_overflow(u64 pointer, u64 bits, i64 error, u32 overflow_site) {
  Worker& w = worker();
  if (!overflow_site && !w.has_stored_overflows) return;
  require_serial_run();
  StoredOverflow& stored = stored_overflow_at(identity_of(pointer));
  if (overflow_site) stored = {u64(identity_of(pointer)), bits, {error, overflow_site}}, w.has_stored_overflows = true;
  else if (stored.address == u64(identity_of(pointer))) stored = {};
}

Overflow am_load_overflow(u64 pointer, u64 bits) {
  if (!worker().has_stored_overflows) return {};
  const StoredOverflow& stored = stored_overflow_at(identity_of(pointer));
  return stored.address == u64(identity_of(pointer)) && stored.bits == bits ? stored.overflow : Overflow{};
}

void am_report_number(u32 site, float a, float b, float c) {
  struct { float a, b; } first{a, b};
  report({.kind = NUMERIC, .site = site, .thread = worker().current->index, .first = __builtin_bit_cast(i64, first), .second = __builtin_bit_cast(u32, c)});
}

// For the message, should the result of this site's function have an effect.
void am_keep_operands(u32 site, float a, float b) {
  struct { float a, b; } both{a, b};
  new_taint(0, site, 0, __builtin_bit_cast(i64, both));
}

// ---- Sync points.

void am_converge(u32 rank, Step step, u32 site, u32 barrier_flags) {
  KernelThread* self = worker().current;
  self->step = step, self->barrier_flags = barrier_flags;
  stop_at(Point::convergence, rank + 1, site);
}

void am_await_lanes(u32 rank, u32 site) { stop_at(Point::ready, rank + 1, site); }
void am_multiply(u32 rank, const ProductBatch* batch, u32 site) { worker().current->batch = batch, stop_at(Point::products, rank + 1, site); }
float* am_own_operands() { return worker().current->simd->operands[0].values + first_element(worker().current->index % LANES); }
float* am_own_products() { return worker().products[0].values + first_element(worker().current->index % LANES); }

u32 am_active_lanes() { return worker().current->simd->active; }

void am_barrier(u32 rank, u32 site, u32 flags) {
  KernelThread* self = worker().current;
  self->barrier_flags = flags, self->has_returned_from_loop = false;
  stop_at(Point::barrier, rank + 1, site);
}

void am_latch(u32 rank, u32 site) { stop_at(Point::latch, rank + 1, site); }

void am_finish() {
  if (threads_run_to_the_end()) return;
  if (worker().steps != worker().steps_at_switch) worker().current->simd->has_lanes_ahead = true;  // It may have skipped a wait.
  stop_at(Point::ready, RETURNED, 0);
}

void am_join(u32 number, u32 site) { worker().current->joins_passed |= 1ul << number, worker().current->last_join = site; }
void am_returning() { worker().current->has_returned_from_loop = true; }

void am_fence(u32 flags, u32 order, u32 scope) {
  Worker& w = worker();
  enum { acquire = 2, release = 3, thread_scope = 0, device_scope = 3 };
  if (flags >> TEXTURE & 1) tick(), w.current->texture_fence_time = w.now;
  if (w.group.has_atomic_writes) w.group.early_loads = 0;
  if (scope != thread_scope) fence((flags & LOCAL_SCOPE) * (scope == device_scope ? 9 : 1), order != release, order != acquire);
}

SimdGroup* am_simd_group() { return worker().current->simd; }

void am_put(u32 row, u32 word, u32 taint) {
  Worker& w = worker();
  w.current->simd->exchange.in[row][w.current->index % LANES] = word;
  if (!(w.current->simd->has_taints |= taint != 0)) return;
  w.current->simd->taints_in[row][w.current->index % LANES] = taint;
}

Tainted<u64> am_get(u32 row, u32 lane, u32 site) {
  Worker& w = worker();
  const SimdGroup& simd = *w.current->simd;
  bool is_shuffle = __builtin_bit_cast(Operation, w.session.sites[w.current->site].detail).kind == Operation::shuffle;
  if (is_shuffle && !(simd.active >> lane & 1)) return {u32(undefined_bits()), new_taint(FROM_LANE, site, 0, lane)};
  return {simd.exchange.out[row][lane], simd.taints_out[row][lane]};
}

void am_save_operand(u32 slot, u32 word, u32 taint) { worker().current->simd->saved[slot][worker().current->index % LANES] = {word, taint}; }

Tainted<u64> am_saved_operand(u32 slot, u32 lane, u32 site) {
  auto [word, taint] = worker().current->simd->saved[slot][lane];
  if (taint == NEVER_COMPUTED) return {u32(undefined_bits()), new_taint(FROM_LANE, site, 0, lane)};
  return {word, taint};
}

void am_watch_for_hang(u32 site) { watch_for_hang(site); }
void am_before_trap() { require_serial_run(); }

}

// To the executor, a checked launch is a kernel with one thread for each worker, whose arguments are the session and the pass.
static u32 run_session(Context* context) {
  struct Arguments { const Session* session; u64 pass; } given = *reinterpret_cast<const Arguments*>(context->arguments);
  run_launch(*given.session, context->group[0], given.pass);
  return FINISHED;
}

extern "C" __attribute__((visibility("default"))) const struct { u64 batch_width, frame_bytes; Region region; } am_program{1, 256, {run_session}};
