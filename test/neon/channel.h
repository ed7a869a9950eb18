// How the addon hands a launch to NEON kernels that run under an emulator, in another process. Both ends are
// little-endian, with the same sizes of numbers.
//
//   at the start   <- the panel width, the number of prebuilt kernels, their names
//   load           -> a path, the number of names, the names                   <- an error, empty if there is none
//   launch         -> the kernel, the threads, sizes, scalars, regions, operands   <- a Report, each region's bytes
#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <stdexcept>
#include <string>
#include <vector>

#include "../../native/kernels/abi.h"

namespace tf {

enum class Request : i64 { load, launch };

struct Report {
  Fault fault;
  i64 value, limit;
};

// The bytes under some operands. Operands that overlap share a region, so that they still do at the other end.
struct Region {
  u64 address, bytes;
};

struct PlacedOperand {
  u64 region, offset;
  DType dtype;
};

struct ChannelClosed : std::runtime_error {
  ChannelClosed() : runtime_error("the other process has ended") {}
};

class Channel {
 public:
  explicit Channel(int socket) : socket_(socket) {}

  void sendBytes(const void* data, size_t bytes) { unsent_.append(static_cast<const char*>(data), bytes); }

  template <class Value>
  void send(const Value& value) {
    sendBytes(&value, sizeof value);
  }

  template <class Item>
  void sendList(const Item* items, size_t count) {
    send(u64(count));
    sendBytes(items, count * sizeof(Item));
  }

  void sendText(const std::string& text) { sendList(text.data(), text.size()); }

  void flush() {
    transfer(unsent_.size(),
             [&](size_t at, size_t bytes) { return ::send(socket_, &unsent_[at], bytes, MSG_NOSIGNAL); });
    unsent_.clear();
  }

  void receiveBytes(void* data, size_t bytes) {
    transfer(bytes, [&](size_t at, size_t left) { return read(socket_, static_cast<char*>(data) + at, left); });
  }

  template <class Value>
  Value receive() {
    Value value;
    receiveBytes(&value, sizeof value);
    return value;
  }

  template <class Item>
  std::vector<Item> receiveList() {
    std::vector<Item> items(receive<u64>());
    receiveBytes(items.data(), items.size() * sizeof(Item));
    return items;
  }

  std::string receiveText() {
    const std::vector<char> text = receiveList<char>();
    return {text.begin(), text.end()};
  }

 private:
  template <class Step>
  static void transfer(size_t bytes, Step step) {
    for (size_t done = 0; done < bytes;) {
      const ssize_t moved = step(done, bytes - done);
      if (moved > 0) {
        done += moved;
      } else if (moved == 0 || errno != EINTR) {
        throw ChannelClosed();
      }
    }
  }

  const int socket_;
  std::string unsent_;
};

}  // namespace tf
