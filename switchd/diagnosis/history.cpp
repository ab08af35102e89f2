#include "switchd/diagnosis/history.h"

#include <unistd.h>

#include <system_error>
#include <utility>

#include "ipc/control/messages/message.h"
#include "switchd/diagnosis/failure_record.h"

namespace ibemu::switchd::diagnosis {

History::History(const std::filesystem::path& path, std::string fabric, Warnings& warnings)
    : folder_(path.parent_path()),
      name_(path.filename()),
      fabric_(std::move(fabric)),
      warnings_(warnings) {
  if (!folder_.status(name_)) saved_version_ = log_.version();
}

History::~History() try {
  if (!is_saved()) save();
} catch (const std::exception&) {
  return;
}

Deadline History::save_if_due(Instant now) {
  constexpr Duration kSaveInterval = std::chrono::milliseconds{100};
  if (is_saved()) return std::nullopt;
  if (now < next_save_) return next_save_;
  save();
  next_save_ = now + kSaveInterval;
  return std::nullopt;
}

void History::save() {
  saved_version_ = log_.version();
  ipc::SavedFailures saved{.fabric = fabric_};
  for (const Failure& failure : failures()) saved.failures.push_back(describe(failure));
  const std::string draft = name_ + "." + std::to_string(getpid());
  try {
    folder_.write(draft, 0600, ipc::encode(saved).text());
    folder_.move(draft, folder_, name_);
  } catch (const std::system_error& failure) {
    warnings_.add("cannot keep the failures in " + (folder_.path() / name_).string() + ": " +
                  failure.code().message());
    folder_.remove(draft);
  }
}

}  // namespace ibemu::switchd::diagnosis
