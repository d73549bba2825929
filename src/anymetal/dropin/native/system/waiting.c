#include "system/waiting.h"

#include <dispatch/dispatch.h>
#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <mach/mach_time.h>
#include <os/lock.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

#include "system/failure.h"

enum { SPIN_NANOSECONDS = 50000 };

AroundSleep am_around_sleep;
unsigned long am_fork_count;
static void count_fork(void) { am_fork_count++; }
__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, count_fork); }

static bool sleep_while(uint32_t *word, uint32_t value, uint64_t deadline) {
  struct timespec until = {deadline / NSEC_PER_SEC, deadline % NSEC_PER_SEC};
  int saved = errno;
  bool timed_out = syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, value,
                           deadline == DISPATCH_TIME_FOREVER ? NULL : &until, NULL, FUTEX_BITSET_MATCH_ANY) &&
                   errno == ETIMEDOUT;
  errno = saved;
  return !timed_out;
}

// Waking a thread takes longer than a small command buffer, so a waiter looks for a moment before it sleeps.
static bool changes_soon(uint32_t *word, uint32_t value) {
  for (uint64_t end = mach_absolute_time() + SPIN_NANOSECONDS; mach_absolute_time() < end; sched_yield())
    if (__atomic_load_n(word, __ATOMIC_RELAXED) != value) return true;
  return false;
}

static void wake(uint32_t *word, int count) { syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, count); }

bool am_wait(Condition *condition, pthread_mutex_t *mutex, uint64_t deadline) {
  if (deadline == DISPATCH_TIME_NOW) return false;
  uint32_t seen = condition->changes;
  condition->waiters++;
  pthread_mutex_unlock(mutex);
  void *state = am_around_sleep.before ? am_around_sleep.before() : NULL;
  bool in_time = changes_soon(&condition->changes, seen) || sleep_while(&condition->changes, seen, deadline);
  if (state) am_around_sleep.after(state);
  pthread_mutex_lock(mutex);
  condition->waiters--;
  return in_time;
}

static void announce(Condition *condition, int count) {
  __atomic_fetch_add(&condition->changes, 1, __ATOMIC_RELAXED);
  if (condition->waiters) wake(&condition->changes, count);
}

void am_wake_one(Condition *condition) { announce(condition, 1); }
void am_wake_all(Condition *condition) { announce(condition, INT_MAX); }

void am_block_signals(sigset_t *previous) {
  sigset_t blocked;
  sigfillset(&blocked);
  const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT, SIGSYS, SIGPIPE, SIGPROF, SIGURG};
  for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) sigdelset(&blocked, faults[i]);
  pthread_sigmask(SIG_SETMASK, &blocked, previous);
}

void am_start_thread(void *(*function)(void *), void *argument) {
  sigset_t previous;
  am_block_signals(&previous);
  pthread_t thread;
  int error = pthread_create(&thread, NULL, function, argument);
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
  if (error) am_fail("cannot start a thread: %s", strerror(error));
  pthread_detach(thread);
}

int am_thread_id(void) { return syscall(SYS_gettid); }

enum { FREE, HELD, WANTED };

bool os_unfair_lock_trylock(os_unfair_lock_t lock) { return __sync_bool_compare_and_swap(&lock->state, FREE, HELD); }

void os_unfair_lock_lock(os_unfair_lock_t lock) {
  if (os_unfair_lock_trylock(lock)) return;
  while (__atomic_exchange_n(&lock->state, WANTED, __ATOMIC_ACQUIRE) != FREE)
    sleep_while(&lock->state, WANTED, DISPATCH_TIME_FOREVER);
}

void os_unfair_lock_unlock(os_unfair_lock_t lock) {
  if (__atomic_exchange_n(&lock->state, FREE, __ATOMIC_RELEASE) == WANTED) wake(&lock->state, 1);
}
