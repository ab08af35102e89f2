#pragma once

#include <algorithm>
#include <exception>
#include <optional>
#include <string>
#include <vector>

#include "ipc/control/messages/common.h"

namespace ibemu::switchd {

/// What each site has contributed to a request that concerns them all, in the topology's order of
/// sites, so that every site gives the same reply. It is plain data.
template <typename Share>
class Shares {
 public:
  /// A site that cannot be reached has neither a share nor a refusal.
  struct Entry {
    std::string site;
    std::optional<Share> share;
    std::exception_ptr refusal;

    bool is_reachable() const { return share || refusal; }
    /// The site must be reachable. If it has refused the request, this throws its refusal.
    const Share& get() const {
      if (refusal) std::rethrow_exception(refusal);
      return *share;
    }
  };

  /// Adds a site, whose share is what `compute()` returns or throws.
  void add(std::string site, bool is_own, const auto& compute) {
    if (is_own) own_ = entries_.size();
    Entry& entry = entries_.emplace_back(Entry{std::move(site)});
    try {
      entry.share = compute();
    } catch (const std::exception&) {
      entry.refusal = std::current_exception();
    }
  }
  void add_unreachable(std::string site) { entries_.push_back({std::move(site)}); }

  const std::vector<Entry>& entries() const { return entries_; }
  /// Returns the share of this daemon's site, or throws its refusal.
  const Share& own() const { return entries_.at(own_).get(); }
  /// Returns null if the site cannot be reached, and throws its refusal.
  const Share* of(const std::string& site) const {
    const auto found = std::ranges::find(entries_, site, &Entry::site);
    return found != entries_.end() && found->is_reachable() ? &found->get() : nullptr;
  }

  /// Returns this site's share with the list of sites filled in, and with each of `lists` replaced
  /// by the items of all sites. Throws any site's refusal, unless there is no list.
  template <typename... Items>
  Share joined(std::vector<Items> Share::*... lists) const {
    Share all = own();
    ((all.*lists = concatenate(lists)), ...);
    for (const Entry& entry : entries_) all.sites.push_back({entry.site, entry.is_reachable()});
    return all;
  }

 private:
  template <typename Item>
  std::vector<Item> concatenate(std::vector<Item> Share::* list) const {
    std::vector<Item> all;
    for (const Entry& entry : entries_) {
      if (!entry.is_reachable()) continue;
      for (Item item : entry.get().*list) {
        if constexpr (requires { item.site; }) item.site = entry.site;
        all.push_back(std::move(item));
      }
    }
    return all;
  }

  std::vector<Entry> entries_;
  std::size_t own_ = 0;
};

}  // namespace ibemu::switchd
