#include "topology/files/yaml_size.h"

#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/mark.h>
#include <yaml-cpp/parser.h>

#include <sstream>

#include "topology/limits.h"

namespace ibemu {
namespace {

using YAML::anchor_t;
using YAML::Mark;

struct Size {
  std::size_t nodes = 0;
  std::size_t bytes = 0;
};

/// Adds up the nodes and bytes of a document as the parser reports them.
class SizeChecker final : public YAML::EventHandler {
 public:
  void OnDocumentStart(const Mark& mark) override {
    // yaml-cpp makes an empty document of what it cannot place, such as a comma, and then tries
    // again at the same spot, for ever.
    if (documents_++ > 0 && mark.pos == document_start_) {
      throw LineError(line_of(mark), "not valid YAML: a mark here belongs to no list or map");
    }
    document_start_ = mark.pos;
  }
  void OnDocumentEnd() override {}

  void OnNull(const Mark& mark, anchor_t anchor) override {
    if (documents_ == 1) add_leaf(mark, anchor, 0);
  }
  void OnScalar(const Mark& mark, const std::string& /*tag*/, anchor_t anchor,
                const std::string& value) override {
    add_leaf(mark, anchor, value.size());
  }
  void OnAlias(const Mark& mark, anchor_t anchor) override {
    const auto found = anchored_.find(anchor);
    if (found == anchored_.end())
      throw LineError(line_of(mark), "an alias is inside what it names");
    add(mark, found->second);
    // A value and its key are two nodes.
    if (total_.nodes <= 2 * kMaxYamlValues && total_.bytes <= kMaxYamlBytes) return;
    throw LineError(line_of(mark),
                    fmt::format("with its aliases written out, it would have more than {} values "
                                "or {} MiB, the limits for YAML",
                                kMaxYamlValues, kMaxYamlBytes >> 20));
  }

  void OnSequenceStart(const Mark& mark, const std::string& /*tag*/, anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapStart(const Mark& mark, const std::string& /*tag*/, anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(mark, anchor);
  }
  void OnMapEnd() override { close(); }

 private:
  void add(const Mark& mark, Size size) {
    if (documents_ > 1) throw LineError(line_of(mark), "a second YAML document starts here");
    total_ = {total_.nodes + size.nodes, total_.bytes + size.bytes};
  }
  void add_leaf(const Mark& mark, anchor_t anchor, std::size_t bytes) {
    open(mark, anchor);
    total_.bytes += bytes;
    close();
  }
  void open(const Mark& mark, anchor_t anchor) {
    open_.emplace_back(anchor, total_);
    add(mark, {.nodes = 1});
  }
  void close() {
    const auto [anchor, before] = open_.back();
    open_.pop_back();
    if (anchor == YAML::NullAnchor) return;
    anchored_[anchor] = {total_.nodes - before.nodes, total_.bytes - before.bytes};
  }

  std::size_t documents_ = 0;
  int document_start_ = 0;
  Size total_;
  /// The nodes that have begun and not ended, each with the total before it.
  std::vector<std::pair<anchor_t, Size>> open_;
  std::map<anchor_t, Size> anchored_;
};

}  // namespace

LineNumber line_of(const Mark& mark) { return static_cast<LineNumber>(mark.line) + 1; }

void check_yaml_size(const std::string& yaml) {
  std::istringstream stream{yaml};
  YAML::Parser parser{stream};
  SizeChecker checker;
  while (parser.HandleNextDocument(checker)) continue;
}

}  // namespace ibemu
