// What Python and the checks share during one launch. session.py mirrors these layouts.
//
// Python owns all the memory. The checks allocate nothing and hold no lock that outlives the launch, so the executor can
// abandon them at any instruction, as it does a kernel.
#pragma once
#include "../../backends/cpu/native/system.h"

using u8 = unsigned char;
using u16 = unsigned short;
using i64 = long;

constexpr u32 MAX_THREADS = 1024, LANES = 32, MAX_OBJECTS = 1 << 14, MAX_SITES = 1 << 16;

// The first three are shared between threads, and are numbered as the bits of mem_flags.
enum Space : u64 { DEVICE, THREADGROUP, TEXTURE, PRIVATE, TABLE, UNBOUND };
constexpr u32 SHARED_SPACES = 3;

struct Cell;
struct Claim;

// The flag of a byte. SET_IN_DOUBT is a real value that carries a taint, such as an infinity from an overflow.
enum : u8 { UNSET, SET, SET_IN_DOUBT };

// A buffer, a view or an array: what a pointer may address.
struct Object {
  Space space;
  u64 start, size;        // PRIVATE: each thread has its own at the same made-up address.
  Cell *cells, *byte_cells;  // from the word that holds `start`; null where no thread can write
  u8* initialised;        // a flag for each byte; null where all are initialised
  const u8* padding;      // a flag for each byte of one element
  u64 element_bytes;
  u32* first_touches;     // for each 64 bytes; null unless its footprint is kept
  Claim* claims;          // beside `cells`; null unless several workers share those
  u8* blocks;             // a BlockState for each block of `cells`, from the one that holds `start`
};

enum SiteFlag : u32 { READS = 1, WRITES = 2, ATOMIC = 4, ACQUIRES = 8, RELEASES = 16, POLLS = 32 };

// An instrumented instruction. `detail` depends on its kind.
struct Site { u32 size, alignment, flags, detail; };

enum Kind : u64 {
  NONE, OUT_OF_BOUNDS, MISALIGNED, RACE, UNFENCED, LOCKSTEP, SAME_VALUE, UNINITIALIZED, INACTIVE_LANE,
  BARRIER_SKIPPED, BARRIER_MISMATCH, INDEX_OVERFLOW, NUMERIC, HANG, TOO_MUCH, SUSPECT_VALUE, READ_BACK
};

// The first finding of its kind at a pair of sites, and how many followed.
struct Report {
  Kind kind;
  u64 site, other_site, object, thread, other_thread, group, other_group;
  i64 first, second;  // mostly, an offset and a size
  u64 count;
};
constexpr u64 MAX_REPORTS = 1 << 14;

struct Origin { i64 object, offset; };
struct LoopCount { u64 turns, last_step, last_thread; };
struct Node;
struct Link;
struct Touch;
struct StoredOverflow;
struct Overwritten;

struct Results { u64 report_count, dropped_reports, touch_count; };

// One worker's own memory. The session has the addresses for worker 0, and each later worker's are `own_bytes` on.
struct Own {
  Results* results;
  Report* reports;
  Object* objects;
  u8* locals;
  u32* local_taints;
  u8 *threadgroup, *threadgroup_initialised, *never_set;
  u32* threadgroup_taints;
  u8* spare;        // where a suppressed access goes; as large as the largest
  Origin* origins;  // by site and thread
  LoopCount* loops;  // by site
};

// A launch starts in the fastest mode that it can, and starts again in a later one if its outcome could differ there.
// APART: on all workers, and lanes do not wait for each other at accesses. Any finding ends this mode.
// IN_LOCKSTEP: on all workers. SERIAL: on one.
enum Mode : u64 { APART, IN_LOCKSTEP, SERIAL = 3 };

// The only part of a session that changes during a launch.
struct Schedule {
  u64 next_group, padding[7];
  const u64* chosen_groups;  // null for all; the debugger reorders them
  Mode mode;
  u64 needed_mode, is_second_pass, finished_workers, is_stopped;
};

struct Session {
  u64 threads[3], group_size[3];
  u64 group_count;
  u64 order_step, order_start;  // the nth group to run is (n * step + start) % count
  u64 max_steps, finds_non_finite, is_worst_case, seed;
  const Object* objects;
  u64 object_count;
  const Site* sites;
  u64 site_count, has_exchanges;
  u64 has_atomics;  // turns off the fast path, which assumes that a cell's `others` are all reads
  u64 worker_count;
  u8* arenas;
  u64 stack_bytes, local_bytes;  // of one thread
  u64 threadgroup_bytes;
  u64 threadgroup_shift;  // 1 where threadgroup memory has a cell for each half word, as in a kernel with halves
  const Own* own;
  u64 own_bytes;
  Schedule* schedule;
  Touch* touches;  // `touch_capacity` for each worker
  u64 touch_capacity;
  // Only a serial run uses the rest.
  u32* group_times;
  Node* nodes;
  Link* links;
  u64 node_capacity, link_capacity;
  StoredOverflow* stored_overflows;
  Overwritten* overwritten;
  void* observer;  // its own state
};

template <class T> T max(T a, T b) { return a < b ? b : a; }
inline void clear(void* memory, u64 bytes) { __builtin_memset(memory, 0, bytes); }
