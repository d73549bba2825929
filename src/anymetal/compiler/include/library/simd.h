// The SIMD-group and quad-group functions.
#pragma once
#include "lanes.h"

namespace __am::simd {

using namespace lanes;

template <uint Width, class T> struct Move {
  static __AM_INLINE T shuffle(T x, uint lane) { return lanes::shuffle<Route::index, Width>(x, lane); }
  static __AM_INLINE T shuffle_down(T x, uint delta) { return lanes::shuffle<Route::down, Width>(x, delta); }
  static __AM_INLINE T shuffle_up(T x, uint delta) { return lanes::shuffle<Route::up, Width>(x, delta); }
  static __AM_INLINE T shuffle_xor(T x, uint mask) { return lanes::shuffle<Route::butterfly, Width>(x, mask); }
  static __AM_INLINE T shuffle_rotate_down(T x, uint delta) { return shuffle(x, __am_lane() + delta); }
  static __AM_INLINE T shuffle_rotate_up(T x, uint delta) { return shuffle(x, __am_lane() - delta); }
  static __AM_INLINE T broadcast(T x, uint lane) { return shuffle(x, lane); }
  static __AM_INLINE T broadcast_first(T x) {
    T first = lanes::shuffle<Route::first, Width>(x, 0);
    return Width == 32 ? from_word<T>(__am_uniform(to_word(first))) : first;
  }
  // Shifts within blocks of `modulo` lanes; what falls off the edge of `filling` comes in.
  static __AM_INLINE T shift(T x, T filling, int by, uint modulo) {
    uint place = __am_lane() & (modulo - 1), source = __am_lane() - place + ((place + by) & (modulo - 1));
    T own = shuffle(x, source), filled = shuffle(filling, source);
    return place + by < modulo ? own : filled;
  }
};

template <uint Width, class V> __AM_INLINE V shift(V x, V filling, int by, uint modulo) {
  using M = Move<Width, element_of<V>>;
  if constexpr (!is_vector<V>) return M::shift(x, filling, by, modulo);
  else { auto& [... a] = x; auto& [... b] = filling; return V{from_lanes{}, M::shift(a, b, by, modulo)...}; }
}

// The part of a 32-lane mask that belongs to this lane's group of Width.
template <uint Width> __AM_INLINE uint own_bits(uint mask) {
  return Width == 32 ? mask : mask >> (__am_lane() & ~(Width - 1)) & block_mask(0, Width);
}

template <class Bits, uint Width> struct Vote {
  using vote_t = Bits;
  Bits __bits;
  __AM_FUNC explicit Vote(Bits bits = 0) : __bits(bits) {}
  __AM_FUNC explicit operator Bits() const { return __bits; }
  __AM_FUNC bool all() const { return (__bits & block_mask(0, Width)) == block_mask(0, Width); }
  __AM_FUNC bool any() const { return __bits & block_mask(0, Width); }
};

}  // namespace __am::simd

#define __AM_LANE_TYPES(M, ...) __AM_FLOATS(M, __VA_ARGS__) __AM_NARROW_INTEGERS(M, __VA_ARGS__)

#define __AM_MOVE(V, T, name, width, function)                                                   \
  __AM_INLINE V name(V x, ushort operand) {                                                      \
    return __am::map<V, __am::simd::Move<width, T>::function>(x, __am::shaped_like<uint, V>(operand)); \
  }
#define __AM_FIRST(V, T, name, width, function) __AM_MAP_1(V, T, name, __am::simd::Move<width, T>::function)
#define __AM_FILL(V, T, name, width, sign)                                                       \
  __AM_INLINE V name(V x, V filling, ushort delta, ushort modulo = width) {                      \
    return __am::simd::shift<width>(x, filling, sign int(delta), modulo);                        \
  }
#define __AM_COMBINE(V, T, name, width, Op, want) \
  __AM_MAP_1(V, T, name, __am::lanes::combine<T, __am::lanes::Op, width, __am::lanes::Want::want>)

// Declares simd_NAME, quad_NAME, and the __metal_simd_NAME of Apple's headers that MLX calls.
#define __AM_GROUP_FUNCTION(TYPES, M, name, ...)                                                 \
  namespace metal {                                                                              \
  __AM_IF_USED(simd_##name)(TYPES(M, simd_##name, 32, __VA_ARGS__))                              \
  __AM_IF_USED(quad_##name)(TYPES(M, quad_##name, 4, __VA_ARGS__))                               \
  }                                                                                              \
  __AM_IF_USED(__metal_simd_##name)(M(ushort, ushort, __metal_simd_##name, 32, __VA_ARGS__)      \
                                    M(float, float, __metal_simd_##name, 32, __VA_ARGS__))
#define __AM_MOVER(name) __AM_GROUP_FUNCTION(__AM_LANE_TYPES, __AM_MOVE, name, name)
#define __AM_COMBINING(name, Op, want) __AM_GROUP_FUNCTION(__AM_LANE_TYPES, __AM_COMBINE, name, Op, want)
#define __AM_BITWISE(name, Op) __AM_GROUP_FUNCTION(__AM_NARROW_INTEGERS, __AM_COMBINE, name, Op, total)

__AM_MOVER(shuffle) __AM_MOVER(shuffle_down) __AM_MOVER(shuffle_up) __AM_MOVER(shuffle_xor)
__AM_MOVER(shuffle_rotate_down) __AM_MOVER(shuffle_rotate_up) __AM_MOVER(broadcast)
__AM_GROUP_FUNCTION(__AM_LANE_TYPES, __AM_FIRST, broadcast_first, broadcast_first)
__AM_GROUP_FUNCTION(__AM_LANE_TYPES, __AM_FILL, shuffle_and_fill_down, +)
__AM_GROUP_FUNCTION(__AM_LANE_TYPES, __AM_FILL, shuffle_and_fill_up, -)
__AM_COMBINING(sum, Sum, total) __AM_COMBINING(product, Product, total)
__AM_COMBINING(min, Min, total) __AM_COMBINING(max, Max, total)
__AM_COMBINING(prefix_inclusive_sum, Sum, inclusive) __AM_COMBINING(prefix_exclusive_sum, Sum, exclusive)
__AM_COMBINING(prefix_inclusive_product, Product, inclusive) __AM_COMBINING(prefix_exclusive_product, Product, exclusive)
__AM_BITWISE(and, And) __AM_BITWISE(or, Or) __AM_BITWISE(xor, Xor)

__AM_FUNC ushort __metal_get_simdgroup_size(ushort) { return 32; }
__AM_INLINE ushort __metal_get_thread_index_in_simdgroup(ushort) { return __am_lane(); }

#define __AM_VOTES(prefix, Bits, width)                                                          \
  using prefix##_vote = __am::simd::Vote<Bits, width>;                                           \
  __AM_INLINE prefix##_vote prefix##_ballot(bool vote) {                                         \
    return prefix##_vote(__am::simd::own_bits<width>(__am::lanes::ballot(vote)));                \
  }                                                                                              \
  __AM_INLINE prefix##_vote prefix##_active_threads_mask() {                                     \
    return prefix##_vote(__am::simd::own_bits<width>(__am::lanes::active_mask()));               \
  }                                                                                              \
  __AM_INLINE bool prefix##_any(bool vote) { return prefix##_ballot(vote).any(); }               \
  __AM_INLINE bool prefix##_all(bool vote) { return !prefix##_any(!vote); }                      \
  __AM_INLINE bool prefix##_is_first() {                                                         \
    return __builtin_ctz(uint(Bits(prefix##_active_threads_mask()))) == __am_lane() % width;     \
  }                                                                                              \
  __AM_FUNC bool prefix##_is_helper_thread() { return false; }

namespace metal {
__AM_VOTES(simd, ulong, 32)
__AM_VOTES(quad, ushort, 4)
}
