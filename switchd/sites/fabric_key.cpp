#include "switchd/sites/fabric_key.h"

#include <fmt/core.h>

#include "ipc/control/environment.h"
#include "os/error.h"
#include "trunk/key_file.h"

namespace ibemu::switchd::sites {
namespace {

constexpr const char* kKeyFileVariable = "IBEMU_TRUNK_KEY_FILE";

std::string choose_key_file(const std::string& topology_file) {
  const std::string_view chosen = ipc::environment(kKeyFileVariable);
  if (chosen.empty()) return topology_file.empty() ? trunk::default_key_file() : topology_file;
  if (chosen.starts_with('/')) return std::string{chosen};
  throw os::Error(EINVAL, fmt::format("{} must be the key file's absolute path", kKeyFileVariable));
}

}  // namespace

const trunk::Key& FabricKey::get() {
  if (!key_) {
    path_ = choose_key_file(path_);
    is_new_ = trunk::create_key_file(path_);
    key_ = trunk::read_key_file(path_);
  }
  return *key_;
}

void FabricKey::on_wrong_key(const std::string& site) {
  try {
    if (const auto latest = trunk::read_key_file(path_); latest.bytes != get().bytes) {
      key_ = latest;
      is_new_ = false;
      return;
    }
  } catch (const std::system_error& failure) {
    return warn(site, fmt::format("site {} has another key, and {}", site, failure.what()));
  }
  warn(site, fmt::format("site {0} has another key than the one in {1}{2}. Copy site {0}'s key "
                         "file to that path, or this one over site {0}'s, with 'scp -p'; the "
                         "trunks then come up with no restart",
                         site, path_, is_new_ ? ", which was missing and has just been made" : ""));
}

void FabricKey::on_unencrypted_peer(const std::string& site) {
  warn(site, fmt::format("site {} runs an older ibemu, which does not encrypt its trunks. Upgrade "
                         "it, and if it is on another machine, copy the key file {} to "
                         "~/.config/ibemu/trunk.key there",
                         site, path_));
}

void FabricKey::on_connected(const std::string& site) {
  std::erase_if(site_of_warning_, [&](const auto& entry) {
    if (entry.second == site) warnings_.withdraw(entry.first);
    return entry.second == site;
  });
}

void FabricKey::warn(const std::string& site, const std::string& message) {
  if (site_of_warning_.emplace(message, site).second) warnings_.add(message);
}

}  // namespace ibemu::switchd::sites
