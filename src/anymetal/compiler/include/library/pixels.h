// A texture's memory: where a pixel is, and how its format is read and written.
// runtime/texture.py and runtime/pixel_formats.py have the host's side of these layouts.
#pragma once
#include "pack.h"

namespace __am::pixels {

enum Encoding : uint { unorm, snorm, unsigned_integer, signed_integer, floating_point, srgb };

// A texture that is bound directly has its format compiled in, and every test of it folds away.
struct Format {
  uint code;
  __AM_FUNC uint channels() const { return code & 7; }
  __AM_FUNC uint channel_bytes() const { return code >> 3 & 7; }
  __AM_FUNC Encoding encoding() const { return Encoding(code >> 6 & 7); }
  __AM_FUNC bool is_bgra() const { return code >> 9 & 1; }
  __AM_FUNC bool is_10a2() const { return code >> 10 & 1; }
  __AM_FUNC uint bits(uint channel) const { return is_10a2() ? (channel == 3 ? 2 : 10) : 8 * channel_bytes(); }
  __AM_FUNC uint place(uint channel) const { return is_bgra() && channel % 2 == 0 ? 2 - channel : channel; }
};

// Its words are indexed from the texture's start, so that the strides prove their alignment.
struct Pixel {
  __AM_DEVICE uchar* data;
  ulong index;
  template <class T> __AM_INLINE __AM_DEVICE T& word(uint words, uint which) const { return ((__AM_DEVICE T*)data)[index * words + which]; }
};

// The levels lie one after another, each as [depth or layer][row][column].
struct Image {
  __AM_DEVICE uchar* data;
  Format format;
  uint width, height, depth, layers, levels;

  __AM_INLINE uint3 size(uint level) const {
    return {math::greater(width >> level, 1u), math::greater(height >> level, 1u), math::greater(depth >> level, 1u)};
  }
  __AM_INLINE bool holds(uint3 at, uint layer, uint level) const {
    uint3 extent = size(level);
    return level < levels & layer < layers & at.x < extent.x & at.y < extent.y & at.z < extent.z;
  }
  __AM_INLINE Pixel pixel(uint3 at, uint layer, uint level) const {
    ulong before = 0;
    for (uint earlier = 0; earlier < level; earlier++) before += ulong(size(earlier).x) * size(earlier).y * size(earlier).z * layers;
    uint3 extent = size(level);
    return {data, before + ulong((layer + at.z) * extent.y + at.y) * extent.x + at.x};
  }
};

// A pixel of four bytes is one access.
__AM_INLINE bool is_one_word(Format format) { return format.channels() * format.channel_bytes() == 4; }
__AM_INLINE uint first_bit(Format format, uint channel) { return format.place(channel) * format.bits(0); }

__AM_INLINE uint load_code(Format format, Pixel pixel, uint channel) {
  if (format.channel_bytes() == 4) return pixel.word<uint>(format.channels(), channel);
  if (is_one_word(format)) return pack::field(pixel.word<uint>(1, 0), first_bit(format, channel), format.bits(channel));
  return format.channel_bytes() == 2 ? pixel.word<ushort>(format.channels(), channel) : pixel.word<uchar>(format.channels(), channel);
}

template <class T> __AM_INLINE T decode(Format format, Pixel pixel, uint channel) {
  if (channel >= format.channels()) return channel == 3;
  uint code = load_code(format, pixel, channel), bits = format.bits(channel);
  if constexpr (!floating<T>) return __is_signed(T) ? int(code << (32 - bits)) >> (32 - bits) : code;
  else switch (format.encoding()) {
    case floating_point: return bits == 32 ? bit_cast<float>(code) : float(bit_cast<half>(ushort(code)));
    case snorm: return pack::from_snorm(code, bits);
    case srgb: if (channel < 3) return pack::from_srgb(pack::from_unorm(code, bits));
    default: return pack::from_unorm(code, bits);
  }
}

template <class T> __AM_INLINE uint encode(Format format, T value, uint channel) {
  uint bits = format.bits(channel), highest = ~0u >> (32 - bits);
  if constexpr (__is_same(T, int)) return math::clamp<int>(value, ~(highest >> 1), highest >> 1) & highest;
  else if constexpr (__is_same(T, uint)) return math::lesser(value, highest);
  else switch (format.encoding()) {
    case floating_point: return bits == 32 ? bit_cast<uint>(value) : bit_cast<ushort>(half(value));
    case snorm: return pack::to_snorm(value, bits);
    case srgb: if (channel < 3) return pack::to_unorm(pack::to_srgb(value), bits);
    default: return pack::to_unorm(value, bits);
  }
}

// What lies outside a texture is 0, but opaque where the format has no alpha.
template <class T> __AM_INLINE vec<T, 4> outside(Format format) { return {0, 0, 0, format.channels() < 4}; }

// T is float, int or uint from here on.
template <class T> __AM_INLINE vec<T, 4> fetch(const Image& image, uint3 at, uint layer, uint level) {
  Pixel pixel = image.pixel(at, layer, level);
  Format format = image.format;
  return {decode<T>(format, pixel, 0), decode<T>(format, pixel, 1), decode<T>(format, pixel, 2), decode<T>(format, pixel, 3)};
}

template <class T> __AM_INLINE vec<T, 4> read(const Image& image, uint3 at, uint layer, uint level) {
  return image.holds(at, layer, level) ? fetch<T>(image, at, layer, level) : outside<T>(image.format);
}

template <class T> __AM_INLINE void write(const Image& image, vec<T, 4> color, uint3 at, uint layer, uint level) {
  if (!image.holds(at, layer, level)) return;
  Pixel pixel = image.pixel(at, layer, level);
  Format format = image.format;
  uint word = 0;
#pragma unroll
  for (uint channel = 0; channel < 4; channel++) {
    if (channel >= format.channels()) continue;
    uint code = encode<T>(format, color[channel], channel);
    if (is_one_word(format)) word |= code << first_bit(format, channel);
    else if (format.channel_bytes() == 4) pixel.word<uint>(format.channels(), channel) = code;
    else if (format.channel_bytes() == 2) pixel.word<ushort>(format.channels(), channel) = code;
    else pixel.word<uchar>(format.channels(), channel) = code;
  }
  if (is_one_word(format)) pixel.word<uint>(1, 0) = word;
}

}  // namespace __am::pixels
