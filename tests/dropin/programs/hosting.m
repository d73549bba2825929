// Programs that go wrong, fork, take signals or leave early. The second argument names which.
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "metal.h"

static const char *option;

static id<MTLCommandBuffer> spinning(id<MTLBuffer> x, uint32_t rounds) {
  id<MTLCommandBuffer> commands = encoded([queue commandBuffer], @"spin", ^(Compute encoder) {
    [encoder setBuffer:x offset:0 atIndex:0];
    [encoder setBytes:&rounds length:4 atIndex:1];
    [encoder dispatchThreads:line(1) threadsPerThreadgroup:line(1)];
  });
  [commands commit];
  return commands;
}

static bool fails(id<MTLCommandBuffer> commands, NSString *text) {
  return commands.status == MTLCommandBufferStatusError &&
         [commands.error.domain isEqual:MTLCommandBufferErrorDomain] &&
         [commands.error.localizedDescription containsString:text];
}

// Each follows a valid dispatch of the same grid, whose plan must not be replayed for it.
static void errors(void) {
  id<MTLBuffer> x = integers(4, 1, 0);
  id<MTLCommandBuffer> (^after_valid)(void (^)(Compute)) = ^(void (^spoil)(Compute)) {
    return compute(@"affine", ^(Compute encoder) {
      [encoder setBuffer:x offset:0 atIndex:0], [encoder setBuffer:x offset:8 atIndex:1];
      [encoder dispatchThreads:line(1) threadsPerThreadgroup:line(1)];
      spoil(encoder);
      [encoder dispatchThreads:line(1) threadsPerThreadgroup:line(1)];
    });
  };
  CHECK(fails(after_valid(^(Compute e) { [e setBufferOffset:12 atIndex:1]; }), @"has 4 bytes where one Affine has 8"));
  CHECK(fails(after_valid(^(Compute e) { [e setBufferOffset:2 atIndex:0]; }), @"not aligned to 4 bytes"));
  CHECK(fails(after_valid(^(Compute e) { [e setBufferOffset:20 atIndex:0]; }), @"offset 20, in a buffer of 16 bytes"));
  CHECK(fails(after_valid(^(Compute e) { [e setBuffer:nil offset:0 atIndex:1]; }), @"missing binding for 'by'"));
  CHECK(fails(after_valid(^(Compute e) { [e dispatchThreads:line(1) threadsPerThreadgroup:line(2048)]; }),
              @"limit of 1024"));
  CHECK(
      fails(blit(^(Blit e) { [e fillBuffer:x range:NSMakeRange(8, 9) value:0]; }), @"9 bytes at offset 8 do not fit"));
  CHECK(at(x, 0) == 6 && at(x, 3) == 1);

  // A Mac runs these.
  CHECK(!after_valid(^(Compute e) { [e setBytes:&(int){2} length:4 atIndex:1]; }).error && at(x, 0) == 14);
  compute(@"specialised", ^(Compute e) {
    [e setBuffer:x offset:0 atIndex:0], [e dispatchThreads:line(1) threadsPerThreadgroup:line(1)];
  });
  CHECK(at(x, 0) == 0);

  id<MTLSharedEvent> event = [device newSharedEvent];
  id<MTLCommandBuffer> wild = encoded([queue commandBuffer], @"bindless", ^(Compute encoder) {
    [encoder setBytes:(uint64_t[]){16, 16} length:16 atIndex:0];
    [encoder dispatchThreads:line(1) threadsPerThreadgroup:line(1)];
  });
  [wild encodeSignalEvent:event value:1];
  CHECK(fails(finished(wild), @"kernel 'bindless'") && wild.error.code == MTLCommandBufferErrorPageFault &&
        event.signaledValue == 1);
}

static void default_library(void) {
  SAME([device newDefaultLibrary].functionNames ?: @[], option ? @[ @(option) ] : @[]);
}

static void misuse(void) {
  id<MTLCommandBuffer> commands = [queue commandBuffer];
  Compute encoder = [commands computeCommandEncoder];
  if (!strcmp(option, "open")) [commands commit];
  if (!strcmp(option, "nested")) [commands blitCommandEncoder];
  if (!strcmp(option, "slot")) [encoder setBuffer:nil offset:0 atIndex:31];
  [encoder setThreadgroupMemoryLength:20 atIndex:0];
  [encoder endEncoding];
  if (!strcmp(option, "ended")) [encoder setBuffer:nil offset:0 atIndex:0];
  [commands commit];
  if (!strcmp(option, "twice")) [commands commit];
  CHECK(!finished([queue commandBuffer]).error);
}

static void forks(void) {
  id<MTLBuffer> x = integers(1, 0, 0), y = integers(1, 1, 0);
  id<MTLSharedEvent> event = [device newSharedEvent];
  finished(with_affine([queue commandBuffer], y, 1, 1));
  id<MTLCommandBuffer> running = spinning(x, 30000000), waiting = [queue commandBuffer];
  [waiting encodeWaitForEvent:event value:1];
  [with_affine(waiting, y, 1, 100) commit];
  pid_t child = fork();
  if (!child) {
    [running waitUntilCompleted], [waiting waitUntilCompleted];
    CHECK(!running.error && at(x, 0) && fails(waiting, @"forked"));
    // This needs a new plan, and so Python.
    compute(@"affine", ^(Compute encoder) {
      [encoder setBuffer:y offset:0 atIndex:0], [encoder setBytes:(int[]){5, 0} length:8 atIndex:1];
      [encoder dispatchThreadgroups:line(1) threadsPerThreadgroup:line(1)];
    });
    CHECK(at(y, 0) == 10);
    exit(failures);
  }
  int status;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
  event.signaledValue = 1;
  [waiting waitUntilCompleted];
  CHECK(!waiting.error && at(y, 0) == 102);

  // Forks while another thread commits. A launch that the fork cuts short must not fail the child's own work.
  __block _Atomic bool stop = false;
  dispatch_group_t group = dispatch_group_create();
  dispatch_group_async(group, dispatch_get_global_queue(0, 0), ^{
    while (!stop) @autoreleasepool {
        spinning(integers(1, 0, 0), 100000);
      }
  });
  for (int round = 0; round < 50; round++) {
    if (!(child = fork())) _exit(finished(with_affine([queue commandBuffer], y, 0, 9)).error || at(y, 0) != 9);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
  }
  stop = true;
  dispatch_group_wait(group, DISPATCH_TIME_FOREVER);

  // Forks while other threads enter and leave Python, as making a buffer does.
  stop = false;
  for (int thread = 0; thread < 4; thread++)
    dispatch_group_async(group, dispatch_get_global_queue(0, 0), ^{
      while (!stop) @autoreleasepool {
          (void)[device newBufferWithLength:4 options:0];
        }
    });
  for (int round = 0; round < 100; round++) {
    if (!(child = fork())) _exit(0);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
  }
  stop = true;
  dispatch_group_wait(group, DISPATCH_TIME_FOREVER);
}

static volatile sig_atomic_t alarms;
static void count_alarm(int number) { alarms++; }
static void leave(int number) { _exit(finish()); }

static void signals(void) {
  struct sigaction action = {.sa_handler = count_alarm}, interrupt;
  sigaction(SIGINT, NULL, &interrupt);
  CHECK(interrupt.sa_handler == SIG_DFL && !strcmp(setlocale(LC_ALL, NULL), "C"));
  sigaction(SIGALRM, &action, NULL);
  signal(SIGSEGV, leave);
  id<MTLBuffer> x = integers(1, 0, 0);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
  id<MTLCommandBuffer> commands = spinning(x, 30000000);
  [commands waitUntilCompleted];
  CHECK(alarms > 0 && !commands.error && at(x, 0));

  // No thread of ours takes a signal that the program waits for.
  sigset_t wanted;
  int taken;
  sigemptyset(&wanted), sigaddset(&wanted, SIGTERM), sigprocmask(SIG_BLOCK, &wanted, NULL);
  kill(getpid(), SIGTERM), usleep(20000);
  CHECK(!sigwait(&wanted, &taken) && taken == SIGTERM);
  spinning(x, UINT32_MAX);
  if (option) raise(SIGINT);
  *(volatile int *)8 = 0;
}

// The kernel's result must reach the file, although nothing waits for it and one queue can never finish.
static void leaving(void) {
  int *file = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, open(option, O_RDWR), 0);
  id<MTLCommandBuffer> stuck = [[device newCommandQueue] commandBuffer];
  [stuck encodeWaitForEvent:[device newEvent] value:1], [stuck commit];
  CHECK(spinning([device newBufferWithBytesNoCopy:file length:4096 options:0 deallocator:nil], 30000000) != nil);
}

// Each dispatch has a plan of the same grid before it, which suits only some offsets and strides.
static void variants(void) {
  id<MTLBuffer> sums = integers(8, 0, 0), rows = integers(64, 0, 1);
  fprintf(stderr, "buffers %lu %lu\n", (long)sums.contents, (long)rows.contents);
  CHECK(!compute(@"sum_rows", ^(Compute encoder) {
           uint32_t cases[][2] = {{0, 4}, {0, 5}, {16, 8}, {4, 4}, {32, 7}};
           for (int i = 0; i < 5; i++) {
             [encoder setBuffer:sums offset:0 atIndex:0], [encoder setBuffer:rows offset:cases[i][0] atIndex:1];
             [encoder setBytes:&cases[i][1] length:4 atIndex:2];
             [encoder dispatchThreadgroups:line(2) threadsPerThreadgroup:line(4)];
           }
         }).error);
}

static long resident_kilobytes(void) {
  long pages;
  FILE *file = fopen("/proc/self/statm", "r");
  fscanf(file, "%*d %ld", &pages), fclose(file);
  return pages * (getpagesize() / 1024);
}

static double seconds(int clock) { return clock_gettime_nsec_np(clock) / 1e9; }

// Never waits, so only the queue's limit bounds the work in flight.
static void many(void) {
  long total = atol(option), settled = 0;
  __block long handled = 0;
  id<MTLBuffer> x = integers(1, 0, 0);
  for (long i = 0; i < total; i++) @autoreleasepool {
      id<MTLCommandBuffer> commands = with_affine([queue commandBuffer], i % 16 ? x : integers(1, 0, 0), 1, 1);
      if (i % 4 == 0) [commands addCompletedHandler:^(id done) { handled++; }];
      [commands commit];
      if (i == total / 10) settled = resident_kilobytes();
    }
  finished([queue commandBuffer]);
  fprintf(stderr, "%ld command buffers: memory grew by %ld KiB after the first tenth\n", total,
          resident_kilobytes() - settled);
  CHECK(at(x, 0) == total - (total + 15) / 16 && handled == (total + 3) / 4 && resident_kilobytes() - settled < 2048);
}

static void cost(void) {
  enum { ROUNDS = 200, DISPATCHES = 1000 };
  id<MTLBuffer> x = [device newBufferWithLength:4096 options:MTLResourceStorageModePrivate];
  double encoding = 0, all = 0, wall = 0;
  for (int round = -1; round < ROUNDS; round++) @autoreleasepool {
      if (!round) encoding = 0, all = seconds(CLOCK_PROCESS_CPUTIME_ID), wall = seconds(CLOCK_MONOTONIC);
      double start = seconds(CLOCK_THREAD_CPUTIME_ID);
      id<MTLCommandBuffer> commands = encoded([queue commandBuffer], @"affine", ^(Compute encoder) {
        for (int i = 0; i < DISPATCHES; i++) affine(encoder, x, 32 * (i % 8), 32, 1, i);
      });
      [commands commit];
      encoding += seconds(CLOCK_THREAD_CPUTIME_ID) - start;
      [commands waitUntilCompleted];
      CHECK(!commands.error);
    }
  double scale = 1e6 / ROUNDS / DISPATCHES;
  fprintf(stderr, "microseconds for a dispatch on %s: %.2f in the encoding thread, %.2f in all threads, %.2f elapsed\n",
          device.name.UTF8String, encoding * scale, (seconds(CLOCK_PROCESS_CPUTIME_ID) - all) * scale,
          (seconds(CLOCK_MONOTONIC) - wall) * scale);

  enum { TRIPS = 5000 };
  wall = seconds(CLOCK_MONOTONIC);
  for (int trip = 0; trip < TRIPS; trip++) @autoreleasepool {
      id<MTLCommandBuffer> commands =
          encoded([queue commandBuffer], @"affine", ^(Compute encoder) { affine(encoder, x, 0, 32, 1, trip); });
      [commands commit], [commands waitUntilCompleted];
    }
  fprintf(stderr, "microseconds to commit one dispatch and wait for it: %.1f\n",
          (seconds(CLOCK_MONOTONIC) - wall) * 1e6 / TRIPS);
}

int main(int count, char **arguments) {
  const struct {
    const char *name;
    void (*run)(void);
  } modes[] = {{"default", default_library},
               {"errors", errors},   {"misuse", misuse},     {"forks", forks}, {"signals", signals},
               {"leaving", leaving}, {"variants", variants}, {"many", many},   {"cost", cost}};
  setvbuf(stdout, NULL, _IONBF, 0);
  signal(SIGINT, SIG_DFL);
  option = arguments[3];
  @autoreleasepool {
    open_metal(arguments[1]);
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++)
      if (!strcmp(arguments[2], modes[i].name)) modes[i].run();
  }
  return finish();
}
