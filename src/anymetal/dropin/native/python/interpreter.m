// Starts Python inside the program, and leaves the program's signals and locale as they were.
#include "python/interpreter.h"

#include <dlfcn.h>
#include <locale.h>
#include <signal.h>

#import "python/python.h"

enum { BRIDGE_VERSION = 1 };  // VERSION in objects/bridge.py
struct Python py;

typedef struct { const char *executable, *library, *packages; } Paths;

// embedding.py writes the file.
static Paths read_paths(void) {
  Dl_info own;
  dladdr((void *)read_paths, &own);
  NSString *file = [am_string(own.dli_fname).stringByDeletingLastPathComponent stringByAppendingString:@"/python"];
  NSData *data = [NSData dataWithContentsOfFile:file];
  if (!data) am_fail("cannot read %s; run the program with `anymetal exec`", file.UTF8String);
  char *executable = memcpy(am_allocate(data.length + 3, 1), data.bytes, data.length);
  char *library = strchr(executable, 0) + 1;
  return (Paths){executable, library, strchr(library, 0) + 1};
}

static void *find(const char *name) {
  void *found = dlsym(RTLD_DEFAULT, name);
  if (!found) am_fail("this Python has no %s", name);
  return found;
}

static void find_api(Paths paths) {
  // Extension modules such as NumPy's expect Python's symbols to be global.
  if (!dlsym(RTLD_DEFAULT, "Py_IsInitialized") && !dlopen(paths.library, RTLD_NOW | RTLD_GLOBAL))
    am_fail("Metal programs need the shared library of %s (%s). Install your system's libpython package, or install "
            "anymetal in a Python that has one, such as uv's or conda-forge's",
            paths.executable, dlerror());
#define FIND_FUNCTION(result, name, ...) py.name = find(#name);
#define FIND_OBJECT(name) py.name = find(#name);
  PYTHON_FUNCTIONS(FIND_FUNCTION)
  PYTHON_OBJECTS(FIND_OBJECT)
  FIND_OBJECT(Py_Version)
}

// Returns with the GIL released.
static void initialise(Paths paths) {
  char *locale = strdup(setlocale(LC_CTYPE, NULL));
  struct sigaction interrupt;
  sigaction(SIGINT, NULL, &interrupt);
  int *utf8_mode = dlsym(RTLD_DEFAULT, "Py_UTF8Mode");
  if (utf8_mode) *utf8_mode = 1;
  // The name of a virtual environment's Python leads to that environment's packages.
  wchar_t *name = ((wchar_t * (*)(const char *, size_t *)) find("Py_DecodeLocale"))(paths.executable, NULL);
  ((void (*)(const wchar_t *))find("Py_SetProgramName"))(name);
  py.Py_InitializeEx(0);
  py.PyImport_ImportModule("signal");  // Its first import takes SIGINT.
  sigaction(SIGINT, &interrupt, NULL);
  setlocale(LC_CTYPE, locale);
  free(locale);
  py.PyEval_SaveThread();
}

// Python prepares its own forks, which it makes with the GIL held.
static __thread bool is_forking;
static __thread Gil gil_at_fork;

static void before_fork(void) {
  if (!(is_forking = py.Py_IsInitialized() && !py.PyGILState_Check())) return;
  am_finish_work();
  gil_at_fork = am_take_gil();
  py.PyOS_BeforeFork();
}

static void after_fork_in_parent(void) {
  if (is_forking) py.PyOS_AfterFork_Parent(), am_give_gil(gil_at_fork);
}

// The child keeps its thread state, since Python cannot make a new one in an interpreter that has had none left.
static void after_fork_in_child(void) {
  if (is_forking) py.PyOS_AfterFork_Child(), py.PyEval_SaveThread();
}

// Python is not shut down, since destructors that run later may still use Metal.
static void at_exit(void) {
  am_finish_work();
  Gil gil = am_take_gil();
  py.PyObject_CallMethod(py.PyImport_ImportModule("atexit"), "_run_exitfuncs", NULL);
  am_give_gil(gil);
}

// A program that is itself Python may wait for a command buffer with the GIL held, which that buffer may need.
static void *release_gil(void) {
  return py.Py_IsInitialized() && py.PyGILState_Check() ? py.PyEval_SaveThread() : NULL;
}

static void connect_to_bridge(Paths paths, bool is_embedded) {
  Gil gil = am_take_gil();
  PyObject *path = py.PySys_GetObject("path");
  py.PyObject_CallMethod(path, "insert", "iN", is_embedded ? 0 : (int)py.PySequence_Size(path),
                         py.PyUnicode_DecodeFSDefault(paths.packages));
  PyObject *bridge = py.PyImport_ImportModule("anymetal.dropin.objects.bridge");
  if (!bridge || !py.PyObject_CallMethod(bridge, "start", "iKi", BRIDGE_VERSION, am_finish_work, is_embedded)) {
    py.PyErr_Print();
    am_fail("cannot load anymetal, which is installed in %s", paths.executable);
  }
  py.call = py.PyObject_GetAttrString(bridge, "call");
  am_give_gil(gil);
}

static void start(void) {
  Paths paths = read_paths();
  find_api(paths);
  bool is_embedded = !py.Py_IsInitialized();
  // NumPy starts threads as it loads. They inherit this mask, and so never take the program's signals.
  sigset_t previous;
  am_block_signals(&previous);
  if (is_embedded) initialise(paths);
  connect_to_bridge(paths, is_embedded);
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
  if (is_embedded) atexit(at_exit);
  am_around_sleep = (AroundSleep){release_gil, py.PyEval_RestoreThread};
}

void am_start_python(void) {
  static dispatch_once_t once;
  dispatch_once(&once, ^{ start(); });
}
