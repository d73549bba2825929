// Type traits, numeric_limits and array.
#pragma once
#include "vector.h"

namespace metal {

template <class T, T Value> struct integral_constant {
  static constexpr T value = Value;
  using value_type = T;
  using type = integral_constant;
  __AM_FUNC operator T() const { return Value; }
  __AM_FUNC T operator()() const { return Value; }
};
template <bool Value> using bool_constant = integral_constant<bool, Value>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;

template <bool Condition, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> { using type = T; };
template <bool Condition, class T = void> using enable_if_t = typename enable_if<Condition, T>::type;
template <bool Condition, class A, class B> struct conditional : __am::choose<Condition, A, B> {};
template <bool Condition, class A, class B> using conditional_t = typename conditional<Condition, A, B>::type;
template <class T> T&& declval();

#define __AM_TRAIT(name, ...)                                                   \
  template <class T> struct name : bool_constant<(__VA_ARGS__)> {};             \
  template <class T> inline constexpr bool name##_v = name<T>::value;
#define __AM_RELATION(name)                                                     \
  template <class A, class B> struct name : bool_constant<__##name(A, B)> {};   \
  template <class A, class B> inline constexpr bool name##_v = name<A, B>::value;
#define __AM_TRANSFORM(name, ...)                                               \
  template <class T> struct name { using type = __VA_ARGS__; };                 \
  template <class T> using name##_t = typename name<T>::type;
#define __AM_LOGIC(name, op)                                                    \
  template <class... B> struct name : bool_constant<(bool(B::value) op ...)> {}; \
  template <class... B> inline constexpr bool name##_v = name<B...>::value;

// is_empty and void_t are left out: Apple's library lacks them, so MLX defines them here itself.
__AM_RELATION(is_same) __AM_RELATION(is_convertible) __AM_RELATION(is_base_of) __AM_RELATION(is_assignable)
__AM_TRAIT(is_void, __is_void(T)) __AM_TRAIT(is_integral, __is_integral(T))
__AM_TRAIT(is_floating_point, __am::floating<__am::bare<T>>)
__AM_TRAIT(is_arithmetic, __is_integral(T) || __am::floating<__am::bare<T>>)
__AM_TRAIT(is_signed, __is_signed(__am::element_of<__am::bare<T>>))
__AM_TRAIT(is_unsigned, __is_unsigned(__am::element_of<__am::bare<T>>))
__AM_TRAIT(is_scalar, __is_scalar(T)) __AM_TRAIT(is_vector, __am::is_vector<__am::bare<T>>)
__AM_TRAIT(is_const, __is_const(T)) __AM_TRAIT(is_volatile, __is_volatile(T))
__AM_TRAIT(is_pointer, __is_pointer(T)) __AM_TRAIT(is_reference, __is_reference(T))
__AM_TRAIT(is_lvalue_reference, __is_lvalue_reference(T)) __AM_TRAIT(is_rvalue_reference, __is_rvalue_reference(T))
__AM_TRAIT(is_array, __is_array(T)) __AM_TRAIT(is_enum, __is_enum(T)) __AM_TRAIT(is_union, __is_union(T))
__AM_TRAIT(is_class, __is_class(T) && !__am::is_vector<__am::bare<T>>) __AM_TRAIT(negation, !T::value)
__AM_TRAIT(is_trivially_copyable, __is_trivially_copyable(T))
__AM_LOGIC(conjunction, &&) __AM_LOGIC(disjunction, ||) __AM_LOGIC(_conjunction, &&) __AM_LOGIC(_disjunction, ||)
__AM_TRANSFORM(remove_const, __remove_const(T)) __AM_TRANSFORM(remove_volatile, __remove_volatile(T))
__AM_TRANSFORM(remove_cv, __remove_cv(T)) __AM_TRANSFORM(remove_reference, __remove_reference_t(T))
__AM_TRANSFORM(remove_cvref, __remove_cvref(T)) __AM_TRANSFORM(remove_pointer, __remove_pointer(T))
__AM_TRANSFORM(remove_extent, __remove_extent(T)) __AM_TRANSFORM(decay, __decay(T))
__AM_TRANSFORM(remove_addrspace, typename __am::space_of<T>::bare)
__AM_TRANSFORM(add_const, const T) __AM_TRANSFORM(add_volatile, volatile T) __AM_TRANSFORM(add_cv, const volatile T)
__AM_TRANSFORM(underlying_type, __underlying_type(T)) __AM_TRANSFORM(make_scalar, __am::element_of<T>)
__AM_TRANSFORM(make_unsigned, __am::shaped_like<__make_unsigned(__am::element_of<T>), T>)
__AM_TRANSFORM(make_signed, __am::shaped_like<conditional_t<sizeof(__am::element_of<T>) == 1, char,
                                                           __make_signed(__am::element_of<T>)>, T>)
template <class T> struct vec_elements : integral_constant<int, __am::length_of<T>> {};

// Only a promise that every thread holds the same value, so the type itself will do.
template <class T> using uniform = T;
template <class T> __AM_FUNC T make_uniform(T value) { return value; }

template <class T> struct numeric_limits {
  static constexpr bool is_specialized = false, has_infinity = false, has_quiet_NaN = false;
  static __AM_FUNC T min() { return T(); }
  static __AM_FUNC T max() { return T(); }
  static __AM_FUNC T lowest() { return T(); }
  static __AM_FUNC T infinity() { return T(); }
  static __AM_FUNC T quiet_NaN() { return T(); }
};

template <class T> requires __is_integral(T) struct numeric_limits<T> {
  static constexpr bool is_specialized = true, is_integer = true, is_exact = true, is_bounded = true;
  static constexpr bool is_signed = __is_signed(T), is_modulo = !is_signed;
  static constexpr bool has_infinity = false, has_quiet_NaN = false, has_signaling_NaN = false;
  static constexpr int radix = 2, digits = __is_same(T, bool) ? 1 : 8 * sizeof(T) - is_signed;
  static constexpr int digits10 = digits * 301 / 1000;
  static __AM_FUNC T max() { return T(~0ul >> (64 - digits)); }
  static __AM_FUNC T min() { return is_signed ? T(-max() - 1) : T(0); }
  static __AM_FUNC T lowest() { return min(); }
  static __AM_FUNC T epsilon() { return 0; }
  static __AM_FUNC T infinity() { return 0; }
  static __AM_FUNC T quiet_NaN() { return 0; }
  static __AM_FUNC T denorm_min() { return 0; }
};

template <class T> requires __am::floating<T> struct numeric_limits<T> {
  static constexpr bool is_specialized = true, is_integer = false, is_exact = false, is_bounded = true;
  static constexpr bool is_signed = true, is_modulo = false;
  static constexpr bool has_infinity = true, has_quiet_NaN = true, has_signaling_NaN = true;
  static constexpr int radix = 2, digits = __is_same(T, float) ? 24 : __is_same(T, half) ? 11 : 8;
  static constexpr int max_exponent = __is_same(T, half) ? 16 : 128, min_exponent = 3 - max_exponent;
  static constexpr int digits10 = (digits - 1) * 301 / 1000, max_digits10 = 2 + digits * 301 / 1000;
  static constexpr int max_exponent10 = max_exponent * 301 / 1000, min_exponent10 = (min_exponent - 1) * 301 / 1000;
  static __AM_FUNC T __from(uint exponent, int fraction) {
    return __am::bit_cast<T>(__am::unsigned_of<sizeof(T)>((exponent << (digits - 1)) + fraction));
  }
  static __AM_FUNC T min() { return __from(1, 0); }
  static __AM_FUNC T max() { return __from(2 * max_exponent - 1, -1); }
  static __AM_FUNC T lowest() { return -max(); }
  static __AM_FUNC T epsilon() { return __from(max_exponent - digits, 0); }
  static __AM_FUNC T round_error() { return T(0.5f); }
  static __AM_FUNC T infinity() { return __from(2 * max_exponent - 1, 0); }
  static __AM_FUNC T quiet_NaN() { return __from(2 * max_exponent - 1, 1 << (digits - 2)); }
  static __AM_FUNC T signaling_NaN() { return __from(2 * max_exponent - 1, 1); }
  static __AM_FUNC T denorm_min() { return __from(0, 1); }
};

template <class T> requires(__am::is_vector<T> || !__is_same(T, __am::bare<T>) && !__is_integral(T))
struct numeric_limits<T> : numeric_limits<__am::element_of<__am::bare<T>>> {};

}  // namespace metal

namespace __am_types {

// As with vectors, the length is an array bound so that any integer type deduces it.
template <class T, class Length> struct array;
template <class T, size_t N> struct array<T, char[N]> {
  using value_type = T;
  using size_type = size_t;
  T elements[N ? N : 1];
  template <class Self> __AM_FUNC auto& operator[](this Self&& self, size_t index) { return self.elements[index]; }
  template <class Self> __AM_FUNC auto& front(this Self&& self) { return self.elements[0]; }
  template <class Self> __AM_FUNC auto& back(this Self&& self) { return self.elements[N - 1]; }
  template <class Self> __AM_FUNC auto data(this Self&& self) { return &self.elements[0]; }
  template <class Self> __AM_FUNC auto begin(this Self&& self) { return &self.elements[0]; }
  template <class Self> __AM_FUNC auto end(this Self&& self) { return &self.elements[0] + N; }
  static __AM_FUNC size_t size() { return N; }
  static __AM_FUNC size_t max_size() { return N; }
  static __AM_FUNC bool empty() { return N == 0; }
};

}  // namespace __am_types

namespace metal {
template <class T, size_t N> using array = __am_types::array<T, char[N]>;
}
