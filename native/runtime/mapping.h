// A part of a file, mapped read-only.
//
// A write to a mapped file changes the mapping, and truncating it makes a read raise SIGBUS. So the file is leased
// where the system allows: a writer's open() then waits until each mapping has been replaced with a copy.
#pragma once

#include <cstddef>

namespace tf {

class Mapping {
 public:
  // Throws std::runtime_error, also when the file does not have these bytes, or cannot have a lease that is needed.
  Mapping(int descriptor, size_t position, size_t bytes, bool needsLease);
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  char* data() const { return pages_ + lead_; }

 private:
  class Leases;

  void replaceWithCopy();

  // From the start of the first page.
  const size_t lead_, bytes_;
  char* pages_;
};

}  // namespace tf
