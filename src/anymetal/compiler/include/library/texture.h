// The texture types.
#pragma once
#include "sampler.h"
#include "synchronize.h"

namespace metal {
enum class access { sample, read, write, read_write };
enum class memory_coherence { memory_coherence_threadgroup, memory_coherence_device };
}

namespace __am::textures {

using metal::access;

// A position in any number of axes, from uint or ushort components.
template <int Axes> struct Place {
  uint3 at;
  __AM_INLINE Place(uint x) requires(Axes == 1) : at(x, 0, 0) {}
  __AM_INLINE Place(uint x, uint y) requires(Axes == 2) : at(x, y, 0) {}
  __AM_INLINE Place(uint x, uint y, uint z) requires(Axes == 3) : at(x, y, z) {}
  template <one_of<uint, ushort> U, bool Packed> __AM_INLINE Place(__am_types::vector<U, char[Axes], Packed> v) : at(0) {
    for (int axis = 0; axis < Axes; axis++) at[axis] = v[axis];
  }
};

__AM_INLINE float3 padded(float x) { return {x, 0, 0}; }
__AM_INLINE float3 padded(float2 v) { return {v, 0}; }
__AM_INLINE float3 padded(float3 v) { return v; }

#define __AM_TEXTURE_ATOMIC(name)                                                                          \
  __AM_INLINE Color atomic_##name(Place<Axes> p, Color value) const requires(is_atomic && !Layered) { return atomic_##name(p, 0, value); } \
  __AM_INLINE Color atomic_##name(Place<Axes> p, uint layer, Color value) const requires is_atomic {       \
    if (!__image.holds(p.at, layer, 0)) return 0;                                                          \
    return {metal::atomic_##name##_explicit(__cell(p, layer), value.x, metal::memory_order_relaxed), 0, 0, 1}; \
  }

template <class T, access Access, int Axes, bool Layered> struct Texture {
  static_assert(one_of<T, float, half, int, uint, short, ushort>, "a texture holds float, half, int, uint, short or ushort");
  using Color = vec<T, 4>;
  using Wide = typename choose<floating<T>, float, typename choose<__is_signed(T), int, uint>::type>::type;
  using Point = typename choose<Axes == 1, float, vec<float, Axes == 1 ? 2 : Axes>>::type;
  static constexpr bool reads = Access != access::write, samples = Access == access::sample;
  static constexpr bool writes = Access == access::write || Access == access::read_write;
  static constexpr bool is_atomic = Access == access::read_write && one_of<T, int, uint>;
  pixels::Image __image = {};

  __AM_INLINE uint get_width(uint lod = 0) const { return __image.size(lod).x; }
  __AM_INLINE uint get_height(uint lod = 0) const requires(Axes > 1) { return __image.size(lod).y; }
  __AM_INLINE uint get_depth(uint lod = 0) const requires(Axes > 2) { return __image.size(lod).z; }
  __AM_INLINE uint get_array_size() const requires Layered { return __image.layers; }
  __AM_INLINE uint get_num_mip_levels() const { return __image.levels; }
  __AM_INLINE void fence() const {}  // A thread already sees its own writes.

  __AM_INLINE Color read(Place<Axes> p, uint lod = 0) const requires(reads && !Layered) {
    return Color(pixels::read<Wide>(__image, p.at, 0, lod));
  }
  __AM_INLINE Color read(Place<Axes> p, uint layer, uint lod = 0) const requires(reads && Layered) {
    return Color(pixels::read<Wide>(__image, p.at, layer, lod));
  }
  __AM_INLINE void write(Color color, Place<Axes> p, uint lod = 0) const requires(writes && !Layered) {
    pixels::write<Wide>(__image, vec<Wide, 4>(color), p.at, 0, lod);
  }
  __AM_INLINE void write(Color color, Place<Axes> p, uint layer, uint lod = 0) const requires(writes && Layered) {
    pixels::write<Wide>(__image, vec<Wide, 4>(color), p.at, layer, lod);
  }
  template <class... Options> requires(samples && !Layered)
  __AM_INLINE Color sample(metal::sampler state, Point at, Options... options) const {
    return Color(sampling::sample<Wide, Axes>(__image, state, padded(at), 0, options...));
  }
  template <class... Options> requires(samples && Layered)
  __AM_INLINE Color sample(metal::sampler state, Point at, uint layer, Options... options) const {
    return Color(sampling::sample<Wide, Axes>(__image, state, padded(at), layer, options...));
  }
  __AM_INLINE Color gather(metal::sampler state, float2 at, int2 offset = 0, metal::component which = {}) const
      requires(samples && Axes == 2 && !Layered) {
    return Color(sampling::gather<Wide>(__image, state, at, 0, offset, which));
  }
  __AM_INLINE Color gather(metal::sampler state, float2 at, uint layer, int2 offset = 0, metal::component which = {}) const
      requires(samples && Axes == 2 && Layered) {
    return Color(sampling::gather<Wide>(__image, state, at, layer, offset, which));
  }

  __AM_INLINE auto* __cell(Place<Axes> p, uint layer) const { return &__image.pixel(p.at, layer, 0).template word<metal::atomic<Wide>>(1, 0); }
  __AM_TEXTURE_ATOMIC(exchange) __AM_TEXTURE_ATOMIC(fetch_add) __AM_TEXTURE_ATOMIC(fetch_sub) __AM_TEXTURE_ATOMIC(fetch_and)
  __AM_TEXTURE_ATOMIC(fetch_or) __AM_TEXTURE_ATOMIC(fetch_xor) __AM_TEXTURE_ATOMIC(fetch_min) __AM_TEXTURE_ATOMIC(fetch_max)
  __AM_INLINE Color atomic_load(Place<Axes> p, uint layer = 0) const requires is_atomic { return atomic_fetch_or(p, layer, 0); }
  __AM_INLINE void atomic_store(Color value, Place<Axes> p, uint layer = 0) const requires is_atomic { atomic_exchange(p, layer, value); }
  __AM_INLINE bool atomic_compare_exchange_weak(Place<Axes> p, Color* expected, Color desired) const requires(is_atomic && !Layered) {
    return atomic_compare_exchange_weak(p, 0, expected, desired);
  }
  __AM_INLINE bool atomic_compare_exchange_weak(Place<Axes> p, uint layer, Color* expected, Color desired) const requires is_atomic {
    constexpr auto relaxed = metal::memory_order_relaxed;
    return !__image.holds(p.at, layer, 0) ||
           metal::atomic_compare_exchange_weak_explicit(__cell(p, layer), &expected->x, desired.x, relaxed, relaxed);
  }
};

}  // namespace __am::textures

#define __AM_TEXTURE(name, usual_access, axes, layered)                                             \
  template <class T, access Access = access::usual_access, memory_coherence = memory_coherence{}>   \
  struct name : __am::textures::Texture<T, Access, axes, layered> {};                               \
  template <class T, access Access, memory_coherence C> __AM_INLINE bool is_null_texture(name<T, Access, C> texture) { \
    return !texture.__image.data;                                                                   \
  }

namespace metal {
__AM_TEXTURE(texture1d, sample, 1, false)
__AM_TEXTURE(texture1d_array, sample, 1, true)
__AM_TEXTURE(texture2d, sample, 2, false)
__AM_TEXTURE(texture2d_array, sample, 2, true)
__AM_TEXTURE(texture3d, sample, 3, false)
__AM_TEXTURE(texture_buffer, read, 1, false)
}
