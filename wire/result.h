#pragma once

#include <utility>
#include <variant>

namespace ibemu {

/// A value or the reason for its absence: the part of C++23's std::expected that we use.
template <typename T, typename E>
class [[nodiscard]] Result {
 public:
  constexpr Result(T value) : state_(std::in_place_index<0>, std::move(value)) {}
  /// A value for the caller to fill in.
  constexpr explicit Result(std::in_place_t) : state_(std::in_place_index<0>) {}
  constexpr Result(E error) : state_(std::in_place_index<1>, std::move(error)) {}

  constexpr explicit operator bool() const { return state_.index() == 0; }
  constexpr T& operator*() { return std::get<0>(state_); }
  constexpr const T& operator*() const { return std::get<0>(state_); }
  constexpr T* operator->() { return &**this; }
  constexpr const T* operator->() const { return &**this; }
  constexpr const E& error() const { return std::get<1>(state_); }

 private:
  std::variant<T, E> state_;
};

}  // namespace ibemu
