// Feeds the executor of backends/cpu. Its memory is the host's, so blits need no help from it.
#include <string.h>

#include "streams/stream.h"
#include "system/waiting.h"

typedef struct { void *failed; uint64_t last_ticket; } State;
typedef struct __attribute__((may_alias)) {
  State *state;
  uint64_t (*submit)(State *, uint64_t serial, const char *commands, uint64_t size);
  uint64_t (*wait)(uint64_t ticket, double seconds);
} Executor;

// The faults that a forked child inherits are of its parent's command buffers.
static int begin(Stream *stream) {
  if (stream->fork_count != am_fork_count) ((Executor *)stream->words)->state->failed = NULL;
  stream->fork_count = am_fork_count;
  return 0;
}

static int launch(Stream *stream, uint64_t serial, char *message, size_t size) {
  Executor *executor = (Executor *)stream->words;
  return !executor->submit(executor->state, serial, message, size);
}

static int finish(Stream *stream) {
  Executor *executor = (Executor *)stream->words;
  uint64_t ticket = executor->state->last_ticket;
  while (executor->wait(ticket, 3600) < ticket) {}
  return executor->state->failed != NULL;
}

static int copy(Stream *stream, uint64_t destination, uint64_t source, size_t size) {
  return finish(stream) ?: (memmove((void *)destination, (void *)source, size), 0);
}

static int fill(Stream *stream, uint64_t destination, uint8_t value, size_t size) {
  return finish(stream) ?: (memset((void *)destination, value, size), 0);
}

const StreamKind am_cpu_stream = {"cpu", begin, launch, copy, fill, finish};
