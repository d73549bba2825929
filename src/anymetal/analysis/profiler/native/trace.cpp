// What a traced kernel calls. trace.ll declares the same functions.
//
// In a turn, the active lanes of one SIMD group run one after another, from a sync point to the next. So the nth time
// that each lane runs an instruction in that turn belongs to one request.
#include "../../../sanitizer/native/events.cpp"
#include "requests.h"

constexpr u32 WIDEST_REQUEST = 16;

static void count_requests() {
  Trace& state = trace();
  for (const Request* request = state.requests; request < state.requests + state.request_count; request++)
    count_request(*request), state.accesses[request->access].turn = 0;
  state.request_count = 0;
}

static void join_request(u32 number, const Traced& object, u64 address, u32 bytes) {
  Trace& state = trace();
  if (state.request_count == MAX_REQUESTS) count_requests();  // Only a long loop inside the library gets here.
  Accessor& access = state.accesses[number];
  u32 lane = current->index % LANES;
  if (access.turn != turn) access.turn = turn, access.lane = LANES, access.first = nullptr;
  Request*& request = access.lane == lane ? access.latest->next : access.first;
  if (!request) {
    request = state.requests + state.request_count++;
    request->lanes = 0, request->next = nullptr;
    request->access = number, request->bytes = bytes, request->space = object.space, request->is_cached = object.is_cached;
  }
  request->lanes |= 1u << lane, request->addresses[lane] = address;
  access.lane = lane, access.latest = request;
}

extern "C" {

void am_count(u32 number) {
  Stretch& stretch = trace().stretches[number];
  if (stretch.turn != turn) stretch.turn = turn, stretch.lane = MAX_THREADS, stretch.most_passes = 0;
  stretch.passes = stretch.lane == current->index ? stretch.passes + 1 : 1, stretch.lane = current->index;
  if (stretch.passes > stretch.most_passes) stretch.most_passes++, stretch.simd_groups += weight();
  stretch.threads += weight(), trace().effort++;
}

void am_branch(u32 number, u32 way) {
  constexpr u64 PARTED = ~0ul;
  Branch& branch = trace().branches[number];
  if (branch.turn != turn) branch.turn = turn, branch.way = way, branch.executions += weight();
  else if (branch.way != way && branch.way != PARTED) branch.way = PARTED, branch.divergent += weight();
}

// `request_bytes` is 0 where another instruction's request serves this one.
void am_trace(u64 pointer, u32 number, u32 bytes, u32 request_bytes) {
  trace().effort++;
  u64 which = pointer >> OBJECT_SHIFT;
  if (which >= session->object_count || trace().objects[which].space == UNTRACED) return;
  const Traced& object = trace().objects[which];
  u64 offset = address_in(pointer) - session->objects[which].start;
  if (offset >= session->objects[which].size) return;
  // The library reads a pixel's word once for each channel, and a texture unit would not.
  static u64 last_pixel, last_reader;
  if (object.space == IN_TEXTURE) {
    u64 reader = (turn * LANES + current->index % LANES) * 4 + trace().accesses[number].flags;
    if (last_pixel == pointer && last_reader == reader) return;
    last_pixel = pointer, last_reader = reader;
  }
  Traffic& traffic = trace().traffic[number][object.space];
  traffic.accesses += weight(), traffic.bytes += bytes * weight();
  for (u32 at = 0; at < request_bytes; at += WIDEST_REQUEST)
    join_request(number, object, object.address + offset + at, min(request_bytes - at, WIDEST_REQUEST));
}

// A copy or a fill, in pieces of `width` bytes.
void am_trace_run(u64 pointer, u32 number, u64 bytes, u64 width) {
  u64 which = pointer >> OBJECT_SHIFT;
  if (which >= session->object_count || bytes > session->objects[which].size) return;
  for (u64 at = 0; at < bytes; at += width) am_trace(pointer + at, number, min(bytes - at, width), min(bytes - at, width));
}

void am_end_turn() {
  trace().effort++;
  if (!lanes_to_run) count_requests();
}

}
