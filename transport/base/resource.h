// What the objects of the verbs API have in common.
#pragma once

#include <infiniband/verbs.h>

#include <cassert>
#include <utility>

namespace ibemu::transport {

/// An object that others depend on, and that must not be destroyed while they do. Its count of
/// users is not atomic, so whoever makes or destroys a Use holds the lock that guards the object.
class Resource {
 public:
  Resource() = default;
  Resource(const Resource&) = delete;
  Resource& operator=(const Resource&) = delete;
  ~Resource() { assert(!in_use()); }

  bool in_use() const { return users_ != 0; }

 private:
  template <typename T>
  friend class Use;

  unsigned users_ = 0;
};

/// A pointer, perhaps null, that keeps a resource in use. It takes no lock: callers serialise
/// access to an adapter and all its objects.
template <typename T>
class Use {
 public:
  Use(T* resource = nullptr) : resource_(resource) {
    if (resource_) ++resource_->users_;
  }
  Use(const Use& other) : Use(other.resource_) {}
  Use& operator=(Use other) {
    std::swap(resource_, other.resource_);
    return *this;
  }
  ~Use() {
    if (resource_) --resource_->users_;
  }

  T* get() const { return resource_; }
  T* operator->() const { return resource_; }
  T& operator*() const { return *resource_; }
  explicit operator bool() const { return resource_ != nullptr; }

 private:
  T* resource_;
};

/// Receives the events of one CQ, SRQ or QP. It is called from within the adapter's functions, and
/// so under whatever lock their caller holds. It must not call back into the adapter or its
/// objects.
class Listener {
 public:
  virtual ~Listener() = default;

  virtual void on_async_event(ibv_event_type type) = 0;
  /// Is called when an armed CQ has gained a completion, which disarms it.
  virtual void on_completion_event() {}
};

}  // namespace ibemu::transport
