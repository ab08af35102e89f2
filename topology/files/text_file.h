// Text files as editors save them. These throw LineError.
#pragma once

#include "topology/files/yaml_value.h"

namespace ibemu {

/// `limit` is a number of MiB, in bytes.
void check_size(std::string_view text, std::size_t limit, std::string_view kind);

std::vector<std::string_view> lines_of(std::string_view text);

YamlValue load_yaml(std::span<const std::string_view> lines);

}  // namespace ibemu
