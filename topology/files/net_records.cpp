#include "topology/files/net_records.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <utility>

#include "topology/limits.h"
#include "topology/text.h"

namespace ibemu {
namespace {

using namespace std::string_view_literals;

constexpr std::array kDeviceWords{"switch"sv, "ca"sv, "hca"sv, "rt"sv};
constexpr std::array kKeys{"vendid"sv,      "devid"sv,  "sysimgguid"sv, "switchguid"sv,
                           "switchguids"sv, "caguid"sv, "hcaguids"sv,   "rtguid"sv,
                           "width"sv,       "speed"sv,  "extspeed"sv};
/// What `ibnetdiscover -g` puts between records.
constexpr std::array kHeadings{"chassis"sv, "non-chassis"sv, "hostname"sv};
constexpr std::array kIbsimCommands{"include"sv, "do"sv, "module"sv, "pdebug"sv};

bool contains(std::span<const std::string_view> words, std::string_view word) {
  return std::ranges::find(words, word) != words.end();
}

/// Takes one line apart. Blanks may stand between any two tokens.
class Scanner {
 public:
  Scanner(std::string_view text, LineNumber line) : rest_(trim(text)), line_(line) {}

  LineNumber line() const { return line_; }
  std::string_view rest() const { return rest_; }

  bool accept(char character) {
    if (!rest_.starts_with(character)) return false;
    take(1);
    return true;
  }
  void expect(char character) {
    if (!accept(character)) fail(fmt::format("'{}'", character));
  }
  std::string_view word() {
    return take(std::ranges::find_if_not(rest_, is_name_character) - rest_.begin());
  }
  std::uint64_t number(std::string_view what, std::uint64_t least, std::uint64_t most) {
    const Scanner before = *this;
    const auto value = parse_number(word());
    if (value && *value >= least && *value <= most) return *value;
    before.fail(fmt::format("{} from {} to {}", what, least, most));
  }
  Guid guid() {
    const Scanner before = *this;
    if (const auto value = parse_number(word(), 16)) return Guid{*value};
    before.fail("a GUID");
  }
  std::string_view quoted() {
    const std::size_t end = rest_.find('"', 1);
    if (!rest_.starts_with('"') || end == std::string_view::npos) fail("a name in double quotes");
    return take(end + 1).substr(1, end - 1);
  }
  void expect_end() const {
    if (!rest_.empty() && !rest_.starts_with('#')) fail("the end of the line");
  }

 private:
  std::string_view take(std::size_t count) {
    return std::exchange(rest_, trim(rest_.substr(count))).substr(0, count);
  }
  [[noreturn]] void fail(std::string_view expected) const {
    const std::string found = rest_.empty() ? "the line ends" : "found " + quote(rest_);
    throw LineError(line_, fmt::format("expected {}, but {}", expected, found));
  }

  std::string_view rest_;
  LineNumber line_;
};

/// ibsim gives rates as PortInfo's masks of enabled widths and speeds. The best in each mask is
/// used.
struct EnabledRates {
  std::optional<LinkWidth> width;
  std::optional<LinkSpeed> speed;
  std::optional<LinkSpeed> extended_speed;

  void read(std::string_view key, Scanner& scanner) {
    using enum LinkSpeed;
    const auto best = [](std::uint64_t mask) { return std::bit_width(mask) - 1; };
    if (key == "w" || key == "width") {
      const auto mask = scanner.number("a width", 1, 31);
      // ibsim's examples give 4 and 12 as numbers of lanes.
      width = mask == 4 ? LinkWidth::k4x : widest(mask);
    } else if (key == "s" || key == "speed") {
      const auto mask = scanner.number("a speed mask", 0, 7);
      speed = mask == 0 ? kQdr : std::array{kSdr, kDdr, kQdr}[best(mask)];
    } else if (key == "e" || key == "extspeed") {
      const auto mask = scanner.number("an extended speed mask", 0, 15);
      if (mask != 0) extended_speed = std::array{kFdr, kEdr, kHdr, kNdr}[best(mask)];
    } else {
      throw LineError(scanner.line(), fmt::format("unknown option {}; use w, s or e", quote(key)));
    }
  }

  static LinkWidth widest(std::uint64_t mask) {
    using enum LinkWidth;
    for (const LinkWidth candidate : {k12x, k8x, k4x, k2x}) {
      if ((mask & static_cast<unsigned>(candidate)) != 0) return candidate;
    }
    return k1x;
  }
};

std::optional<Guid> unless_zero(Guid guid) {
  return guid == Guid{} ? std::nullopt : std::optional{guid};
}

/// Reads the rest of `[13][ext 6](guid)` after the first bracket, and returns the port's number.
/// The ext number is a label on a chassis, and is ignored.
std::uint8_t read_port(Scanner& scanner, std::optional<Guid>& guid) {
  const auto number = static_cast<std::uint8_t>(scanner.number("a port number", 1, kMaxPorts));
  scanner.expect(']');
  if (scanner.accept('[')) {
    scanner.word();
    scanner.word();
    scanner.expect(']');
  }
  if (scanner.accept('(')) {
    guid = unless_zero(scanner.guid());
    scanner.expect(')');
  }
  return number;
}

/// Reads `# lid 16 lmc 1 "peer's description" lid 3 4xSDR`, whose description may hold anything.
void read_port_comment(std::string_view comment, PortRecord& port) {
  Scanner own(comment.substr(0, comment.find('"')), port.line);
  own.accept('#');
  for (std::string_view word = own.word(); !word.empty(); word = own.word()) {
    if (lower_case(word) == "lmc") port.lmc = static_cast<std::uint8_t>(own.number("an LMC", 0, 7));
  }
  Scanner link(comment.substr(comment.rfind('"') + 1), port.line);
  link.accept('#');
  for (std::string_view word = link.word(); !word.empty(); word = link.word()) {
    const std::size_t x = word.find_first_not_of("0123456789");
    if (x == 0 || x == std::string_view::npos || std::tolower(word[x]) != 'x') continue;
    if (word.starts_with('0')) continue;  // This is a hexadecimal number, not a rate.
    port.width = parse_width(word.substr(0, x), port.line);
    // A speed that ibnetdiscover did not know is "???".
    if (x + 1 < word.size()) port.speed = parse_speed(word.substr(x + 1), port.line);
  }
}

/// Reads `# "description" base port 0 ...`. ibsim also accepts it without the quotes.
std::optional<std::string_view> read_description(Scanner& scanner) {
  if (!scanner.accept('#') || scanner.rest().empty()) return std::nullopt;
  std::string_view text = scanner.rest();
  if (text.starts_with('"')) return text.substr(1, text.rfind('"') - 1);
  for (const auto* next : {" enhanced port ", " base port ", " lid ", " lmc "}) {
    text = text.substr(0, text.find(next));
  }
  return text;
}

/// Notices a dump that was copied from a narrow window. It has lost the ends of its lines, and
/// would load with the wrong rates and names.
class ClipDetector {
 public:
  /// Checks one port line that ibnetdiscover wrote, and throws if the dump has been clipped.
  void note(const PortRecord& port, std::string_view comment) {
    const auto quotes = std::ranges::count(comment, '"');
    if (quotes == 0) return;
    if (quotes == 1) fail(port.line);
    if (port.width) {
      any_rated_ = true;
    } else if (!unrated_) {
      unrated_ = port.line;
    }
    // Early releases gave no rates at all, so only a mixture shows clipping.
    if (any_rated_ && unrated_) fail(*unrated_);
  }

 private:
  [[noreturn]] static void fail(LineNumber line) {
    throw LineError(line,
                    "the line is cut off or wrapped before the link's rate; save the dump with "
                    "'ibnetdiscover > FILE'");
  }

  bool any_rated_ = false;
  std::optional<LineNumber> unrated_;
};

class RecordReader {
 public:
  void read(Scanner scanner) {
    if (scanner.rest().empty() || scanner.accept('#')) return;
    if (scanner.accept('[')) return read_port_line(scanner);
    const std::string_view text = scanner.rest();
    const std::string word = lower_case(scanner.word());
    if (contains(kHeadings, word)) return;
    if (contains(kDeviceWords, word)) return read_device(word, scanner);
    if (contains(kKeys, word)) return read_assignment(word, scanner);
    if (contains(kIbsimCommands, word) || text.starts_with('@')) {
      throw LineError(scanner.line(),
                      quote(text) +
                          ": ibsim's commands, modules and aliases are "
                          "not read; load ibnetdiscover's output under ibsim instead");
    }
    const auto known =
        scanner.accept('=') ? std::span<const std::string_view>{kKeys} : kDeviceWords;
    throw LineError(scanner.line(),
                    fmt::format("unknown keyword {}; {}", quote(word.empty() ? text : word),
                                suggest(word, known)));
  }

  std::vector<DeviceRecord> finish() && { return std::move(records_); }

 private:
  Guid& next_guid(DeviceKind kind) { return next_guids_.at(static_cast<std::size_t>(kind) - 1); }

  static DeviceKind kind_of(std::string_view word) {
    if (word.starts_with("switch")) return DeviceKind::kSwitch;
    return word.starts_with("rt") ? DeviceKind::kRouter : DeviceKind::kAdapter;
  }

  void read_assignment(std::string_view key, Scanner& scanner) {
    scanner.expect('=');
    if (key == "vendid") {
      next_.vendor_id = scanner.number("a vendor id", 0, 0xFFFFFF);
    } else if (key == "devid") {
      next_.part_id = scanner.number("a device id", 0, 0xFFFF);
    } else if (key == "sysimgguid") {
      next_.system_guid = unless_zero(scanner.guid());
    } else if (key.find("guid") != std::string_view::npos) {
      next_.guid = next_guid(kind_of(key)) = scanner.guid();
      if (scanner.accept('(')) {
        scanner.guid();
        scanner.expect(')');
      }
    } else {
      rates_.read(key, scanner);
    }
    scanner.expect_end();
  }

  void read_device(std::string_view word, Scanner& scanner) {
    if (records_.size() == kMaxLids) {
      throw LineError(scanner.line(), fmt::format("more than {} devices, the limit", kMaxLids));
    }
    DeviceRecord& device = records_.emplace_back(std::exchange(next_, {}));
    device.line = scanner.line();
    device.kind = kind_of(word);
    device.port_count = static_cast<std::uint8_t>(scanner.number("a port count", 1, kMaxPorts));
    device.id = scanner.quoted();
    scanner.expect_end();
    device.description = read_description(scanner);

    // In ibsim, an assigned GUID also starts a sequence for the devices of its kind that follow.
    Guid& next = next_guid(device.kind);
    const std::optional<Guid> in_id = guid_in_id(device.id);
    device.guid = !device.guid && in_id ? in_id : unless_zero(next);
    if (next != Guid{})
      next.value += device.kind == DeviceKind::kSwitch ? 1 : device.port_count + 1;
  }

  void read_port_line(Scanner& scanner) {
    if (records_.empty()) {
      throw LineError(scanner.line(), "a port is listed before any 'Switch' or 'Ca' line");
    }
    PortRecord port{.line = scanner.line()};
    port.number = read_port(scanner, port.guid);
    port.peer = scanner.quoted();
    if (scanner.accept('[')) port.peer_number = read_port(scanner, port.peer_guid);
    EnabledRates rates = rates_;
    for (std::string_view key = scanner.word(); !key.empty(); key = scanner.word()) {
      scanner.expect('=');
      rates.read(lower_case(key), scanner);
    }
    scanner.expect_end();
    port.width = rates.width;
    port.speed = rates.extended_speed ? rates.extended_speed : rates.speed;
    read_port_comment(scanner.rest(), port);
    if (guid_in_id(port.peer)) clipping_.note(port, scanner.rest());
    records_.back().ports.push_back(port);
  }

  std::vector<DeviceRecord> records_;
  DeviceRecord next_;
  std::array<Guid, 3> next_guids_{};
  EnabledRates rates_;
  ClipDetector clipping_;
};

}  // namespace

bool is_net_file_line(std::string_view line) {
  Scanner scanner(line, 0);
  const std::string word = lower_case(scanner.word());
  if (contains(kKeys, word)) return scanner.accept('=');
  return contains(kDeviceWords, word) && parse_number(scanner.word());
}

std::vector<DeviceRecord> read_net_records(std::span<const std::string_view> lines) {
  RecordReader reader;
  for (std::size_t i = 0; i < lines.size(); ++i) reader.read({lines[i], i + 1});
  return std::move(reader).finish();
}

std::optional<Guid> guid_in_id(std::string_view id) {
  return id.size() == 18 && id[1] == '-' ? parse_guid(id.substr(2)) : std::nullopt;
}

}  // namespace ibemu
