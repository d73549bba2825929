// Lets any thread of the program run Python, whatever the others are doing.
#include "python/interpreter.h"
#include "system/failure.h"

// Making a thread state takes a lock of Python's without the GIL. In 3.11, a child that is forked just then hangs on
// that lock. From 3.13 on, Python holds it across a fork itself, and ours would deadlock with it.
enum { LOCKS_FOR_FORKS = 0x030D0000 };
static pthread_mutex_t states_lock = PTHREAD_MUTEX_INITIALIZER;
HOLD_ACROSS_FORK(states_lock)

static void *new_thread_state(void) {
  LOCKED(states_lock);
  return py.PyThreadState_New(py.PyInterpreterState_Main());
}

Gil am_take_gil(void) {
  if (*py.Py_Version >= LOCKS_FOR_FORKS || py.PyGILState_GetThisThreadState())
    return (Gil){.earlier = py.PyGILState_Ensure()};
  Gil gil = {.own_state = new_thread_state()};
  py.PyEval_RestoreThread(gil.own_state);
  return gil;
}

void am_give_gil(Gil gil) {
  if (!gil.own_state) return py.PyGILState_Release(gil.earlier);
  py.PyThreadState_Clear(gil.own_state);
  py.PyThreadState_DeleteCurrent();
}
