#include "fabric/faults/scenario.h"

#include <fmt/core.h>

#include <set>

#include "fabric/faults/fault.h"
#include "topology/files/text_file.h"
#include "topology/text.h"

namespace ibemu::fabric {
namespace {

/// A list in the file stands for one with commas on the command line.
std::string option_text(const YamlValue& value) {
  if (!value.is_list()) return value.text();
  std::string text;
  for (const YamlValue& item : value.list()) text += (text.empty() ? "" : ",") + item.text();
  return text;
}

FaultSpec read_fault(const Topology& topology, const YamlValue& entry) {
  std::vector<std::string_view> keys{"kind", "target"};
  for (const FaultOptionRow& option : kFaultOptions) keys.push_back(option.name);
  const YamlMap map = entry.map(keys);

  FaultOptions options;
  for (const FaultOptionRow& option : kFaultOptions) {
    if (const YamlValue* value = map.find(option.name))
      options.emplace(option.name, option_text(*value));
  }
  const YamlValue* target = map.find("target");
  try {
    return parse_fault(topology, map.at("kind").text(), target != nullptr ? target->text() : "",
                       options);
  } catch (const FaultError& refusal) {
    const YamlValue* field = map.find(refusal.field());
    throw LineError(field != nullptr ? field->line() : entry.line(), refusal.what());
  }
}

Scenario read_scenario(const Topology& topology, std::string_view text) {
  check_size(text, kMaxScenarioBytes, "a scenario");
  const YamlMap file = load_yaml(lines_of(text)).versioned_map({"version", "seed", "faults"});
  Scenario scenario;
  if (const YamlValue* seed = file.find("seed")) scenario.seed = seed->number(0, UINT64_MAX);
  std::set<std::string> names;
  for (const YamlValue& entry : file.at("faults").list()) {
    if (scenario.faults.size() == kMaxFaults) {
      throw LineError(entry.line(), fmt::format("a scenario has at most {} faults", kMaxFaults));
    }
    const FaultSpec& fault = scenario.faults.emplace_back(read_fault(topology, entry));
    if (!fault.name.empty() && !names.insert(fault.name).second) {
      throw LineError(entry.line(), "an earlier fault is named " + quote(fault.name) + " too");
    }
  }
  return scenario;
}

}  // namespace

Scenario parse_scenario(const Topology& topology, std::string_view text,
                        std::string_view file_name) {
  try {
    return read_scenario(topology, text);
  } catch (const LineError& error) {
    throw error.in_file(file_name);
  }
}

}  // namespace ibemu::fabric
