// The part of Python's C API that the library uses. It is looked up by name, so that one build suits every version.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

typedef struct PyObject PyObject;

#define PYTHON_FUNCTIONS(X)                                                        \
  X(int, Py_IsInitialized, void)                                                   \
  X(void, Py_InitializeEx, int)                                                    \
  X(int, PyGILState_Ensure, void)                                                  \
  X(void, PyGILState_Release, int)                                                 \
  X(int, PyGILState_Check, void)                                                   \
  X(void *, PyGILState_GetThisThreadState, void)                                   \
  X(void *, PyInterpreterState_Main, void)                                         \
  X(void *, PyThreadState_New, void *)                                             \
  X(void, PyThreadState_Clear, void *)                                             \
  X(void, PyThreadState_DeleteCurrent, void)                                       \
  X(void *, PyEval_SaveThread, void)                                               \
  X(void, PyEval_RestoreThread, void *)                                            \
  X(void, PyOS_BeforeFork, void)                                                   \
  X(void, PyOS_AfterFork_Parent, void)                                             \
  X(void, PyOS_AfterFork_Child, void)                                              \
  X(void, Py_IncRef, PyObject *)                                                   \
  X(void, Py_DecRef, PyObject *)                                                   \
  X(void, PyErr_Print, void)                                                       \
  X(PyObject *, PyErr_Occurred, void)                                              \
  X(PyObject *, PyImport_ImportModule, const char *)                               \
  X(PyObject *, PySys_GetObject, const char *)                                     \
  X(PyObject *, PyObject_GetAttrString, PyObject *, const char *)                  \
  X(PyObject *, PyObject_CallFunction, PyObject *, const char *, ...)              \
  X(PyObject *, PyObject_CallMethod, PyObject *, const char *, const char *, ...)  \
  X(int, PyObject_IsInstance, PyObject *, PyObject *)                              \
  X(PyObject *, PyLong_FromLongLong, long long)                                    \
  X(PyObject *, PyLong_FromUnsignedLongLong, unsigned long long)                   \
  X(unsigned long long, PyLong_AsUnsignedLongLongMask, PyObject *)                 \
  X(PyObject *, PyFloat_FromDouble, double)                                        \
  X(PyObject *, PyUnicode_DecodeFSDefault, const char *)                           \
  X(PyObject *, PyUnicode_DecodeUTF16, const char *, ssize_t, const char *, int *) \
  X(PyObject *, PyUnicode_AsEncodedString, PyObject *, const char *, const char *) \
  X(PyObject *, PyBytes_FromStringAndSize, const char *, ssize_t)                  \
  X(int, PyBytes_AsStringAndSize, PyObject *, char **, ssize_t *)                  \
  X(PyObject *, PyTuple_New, ssize_t)                                              \
  X(int, PyTuple_SetItem, PyObject *, ssize_t, PyObject *)                         \
  X(ssize_t, PySequence_Size, PyObject *)                                          \
  X(PyObject *, PySequence_GetItem, PyObject *, ssize_t)                           \
  X(PyObject *, PyDict_New, void)                                                  \
  X(int, PyDict_SetItem, PyObject *, PyObject *, PyObject *)                       \
  X(int, PyDict_Next, PyObject *, ssize_t *, PyObject **, PyObject **)
#define PYTHON_OBJECTS(X) \
  X(_Py_NoneStruct) X(PyLong_Type) X(PyUnicode_Type) X(PyBytes_Type) X(PyTuple_Type) X(PyList_Type) X(PyDict_Type)

#define DECLARE_FUNCTION(result, name, ...) result (*name)(__VA_ARGS__);
#define DECLARE_OBJECT(name) PyObject *name;
struct Python {
  PYTHON_FUNCTIONS(DECLARE_FUNCTION)
  PYTHON_OBJECTS(DECLARE_OBJECT)
  const unsigned long *Py_Version;
  PyObject *call;  // bridge.call
};

typedef struct { int earlier; void *own_state; } Gil;

#pragma GCC visibility push(hidden)
extern struct Python py;
// Loads Python, or joins the one that the program runs in. Ends the program if it cannot.
void am_start_python(void);
// In place of PyGILState_Ensure and PyGILState_Release.
Gil am_take_gil(void);
void am_give_gil(Gil);
#pragma GCC visibility pop
