// A back end's stream, as native code feeds it. backends/replay.py is the other side.
#pragma once
#include <stddef.h>
#include <stdint.h>

// Each function returns 0, or a status for `NativeStream.take_faults`. One thread at a time uses a stream.
typedef struct Stream Stream;
typedef struct {
  const char *name;
  int (*begin)(Stream *);  // on each thread, before the others
  int (*launch)(Stream *, uint64_t serial, char *message, size_t size);
  int (*copy)(Stream *, uint64_t destination, uint64_t source, size_t size);
  int (*fill)(Stream *, uint64_t destination, uint8_t value, size_t size);
  int (*finish)(Stream *);  // waits for all that is queued
} StreamKind;

struct Stream {
  const StreamKind *kind;
  unsigned long fork_count;  // when it was made, or last begun on a CPU
  uint64_t words[8];         // `NativeStream.words`
};

__attribute__((visibility("hidden"))) extern const StreamKind am_cpu_stream, am_cuda_stream;
