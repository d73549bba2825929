// Matrices: C columns, each a vector of R elements.
#pragma once
#include "vector.h"

namespace metal {

template <class T, int C, int R = C> struct matrix {
  using column = vec<T, R>;
  using row = vec<T, C>;
  column columns[C];

  matrix() = default;
  template <__am::scalar S> __AM_FUNC explicit matrix(S diagonal) : columns{} {
    for (int i = 0; i < C && i < R; i++) columns[i][i] = __am::convert<T>(diagonal);
  }
  __AM_FUNC matrix(column a, column b) requires(C == 2) : columns{a, b} {}
  __AM_FUNC matrix(column a, column b, column c) requires(C == 3) : columns{a, b, c} {}
  __AM_FUNC matrix(column a, column b, column c, column d) requires(C == 4) : columns{a, b, c, d} {}
  template <__am::scalar... S> requires(sizeof...(S) == C * R) __AM_FUNC matrix(S... values) : columns{} {
    int i = 0;
    ((columns[i / R][i % R] = __am::convert<T>(values), i++), ...);
  }
  template <class U> requires(!__is_same(U, T)) __AM_FUNC explicit matrix(matrix<U, C, R> other) : matrix(__converted(other)) {}
  template <class U> static __AM_FUNC matrix __converted(matrix<U, C, R> other) {
    auto& [... from] = other.columns;
    return matrix(column(from)...);
  }

  template <class Self> __AM_FUNC auto& operator[](this Self&& self, long index) { return self.columns[index]; }

#define __AM_COLUMNWISE(op)                                                   \
  friend __AM_FUNC matrix operator op(matrix left, matrix right) {            \
    auto& [... a] = left.columns;                                             \
    auto& [... b] = right.columns;                                            \
    return matrix((a op b)...);                                               \
  }                                                                           \
  __AM_FUNC matrix& operator op##=(matrix other) { return *this = *this op other; }
  __AM_COLUMNWISE(+) __AM_COLUMNWISE(-)

#define __AM_SCALED(op)                                                       \
  template <__am::scalar S> friend __AM_FUNC matrix operator op(matrix m, S factor) { \
    auto& [... a] = m.columns;                                                \
    return matrix((a op factor)...);                                          \
  }                                                                           \
  template <class Other> __AM_FUNC matrix& operator op##=(Other other) { return *this = *this op other; }
  __AM_SCALED(*) __AM_SCALED(/)

  template <__am::scalar S> friend __AM_FUNC matrix operator*(S factor, matrix m) { return m * factor; }
  friend __AM_FUNC matrix operator-(matrix m) { return m * -1; }
  friend __AM_FUNC column operator*(matrix m, row v) {
    auto& [... a] = m.columns;
    auto& [... weight] = v;
    return (... + (a * weight));
  }
  friend __AM_FUNC row operator*(column v, matrix m) {
    auto& [... a] = m.columns;
    return row(__total(a * v)...);
  }
  template <int K> friend __AM_FUNC matrix<T, K, R> operator*(matrix left, matrix<T, K, C> right) {
    auto& [... b] = right.columns;
    return matrix<T, K, R>((left * b)...);
  }
  friend __AM_FUNC bool operator==(matrix a, matrix b) {
    for (int i = 0; i < C * R; i++)
      if (a[i / R][i % R] != b[i / R][i % R]) return false;
    return true;
  }

  static __AM_FUNC T __total(column v) {
    auto& [... lane] = v;
    return (... + lane);
  }
};

template <class T, int C, int R> __AM_FUNC matrix<T, R, C> transpose(matrix<T, C, R> m) {
  matrix<T, R, C> result{};
  for (int c = 0; c < C; c++)
    for (int r = 0; r < R; r++) result[r][c] = m[c][r];
  return result;
}

template <class T, int N> __AM_FUNC T determinant(matrix<T, N, N> m) {
  if constexpr (N == 2) {
    return m[0][0] * m[1][1] - m[1][0] * m[0][1];
  } else {
    T sum = 0;
#pragma unroll
    for (int skipped = 0; skipped < N; skipped++) {
      matrix<T, N - 1, N - 1> minor{};
      for (int c = 0; c < N - 1; c++)
        for (int r = 0; r < N - 1; r++) minor[c][r] = m[c + (c >= skipped)][r + 1];
      sum += (skipped % 2 ? -m[skipped][0] : m[skipped][0]) * determinant(minor);
    }
    return sum;
  }
}

#define __AM_MATRIX_NAMES(T, C) \
  using T##C##x2 = matrix<T, C, 2>; using T##C##x3 = matrix<T, C, 3>; using T##C##x4 = matrix<T, C, 4>;
__AM_MATRIX_NAMES(float, 2) __AM_MATRIX_NAMES(float, 3) __AM_MATRIX_NAMES(float, 4)
__AM_MATRIX_NAMES(half, 2) __AM_MATRIX_NAMES(half, 3) __AM_MATRIX_NAMES(half, 4)

}  // namespace metal
