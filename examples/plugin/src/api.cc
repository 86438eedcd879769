// Every function starts as a stub, so one that an upgrade adds is never a null pointer.
#include "xla/pjrt/c/pjrt_c_api.h"

PJRT_Error *Unimplemented(const char *name);

template <class Result> Result Refuse(const char *name) {
  return Unimplemented(name);
}
template <> void Refuse<void>(const char *) {}

void FillWithStubs(PJRT_Api &api) {
#define STUB(name)                                                             \
  api.name = [](name##_Args *args) {                                           \
    return Refuse<decltype(PJRT_Api().name(args))>(#name);                     \
  }
#include "stubs.inc"
#undef STUB
}
