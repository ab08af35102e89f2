#include "wire/mad/smp.h"

#include <cassert>

namespace ibemu::wire {

Mad directed_smp(Method method, std::uint16_t attribute, std::uint32_t modifier, Bytes route) {
  assert(route.size() <= Smp::kMaxHops);
  Mad mad{};
  const MadHeader header{.mad_class = MadClass::kDirectedRoute,
                         .method = method,
                         .hop_count = static_cast<std::uint8_t>(route.size()),
                         .attribute = attribute,
                         .modifier = modifier};
  header.write(mad);
  store_be<2>(mad, Smp::kDrSlid, kPermissiveLid.value);
  store_be<2>(mad, Smp::kDrDlid, kPermissiveLid.value);
  std::ranges::copy(route, mad.begin() + Smp::kInitialPath + 1);
  return mad;
}

NodeDescription NodeDescription::from(std::string_view description) {
  NodeDescription result;
  description.copy(result.text.data(), result.text.size());
  return result;
}

std::string NodeDescription::to_string() const {
  return {text.begin(), std::ranges::find(text, '\0')};
}

}  // namespace ibemu::wire
