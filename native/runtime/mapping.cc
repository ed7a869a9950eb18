#include "mapping.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <condition_variable>
#include <cstring>
#include <list>
#include <mutex>
#include <stdexcept>
#include <system_error>
#include <thread>
#include <vector>

#include "totals.h"

namespace tf {
namespace {

[[noreturn]] void refuseWithErrno() { throw std::system_error(errno, std::generic_category(), "cannot map the file"); }

struct stat statusOf(int descriptor) {
  struct stat status;
  if (fstat(descriptor, &status) != 0) refuseWithErrno();
  return status;
}

}  // namespace

#if defined(__linux__)

// The process's read leases, one for each file, and the thread that answers when a writer breaks one.
class Mapping::Leases {
 public:
  // Never destroyed, because its thread is still there at exit.
  static Leases& shared() {
    static Leases& leases = *new Leases;
    return leases;
  }

  // False unless this user owns the file, nobody has it open for writing, and its file system has leases.
  bool add(Mapping* mapping, int descriptor) {
    const struct stat status = statusOf(descriptor);
    std::unique_lock lock(mutex_);
    if (watcher_ == 0) startWatcher(lock);
    for (Lease& lease : leases_) {
      if (lease.device != status.st_dev || lease.inode != status.st_ino) continue;
      lease.mappings.push_back(mapping);
      return true;
    }
    Lease& lease = leases_.emplace_back(Lease{status.st_dev, status.st_ino, -1, {mapping}});
    lease.descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    const f_owner_ex owner{F_OWNER_TID, watcher_};
    if (fcntl(lease.descriptor, F_SETOWN_EX, &owner) == 0 && fcntl(lease.descriptor, F_SETSIG, breakSignal) == 0 &&
        fcntl(lease.descriptor, F_SETLEASE, F_RDLCK) == 0) {
      return true;
    }
    lease.mappings.clear();
    releaseUnused();
    return false;
  }

  void remove(Mapping* mapping) {
    std::lock_guard lock(mutex_);
    for (Lease& lease : leases_) {
      lease.mappings.erase(std::remove(lease.mappings.begin(), lease.mappings.end(), mapping), lease.mappings.end());
    }
    releaseUnused();
  }

 private:
  // It goes to the watcher alone, which has it blocked. The usual SIGIO would end the process if it ever strayed.
  static constexpr int breakSignal = SIGURG;

  struct Lease {
    dev_t device;
    ino_t inode;
    int descriptor;
    std::vector<Mapping*> mappings;
  };

  void startWatcher(std::unique_lock<std::mutex>& lock) {
    if (!isStarted_) std::thread([this] { watch(); }).detach();
    isStarted_ = true;
    watcherReady_.wait(lock, [this] { return watcher_ != 0; });
  }

  void watch() {
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, breakSignal);
    pthread_sigmask(SIG_BLOCK, &awaited, nullptr);
    std::unique_lock lock(mutex_);
    watcher_ = pid_t(syscall(SYS_gettid));
    watcherReady_.notify_all();
    for (;;) {
      lock.unlock();
      sigwaitinfo(&awaited, nullptr);
      lock.lock();
      // Several breaks can arrive as one signal.
      for (Lease& lease : leases_) {
        if (fcntl(lease.descriptor, F_GETLEASE) == F_RDLCK) continue;
        for (Mapping* mapping : lease.mappings) mapping->replaceWithCopy();
        lease.mappings.clear();
      }
      releaseUnused();
    }
  }

  void releaseUnused() {
    leases_.remove_if([](const Lease& lease) {
      if (lease.mappings.empty() && lease.descriptor >= 0) {
        fcntl(lease.descriptor, F_SETLEASE, F_UNLCK);
        close(lease.descriptor);
      }
      return lease.mappings.empty();
    });
  }

  std::mutex mutex_;
  std::condition_variable watcherReady_;
  bool isStarted_ = false;
  pid_t watcher_ = 0;
  std::list<Lease> leases_;
};

// In one step and at the same address, so kernels read on meanwhile.
void Mapping::replaceWithCopy() {
  const size_t bytes = lead_ + bytes_;
  // Shared, because the pages that `releasePages` drops must come back as they were, not as zeros.
  void* copy = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (copy == MAP_FAILED) return;
  std::memcpy(copy, pages_, bytes);
  if (mremap(copy, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, pages_) == MAP_FAILED) munmap(copy, bytes);
}

#else

class Mapping::Leases {
 public:
  static Leases shared() { return {}; }
  bool add(Mapping*, int) { return false; }
  void remove(Mapping*) {}
};

#endif

Mapping::Mapping(int descriptor, size_t position, size_t bytes, bool needsLease)
    : lead_(position % sysconf(_SC_PAGESIZE)), bytes_(bytes) {
  const auto checkLength = [&] {
    if (position + bytes > size_t(statusOf(descriptor).st_size)) {
      throw std::runtime_error("cannot map bytes past the end of the file");
    }
  };
  checkLength();
  void* mapped = mmap(nullptr, lead_ + bytes, PROT_READ, MAP_PRIVATE, descriptor, off_t(position - lead_));
  if (mapped == MAP_FAILED) refuseWithErrno();
  pages_ = static_cast<char*>(mapped);
  try {
    if (!Leases::shared().add(this, descriptor) && needsLease) throw std::runtime_error("cannot lease the file");
    // It may have been cut before the lease began.
    checkLength();
  } catch (...) {
    Leases::shared().remove(this);
    munmap(pages_, lead_ + bytes_);
    throw;
  }
  totals.mappedBytes += bytes_;
}

Mapping::~Mapping() {
  Leases::shared().remove(this);
  munmap(pages_, lead_ + bytes_);
  totals.mappedBytes -= bytes_;
}

}  // namespace tf
