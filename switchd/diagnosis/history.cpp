#include "switchd/diagnosis/history.h"

#include <unistd.h>

#include <nlohmann/json.hpp>
#include <ranges>

namespace ibemu::switchd::diagnosis {
namespace {

using namespace std::chrono_literals;

constexpr Duration kSaveInterval = 100ms;
/// After so long a break, the same failure is news again.
constexpr Duration kRepeatWindow = 10s;

/// The words of a cause, without the addresses and times that differ from one instance to the next.
std::string gist_of(std::string cause) {
  std::erase_if(cause,
                [](unsigned char letter) { return std::isxdigit(letter) != 0 || letter == '.'; });
  return cause;
}

bool repeats(const Failure& earlier, const Failure& failure) {
  if (earlier.kind != failure.kind || earlier.local != failure.local ||
      earlier.peer != failure.peer || earlier.what != failure.what ||
      earlier.caused_by != failure.caused_by || failure.time - earlier.last_time > kRepeatWindow) {
    return false;
  }
  if (failure.kind == Failure::Kind::kFlush || failure.kind == Failure::Kind::kRefusal ||
      failure.kind == Failure::Kind::kConnection)
    return earlier.cause == failure.cause;
  if (failure.kind == Failure::Kind::kDrop) return gist_of(earlier.cause) == gist_of(failure.cause);
  return failure.kind == Failure::Kind::kMisuse;
}

}  // namespace

/// An earlier fabric's file must not pass for this one's.
History::History(const std::filesystem::path& path, std::string fabric, Warnings& warnings)
    : folder_(path.parent_path()),
      name_(path.filename()),
      fabric_(std::move(fabric)),
      warnings_(warnings),
      is_saved_(!folder_.status(name_)) {}

History::~History() try {
  if (!is_saved_) save();
} catch (const std::exception&) {
  return;
}

const Failure* History::add(Failure failure) {
  is_saved_ = false;
  if (failure.kind == Failure::Kind::kFlush && !failure.is_intended) trace_flush(failure);
  for (Failure& earlier : std::views::reverse(failures_)) {
    if (!repeats(earlier, failure)) continue;
    earlier.count += failure.count;
    earlier.last_time = failure.time;
    return nullptr;
  }
  if (failures_.size() == kCapacity) {
    // What a program provokes on purpose must not push out the rest.
    const auto intended = std::ranges::find_if(failures_, &Failure::is_intended);
    failures_.erase(intended != failures_.end() ? intended : failures_.begin());
  }
  failure.id = ++last_id_;
  return &failures_.emplace_back(std::move(failure));
}

/// The adapter names the error behind a flush, but may not have known that error's cause.
void History::trace_flush(Failure& flush) const {
  for (const Failure& earlier : std::views::reverse(failures_)) {
    const bool ends_qp =
        earlier.kind == Failure::Kind::kCompletion || earlier.kind == Failure::Kind::kEvent;
    if (!ends_qp || earlier.local.program != flush.local.program) continue;
    const bool of_device = earlier.local.qp == Qpn{} && earlier.cause == flush.cause;
    if (!of_device &&
        !(earlier.local.qp == flush.local.qp && flush.cause.starts_with(earlier.what)))
      continue;
    flush.caused_by = earlier.id;
    flush.cause = earlier.what + ": " + earlier.cause;
    return;
  }
}

Deadline History::save_if_due(Instant now) {
  if (is_saved_) return std::nullopt;
  if (now < next_save_) return next_save_;
  save();
  next_save_ = now + kSaveInterval;
  return std::nullopt;
}

void History::save() {
  is_saved_ = true;
  ipc::Json saved{{"fabric", fabric_}, {"failures", ipc::Json::array()}};
  for (const Failure& failure : failures_) saved["failures"].push_back(describe(failure));
  const std::string draft = name_ + "." + std::to_string(getpid());
  try {
    folder_.write(draft, 0600, ipc::line_of(saved));
    folder_.move(draft, folder_, name_);
  } catch (const std::system_error& failure) {
    warnings_.add("cannot keep the failures in " + (folder_.path() / name_).string() + ": " +
                  failure.code().message());
    folder_.remove(draft);
  }
}

}  // namespace ibemu::switchd::diagnosis
