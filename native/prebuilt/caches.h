// The sizes of one core's data caches, from which the cores of matmul and convolution choose their blocks. A block's
// shape never changes the order of a sum, so results do not depend on them.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include "common.h"

namespace tf::TF_ISA {

// Linux writes it as "1024K". sysconf knows it only with glibc on x64.
inline i64 listedCacheBytes(const char* path) {
  char text[8] = {};
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  const i64 length = read(file, text, sizeof text - 1);
  close(file);
  i64 kilobytes = 0, at = 0;
  for (; at < length && text[at] >= '0' && text[at] <= '9'; at++) kilobytes = 10 * kilobytes + (text[at] - '0');
  return text[at] == 'K' ? kilobytes << 10 : 0;
}

inline i64 firstLevelCacheBytes() {
  static const i64 listed = listedCacheBytes("/sys/devices/system/cpu/cpu0/cache/index0/size");
  return larger(listed, 32 << 10);
}

inline i64 secondLevelCacheBytes() {
  static const i64 listed = listedCacheBytes("/sys/devices/system/cpu/cpu0/cache/index2/size");
#if defined(_SC_LEVEL2_CACHE_SIZE)
  static const i64 bytes = listed > 0 ? listed : sysconf(_SC_LEVEL2_CACHE_SIZE);
#else
  const i64 bytes = listed;
#endif
  return bytes > 0 ? bytes : 512 << 10;
}

}  // namespace tf::TF_ISA
