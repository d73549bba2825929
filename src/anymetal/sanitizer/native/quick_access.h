// The kernel's plain loads and stores. Each tries the fast paths, and falls back on the full checks of memory.h.
#pragma once
#include "memory.h"

template <class T> struct Tainted { T value; u64 taint; };

// Checks and records an access to one whole cell. `Flags` holds the flags of its bytes.
template <bool Writes, Space space, class Flags>
__attribute__((always_inline)) inline bool access_cell(Worker& w, u64 number, u64 offset, u32 site) {
  constexpr Flags ALL_SET = Flags(0x01010101);
  const Shortcut& object = w.shortcuts[number];
  bool has_flags = space == THREADGROUP || object.initialised;
  Flags* flags = reinterpret_cast<Flags*>(u64(object.initialised) + offset);
  if (has_flags && !Writes && *flags != ALL_SET) return false;
  u64 address = u64(object.memory) + offset, cell = ((space == THREADGROUP ? 0 : u64(object.memory) % 4) + offset) / sizeof(Flags);
  if (space != THREADGROUP && !is_cleared(w.objects[number], address)) return false;
  bool is_own = space == THREADGROUP || !w.number || claim_word(w.objects[number], address / 4, Writes);
  if (is_own && !passes_quickly<Writes, space>(w, object.cells[cell], site)) return false;
  if (has_flags && Writes) *flags = ALL_SET;
  return true;
}

template <bool Writes, Space space, class Flags>
__attribute__((always_inline)) inline bool access_cells(Worker& w, u64 number, u64 offset, u64 size, u32 site) {
  if ((u64(w.shortcuts[number].memory) + offset | size) % sizeof(Flags)) return false;
  for (u64 end = offset + size; offset < end; offset += sizeof(Flags))
    if (!access_cell<Writes, space, Flags>(w, number, offset, site)) return false;
  return true;
}

// The fastest path, for exactly one cell. Its callers have no loop and no call, and so save few registers.
template <bool Writes, Space space, class Flags>
__attribute__((always_inline)) inline u8* access_one_cell(u64 pointer, u32 site, u64 alignment) {
  Worker& w = worker();
  const Shortcut& object = w.shortcuts[pointer >> OBJECT_SHIFT];
  u64 offset = pointer - object.pointer;
  if (offset >= object.bytes || sizeof(Flags) > object.bytes - offset || pointer & (alignment - 1 | sizeof(Flags) - 1)) return nullptr;
  u8* memory = object.memory + offset;
  __builtin_assume(memory);
  return access_cell<Writes, space, Flags>(w, pointer >> OBJECT_SHIFT, offset, site) ? memory : nullptr;
}

// The fast path for a load or a store of a value with no taint. Returns its memory, or null if it needs the full checks.
template <bool Writes> __attribute__((always_inline)) inline u8* access_quickly(u64 pointer, u32 site, u64 size, u64 alignment) {
  Worker& w = worker();
  u64 number = pointer >> OBJECT_SHIFT, address = pointer % (1ul << OBJECT_SHIFT) - BIAS;
  if (number >= w.session.object_count) return nullptr;
  const Object& object = w.objects[number];
  u64 offset = address - object.start;
  if (offset >= object.size || size > object.size - offset || address & (alignment - 1)) return nullptr;
  u8* memory = reinterpret_cast<u8*>(address);
  if (object.space == THREADGROUP) {
    if (w.session.has_atomics) return nullptr;
    if (w.session.threadgroup_shift) return access_cells<Writes, THREADGROUP, u16>(w, number, offset, size, site) ? memory : nullptr;
    return access_cells<Writes, THREADGROUP, u32>(w, number, offset, size, site) ? memory : nullptr;
  }
  if (object.space == PRIVATE) {
    u64 first = w.current->index * w.session.local_bytes + address - LOCALS_ADDRESS;
#pragma clang loop vectorize(disable) unroll(disable)
    for (u64 at = first; w.group.has_tainted_locals && at < first + size; at++)
      if (w.local_taints[at]) return nullptr;
    return w.locals + first;
  }
  if (object.first_touches) {
    if (Writes) return nullptr;  // The footprint needs the value.
    add_to_footprint(number, offset, size, site, false);
  }
  if (!object.cells) return Writes || object.initialised ? nullptr : memory;
  if (object.space != DEVICE || w.session.has_atomics) return nullptr;
  return access_cells<Writes, DEVICE, u32>(w, number, offset, size, site) ? memory : nullptr;
}

__attribute__((noinline)) static Tainted<const u8*> load(u64 pointer, u32 site) {
  Worker& w = worker();
  u32 size = w.session.sites[site].size;
  if (w.session.sites[site].flags & POLLS) w.current->simd->has_polled = true;
  Location location = locate(pointer, size, site);
  if (!location.memory) return fill_undefined(w.spare, size), Tainted<const u8*>{w.spare};
  return {location.memory, read(location, size, site)};
}

extern "C" Tainted<const u8*> am_poll(u64 pointer, u32 site) { return load(pointer, site); }

__attribute__((noinline)) static Tainted<const u8*> load_watched(u64 pointer, u32 site, u64 size, u64 alignment) {
  if (const u8* memory = access_quickly<false>(pointer, site, size, alignment)) return {memory};
  return load(pointer, site);
}

template <Space space, class Flags>
__attribute__((noinline)) static Tainted<const u8*> load_cell(u64 pointer, u32 site, u64 size, u64 alignment) {
  if (const u8* memory = access_one_cell<false, space, Flags>(pointer, site, alignment)) return {memory};
  return load(pointer, site);
}

// Most loads are of read-only inputs. This path for them is short enough that it saves no registers.
extern "C" Tainted<const u8*> am_load(u64 pointer, u32 site, u64 size, u64 alignment) {
  Worker& w = worker();
  if (u64 number = pointer >> OBJECT_SHIFT; number < w.session.object_count) {
    const Shortcut& object = w.shortcuts[number];
    u64 offset = pointer - object.pointer, bytes = object.read_only_bytes;
    if (offset < bytes && size <= bytes - offset && !(pointer & (alignment - 1))) return {object.memory + offset};
    CellKind kind = object.kind;
    if (size == 4 && kind == CellKind::threadgroup_word) return load_cell<THREADGROUP, u32>(pointer, site, size, alignment);
    if (size == 4 && kind == CellKind::device_word) return load_cell<DEVICE, u32>(pointer, site, size, alignment);
    if (size == 2 && kind == CellKind::threadgroup_half) return load_cell<THREADGROUP, u16>(pointer, site, size, alignment);
  }
  [[clang::musttail]] return load_watched(pointer, site, size, alignment);
}

// For a load that a store to the same bytes follows: see updates.py. That store's finding would end this mode.
extern "C" Tainted<const u8*> am_load_to_update(u64 pointer, u32 site, u64 size, u64 alignment) {
  Worker& w = worker();
  if (u64 number = pointer >> OBJECT_SHIFT; number < w.session.object_count && w.mode == APART) {
    const Shortcut& object = w.shortcuts[number];
    u64 offset = pointer - object.pointer;
    bool is_valid = object.kind != CellKind::none && offset < object.bytes && size <= object.bytes - offset && !(pointer & (alignment - 1));
#pragma clang loop vectorize(disable) unroll(disable)
    for (u64 at = offset; is_valid && object.initialised && at < offset + size; at++) is_valid = object.initialised[at] == SET;
    if (is_valid) return {object.memory + offset};
  }
  [[clang::musttail]] return am_load(pointer, site, size, alignment);
}

__attribute__((noinline)) static u8* store(u64 pointer, u32 site, const u8* value, u32 taint) {
  Worker& w = worker();
  Location location = locate(pointer, w.session.sites[site].size, site);
  write(location, w.session.sites[site].size, site, value, taint);
  return location.memory ? location.memory : w.spare;
}

__attribute__((noinline)) static u8* store_watched(u64 pointer, u32 site, u64 size, u64 alignment, const u8* value) {
  if (u8* memory = access_quickly<true>(pointer, site, size, alignment)) return memory;
  return store(pointer, site, value, 0);
}

template <Space space, class Flags> __attribute__((noinline)) static u8* store_cell(u64 pointer, u32 site, const u8* value, u64 alignment) {
  if (u8* memory = access_one_cell<true, space, Flags>(pointer, site, alignment)) return memory;
  return store(pointer, site, value, 0);
}

// Returns where the value goes.
extern "C" __attribute__((noinline)) u8* am_store(u64 pointer, u32 site, u64 size, u64 alignment, const u8* value, u32 taint) {
  Worker& w = worker();
  if (taint || pointer >> OBJECT_SHIFT >= w.session.object_count) return store(pointer, site, value, taint);
  CellKind kind = w.shortcuts[pointer >> OBJECT_SHIFT].kind;
  if (size == 4 && kind == CellKind::threadgroup_word) return store_cell<THREADGROUP, u32>(pointer, site, value, alignment);
  if (size == 4 && kind == CellKind::device_word) return store_cell<DEVICE, u32>(pointer, site, value, alignment);
  if (size == 2 && kind == CellKind::threadgroup_half) return store_cell<THREADGROUP, u16>(pointer, site, value, alignment);
  return store_watched(pointer, site, size, alignment, value);
}

// For a store whose pointer is known to come from threadgroup memory. This path saves no registers.
template <class Flags, CellKind kind>
__attribute__((always_inline)) inline u8* store_to_threadgroup(u64 pointer, u32 site, const Shortcut& object, const u8* value, u32 taint) {
  u64 offset = pointer - object.pointer;
  bool is_plain = !taint && object.kind == kind && offset < object.bytes / sizeof(Flags) * sizeof(Flags) && offset % sizeof(Flags) == 0;
  if (!is_plain || !writes_afresh(worker(), object.cells[offset / sizeof(Flags)], site))
    return am_store(pointer, site, sizeof(Flags), sizeof(Flags), value, taint);
  *reinterpret_cast<Flags*>(object.initialised + offset) = Flags(0x01010101);
  return object.memory + offset;
}

extern "C" u8* am_store_to_threadgroup_2(u64 pointer, u32 site, u32 number, const u8* value, u32 taint) {
  return store_to_threadgroup<u16, CellKind::threadgroup_half>(pointer, site, worker().shortcuts[number], value, taint);
}

extern "C" u8* am_store_to_threadgroup_4(u64 pointer, u32 site, u32 number, const u8* value, u32 taint) {
  return store_to_threadgroup<u32, CellKind::threadgroup_word>(pointer, site, worker().shortcuts[number], value, taint);
}

// Returns false if the copy needs the full checks. Only a local is read here, since that leaves no record to undo.
inline bool copy_quickly(u64 to, u64 from, u64 size, u32 write_site, u32 read_site) {
  Worker& w = worker();
  if (from >> OBJECT_SHIFT >= w.session.object_count || w.objects[from >> OBJECT_SHIFT].space != PRIVATE) return false;
  const u8* source = access_quickly<false>(from, read_site, size, w.session.sites[read_site].alignment);
  u8* target = source ? access_quickly<true>(to, write_site, size, w.session.sites[write_site].alignment) : nullptr;
  return target && __builtin_memmove(target, source, size);
}
