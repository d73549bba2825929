namespace util {
constant int BIAS = 100;

template <typename T, int N> T scaled(T value) {
    T result = value * N;  // @scaled
    return result;
}

inline void bump(thread int& count, int by) {
    count += by;  // @bump
}
}
