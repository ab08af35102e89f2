#pragma once

#include <map>
#include <memory>

#include "provider/abi/libibverbs.h"
#include "provider/engine/engines.h"
#include "transport/base/refusal.h"

namespace ibemu::provider {

using transport::require;
using transport::require_supported;
using transport::Use;

/// What the program creates on a context. Each kind is also the ibv_ struct that the program sees.
class Object : public transport::Resource {
 public:
  using Kind = ipc::ObjectKind;

  explicit Object(Kind kind) : kind_(kind) {}
  virtual ~Object() = default;

  Kind kind() const { return kind_; }
  virtual bool is_busy() const { return in_use(); }

  /// These are the steps of destruction. retire() ends the object's work, under the engine's lock.
  /// The other two may take long, and run without it. The destructor runs under it again.
  virtual void retire() {}
  virtual void release_memory() {}
  virtual void await_acknowledgements() {}

 private:
  Kind kind_;
};

/// An open device.
class Context {
 public:
  Context(std::string_view device, abi::OwnedContext verbs);
  Context(const Context&) = delete;
  ~Context();

  /// Ends the objects that the program has left, as the kernel does, and deletes the context.
  ///
  /// Garbage collectors destroy objects after their context, and on hardware they get away with it.
  /// So what is left stays in memory, with the context, until the last of it has been destroyed.
  void close();

  static Context& of(ibv_context* verbs) { return *static_cast<Context*>(abi::owner_of(verbs)); }

  ibv_context* verbs() const { return verbs_.get(); }
  Engine& engine() const { return *engine_; }
  Engine::Lock lock() const { return Engine::Lock{*engine_}; }
  transport::Adapter& adapter() const { return engine_->adapter(); }

  /// Takes the lock, under which the object's constructor runs.
  template <typename T, typename... Arguments>
  T* create(Arguments&&... arguments) {
    const auto locked = lock();
    auto object = std::make_unique<T>(*this, std::forward<Arguments>(arguments)...);
    T* created = object.get();
    objects_.emplace(key_of(*created), std::move(object));
    engine_->count_objects(created->kind(), 1);
    return created;
  }
  /// Takes the lock. Refuses an object that is in use.
  void destroy(Object& object);

  /// Refuses an object of another context.
  void require_own(const ibv_context* owner) const {
    require(owner == verbs(), EINVAL, "the objects belong to different device contexts");
  }

  // These need the lock.
  EventChannel& async_events() const { return *async_events_; }
  /// Returns the descriptor for the program.
  int create_completion_channel();
  EventChannel& completion_channel(const ibv_comp_channel& channel) const;

 private:
  /// By kind first, which is an order in which the objects can be destroyed.
  using Key = std::pair<Object::Kind, const Object*>;
  static Key key_of(const Object& object) { return {object.kind(), &object}; }

  /// Ends the channels that the program has closed, from this descriptor up, until it has met a few
  /// that are open. Returns where to go on.
  int reap_completion_channels(int first_fd);

  std::optional<EngineLease> lease_;
  std::shared_ptr<Engine> engine_;
  abi::OwnedContext verbs_;
  EventChannel* async_events_;
  std::multimap<int, EventChannel*> completion_channels_;  ///< By the program's descriptor.
  int next_to_reap_ = 0;
  std::map<Key, std::unique_ptr<Object>> objects_;
  std::atomic<std::size_t> left_after_close_ = 0;
};

/// For a verb that only destroys: `Ours` is the class behind the ibv_ struct.
template <typename Ours, typename Theirs>
void destroy(Theirs* object) {
  Context::of(object->context).destroy(*static_cast<Ours*>(object));
}

}  // namespace ibemu::provider
