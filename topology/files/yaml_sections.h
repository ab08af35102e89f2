// The sections of ibemu's YAML, which docs/topology.md describes.
#pragma once

#include "topology/files/yaml_value.h"

namespace ibemu {

/// `base`, `defaults`, `switches`, `nodes` and `cables`.
void read_wiring(const YamlMap& file, Draft& draft);
/// `routing`, `partitions` and `subnet-manager`, which name the devices of the wiring.
void read_management(const YamlMap& file, Draft& draft);
/// `sites` and `trunks`, which come last.
void read_sites(const YamlMap& file, Draft& draft);

/// NAME:NUMBER. Whether the device has such a port is for the caller to say.
PortId read_port(const YamlValue& value, const Draft& draft);
/// One that can go into file names, commands and host names.
std::string read_name(const YamlValue& value);

}  // namespace ibemu
