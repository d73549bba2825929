// Finds conflicting accesses that nothing orders.
//
// Each word keeps its last plain write and two other accesses. Threads, SIMD groups and threadgroups
// nest, so a write that is unordered with any read is unordered with one of the two farthest apart.
#pragma once
#include "claims.h"
#include "ordering.h"

// A record can stand for several bytes of its word: by one thread, or by neighbouring threads that
// each take one byte or two. Only a word that fits no such pattern is split into four cells.
enum Stride : u32 { ONE_THREAD, BYTE_EACH, HALF_EACH, SPLIT };

struct Record {
  u32 time;  // 0 for none
  u32 thread : 10, site : 16, missing_bytes : 4, stride : 2;
};

struct Cell { Record write, others[2]; };
static_assert(sizeof(Cell) == CELL_BYTES);

struct Access {
  u32 site, flags, object;
  Space space;
  u64 offset, size;
  const u8 *memory, *value;  // the bytes before and after a plain write
  u32 kinds_reported;
};

inline bool changes_memory(const Access& access) {
  for (u64 at = 0; access.value && at < access.size; at++)
    if (access.memory[at] != access.value[at]) return true;
  return !access.value;
}

__attribute__((noinline)) inline void conflict(Kind kind, const Record& earlier, const Cell& cell, Access& access) {
  Worker& w = worker();
  bool is_write_again = &earlier == &cell.write && access.value;
  if ((is_write_again || (access.value && cell.write.site == access.site)) && !changes_memory(access)) kind = SAME_VALUE;
  // Lockstep does not order the lanes of one instruction.
  else if (kind == LOCKSTEP && is_write_again && earlier.site == access.site && w.threads[earlier.thread].last_write_turn == u32(w.turn)) kind = RACE;
  if (access.kinds_reported >> kind & 1) return;
  access.kinds_reported |= 1 << kind;
  report({.kind = kind, .site = access.site, .other_site = earlier.site, .object = access.object, .thread = w.current->index,
          .other_thread = earlier.thread, .other_group = group_at(earlier.time), .first = i64(access.offset)});
}

inline u32 distance(const Record& a, const Record& b) {
  Worker& w = worker();
  if (a.time < w.group.start_time) return b.time < w.group.start_time ? 4 : 3;
  return a.thread / LANES != b.thread / LANES ? 2 : 1;
}

// A thread sees its own write to a texture only after a fence, or a barrier that covers textures.
__attribute__((noinline)) inline void check_read_back(const Record& write, const Access& access) {
  Worker& w = worker();
  u32 fenced = max(max(w.group.start_time, w.current->texture_fence_time), max(w.group.barriers.fenced[TEXTURE], w.current->simd->barriers.fenced[TEXTURE]));
  if (write.thread != w.current->index || write.time < fenced) return;
  report({.kind = READ_BACK, .site = access.site, .other_site = write.site, .object = access.object, .thread = write.thread,
          .other_thread = write.thread, .other_group = w.group_number, .first = i64(access.offset)});
}

__attribute__((always_inline)) inline void check_cell(Cell& cell, Access& access) {
  Worker& w = worker();
  if (access.space == TEXTURE && access.flags == READS) check_read_back(cell.write, access);
  const Record own{w.now, w.current->index, access.site};
  if (Kind kind = relation(cell.write.time, cell.write.thread, access.space, false)) conflict(kind, cell.write, cell, access);
  bool is_plain_write = (access.flags & (WRITES | ATOMIC)) == WRITES;
  Kind kinds[2];
  for (u32 slot = 0; slot < 2; slot++) {
    Record& other = cell.others[slot];
    u32 flags = w.session.sites[other.site].flags;
    kinds[slot] = relation(other.time, other.thread, access.space, !(flags & WRITES));
    if (kinds[slot] && (flags | access.flags) & WRITES && !(flags & access.flags & ATOMIC)) conflict(kinds[slot], other, cell, access);
    if (!kinds[slot] && is_plain_write) other = {};
  }
  if (is_plain_write) cell.write = own;
  else if (!kinds[0] || kinds[0] == UNFENCED) cell.others[0] = own;
  else if (!kinds[1] || kinds[1] == UNFENCED || distance(cell.others[0], own) > distance(cell.others[0], cell.others[1])) cell.others[1] = own;
}

inline Record* records_of(Cell& cell) { return &cell.write; }

inline u32 thread_step(u32 stride, u32 byte) { return stride == ONE_THREAD ? 0 : stride == BYTE_EACH ? byte : byte / 2; }

inline void expand(Cell& word, Cell* bytes) {
  for (u32 slot = 0; slot < 3; slot++)
    for (u32 byte = 0; byte < 4; byte++) {
      const Record& all = records_of(word)[slot];
      records_of(bytes[byte])[slot] = all.missing_bytes >> byte & 1 ? Record{} : Record{all.time, all.thread + thread_step(all.stride, byte), all.site};
    }
}

inline bool compress(Cell* bytes, u32 slot, Space space, Record& all) {
  for (u32 stride : (const u32[]){ONE_THREAD, HALF_EACH, BYTE_EACH}) {
    bool fits = true;
    u32 missing = 0;
    all = {};
    for (u32 byte = 0; byte < 4 && fits; byte++) {
      const Record& one = records_of(bytes[byte])[slot];
      u32 thread = (one.thread - thread_step(stride, byte)) % MAX_THREADS;
      if (!one.time || (space == THREADGROUP && one.time < worker().group.start_time)) missing |= 1 << byte;
      else if (!all.time) all = {one.time, thread, one.site, 0, stride};
      else fits = one.time == all.time && one.site == all.site && thread == all.thread;
    }
    if (all.time) all.missing_bytes = missing;
    if (fits) return true;
  }
  return false;
}

__attribute__((noinline)) inline void check_bytes(Cell& word, Cell* split, u32 first, u32 end, Access& access) {
  Cell expanded[4], packed, *bytes = word.write.stride == SPLIT ? split : expanded;
  if (bytes == expanded) expand(word, bytes);
  for (u32 byte = first; byte < end; byte++) check_cell(bytes[byte], access);
  bool fits = true;
  for (u32 slot = 0; slot < 3 && fits; slot++) fits = compress(bytes, slot, access.space, records_of(packed)[slot]);
  if (fits) word = packed;
  else if (bytes == expanded) __builtin_memcpy(split, expanded, sizeof expanded), word.write.stride = SPLIT;
}

inline bool is_uniform(const Record& record) { return !(record.missing_bytes | record.stride); }

// The fast path of check_cell, for a whole cell in a launch with no atomics. Returns false where
// there may be a conflict. It takes each record as one integer, since bit-fields would go through the stack.
template <bool Writes, Space space> __attribute__((always_inline)) inline bool passes_quickly(Worker& w, Cell& cell, u32 site) {
  using Bits = u64 __attribute__((may_alias));
  Bits* records = reinterpret_cast<Bits*>(&cell);
  const u64 write = records[0], first = records[1], second = records[2];
  if ((write | first | second) >> 58) return false;  // `missing_bytes` or `stride`
  const u32 start = w.group.start_time, index = w.current->index;
  const u64 own = w.now | u64(index | site << 10) << 32;
  auto thread_of = [](u64 record) __attribute__((always_inline)) { return u32(record >> 32) % MAX_THREADS; };
  auto is_ordered = [&](u64 record) __attribute__((always_inline)) {
    if (space != THREADGROUP && u32(record) < start) return !u32(record);
    return u32(record) < w.group.barriers.fenced[space] || thread_of(record) == index;
  };
  // Whether `relation` would give NONE or UNFENCED for an earlier read.
  auto is_past = [&](u64 read) __attribute__((always_inline)) {
    if (u32(read) == w.now) return thread_of(read) == index;
    if (u32(read) < start) return space == THREADGROUP || !u32(read);
    if (u32(read) < w.group.barriers.any || thread_of(read) == index) return true;
    return thread_of(read) / LANES == index / LANES && u32(read) < w.current->simd->barriers.any;
  };
  // Whether this read is at a greater `distance` from the first than the second is.
  auto is_farther = [&]() __attribute__((always_inline)) {
    if (space != THREADGROUP && u32(first) < start) return false;
    return thread_of(first) / LANES != index / LANES && thread_of(first) / LANES == thread_of(second) / LANES;
  };
  if (!is_ordered(write)) return false;
  if (Writes) {
    if (!is_ordered(first) || !is_ordered(second)) return false;
    records[0] = own, records[1] = records[2] = 0, w.current->last_write_turn = w.turn;
  } else if (is_past(first)) {
    records[1] = own;
  } else if (is_past(second) || is_farther()) {
    records[2] = own;
  }
  return true;
}

// The commonest write to threadgroup memory: a barrier has come since every earlier access to its cell.
__attribute__((always_inline)) inline bool writes_afresh(Worker& w, Cell& cell, u32 site) {
  u32 fenced = w.group.barriers.fenced[THREADGROUP];
  if (cell.write.time >= fenced || cell.others[0].time >= fenced || cell.others[1].time >= fenced || cell.write.stride == SPLIT) return false;
  cell = {{w.now, w.current->index, site}}, w.current->last_write_turn = w.turn;
  return true;
}

inline void check_races(const Object& object, Access& access) {
  Worker& w = worker();
  u64 shift = object.space == THREADGROUP ? worker().session.threadgroup_shift : 0;
  u64 at = (object.start % 4 + access.offset) << shift, end = at + (access.size << shift);
  for (u64 word = at / 4; at < end; at = ++word * 4) {
    if (u64 address = object.start / 4 * 4 + 4 * word; object.blocks && !is_cleared(object, address)) clear_block(object, address);
    if (object.claims && !claim_word(object, object.start / 4 + word, access.flags & WRITES)) continue;
    Cell& cell = object.cells[word];
    bool is_whole = at % 4 == 0 && end - at >= 4;
    if (is_whole && is_uniform(cell.write) & is_uniform(cell.others[0]) & is_uniform(cell.others[1])) check_cell(cell, access);
    else check_bytes(cell, object.byte_cells + 4 * word, at % 4, min<u64>(end - 4 * word, 4), access);
  }
  if (access.flags & WRITES) w.current->last_write_turn = w.turn;
}
