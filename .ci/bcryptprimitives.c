// Rust's standard library gets its random bytes from this library, which Wine 8 lacks.
#include <windows.h>
#include <ntsecapi.h>

__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE *buffer, SIZE_T length) {
  return RtlGenRandom(buffer, (ULONG)length);
}
