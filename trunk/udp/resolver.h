#pragma once

#include <future>

#include "trunk/udp/address.h"
#include "wire/time.h"

namespace ibemu::trunk {

/// Keeps track of what a name stands for. Nothing here waits for a look-up, not even the
/// destructor.
class Resolver {
 public:
  Resolver(HostAndPort name, LookUp look_up);

  /// Takes the answer if one has come, and asks again if it is time.
  void refresh(Instant now);

  const HostAndPort& name() const { return name_; }
  /// The last that were found, if any: a name server's failure does not make them wrong.
  const std::vector<SocketAddress>& addresses() const { return addresses_; }
  /// Empty if the last look-up worked.
  const std::string& problem() const { return problem_; }

 private:
  void take(const Addresses& answer);

  HostAndPort name_;
  LookUp look_up_;
  bool is_numeric_ = false;
  std::future<Addresses> answer_;
  Instant next_question_;
  std::vector<SocketAddress> addresses_;
  std::string problem_;
};

}  // namespace ibemu::trunk
