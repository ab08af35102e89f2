// What the readers of all file formats share: a topology that refuses to become inconsistent.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "topology/topology.h"

namespace ibemu {

/// From 1. Zero stands for the file as a whole.
using LineNumber = std::size_t;

class LineError : public TopologyError {
 public:
  LineError(LineNumber line, const std::string& cause) : TopologyError(cause), line_(line) {}
  LineNumber line() const { return line_; }
  /// As "FILE:LINE: cause".
  TopologyError in_file(std::string_view file_name) const {
    const std::string place = line_ == 0 ? "" : ":" + std::to_string(line_);
    return TopologyError{std::string(file_name) + place + ": " + what()};
  }

 private:
  LineNumber line_;
};

/// Its methods throw LineError.
class Draft {
 public:
  DeviceId add_device(DeviceSpec device, LineNumber line);
  /// Returns its index in Topology::nodes.
  std::size_t add_node(std::string name, LineNumber line);
  void add_cable(const CableSpec& cable, LineNumber line);

  std::optional<DeviceId> find_device(std::string_view name) const;
  /// As find_device(), but a miss is an error that suggests the nearest name.
  DeviceId device_named(std::string_view name, LineNumber line) const;
  /// The cable plugged into this port, if there is one.
  CableSpec* find_cable(PortId port);
  std::size_t switch_count() const { return switch_count_; }

  Topology& topology() { return topology_; }
  /// Makes the checks that need the whole.
  Topology finish() &&;

 private:
  struct Plug {
    std::size_t cable = 0;
    LineNumber line = 0;
  };

  void check_guids() const;
  void check_lids() const;

  Topology topology_;
  std::vector<LineNumber> device_lines_;
  std::map<std::string, DeviceId, std::less<>> device_by_name_;
  std::map<PortId, Plug> plugs_;
  std::size_t switch_count_ = 0;
  std::size_t end_port_count_ = 0;
};

/// Names go into file names, commands and host names, so they hold little but letters and digits.
bool is_name_character(char character);
inline constexpr std::size_t kLongestName = 56;

/// Each throws a LineError that lists the valid spellings.
LinkSpeed parse_speed(std::string_view text, LineNumber line);
LinkWidth parse_width(std::string_view text, LineNumber line);

class YamlValue;
Topology read_yaml(const YamlValue& root);
Topology read_net_file(std::span<const std::string_view> lines);
/// Whether only ibnetdiscover's output or an ibsim net file would have this line.
bool is_net_file_line(std::string_view line);

}  // namespace ibemu
