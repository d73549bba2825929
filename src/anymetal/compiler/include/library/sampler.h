// Samplers, and filtering with them. runtime/sampler.py packs the same struct.
#pragma once
#include "pixels.h"

namespace metal {

enum class coord { normalized, pixel };
#define __AM_ADDRESS_MODES { clamp_to_edge, repeat, mirrored_repeat, clamp_to_zero, clamp_to_border }
enum class address __AM_ADDRESS_MODES;
enum class s_address __AM_ADDRESS_MODES;
enum class t_address __AM_ADDRESS_MODES;
enum class r_address __AM_ADDRESS_MODES;
enum class border_color { transparent_black, opaque_black, opaque_white };
enum class filter { nearest, linear };
enum class min_filter { nearest, linear };
enum class mag_filter { nearest, linear };
enum class mip_filter { none, nearest, linear };
enum class compare_func { none, less, less_equal, greater, greater_equal, equal, not_equal, always, never };
enum class component { x, y, z, w };
struct lod_clamp { float least, most; __AM_FUNC lod_clamp(float least, float most) : least(least), most(most) {} };
struct max_anisotropy { __AM_FUNC max_anisotropy(int) {} };

struct sampler {
  uchar __modes[3] = {}, __in_pixels = 0, __border = 0, __min_linear = 0, __mag_linear = 0, __mip = 0;
  float __least_lod = 0, __most_lod = 0x1.fffffep127f;

  __AM_FUNC sampler() {}
  template <class... Options> requires(sizeof...(Options) > 0 && (!__is_same(Options, sampler) && ...))
  __AM_FUNC sampler(Options... options) { (__set(options), ...); }

  __AM_FUNC void __set(coord value) { __in_pixels = uchar(value); }
  __AM_FUNC void __set(address value) { __modes[0] = __modes[1] = __modes[2] = uchar(value); }
  __AM_FUNC void __set(s_address value) { __modes[0] = uchar(value); }
  __AM_FUNC void __set(t_address value) { __modes[1] = uchar(value); }
  __AM_FUNC void __set(r_address value) { __modes[2] = uchar(value); }
  __AM_FUNC void __set(border_color value) { __border = uchar(value); }
  __AM_FUNC void __set(filter value) { __min_linear = __mag_linear = uchar(value); }
  __AM_FUNC void __set(min_filter value) { __min_linear = uchar(value); }
  __AM_FUNC void __set(mag_filter value) { __mag_linear = uchar(value); }
  __AM_FUNC void __set(mip_filter value) { __mip = uchar(value); }
  __AM_FUNC void __set(lod_clamp value) { __least_lod = value.least, __most_lod = value.most; }
  __AM_FUNC void __set(compare_func) {}
  __AM_FUNC void __set(max_anisotropy) {}
};

// A compute kernel has no derivatives, so the level that a bias would move stays 0.
struct level { float __value; __AM_FUNC level(float lod) : __value(lod) {} };
struct bias { __AM_FUNC bias(float) {} };
struct min_lod_clamp { float __value; __AM_FUNC min_lod_clamp(float lod) : __value(lod) {} };
struct gradient2d { float3 __dx, __dy; __AM_FUNC gradient2d(float2 dx, float2 dy) : __dx(dx, 0), __dy(dy, 0) {} };
struct gradient3d { float3 __dx, __dy; __AM_FUNC gradient3d(float3 dx, float3 dy) : __dx(dx), __dy(dy) {} };

}  // namespace metal

namespace __am::sampling {

using metal::address;
using metal::sampler;
using pixels::Image;

// The optional arguments of `sample`.
struct Request {
  const Image& image;
  const sampler& state;
  float lod = 0;
  int3 offset = 0;

  __AM_INLINE float3 scale(uint level) const { return state.__in_pixels ? float3(1) : float3(image.size(level)); }
  __AM_INLINE void set(metal::level option) { lod = option.__value; }
  __AM_INLINE void set(metal::bias) {}
  __AM_INLINE void set(metal::min_lod_clamp option) { lod = math::fmax(lod, option.__value); }
  template <one_of<metal::gradient2d, metal::gradient3d> Gradient> __AM_INLINE void set(Gradient option) {
    float3 dx = option.__dx * scale(0), dy = option.__dy * scale(0), x = dx * dx, y = dy * dy;
    lod = 0.5f * math::log2(math::fmax(x.x + x.y + x.z, y.x + y.y + y.z));
  }
  __AM_INLINE void set(int2 option) { offset = int3(option, 0); }
  __AM_INLINE void set(int3 option) { offset = option; }
};

// The pixel that an index stands for, or -1 for the border.
__AM_INLINE int wrap(int index, int size, address mode) {
  if (mode == address::repeat) return (index % size + size) % size;
  if (mode == address::mirrored_repeat) {
    int folded = (index % (2 * size) + 2 * size) % (2 * size);
    return folded < size ? folded : 2 * size - 1 - folded;
  }
  return mode == address::clamp_to_edge ? math::clamp(index, 0, size - 1) : uint(index) < uint(size) ? index : -1;
}

template <class T, int Axes> __AM_INLINE vec<T, 4> texel(const Request& request, int3 index, uint layer, uint level) {
  const sampler& state = request.state;
  uint3 at = 0;
  bool is_outside = false, is_border = false;
#pragma unroll
  for (int axis = 0; axis < Axes; axis++) {
    address mode = address(state.__modes[axis]);
    int place = wrap(index[axis] + request.offset[axis], request.image.size(level)[axis], mode);
    bool has_edge = mode == address::clamp_to_zero || mode == address::clamp_to_border;
    at[axis] = place;
    is_outside |= has_edge && place < 0;
    is_border |= mode == address::clamp_to_border && place < 0;
  }
  if (is_border) return {state.__border == 2, state.__border == 2, state.__border == 2, state.__border > 0};
  return is_outside ? pixels::outside<T>(request.image.format)
                    : pixels::fetch<T>(request.image, at, math::lesser(layer, request.image.layers - 1), level);
}

__AM_INLINE int whole_part(float x) { return int(math::clamp(math::floor(x), -0x1p30f, 0x1p30f)); }

template <int Axis, int Axes>
__AM_INLINE float4 blend(const Request& request, int3 index, float3 weight, uint layer, uint level) {
  if constexpr (Axis == Axes) {
    return texel<float, Axes>(request, index, layer, level);
  } else {
    float4 low = blend<Axis + 1, Axes>(request, index, weight, layer, level);
    index[Axis]++;
    return low * (1 - weight[Axis]) + blend<Axis + 1, Axes>(request, index, weight, layer, level) * weight[Axis];
  }
}

template <class T, int Axes>
__AM_INLINE vec<T, 4> filter_level(const Request& request, float3 at, uint layer, uint level, bool linear) {
  at *= request.scale(level);
  if constexpr (floating<T>) {
    if (linear) {
      int3 index = map<int3, whole_part>(at - 0.5f);
      return blend<0, Axes>(request, index, map<float3, math::saturate<float>>(at - 0.5f - float3(index)), layer, level);
    }
  }
  return texel<T, Axes>(request, map<int3, whole_part>(at), layer, level);
}

template <class T, int Axes, class... Options>
__AM_INLINE vec<T, 4> sample(const Image& image, const sampler& state, float3 at, uint layer, Options... options) {
  Request request{image, state};
  (request.set(options), ...);
  float lod = math::clamp(request.lod, state.__least_lod, state.__most_lod);
  bool linear = lod > 0 ? state.__min_linear : state.__mag_linear;
  lod = state.__mip && lod > 0 ? math::fmin(lod, image.levels - 1) : 0;
  bool blends = floating<T> && state.__mip == uchar(metal::mip_filter::linear);
  uint level = blends ? math::floor(lod) : math::ceil(lod + 0.5f) - 1;
  vec<T, 4> color = filter_level<T, Axes>(request, at, layer, level, linear);
  if constexpr (floating<T>) {
    float weight = lod - level;
    if (blends && weight > 0) color = color * (1 - weight) + filter_level<T, Axes>(request, at, layer, level + 1, linear) * weight;
  }
  return color;
}

// The four pixels of a linear filter, counter-clockwise from the lower left.
template <class T>
__AM_INLINE vec<T, 4> gather(const Image& image, const sampler& state, float2 at, uint layer, int2 offset, metal::component which) {
  Request request{image, state, 0, int3(offset, 0)};
  int3 index = map<int3, whole_part>(float3(at, 0) * request.scale(0) - 0.5f);
  return {texel<T, 2>(request, index + int3(0, 1, 0), layer, 0)[int(which)], texel<T, 2>(request, index + int3(1, 1, 0), layer, 0)[int(which)],
          texel<T, 2>(request, index + int3(1, 0, 0), layer, 0)[int(which)], texel<T, 2>(request, index, layer, 0)[int(which)]};
}

}  // namespace __am::sampling
