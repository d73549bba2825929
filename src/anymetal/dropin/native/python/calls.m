// Calls Python, and converts between Foundation's values and Python's.
#include "python/interpreter.h"
#import "python/python.h"

@implementation AMPython {
 @public
  PyObject *_object;
}

- (void)dealloc {
  if (!py.Py_IsInitialized()) return;
  Gil gil = am_take_gil();
  py.Py_DecRef(_object);
  am_give_gil(gil);
}
@end

static PyObject *kept(PyObject *object) { return py.Py_IncRef(object), object; }

static PyObject *from_number(NSNumber *number) {
  char type = *number.objCType;
  if (type == 'f' || type == 'd') return py.PyFloat_FromDouble(number.doubleValue);
  return strchr("CSILQ", type) ? py.PyLong_FromUnsignedLongLong(number.unsignedLongLongValue)
                               : py.PyLong_FromLongLong(number.longLongValue);
}

static PyObject *to_python(id value) {
  if ([value isKindOfClass:NSNumber.class]) return from_number(value);
  if ([value isKindOfClass:AMPython.class]) return kept(((AMPython *)value)->_object);
  if (!am_or_nil(value)) return kept(py._Py_NoneStruct);
  if ([value isKindOfClass:NSData.class]) return py.PyBytes_FromStringAndSize([value bytes], [value length]);
  if ([value isKindOfClass:NSArray.class]) {
    PyObject *tuple = py.PyTuple_New([value count]);
    ssize_t index = 0;
    for (id item in value) py.PyTuple_SetItem(tuple, index++, to_python(item));
    return tuple;
  }
  if ([value isKindOfClass:NSDictionary.class]) {
    PyObject *dictionary = py.PyDict_New();
    for (id name in value) {
      PyObject *key = to_python(name), *item = to_python(value[name]);
      py.PyDict_SetItem(dictionary, key, item);
      py.Py_DecRef(key), py.Py_DecRef(item);
    }
    return dictionary;
  }
  __attribute__((objc_precise_lifetime)) NSString *string = [value description];
  Text text = string.am_text;
  return py.PyUnicode_DecodeUTF16((const char *)text.units, 2 * text.length, "surrogatepass", &(int){-1});
}

static id from_python(PyObject *value) {
  if (value == py._Py_NoneStruct) return NSNull.null;
  if (py.PyObject_IsInstance(value, py.PyLong_Type)) return @(py.PyLong_AsUnsignedLongLongMask(value));
  char *bytes;
  ssize_t size;
  if (py.PyObject_IsInstance(value, py.PyBytes_Type))
    return py.PyBytes_AsStringAndSize(value, &bytes, &size), [NSData dataWithBytes:bytes length:size];
  if (py.PyObject_IsInstance(value, py.PyUnicode_Type)) {
    PyObject *encoded = py.PyUnicode_AsEncodedString(value, "utf-8", "backslashreplace");
    py.PyBytes_AsStringAndSize(encoded, &bytes, &size);
    NSString *string = am_string(bytes);
    return py.Py_DecRef(encoded), string;
  }
  if (py.PyObject_IsInstance(value, py.PyTuple_Type) || py.PyObject_IsInstance(value, py.PyList_Type)) {
    NSMutableArray *array = [NSMutableArray new];
    for (ssize_t index = 0, count = py.PySequence_Size(value); index < count; index++) {
      PyObject *item = py.PySequence_GetItem(value, index);
      [array addObject:from_python(item)];
      py.Py_DecRef(item);
    }
    return array;
  }
  if (py.PyObject_IsInstance(value, py.PyDict_Type)) {
    NSMutableDictionary *dictionary = [NSMutableDictionary new];
    PyObject *key, *item;
    for (ssize_t at = 0; py.PyDict_Next(value, &at, &key, &item);) dictionary[from_python(key)] = from_python(item);
    return dictionary;
  }
  AMPython *handle = [AMPython new];
  handle->_object = kept(value);
  return handle;
}

id am_try(const char *name, NSArray *arguments, NSString *__strong *problem) {
  am_start_python();
  if (!py.Py_IsInitialized()) return *problem = @"Python has shut down", nil;
  int saved_errno = errno;
  Gil gil = am_take_gil();
  NSArray *pair;
  @autoreleasepool {
    PyObject *result = py.PyObject_CallFunction(py.call, "sN", name, to_python(arguments));
    if (!result) py.PyErr_Print();  // Only Ctrl-C, in a program that is Python, gets this far.
    pair = result ? from_python(result) : @[ NSNull.null, @"it was interrupted" ];
    py.Py_DecRef(result);
    am_give_gil(gil);
    errno = saved_errno;
    *problem = am_or_nil(pair[1]);
    return am_or_nil(pair[0]);
  }
}

id am_call(const char *name, NSArray *arguments) {
  NSString *problem;
  id result = am_try(name, arguments, &problem);
  if (problem) am_fail("%s", problem.UTF8String);
  return result;
}

id am_call_or_complain(const char *name, NSArray *arguments) {
  NSString *problem;
  id result = am_try(name, arguments, &problem);
  if (problem) am_complain(problem);
  return result;
}

static pthread_mutex_t complaints = PTHREAD_MUTEX_INITIALIZER;
HOLD_ACROSS_FORK(complaints)

void am_complain(NSString *message) {
  enum { MOST_REMEMBERED = 1000 };
  NSMutableSet *printed = SHARED([NSMutableSet new]);
  LOCKED(complaints);
  if ([printed containsObject:message]) return;
  if (printed.count == MOST_REMEMBERED) [printed removeAllObjects];
  [printed addObject:message];
  fprintf(stderr, "anymetal: error: %s\n", message.UTF8String);
}
