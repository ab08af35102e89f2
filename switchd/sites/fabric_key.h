#pragma once

#include <map>
#include <optional>
#include <string>

#include "switchd/base/warnings.h"
#include "trunk/base/key.h"

namespace ibemu::switchd::sites {

/// Keeps the key of a site's encrypted trunks, and the warnings about sites that do not share it.
/// It reads a file and adds warnings, and is used on the daemon's one thread.
class FabricKey {
 public:
  /// `topology_file` is the key file that the topology names, if any.
  FabricKey(std::string topology_file, Warnings& warnings)
      : path_(std::move(topology_file)), warnings_(warnings) {}

  /// The first call reads the key's file, which it makes if need be, and throws if it cannot.
  /// The reference lasts, and follows the file when that is read again.
  const trunk::Key& get();

  /// Reads the file again, so that a copy of the other site's needs no restart, and warns if that
  /// changes nothing.
  void on_wrong_key(const std::string& site);
  void on_unencrypted_peer(const std::string& site);
  /// Withdraws the warnings about the site.
  void on_connected(const std::string& site);

 private:
  void warn(const std::string& site, const std::string& message);

  std::string path_;
  Warnings& warnings_;
  std::optional<trunk::Key> key_;
  bool is_new_ = false;  ///< This daemon found no file, and made the key.
  std::map<std::string, std::string> site_of_warning_;
};

}  // namespace ibemu::switchd::sites
