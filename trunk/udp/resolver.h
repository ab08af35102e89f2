#pragma once

#include <future>

#include "trunk/udp/address.h"
#include "wire/time.h"

namespace ibemu::trunk {

/// Keeps the addresses of a host name up to date. Each look-up runs on a detached thread, so
/// nothing here blocks, not even the destructor. `look_up` is called on those threads, and may
/// outlive the resolver. The resolver itself belongs to one thread.
class Resolver {
 public:
  Resolver(HostAndPort name, LookUp look_up);

  /// Takes the result of a look-up if one has finished, or starts the next if it is due.
  void refresh(Instant now);

  const HostAndPort& name() const { return name_; }
  /// Returns the addresses that were last found. They are kept when a later look-up fails.
  const std::vector<UdpAddress>& addresses() const { return addresses_; }
  /// Returns why the addresses are missing or may be outdated, or an empty string if the last
  /// look-up worked.
  const std::string& problem() const { return problem_; }

 private:
  void take(const Addresses& answer);

  HostAndPort name_;
  LookUp look_up_;
  bool is_numeric_ = false;
  std::future<Addresses> answer_;
  Instant next_look_up_;
  std::vector<UdpAddress> addresses_;
  std::string problem_;
};

}  // namespace ibemu::trunk
